//! The potential of Gaussian charges, summed over the charges or over waves.

use std::f64::consts::{PI, TAU};

use molkern_core::vector::{Vector, combine, dot, norm, sub};
use molkern_core::{COULOMB_CONSTANT, Cell};

/// In units of α. The waves left out are weaker than 1e-8.
const LAST_WAVE: f64 = 8.6;

/// Returns the potential at any point of charges that are each spread as exp(−α²r²).
pub fn smoothed_potential<'a>(
    charges: &'a [f64],
    positions: &'a [Vector],
    cell: Option<&Cell>,
    alpha: f64,
) -> Box<dyn Fn(Vector) -> f64 + 'a> {
    let atoms = move || charges.iter().zip(positions);
    let Some(cell) = cell else {
        let smoothed = move |r: f64| COULOMB_CONSTANT * libm::erf(alpha * r) / r;
        return Box::new(move |point| atoms().map(|(q, &at)| q * smoothed(norm(sub(point, at)))).sum());
    };
    let [a, b, c] = cell.lengths().map(|length| (LAST_WAVE * alpha * length / TAU) as i32);
    let numbers = (-a..=a).flat_map(|h| (-b..=b).flat_map(move |k| (-c..=c).map(move |l| [h, k, l].map(f64::from))));
    let waves = numbers.map(|numbers| combine(numbers, cell.reciprocal()).map(|v| TAU * v));
    let with_amplitudes = |k: Vector| {
        let strength = (-dot(k, k) / (4.0 * alpha * alpha)).exp() / dot(k, k);
        let sum = |wave: fn(f64) -> f64| atoms().map(|(q, &at)| q * wave(dot(k, at))).sum::<f64>();
        (k, [sum(f64::cos), sum(f64::sin)].map(|sum| 4.0 * PI * COULOMB_CONSTANT / cell.volume() * strength * sum))
    };
    let waves: Vec<_> = waves.filter(|&k| norm(k) > 0.0 && norm(k) < LAST_WAVE * alpha).map(with_amplitudes).collect();
    Box::new(move |at| waves.iter().map(|&(k, [c, s])| c * dot(k, at).cos() + s * dot(k, at).sin()).sum())
}
