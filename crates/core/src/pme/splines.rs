//! Cardinal B-splines, and the factors that undo their smoothing.

use std::f64::consts::TAU;

/// The spline's values at the integers 1 to `order` − 1.
fn values_at_knots(order: usize) -> Vec<f64> {
    let mut values = vec![0.0; order + 1];
    values[1] = 1.0;
    for n in 3..=order {
        for x in (1..n).rev() {
            values[x] = (x as f64 * values[x] + (n - x) as f64 * values[x - 1]) / (n - 1) as f64;
        }
    }
    values[1..order].to_vec()
}

/// |b(m)|² for each index m of an axis with `size` points: one over the spline's squared Fourier modulus.
///
/// With an odd order and an even size the modulus is zero at `size / 2`; the mean of its neighbours stands in.
pub fn deconvolution_factors(order: usize, size: usize) -> Vec<f64> {
    let knots = values_at_knots(order);
    let modulus = |m: usize| {
        let phase = |x: usize| TAU * (m * x % size) as f64 / size as f64;
        let part = |wave: fn(f64) -> f64| knots.iter().enumerate().map(|(x, v)| v * wave(phase(x))).sum::<f64>();
        let (real, imaginary) = (part(libm::cos), part(libm::sin));
        real * real + imaginary * imaginary
    };
    let mended = |m: usize| if modulus(m) < 1e-7 { 0.5 * (modulus(m + size - 1) + modulus(m + 1)) } else { modulus(m) };
    (0..size).map(|m| 1.0 / mended(m)).collect()
}

/// The signed wave number of index `m` on an axis with `size` points. `size / 2` counts as negative.
#[inline]
pub fn wave_number(m: usize, size: usize) -> f64 {
    if m < size.div_ceil(2) { m as f64 } else { m as f64 - size as f64 }
}
