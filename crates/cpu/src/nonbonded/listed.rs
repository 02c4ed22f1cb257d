//! 1-4 pairs and the exclusion correction, in f64. Both precisions compute them as `exact` defines them.

use molkern_core::Want;
use molkern_core::fixed::Ledger;
use molkern_core::nonbonded::listed::smooth_coulomb;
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
const BATCH: usize = 32;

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
        // Each pair's series is one long chain of operations. Alone in a loop, the chains of a batch overlap.
        for pairs in all[..all.partition_point(|&pair| (pair as usize) < share.pairs)].chunks(BATCH) {
            let (mut displacements, mut squares) = ([[0.0; 3]; BATCH], [0.0; BATCH]);
            for ((d, r2), &pair) in displacements.iter_mut().zip(&mut squares).zip(pairs) {
                let [i, j] = spec.listed.atoms[pair as usize];
                *d = frame.images.nearest_image(sub(frame.positions[i as usize], frame.positions[j as usize]));
                *r2 = dot(*d, *d);
            }
            let mut smooth_terms = [PairTerm { force_over_r: 0.0, energy: 0.0 }; BATCH];
            for (term, &r2) in smooth_terms.iter_mut().zip(&squares) {
                *term = smooth_coulomb(share.alpha, r2);
            }
            for (at, &pair) in pairs.iter().enumerate() {
                let [i, j] = spec.listed.atoms[pair as usize].map(|atom| atom as usize);
                let totals = (want.has_totals() && i / CHUNK == chunk.index).then_some(&mut chunk.ledger);
                let [x, y, z] =
                    listed_force(spec, share, charges, pair as usize, displacements[at], smooth_terms[at], totals);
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
