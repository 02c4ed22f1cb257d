//! The host's part of an energy matrix: checking groups, cutting columns into pieces, and the terms without positions.

use super::{NO_PIECE, NO_SOURCE};
use crate::fixed::{SCALE, from_fixed};
use crate::nonbonded::tail::{Tail, type_counts};
use crate::pme::{ChargeSum, PmeSpec};
use crate::{Error, ResolvedSettings, Result, Topology};

/// Atoms per piece. On a GPU, those of one piece add to it one after another.
const PIECE: usize = 128;
const NO_GROUP: u32 = u32::MAX;

/// Each atom's group, or `NO_GROUP`. Fails on an atom that is in two.
fn group_of(name: &'static str, groups: &[impl AsRef<[usize]>], atoms: usize) -> Result<Vec<u32>> {
    let mut group_of = vec![NO_GROUP; atoms];
    for (group, members) in (0..).zip(groups) {
        for &atom in members.as_ref() {
            let reason = match group_of.get_mut(atom).map(|of| std::mem::replace(of, group)) {
                None => format!("atom index {atom} of group {group} is out of range for {atoms} atoms"),
                Some(other) if other != NO_GROUP && other != group => {
                    format!("groups {other} and {group} overlap: both have atom index {atom}")
                }
                Some(_) => continue,
            };
            return Err(Error::invalid(name, reason));
        }
    }
    Ok(group_of)
}

/// Checked rows and columns.
#[derive(Debug, Clone)]
pub struct Layout {
    /// The number of rows.
    pub rows: usize,
    /// Each atom's row, or [`NO_SOURCE`].
    pub labels: Vec<u16>,
    /// Each atom's piece, or [`NO_PIECE`].
    pub piece_of: Vec<u32>,
    /// Whether the rows and the columns are the same groups.
    pub is_symmetric: bool,
    /// Where each column's pieces start, and then their number.
    starts: Vec<usize>,
    /// The atoms of each column, by Lennard-Jones type and then by row, so that their order changes no sum.
    members: Vec<Vec<u32>>,
}

impl Layout {
    /// Fails on groups that overlap or are out of range.
    pub fn new(topology: &Topology, rows: &[impl AsRef<[usize]>], columns: &[impl AsRef<[usize]>]) -> Result<Self> {
        for (name, count, limit) in
            [("rows", rows.len(), NO_SOURCE.into()), ("columns", columns.len(), crate::MAX_ATOMS)]
        {
            if count > limit {
                return Err(Error::invalid(name, format!("{count} groups are above the limit of {limit}")));
            }
        }
        let atoms = topology.atoms();
        let (row_of, column_of) = (group_of("rows", rows, atoms)?, group_of("columns", columns, atoms)?);
        let mut members = vec![Vec::new(); columns.len()];
        for (atom, &column) in (0..).zip(&column_of).filter(|(_, column)| **column != NO_GROUP) {
            members[column as usize].push(atom);
        }
        let (mut piece_of, mut starts) = (vec![NO_PIECE; atoms], vec![0]);
        for atoms in &mut members {
            let (first, pieces) = (starts[starts.len() - 1], atoms.len().div_ceil(PIECE));
            // Neighbouring threads then add to different pieces.
            atoms.iter().enumerate().for_each(|(at, &atom)| piece_of[atom as usize] = (first + at % pieces) as u32);
            starts.push(first + pieces);
            atoms.sort_unstable_by_key(|&atom| (topology.lj_types()[atom as usize], row_of[atom as usize]));
        }
        let labels = row_of.iter().map(|&row| row as u16).collect();
        let is_symmetric = rows.len() == columns.len() && row_of == column_of;
        Ok(Self { rows: rows.len(), labels, piece_of, is_symmetric, starts, members })
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.members.len()
    }

    /// The number of pieces.
    pub fn pieces(&self) -> usize {
        self.starts[self.columns()]
    }

    /// One row's Lennard-Jones and electrostatic energy with each column, from those with each piece.
    pub fn add_pieces<'a>(&'a self, pieces: &'a [[i64; 2]]) -> impl Iterator<Item = [f64; 2]> + 'a {
        self.starts.windows(2).map(|ends| match &pieces[ends[0]..ends[1]] {
            [only] => only.map(from_fixed),
            pieces => [0, 1].map(|k| pieces.iter().map(|piece| i128::from(piece[k])).sum::<i128>() as f64 / SCALE),
        })
    }

    /// The tail of each element, times the volume.
    pub fn tails(&self, topology: &Topology, settings: &ResolvedSettings) -> Vec<f64> {
        let mut tails = Vec::new();
        for row in 0..self.rows as u16 {
            let by_type = Tail::by_type(topology, settings, &type_counts(topology, |atom| self.labels[atom] == row));
            let of_atom = |&atom: &u32| {
                let share = if self.labels[atom as usize] == row { 0.5 } else { 1.0 };
                share * by_type[topology.lj_types()[atom as usize]]
            };
            tails.extend(self.members.iter().map(|atoms| atoms.iter().map(of_atom).sum::<f64>()));
        }
        tails
    }

    /// Sets each element's self energy, and its background times the volume.
    pub fn charge_terms(&self, spec: &PmeSpec, charges: &[f64], terms: &mut [[f64; 2]]) {
        let mut rows = vec![ChargeSum::default(); self.rows];
        for (&label, &charge) in self.labels.iter().zip(charges).filter(|(label, _)| **label != NO_SOURCE) {
            rows[usize::from(label)].add(charge);
        }
        for (column, atoms) in self.members.iter().enumerate() {
            let (mut whole, mut overlaps) = (ChargeSum::default(), vec![ChargeSum::default(); self.rows]);
            for &atom in atoms {
                whole.add(charges[atom as usize]);
                if let Some(overlap) = overlaps.get_mut(usize::from(self.labels[atom as usize])) {
                    overlap.add(charges[atom as usize]);
                }
            }
            for (row, (source, overlap)) in rows.iter().zip(overlaps).enumerate() {
                let background = spec.background_potential(source.net()) * (whole.net() - 0.5 * overlap.net());
                terms[row * self.columns() + column] = [spec.self_energy(overlap.squares()), background];
            }
        }
    }
}
