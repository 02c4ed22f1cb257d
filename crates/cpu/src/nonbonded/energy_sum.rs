//! Sums of energies that are rounded one by one, in vectors of 32 bits.

use crate::simd::{Floats, Ints, IntsOf, MAX_LANES, Simd};

/// A cluster's 32-bit sums are emptied after this many tiles.
pub const TILES_PER_FLUSH: usize = 64;
/// While the squares of what one lane of a tile adds stay below this, an [`EnergySum`] holds that many tiles.
pub const SQUARED_ENERGY_LIMIT: f32 = 1000.0 * 1000.0;

#[inline(always)]
pub fn lanes_of<S: Simd>(ints: IntsOf<S>) -> [i32; MAX_LANES] {
    let mut lanes = [0; MAX_LANES];
    ints.store(&mut lanes);
    lanes
}

#[inline(always)]
pub fn sum_of_lanes<S: Simd>(ints: IntsOf<S>) -> i64 {
    lanes_of::<S>(ints)[..S::LANES].iter().map(|&lane| i64::from(lane)).sum()
}

/// A sum of energies, each rounded to 2⁻³², in two 32-bit parts.
#[derive(Clone, Copy)]
pub struct EnergySum<S: Simd> {
    coarse: IntsOf<S>,
    fine: IntsOf<S>,
}

impl<S: Simd> EnergySum<S> {
    /// In the sum with `COARSE`, a float's last bit is 2⁻¹². What that leaves is exact, and `FINE` rounds it to 2⁻³².
    const COARSE: f32 = 3072.0;
    const FINE: f32 = 3.0 / 1024.0;

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { coarse: simd.splat_int(0), fine: simd.splat_int(0) }
    }

    #[inline(always)]
    pub fn add(&mut self, simd: S, energy: S::Floats) {
        let (coarse, fine) = (simd.splat(Self::COARSE), simd.splat(Self::FINE));
        let rounded = energy + coarse;
        self.coarse = self.coarse + (rounded.to_bits() - coarse.to_bits());
        self.fine = self.fine + ((energy - (rounded - coarse) + fine).to_bits() - fine.to_bits());
    }

    /// The sum of all lanes, in units of 2⁻³².
    #[inline(always)]
    pub fn units(self) -> i64 {
        (sum_of_lanes::<S>(self.coarse) << 20) + sum_of_lanes::<S>(self.fine)
    }

    /// The same for each lane.
    #[inline(always)]
    pub fn lane_units(self) -> [i64; MAX_LANES] {
        let (coarse, fine, mut units) = (lanes_of::<S>(self.coarse), lanes_of::<S>(self.fine), [0; MAX_LANES]);
        for lane in 0..S::LANES {
            units[lane] = (i64::from(coarse[lane]) << 20) + i64::from(fine[lane]);
        }
        units
    }
}
