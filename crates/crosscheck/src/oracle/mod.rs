//! Slow, plain answers in f64: all pairs and images, direct Ewald, textbook smooth PME, alchemy, group
//! energies, densities and meshes.
//!
//! It takes only data types and vector arithmetic from the product, and no formula.

mod alchemy;
mod density;
mod distances;
mod groups;
mod images;
mod isosurface;
mod mesh;
mod neighbors;
mod pairs;
mod potentials;
mod reciprocal;
mod smoothed;
mod terms;
#[cfg(test)]
mod tests;
mod tolerances;

use molkern_core::Energy;
use molkern_core::vector::{Matrix, Vector};

pub use alchemy::{Alchemical, AlchemicalAnswer, Perturbation};
pub use density::{compare_density, point_at};
pub use distances::PairsBelow;
pub use groups::{Shares, Sum};
pub use images::{Lattice, Pair, pairs_within};
pub use isosurface::Samples;
pub use mesh::{agreement_of_normals, check_closed, check_distinct, check_measures};
pub use neighbors::{compare_pairs, explicit_pairs};
pub use pairs::moves;
pub use reciprocal::potential_of;
pub use smoothed::smoothed_potential;
pub use terms::Input;
pub use tolerances::{Deviation, ELECTROSTATIC_TOLERANCE, FORCE_TOLERANCE, LJ_TOLERANCE, VIRIAL_TOLERANCE};

/// Forces, energies and the virial. Its `add_` methods contribute the parts of an evaluation.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Answer {
    /// The force on each atom.
    pub forces: Vec<Vector>,
    /// The terms of the energy.
    pub energy: Energy,
    /// Σ r⊗F.
    pub virial: Matrix,
    /// How large the parts are before they cancel.
    pub squares: Squares,
}

/// Sums of the squares of unscreened, unswitched terms. Rounding errors grow as their roots, whatever the totals are.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Squares {
    /// Of the forces, over all atoms.
    pub force: f64,
    /// Of the Lennard-Jones energies.
    pub lj: f64,
    /// Of the Coulomb energies.
    pub coulomb: f64,
}

impl Answer {
    /// Starts from zero.
    pub fn new(atoms: usize) -> Self {
        Self { forces: vec![[0.0; 3]; atoms], ..Self::default() }
    }

    /// Adds another's forces, energies and virial, but not its squares.
    pub fn add_weighted(&mut self, other: &Self, weight: f64) {
        let rows = self.forces.iter_mut().zip(&other.forces).chain(self.virial.iter_mut().zip(&other.virial));
        rows.for_each(|(sum, part)| (0..3).for_each(|axis| sum[axis] += weight * part[axis]));
        let (sum, part) = (&mut self.energy, &other.energy);
        sum.lj_pairs += weight * part.lj_pairs;
        sum.lj_one_four += weight * part.lj_one_four;
        sum.lj_tail += weight * part.lj_tail;
        sum.direct += weight * part.direct;
        sum.coulomb_one_four += weight * part.coulomb_one_four;
        sum.exclusion += weight * part.exclusion;
        sum.reciprocal += weight * part.reciprocal;
        sum.self_energy += weight * part.self_energy;
        sum.background += weight * part.background;
    }

    /// Adds `along·v⊗v + diagonal·I` to the virial.
    fn add_virial(&mut self, v: Vector, along: f64, diagonal: f64) {
        for a in 0..3 {
            self.virial[a][a] += diagonal;
            for b in 0..3 {
                self.virial[a][b] += along * (v[a] * v[b]);
            }
        }
    }

    fn add_force(&mut self, atom: usize, v: Vector, along: f64) {
        (0..3).for_each(|axis| self.forces[atom][axis] += along * v[axis]);
    }
}
