//! A block's pairs. A tile is one cluster of the block against a vector's worth of slots of its halo.

use std::ops::Range;

use molkern_core::{Error, Result};

use super::{CLUSTER, HALF, SLOT_BITS, WHAT};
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

/// An entry that does not interact with all of its cluster.
#[derive(Clone, Copy)]
pub struct Masked {
    pub entry: u32,
    pub mask: u8,
    pub has_lj: bool,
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

    /// Appends a cluster: its masked entries, and then classes of others with what each needs.
    #[inline(always)]
    pub fn push_cluster(
        &mut self,
        lanes: usize,
        masked: &[Masked],
        classes: &[(&[u32], u8)],
        padding: usize,
    ) -> Result<()> {
        let Self { ends, needs: tile_needs, entries, masks } = self;
        let start = entries.len();
        let total = (masked.len() + classes.iter().map(|class| class.0.len()).sum::<usize>()).next_multiple_of(lanes);
        entries.try_reserve(total).map_err(|_| Error::out_of_memory(WHAT, 4 * (start + total) as u64))?;
        tile_needs.resize((start + total) / lanes, 0);
        for &Masked { entry, mask, has_lj } in masked {
            tile_needs[entries.len() / lanes] |= needs::MASKS | needs::BOTH_HALVES | if has_lj { needs::LJ } else { 0 };
            entries.push(entry);
            masks.push(mask.into());
        }
        for &(class, need) in classes.iter().filter(|class| !class.0.is_empty()) {
            let tiles = entries.len() / lanes..(entries.len() + class.len()).div_ceil(lanes);
            tile_needs[tiles].iter_mut().for_each(|tile| *tile |= need);
            entries.extend_from_slice(class);
        }
        masks.resize(masks.len().next_multiple_of(lanes), 0);
        entries.resize(start + total, entry(padding, 0));
        for (tile, entries) in tile_needs[start / lanes..].iter_mut().zip(entries[start..].chunks_exact(lanes)) {
            let types = entries.iter().fold(0, |all, entry| all | entry) >> SLOT_BITS;
            *tile |= if types as usize >= lanes { needs::RARE_TYPE } else { 0 };
        }
        ends.push([tile_needs.len() as u32, masks.len() as u32]);
        Ok(())
    }

    /// How many pairs the kernel computes, masked ones and padding included.
    pub fn pairs_computed(&self, lanes: usize) -> u64 {
        let halves: u64 = self.needs.iter().map(|tile| u64::from((tile & needs::BOTH_HALVES).count_ones())).sum();
        halves * (HALF * lanes) as u64
    }

    /// The slot of each of a cluster's entries, and a bit for each atom of the cluster that the kernel computes with it and
    /// does not mask. Some of both are padding.
    #[inline(always)]
    pub fn entries_of(&self, cluster: usize, lanes: usize) -> impl Iterator<Item = (usize, u32)> {
        let (tiles, masks) = self.of_cluster(cluster);
        let entries = &self.entries[tiles.start * lanes..tiles.end * lanes];
        let (needs, shift) = (&self.needs[tiles], lanes.trailing_zeros());
        entries.iter().enumerate().map(move |(at, &entry)| {
            let halves = [0, 0x0f, 0xf0, 0xff][usize::from(needs[at >> shift] & needs::BOTH_HALVES)];
            (slot_of(entry), halves & !masks.get(at).copied().unwrap_or(0))
        })
    }

    /// Calls `visit` with the slots of all those pairs.
    pub fn for_each_pair(&self, lanes: usize, mut visit: impl FnMut(usize, usize)) {
        for cluster in 0..self.ends.len() {
            for (slot, computed) in self.entries_of(cluster, lanes) {
                (0..CLUSTER).filter(|i| computed >> i & 1 != 0).for_each(|i| visit(cluster * CLUSTER + i, slot));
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
