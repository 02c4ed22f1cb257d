//! A halo as the search reads it. A *group* is a vector's worth of consecutive slots.

use std::array::from_fn;

use molkern_core::bounds::{greater, lesser};
use molkern_core::lattice::Images;

use super::classes::ClusterAtoms;
use super::halo::{FAR_AWAY, Halo};
use super::tiles::entry;
use super::{SLOT_BITS, Sorted};
use crate::memory::held;
use crate::simd::{Floats, MAX_LANES, Quad, Simd};

/// One thread's workspace.
#[derive(Default)]
pub struct Groups {
    /// Each slot's offset from the halo's origin, and its charge.
    pub slots: Vec<Quad>,
    /// Each slot's list entry.
    pub entries: Vec<u32>,
    /// For each group, the lanes that have Lennard-Jones.
    pub lj_lanes: Vec<u32>,
    /// For each group, its offsets as a vector for each axis.
    offsets: Vec<f32>,
    /// For each vector's worth of groups, three vectors of their boxes' low corners and three of the high ones.
    boxes: Vec<f32>,
}

impl Groups {
    /// Returns the largest offset along any axis.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, halo: &Halo, sorted: &Sorted, images: &Images) -> f32 {
        let (slots, groups) = (halo.members.len(), halo.members.len().div_ceil(S::LANES));
        self.slots.resize(groups * S::LANES, [0.0; 4]);
        self.slots[slots..].fill([FAR_AWAY, 0.0, 0.0, 0.0]);
        self.entries.resize(groups * S::LANES, 0);
        self.lj_lanes.resize(groups, 0);
        self.offsets.resize(3 * groups * S::LANES, 0.0);
        self.boxes.clear();
        self.boxes.resize(6 * groups.next_multiple_of(S::LANES), FAR_AWAY);
        let (quads, entries) = (&mut self.slots[..slots], &mut self.entries[..slots]);
        halo.for_each_slot(
            &sorted.particles,
            sorted.block_size,
            images,
            #[inline(always)]
            |slot, place, [x, y, z, charge]| {
                // Converting all four is one instruction.
                quads[slot] = [x as f32, y as f32, z as f32, charge as f32];
                entries[slot] = entry(slot, sorted.lj_types[place]);
            },
        );
        for (lj_lanes, entries) in self.lj_lanes.iter_mut().zip(self.entries.chunks_exact(S::LANES)) {
            *lj_lanes = 0;
            for lane in 0..S::LANES {
                *lj_lanes |= u32::from(sorted.has_lj((entries[lane] >> SLOT_BITS) as u16)) << lane;
            }
        }
        let mut farthest = [0.0; 4];
        for (group, offsets) in self.offsets.chunks_exact_mut(3 * S::LANES).enumerate() {
            let quads = &self.slots[group * S::LANES..][..S::LANES];
            let columns = simd.gather(quads, |lane| lane);
            let (mut low, mut high) = (quads[0], quads[0]);
            for quad in &quads[..S::LANES.min(slots - group * S::LANES)] {
                (low, high) = (from_fn(|k| lesser(low[k], quad[k])), from_fn(|k| greater(high[k], quad[k])));
            }
            farthest = from_fn(|k| greater(farthest[k], greater(high[k], -low[k])));
            let corners = &mut self.boxes[group / S::LANES * 6 * S::LANES + group % S::LANES..][..5 * S::LANES + 1];
            for axis in 0..3 {
                columns[axis].store(&mut offsets[axis * S::LANES..]);
                (corners[axis * S::LANES], corners[(3 + axis) * S::LANES]) = (low[axis], high[axis]);
            }
        }
        farthest[..3].iter().copied().fold(0.0, greater)
    }

    #[inline(always)]
    pub fn offsets_of<S: Simd>(&self, simd: S, group: usize) -> [S::Floats; 3] {
        let offsets = &self.offsets[3 * S::LANES * group..3 * S::LANES * (group + 1)];
        [simd.load(offsets), simd.load(&offsets[S::LANES..]), simd.load(&offsets[2 * S::LANES..])]
    }

    /// Lists the groups whose box is within reach of a cluster's, in order.
    #[inline(always)]
    pub fn near<'a, S: Simd>(
        &self,
        simd: S,
        atoms: &ClusterAtoms,
        reach2: S::Floats,
        room: &'a mut Vec<u32>,
    ) -> &'a [u32] {
        let zero = simd.splat(0.0);
        let (mut low, mut high) = ([zero; 3], [zero; 3]);
        for axis in 0..3 {
            low[axis] = simd.splat(atoms.iter().map(|atom| atom[axis]).fold(f32::INFINITY, lesser));
            high[axis] = simd.splat(atoms.iter().map(|atom| atom[axis]).fold(f32::NEG_INFINITY, greater));
        }
        room.resize(room.len().max(self.boxes.len() / 6), 0);
        let (found, mut count, mut groups) =
            (room.as_mut_slice(), 0u32, from_fn::<_, MAX_LANES, _>(|lane| lane as u32));
        for corners in self.boxes.chunks_exact(6 * S::LANES) {
            let mut r2 = zero;
            for axis in 0..3 {
                let ahead = simd.load(&corners[axis * S::LANES..]) - high[axis];
                let gap = ahead.max(low[axis] - simd.load(&corners[(3 + axis) * S::LANES..])).max(zero);
                r2 = gap.mul_add(gap, r2);
            }
            let near = r2.less_than_bits(reach2);
            simd.compress(near, &groups, &mut found[count as usize..count as usize + S::LANES]);
            count += near.count_ones();
            groups = from_fn(|lane| groups[lane] + S::LANES as u32);
        }
        &found[..count as usize]
    }

    pub fn bytes(&self) -> usize {
        held(&self.slots) + held(&self.entries) + held(&self.lj_lanes) + held(&self.offsets) + held(&self.boxes)
    }
}
