//! Sorts a frame's atoms into its grid.

use molkern_core::Result;
use molkern_core::rdf::Layout;
use molkern_core::vector::Vector;
use rayon::prelude::*;

use crate::memory::{held, resize};
use crate::simd::{Level, dispatch};

const ATOMS_PER_TASK: usize = 2048;

/// The first selection's atoms in the grid's order, then the second's.
#[derive(Default)]
pub struct Sorted {
    pub atoms: Vec<Placed>,
    /// Where each entry of the grid starts, for one selection and then the other, and where the last ends.
    pub starts: Vec<u32>,
    /// Of the atoms as they were given.
    places: Vec<Vector>,
    entries: Vec<u32>,
    sources: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct Placed {
    pub place: Vector,
    /// Its index among the frame's positions.
    pub source: u32,
}

impl Sorted {
    pub fn fill(&mut self, level: Level, layout: &Layout, positions: &[Vector], split: usize) -> Result<()> {
        let (atoms, table) = (positions.len(), layout.grid.entries());
        resize(&mut self.places, atoms, [0.0; 3], "sorted atoms")?;
        resize(&mut self.entries, atoms, 0, "sorted atoms")?;
        resize(&mut self.sources, atoms, 0, "sorted atoms")?;
        resize(&mut self.atoms, atoms, Placed::default(), "sorted atoms")?;
        self.starts.clear();
        resize(&mut self.starts, if split < atoms { 2 * table } else { table } + 1, 0, "a grid")?;

        let tasks = self.places.par_chunks_mut(ATOMS_PER_TASK).zip(self.entries.par_chunks_mut(ATOMS_PER_TASK));
        tasks.enumerate().for_each(|(task, (places, entries))| {
            let first = task * ATOMS_PER_TASK;
            // Rounding is an instruction only where the processor's own are enabled.
            dispatch!(level, |_| {
                for (place, &position) in places.iter_mut().zip(&positions[first..]) {
                    *place = layout.placing.place(layout.placing.exact(position));
                }
            });
            for (source, (entry, &place)) in (first..).zip(entries.iter_mut().zip(&*places)) {
                *entry = (layout.grid.entry(place) + if source < split { 0 } else { table }) as u32;
            }
        });

        // One thread sorts, so it moves only indices.
        self.entries.iter().for_each(|&entry| self.starts[entry as usize] += 1);
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        for (source, &entry) in (0..).zip(&self.entries) {
            let start = &mut self.starts[entry as usize];
            *start -= 1;
            self.sources[*start as usize] = source;
        }
        let sorted = self.atoms.par_iter_mut().zip(&self.sources).with_min_len(ATOMS_PER_TASK);
        sorted.for_each(|(atom, &source)| *atom = Placed { place: self.places[source as usize], source });
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        held(&self.atoms) + held(&self.starts) + held(&self.places) + held(&self.entries) + held(&self.sources)
    }
}
