//! Rows of a strided array, with one bounds check for all of them.
#![allow(unsafe_code)]

/// The length of a [`Window`]'s rows.
pub const ROW: usize = 8;

/// `N` planes of `N` rows. Checking each row would cost as much as using it.
pub struct Window<'a, const N: usize> {
    values: &'a mut [f32],
    strides: [usize; 2],
}

impl<'a, const N: usize> Window<'a, N> {
    /// Starts at the first value. `strides` are those of planes and of rows.
    #[inline(always)]
    pub fn new(values: &'a mut [f32], [plane, row]: [u32; 2]) -> Self {
        const { assert!(1 <= N && N <= ROW) };
        assert!((N as u64 - 1) * (u64::from(plane) + u64::from(row)) + ROW as u64 <= values.len() as u64);
        Self { values, strides: [plane as usize, row as usize] }
    }

    #[inline(always)]
    pub fn row(&mut self, plane: usize, row: usize) -> &mut [f32] {
        assert!(plane < N && row < N);
        let start = plane * self.strides[0] + row * self.strides[1];
        // SAFETY: `new` checked the end of the last row of the last plane, and no row starts after that one.
        unsafe { self.values.get_unchecked_mut(start..start + ROW) }
    }
}
