//! The residues of a system.

use anyhow::{Context, Result};
use molkern::io::{Atom, ResidueKind};
use serde_json::{Value, json};

pub struct Residues<'a> {
    atoms: &'a [Atom],
    /// The atoms of each. None is empty.
    pub members: Vec<Vec<usize>>,
}

impl<'a> Residues<'a> {
    pub fn of(atoms: &'a [Atom]) -> Result<Self> {
        let mut members = Vec::new();
        for (index, atom) in atoms.iter().enumerate() {
            let residue = atom.residue_index.context("--per-residue: the topology gives no residues")?;
            members.resize(members.len().max(residue + 1), Vec::new());
            members[residue].push(index);
        }
        members.retain(|atoms| !atoms.is_empty());
        Ok(Self { atoms, members })
    }

    fn first_atoms(&self) -> impl Iterator<Item = &Atom> {
        self.members.iter().map(|members| &self.atoms[members[0]])
    }

    /// Such as `ARG 57`, or `PROA ARG 57` if there are several segments or chains.
    pub fn labels(&self) -> Vec<String> {
        let strand = |atom: &'a Atom| if atom.segment.is_empty() { &atom.chain } else { &atom.segment };
        let has_strands = self.atoms.iter().any(|atom| strand(atom) != strand(&self.atoms[0]));
        let label = |members: &Vec<usize>| {
            let atom = &self.atoms[members[0]];
            let mut number = atom.residue_number.map(|number| number.to_string()).unwrap_or_default();
            number.extend(atom.insertion_code);
            format!("{} {} {number}", if has_strands { strand(atom) } else { "" }, atom.residue_name).trim().to_owned()
        };
        self.members.iter().map(label).collect()
    }

    /// The places of those that are not water.
    pub fn solute(&self) -> Vec<usize> {
        let atoms = self.first_atoms().enumerate();
        atoms.filter(|(_, atom)| atom.residue_kind != ResidueKind::Water).map(|(place, _)| place).collect()
    }

    pub fn to_json(&self) -> Value {
        let describe = |(atom, label): (&Atom, String)| {
            let segment = Some(&atom.segment).filter(|segment| !segment.is_empty());
            json!({"label": label, "name": atom.residue_name, "number": atom.residue_number, "segment": segment})
        };
        self.first_atoms().zip(self.labels()).map(describe).collect()
    }
}
