//! One system of a batch, wrapped into its cell and sorted.

use molkern_core::Result;
use molkern_core::bounds::Bounds;
use molkern_core::neighbors::Boundary;
use molkern_core::vector::{Vector, project, sub};
use rayon::prelude::*;

use super::tree::{Site, Tree, bounds_of};
use super::{ATOMS_PER_TASK, WHAT};
use crate::memory::{held, resize};

/// It describes the positions of the last search, which a skin keeps in use for later ones.
pub struct SortedSystem {
    /// The batch's index of its first atom.
    pub first: usize,
    pub boundary: Boundary,
    /// For each atom, the shift that wrapping took from it.
    pub homes: Vec<[i32; 3]>,
    pub tree: Tree,
    /// Around the sites.
    pub bounds: Bounds,
    /// The same in the compact cell's coordinates.
    pub fractional_bounds: Bounds,
    /// In Å, the most by which f64 arithmetic on sites and on positions can disagree.
    pub rounding: f64,
    /// The cutoff, the skin and that.
    pub reach: f64,
}

impl Default for SortedSystem {
    fn default() -> Self {
        Self {
            first: 0,
            boundary: Boundary::OPEN,
            homes: Vec::new(),
            tree: Tree::default(),
            bounds: Bounds::EMPTY,
            fractional_bounds: Bounds::EMPTY,
            rounding: 0.0,
            reach: 0.0,
        }
    }
}

impl SortedSystem {
    /// Takes the system's own positions, once `first` and `boundary` are set.
    pub fn sort(&mut self, positions: &[Vector], reach: f64, block: usize) -> Result<()> {
        resize(&mut self.homes, positions.len(), [0; 3], WHAT)?;
        resize(&mut self.tree.sites, positions.len(), Site::default(), WHAT)?;
        if positions.is_empty() {
            return Ok(());
        }
        let (first, boundary) = (self.first, &self.boundary);
        let chunks =
            self.homes.par_chunks_mut(ATOMS_PER_TASK).zip(self.tree.sites.par_chunks_mut(ATOMS_PER_TASK)).enumerate();
        let wrapped = chunks.map(|(chunk, (homes, sites))| {
            let mut magnitude = 0f64;
            for (atom, (shift, site)) in (chunk * ATOMS_PER_TASK..).zip(homes.iter_mut().zip(&mut *sites)) {
                let home = boundary.home(first + atom, positions[atom])?;
                *site = Site { at: sub(positions[atom], boundary.translation(home.shift)), atom: atom as u32 };
                (*shift, magnitude) = (home.shift, magnitude.max(home.magnitude));
            }
            Ok((magnitude, fractional_bounds(sites, boundary)))
        });
        // Unlike `try_reduce`, this names the same atom on any number of threads.
        let (magnitude, fractional_bounds) = wrapped.reduce(
            || Ok((0.0, Bounds::EMPTY)),
            |a: Result<_>, b| a.and_then(|a| b.map(|b| (a.0.max(b.0), a.1.union(b.1)))),
        )?;
        self.fractional_bounds = fractional_bounds;
        self.rounding = boundary.rounding_within(reach, magnitude)?;
        self.reach = reach + self.rounding;
        self.bounds = self.tree.sort(block)?;
        Ok(())
    }

    pub fn atoms(&self) -> usize {
        self.homes.len()
    }

    pub fn bytes(&self) -> usize {
        held(&self.homes) + self.tree.bytes()
    }
}

pub fn fractional_bounds(sites: &[Site], boundary: &Boundary) -> Bounds {
    bounds_of(sites.iter().map(|site| project(&boundary.basis().reciprocal, site.at)))
}
