//! The rules that every backend's cluster list follows: the neighbour list that pair forces walk.

use crate::Result;
use crate::lattice::{Images, SHIFTS, STEP};
use crate::vector::{norm, sub};

/// In Å. Kernels track an atom's displacement in 32 bits of lattice steps, which this keeps far from wrapping.
const MAX_SKIN: f64 = 100.0;

/// The neighbour list of a [`NonbondedPlan`](crate::nonbonded::NonbondedPlan). Its layout is the backend's own.
pub trait ClusterList {
    /// How many builds have completed.
    fn builds(&self) -> u64;
    /// Counts the list's pairs at the last evaluation's positions.
    fn statistics(&self) -> Result<ListStatistics>;
    /// Makes the next evaluation build the list anew.
    fn invalidate(&mut self);
    /// The listed pairs that pass the cutoff test at the last evaluation's positions, as the pair kernel sees them.
    ///
    /// The indices are the caller's, in any order, and a pair that is listed twice appears twice. It serves tests.
    fn pairs_in_range(&self) -> Result<Vec<[usize; 2]>>;
}

/// How much work a neighbour list has saved, and how much it leaves. The sizes are zero until it has been built.
///
/// Its layout is the backend's own, so only `pairs_in_range` is the same on all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct ListStatistics {
    /// How many times the list has been built.
    pub builds: u64,
    /// How many times an inner list has been cut from it. Each build is followed by one.
    pub prunings: u64,
    /// The entries that the pair kernel reads, padding included. Each sets one atom against a cluster of eight.
    pub entries: u64,
    /// Those of the outer list. Without pruning they are the same.
    pub outer_entries: u64,
    /// The pairs that the kernel computes, whether they count or not.
    pub pairs_computed: u64,
    /// Those that counted in the last evaluation.
    pub pairs_in_range: u64,
}

impl ListStatistics {
    /// The share of the computed pairs that count, or zero if there are none.
    pub fn share_in_range(&self) -> f64 {
        self.pairs_in_range as f64 / self.pairs_computed.max(1) as f64
    }
}

/// The cell and the skin that a list was built for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ListGeometry {
    /// The images at the time of the build.
    pub images: Images,
    /// The skin used, in Å.
    pub skin: f64,
    /// Every pair closer than this, in Å, is listed. It has a margin for the rounding of f32 distances.
    pub reach: f64,
}

impl ListGeometry {
    /// Fits a skin to a cell that allows the cutoff.
    ///
    /// A list names each image by its shift, so it may reach past half the cell and hold two images of one pair. The
    /// images beyond the 27 shifts start a width away, and a shrinking cell can bring them two skins closer before the
    /// list goes stale. So the skin shrinks in a small cell.
    pub fn new(images: Images, cutoff: f64, skin: f64) -> Self {
        let skin = images.cell.map_or(skin, |cell| skin.min(0.5 * (cell.least_width() - cutoff))).min(MAX_SKIN);
        Self { images, skin, reach: (cutoff + skin) * (1.0 + 2e-6) + 8.0 * STEP }
    }

    /// How far, in Å, each atom may be from where it was at the build. Negative if the cell alone outdates the list.
    pub fn allowed_displacement(&self, now: &Images) -> f64 {
        let change = |shift: usize| norm(sub(now.shift(shift), self.images.shift(shift)));
        let cell_change = if *now == self.images { 0.0 } else { (0..SHIFTS).map(change).fold(0.0, f64::max) };
        0.5 * (self.skin - cell_change)
    }
}
