//! Orders one cluster's entries by what they need of the pair kernel, so that most tiles can skip work.

use std::array::from_fn;

use super::tiles::needs;
use super::{CLUSTER, HALF};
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

/// More than all that rounding does to a squared distance in the expanded form, with offsets under 32 Å.
const EXPANSION_ERROR: f32 = 1.0 / 256.0;

/// Tells which slots are within reach of a cluster.
///
/// In a narrow halo it expands (x − a)² to x² − 2a·x + a², which takes half the operations for each atom a.
pub struct Reach<F> {
    is_expanded: bool,
    /// Each atom's offset; or −2a, and a².
    atoms: [[F; 4]; CLUSTER],
    reach2: F,
}

impl<F: Floats> Reach<F> {
    #[inline(always)]
    pub fn new<S: Simd<Floats = F>>(simd: S, atoms: &ClusterAtoms, reach2: f32, wide: bool) -> Self {
        let (factor, reach2) = if wide { (1.0, reach2) } else { (-2.0, reach2 + EXPANSION_ERROR) };
        let mut reach = Self { is_expanded: !wide, atoms: [[simd.splat(0.0); 4]; CLUSTER], reach2: simd.splat(reach2) };
        for i in 0..CLUSTER {
            let [x, y, z] = atoms[i];
            reach.atoms[i] = [
                simd.splat(factor * x),
                simd.splat(factor * y),
                simd.splat(factor * z),
                simd.splat(x * x + y * y + z * z),
            ];
        }
        reach
    }

    /// The lanes that are within reach of each half.
    #[inline(always)]
    pub fn near_halves(&self, [x, y, z]: [F; 3]) -> [u32; 2] {
        let mut nearest = [self.reach2; 2];
        if self.is_expanded {
            let limit = self.reach2 - z.mul_add(z, y.mul_add(y, x * x));
            nearest = [limit; 2];
            for i in 0..CLUSTER {
                let [by_x, by_y, by_z, square] = self.atoms[i];
                nearest[i / HALF] = nearest[i / HALF].min(z.mul_add(by_z, y.mul_add(by_y, x.mul_add(by_x, square))));
            }
            return [nearest[0].less_than_bits(limit), nearest[1].less_than_bits(limit)];
        }
        for i in 0..CLUSTER {
            let [dx, dy, dz] = [x - self.atoms[i][0], y - self.atoms[i][1], z - self.atoms[i][2]];
            nearest[i / HALF] = nearest[i / HALF].min(dz.mul_add(dz, dy.mul_add(dy, dx * dx)));
        }
        [nearest[0].less_than_bits(self.reach2), nearest[1].less_than_bits(self.reach2)]
    }
}

/// The entries of one cluster that need no mask.
pub struct Classes<'a> {
    /// An equal share for each class.
    words: &'a mut [u32],
    ends: [u32; CLASSES.len()],
}

impl<'a> Classes<'a> {
    /// Makes `words` long enough for any cluster of a halo.
    pub fn make_room(words: &mut Vec<u32>, slots: usize) {
        words.resize(words.len().max(CLASSES.len() * (slots + MAX_LANES)), 0);
    }

    #[inline(always)]
    pub fn new(words: &'a mut [u32]) -> Self {
        Self { ends: from_fn(|class| (class * (words.len() / CLASSES.len())) as u32), words }
    }

    /// Takes those lanes of a vector of entries that are near either half. `lj` has those with Lennard-Jones.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, entries: &[u32], near: [u32; 2], lj: u32) {
        let properties = [(needs::FIRST_HALF, near[0]), (needs::SECOND_HALF, near[1]), (needs::LJ, lj)];
        let mut copy = [0; MAX_LANES];
        copy[..S::LANES].copy_from_slice(entries);
        for class in 0..CLASSES.len() {
            let mut lanes = u32::MAX;
            for (need, has) in properties {
                lanes &= if CLASSES[class] & need != 0 { has } else { !has };
            }
            let end = self.ends[class] as usize;
            simd.compress(lanes, &copy, &mut self.words[end..end + S::LANES]);
            self.ends[class] += lanes.count_ones();
        }
    }

    /// The entries of each class, and what they need.
    #[inline(always)]
    pub fn finish(self) -> [(&'a [u32], u8); CLASSES.len()] {
        let (words, share): (&[u32], _) = (&*self.words, self.words.len() / CLASSES.len());
        from_fn(|class| (&words[class * share..self.ends[class] as usize], CLASSES[class]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clusters::halo::FAR_AWAY;
    use crate::simd::{Level, dispatch};

    fn near(level: Level, atoms: &ClusterAtoms, [x, y, z]: [f32; 3], reach2: f32, wide: bool) -> [bool; 2] {
        let halves = dispatch!(level, |simd| {
            Reach::new(simd, atoms, reach2, wide).near_halves([simd.splat(x), simd.splat(y), simd.splat(z)])
        });
        halves.map(|lanes| lanes != 0)
    }

    #[test]
    fn rounding_loses_no_slot_in_the_corners_of_a_narrow_halo() {
        let scatter = |seed: usize| (seed as f32 * 12.9898).sin().abs();
        for (level, trial) in Level::available().flat_map(|level| (0..4000).map(move |trial| (level, trial))) {
            let size = if trial % 2 == 0 { 0.1 } else { 6.0 };
            let [atom, slot] = [0, 3].map(|first| from_fn(|k| 31.99 - size * scatter(6 * trial + first + k)));
            let r2: f32 = (0..3).map(|k| (atom[k] - slot[k]) * (atom[k] - slot[k])).sum();
            let atoms = from_fn(|i| if i == trial / 2 % CLUSTER { atom } else { [-31.0; 3] });
            let expected = [trial / 2 % CLUSTER < HALF, trial / 2 % CLUSTER >= HALF];
            assert_eq!(near(level, &atoms, slot, r2.next_up(), false), expected, "{}", level.name());
            assert_eq!(near(level, &atoms, slot, r2 - 2.0 * EXPANSION_ERROR, false), [false; 2], "{}", level.name());
        }
    }

    #[test]
    fn padding_is_beyond_any_reach() {
        for (level, wide) in Level::available().flat_map(|level| [(level, false), (level, true)]) {
            for reach2 in [100.0, f32::INFINITY] {
                assert_eq!(near(level, &[[30.0; 3]; CLUSTER], [FAR_AWAY, 0.0, 0.0], reach2, wide), [false; 2]);
            }
        }
    }
}
