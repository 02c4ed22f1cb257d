//! Sums of Gaussians, one exponential for each atom and point, with the error that f32 may leave at each point.

use molkern_core::vector::{Vector, dot};
use molkern_core::{Density, Precision, ResolvedSurfaceSettings};

/// The relative error of one rounding to f32.
pub(super) const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
/// Three exponentials of two ulps each, and their products.
const TERM_ERROR: f64 = 16.0 * ROUNDING;
/// The roundings behind an exponent: two for a distance and one for a width, all squared, and five operations.
const EXPONENT_ERROR: f64 = 11.0 * ROUNDING;
/// f32 may lose a term below this, or its share of a colour.
const UNDERFLOW: f64 = 1e-36;
/// Half of what `exact` rounds each term to.
const HALF_UNIT: f64 = 0.5 / (1 << 20) as f64;
/// A point this close to the face of an atom's box, relatively, may fall on either side.
const EDGE_DOUBT: f64 = 6.0 * ROUNDING;

#[derive(Clone, Copy, Default)]
struct Point {
    sum: f64,
    colors: Vector,
    terms: u32,
    /// What the terms may be off by, before they are summed.
    allowance: f64,
}

/// Holds a density to the sum of its atoms' Gaussians. Returns the worst point's share of its allowed error.
pub fn compare_density(
    density: &Density,
    positions: &[Vector],
    radii: &[f64],
    colors: Option<&[[u8; 3]]>,
    settings: &ResolvedSurfaceSettings,
) -> Result<f64, String> {
    let (origin, spacing, shape) = (density.grid.origin(), density.grid.spacing(), density.grid.shape());
    let is_exact = settings.precision == Precision::Exact;
    let mut points = vec![Point::default(); density.grid.points()];
    for atom in (0..radii.len()).filter(|&atom| radii[atom] > 0.0) {
        let sigma = settings.radius_scale * radii[atom];
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let offset =
                |index: usize| (index, (origin[axis] - positions[atom][axis] + index as f64 * spacing) / sigma);
            let is_near = |(_, offset): &(usize, f64)| offset.abs() <= settings.gaussian_cutoff * (1.0 + EDGE_DOUBT);
            (0..shape[axis]).map(offset).filter(is_near).collect::<Vec<_>>()
        });
        for (&(k, z), &(j, y)) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
            for &(i, x) in &xs {
                let exponent = dot([x, y, z], [x, y, z]) / 2.0;
                let (term, point) = ((-exponent).exp(), &mut points[(k * shape[1] + j) * shape[0] + i]);
                let on_edge = x.abs().max(y.abs()).max(z.abs()) >= settings.gaussian_cutoff * (1.0 - EDGE_DOUBT);
                let relative = TERM_ERROR + EXPONENT_ERROR * exponent + f64::from(on_edge);
                point.allowance += term * relative + term.min(if is_exact { HALF_UNIT } else { UNDERFLOW });
                (point.sum, point.terms) = (point.sum + term, point.terms + 1);
                (0..3).for_each(|c| point.colors[c] += colors.map_or(0.0, |colors| term * f64::from(colors[atom][c])));
            }
        }
    }
    if density.values.len() != points.len() || density.colors.as_ref().map(Vec::len) != colors.map(|_| points.len()) {
        return Err("the density should have a value for each point, and a colour if the atoms have any".into());
    }

    let mut worst = 0f64;
    for (at, Point { sum, colors, terms, allowance }) in points.into_iter().enumerate() {
        let allowed = allowance + sum * ROUNDING * if is_exact { 1.0 } else { f64::from(terms) };
        let (point, got) = (point_at(shape, at), density.values[at]);
        let error = (f64::from(got) - sum).abs();
        if error > allowed || error.is_nan() {
            return Err(format!("the density at {point:?} is {got:e}, but should be {sum:e} ± {allowed:.1e}"));
        }
        worst = worst.max(error / allowed);
        if let Some(got) = density.colors.as_ref().map(|colors| colors[at]).filter(|_| sum > allowed) {
            // Both the weight and the weighted sum may be off.
            let (mean, allowed) = (colors.map(|color| color / sum), 0.5 + 512.0 * allowed / (sum - allowed));
            if (0..3).any(|c| (f64::from(got[c]) - mean[c]).abs() > allowed) {
                return Err(format!("the colour at {point:?} is {got:?}, but should be {mean:.2?} ± {allowed:.2}"));
            }
        }
    }
    Ok(worst)
}

/// The indices of a place in a grid's order.
pub fn point_at([nx, ny, _]: [usize; 3], at: usize) -> [usize; 3] {
    [at % nx, at / nx % ny, at / (nx * ny)]
}
