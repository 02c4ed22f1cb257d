//! The influence function, which turns the spectrum of the charges into that of the potential.
//!
//! A slice holds the waves with one wave number along c, by those along b and a. Only half of the slices are kept, so
//! an index stands for its opposite as well. The two have the same influence, except where an index is half its size:
//! that counts as negative in both. There the mean of the two is used.

use std::f64::consts::PI;

use molkern_core::pme::PmeSpec;
use molkern_core::pme::splines::{deconvolution_factors, wave_number};
use molkern_core::vector::{Vector, combine, dot};
use molkern_core::{Cell, Want};

use super::fft::Complex;
use crate::sums::add_outer_product;

/// A wave that is damped by more than exp(−this) is dropped: it would only bring slow subnormal numbers.
const LAST_EXPONENT: f64 = 50.0;

pub struct Influence {
    grid: [usize; 3],
    coulomb_constant: f64,
    /// π²/α².
    decay: f64,
    deconvolution: [Vec<f64>; 3],
}

/// The energy and the virial of some waves.
#[derive(Default, Clone, Copy)]
pub struct WaveTotals {
    pub energy: f64,
    pub virial: [f64; 6],
}

impl Influence {
    pub fn new(spec: &PmeSpec) -> Self {
        Self {
            grid: spec.mesh.grid,
            coulomb_constant: spec.coulomb_constant,
            decay: (PI / spec.mesh.alpha).powi(2),
            deconvolution: spec.mesh.grid.map(|size| deconvolution_factors(spec.mesh.order, size)),
        }
    }

    /// The wave vector of an index and, if it differs, minus that of the opposite index.
    #[inline(always)]
    fn waves(&self, cell: &Cell, index: [usize; 3]) -> (Vector, Option<Vector>) {
        let (mut numbers, mut mirrored, mut differs) = ([0.0; 3], [0.0; 3], false);
        for axis in 0..3 {
            let halfway = 2 * index[axis] == self.grid[axis];
            numbers[axis] = wave_number(index[axis], self.grid[axis]);
            mirrored[axis] = if halfway { -numbers[axis] } else { numbers[axis] };
            differs |= halfway;
        }
        (combine(numbers, cell.reciprocal()), differs.then(|| combine(mirrored, cell.reciprocal())))
    }

    fn of_wave(&self, wave: Vector) -> f64 {
        let m2 = dot(wave, wave);
        if m2 == 0.0 || self.decay * m2 > LAST_EXPONENT { 0.0 } else { libm::exp(-self.decay * m2) / m2 }
    }

    /// Tabulates slice `k`. Each value is twice the energy of a wave whose amplitude is one.
    pub fn fill_slice(&self, cell: &Cell, k: usize, table: &mut [f32]) {
        let [along_a, along_b, along_c] = &self.deconvolution;
        let factor = self.coulomb_constant / (PI * cell.volume()) * along_c[k];
        for (b, row) in table.chunks_exact_mut(self.grid[0]).enumerate() {
            for (a, value) in row.iter_mut().enumerate() {
                let mean = match self.waves(cell, [a, b, k]) {
                    (wave, None) => self.of_wave(wave),
                    (wave, Some(other)) => 0.5 * (self.of_wave(wave) + self.of_wave(other)),
                };
                *value = (factor * along_b[b] * along_a[a] * mean) as f32;
            }
        }
    }

    /// Sums what is wanted over slice `k`.
    #[inline(always)]
    pub fn totals(&self, cell: &Cell, k: usize, table: &[f32], spectrum: &[Complex], want: Want) -> WaveTotals {
        let mut totals = WaveTotals::default();
        if want == Want::FORCES {
            return totals;
        }
        // These slices hold their own opposites.
        let weight = if k == 0 || 2 * k == self.grid[2] { 0.5 } else { 1.0 };
        for (b, (values, amplitudes)) in table.chunks(self.grid[0]).zip(spectrum.chunks(self.grid[0])).enumerate() {
            for (a, (value, amplitude)) in values.iter().zip(amplitudes).enumerate() {
                let energy = weight * f64::from(*value) * f64::from(amplitude.norm_sqr());
                totals.energy += energy;
                if want.virial() && energy != 0.0 {
                    self.add_anisotropy(self.waves(cell, [a, b, k]), energy, &mut totals.virial);
                }
            }
        }
        totals.virial[..3].iter_mut().for_each(|diagonal| *diagonal += totals.energy);
        totals
    }

    /// Adds the virial of one index, less its energy on the diagonal.
    #[inline(always)]
    fn add_anisotropy(&self, (wave, other): (Vector, Option<Vector>), mut energy: f64, virial: &mut [f64; 6]) {
        let per_energy = |wave: Vector| -2.0 * (1.0 / dot(wave, wave) + self.decay);
        if let Some(other) = other {
            let of_other = energy * self.of_wave(other) / (self.of_wave(wave) + self.of_wave(other));
            add_outer_product(virial, of_other * per_energy(other), other, other);
            energy -= of_other;
        }
        add_outer_product(virial, energy * per_energy(wave), wave, wave);
    }
}
