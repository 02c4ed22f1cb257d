//! Colours as density-weighted means. `kernels/shared/surface/vertices.cuh` has the same formulas.
//!
//! A channel sums each atom's term times how far its colour lies above the least of all atoms. So atoms of one colour
//! sum to zero, and give that colour whatever the rounding.

/// What one step of an 8-bit colour weighs. No weight reaches 1.
pub const COLOR_STEP: f32 = 1.0 / 256.0;

/// The least and the greatest red, green and blue that a mean can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gamut {
    /// The least.
    pub low: [u8; 3],
    /// The greatest.
    pub high: [u8; 3],
}

impl Gamut {
    /// For a caller's colours, whose channels hold the colour times [`COLOR_STEP`] and whose total weight is 1.
    pub const FULL: Self = Self { low: [0; 3], high: [u8::MAX; 3] };

    /// The colour of a point from its channels and its total weight. Where that is zero, it is the least.
    #[inline(always)]
    pub fn mean(&self, sums: [f32; 3], weight: f32) -> [u8; 3] {
        [self.mean_of(0, sums[0], weight), self.mean_of(1, sums[1], weight), self.mean_of(2, sums[2], weight)]
    }

    /// Its red, green or blue alone.
    #[inline(always)]
    pub fn mean_of(&self, k: usize, sum: f32, weight: f32) -> u8 {
        let steps = if weight > 0.0 { sum / weight * COLOR_STEP.recip() } else { 0.0 };
        self.low[k] + steps.min(f32::from(self.high[k] - self.low[k])).round_ties_even() as u8
    }
}

/// The colours of a plan's atoms.
#[derive(Debug, Clone)]
pub struct Palette {
    /// Red, green and blue for each atom.
    pub colors: Vec<[u8; 3]>,
    /// Their range.
    pub gamut: Gamut,
}

impl Palette {
    /// Finds the range.
    pub fn new(colors: &[[u8; 3]]) -> Self {
        let low = [0, 1, 2].map(|k| colors.iter().map(|color| color[k]).min().unwrap_or(0));
        let high = [0, 1, 2].map(|k| colors.iter().map(|color| color[k]).max().unwrap_or(0));
        Self { colors: colors.to_vec(), gamut: Gamut { low, high } }
    }

    /// An atom's weight in red, green or blue.
    #[inline(always)]
    pub fn weight(&self, atom: usize, k: usize) -> f32 {
        f32::from(self.colors[atom][k] - self.gamut.low[k]) * COLOR_STEP
    }
}
