//! Marks each atom's pairs in its block's halo. Vectors of f32 decide all but those too near the cutoff to tell.

use molkern_core::Result;
use molkern_core::bounds::{greater, lesser};
use molkern_core::neighbors::NeighborSettings;
use molkern_core::vector::sub;

use super::block::Block;
use super::columns::{Columns, WORD, Word};
use super::tree::{Site, bounds_of};
use super::{GROUP, WHAT};
use crate::memory::{copy_into, grow, held};
use crate::simd::streaming::prefetch;
use crate::simd::{Level, dispatch};

/// Rounding two offsets to f32, and the arithmetic on them, move a distance by less than this share of the largest
/// offset plus the cutoff.
const F32_ERROR: f64 = 1.0 / (1 << 21) as f64;

/// The pairs of one group's atoms, as a bit for each atom and near candidate.
#[derive(Clone, Default)]
pub struct Marks {
    /// The slots of the halo that are within the cutoff of the group's box.
    pub near: Vec<u32>,
    /// Those of each atom in turn.
    pub words: Vec<Word>,
    /// How many words each atom has. They are for the end of `near`, since a half list needs nothing before the atom.
    pub lengths: [u32; GROUP],
    /// How many pairs.
    pub counts: [u32; GROUP],
}

impl Marks {
    pub fn bytes(&self) -> usize {
        held(&self.near) + held(&self.words)
    }
}

/// One thread's space for scanning blocks.
#[derive(Default)]
pub struct Scanner {
    halo: Columns,
    /// The part of it that is near one group.
    near: Columns,
    slots: Vec<u32>,
}

impl Scanner {
    /// Fills the marks of each group, and shows them to `check`.
    pub fn scan(
        &mut self,
        level: Level,
        block: &Block,
        marks: &mut [Marks],
        mut check: impl FnMut(&Marks) -> Result<()>,
    ) -> Result<()> {
        let (system, &NeighborSettings { cutoff, skin, .. }) = (block.system, block.settings);
        let bounds = bounds_of(block.sites.iter().map(|site| site.at));
        let (centre, positions, boundary) = (bounds.centre(), block.positions, system.boundary);
        let offset = |atom: u32, shift: [i32; 3]| {
            let [x, y, z] = sub(positions[atom as usize], sub(centre, boundary.translation(shift)));
            [x as f32, y as f32, z as f32]
        };
        self.halo.make_room(block.halo.len())?;
        self.near.make_room(block.halo.len())?;
        grow(&mut self.slots, block.halo.len() + WORD, WHAT)?;
        // A short loop keeps more misses of the cache in flight than the next one could.
        block.halo.iter().for_each(|candidate| prefetch(&positions[candidate.atom as usize]));
        let [x, y, z] = self.halo.axes_mut();
        for (candidate, ((x, y), z)) in block.halo.iter().zip(x.iter_mut().zip(y).zip(z)) {
            [*x, *y, *z] = offset(candidate.atom, candidate.shift);
        }
        self.halo.end_at(block.halo.len());

        let largest_offset = sub(bounds.high, centre).into_iter().fold(0.0, f64::max) + system.reach + skin;
        let margin = F32_ERROR * (largest_offset + cutoff) + system.rounding;
        let squares = [(cutoff - margin).max(0.0), cutoff + margin].map(|radius| (radius * radius) as f32);
        for (group, marks) in block.sites.chunks(GROUP).zip(marks) {
            let mut offsets = [[0.0; 3]; GROUP];
            for (at, site) in offsets.iter_mut().zip(group) {
                let [a, b, c] = system.homes[site.atom as usize];
                *at = offset(site.atom, [-a, -b, -c]);
            }
            self.mark_group(level, block, group, &offsets[..group.len()], squares, marks)?;
            check(marks)?;
        }
        Ok(())
    }

    /// Squared distances below the first of `squares` are in range for sure, and those from the second on are not.
    fn mark_group(
        &mut self,
        level: Level,
        block: &Block,
        group: &[Site],
        offsets: &[[f32; 3]],
        squares: [f32; 2],
        marks: &mut Marks,
    ) -> Result<()> {
        let (Self { halo, near: columns, slots }, full) = (self, block.settings.full);
        let corners = offsets.iter().fold([offsets[0]; 2], |[low, high], at| {
            [[0, 1, 2].map(|k| lesser(low[k], at[k])), [0, 1, 2].map(|k| greater(high[k], at[k]))]
        });
        let least = if full { 0 } else { group.iter().map(|site| site.atom).min().unwrap_or(0) };
        let first = block.halo.partition_point(|candidate| candidate.atom < least) / WORD;
        let kept = dispatch!(level, |simd| halo.narrow(simd, first, corners, squares[1], columns, slots));
        columns.end_at(kept);
        let (near, Marks { words, lengths, counts, .. }) = (&slots[..kept], &mut *marks);

        let atoms: [u32; GROUP] = std::array::from_fn(|k| group.get(k).map_or(0, |site| site.atom));
        let (own_entries, mut doubtful) = (block.first_entries(near, atoms), [false; GROUP]);
        (*lengths, *counts) = ([0; GROUP], [0; GROUP]);
        for k in 0..group.len() {
            lengths[k] = (columns.words() - if full { 0 } else { own_entries[k] / WORD }) as u32;
        }
        grow(words, lengths.iter().map(|&length| length as usize).sum(), WHAT)?;
        dispatch!(level, |simd| {
            let mut start = 0;
            for k in 0..offsets.len() {
                let row = &mut words[start..start + lengths[k] as usize];
                start += row.len();
                (counts[k], doubtful[k]) = columns.mark(simd, offsets[k], squares, row);
            }
        });

        let mut rest = &mut words[..];
        for (k, &Site { atom, .. }) in group.iter().enumerate() {
            let (row, own, count);
            ((row, rest), own, count) = (rest.split_at_mut(lengths[k] as usize), own_entries[k], &mut counts[k]);
            let skipped = columns.words() - row.len();
            let mut unmark = |word: &mut Word, bits: Word| {
                *count -= (*word & bits).count_ones();
                *word &= !bits;
            };
            if !full {
                unmark(&mut row[0], (1 << (own % WORD)) - 1);
            }
            block.for_each_barred(near, atom, own, |entry| {
                unmark(&mut row[entry / WORD - skipped], 1 << (entry % WORD))
            });
            if doubtful[k] {
                for (word, slots) in row.iter_mut().zip(near[skipped * WORD..].chunks(WORD)) {
                    let beyond =
                        (0..slots.len()).filter(|&bit| *word >> bit & 1 == 1 && !block.is_in_range(atom, slots[bit]));
                    let bits = beyond.fold(0, |bits, bit| bits | 1 << bit);
                    unmark(word, bits);
                }
            }
        }
        copy_into(&mut marks.near, near, WHAT)
    }

    pub fn bytes(&self) -> usize {
        self.halo.bytes() + self.near.bytes() + held(&self.slots)
    }
}
