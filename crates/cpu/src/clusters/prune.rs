//! Cuts a block's inner tiles from its outer ones.

use std::array::from_fn;

use molkern_core::Result;
use molkern_core::bounds::greater;
use molkern_core::clusters::ListGeometry;

use super::classes::{Classes, Reach};
use super::halo::{FAR_AWAY, Halo};
use super::tiles::{Masked, Tiles, needs};
use super::{CLUSTER, Sorted};
use crate::memory::held;
use crate::simd::{Floats, Quad, Simd};

/// One thread's workspace.
#[derive(Default)]
pub struct Pruner {
    /// Each slot's offset from the halo's origin, and 1 if it has Lennard-Jones.
    offsets: Vec<Quad>,
    masked: Vec<Masked>,
    classes: Vec<u32>,
    pub tiles: Tiles,
}

impl Pruner {
    /// Fills `self.tiles` with the entries of `outer` that are within the reach of `geometry` now.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        halo: &Halo,
        outer: &Tiles,
        sorted: &Sorted,
        geometry: &ListGeometry,
    ) -> Result<()> {
        let reach2 = self.load_halo(halo, sorted, geometry);
        let slot_mask = halo.table_len() - 1;
        let offsets = &self.offsets[..slot_mask + 1];
        self.tiles.clear();
        for cluster in 0..outer.ends.len() {
            let own = |i: usize| offsets[(cluster * CLUSTER + i).min(halo.own_atoms() - 1)];
            let reach = Reach::new(simd, &from_fn(|i| [own(i)[0], own(i)[1], own(i)[2]]), reach2, halo.wide);
            let ((tiles, masks), mut classes) = (outer.of_cluster(cluster), Classes::new(&mut self.classes));
            self.masked.clear();
            for (index, tile) in tiles.enumerate() {
                let entries = &outer.entries[tile * S::LANES..][..S::LANES];
                let [x, y, z, has_lj] = simd.gather(offsets, |lane| entries[lane] as usize & slot_mask);
                let (near, lj) = (reach.near_halves([x, y, z]), simd.splat(0.0).less_than_bits(has_lj));
                let mut open = near[0] | near[1];
                if outer.needs[tile] & needs::MASKS != 0 {
                    for (lane, &mask) in masks[index * S::LANES..][..S::LANES].iter().enumerate() {
                        if mask != 0 && open >> lane & 1 != 0 {
                            self.masked.push(Masked {
                                entry: entries[lane],
                                mask: mask as u8,
                                has_lj: lj >> lane & 1 != 0,
                            });
                            open ^= 1 << lane;
                        }
                    }
                }
                classes.add(simd, entries, [near[0] & open, near[1] & open], lj);
            }
            self.tiles.push_cluster(S::LANES, &self.masked, &classes.finish(), halo.members.len())?;
        }
        Ok(())
    }

    /// Returns the squared reach for these offsets.
    #[inline(always)]
    fn load_halo(&mut self, halo: &Halo, sorted: &Sorted, geometry: &ListGeometry) -> f32 {
        let slots = halo.members.len();
        Classes::make_room(&mut self.classes, slots);
        self.offsets.resize(self.offsets.len().max(halo.table_len()), [0.0; 4]);
        self.offsets[slots] = [FAR_AWAY, 0.0, 0.0, 0.0];
        let offsets = &mut self.offsets[..slots];
        halo.for_each_slot(
            &sorted.particles,
            sorted.block_size,
            &geometry.images,
            #[inline(always)]
            |slot, place, [x, y, z, _]| {
                offsets[slot] = [x as f32, y as f32, z as f32, f32::from(sorted.has_lj(sorted.lj_types[place]))];
            },
        );
        halo.squared_reach(geometry, || offsets.as_flattened().iter().map(|value| value.abs()).fold(0.0, greater))
    }

    pub fn bytes(&self) -> usize {
        held(&self.offsets) + held(&self.masked) + held(&self.classes) + self.tiles.bytes()
    }
}
