//! The influence function, which turns the spectrum of the charges into that of the potential.

use std::f64::consts::PI;

use molkern_core::Cell;
use molkern_core::pme::PmeSpec;
use molkern_core::pme::splines::{deconvolution_factors, wave_number};
use molkern_core::vector::{Vector, dot};

use crate::sums::add_outer_product;

/// Everything but the table of values.
pub struct Influence {
    spec: PmeSpec,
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
        Self { spec: *spec, deconvolution: spec.mesh.grid.map(|size| deconvolution_factors(spec.mesh.order, size)) }
    }

    /// π²/α².
    fn decay(&self) -> f64 {
        (PI / self.spec.mesh.alpha).powi(2)
    }

    /// The wave vector of an index, and, if it differs, the negative of the wave vector of the opposite index.
    ///
    /// They differ where an index is half its size. Only half of the spectrum is kept, so such an index stands for both.
    #[inline(always)]
    fn waves(&self, cell: &Cell, index: [usize; 3]) -> (Vector, Option<Vector>) {
        let grid = self.spec.mesh.grid;
        let numbers = [0, 1, 2].map(|axis| wave_number(index[axis], grid[axis]));
        let halfway = [0, 1, 2].map(|axis| 2 * index[axis] == grid[axis]);
        let vector = |numbers: Vector| molkern_core::vector::combine(numbers, cell.reciprocal());
        let mirrored = || vector([0, 1, 2].map(|axis| if halfway[axis] { -numbers[axis] } else { numbers[axis] }));
        (vector(numbers), halfway.contains(&true).then(mirrored))
    }

    #[inline(always)]
    fn of_wave(&self, wave: Vector) -> f64 {
        let m2 = dot(wave, wave);
        // Beyond this the value is nothing, and would only bring slow subnormal numbers into the transform.
        if m2 == 0.0 || self.decay() * m2 > 50.0 { 0.0 } else { libm::exp(-self.decay() * m2) / m2 }
    }

    /// The value at an index: twice the energy of a wave whose amplitude is one.
    #[inline(always)]
    pub fn value(&self, cell: &Cell, index: [usize; 3]) -> f32 {
        let (wave, mirrored) = self.waves(cell, index);
        let mean = mirrored.map_or(self.of_wave(wave), |other| 0.5 * (self.of_wave(wave) + self.of_wave(other)));
        let [a, b, c] = &self.deconvolution;
        (self.spec.coulomb_constant / (PI * cell.volume()) * a[index[0]] * b[index[1]] * c[index[2]] * mean) as f32
    }

    /// Adds the virial of an index that has this energy.
    #[inline(always)]
    pub fn add_virial(&self, cell: &Cell, index: [usize; 3], energy: f64, virial: &mut [f64; 6]) {
        if energy == 0.0 {
            return;
        }
        let mut add = |wave: Vector, energy: f64| {
            add_outer_product(virial, -2.0 * energy * (1.0 / dot(wave, wave) + self.decay()), wave, wave);
            virial[..3].iter_mut().for_each(|diagonal| *diagonal += energy);
        };
        match self.waves(cell, index) {
            (wave, None) => add(wave, energy),
            (wave, Some(other)) => {
                let share = self.of_wave(wave) / (self.of_wave(wave) + self.of_wave(other));
                add(wave, energy * share);
                add(other, energy * (1.0 - share));
            }
        }
    }
}
