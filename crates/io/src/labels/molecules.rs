//! Groups atoms into molecules, which are numbered in the order of their first atoms.

use std::collections::HashMap;

use super::residues::{FIRST_CAPS, LAST_CAPS, is_among, is_terminal};
use super::{Atom, ResidueKind};

/// Joins bonded atoms. A site of no mass and no bond joins the atom before it in its residue.
pub fn from_bonds(atoms: &mut [Atom], bonds: &[[usize; 2]]) {
    // A topology that was converted from coordinates alone has no bonds, even in its residues of several atoms.
    if bonds.is_empty() && atoms.windows(2).any(|pair| pair[0].residue_index == pair[1].residue_index) {
        return guess(atoms, &[]);
    }
    // Each atom points to an earlier one of its molecule, or to itself.
    let mut parents: Vec<usize> = (0..atoms.len()).collect();
    let mut is_bonded = vec![false; atoms.len()];
    for bond in bonds {
        bond.iter().for_each(|&atom| is_bonded[atom] = true);
        let [i, j] = bond.map(|mut atom| {
            while parents[atom] != atom {
                parents[atom] = parents[parents[atom]];
                atom = parents[atom];
            }
            atom
        });
        parents[i.max(j)] = i.min(j);
    }
    let mut count = 0;
    for (index, mut parent) in parents.into_iter().enumerate() {
        let atom = &atoms[index];
        // Rigid water may be held by constraints alone, which a topology does not list.
        let belongs_to_residue = atom.mass == Some(0.0) || atom.residue_kind == ResidueKind::Water;
        if !is_bonded[index] && belongs_to_residue && index > 0 && atoms[index - 1].residue_index == atom.residue_index
        {
            parent = index - 1;
        }
        atoms[index].molecule_index = if parent == index { Some(count) } else { atoms[parent].molecule_index };
        count += usize::from(parent == index);
    }
}

/// Makes a molecule, and a residue, of the atoms that share a number. An atom with number zero is on its own.
pub fn from_numbers(atoms: &mut [Atom]) {
    let mut indices = HashMap::new();
    let mut count = 0;
    for atom in atoms {
        let number = atom.residue_number.filter(|&number| number != 0);
        let index = number.map_or(count, |number| *indices.entry(number).or_insert(count));
        count += usize::from(index == count);
        (atom.residue_index, atom.molecule_index) = (Some(index), Some(index));
    }
}

/// Joins the consecutive residues of a polymer. `breaks` lists, in order, the atoms that the file says start a chain.
pub fn guess(atoms: &mut [Atom], breaks: &[usize]) {
    let (mut start, mut count) = (0, 0);
    let mut previous: Option<&[Atom]> = None;
    for residue in atoms.chunk_by_mut(|one, next| one.residue_index == next.residue_index) {
        let is_joined = previous.is_some_and(|one| continues(one, residue)) && breaks.binary_search(&start).is_err();
        count += usize::from(!is_joined);
        for atom in residue.iter_mut() {
            (atom.molecule_index, atom.molecule_is_guessed) = (Some(count - 1), true);
        }
        start += residue.len();
        previous = Some(residue);
    }
}

fn continues(one: &[Atom], next: &[Atom]) -> bool {
    let (a, b) = (&one[0], &next[0]);
    let starts_again = match (a.residue_number, b.residue_number) {
        // The numbers of a PDB or GRO file wrap around to zero.
        (Some(from), Some(to)) => to < from && !(to == 0 && matches!(from, 9_999 | 99_999)),
        _ => false,
    };
    matches!(a.residue_kind, ResidueKind::Protein | ResidueKind::Nucleic)
        && (a.residue_kind, &a.chain, &a.segment) == (b.residue_kind, &b.chain, &b.segment)
        && !(starts_again || ends_chain(one) || starts_chain(next))
}

fn has_any(residue: &[Atom], names: &[&str]) -> bool {
    residue.iter().any(|atom| names.contains(&atom.name.as_str()))
}

fn starts_chain(residue: &[Atom]) -> bool {
    let name = &residue[0].residue_name;
    if residue[0].residue_kind == ResidueKind::Nucleic {
        return name.ends_with(['5', 'N']) || has_any(residue, &["H5T", "HO5'"]);
    }
    // The methyl group of a last cap has the same hydrogens as a charged first residue.
    let has_free_amine = has_any(residue, &["CA"]) && has_any(residue, &["H3", "HT3", "HY3"]);
    is_among(name, FIRST_CAPS) || is_terminal(name, 'N') || (has_free_amine && !is_among(name, LAST_CAPS))
}

fn ends_chain(residue: &[Atom]) -> bool {
    let name = &residue[0].residue_name;
    if residue[0].residue_kind == ResidueKind::Nucleic {
        return name.ends_with(['3', 'N']) || has_any(residue, &["H3T", "HO3'"]);
    }
    let has_carboxyl =
        has_any(residue, &["OXT", "OT2", "OC2"]) || (has_any(residue, &["O2"]) && !has_any(residue, &["O"]));
    is_among(name, LAST_CAPS) || is_terminal(name, 'C') || has_carboxyl || has_any(residue, &["NT"])
}
