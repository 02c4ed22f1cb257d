//! Finds, for each cluster of a block, the slots of its halo that are within reach of one of its atoms.

use std::array::from_fn;
use std::ops::Range;

use molkern_core::Result;
use molkern_core::bounds::{greater, lesser};
use molkern_core::neighbors::ListGeometry;
use molkern_core::nonbonded::NonbondedSpec;

use super::bars::SlotBars;
use super::classes::{Classes, ClusterAtoms, near_halves};
use super::halo::{FAR_AWAY, Halo};
use super::masks::Masks;
use super::tiles::{Masked, Tiles, entry};
use super::{CLUSTER, SLOT_BITS, Sorted};
use crate::memory::held;
use crate::simd::{Floats, MAX_LANES, Simd};

/// One thread's workspace. A *group* is a vector's worth of consecutive slots.
#[derive(Default)]
pub struct Search {
    /// Each slot's offset from the halo's origin, by axis, and its list entry.
    offsets: [Vec<f32>; 3],
    entries: Vec<u32>,
    /// The corners of each group's bounding box, by axis.
    low: [Vec<f32>; 3],
    high: [Vec<f32>; 3],
    /// For each group, the lanes that have Lennard-Jones.
    lj_lanes: Vec<u32>,
    bars: SlotBars,
    near_groups: Vec<u32>,
    masks: Masks,
    masked: Vec<Masked>,
    classes: Vec<u32>,
    pub tiles: Tiles,
}

struct Cluster {
    /// The slot of its first atom.
    first: usize,
    /// A bit for each atom that it has.
    real: u8,
    atoms: ClusterAtoms,
}

#[inline(always)]
fn has_lane(groups: &[u32], lanes: usize, slot: usize) -> bool {
    groups[slot / lanes] >> (slot % lanes) & 1 != 0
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
        spec: &NonbondedSpec,
    ) -> Result<()> {
        let farthest = self.load_halo(S::LANES, halo, sorted, geometry);
        let reach2 = simd.splat(halo.squared_reach(geometry, || farthest));
        self.bars.start_block(S::LANES, halo, sorted, &spec.bars);
        self.masks.start_block(S::LANES, halo, sorted, &spec.exclusions);
        self.tiles.clear();
        for first in (0..halo.own_atoms()).step_by(CLUSTER) {
            let count = CLUSTER.min(halo.own_atoms() - first);
            let mut cluster = Cluster { first, real: u8::MAX >> (CLUSTER - count), atoms: [[0.0; 3]; CLUSTER] };
            for i in 0..CLUSTER {
                let slot = first + i.min(count - 1);
                cluster.atoms[i] = [self.offsets[0][slot], self.offsets[1][slot], self.offsets[2][slot]];
            }
            self.bars.start_cluster(S::LANES, first, count, &spec.bars);
            self.masks.start_cluster(S::LANES, first, count);
            let found = self.find_near_groups(simd, &cluster.atoms, reach2);
            // Earlier clusters of the block have listed their pairs with this one.
            let groups = self.near_groups[..found].partition_point(|&group| (group as usize) < first / S::LANES)..found;
            for class in self.bars.partly_barred() {
                self.mask_class(simd, &cluster, class, groups.clone(), reach2);
            }
            self.write_cluster(simd, &cluster, groups, reach2, halo.members.len())?;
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
        Classes::make_room(&mut self.classes, slots);
        reset(&mut self.entries, groups * lanes, 0);
        reset(&mut self.lj_lanes, groups, 0);
        reset(&mut self.near_groups, groups + lanes, 0);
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

    /// Lists the groups whose box is within reach of the cluster's, and returns their number.
    #[inline(always)]
    fn find_near_groups<S: Simd>(&mut self, simd: S, atoms: &ClusterAtoms, reach2: S::Floats) -> usize {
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

    /// Masks the slots of a class that some atoms of a cluster do not see, if they are within reach of the others.
    #[inline(always)]
    fn mask_class<S: Simd>(
        &mut self,
        simd: S,
        cluster: &Cluster,
        class: usize,
        groups: Range<usize>,
        reach2: S::Floats,
    ) {
        let blind = self.bars.blind_to(class);
        let stand_in = blind.trailing_ones() as usize;
        let seeing = from_fn(|i| cluster.atoms[if blind >> i & 1 == 0 { i } else { stand_in }]);
        for &group in &self.near_groups[groups] {
            let ([xs, ys, zs], start) = (&self.offsets, group as usize * S::LANES);
            let offsets = [simd.load(&xs[start..]), simd.load(&ys[start..]), simd.load(&zs[start..])];
            let (near, later) = (near_halves(simd, &seeing, offsets, reach2), cluster.first.saturating_sub(start));
            let mut lanes = (near[0] | near[1]) & self.bars.closed_lanes()[group as usize] & u32::MAX << later;
            while lanes != 0 {
                let slot = start + lanes.trailing_zeros() as usize;
                if self.bars.class_at(slot) == class {
                    self.masks.add(S::LANES, slot, blind);
                }
                lanes &= lanes - 1;
            }
        }
    }

    /// Appends the masked slots to the tiles, and the others of these near groups that are within reach.
    #[inline(always)]
    fn write_cluster<S: Simd>(
        &mut self,
        simd: S,
        cluster: &Cluster,
        groups: Range<usize>,
        reach2: S::Floats,
        padding: usize,
    ) -> Result<()> {
        let mut classes = Classes::new(&mut self.classes);
        // Slices of one length need one bounds check.
        let (lj_lanes, slots) = (self.lj_lanes.as_slice(), self.lj_lanes.len() * S::LANES);
        let (masked_lanes, barred_lanes) =
            (&self.masks.lanes[..lj_lanes.len()], &self.bars.closed_lanes()[..lj_lanes.len()]);
        let (xs, ys, zs) = (&self.offsets[0][..slots], &self.offsets[1][..slots], &self.offsets[2][..slots]);
        let entries = &self.entries[..slots];
        for &group in &self.near_groups[groups] {
            let (group, start) = (group as usize, group as usize * S::LANES);
            let lanes = start..start + S::LANES;
            let offsets = [simd.load(&xs[lanes.clone()]), simd.load(&ys[lanes.clone()]), simd.load(&zs[lanes.clone()])];
            let closed = masked_lanes[group] | barred_lanes[group];
            let open = !closed & u32::MAX << cluster.first.saturating_sub(start);
            classes.add(
                simd,
                &entries[lanes],
                open,
                near_halves(simd, &cluster.atoms, offsets, reach2),
                lj_lanes[group],
            );
        }
        self.masked.clear();
        self.masks.drain(S::LANES, |slot, mask| {
            let mask = mask | self.bars.blind_to(self.bars.class_at(slot));
            if cluster.real & !mask != 0 {
                self.masked.push(Masked { entry: entries[slot], mask, has_lj: has_lane(lj_lanes, S::LANES, slot) });
            }
        });
        self.tiles.push_cluster(S::LANES, &self.masked, &classes.finish(), padding)
    }

    pub fn bytes(&self) -> usize {
        let floats = self.offsets.iter().chain(&self.low).chain(&self.high).map(held);
        let words = [&self.entries, &self.lj_lanes, &self.near_groups, &self.classes].map(held);
        floats.chain(words).sum::<usize>()
            + self.bars.bytes()
            + self.masks.bytes()
            + held(&self.masked)
            + self.tiles.bytes()
    }
}
