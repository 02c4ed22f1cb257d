//! A block's halo: its own atoms, and the images of others that it computes pairs with, each in a numbered slot.

use std::ops::Range;

use molkern_core::bounds::Bounds;
use molkern_core::clusters::ListGeometry;
use molkern_core::lattice::{EXACT_RANGE, Images, NO_SHIFT, SHIFTS, snap};
use molkern_core::vector::{Vector, sub};
use molkern_core::zones::Window;
use molkern_core::{Error, Result};

use super::tree::BoundsTree;
use super::{CLUSTER, SLOT_BITS, Sorted, WHAT};
use crate::memory::{held, reserve};
use crate::simd::Quad;

/// Where padding is put: its squared distance from any atom is infinite, so it fails even an infinite cutoff.
pub const FAR_AWAY: f32 = 1e20;

/// A snapped position in Å, and the charge times √k.
pub type Particle = [f64; 4];

#[inline(always)]
pub fn position_of(particle: &Particle) -> Vector {
    [particle[0], particle[1], particle[2]]
}

/// Consecutive slots that hold one image of some atoms of one block.
#[derive(Debug, Clone)]
pub struct Run {
    pub block: usize,
    pub shift: usize,
    pub slots: Range<usize>,
}

#[derive(Default)]
pub struct Halo {
    /// A lattice point in the middle of the block.
    pub origin: Vector,
    /// Whether some offset from the origin may be too long to be exact in f32.
    pub wide: bool,
    /// The block's own atoms come first; the other runs are ordered by block.
    pub runs: Vec<Run>,
    /// For each slot, the atom's place in its block. Those of a run ascend.
    pub members: Vec<u16>,
}

/// The offsets of a halo's atoms from its origin, and their charges. One slot of padding follows the last.
#[derive(Default)]
pub struct Offsets {
    pub fine: Vec<Quad>,
    /// For a wide halo, the multiples of 32 Å that were taken out of `fine`. Both parts subtract exactly.
    pub coarse: Vec<Quad>,
}

impl Halo {
    /// Finds the halo of one block. Of two blocks, the one whose centre comes first gets the pairs between them.
    #[inline(always)]
    pub fn collect(
        &mut self,
        block: usize,
        blocks: &BoundsTree,
        sorted: &Sorted,
        geometry: &ListGeometry,
        window: &Window,
    ) -> Result<()> {
        let (own, block_size) = (blocks.leaves()[block], sorted.block_size);
        let moved_back = |shift: usize| {
            let shift = geometry.images.shift(shift);
            Bounds { low: sub(own.low, shift), high: sub(own.high, shift) }
        };
        self.runs.clear();
        for shift in (0..SHIFTS).filter(|&shift| window.has_shift(&geometry.images, shift)) {
            let query = moved_back(shift);
            blocks.search(&query, geometry.reach, &mut |other| {
                if (query.centre(), block) <= (blocks.leaves()[other].centre(), other) {
                    self.runs.push(Run { block: other, shift, slots: 0..0 });
                }
            });
        }
        self.runs.sort_unstable_by_key(|run| ((run.block, run.shift) != (block, NO_SHIFT), run.block, run.shift));

        self.members.clear();
        for run in &mut self.runs {
            let (query, start) = (moved_back(run.shift), self.members.len());
            if start + block_size >= 1 << SLOT_BITS {
                let reason = "it gives a few hundred atoms over a million neighbours, more than the CPU's list holds";
                return Err(Error::invalid("cutoff", reason));
            }
            reserve(&mut self.members, start + block_size, WHAT)?;
            self.members.resize(start + block_size, 0);
            let (members, mut end, reach2) = (self.members.as_mut_slice(), start, geometry.reach * geometry.reach);
            let ((particles, boxes), mut near_clusters) = (sorted.of_block(run.block), 0u64);
            for (cluster, bounds) in boxes.iter().enumerate() {
                near_clusters |= u64::from(query.squared_distance(bounds) < reach2) << cluster;
            }
            while near_clusters != 0 {
                let first = near_clusters.trailing_zeros() as usize * CLUSTER;
                near_clusters &= near_clusters - 1;
                for (member, particle) in (first..).zip(&particles[first..particles.len().min(first + CLUSTER)]) {
                    members[end] = member as u16;
                    end += usize::from(query.squared_distance(&Bounds::point(position_of(particle))) < reach2);
                }
            }
            self.members.truncate(end);
            run.slots = start..end;
        }
        self.runs.retain(|run| !run.slots.is_empty());
        self.origin = own.centre().map(snap);
        let radius = sub(own.high, self.origin).into_iter().fold(0.0, f64::max);
        // While the list lasts, an atom and its shift together move by less than the skin.
        self.wide = radius + geometry.reach + geometry.skin > EXACT_RANGE - 0.01;
        Ok(())
    }

    /// The number of the block's own atoms.
    pub fn own_atoms(&self) -> usize {
        self.runs[0].slots.end
    }

    /// The squared reach for offsets that were rounded to f32. That rounds those of a wide halo, up to the `farthest`.
    #[inline(always)]
    pub fn squared_reach(&self, geometry: &ListGeometry, farthest: impl FnOnce() -> f32) -> f32 {
        let reach = geometry.reach + if self.wide { 4.0 * f64::from(f32::EPSILON * farthest()) } else { 0.0 };
        (reach * reach) as f32
    }

    /// Whether the block meets images of its own atoms.
    pub fn repeats_own_block(&self) -> bool {
        self.runs[1..].iter().any(|run| run.block == self.runs[0].block)
    }

    /// Calls `visit` with each slot that holds an image of an atom, but for the block's own atoms themselves.
    #[inline(always)]
    pub fn find_other_slots(&self, block: usize, member: u16, mut visit: impl FnMut(usize)) {
        let others = &self.runs[1..];
        for run in others[others.partition_point(|run| run.block < block)..].iter().take_while(|run| run.block == block)
        {
            if let Ok(at) = self.members[run.slots.clone()].binary_search(&member) {
                visit(run.slots.start + at);
            }
        }
    }

    /// Calls `visit` with each slot, its atom's place in the sorted order, and its exact offset and charge.
    #[inline(always)]
    pub fn for_each_slot(
        &self,
        particles: &[Particle],
        block_size: usize,
        images: &Images,
        mut visit: impl FnMut(usize, usize, Particle),
    ) {
        for run in &self.runs {
            let ([x, y, z], first) = (sub(images.shift(run.shift), self.origin), run.block * block_size);
            for (slot, &member) in run.slots.clone().zip(&self.members[run.slots.clone()]) {
                let place = first + usize::from(member);
                let particle = particles[place];
                visit(slot, place, [particle[0] + x, particle[1] + y, particle[2] + z, particle[3] + 0.0]);
            }
        }
    }

    /// Each slot's atom, as its place in the sorted order.
    #[inline(always)]
    pub fn places(&self, block_size: usize) -> impl Iterator<Item = usize> {
        self.runs.iter().flat_map(move |run| {
            self.members[run.slots.clone()].iter().map(move |&member| run.block * block_size + usize::from(member))
        })
    }

    /// The length of this halo's tables: a power of two, so that masking an index replaces checking it.
    pub fn table_len(&self) -> usize {
        (self.members.len() + 1).next_power_of_two()
    }

    /// Fills `offsets` from the current positions.
    #[inline(always)]
    pub fn localise(&self, particles: &[Particle], block_size: usize, images: &Images, offsets: &mut Offsets) {
        let Offsets { fine, coarse } = offsets;
        fine.resize(fine.len().max(self.table_len()), [0.0; 4]);
        fine[self.members.len()] = [FAR_AWAY, 0.0, 0.0, 0.0];
        let fine = fine.as_mut_slice();
        if !self.wide {
            let narrow =
                |slot: usize, _, p: Particle| fine[slot] = [p[0] as f32, p[1] as f32, p[2] as f32, p[3] as f32];
            return self.for_each_slot(particles, block_size, images, narrow);
        }
        coarse.resize(coarse.len().max(self.table_len()), [0.0; 4]);
        coarse[self.members.len()] = [0.0; 4];
        self.for_each_slot(particles, block_size, images, |slot, _, offset| {
            for axis in 0..3 {
                let whole = (offset[axis] / EXACT_RANGE).round_ties_even() * EXACT_RANGE;
                (coarse[slot][axis], fine[slot][axis]) = (whole as f32, (offset[axis] - whole) as f32);
            }
            fine[slot][3] = offset[3] as f32;
        });
    }

    pub fn bytes(&self) -> usize {
        held(&self.runs) + held(&self.members)
    }
}
