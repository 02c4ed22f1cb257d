//! Coulomb in `fast`, which corrects an estimate of 1/r³ and so needs no 1/r for the force.
//!
//! With y near 1/r, one Newton step gives 1/r³ = −3/2·y³·(r²y² − 5/3). The factor goes into the charges, and its inverse
//! into the screening. That is two operations fewer than cubing a corrected y.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use molkern_core::nonbonded::PairTerm;
use molkern_core::nonbonded::coulomb::{MAX_DEGREE, Screening};

use super::formulas::horner;
use crate::simd::{Floats, Simd};

/// The degree of Ewald's polynomials at the default tolerance.
const USUAL_DEGREE: usize = 10;
const FIVE_THIRDS: f32 = 5.0 / 3.0;
/// What a [`Cubic`] leaves out of its forces. It makes up for the rounding of 5/3.
pub const FACTOR: f32 = 1.0 / (1.0 - FIVE_THIRDS);

/// A [`Screening`] or none, with the force's coefficients over −[`FACTOR`].
#[derive(Default)]
pub struct Cubic {
    scale: f32,
    ends_at: Option<f32>,
    force: [f32; MAX_DEGREE + 1],
    energy: [f32; MAX_DEGREE + 1],
    terms: usize,
}

impl Cubic {
    pub fn new(screening: Option<&Screening>) -> Self {
        let Some(Screening { scale, ends_at, force, energy, .. }) = screening else { return Self::default() };
        let mut cubic = Self { scale: *scale, ends_at: *ends_at, terms: force.len(), ..Self::default() };
        cubic.force.iter_mut().zip(force).for_each(|(scaled, coefficient)| *scaled = coefficient / -FACTOR);
        cubic.energy[..energy.len()].copy_from_slice(energy);
        cubic
    }

    /// Pairs of unit charges inside the cutoff. The energies are meaningful if `ENERGY` is set. With `PLAIN`, Coulomb
    /// must go on to the cutoff.
    #[inline(always)]
    pub fn coulomb<S: Simd, const N: usize, const ENERGY: bool, const PLAIN: bool>(
        &self,
        simd: S,
        r2: &[S::Floats; N],
    ) -> PairTerm<[S::Floats; N]> {
        let mut t = *r2;
        for i in 0..N {
            t[i] = r2[i].mul_sub(simd.splat(self.scale), simd.splat(1.0));
        }
        let mut energy = if ENERGY { horner(simd, &self.energy[..self.terms], &t) } else { t };
        // Unrolling takes long to compile, so only the commonest kernel has it. The bits are the same.
        let mut force_over_r = match self.force[..self.terms].try_into() {
            Ok(usual) if PLAIN => unrolled_horner(simd, usual, &t),
            _ => horner(simd, &self.force[..self.terms], &t),
        };
        // Otherwise the squares are read early, and take the polynomial's registers.
        compiler_fence(SeqCst);
        for i in 0..N {
            let y = r2[i].rough_inverse_sqrt();
            let step = r2[i].mul_sub(y * y, simd.splat(FIVE_THIRDS));
            force_over_r[i] = (y * y * y).mul_add(step, force_over_r[i]);
            let correction = step.mul_add(simd.splat(-0.5), simd.splat(0.5 - 0.5 * FIVE_THIRDS));
            energy[i] = y.mul_add(correction, y) - energy[i];
        }
        if let (Some(end), false) = (self.ends_at, PLAIN) {
            for i in 0..N {
                let before_end = r2[i].less_than(simd.splat(end));
                (force_over_r[i], energy[i]) = (force_over_r[i].keep(before_end), energy[i].keep(before_end));
            }
        }
        PairTerm { force_over_r, energy }
    }
}

#[inline(always)]
fn unrolled_horner<S: Simd, const N: usize>(
    simd: S,
    [lower @ .., highest]: &[f32; USUAL_DEGREE + 1],
    t: &[S::Floats; N],
) -> [S::Floats; N] {
    let mut sums = [simd.splat(*highest); N];
    for power in (0..USUAL_DEGREE).rev() {
        for i in 0..N {
            sums[i] = sums[i].mul_add(t[i], simd.splat(lower[power]));
        }
        // Otherwise the compiler finishes one vector before it starts the next.
        compiler_fence(SeqCst);
    }
    sums
}

#[cfg(test)]
mod tests {
    use molkern_core::nonbonded::listed::smooth_coulomb;

    use super::*;
    use crate::simd::{Level, MAX_LANES, dispatch};

    /// The force over r and the energy.
    fn at(level: Level, cubic: &Cubic, r2: f32) -> [f64; 2] {
        let (mut force, mut energy) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
        dispatch!(level, |simd| {
            let term = cubic.coulomb::<_, 1, true, false>(simd, &[simd.splat(r2)]);
            term.force_over_r[0].store(&mut force);
            term.energy[0].store(&mut energy);
        });
        [f64::from(force[0]) * f64::from(FACTOR), energy[0].into()]
    }

    #[test]
    fn it_follows_erfc_at_every_degree() {
        // No screening, lower degrees, the usual one, a higher one, and a screening that ends before the cutoff.
        for (level, alpha) in Level::available().flat_map(|level| [0.0, 0.1, 0.263, 0.315, 0.6].map(|a| (level, a))) {
            let cubic = Cubic::new((alpha > 0.0).then(|| Screening::new(alpha, 10.0)).as_ref());
            for r2 in (1000..10_000).map(|step| (step as f32 / 1000.0).powi(2)) {
                let ([force, energy], inv_r) = (at(level, &cubic, r2), f64::from(r2).powf(-0.5));
                let (smooth, case) = (smooth_coulomb(alpha, r2.into()), (level.name(), alpha, r2));
                let errors = [force - (inv_r.powi(3) - smooth.force_over_r), energy - (inv_r - smooth.energy)];
                assert!(errors[0].abs() < 9e-7 * inv_r.powi(3) + 3e-7 * alpha.powi(3), "{case:?}: {errors:?}");
                assert!(errors[1].abs() < 3e-7 * inv_r + 2e-7 * alpha, "{case:?}: {errors:?}");
            }
            assert!(!at(level, &cubic, 0.0)[0].is_finite());
        }
    }
}
