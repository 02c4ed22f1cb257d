//! The vector kernels, on candidates laid out by coordinate.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use molkern_core::Result;

use super::WHAT;
use crate::memory::{grow, held};
use crate::simd::{Floats, MAX_LANES, Simd};

/// A bit for each of [`WORD`] entries.
pub type Word = u16;
pub const WORD: usize = MAX_LANES;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; WORD]);

/// Offsets from a block's centre. Infinities fill up the last word.
#[derive(Default)]
pub struct Columns {
    axes: [Vec<Line>; 3],
    words: usize,
}

impl Columns {
    /// Has room for this many entries, and for a vector that starts at their end.
    pub fn make_room(&mut self, len: usize) -> Result<()> {
        self.axes.iter_mut().try_for_each(|axis| grow(axis, len / WORD + 2, WHAT))
    }

    #[inline(always)]
    pub fn axes_mut(&mut self) -> [&mut [f32]; 3] {
        let [x, y, z] = &mut self.axes;
        [cast_slice_mut(x), cast_slice_mut(y), cast_slice_mut(z)]
    }

    pub fn end_at(&mut self, len: usize) {
        self.words = len.div_ceil(WORD);
        self.axes_mut().into_iter().for_each(|axis| axis[len..][..WORD].fill(f32::INFINITY));
    }

    pub fn words(&self) -> usize {
        self.words
    }

    /// The x, y and z of each word from `first` on.
    #[inline(always)]
    fn lines(&self, first: usize) -> impl Iterator<Item = ((&Line, &Line), &Line)> {
        let [x, y, z] = &self.axes;
        x[first..self.words].iter().zip(&y[first..self.words]).zip(&z[first..self.words])
    }

    /// Copies to `near` the entries whose squared distance from a box is below `outer`, from the word `first` on.
    /// Lists their places in `slots`, and returns their number.
    #[inline(always)]
    pub fn narrow<S: Simd>(
        &self,
        simd: S,
        first: usize,
        [low, high]: [[f32; 3]; 2],
        outer: f32,
        near: &mut Columns,
        slots: &mut [u32],
    ) -> usize {
        let ([near_x, near_y, near_z], mut kept) = (near.axes_mut(), 0);
        let mut places = places_of(first);
        for ((x, y), z) in self.lines(first) {
            for part in 0..WORD / S::LANES {
                let lane = part * S::LANES;
                let (mut square, columns) = (simd.splat(0.0), [&x.0[lane..], &y.0[lane..], &z.0[lane..]]);
                for axis in 0..3 {
                    let at = simd.load(columns[axis]);
                    let gap = at - at.max(simd.splat(low[axis])).min(simd.splat(high[axis]));
                    square = gap.mul_add(gap, square);
                }
                let (bits, room) = (square.less_than_bits(simd.splat(outer)), kept..kept + S::LANES);
                simd.compress(bits, cast_slice(columns[0]), cast_slice_mut(&mut near_x[room.clone()]));
                simd.compress(bits, cast_slice(columns[1]), cast_slice_mut(&mut near_y[room.clone()]));
                simd.compress(bits, cast_slice(columns[2]), cast_slice_mut(&mut near_z[room.clone()]));
                simd.compress(bits, &places[lane..], &mut slots[room]);
                kept += bits.count_ones() as usize;
            }
            advance(&mut places);
        }
        kept
    }

    /// Marks in the last words the entries whose squared distance from a point is below `outer`. Returns their number,
    /// and whether any of them is not below `inner`.
    #[inline(always)]
    pub fn mark<S: Simd>(&self, simd: S, at: [f32; 3], [inner, outer]: [f32; 2], words: &mut [Word]) -> (u32, bool) {
        let (mut count, mut doubtful) = (0, 0);
        for (((x, y), z), word) in self.lines(self.words - words.len()).zip(words) {
            let mut marks = 0;
            for part in 0..WORD / S::LANES {
                let lane = part * S::LANES;
                let dx = simd.load(&x.0[lane..]) - simd.splat(at[0]);
                let dy = simd.load(&y.0[lane..]) - simd.splat(at[1]);
                let dz = simd.load(&z.0[lane..]) - simd.splat(at[2]);
                let square = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
                let bits = square.less_than_bits(simd.splat(outer));
                doubtful |= bits ^ square.less_than_bits(simd.splat(inner));
                marks |= bits << lane;
            }
            *word = marks as Word;
            count += marks.count_ones();
        }
        (count, doubtful != 0)
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().map(held).sum()
    }
}

/// Lists the entries that are marked by words from `first` on, and returns their number. `hits` has room for a word more.
#[inline(always)]
pub fn expand<S: Simd>(simd: S, first: usize, words: &[Word], hits: &mut [u32]) -> usize {
    let (mut places, mut count) = (places_of(first), 0);
    for &word in words {
        for part in 0..WORD / S::LANES {
            let bits = u32::from(word) >> (part * S::LANES) & ((1 << S::LANES) - 1);
            simd.compress(bits, &places[part * S::LANES..], &mut hits[count..count + S::LANES]);
            count += bits.count_ones() as usize;
        }
        advance(&mut places);
    }
    count
}

#[inline(always)]
fn places_of(word: usize) -> [u32; WORD] {
    std::array::from_fn(|lane| (word * WORD + lane) as u32)
}

#[inline(always)]
fn advance(places: &mut [u32; WORD]) {
    for place in places {
        *place += WORD as u32;
    }
}
