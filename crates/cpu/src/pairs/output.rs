//! The arrays of the result, which threads fill a row at a time and in any order.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use molkern_core::Result;
use molkern_core::pairs::{Pairs, displacement};
use molkern_core::vector::{Vector, norm};
use rayon::prelude::*;

use super::scan::Block;
use crate::memory::{held, reserve};

pub const WHAT: &str = "the pairs";

/// An array that is lent to many threads.
struct Shared<'a, T> {
    first: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: threads reach the elements only through `part`, whose callers keep apart.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Copy + Default + Send> Shared<'a, T> {
    /// Gives the array this length. What it holds is arbitrary.
    fn new(array: &'a mut Vec<T>, len: usize) -> Result<Self> {
        if len > array.capacity() {
            // Freed first, so that nothing is copied or held twice. The slack lets a count that wobbles settle.
            let slack = if array.capacity() == 0 { 0 } else { len / 32 };
            *array = Vec::new();
            reserve(array, len + slack, WHAT)?;
        }
        array.truncate(len);
        // Touching new pages takes longer than the search, so all threads do it.
        array.par_extend(rayon::iter::repeat_n(T::default(), len - array.len()).with_min_len(1 << 14));
        Ok(Self { first: array.as_mut_ptr(), len, borrow: PhantomData })
    }

    /// # Safety
    ///
    /// No other part that is in use may overlap it.
    #[inline(always)]
    unsafe fn part(&self, range: &Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range lies within the borrowed array, and the caller has it alone.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(range.start), range.len()) }
    }
}

/// A result whose atoms have their rows allotted.
pub struct Output<'a> {
    /// Ascending: the row of atom i is `starts[i]..starts[i + 1]`.
    starts: &'a [usize],
    indices: Shared<'a, [u32; 2]>,
    shifts: Option<Shared<'a, [i32; 3]>>,
    distances: Option<Shared<'a, f64>>,
    vectors: Option<Shared<'a, Vector>>,
}

impl<'a> Output<'a> {
    pub fn new(pairs: &'a mut Pairs, starts: &'a [usize]) -> Result<Self> {
        let count = starts.last().copied().unwrap_or(0);
        Ok(Self {
            starts,
            indices: Shared::new(&mut pairs.indices, count)?,
            shifts: pairs.shifts.as_mut().map(|array| Shared::new(array, count)).transpose()?,
            distances: pairs.distances.as_mut().map(|array| Shared::new(array, count)).transpose()?,
            vectors: pairs.vectors.as_mut().map(|array| Shared::new(array, count)).transpose()?,
        })
    }

    /// Writes the pairs of an atom of the block with these slots of its halo.
    ///
    /// # Safety
    ///
    /// No other thread may be writing the same atom's.
    pub unsafe fn write_row(&self, block: &Block, atom: u32, slots: &[u32]) {
        let (first, atom) = (block.system.first, atom as usize);
        let row = self.starts[first + atom]..self.starts[first + atom + 1];
        assert_eq!(row.len(), slots.len(), "both scans find the same pairs");
        // SAFETY: the rows of different atoms do not overlap.
        let (indices, shifts, distances, vectors) = unsafe {
            (
                self.indices.part(&row),
                self.shifts.as_ref().map(|array| array.part(&row)),
                self.distances.as_ref().map(|array| array.part(&row)),
                self.vectors.as_ref().map(|array| array.part(&row)),
            )
        };
        let (home, from, cell) = (block.system.homes[atom], block.positions[atom], block.system.boundary.vectors());
        let pairs = slots.iter().map(|&slot| {
            let candidate = &block.halo[slot as usize];
            (candidate.atom, [0, 1, 2].map(|k| candidate.shift[k].wrapping_add(home[k])))
        });
        let pair = |other: u32| [(first + atom) as u32, first as u32 + other];
        match shifts {
            Some(shifts) => indices.iter_mut().zip(shifts).zip(pairs.clone()).for_each(|((index, shift), found)| {
                (*index, *shift) = (pair(found.0), found.1);
            }),
            None => indices.iter_mut().zip(pairs.clone()).for_each(|(index, found)| *index = pair(found.0)),
        }
        let found = pairs.map(|(other, shift)| displacement(from, block.positions[other as usize], shift, cell));
        match (distances, vectors) {
            (Some(distances), Some(vectors)) => {
                let both = distances.iter_mut().zip(vectors);
                both.zip(found).for_each(|((distance, vector), d)| (*distance, *vector) = (norm(d), d));
            }
            (Some(distances), None) => distances.iter_mut().zip(found).for_each(|(distance, d)| *distance = norm(d)),
            (None, Some(vectors)) => vectors.iter_mut().zip(found).for_each(|(vector, d)| *vector = d),
            (None, None) => {}
        }
    }
}

pub fn bytes_of(pairs: &Pairs) -> usize {
    let Pairs { indices, shifts, distances, vectors, .. } = pairs;
    held(indices)
        + shifts.as_ref().map_or(0, held)
        + distances.as_ref().map_or(0, held)
        + vectors.as_ref().map_or(0, held)
}
