//! Smooth particle-mesh Ewald (Essmann et al. 1995): the trait, and what the host computes for every backend.
//!
//! An atom at fractional coordinate s along an axis of K points has u = sK. It touches points ⌊u⌋ to ⌊u⌋ + order − 1,
//! modulo K. The grid follows the caller's cell vectors, not the reduced ones.

pub mod accuracy;
pub mod splines;

use std::f64::consts::PI;

use crate::backend::ForcePlan;
use crate::{Cell, Mesh};

/// The mesh sum: spread, transform, convolve, transform back, gather.
pub trait PmePlan: ForcePlan {}

/// What a PME plan is made from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PmeSpec {
    /// α, the grid and the order, all checked.
    pub mesh: Mesh,
    /// The Coulomb constant.
    pub coulomb_constant: f64,
}

/// The two terms that depend on the charges but not on the positions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ChargeTerms {
    /// −kα/√π·Σq².
    pub self_energy: f64,
    background_times_volume: f64,
}

impl ChargeTerms {
    /// Sums the charges as integers, so that their order does not matter.
    pub fn new(spec: &PmeSpec, charges: &[f64]) -> Self {
        const UNITS: f64 = (1u128 << 70) as f64;
        let sum =
            |term: fn(f64) -> f64| charges.iter().map(|&q| (term(q) * UNITS) as i128).sum::<i128>() as f64 / UNITS;
        let (net, squares) = (sum(|q| q), sum(|q| q * q));
        let (k, alpha) = (spec.coulomb_constant, spec.mesh.alpha);
        Self {
            self_energy: -k * alpha / PI.sqrt() * squares,
            background_times_volume: -k * PI * net * net / (2.0 * alpha * alpha),
        }
    }

    /// The energy of the neutralising background, which is also its share of each diagonal element of the virial.
    pub fn background(&self, cell: &Cell) -> f64 {
        // Adding zero turns a neutral system's −0 into 0.
        self.background_times_volume / cell.volume() + 0.0
    }
}
