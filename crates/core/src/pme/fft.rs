//! The plan of the one FFT that `exact` and the GPUs use. `kernels/shared/pme/fft.cuh` follows it.

use std::f64::consts::TAU;

/// The radix of the next stage, when transforms have `rest` times their present length still to grow.
pub fn radix_for(rest: usize) -> usize {
    [8, 7, 5, 4, 3].into_iter().find(|&radix| rest.is_multiple_of(radix)).unwrap_or(2)
}

/// The real and the imaginary part of exp(−2πik/`length`), for each k.
pub fn twiddles(length: usize) -> Vec<[f32; 2]> {
    let angles = (0..length).map(|k| -TAU * k as f64 / length as f64);
    angles.map(|angle| [libm::cos(angle) as f32, libm::sin(angle) as f32]).collect()
}
