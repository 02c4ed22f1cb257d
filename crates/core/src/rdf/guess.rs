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
        let of_distance = DISTANCE_ROUNDINGS * (bins.r_max() + width) + 2.0 * spread;
        // Then `offset` is rounded, the sum is, and `t` is.
        let of_slot = (bins.r_min() / width + 1.0) + slope + power;
        let margin = ROUNDING * (of_distance / width + of_slot) + slack / width;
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
