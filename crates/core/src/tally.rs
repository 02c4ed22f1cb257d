//! Sums that are independent of the order of addition and cannot overflow. `kernels/shared/common/tally.cuh` has the same
//! operations.
//!
//! An atom that is absent at one λ overlaps others freely, so its energy at another λ can have any size.

use crate::fixed::{LARGE, SCALE, from_halves, small_to_fixed, to_halves};

/// The words for large values. Each takes eight exponents, but the last counts what is not finite.
pub const TIERS: usize = 16;
/// Those of [`Tally::to_words`].
pub const WORDS: usize = 2 + TIERS;

/// One sum. Small values are rounded to 2⁻³², and large ones to f32.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    small: i128,
    large: [i64; TIERS],
}

impl Tally {
    /// Adds one contribution.
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        if (value as f32).abs() < LARGE {
            self.add_units(small_to_fixed(value).into());
        } else {
            self.add_large(value as f32);
        }
    }

    /// Adds small contributions that have been rounded already.
    #[inline(always)]
    pub fn add_units(&mut self, units: i128) {
        self.small += units;
    }

    #[cold]
    fn add_large(&mut self, value: f32) {
        if value.is_finite() {
            let step = (value.abs().to_bits() >> 23) - (LARGE.to_bits() >> 23);
            let size = i64::from(value.to_bits() & 0x7f_ffff | 0x80_0000) << (step % 8);
            let word = &mut self.large[step as usize / 8];
            *word = word.wrapping_add(if value < 0.0 { -size } else { size });
        } else {
            self.large[TIERS - 1] += 1;
        }
    }

    /// Adds what another holds.
    pub fn merge(&mut self, other: &Self) {
        self.small += other.small;
        self.large.iter_mut().zip(other.large).for_each(|(sum, part)| *sum = sum.wrapping_add(part));
    }

    /// Words that add up one by one: the upper and the lower half of the small values, then the tiers.
    pub fn to_words(&self) -> [i64; WORDS] {
        let halves = to_halves(self.small);
        std::array::from_fn(|word| if word < 2 { halves[word] } else { self.large[word - 2] })
    }

    /// The reverse, for any sum of such words.
    pub fn from_words([upper, lower, large @ ..]: [i64; WORDS]) -> Self {
        Self { small: from_halves([upper, lower]), large }
    }

    /// The sum, or +∞ if any contribution was not finite.
    pub fn value(&self) -> f64 {
        let mut value = (self.small >> 32) as i64 as f64 + f64::from(self.small as u32) / SCALE;
        let mut unit = f64::from(LARGE) / f64::from(1 << 23);
        for &word in &self.large[..TIERS - 1] {
            value += word as f64 * unit;
            unit *= 256.0;
        }
        if self.large[TIERS - 1] == 0 { value } else { f64::INFINITY }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(values: &[f32]) -> f64 {
        let mut tally = Tally::default();
        values.iter().for_each(|&value| tally.add(value.into()));
        tally.value()
    }

    #[test]
    fn values_of_any_size_are_kept_and_cancel_exactly() {
        for value in (0..74).map(|step| 1.7 * 3.3f32.powi(step)).chain([LARGE, LARGE.next_down(), f32::MAX]) {
            assert_eq!(sum(&[value, value, value]), 3.0 * f64::from(value));
            assert_eq!(sum(&[value, -0.25, -value]), -0.25);
        }
        assert_eq!([sum(&[1.0, f32::NAN]), sum(&[f32::NEG_INFINITY])], [f64::INFINITY; 2]);
    }
}
