//! Finds, for each cluster of a block, the slots of its halo that are within reach of one of its atoms.

use std::array::from_fn;

use molkern_core::Result;
use molkern_core::clusters::ListGeometry;
use molkern_core::nonbonded::NonbondedSpec;

use super::bars::SlotBars;
use super::classes::{Classes, ClusterAtoms, Reach};
use super::groups::Groups;
use super::halo::Halo;
use super::masks::Masks;
use super::tiles::{Masked, Tiles};
use super::{CLUSTER, Sorted};
use crate::memory::held;
use crate::simd::Simd;

/// One thread's workspace.
#[derive(Default)]
pub struct Search {
    groups: Groups,
    bars: SlotBars,
    near_groups: Vec<u32>,
    hits: Vec<Hit>,
    masks: Masks,
    masked: Vec<Masked>,
    classes: Vec<u32>,
    pub tiles: Tiles,
}

/// A group, and its unmasked lanes that are within reach of each half of a cluster.
#[derive(Clone, Copy, Default)]
struct Hit {
    group: u32,
    near: [u16; 2],
}

struct Cluster {
    /// The slot of its first atom.
    first: usize,
    /// A bit for each atom that it has.
    real: u8,
    atoms: ClusterAtoms,
    /// Whether its halo is.
    wide: bool,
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
        let farthest = self.groups.load(simd, halo, sorted, &geometry.images);
        let reach2 = halo.squared_reach(geometry, || farthest);
        Classes::make_room(&mut self.classes, halo.members.len());
        self.hits.resize(self.groups.lj_lanes.len(), Hit::default());
        self.bars.start_block(S::LANES, halo, sorted, &spec.bars);
        self.masks.start_block(S::LANES, halo, sorted, &spec.exclusions);
        self.tiles.clear();
        let mut room = std::mem::take(&mut self.near_groups);
        for first in (0..halo.own_atoms()).step_by(CLUSTER) {
            let count = CLUSTER.min(halo.own_atoms() - first);
            let mut cluster =
                Cluster { first, real: u8::MAX >> (CLUSTER - count), atoms: [[0.0; 3]; CLUSTER], wide: halo.wide };
            for i in 0..CLUSTER {
                let [x, y, z, _] = self.groups.slots[first + i.min(count - 1)];
                cluster.atoms[i] = [x, y, z];
            }
            self.bars.start_cluster(S::LANES, first, count, &spec.bars);
            self.masks.start_cluster(S::LANES, first, count);
            let near = self.groups.near(simd, &cluster.atoms, simd.splat(reach2), &mut room);
            // Earlier clusters of the block have listed their pairs with this one.
            let near = &near[near.partition_point(|&group| (group as usize) < first / S::LANES)..];
            for class in self.bars.partly_barred() {
                self.mask_class(simd, &cluster, class, near, reach2);
            }
            let hits = self.find_hits(simd, &cluster, near, reach2);
            self.write_cluster(simd, &cluster, hits, halo.members.len())?;
        }
        self.near_groups = room;
        Ok(())
    }

    /// Masks the slots of a class that some atoms of a cluster do not see, if they are within reach of the others.
    #[inline(always)]
    fn mask_class<S: Simd>(&mut self, simd: S, cluster: &Cluster, class: usize, groups: &[u32], reach2: f32) {
        let blind = self.bars.blind_to(class);
        let stand_in = blind.trailing_ones() as usize;
        let seeing = from_fn(|i| cluster.atoms[if blind >> i & 1 == 0 { i } else { stand_in }]);
        let reach = Reach::new(simd, &seeing, reach2, cluster.wide);
        for &group in groups {
            let start = group as usize * S::LANES;
            let near = reach.near_halves(self.groups.offsets_of(simd, group as usize));
            let later = cluster.first.saturating_sub(start);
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

    /// Fills the start of `self.hits`, and returns their number.
    ///
    /// With the classes in a loop of their own, no long chain of operations holds up the next group.
    #[inline(always)]
    fn find_hits<S: Simd>(&mut self, simd: S, cluster: &Cluster, groups: &[u32], reach2: f32) -> usize {
        let (reach, hits, mut count) =
            (Reach::new(simd, &cluster.atoms, reach2, cluster.wide), self.hits.as_mut_slice(), 0);
        // Slices of one length need one bounds check.
        let (masked_lanes, barred_lanes) = (&self.masks.lanes[..hits.len()], &self.bars.closed_lanes()[..hits.len()]);
        // The first group is the cluster's own, and may start with an earlier one.
        let mut later = u32::MAX << (cluster.first % S::LANES);
        for &group in groups {
            let open = std::mem::replace(&mut later, u32::MAX)
                & !(masked_lanes[group as usize] | barred_lanes[group as usize]);
            let near = reach.near_halves(self.groups.offsets_of(simd, group as usize));
            hits[count] = Hit { group, near: [(near[0] & open) as u16, (near[1] & open) as u16] };
            count += usize::from((near[0] | near[1]) & open != 0);
        }
        count
    }

    /// Appends the masked slots to the tiles, and those of the hits.
    #[inline(always)]
    fn write_cluster<S: Simd>(&mut self, simd: S, cluster: &Cluster, hits: usize, padding: usize) -> Result<()> {
        let mut classes = Classes::new(&mut self.classes);
        let (entries, lj_lanes) = (self.groups.entries.as_slice(), self.groups.lj_lanes.as_slice());
        for &Hit { group, near } in &self.hits[..hits] {
            let lanes = group as usize * S::LANES..(group as usize + 1) * S::LANES;
            classes.add(simd, &entries[lanes], [near[0].into(), near[1].into()], lj_lanes[group as usize]);
        }
        self.masked.clear();
        self.masks.drain(S::LANES, |slot, mask| {
            let mask = mask | self.bars.blind_to(self.bars.class_at(slot));
            if cluster.real & !mask != 0 {
                let has_lj = lj_lanes[slot / S::LANES] >> (slot % S::LANES) & 1 != 0;
                self.masked.push(Masked { entry: entries[slot], mask, has_lj });
            }
        });
        self.tiles.push_cluster(S::LANES, &self.masked, &classes.finish(), padding)
    }

    pub fn bytes(&self) -> usize {
        let lists = held(&self.near_groups) + held(&self.hits) + held(&self.masked) + held(&self.classes);
        lists + self.groups.bytes() + self.bars.bytes() + self.masks.bytes() + self.tiles.bytes()
    }
}
