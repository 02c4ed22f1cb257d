//! Finds each atom's pairs in its block's halo. Vectors of f32 decide all but those too near the cutoff to tell.

use bytemuck::{cast_slice, cast_slice_mut};
use molkern_core::Result;
use molkern_core::bounds::{greater, lesser};
use molkern_core::neighbors::Exclusions;
use molkern_core::pairs::{PairSettings, displacement, in_half_list, in_range, nearest_image};
use molkern_core::vector::{Vector, dot, sub};

use super::halo::Candidate;
use super::system::SortedSystem;
use super::tree::{Site, bounds_of};
use super::{GROUP, WHAT};
use crate::memory::{grow, held};
use crate::simd::{Floats, Level, MAX_LANES, Simd, dispatch};

/// Rounding two offsets to f32, and the arithmetic on them, move a distance by less than this share of the largest
/// offset plus the cutoff.
const F32_ERROR: f64 = 1.0 / (1 << 21) as f64;

/// A block, and all that decides its pairs.
pub struct Block<'a> {
    pub system: &'a SortedSystem,
    pub sites: &'a [Site],
    pub halo: &'a [Candidate],
    /// The system's, as they are now.
    pub positions: &'a [Vector],
    pub settings: &'a PairSettings,
    pub exclusions: Option<&'a Exclusions>,
}

impl Block<'_> {
    /// The shift and the vector from an atom to a candidate.
    fn pair(&self, atom: u32, candidate: &Candidate) -> ([i32; 3], Vector) {
        let home = self.system.homes[atom as usize];
        let shift = [0, 1, 2].map(|k| candidate.shift[k] + home[k]);
        let [from, to] = [atom, candidate.atom].map(|atom| self.positions[atom as usize]);
        (shift, displacement(from, to, shift, self.system.boundary.vectors()))
    }
}

/// Offsets from a block's centre, and the slots of the halo that they stand for. A vector of infinities follows them.
#[derive(Default)]
struct Columns {
    offsets: [Vec<f32>; 3],
    slots: Vec<u32>,
    len: usize,
}

impl Columns {
    fn make_room(&mut self, len: usize) -> Result<()> {
        self.offsets.iter_mut().try_for_each(|column| grow(column, len + MAX_LANES, WHAT))?;
        grow(&mut self.slots, len + MAX_LANES, WHAT)
    }

    fn end_at(&mut self, len: usize) {
        self.len = len;
        self.offsets.iter_mut().for_each(|column| column[len..][..MAX_LANES].fill(f32::INFINITY));
    }

    /// The x, y, z and slots of each vector of entries from `start` on.
    #[inline(always)]
    fn vectors<S: Simd>(&self, start: usize) -> impl Iterator<Item = (((&[f32], &[f32]), &[f32]), &[u32])> {
        let range = start..start + (self.len - start).next_multiple_of(S::LANES);
        let column = |axis: usize| self.offsets[axis][range.clone()].chunks_exact(S::LANES);
        column(0).zip(column(1)).zip(column(2)).zip(self.slots[range.clone()].chunks_exact(S::LANES))
    }
}

/// One thread's space for scanning blocks.
#[derive(Default)]
pub struct Scanner {
    halo: Columns,
    /// The part of it that is near one group.
    near: Columns,
    /// Entries of `near` that one atom must not list.
    barred: Vec<(usize, f32)>,
    hits: Vec<u32>,
}

impl Scanner {
    /// Calls `row` with each atom of the block in turn, and the ascending slots of the halo that it pairs with.
    pub fn scan(&mut self, level: Level, block: &Block, row: &mut dyn FnMut(u32, &[u32]) -> Result<()>) -> Result<()> {
        let (system, &PairSettings { cutoff, skin, full, .. }) = (block.system, block.settings);
        let bounds = bounds_of(block.sites.iter().map(|site| site.at));
        let centre = bounds.centre();
        let offset = |atom: u32, shift: [i32; 3]| {
            let (at, origin) = (block.positions[atom as usize], sub(centre, system.boundary.translation(shift)));
            sub(at, origin).map(|component| component as f32)
        };
        self.halo.make_room(block.halo.len())?;
        self.near.make_room(block.halo.len())?;
        grow(&mut self.hits, block.halo.len() + MAX_LANES, WHAT)?;
        let Columns { offsets: [x, y, z], slots, .. } = &mut self.halo;
        for (slot, (candidate, ((x, y), z))) in block.halo.iter().zip(x.iter_mut().zip(y).zip(z)).enumerate() {
            ([*x, *y, *z], slots[slot]) = (offset(candidate.atom, candidate.shift), slot as u32);
        }
        self.halo.end_at(block.halo.len());

        let largest_offset = sub(bounds.high, centre).into_iter().fold(0.0, f64::max) + system.reach + skin;
        let margin = F32_ERROR * (largest_offset + cutoff) + system.rounding;
        let [inner, outer] = [(cutoff - margin).max(0.0), cutoff + margin].map(|radius| (radius * radius) as f32);
        for group in block.sites.chunks(GROUP) {
            let (mut offsets, mut low, mut high) = ([[0.0; 3]; GROUP], [f32::INFINITY; 3], [f32::NEG_INFINITY; 3]);
            for (at, site) in offsets.iter_mut().zip(group) {
                *at = offset(site.atom, system.homes[site.atom as usize].map(|multiple| -multiple));
                (low, high) = ([0, 1, 2].map(|k| lesser(low[k], at[k])), [0, 1, 2].map(|k| greater(high[k], at[k])));
            }
            let least = if full { 0 } else { group.iter().map(|site| site.atom).min().unwrap_or(0) };
            let start = block.halo.partition_point(|candidate| candidate.atom < least);
            let kept = dispatch!(level, |simd| narrow(simd, &self.halo, start, [low, high], outer, &mut self.near));
            self.near.end_at(kept);

            // In a loop of their own, these searches overlap.
            let mut own_entries = [0; GROUP];
            for (own, site) in own_entries.iter_mut().zip(group) {
                *own = self.first_entry(block, site.atom);
            }
            for ((&Site { atom, .. }, at), own) in group.iter().zip(offsets).zip(own_entries) {
                self.bar(block, atom, own);
                let (near, start, hits) = (&self.near, if full { 0 } else { own }, &mut self.hits[..]);
                let (mut count, doubtful) =
                    dispatch!(level, |simd| within(simd, near, start, at, [inner, outer], hits));
                self.barred.drain(..).for_each(|(entry, x)| self.near.offsets[0][entry] = x);
                if doubtful {
                    count = keep_in_range(block, atom, &mut self.hits[..count]);
                }
                row(atom, &self.hits[..count])?;
            }
        }
        Ok(())
    }

    /// Where an atom's images start among the near candidates, or would.
    fn first_entry(&self, block: &Block, atom: u32) -> usize {
        self.near.slots[..self.near.len].partition_point(|&slot| block.halo[slot as usize].atom < atom)
    }

    /// Moves out of range the atom itself, its images that belong to the other half of a list, and its exclusions.
    fn bar(&mut self, block: &Block, atom: u32, own_entry: usize) {
        let (system, full, slots) = (block.system, block.settings.full, &self.near.slots[..self.near.len]);
        let images = |of: u32, start: usize| {
            let entries = (start..slots.len()).map(|entry| (entry, &block.halo[slots[entry] as usize]));
            entries.take_while(move |(_, candidate)| candidate.atom == of)
        };
        let home = system.homes[atom as usize];
        for (entry, candidate) in images(atom, own_entry) {
            let shift = [0, 1, 2].map(|k| candidate.shift[k] + home[k]);
            if shift == [0; 3] || !(full || in_half_list(0, 0, shift)) {
                self.barred.push((entry, 0.0));
            }
        }
        let partners = block.exclusions.map_or(&[][..], |all| all.of(system.first + atom as usize));
        let partners = partners.iter().filter_map(|partner| partner.checked_sub(system.first as u32));
        for partner in partners.filter(|&partner| full || partner > atom) {
            let images = images(partner, self.first_entry(block, partner));
            let upwards = |candidate: &Candidate| {
                let (shift, d) = block.pair(atom, candidate);
                (if atom < partner { shift } else { shift.map(|multiple| -multiple) }, dot(d, d))
            };
            // If the nearest of these is out of range, so are all, and barring it does no harm.
            let nearest = match images.clone().nth(1) {
                None => images.clone().next(),
                Some(_) => {
                    let shift = nearest_image(images.clone().map(|image| upwards(image.1)));
                    images.clone().find(|image| Some(upwards(image.1).0) == shift)
                }
            };
            self.barred.extend(nearest.map(|(entry, _)| (entry, 0.0)));
        }
        for (entry, x) in &mut self.barred {
            *x = std::mem::replace(&mut self.near.offsets[0][*entry], f32::INFINITY);
        }
    }

    pub fn bytes(&self) -> usize {
        4 * (held(&self.halo.slots) + held(&self.near.slots)) + held(&self.barred) + held(&self.hits)
    }
}

/// Applies the one cutoff test, and returns how many hits are left at the front.
fn keep_in_range(block: &Block, atom: u32, hits: &mut [u32]) -> usize {
    let mut kept = 0;
    for at in 0..hits.len() {
        hits[kept] = hits[at];
        kept += usize::from(in_range(block.pair(atom, &block.halo[hits[at] as usize]).1, block.settings.cutoff));
    }
    kept
}

/// Copies the entries from `start` on whose squared distance from a box is below `outer`, and returns their number.
#[inline(always)]
fn narrow<S: Simd>(
    simd: S,
    all: &Columns,
    start: usize,
    [low, high]: [[f32; 3]; 2],
    outer: f32,
    near: &mut Columns,
) -> usize {
    let Columns { offsets: [near_x, near_y, near_z], slots: near_slots, .. } = near;
    let mut kept = 0;
    for (((x, y), z), slots) in all.vectors::<S>(start) {
        let (mut square, columns) = (simd.splat(0.0), [x, y, z]);
        for axis in 0..3 {
            let at = simd.load(columns[axis]);
            let gap = at - at.max(simd.splat(low[axis])).min(simd.splat(high[axis]));
            square = gap.mul_add(gap, square);
        }
        let bits = square.less_than_bits(simd.splat(outer));
        simd.compress(bits, cast_slice(x), cast_slice_mut(&mut near_x[kept..]));
        simd.compress(bits, cast_slice(y), cast_slice_mut(&mut near_y[kept..]));
        simd.compress(bits, cast_slice(z), cast_slice_mut(&mut near_z[kept..]));
        simd.compress(bits, slots, &mut near_slots[kept..]);
        kept += bits.count_ones() as usize;
    }
    kept
}

/// Lists the slots from the entry `start` on whose squared distance from a point is below `outer`. Returns their
/// number, and whether any is not below `inner`.
#[inline(always)]
fn within<S: Simd>(
    simd: S,
    near: &Columns,
    start: usize,
    at: [f32; 3],
    [inner, outer]: [f32; 2],
    hits: &mut [u32],
) -> (usize, bool) {
    let (mut count, mut farthest) = (0, simd.splat(0.0));
    for (((x, y), z), slots) in near.vectors::<S>(start) {
        let (dx, dy, dz) =
            (simd.load(x) - simd.splat(at[0]), simd.load(y) - simd.splat(at[1]), simd.load(z) - simd.splat(at[2]));
        let square = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        let bits = square.less_than_bits(simd.splat(outer));
        farthest = farthest.max(square.keep(square.less_than(simd.splat(outer))));
        simd.compress(bits, slots, &mut hits[count..]);
        count += bits.count_ones() as usize;
    }
    (count, farthest.less_than_bits(simd.splat(inner)).count_ones() as usize != S::LANES)
}
