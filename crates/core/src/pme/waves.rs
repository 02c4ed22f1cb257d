//! The influence function, and each wave's energy and virial. `kernels/shared/pme/waves.cuh` has the same operations.
//!
//! An index is `[x, y, z]` in the stored half of the spectrum, where z runs up to half its size.

use std::f64::consts::PI;

use super::PmeSpec;
use super::splines::deconvolution_factors;
use crate::Cell;
use crate::fixed::{Ledger, TENSOR_ELEMENTS, Term};
use crate::lattice::squared_distance;
use crate::vector::{Vector, combine, dot};

/// A smaller influence counts as zero, which keeps the transform clear of subnormal numbers.
pub const LEAST_INFLUENCE: f64 = 1e-25;

/// exp(−x) to 1e-11, for x ≥ 0, from operations that every processor rounds alike. It is zero from 128 on.
#[inline(always)]
pub fn decay(x: f64) -> f64 {
    let (small, mut value) = (x * (-1.0 / 256.0), 1.0);
    for n in (1..13).rev() {
        value = 1.0 + small * (1.0 / f64::from(n)) * value;
    }
    for _ in 0..8 {
        value *= value;
    }
    if x < 128.0 { value } else { 0.0 }
}

/// The waves of one grid.
#[derive(Debug, Clone)]
pub struct Waves {
    spec: PmeSpec,
    deconvolution: [Vec<f64>; 3],
}

impl Waves {
    /// Tabulates what does not depend on the cell.
    pub fn new(spec: &PmeSpec) -> Self {
        Self { spec: *spec, deconvolution: spec.mesh.grid.map(|size| deconvolution_factors(spec.mesh.order, size)) }
    }

    /// The wave at an index, in 1/Å. An index of half its size is as much the wave with the opposite sign along that
    /// axis, and the stored half of the spectrum must carry the mean of both: `mirrored` picks the other.
    #[inline(always)]
    fn wave_at(&self, cell: &Cell, [x, y, z]: [usize; 3], mirrored: bool) -> Vector {
        let number =
            |m: usize, size: usize| m as f64 - if 2 * m < size + usize::from(mirrored) { 0.0 } else { size as f64 };
        let [nx, ny, nz] = self.spec.mesh.grid;
        combine([number(x, nx), number(y, ny), number(z, nz)], cell.reciprocal())
    }

    #[inline(always)]
    fn has_mirror(&self, index: [usize; 3]) -> bool {
        (0..3).any(|axis| 2 * index[axis] == self.spec.mesh.grid[axis])
    }

    #[inline(always)]
    fn screened(&self, wave: Vector) -> f64 {
        let alpha = self.spec.mesh.alpha;
        decay(PI * PI / (alpha * alpha) * dot(wave, wave)) / dot(wave, wave)
    }

    /// What the density's spectrum is multiplied by, to give the potential's.
    #[inline(always)]
    pub fn influence(&self, cell: &Cell, index: [usize; 3]) -> f32 {
        let mut mean = self.screened(self.wave_at(cell, index, false));
        if self.has_mirror(index) {
            mean = 0.5 * (mean + self.screened(self.wave_at(cell, index, true)));
        }
        let [along_x, along_y, along_z] = &self.deconvolution;
        let splines = along_x[index[0]] * along_y[index[1]] * along_z[index[2]];
        let influence = self.spec.coulomb_constant / (PI * cell.volume()) * splines * mean;
        if index == [0; 3] || influence < LEAST_INFLUENCE { 0.0 } else { influence as f32 }
    }

    /// Adds the energy and the virial of an index, from its influence and the spectrum's value before that is applied.
    #[inline(always)]
    pub fn add_totals(&self, cell: &Cell, index: [usize; 3], influence: f32, [re, im]: [f32; 2], ledger: &mut Ledger) {
        if influence == 0.0 {
            return;
        }
        // Each stored wave stands for its opposite too, unless that is stored as well.
        let share = if index[2] == 0 || 2 * index[2] == self.spec.mesh.grid[2] { 0.5 } else { 1.0 };
        let energy = share * influence * re.mul_add(re, im * im);
        let mut virial = [energy, energy, energy, 0.0, 0.0, 0.0];
        let (wave, mut own_part) = (self.wave_at(cell, index, false), energy);
        if self.has_mirror(index) {
            let mirror = self.wave_at(cell, index, true);
            let (own, other) = (self.screened(wave), self.screened(mirror));
            self.add_strain(&mut virial, mirror, energy * (other / (own + other)) as f32);
            own_part *= (own / (own + other)) as f32;
        }
        self.add_strain(&mut virial, wave, own_part);
        ledger.add_energy(Term::Reciprocal, energy.into());
        ledger.add_virial(virial.map(f64::from));
    }

    /// Adds what a wave's change under strain gives to the virial.
    #[inline(always)]
    fn add_strain(&self, virial: &mut [f32; 6], wave: Vector, energy: f32) {
        let m = [wave[0] as f32, wave[1] as f32, wave[2] as f32];
        let pi_over_alpha = (PI / self.spec.mesh.alpha) as f32;
        let weight = -2.0 * energy * pi_over_alpha.mul_add(pi_over_alpha, 1.0 / squared_distance(m));
        for (element, (row, column)) in virial.iter_mut().zip(TENSOR_ELEMENTS) {
            *element = (weight * m[row]).mul_add(m[column], *element);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decay_is_the_exponential() {
        for x in (0..1280).map(|step| 0.1 * f64::from(step)) {
            assert!((decay(x) / libm::exp(-x) - 1.0).abs() < 1e-11, "{x}");
        }
        assert_eq!([128.0, 1e9, 1e300].map(decay), [0.0; 3]);
    }
}
