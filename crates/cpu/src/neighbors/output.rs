//! The arrays of the result, which threads fill a row at a time and in any order.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use molkern_core::Result;
use molkern_core::neighbors::Pairs;
use molkern_core::vector::Vector;

use super::GROUP;
use super::block::Block;
use super::rows::RowBuilder;
use super::scan::Marks;
use crate::memory::{held, reserve};
use crate::simd::Level;
use crate::simd::streaming::{Fence, copy_past_cache, prefer_huge_pages, prefetch};

/// A result of fewer pairs can stay in the cache for whoever reads it.
const STREAMED_FROM: usize = 1 << 18;
/// A row of fewer bytes has too few cache lines to itself to gain from being written past the cache.
const SHORT_ROW: usize = 512;
/// How many rows ahead a row is fetched.
const LOOK_AHEAD: usize = 3;

/// The room of an empty array, lent to many threads.
struct Shared<'a, T> {
    first: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: threads reach the elements only through `write`, whose callers keep apart.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Pod> Shared<'a, T> {
    fn new(array: &'a mut Vec<T>, len: usize) -> Result<Self> {
        array.clear();
        if len > array.capacity() {
            // Freed first, so that nothing is copied or held twice. The slack lets a count that wobbles settle.
            let slack = if array.capacity() == 0 { 0 } else { len / 32 };
            *array = Vec::new();
            reserve(array, len + slack, "the pairs")?;
            prefer_huge_pages(array.spare_capacity_mut());
        }
        Ok(Self { first: array.as_mut_ptr(), len, borrow: PhantomData })
    }

    /// A row shares its first and last cache lines with others, so those are read before they are written. So is all of
    /// a short row.
    #[inline(always)]
    fn prefetch(&self, row: &Range<usize>) {
        let (start, bytes) = (self.first.wrapping_add(row.start), row.len() * size_of::<T>());
        let read = if bytes < SHORT_ROW { bytes } else { 1 };
        (0..read).step_by(64).for_each(|offset| prefetch(start.wrapping_byte_add(offset)));
        prefetch(self.first.wrapping_add(row.end));
    }

    /// # Safety
    ///
    /// No other thread may write to the row. This one must drop a [`Fence`] before anything reads it.
    #[inline(always)]
    unsafe fn write(&self, row: &Range<usize>, values: &[T]) {
        assert!(row.start <= row.end && row.end <= self.len && row.len() == values.len());
        // SAFETY: the row lies within the borrowed room, which `values` cannot.
        unsafe {
            let to = self.first.add(row.start);
            if self.len < STREAMED_FROM || size_of_val(values) < SHORT_ROW {
                to.copy_from_nonoverlapping(values.as_ptr(), values.len());
            } else {
                copy_past_cache(cast_slice(values), to.cast());
            }
        }
    }
}

/// A result whose atoms have their rows allotted.
pub struct Output<'a> {
    /// Ascending from zero: the row of atom i is `starts[i]..starts[i + 1]`.
    starts: &'a [usize],
    indices: Shared<'a, [u32; 2]>,
    shifts: Option<Shared<'a, [i32; 3]>>,
    distances: Option<Shared<'a, f64>>,
    vectors: Option<Shared<'a, Vector>>,
}

/// Gives `pairs` the rows that `write` fills. After an error they are empty.
///
/// # Safety
///
/// If `write` succeeds it must have given [`Output::write_block`] every atom. It must give none twice.
pub unsafe fn fill(pairs: &mut Pairs, starts: &[usize], write: impl FnOnce(&Output) -> Result<()>) -> Result<()> {
    let count = starts.last().copied().unwrap_or(0);
    write(&Output {
        starts,
        indices: Shared::new(&mut pairs.indices, count)?,
        shifts: pairs.shifts.as_mut().map(|array| Shared::new(array, count)).transpose()?,
        distances: pairs.distances.as_mut().map(|array| Shared::new(array, count)).transpose()?,
        vectors: pairs.vectors.as_mut().map(|array| Shared::new(array, count)).transpose()?,
    })?;
    // SAFETY: the rows cover the room that each array was given, and each has been written whole.
    unsafe {
        pairs.indices.set_len(count);
        pairs.shifts.iter_mut().for_each(|array| array.set_len(count));
        pairs.distances.iter_mut().for_each(|array| array.set_len(count));
        pairs.vectors.iter_mut().for_each(|array| array.set_len(count));
    }
    Ok(())
}

impl Output<'_> {
    /// Writes the rows of a block's atoms, from the marks of its groups.
    pub fn write_block(&self, level: Level, block: &Block, marks: &[Marks], builder: &mut RowBuilder) -> Result<()> {
        assert_eq!(marks.len(), block.sites.len().div_ceil(GROUP));
        let starts = &self.starts[block.system.first..];
        let row_of = |atom: u32| starts[atom as usize]..starts[atom as usize + 1];
        // Looked up in a loop of their own, these misses of the cache overlap.
        let rows: Vec<_> = block.sites.iter().map(|site| row_of(site.atom)).collect();
        let (mut ahead, mut rows) = (rows.iter().zip(block.sites).skip(LOOK_AHEAD), rows.iter());
        // Four candidates fill a cache line.
        block.halo.iter().step_by(4).for_each(|candidate| prefetch(candidate));
        let _fence = Fence;
        for (group, marks) in block.sites.chunks(GROUP).zip(marks) {
            let mut rest = &marks.words[..];
            builder.start_group(block, marks)?;
            for ((site, length), row) in group.iter().zip(marks.lengths).zip(&mut rows) {
                if let Some((row, site)) = ahead.next() {
                    prefetch(&block.system.homes[site.atom as usize]);
                    self.indices.prefetch(row);
                    self.shifts.iter().for_each(|array| array.prefetch(row));
                    self.distances.iter().for_each(|array| array.prefetch(row));
                    self.vectors.iter().for_each(|array| array.prefetch(row));
                }
                let words;
                (words, rest) = rest.split_at(length as usize);
                let built = builder.build(level, block, site.atom as usize, words);
                // SAFETY: the rows of different atoms do not overlap, `fill` gets each atom once, and the fence is dropped later.
                unsafe {
                    self.indices.write(row, built.indices);
                    self.shifts.iter().for_each(|array| array.write(row, built.shifts));
                    self.distances.iter().for_each(|array| array.write(row, built.distances));
                    self.vectors.iter().for_each(|array| array.write(row, built.vectors));
                }
            }
        }
        Ok(())
    }
}

pub fn bytes_of(pairs: &Pairs) -> usize {
    let Pairs { indices, shifts, distances, vectors, .. } = pairs;
    held(indices)
        + shifts.as_ref().map_or(0, held)
        + distances.as_ref().map_or(0, held)
        + vectors.as_ref().map_or(0, held)
}
