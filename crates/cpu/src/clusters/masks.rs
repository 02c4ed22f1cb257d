//! The pairs that a cluster must leave out: its own but once, excluded ones, and barred ones.

use molkern_core::exclusions::Exclusions;

use super::Sorted;
use super::halo::Halo;
use crate::memory::held;

/// One thread's workspace.
#[derive(Default)]
pub struct Masks {
    /// For each vector's worth of slots, the lanes that the current cluster masks.
    pub lanes: Vec<u32>,
    /// For each slot, the atoms of the current cluster that it does not interact with.
    bits: Vec<u8>,
    slots: Vec<usize>,
    /// The block's excluded pairs of slots, in the order of the first, which is one of its own atoms.
    excluded: Vec<[u32; 2]>,
    /// How many of them earlier clusters have taken.
    taken: usize,
    partners: Vec<[u32; 2]>,
}

impl Masks {
    pub fn start_block(&mut self, lanes: usize, halo: &Halo, sorted: &Sorted, exclusions: &Exclusions) {
        self.lanes.clear();
        self.lanes.resize(halo.members.len().div_ceil(lanes), 0);
        self.bits.clear();
        self.bits.resize(halo.members.len(), 0);
        self.slots.clear();
        // Each scattered read has a loop of its own, in which many wait for memory together.
        let atoms = &sorted.atoms[halo.runs[0].block * sorted.block_size..][..halo.own_atoms()];
        let lists: Vec<&[u32]> = atoms.iter().map(|&atom| exclusions.of(atom as usize)).collect();
        self.partners.clear();
        for (own, list) in (0..).zip(lists) {
            self.partners.extend(list.iter().map(|&partner| [own, partner]));
        }
        self.partners.iter_mut().for_each(|[_, partner]| *partner = sorted.places[*partner as usize]);
        self.excluded.clear();
        self.taken = 0;
        let (own_block, is_repeated) = (halo.runs[0].block, halo.repeats_own_block());
        for &[own, place] in &self.partners {
            let (block, member) = sorted.block_and_member(place as usize);
            if block == own_block {
                self.excluded.push([own, member.into()]);
            }
            if block != own_block || is_repeated {
                halo.find_other_slots(block, member, |slot| self.excluded.push([own, slot as u32]));
            }
        }
    }

    /// Masks each pair within a cluster but once, and its exclusions. Clusters must come in order.
    #[inline(always)]
    pub fn start_cluster(&mut self, lanes: usize, first: usize, count: usize) {
        (0..count).for_each(|i| self.add(lanes, first + i, u8::MAX << i));
        while let Some(&[own, slot]) = self.excluded.get(self.taken).filter(|pair| (pair[0] as usize) < first + count) {
            if slot as usize >= first {
                self.add(lanes, slot as usize, 1 << (own as usize - first));
            }
            self.taken += 1;
        }
    }

    #[inline(always)]
    pub fn add(&mut self, lanes: usize, slot: usize, bits: u8) {
        if self.bits[slot] == 0 {
            self.slots.push(slot);
            self.lanes[slot / lanes] |= 1 << (slot % lanes);
        }
        self.bits[slot] |= bits;
    }

    /// Hands over each masked slot with its mask, and forgets it.
    #[inline(always)]
    pub fn drain(&mut self, lanes: usize, mut take: impl FnMut(usize, u8)) {
        for slot in self.slots.drain(..) {
            self.lanes[slot / lanes] = 0;
            take(slot, std::mem::take(&mut self.bits[slot]));
        }
    }

    pub fn bytes(&self) -> usize {
        held(&self.lanes) + held(&self.bits) + held(&self.slots) + held(&self.partners) + held(&self.excluded)
    }
}
