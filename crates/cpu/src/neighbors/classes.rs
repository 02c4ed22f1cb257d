//! Orders one cluster's entries by what they need of the pair kernel, so that most tiles can skip work.

use std::array::from_fn;

use super::CLUSTER;
use super::tiles::needs;
use crate::simd::{Floats, MAX_LANES, Simd};

/// Neighbours in this order differ in one respect, which keeps the waste small where a tile holds two classes.
const CLASSES: [u8; 6] = [
    needs::LJ | needs::BOTH_HALVES,
    needs::LJ | needs::FIRST_HALF,
    needs::FIRST_HALF,
    needs::BOTH_HALVES,
    needs::SECOND_HALF,
    needs::LJ | needs::SECOND_HALF,
];

/// The offsets of a cluster's atoms. One with fewer than eight repeats its last.
pub type ClusterAtoms = [[f32; 3]; CLUSTER];

/// The lanes that are within reach of each half of a cluster.
#[inline(always)]
pub fn near_halves<S: Simd>(simd: S, atoms: &ClusterAtoms, [x, y, z]: [S::Floats; 3], reach2: S::Floats) -> [u32; 2] {
    let mut nearest = [reach2; 2];
    for i in 0..CLUSTER {
        let [dx, dy, dz] = [x - simd.splat(atoms[i][0]), y - simd.splat(atoms[i][1]), z - simd.splat(atoms[i][2])];
        let half = i / (CLUSTER / 2);
        nearest[half] = nearest[half].min(dz.mul_add(dz, dy.mul_add(dy, dx * dx)));
    }
    [nearest[0].less_than_bits(reach2), nearest[1].less_than_bits(reach2)]
}

/// The entries of one cluster that need no mask.
pub struct Classes<'a> {
    /// An equal share for each class.
    words: &'a mut [u32],
    ends: [usize; CLASSES.len()],
}

impl<'a> Classes<'a> {
    /// Makes `words` long enough for any cluster of a halo.
    pub fn make_room(words: &mut Vec<u32>, slots: usize) {
        words.resize(words.len().max(CLASSES.len() * (slots + MAX_LANES)), 0);
    }

    #[inline(always)]
    pub fn new(words: &'a mut [u32]) -> Self {
        Self { ends: from_fn(|class| class * (words.len() / CLASSES.len())), words }
    }

    /// Takes those `open` lanes of a vector of entries that are near either half. `lj` has those with Lennard-Jones.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, entries: &[u32], open: u32, near: [u32; 2], lj: u32) {
        let properties = [(needs::FIRST_HALF, near[0]), (needs::SECOND_HALF, near[1]), (needs::LJ, lj)];
        let mut copy = [0; MAX_LANES];
        copy[..S::LANES].copy_from_slice(entries);
        for class in 0..CLASSES.len() {
            let mut lanes = open;
            for (need, has) in properties {
                lanes &= if CLASSES[class] & need != 0 { has } else { !has };
            }
            simd.compress(lanes, &copy, &mut self.words[self.ends[class]..self.ends[class] + S::LANES]);
            self.ends[class] += lanes.count_ones() as usize;
        }
    }

    /// The entries of each class, and what they need.
    #[inline(always)]
    pub fn finish(self) -> [(&'a [u32], u8); CLASSES.len()] {
        let (words, share): (&[u32], _) = (&*self.words, self.words.len() / CLASSES.len());
        from_fn(|class| (&words[class * share..self.ends[class]], CLASSES[class]))
    }
}
