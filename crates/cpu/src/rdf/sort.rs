//! Sorts a frame's atoms into its grid.

use molkern_core::Result;
use molkern_core::rdf::Layout;
use molkern_core::vector::Vector;
use rayon::prelude::*;

use crate::memory::{held, resize};
use crate::simd::{Level, dispatch};

const ATOMS_PER_TASK: usize = 4096;

/// The first selection's atoms in the grid's order, then the second's.
#[derive(Default)]
pub struct Sorted {
    pub atoms: Vec<Placed>,
    /// Where each entry of the grid starts, for one selection and then the other, and where the last ends.
    pub starts: Vec<u32>,
    unsorted: Vec<Placed>,
}

#[derive(Clone, Copy, Default)]
pub struct Placed {
    pub place: Vector,
    /// Its index among the frame's positions.
    pub source: u32,
    entry: u32,
}

impl Sorted {
    pub fn fill(&mut self, level: Level, layout: &Layout, positions: &[Vector], split: usize) -> Result<()> {
        let entries = layout.grid.entries();
        resize(&mut self.unsorted, positions.len(), Placed::default(), "sorted atoms")?;
        resize(&mut self.atoms, positions.len(), Placed::default(), "sorted atoms")?;
        self.starts.clear();
        resize(&mut self.starts, if split < positions.len() { 2 * entries } else { entries } + 1, 0, "a grid")?;

        self.unsorted.par_chunks_mut(ATOMS_PER_TASK).enumerate().for_each(|(task, atoms)| {
            // Rounding is an instruction only where the processor's own are enabled.
            dispatch!(level, |_| {
                for (source, atom) in (task * ATOMS_PER_TASK..).zip(atoms) {
                    let place = layout.placing.place(layout.placing.exact(positions[source]));
                    let entry = layout.grid.entry(place) + if source < split { 0 } else { entries };
                    *atom = Placed { place, source: source as u32, entry: entry as u32 };
                }
            })
        });
        self.unsorted.iter().for_each(|atom| self.starts[atom.entry as usize] += 1);
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        for atom in &self.unsorted {
            let start = &mut self.starts[atom.entry as usize];
            *start -= 1;
            self.atoms[*start as usize] = *atom;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        held(&self.atoms) + held(&self.starts) + held(&self.unsorted)
    }
}
