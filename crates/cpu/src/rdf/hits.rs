//! The vector part: the guesses for one atom against many.

use molkern_core::rdf::Guess;

use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// The most candidates at a time. They and their hits stay in the first cache.
pub const CAPACITY: usize = 512;
/// Room for a vector that starts at the last candidate.
const PADDED: usize = CAPACITY + MAX_LANES;
/// Keeps the root of two atoms on one point finite.
const TINY: f32 = 1e-30;

static INDICES: [u32; PADDED] = {
    let (mut indices, mut at) = ([0; PADDED], 0);
    while at < PADDED {
        indices[at] = at as u32;
        at += 1;
    }
    indices
};

/// An image of a sorted atom.
#[derive(Clone, Copy, Default)]
pub struct Partner {
    pub atom: u32,
    pub image: u32,
}

/// Atoms near a cluster, with their scaled offsets from its centre.
#[repr(align(64))]
pub struct Candidates {
    pub offsets: [[f32; PADDED]; 3],
    pub partners: [Partner; PADDED],
    pub len: usize,
}

impl Default for Candidates {
    fn default() -> Self {
        Self { offsets: [[0.0; PADDED]; 3], partners: [Partner::default(); PADDED], len: 0 }
    }
}

impl Candidates {
    /// Adds one if it is wanted, without a branch.
    #[inline(always)]
    pub fn offer(&mut self, offset: [f32; 3], partner: Partner, wanted: bool) {
        for k in 0..3 {
            self.offsets[k][self.len] = offset[k];
        }
        self.partners[self.len] = partner;
        self.len += usize::from(wanted);
    }

    /// Fills the last vector with what is in no range.
    pub fn pad(&mut self) {
        self.offsets[0][self.len..][..MAX_LANES].fill(f32::INFINITY);
    }
}

/// The candidates in range of one atom.
#[repr(align(64))]
pub struct Hits {
    /// The bits of each squared distance, and then of its guess.
    words: [u32; PADDED],
    candidates: [u32; PADDED],
}

impl Default for Hits {
    fn default() -> Self {
        Self { words: [0; PADDED], candidates: [0; PADDED] }
    }
}

impl Hits {
    /// Returns the guesses of the padded candidates within a squared distance of `atom`, and their indices.
    #[inline(always)]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        candidates: &Candidates,
        atom: [f32; 3],
        limit: f32,
        guess: &Guess,
    ) -> (&[u32], &[u32]) {
        let mut found = 0;
        for at in (0..candidates.len.min(CAPACITY)).step_by(S::LANES) {
            let mut squared = simd.splat(TINY);
            for k in 0..3 {
                let difference = simd.load(&candidates.offsets[k][at..]) - simd.splat(atom[k]);
                squared = difference.mul_add(difference, squared);
            }
            let (near, mut lanes) = (squared.less_than_bits(simd.splat(limit)), [0.0; MAX_LANES]);
            squared.store(&mut lanes);
            simd.compress(near, bytemuck::cast_slice(&lanes), &mut self.words[found..]);
            simd.compress(near, &INDICES[at..], &mut self.candidates[found..]);
            found += near.count_ones() as usize;
        }
        for at in (0..found).step_by(S::LANES) {
            let words = &mut self.words[at..][..S::LANES];
            let squared = simd.load(bytemuck::cast_slice(words));
            let shifted = squared.mul_add(squared.inverse_sqrt(), simd.splat(guess.offset));
            let clamped = shifted.max(simd.splat(0.0)).min(simd.splat(1.0));
            clamped
                .mul_add(simd.splat(guess.slope), simd.splat(guess.bias))
                .to_bits()
                .store(bytemuck::cast_slice_mut(words));
        }
        (&self.words[..found], &self.candidates[..found])
    }
}
