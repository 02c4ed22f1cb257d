//! The tallies of a transformation. `kernels/shared/common/tally.cuh` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::tally::{TIERS, Tally, WORDS};

use crate::gpu::{Address, Buffer, Gpu};

/// Blocks spread their atomics over these, as with the totals.
pub const TALLY_COPIES: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct TalliesView {
    small: Address,
    large: Address,
    count: u64,
}

pub struct Tallies {
    /// These two are zero between evaluations.
    small: Buffer<[u64; 2]>,
    large: Buffer<[u64; TIERS]>,
    /// A value for each, or the bits of its words if integers are kept.
    pub values: Buffer<f64>,
}

impl Tallies {
    pub fn new(gpu: &Gpu, count: usize, keeps_integers: bool) -> Result<Self> {
        const WHAT: &str = "energy sums";
        let (small, large) = (gpu.zeros(TALLY_COPIES * count, WHAT)?, gpu.zeros(count, WHAT)?);
        Ok(Self { small, large, values: gpu.mapped(count * if keeps_integers { WORDS } else { 1 }, WHAT)? })
    }

    pub fn view(&self) -> TalliesView {
        TalliesView { small: self.small.address(), large: self.large.address(), count: self.count() as u64 }
    }

    pub fn count(&self) -> usize {
        self.large.len()
    }

    pub fn read_integers(&self) -> Result<Vec<Tally>> {
        Ok(bytemuck::cast_slice(&self.values.to_vec()?).iter().copied().map(Tally::from_words).collect())
    }

    pub fn clear(&mut self) -> Result<()> {
        self.small.clear()?;
        self.large.clear()
    }
}
