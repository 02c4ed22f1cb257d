//! Finds, for each cluster of a block, the slots of its halo that are within reach of one of its atoms.

use std::array::from_fn;
use std::ops::Range;

use molkern_core::bounds::{greater, lesser};
use molkern_core::neighbors::{Exclusions, ListGeometry};
use molkern_core::{Error, Result};

use super::halo::{FAR_AWAY, Halo};
use super::tiles::{Tiles, entry, needs};
use super::{CLUSTER, SLOT_BITS, Sorted, WHAT};
use crate::memory::held;
use crate::simd::{Floats, MAX_LANES, Simd};

/// A cluster's slots are ordered by what they need, so that most tiles can skip work. Neighbours in this order differ
/// in one respect, which keeps the waste small where a tile holds two classes.
const CLASSES: [u8; 6] = [
    needs::LJ | needs::BOTH_HALVES,
    needs::LJ | needs::FIRST_HALF,
    needs::FIRST_HALF,
    needs::BOTH_HALVES,
    needs::SECOND_HALF,
    needs::LJ | needs::SECOND_HALF,
];

/// One thread's workspace. A *group* is a vector's worth of consecutive slots.
#[derive(Default)]
pub struct Search {
    /// Each slot's offset from the halo's origin, by axis, and its list entry.
    offsets: [Vec<f32>; 3],
    entries: Vec<u32>,
    /// The corners of each group's bounding box, by axis.
    low: [Vec<f32>; 3],
    high: [Vec<f32>; 3],
    /// For each group, the lanes that have Lennard-Jones, and those that the current cluster masks.
    lj_lanes: Vec<u32>,
    masked_lanes: Vec<u32>,
    /// For each slot, the atoms of the current cluster that it does not interact with.
    masks: Vec<u8>,
    masked_slots: Vec<usize>,
    near_groups: Vec<u32>,
    /// Room for every slot in each class.
    classes: Vec<u32>,
    /// The block's excluded pairs of slots, in the order of the first, which is one of its own atoms.
    excluded: Vec<[u32; 2]>,
    partners: Vec<[u32; 2]>,
    pub tiles: Tiles,
}

impl Search {
    /// Fills `self.tiles`.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        halo: &Halo,
        sorted: &Sorted,
        geometry: &ListGeometry,
        exclusions: &Exclusions,
    ) -> Result<()> {
        let farthest = self.load_halo(S::LANES, halo, sorted, geometry);
        // The offsets of a wide halo were rounded.
        let reach = geometry.reach + if halo.wide { 4.0 * f64::from(f32::EPSILON * farthest) } else { 0.0 };
        let reach2 = simd.splat((reach * reach) as f32);
        self.find_exclusions(halo, sorted, exclusions);
        self.tiles.clear();
        let mut exclusions_done = 0;
        for first in (0..halo.own_atoms()).step_by(CLUSTER) {
            let count = CLUSTER.min(halo.own_atoms() - first);
            let mut atoms = [[0.0; 3]; CLUSTER];
            for (i, atom) in atoms.iter_mut().enumerate() {
                let slot = first + i.min(count - 1);
                *atom = [self.offsets[0][slot], self.offsets[1][slot], self.offsets[2][slot]];
            }
            exclusions_done = self.mask_cluster(S::LANES, first, count, exclusions_done);
            let groups = self.find_near_groups(simd, &atoms, reach2);
            let classes = self.classify(simd, &atoms, first, groups, reach2);
            self.write_cluster(S::LANES, classes, halo.members.len())?;
        }
        Ok(())
    }

    /// Returns the largest offset along any axis.
    #[inline(always)]
    fn load_halo(&mut self, lanes: usize, halo: &Halo, sorted: &Sorted, geometry: &ListGeometry) -> f32 {
        fn reset<T: Clone>(vector: &mut Vec<T>, len: usize, value: T) {
            vector.clear();
            vector.resize(len, value);
        }
        let slots = halo.members.len();
        let groups = slots.div_ceil(lanes);
        self.offsets.iter_mut().for_each(|offsets| reset(offsets, groups * lanes, FAR_AWAY));
        self.low
            .iter_mut()
            .chain(&mut self.high)
            .for_each(|ends| reset(ends, groups.next_multiple_of(lanes), FAR_AWAY));
        self.classes.resize(self.classes.len().max(CLASSES.len() * (slots + lanes)), 0);
        reset(&mut self.entries, groups * lanes, 0);
        reset(&mut self.lj_lanes, groups, 0);
        reset(&mut self.masked_lanes, groups, 0);
        reset(&mut self.masks, slots, 0);
        reset(&mut self.near_groups, groups + lanes, 0);
        self.masked_slots.clear();
        let [xs, ys, zs] = &mut self.offsets;
        let (xs, ys, zs, entries) = (&mut xs[..slots], &mut ys[..slots], &mut zs[..slots], &mut self.entries[..slots]);
        halo.for_each_slot(
            &sorted.particles,
            sorted.block_size,
            &geometry.images,
            #[inline(always)]
            |slot, place, offset| {
                (xs[slot], ys[slot], zs[slot]) = (offset[0] as f32, offset[1] as f32, offset[2] as f32);
                entries[slot] = entry(slot, sorted.lj_types[place]);
            },
        );
        for (lj_lanes, entries) in self.lj_lanes.iter_mut().zip(self.entries.chunks_exact(lanes)) {
            for lane in 0..lanes {
                *lj_lanes |= u32::from(sorted.has_lj((entries[lane] >> SLOT_BITS) as u16)) << lane;
            }
        }
        let mut farthest = 0.0;
        for axis in 0..3 {
            for (group, offsets) in self.offsets[axis][..slots].chunks(lanes).enumerate() {
                let low = offsets.iter().copied().fold(f32::INFINITY, lesser);
                let high = offsets.iter().copied().fold(f32::NEG_INFINITY, greater);
                (self.low[axis][group], self.high[axis][group]) = (low, high);
                farthest = greater(farthest, greater(high, -low));
            }
        }
        farthest
    }

    fn find_exclusions(&mut self, halo: &Halo, sorted: &Sorted, exclusions: &Exclusions) {
        // Each scattered read has a loop of its own, in which many wait for memory together.
        let atoms = &sorted.atoms[halo.runs[0].block * sorted.block_size..][..halo.own_atoms()];
        let lists: Vec<&[u32]> = atoms.iter().map(|&atom| exclusions.of(atom as usize)).collect();
        self.partners.clear();
        for (own, list) in (0..).zip(lists) {
            self.partners.extend(list.iter().map(|&partner| [own, partner]));
        }
        self.partners.iter_mut().for_each(|[_, partner]| *partner = sorted.places[*partner as usize]);
        self.excluded.clear();
        for &[own, place] in &self.partners {
            let (block, member) = sorted.block_and_member(place as usize);
            halo.find_slots(block, member, |slot| self.excluded.push([own, slot as u32]));
        }
    }

    /// Masks each pair within the cluster but once, and its part of `excluded`, whose end it returns.
    #[inline(always)]
    fn mask_cluster(&mut self, lanes: usize, first: usize, count: usize, mut next: usize) -> usize {
        let mut mask = |slot: usize, bits: u8| {
            if self.masks[slot] == 0 {
                self.masked_slots.push(slot);
                self.masked_lanes[slot / lanes] |= 1 << (slot % lanes);
            }
            self.masks[slot] |= bits;
        };
        (0..count).for_each(|i| mask(first + i, u8::MAX << i));
        while let Some(&[own, slot]) = self.excluded.get(next).filter(|pair| (pair[0] as usize) < first + count) {
            if slot as usize >= first {
                mask(slot as usize, 1 << (own as usize - first));
            }
            next += 1;
        }
        next
    }

    /// Lists the groups whose box is within reach of the cluster's, and returns their number.
    #[inline(always)]
    fn find_near_groups<S: Simd>(&mut self, simd: S, atoms: &[[f32; 3]; CLUSTER], reach2: S::Floats) -> usize {
        let zero = simd.splat(0.0);
        let (mut low, mut high) = ([zero; 3], [zero; 3]);
        for axis in 0..3 {
            low[axis] = simd.splat(atoms.iter().map(|atom| atom[axis]).fold(f32::INFINITY, lesser));
            high[axis] = simd.splat(atoms.iter().map(|atom| atom[axis]).fold(f32::NEG_INFINITY, greater));
        }
        let mut count = 0;
        for first in (0..self.low[0].len()).step_by(S::LANES) {
            let mut r2 = zero;
            for axis in 0..3 {
                let ahead = simd.load(&self.low[axis][first..]) - high[axis];
                let gap = ahead.max(low[axis] - simd.load(&self.high[axis][first..])).max(zero);
                r2 = gap.mul_add(gap, r2);
            }
            let near = r2.less_than_bits(reach2);
            let groups: [u32; MAX_LANES] = from_fn(|lane| (first + lane) as u32);
            simd.compress(near, &groups, &mut self.near_groups[count..]);
            count += near.count_ones() as usize;
        }
        count
    }

    /// Puts each unmasked slot within reach into its class, and returns where each is in `classes`.
    #[inline(always)]
    fn classify<S: Simd>(
        &mut self,
        simd: S,
        atoms: &[[f32; 3]; CLUSTER],
        first: usize,
        groups: usize,
        reach2: S::Floats,
    ) -> [Range<usize>; CLASSES.len()] {
        let starts: [usize; CLASSES.len()] = from_fn(|class| class * (self.classes.len() / CLASSES.len()));
        let (classes, mut ends) = (self.classes.as_mut_slice(), starts);
        // Slices of one length need one bounds check.
        let (lj_lanes, slots) = (self.lj_lanes.as_slice(), self.lj_lanes.len() * S::LANES);
        let (masked_lanes, entries) = (&self.masked_lanes[..lj_lanes.len()], &self.entries[..slots]);
        let (xs, ys, zs) = (&self.offsets[0][..slots], &self.offsets[1][..slots], &self.offsets[2][..slots]);
        let near_groups = &self.near_groups[..groups];
        // Earlier clusters of the block have listed their pairs with this one.
        let earlier = near_groups.partition_point(|&group| (group as usize) < first / S::LANES);
        for &group in &near_groups[earlier..] {
            let (group, start) = (group as usize, group as usize * S::LANES);
            let lanes = start..start + S::LANES;
            let (x, y, z) =
                (simd.load(&xs[lanes.clone()]), simd.load(&ys[lanes.clone()]), simd.load(&zs[lanes.clone()]));
            let mut nearest = [reach2; 2];
            for i in 0..CLUSTER {
                let [dx, dy, dz] =
                    [x - simd.splat(atoms[i][0]), y - simd.splat(atoms[i][1]), z - simd.splat(atoms[i][2])];
                let half = i / (CLUSTER / 2);
                nearest[half] = nearest[half].min(dz.mul_add(dz, dy.mul_add(dy, dx * dx)));
            }
            let open = !masked_lanes[group] & u32::MAX << first.saturating_sub(start);
            let properties = [
                (needs::FIRST_HALF, nearest[0].less_than_bits(reach2)),
                (needs::SECOND_HALF, nearest[1].less_than_bits(reach2)),
                (needs::LJ, lj_lanes[group]),
            ];
            let mut words = [0; MAX_LANES];
            words[..S::LANES].copy_from_slice(&entries[lanes]);
            for class in 0..CLASSES.len() {
                let mut lanes = open;
                for (need, has) in properties {
                    lanes &= if CLASSES[class] & need != 0 { has } else { !has };
                }
                simd.compress(lanes, &words, &mut classes[ends[class]..ends[class] + S::LANES]);
                ends[class] += lanes.count_ones() as usize;
            }
        }
        from_fn(|class| starts[class]..ends[class])
    }

    /// Appends the masked slots and the classes to the tiles, and clears the masks.
    #[inline(always)]
    fn write_cluster(&mut self, lanes: usize, classes: [Range<usize>; CLASSES.len()], padding: usize) -> Result<()> {
        let Tiles { ends, needs: tile_needs, entries, masks } = &mut self.tiles;
        let start = entries.len();
        let total = (self.masked_slots.len() + classes.iter().map(Range::len).sum::<usize>()).next_multiple_of(lanes);
        entries.try_reserve(total).map_err(|_| Error::out_of_memory(WHAT, 4 * (start + total) as u64))?;
        tile_needs.resize((start + total) / lanes, 0);
        let mut append = |class: &[u32], need: u8| {
            if !class.is_empty() {
                let tiles = entries.len() / lanes..(entries.len() + class.len()).div_ceil(lanes);
                tile_needs[tiles].iter_mut().for_each(|tile| *tile |= need);
                entries.extend_from_slice(class);
            }
        };
        for slot in self.masked_slots.drain(..) {
            let lj = if self.lj_lanes[slot / lanes] >> (slot % lanes) & 1 != 0 { needs::LJ } else { 0 };
            append(&self.entries[slot..=slot], needs::MASKS | needs::BOTH_HALVES | lj);
            masks.push(std::mem::take(&mut self.masks[slot]).into());
            self.masked_lanes[slot / lanes] = 0;
        }
        for (class, need) in classes.into_iter().zip(CLASSES) {
            append(&self.classes[class], need);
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

    pub fn bytes(&self) -> usize {
        let floats = self.offsets.iter().chain(&self.low).chain(&self.high).map(held);
        let words = [&self.entries, &self.lj_lanes, &self.masked_lanes, &self.near_groups, &self.classes].map(held);
        let masks = held(&self.masks) + held(&self.masked_slots) + held(&self.partners) + held(&self.excluded);
        floats.chain(words).sum::<usize>() + masks + self.tiles.bytes()
    }
}
