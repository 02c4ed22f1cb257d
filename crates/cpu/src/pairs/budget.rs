//! The memory that a list under way will need.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molkern_core::{Error, Result};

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

    pub fn spend(&self, bytes: u64) -> Result<()> {
        let total = self.spent.fetch_add(bytes, Relaxed) + bytes;
        let more = total.saturating_sub(self.held);
        // Where the system does not tell, a terabyte stands in.
        if more > SMALL && more > self.free.get_or_init(free_bytes).unwrap_or(1 << 40) {
            return Err(Error::out_of_memory("the pairs found so far", total));
        }
        Ok(())
    }
}
