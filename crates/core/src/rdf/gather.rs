//! Copies a frame's selected positions.

use rayon::prelude::*;

use super::RdfFrame;
use crate::bounds::Bounds;
use crate::lattice::MAX_COORDINATE;
use crate::vector::Vector;
use crate::{Error, Result};

/// Positions often lie in the caches of the cores that decoded them, and one thread fetches those slowly.
const ATOMS_PER_TASK: usize = 2048;
/// Fewer atoms than this are copied sooner than another thread wakes.
const LEAST_PARALLEL_ATOMS: usize = 4 * ATOMS_PER_TASK;

impl RdfFrame<'_> {
    /// Whether [`Self::gather`] works in the caller's rayon pool.
    pub fn gathers_in_parallel(&self) -> bool {
        self.pairs.atoms().len() >= LEAST_PARALLEL_ATOMS
    }

    /// Copies and checks the positions of `RdfPairs::atoms`. Of several bad ones, it names the first.
    pub fn gather(&self, gathered: &mut [Vector]) -> Result<Bounds> {
        let atoms = self.pairs.atoms();
        let bounds = if self.gathers_in_parallel() {
            let tasks = gathered.par_chunks_mut(ATOMS_PER_TASK).zip(atoms.par_chunks(ATOMS_PER_TASK));
            tasks
                .map(|(part, atoms)| copy(self.positions, atoms, part))
                .try_reduce(|| Bounds::EMPTY, |a, b| Some(a.union(b)))
        } else {
            copy(self.positions, atoms, gathered)
        };
        for atom in atoms.iter().take_while(|_| bounds.is_none()).map(|&atom| atom as usize) {
            self.positions[atom].iter().try_for_each(|&v| Error::check_atom(atom, "coordinate", v, MAX_COORDINATE))?;
        }
        Ok(bounds.unwrap_or(Bounds::EMPTY))
    }
}

/// Returns nothing if a coordinate is bad.
fn copy(positions: &[Vector], atoms: &[u32], gathered: &mut [Vector]) -> Option<Bounds> {
    let (mut bounds, mut good) = (Bounds::EMPTY, true);
    for (target, &atom) in gathered.iter_mut().zip(atoms) {
        let position = positions[atom as usize];
        *target = position;
        good &= position.iter().fold(true, |good, v| good & (v.abs() <= MAX_COORDINATE));
        bounds = bounds.union(Bounds::point(position));
    }
    good.then_some(bounds)
}
