//! A block's pairs. A tile is one cluster of the block against a vector's worth of slots of its halo.

use std::ops::Range;

use molkern_core::Result;

use super::{CLUSTER, SLOT_BITS, WHAT};
use crate::memory::{copy_into, held};

/// What the pair kernel must do for a tile: the union of what its lanes need.
pub mod needs {
    /// Some lane is within reach of the cluster's first four atoms.
    pub const FIRST_HALF: u8 = 1;
    /// Likewise for the last four.
    pub const SECOND_HALF: u8 = 2;
    pub const BOTH_HALVES: u8 = FIRST_HALF | SECOND_HALF;
    /// Some lane's atom has Lennard-Jones.
    pub const LJ: u8 = 4;
    /// Some lane's Lennard-Jones type is too high for a lookup within one vector.
    pub const RARE_TYPE: u8 = 8;
    /// The tile has a word in `masks` for each lane.
    pub const MASKS: u8 = 16;
}

/// Packs a slot (the low 20 bits) and its atom's Lennard-Jones type (the high 12).
#[inline(always)]
pub fn entry(slot: usize, lj_type: u16) -> u32 {
    slot as u32 | u32::from(lj_type) << SLOT_BITS
}

#[inline(always)]
pub fn slot_of(entry: u32) -> usize {
    entry as usize % (1 << SLOT_BITS)
}

#[derive(Default)]
pub struct Tiles {
    /// For each cluster, the number of tiles and of mask words up to its end.
    pub ends: Vec<[u32; 2]>,
    /// The [`needs`] of each tile. Those with masks come first in a cluster.
    pub needs: Vec<u8>,
    /// An [`entry`] for each lane of each tile. Spare lanes refer to the halo's padding.
    pub entries: Vec<u32>,
    /// Bit i is set if the lane does not interact with atom i of the cluster.
    pub masks: Vec<u32>,
}

impl Tiles {
    /// The tiles and the mask words of a cluster.
    #[inline(always)]
    pub fn of_cluster(&self, cluster: usize) -> (Range<usize>, &[u32]) {
        let (start, end) = (if cluster == 0 { [0, 0] } else { self.ends[cluster - 1] }, self.ends[cluster]);
        (start[0] as usize..end[0] as usize, &self.masks[start[1] as usize..end[1] as usize])
    }

    /// Calls `visit` with the slots of every pair that the kernel computes and does not mask. Some are padding.
    pub fn for_each_pair(&self, lanes: usize, mut visit: impl FnMut(usize, usize)) {
        for cluster in 0..self.ends.len() {
            let (tiles, masks) = self.of_cluster(cluster);
            for (at, &entry) in self.entries[tiles.start * lanes..tiles.end * lanes].iter().enumerate() {
                let tile = self.needs[tiles.start + at / lanes];
                let mask = if tile & needs::MASKS != 0 { masks[at] } else { 0 };
                let half = |i: usize| if i < CLUSTER / 2 { needs::FIRST_HALF } else { needs::SECOND_HALF };
                let computed = (0..CLUSTER).filter(|&i| tile & half(i) != 0 && mask >> i & 1 == 0);
                computed.for_each(|i| visit(cluster * CLUSTER + i, slot_of(entry)));
            }
        }
    }

    pub fn clear(&mut self) {
        self.ends.clear();
        self.needs.clear();
        self.entries.clear();
        self.masks.clear();
    }

    /// Copies `other` into storage that just fits it.
    pub fn copy_from(&mut self, other: &Self) -> Result<()> {
        copy_into(&mut self.ends, &other.ends, WHAT)?;
        copy_into(&mut self.needs, &other.needs, WHAT)?;
        copy_into(&mut self.entries, &other.entries, WHAT)?;
        copy_into(&mut self.masks, &other.masks, WHAT)
    }

    pub fn bytes(&self) -> usize {
        held(&self.ends) + held(&self.needs) + held(&self.entries) + held(&self.masks)
    }
}
