//! Coulomb in direct space. `kernels/shared/nonbonded/coulomb.cuh` has the same operations.
//!
//! erfc(αr)/r is 1/r less erf(αr)/r. That second part and its force are smooth in r², so each is one polynomial.
//! A reaction field and the fast part of the forces take a polynomial from 1/r too.

use std::f64::consts::PI;

use super::PairTerm;
use super::listed::smooth_coulomb;

/// The highest degree of a polynomial.
pub const MAX_DEGREE: usize = 20;
/// The same for [`Screening::log_force`].
pub const MAX_LOG_DEGREE: usize = 14;
/// Past this αr, erfc is 3e-9: far below the rounding of the subtraction above.
const LAST_ALPHA_R: f64 = 4.2;
/// The first Chebyshev coefficient left out is below this share of the function's value at r = 0.
const FIT_TOLERANCE: f64 = 1.5e-7;

/// The polynomials in t = r²·`scale` − 1, lowest power first. Both have the same, even degree.
#[derive(Debug, Clone, PartialEq)]
pub struct Screening {
    /// Maps the range of r² to t in [−1, 1].
    pub scale: f32,
    /// If set, the polynomials end at this r², before the cutoff, and Coulomb is zero from there on.
    pub ends_at: Option<f32>,
    /// −(d/dr)(energy)/r.
    pub force: Vec<f32>,
    /// What is taken from 1/r, such as erf(αr)/r.
    pub energy: Vec<f32>,
    /// α and the cutoff, if these are Ewald's.
    ewald: Option<(f64, f64)>,
}

impl Screening {
    /// Fits both polynomials, with the lowest degree that reaches the tolerance.
    pub fn new(alpha: f64, cutoff: f64) -> Self {
        let range = cutoff.min(LAST_ALPHA_R / alpha);
        let scale = (2.0 / (range * range)) as f32;
        let at = |t: f64| smooth_coulomb(alpha, (t + 1.0) / f64::from(scale));
        let force = chebyshev_series(|t| at(t).force_over_r);
        let energy = chebyshev_series(|t| at(t).energy);
        let small = FIT_TOLERANCE * at(-1.0).force_over_r;
        let degree = (4..MAX_DEGREE).step_by(2).find(|&degree| force[degree + 1].abs() < small).unwrap_or(MAX_DEGREE);
        Self {
            scale,
            ends_at: (range < cutoff).then_some((range * range) as f32),
            force: monomial_coefficients(&force[..=degree], [0.0, 1.0]),
            energy: monomial_coefficients(&energy[..=degree], [0.0, 1.0]),
            ewald: Some((alpha, cutoff)),
        }
    }

    /// Leaves 1/r + g·r²/c³ − (1 + g)/c, with g = (ε − 1)/(2ε + 1). An infinite ε gives the fast part of the forces.
    pub fn reaction_field(permittivity: f64, c: f64) -> Self {
        let g = (1.0 - 1.0 / permittivity) / (2.0 + 1.0 / permittivity);
        Self {
            scale: (2.0 / (c * c)) as f32,
            ends_at: None,
            force: vec![(2.0 * g / (c * c * c)) as f32, 0.0, 0.0],
            energy: vec![((1.0 + 0.5 * g) / c) as f32, (-0.5 * g / c) as f32, 0.0],
            ewald: None,
        }
    }

    /// The degree of both polynomials.
    pub fn degree(&self) -> usize {
        self.force.len() - 1
    }

    /// Fits log₂ of `force` in r² itself, for hardware with a fast 2ˣ, if that is shorter and no less accurate.
    pub fn log_force(&self) -> Option<Vec<f32>> {
        let (alpha, cutoff) = self.ewald.filter(|_| self.ends_at.is_none())?;
        let to_beat = force_error(alpha, cutoff, |r2| horner(&self.force, r2.mul_add(self.scale, -1.0)).into());
        let scale = f64::from(self.scale);
        let logarithm = chebyshev_series(|t| libm::log2(smooth_coulomb(alpha, (t + 1.0) / scale).force_over_r));
        (4..self.degree().min(MAX_LOG_DEGREE + 1))
            .step_by(2)
            .map(|degree| monomial_coefficients(&logarithm[..=degree], [-1.0, scale]))
            .find(|fit| force_error(alpha, cutoff, |r2| libm::exp2(horner(fit, r2).into())) <= to_beat)
    }
}

/// (3 − r²/c²)/2c: what the fast part of the forces takes from 1/r, and the slow part gives back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Split {
    /// Its force over r, 1/c³.
    pub force: f32,
    /// Its energy at r = 0.
    pub height: f32,
}

impl Split {
    /// For the cutoff c.
    pub fn new(c: f64) -> Self {
        Self { force: (1.0 / (c * c * c)) as f32, height: (1.5 / c) as f32 }
    }
}

fn chebyshev_series(function: impl Fn(f64) -> f64) -> Vec<f64> {
    const NODES: usize = 48;
    let angles = (0..NODES).map(|node| PI * (node as f64 + 0.5) / NODES as f64);
    let samples: Vec<(f64, f64)> = angles.map(|angle| (angle, function(libm::cos(angle)))).collect();
    let coefficient = |n: usize| {
        let sum: f64 = samples.iter().map(|(angle, value)| value * libm::cos(n as f64 * angle)).sum();
        sum * if n == 0 { 1.0 } else { 2.0 } / NODES as f64
    };
    (0..=MAX_DEGREE).map(coefficient).collect()
}

/// The RMS error of a force over r, weighted as it counts in a liquid: by the pairs in each shell, and by r².
fn force_error(alpha: f64, cutoff: f64, fit: impl Fn(f32) -> f64) -> f64 {
    const SHELLS: usize = 256;
    let squared_error = |shell: usize| {
        let r2 = (cutoff * cutoff * libm::pow((shell as f64 + 0.5) / SHELLS as f64, 0.4)) as f32;
        let error = fit(r2) - smooth_coulomb(alpha, r2.into()).force_over_r;
        error * error
    };
    ((0..SHELLS).map(squared_error).sum::<f64>() / SHELLS as f64).sqrt()
}

/// The powers of x in a series in `offset` + `slope`·x.
///
/// Converts from the highest power down, so that the lower ones make up for each rounding to f32.
fn monomial_coefficients(series: &[f64], [offset, slope]: [f64; 2]) -> Vec<f32> {
    let mut basis = vec![vec![0.0; series.len()]; series.len()];
    (basis[0][0], basis[1][0], basis[1][1]) = (1.0, offset, slope);
    for n in 2..series.len() {
        for power in 0..=n {
            let raised = if power > 0 { slope * basis[n - 1][power - 1] } else { 0.0 };
            basis[n][power] = 2.0 * (raised + offset * basis[n - 1][power]) - basis[n - 2][power];
        }
    }
    let mut lower = vec![0.0; series.len()];
    let mut rounded = vec![0.0; series.len()];
    for n in (0..series.len()).rev() {
        rounded[n] = (lower[n] + series[n] * basis[n][n]) as f32;
        let weight = (f64::from(rounded[n]) - lower[n]) / basis[n][n];
        for power in 0..n {
            lower[power] += weight * basis[n][power];
        }
    }
    rounded
}

#[inline(always)]
fn horner(coefficients: &[f32], t: f32) -> f32 {
    coefficients.iter().rev().fold(0.0, |sum: f32, &coefficient| sum.mul_add(t, coefficient))
}

/// One pair of unit charges inside the cutoff.
#[inline(always)]
pub fn coulomb(screening: Option<&Screening>, r2: f32, inv_r: f32) -> PairTerm<f32> {
    let inv_r2 = inv_r * inv_r;
    match screening {
        None => PairTerm { force_over_r: inv_r2 * inv_r, energy: inv_r },
        Some(Screening { ends_at: Some(end), .. }) if r2 >= *end => PairTerm { force_over_r: 0.0, energy: 0.0 },
        Some(Screening { scale, force, energy, .. }) => {
            let t = r2.mul_add(*scale, -1.0);
            PairTerm { force_over_r: inv_r2.mul_add(inv_r, -horner(force, t)), energy: inv_r - horner(energy, t) }
        }
    }
}

/// The slow part of such a pair. Both parts have 1/r, which is left out so that it need not cancel.
#[inline(always)]
pub fn slow_coulomb(split: Split, screening: Option<&Screening>, r2: f32, inv_r: f32) -> PairTerm<f32> {
    let [force, energy] = match screening {
        None => [0.0; 2],
        Some(Screening { ends_at: Some(end), .. }) if r2 >= *end => [inv_r * inv_r * inv_r, inv_r],
        Some(Screening { scale, force, energy, .. }) => {
            [force, energy].map(|part| horner(part, r2.mul_add(*scale, -1.0)))
        }
    };
    PairTerm { force_over_r: split.force - force, energy: r2.mul_add(-0.5 * split.force, split.height) - energy }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_polynomials_follow_erfc_at_any_splitting() {
        for alpha in [0.01, 0.1, 0.187, 0.263, 0.315, 0.36, 0.42, 0.6, 2.0] {
            let screening = Screening::new(alpha, 10.0);
            for step in 10..100 {
                let r = f64::from(step) / 10.0;
                let energy = libm::erfc(alpha * r) / r;
                let force = (energy + 2.0 * alpha / PI.sqrt() * libm::exp(-alpha * alpha * r * r)) / (r * r);
                let got = coulomb(Some(&screening), (r * r) as f32, (1.0 / r) as f32);
                let (energy_error, force_error) = (f64::from(got.energy) - energy, f64::from(got.force_over_r) - force);
                assert!(energy_error.abs() < 2e-7 * (alpha + 1.0 / r), "α {alpha}, r {r}: {energy_error:e}");
                assert!(force_error.abs() < 3e-7 * (alpha.powi(3) + r.powi(-3)), "α {alpha}, r {r}: {force_error:e}");
            }
        }
    }

    #[test]
    fn the_logarithm_is_as_close_as_the_polynomial_or_is_left_out() {
        let degree =
            |alpha_r: f64, cutoff: f64| Screening::new(alpha_r / cutoff, cutoff).log_force().map(|fit| fit.len() - 1);
        // At the default tolerance, whatever the cutoff.
        assert!((60..160).all(|tenths| degree(2.6283, f64::from(tenths) / 10.0) == Some(8)));
        // Degree 10 would add 2e-6 to the virial's error. Then the polynomials end early, and high powers underflow.
        assert_eq!([degree(3.15, 9.0), degree(5.0, 10.0), degree(2.63, 20_000.0)], [None; 3]);
        for alpha in [0.15, 0.187, 0.263, 0.29, 0.315, 0.36, 0.41] {
            let Some(log_force) = Screening::new(alpha, 10.0).log_force() else { continue };
            for step in 10..100 {
                let r = f64::from(step) / 10.0;
                let force =
                    (libm::erf(alpha * r) / r - 2.0 * alpha / PI.sqrt() * libm::exp(-alpha * alpha * r * r)) / (r * r);
                let error = libm::exp2(horner(&log_force, (r * r) as f32).into()) - force;
                assert!(error.abs() < 3e-7 * (alpha.powi(3) + r.powi(-3)), "α {alpha}, r {r}: {error:e}");
            }
        }
    }
}
