//! B-spline weights, with the points of one atom across the lanes of a vector.

use super::bins::Site;
use crate::simd::{Floats, Simd};

const MAX_ORDER: usize = 8;

/// Polynomials in an atom's fraction, lowest power first. Lane k gives the weight of its k-th point.
pub type Polynomials = [[f32; MAX_ORDER]; MAX_ORDER];

/// The pieces of a cardinal B-spline, and their derivatives.
pub struct Splines {
    pub weights: Polynomials,
    pub slopes: Polynomials,
}

impl Splines {
    pub fn new(order: usize) -> Self {
        // From M_n(x) = Σ_j (−1)^j C(n, j) (x − j)₊^(n−1) / (n − 1)!, at x = fraction + n − 1 − point.
        let choose = |n: usize, k: usize| (0..k).fold(1, |product, at| product * (n - at) / (at + 1)) as i64;
        let factorial = (1..order).product::<usize>() as f64;
        let mut splines = Self { weights: Polynomials::default(), slopes: Polynomials::default() };
        for (point, power) in (0..order).flat_map(|point| (0..order).map(move |power| (point, power))) {
            let whole = order - 1 - point;
            let term = |j: usize| {
                (-1i64).pow(j as u32) * choose(order, j) * ((whole - j) as i64).pow((order - 1 - power) as u32)
            };
            let coefficient = (choose(order - 1, power) * (0..=whole).map(term).sum::<i64>()) as f64 / factorial;
            splines.weights[power][point] = coefficient as f32;
            if power > 0 {
                splines.slopes[power - 1][point] = (power as f64 * coefficient) as f32;
            }
        }
        splines
    }
}

/// Sites whose splines are evaluated together, ahead of their use. Their factors are then broadcast straight from memory.
pub const BATCH: usize = 16;

/// For each site of a batch and each axis, the value for each point.
pub type Factors = [[[f32; MAX_ORDER]; 3]; BATCH];

#[inline(always)]
pub fn evaluate<S: Simd>(simd: S, polynomials: &[[f32; MAX_ORDER]], sites: &[Site], factors: &mut Factors) {
    for (site, factors) in sites.iter().zip(factors) {
        for axis in 0..3 {
            let mut sum = simd.load(&polynomials[polynomials.len() - 1]);
            for power in (0..polynomials.len() - 1).rev() {
                sum = sum.mul_add(simd.splat(site.fractions[axis]), simd.load(&polynomials[power]));
            }
            sum.store(&mut factors[axis]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_sum_to_one_and_slopes_are_their_derivatives() {
        let at = |polynomials: &Polynomials, point: usize, x: f64| {
            polynomials.iter().rev().fold(0.0, |sum, coefficients| sum * x + f64::from(coefficients[point]))
        };
        for (order, x) in (4..=8).flat_map(|order| [0.0, 0.3, 1.0].map(|x| (order, x))) {
            let Splines { weights, slopes } = Splines::new(order);
            assert!(((0..MAX_ORDER).map(|point| at(&weights, point, x)).sum::<f64>() - 1.0).abs() < 1e-7);
            let centre: f64 = (0..order).map(|point| point as f64 * at(&weights, point, x)).sum();
            assert!((centre - (x + 0.5 * order as f64 - 1.0)).abs() < 1e-6, "order {order} at {x}: {centre}");
            for point in 0..MAX_ORDER {
                let difference = (at(&weights, point, x + 1e-5) - at(&weights, point, x - 1e-5)) / 2e-5;
                assert!((at(&slopes, point, x) - difference).abs() < 1e-6);
            }
        }
    }
}
