//! The memory that a list under way will need.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molkern_core::vector::{cross, dot, norm};
use molkern_core::{Error, NeighborSettings, NeighborSystem, Result};

use crate::memory::free_bytes;

/// Fewer bytes than this are not worth asking the system about.
pub const SMALL: u64 = 256 << 20;

/// Stops the count as soon as the halos and the pairs so far would not fit, since all of it could take hours.
pub struct Budget {
    /// What the plan has already, and will use again.
    held: u64,
    spent: AtomicU64,
    free: OnceLock<Option<u64>>,
}

impl Budget {
    pub fn new(held: usize) -> Self {
        Self { held: held as u64, spent: AtomicU64::new(0), free: OnceLock::new() }
    }

    /// Fails at once on a cutoff of so many cells that even gathering one halo would take minutes.
    pub fn check_least(&self, settings: &NeighborSettings, systems: &[NeighborSystem]) -> Result<()> {
        let least_pairs = |system: &NeighborSystem| {
            let &[a, b, c] = system.boundary.vectors();
            // Every atom has an image in each of the cells that cover a ball of this radius. The nearest may be left out.
            let radius = (settings.cutoff - 0.5 * (norm(a) + norm(b) + norm(c))).max(0.0);
            let images = 4.0 / 3.0 * std::f64::consts::PI * radius.powi(3) / dot(a, cross(b, c)).abs() - 1.0;
            images.max(0.0) * (system.atoms as f64).powi(2) * if settings.full { 1.0 } else { 0.5 }
        };
        let periodic = systems.iter().filter(|system| system.boundary.periodic() == [true; 3]);
        self.afford(
            (periodic.map(least_pairs).sum::<f64>() * settings.bytes_per_pair() as f64) as u64,
            "the pairs within the cutoff",
        )
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.afford(self.spent.fetch_add(bytes, Relaxed) + bytes, "the pairs found so far")
    }

    fn afford(&self, total: u64, what: &'static str) -> Result<()> {
        let more = total.saturating_sub(self.held);
        // Where the system does not tell, a terabyte stands in.
        if more > SMALL && more > self.free.get_or_init(free_bytes).unwrap_or(1 << 40) {
            return Err(Error::out_of_memory(what, total));
        }
        Ok(())
    }
}
