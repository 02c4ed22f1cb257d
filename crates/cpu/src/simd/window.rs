//! Rows of a strided array, with one bounds check for all of them.
#![allow(unsafe_code)]

use std::ops::Range;

/// The length of a [`Window`]'s rows.
pub const ROW: usize = 8;

/// `N` planes of `N` rows. Checking each row would cost as much as using it.
pub struct Window<Slice, const N: usize> {
    values: Slice,
    strides: [usize; 2],
}

impl<'a, T, const N: usize> Window<&'a [T], N> {
    /// Starts at the first value. `strides` are those of planes and of rows.
    #[inline(always)]
    pub fn new(values: &'a [T], [plane, row]: [u32; 2]) -> Self {
        const { assert!(1 <= N && N <= ROW) };
        assert!((N as u64 - 1) * (u64::from(plane) + u64::from(row)) + ROW as u64 <= values.len() as u64);
        Self { values, strides: [plane as usize, row as usize] }
    }

    #[inline(always)]
    pub fn row(&self, plane: usize, row: usize) -> &'a [T] {
        // SAFETY: `new` checked the end of the last row of the last plane, and no row starts after that one.
        unsafe { self.values.get_unchecked(self.range(plane, row)) }
    }
}

impl<'a, T, const N: usize> Window<&'a mut [T], N> {
    #[inline(always)]
    pub fn new_mut(values: &'a mut [T], strides: [u32; 2]) -> Self {
        Self { strides: Window::<_, N>::new(values, strides).strides, values }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, plane: usize, row: usize) -> &mut [T] {
        let range = self.range(plane, row);
        // SAFETY: as for `row`.
        unsafe { self.values.get_unchecked_mut(range) }
    }
}

impl<Slice, const N: usize> Window<Slice, N> {
    #[inline(always)]
    fn range(&self, plane: usize, row: usize) -> Range<usize> {
        assert!(plane < N && row < N);
        let start = plane * self.strides[0] + row * self.strides[1];
        start..start + ROW
    }
}
