//! The vector part: the guesses for one atom against many.

use molkern_core::rdf::{Guess, Layout};

use crate::simd::{Floats, MAX_LANES, Simd};

/// The most candidates at a time. They and their hits stay in the first cache.
pub const CAPACITY: usize = 512;
/// Room for a vector that starts at the last candidate.
const PADDED: usize = CAPACITY + MAX_LANES;
/// The fewest lanes of any level.
const MIN_LANES: usize = 4;
/// Keeps the root of two atoms on one point finite.
const TINY: f32 = 1e-30;

/// An image of a sorted atom.
#[derive(Clone, Copy, Default)]
pub struct Partner {
    pub atom: u32,
    pub image: u32,
}

/// An atom of the part of a cluster in hand.
#[derive(Clone, Copy)]
pub struct Member {
    pub atom: u32,
    /// Scaled, from the centre of the members.
    pub offset: [f32; 3],
}

/// Atoms near a cluster, with offsets like its members'.
#[repr(C, align(64))]
pub struct Candidates {
    offsets: [[f32; PADDED]; 3],
    /// The members, by their bits, that each does not pair with.
    barred: [u32; PADDED],
    pub partners: [Partner; PADDED],
    pub len: usize,
}

impl Default for Candidates {
    fn default() -> Self {
        Self { offsets: [[0.0; PADDED]; 3], barred: [0; PADDED], partners: [Partner::default(); PADDED], len: 0 }
    }
}

impl Candidates {
    /// Adds one if it is wanted, without a branch.
    #[inline(always)]
    pub fn offer(&mut self, offset: [f32; 3], barred: u32, partner: Partner, wanted: bool) {
        let at = self.len % CAPACITY;
        for k in 0..3 {
            self.offsets[k][at] = offset[k];
        }
        (self.barred[at], self.partners[at]) = (barred, partner);
        self.len += usize::from(wanted);
    }

    /// Fills the last vector with what is in no range.
    pub fn pad(&mut self) {
        self.offsets[0][self.len..][..MAX_LANES].fill(f32::INFINITY);
    }
}

/// The candidates in range of one member.
#[repr(C, align(64))]
pub struct Hits {
    /// The bits of each squared distance, and then of its guess.
    words: [u32; PADDED],
    /// For each vector of candidates, the hits before it and its lanes that are hits.
    vectors: [[u16; 2]; CAPACITY / MIN_LANES],
    /// Those so close to a face of the nearest images that only integers can tell. They are no hits.
    pub on_face: Vec<usize>,
}

impl Default for Hits {
    fn default() -> Self {
        Self { words: [0; PADDED], vectors: [[0; 2]; CAPACITY / MIN_LANES], on_face: Vec::new() }
    }
}

impl Hits {
    /// Finds the hits of the member of this rank among padded candidates, and returns their number.
    ///
    /// Unless they are `SCREENED`, it takes each candidate for a nearest image that is not barred.
    #[inline(always)]
    pub fn find<S: Simd, const SCREENED: bool>(
        &mut self,
        simd: S,
        layout: &Layout,
        candidates: &Candidates,
        (rank, member): (usize, &Member),
    ) -> usize {
        let (limit, mut found) = (simd.splat(squared_range(layout)), 0);
        let [inner, outer] = [-1.0, 1.0].map(|side: f32| (1.0 + side * layout.face_margin).max(0.0).powi(2));
        self.on_face.clear();
        for vector in 0..candidates.len.min(CAPACITY).div_ceil(S::LANES) {
            let (at, mut apart, mut squared) = (vector * S::LANES, [limit; 3], simd.splat(TINY));
            for k in 0..3 {
                apart[k] = simd.load(&candidates.offsets[k][at..]) - simd.splat(member.offset[k]);
                squared = apart[k].mul_add(apart[k], squared);
            }
            if SCREENED {
                squared = squared.or_else(simd.lacks_bits(&candidates.barred[at..], 1 << rank), limit);
            }
            let mut near = squared.less_than_bits(limit);
            if SCREENED {
                let mut highest = simd.splat(0.0);
                for &[x, y, z] in &layout.normals {
                    let height =
                        apart[2].mul_add(simd.splat(z), apart[1].mul_add(simd.splat(y), apart[0] * simd.splat(x)));
                    highest = highest.max(height * height);
                }
                let inside = highest.less_than_bits(simd.splat(inner));
                let mut on_face = near & !inside & highest.less_than_bits(simd.splat(outer));
                while on_face != 0 {
                    self.on_face.push(at + on_face.trailing_zeros() as usize);
                    on_face &= on_face - 1;
                }
                near &= inside;
            }
            let mut lanes = [0; MAX_LANES];
            squared.store(bytemuck::cast_slice_mut(&mut lanes));
            simd.compress(near, &lanes, &mut self.words[found % CAPACITY..]);
            self.vectors[vector] = [found as u16, near as u16];
            found += near.count_ones() as usize;
        }
        let Guess { offset, slope, bias, .. } = layout.guess;
        for words in self.words.chunks_exact_mut(S::LANES).take(found.div_ceil(S::LANES)) {
            let squared = simd.load(bytemuck::cast_slice(words));
            let shifted = squared.mul_add(squared.inverse_sqrt(), simd.splat(offset));
            let clamped = shifted.max(simd.splat(0.0)).min(simd.splat(1.0));
            clamped.mul_add(simd.splat(slope), simd.splat(bias)).store(bytemuck::cast_slice_mut(words));
        }
        found
    }

    /// The bits of the first hits' guesses.
    pub fn guesses(&self, found: usize) -> &[u32] {
        &self.words[..found]
    }

    /// Which of so many candidates a hit is.
    pub fn candidate(&self, hit: usize, candidates: usize, lanes: usize) -> usize {
        let vectors = &self.vectors[..candidates.div_ceil(lanes)];
        let vector = vectors.partition_point(|&[before, _]| usize::from(before) <= hit) - 1;
        let [before, bits] = vectors[vector];
        let rest = (usize::from(before)..hit).fold(bits, |rest, _| rest & (rest - 1));
        vector * lanes + rest.trailing_zeros() as usize
    }
}

/// Scaled like the offsets.
#[inline(always)]
pub fn squared_range(layout: &Layout) -> f32 {
    (layout.radius * layout.guess.scale).powi(2) as f32
}
