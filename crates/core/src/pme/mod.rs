//! Smooth particle-mesh Ewald (Essmann et al. 1995): the trait, and what the host computes for every backend.
//!
//! An atom at fractional coordinate s along an axis of K points has u = sK. It touches points ⌊u⌋ to ⌊u⌋ + order − 1,
//! modulo K. The grid follows the caller's cell vectors, not the reduced ones.

pub mod accuracy;
pub mod fft;
pub mod parts;
pub mod splines;
pub mod waves;

use std::f64::consts::PI;

use crate::backend::{ForcePlan, FrameStore, RawTotals, SumStore};
use crate::vector::Vector;
use crate::{Cell, PmeMesh, Precision, ResolvedSettings, Result};

const TWO_TO_32: f64 = (1u64 << 32) as f64;

/// The mesh sum: spread, transform, convolve, transform back, gather.
pub trait PmePlan: ForcePlan {
    /// [`Grids::potential`] of the evaluation that has just finished.
    fn potential(&self) -> Result<Vec<f32>>;
    /// The grids of the evaluation of `frame` that has just finished, for cross-checks. It may overwrite `sums`.
    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids>;
}

/// What passes between the stages. Point (x, y, z) is at (x·ny + y)·nz + z.
#[derive(Debug, Clone, PartialEq)]
pub struct Grids {
    /// The spread charges, in e. An integer density is divided by its [`units_per_charge`] in f64.
    pub density: Vec<f64>,
    /// The derivative of the mesh energy by the density, in kcal/mol/e.
    pub potential: Vec<f32>,
}

/// The units of an integer density per e: 2²⁷ to the largest charge.
///
/// A lone atom puts 0.3 of its charge on one point at most, so 32 bits hold a liquid with room to spare. Coarser units
/// drop the splines' tails: 2²² costs 1e-5 of the mesh's energy.
pub fn units_per_charge(charges: &[f32]) -> f32 {
    (1 << 27) as f32 / charges.iter().fold(1e-12f32, |largest, charge| largest.max(charge.abs()))
}

/// An atom's fractional coordinates in units of 2⁻³². One that rounds to 1 wraps to 0.
#[inline]
pub fn grid_fractions(cell: &Cell, position: Vector) -> [u32; 3] {
    cell.fractional(position).map(|s| (TWO_TO_32 * (s - s.floor())).round_ties_even() as i64 as u32)
}

/// The first point that an atom touches along an axis, and how far the atom is past it, from 0 to 1.
#[inline]
pub fn first_point(fraction: u32, size: usize) -> (usize, f32) {
    let scaled = u64::from(fraction) * size as u64;
    ((scaled >> 32) as usize, scaled as u32 as f32 / TWO_TO_32 as f32)
}

/// What a PME plan is made from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PmeSpec {
    /// α, the grid and the order, all checked.
    pub mesh: PmeMesh,
    /// The Coulomb constant.
    pub coulomb_constant: f64,
    /// Which results have the same bits.
    pub precision: Precision,
}

impl PmeSpec {
    /// That of some settings, if they have a mesh.
    pub fn of(settings: &ResolvedSettings) -> Option<Self> {
        let ResolvedSettings { mesh, coulomb_constant, precision, .. } = *settings;
        mesh.map(|mesh| Self { mesh, coulomb_constant, precision })
    }

    /// The self energy of charges whose squares have this sum.
    pub fn self_energy(&self, squares: f64) -> f64 {
        -self.coulomb_constant * self.mesh.alpha / PI.sqrt() * squares
    }

    /// The potential of the background of a net charge, times the volume.
    pub fn background_potential(&self, net: f64) -> f64 {
        -self.coulomb_constant * PI * net / (self.mesh.alpha * self.mesh.alpha)
    }
}

/// Charges and their squares, summed as integers so that their order does not matter.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChargeSum([i128; 2]);

impl ChargeSum {
    const UNITS: f64 = (1u128 << 70) as f64;

    /// Of all these.
    pub fn of(charges: &[f64]) -> Self {
        let mut sum = Self::default();
        charges.iter().for_each(|&charge| sum.add(charge));
        sum
    }

    /// From Σq and Σq² in units of 2⁻⁷⁰, each term cut towards zero.
    pub fn from_units(units: [i128; 2]) -> Self {
        Self(units)
    }

    /// Adds one.
    pub fn add(&mut self, q: f64) {
        self.0 = [self.0[0] + (q * Self::UNITS) as i128, self.0[1] + (q * q * Self::UNITS) as i128];
    }

    /// Σq.
    pub fn net(&self) -> f64 {
        self.0[0] as f64 / Self::UNITS
    }

    /// Σq².
    pub fn squares(&self) -> f64 {
        self.0[1] as f64 / Self::UNITS
    }
}

/// The two terms that depend on the charges but not on the positions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ChargeTerms {
    /// −kα/√π·Σq².
    pub self_energy: f64,
    background_times_volume: f64,
}

impl ChargeTerms {
    /// Sums the charges.
    pub fn new(spec: &PmeSpec, charges: &[f64]) -> Self {
        Self::of_sum(spec, ChargeSum::of(charges))
    }

    /// The same for charges that have been summed.
    pub fn of_sum(spec: &PmeSpec, sum: ChargeSum) -> Self {
        let (k, alpha, net) = (spec.coulomb_constant, spec.mesh.alpha, sum.net());
        Self {
            self_energy: spec.self_energy(sum.squares()),
            background_times_volume: -k * PI * net * net / (2.0 * alpha * alpha),
        }
    }

    /// Adds both to the totals of a frame.
    pub fn add_to(&self, cell: &Cell, totals: &mut RawTotals) {
        totals.energy.self_energy += self.self_energy;
        totals.energy.background += self.background(cell);
        totals.virial[..3].iter_mut().for_each(|diagonal| *diagonal += self.background(cell));
    }

    /// The energy of the neutralising background, which is also its share of each diagonal element of the virial.
    pub fn background(&self, cell: &Cell) -> f64 {
        // Adding zero turns a neutral system's −0 into 0.
        self.background_times_volume / cell.volume() + 0.0
    }
}
