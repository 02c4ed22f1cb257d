//! Guesses a pair's slot in f32, and tells when the guess could be wrong.

use super::RdfBins;

/// The relative error of one f32 operation.
pub(super) const ROUNDING: f64 = 1.0 / (1 << 24) as f64;
/// The roundings of a distance: one of the far atom's offset, one of the difference, one and a half of the squares,
/// and six of an approximate root, with a half to spare.
const DISTANCE_ROUNDINGS: f64 = 10.0;

/// With offsets multiplied by `scale` before they are rounded to f32, and r the distance between two of them,
///
/// ```text
/// t = clamp(r + offset, 0, 1) · slope + bias
/// ```
///
/// holds the slot in its low bits, in fixed point, plus a margin for the error. A fraction within two margins of zero
/// has no bit of `sure_bits`. The clamp stops in the middle of the first and the last slot.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Guess {
    pub scale: f64,
    pub offset: f32,
    pub slope: f32,
    pub bias: f32,
    pub fraction_bits: u32,
    pub sure_bits: u32,
}

impl Guess {
    /// The offsets have an origin within `spread` of one atom, and are off by at most `slack`, both in Å.
    pub(super) fn new(bins: &RdfBins, spread: f64, slack: f64) -> Self {
        let (width, slope) = (bins.width(), bins.count() as f64 + 1.0);
        let slot_bits = bins.slots().next_power_of_two().ilog2();
        let (power, fraction_bits) = (f64::from(1 << slot_bits), 23 - slot_bits);
        let margin = margin(bins, spread) + slack / width;
        let unit = f64::from(1 << fraction_bits);
        let window = ((2.0 * margin * unit).ceil().min(unit) as u32).next_power_of_two().max(2);
        let sure_bits = (1_u32 << fraction_bits).saturating_sub(window);
        Self {
            scale: 1.0 / (slope * width),
            offset: ((0.5 - bins.r_min() / width) / slope) as f32,
            slope: slope as f32,
            bias: (power + 0.5 + if sure_bits == 0 { 0.0 } else { 0.5 * f64::from(window) / unit }) as f32,
            fraction_bits,
            sure_bits,
        }
    }

    /// The slot that the bits of `t` stand for, if it is sure.
    #[inline(always)]
    pub fn slot(&self, bits: u32) -> Option<usize> {
        (bits & self.sure_bits != 0).then_some(((bits & 0x7f_ffff) >> self.fraction_bits) as usize)
    }
}

/// The most that rounding moves `t`, in slots.
fn margin(bins: &RdfBins, spread: f64) -> f64 {
    let of_distance = (DISTANCE_ROUNDINGS * (bins.r_max() + bins.width()) + 2.0 * spread) / bins.width();
    // Then `offset` is rounded, the sum is, and `t` is.
    let of_slot = (bins.r_min() / bins.width() + 1.0) + (bins.slots() + bins.slots().next_power_of_two()) as f64;
    ROUNDING * (of_distance + of_slot)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::norm;

    /// The margin is rounded up to a power of two, which would hide a bound that is too low from tests of counts.
    #[test]
    fn the_margin_bounds_the_error_without_much_waste() {
        for (r_min, r_max, count, spread) in
            [(0.0, 10.0, 1000, 9.0), (0.0, 3.0, 2, 3.0), (0.0, 7.0, 90, 49.0), (40.0, 45.0, 600, 40.0)]
        {
            let bins = RdfBins::new(r_min, r_max, count).unwrap();
            let (guess, mut worst) = (Guess::new(&bins, spread, 0.0), 0.0_f64);
            for pair in 0..200_000 {
                let even = |step: f64| 2.0 * (f64::from(pair) * step.sqrt()).fract() - 1.0;
                let from = [2.0, 3.0, 5.0].map(|step| even(step) * spread / 3_f64.sqrt());
                let apart = [7.0, 11.0, 13.0].map(|step| even(step) * r_max);
                let [x, y, z] =
                    [0, 1, 2].map(|k| ((from[k] + apart[k]) * guess.scale) as f32 - (from[k] * guess.scale) as f32);
                let squared = z * z + (y * y + x * x);
                // The worst root that a backend may use.
                let inverse_root = ((1.0 + 2.4e-7 * even(17.0).signum()) / f64::from(squared).sqrt()) as f32;
                let t = (squared * inverse_root + guess.offset) * guess.slope + guess.bias;
                if (r_min..r_max).contains(&norm(apart)) {
                    let exact = (norm(apart) - r_min) / bins.width() + 0.5 + f64::from(guess.bias);
                    worst = worst.max((f64::from(t) - exact).abs() / margin(&bins, spread));
                }
            }
            assert!((0.3..1.0).contains(&worst), "{count} bins: the error reaches {worst} of the margin");
        }
    }
}
