//! 1-4 pairs and the exclusion correction, in f64. Both precisions compute them as `exact` defines them.

use std::f64::consts::FRAC_2_SQRT_PI;

use molkern_core::Want;
use molkern_core::fixed::Ledger;
use molkern_core::nonbonded::listed::{LONG, SERIES, SHORT, smooth_coulomb};
use molkern_core::nonbonded::{NonbondedSpec, PairTerm};
use molkern_core::vector::{dot, sub};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::memory::held;
use crate::reference::breakdown::Source;
use crate::reference::pairs::listed_force;
use crate::simd::{Level, dispatch};
use crate::sums::{ForceChunk, Sums};

/// Atoms per task.
const CHUNK: usize = 512;
const BATCH: usize = 16;

/// [`smooth_coulomb`] with the same bits, in loops that the compiler makes vectors of.
#[inline(always)]
fn smooth_coulombs(alpha: f64, squares: &[f64; BATCH]) -> PairTerm<[f64; BATCH]> {
    let (mut x2, mut values, mut slopes, mut are_short) = ([0.0; BATCH], [0.0; BATCH], [0.0; BATCH], true);
    for at in 0..BATCH {
        x2[at] = alpha * alpha * squares[at];
        are_short &= x2[at] < SHORT.1;
    }
    if !are_short {
        for &coefficient in SERIES[SHORT.0..LONG.0].iter().rev() {
            for at in 0..BATCH {
                slopes[at] = slopes[at] * x2[at] + values[at];
                values[at] = values[at] * x2[at] + if x2[at] < SHORT.1 { 0.0 } else { coefficient };
            }
        }
    }
    for &coefficient in SERIES[..SHORT.0].iter().rev() {
        for at in 0..BATCH {
            (slopes[at], values[at]) = (slopes[at] * x2[at] + values[at], values[at] * x2[at] + coefficient);
        }
    }
    let height = FRAC_2_SQRT_PI * alpha;
    for at in 0..BATCH {
        (slopes[at], values[at]) = (-2.0 * alpha * alpha * height * slopes[at], height * values[at]);
    }
    let mut terms = PairTerm { force_over_r: slopes, energy: values };
    if !are_short {
        for at in (0..BATCH).filter(|&at| x2[at] >= LONG.1) {
            PairTerm { force_over_r: terms.force_over_r[at], energy: terms.energy[at] } =
                smooth_coulomb(alpha, squares[at]);
        }
    }
    terms
}

/// For each chunk of atoms, the listed pairs that touch it. The few pairs that touch two are computed in both.
pub struct Listed(Vec<Vec<u32>>);

impl Listed {
    pub fn new(spec: &NonbondedSpec) -> Self {
        let mut chunks = vec![Vec::new(); spec.atoms().div_ceil(CHUNK)];
        for (pair, atoms) in spec.listed.atoms.iter().enumerate() {
            let [first, second] = atoms.map(|atom| atom as usize / CHUNK);
            chunks[first].push(pair as u32);
            if second != first {
                chunks[second].push(pair as u32);
            }
        }
        chunks.iter_mut().for_each(Vec::shrink_to_fit);
        Self(chunks)
    }

    pub fn add(&self, level: Level, spec: &NonbondedSpec, frame: &Frame, charges: &[f64], sums: &mut Sums) {
        let want = sums.want;
        sums.add_forces(CHUNK, |chunk| dispatch!(level, |_| self.add_chunk(spec, frame, charges, want, chunk)));
    }

    #[inline(always)]
    fn add_chunk(&self, spec: &NonbondedSpec, frame: &Frame, charges: &[f64], want: Want, chunk: &mut ForceChunk) {
        let (share, all) = (spec.listed_share(want.part()), &self.0[chunk.index]);
        let (positions, atoms) = (frame.positions.as_slice(), spec.listed.atoms.as_slice());
        for pairs in all[..all.partition_point(|&pair| (pair as usize) < share.pairs)].chunks(BATCH) {
            let (mut displacements, mut squares) = ([[0.0; 3]; BATCH], [0.0; BATCH]);
            for ((d, r2), &pair) in displacements.iter_mut().zip(&mut squares).zip(pairs) {
                let [i, j] = atoms[pair as usize];
                *d = sub(positions[i as usize], positions[j as usize]);
                *r2 = dot(*d, *d);
                // `nearest_image` makes this test too, but returns through memory.
                if *r2 >= frame.images.unique_below {
                    *d = frame.images.nearest_image(*d);
                    *r2 = dot(*d, *d);
                }
            }
            let smooth = smooth_coulombs(share.alpha, &squares);
            for (at, &pair) in pairs.iter().enumerate() {
                let [i, j] = atoms[pair as usize].map(|atom| atom as usize);
                let totals = (want.has_totals() && i / CHUNK == chunk.index).then_some(&mut chunk.ledger);
                let smooth = PairTerm { force_over_r: smooth.force_over_r[at], energy: smooth.energy[at] };
                let [x, y, z] = listed_force(spec, share, charges, pair as usize, displacements[at], smooth, totals);
                for (atom, force) in [(i, [x, y, z]), (j, [-x, -y, -z])] {
                    if atom / CHUNK == chunk.index {
                        chunk.add(atom % CHUNK, force);
                    }
                }
            }
        }
    }

    /// Adds what the listed pairs with a source give to each atom. Returns the load.
    pub fn add_shares(&self, level: Level, source: Source, frame: &Frame, sums: &mut [[i64; 2]]) -> Vec<Ledger> {
        let chunks = sums.par_chunks_mut(CHUNK).zip(&self.0).enumerate().map(|(index, (sums, pairs))| {
            let mut ledger = Ledger::default();
            dispatch!(level, |_| {
                for &pair in pairs {
                    source.share_listed(pair as usize, &frame.positions, &frame.images, |atom, values| {
                        if atom / CHUNK == index {
                            ledger.add_shares(&mut sums[atom % CHUNK], atom, values);
                        }
                    });
                }
            });
            ledger
        });
        chunks.collect()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(held).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_has_the_bits_of_single_pairs() {
        let edges = [0.0, 0.5f64.next_down(), 0.5, 3f64.next_down(), 3.0, 20.0, 20f64.next_up(), 1e17];
        let rising = |step: f64| std::array::from_fn(|at| step * at as f64);
        for squares in [rising(0.03), rising(0.19), rising(1.7), std::array::from_fn(|at| edges[at % edges.len()])] {
            for alpha in [0.0, 0.29, 1.0] {
                let batch = smooth_coulombs(alpha, &squares);
                for at in 0..BATCH {
                    let single = smooth_coulomb(alpha, squares[at]);
                    let got = [batch.force_over_r[at], batch.energy[at]].map(f64::to_bits);
                    assert_eq!(got, [single.force_over_r, single.energy].map(f64::to_bits), "r² {}", squares[at]);
                }
            }
        }
    }
}
