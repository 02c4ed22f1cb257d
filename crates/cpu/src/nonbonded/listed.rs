//! 1-4 pairs and the exclusion correction, in f64.

use molkern_core::nonbonded::listed::{one_four, smooth_coulomb};
use molkern_core::nonbonded::{NonbondedSpec, PairTerm};
use molkern_core::vector::{dot, sub};

use crate::frame::Frame;
use crate::memory::held;
use crate::simd::{Level, dispatch};
use crate::sums::{ForceChunk, Sums, add_outer_product};

/// Atoms per task.
const CHUNK: usize = 512;
const BATCH: usize = 32;

/// For each chunk of atoms, the listed pairs that touch it. The few pairs that touch two are computed in both.
pub struct Listed(Vec<Vec<u32>>);

#[derive(Default)]
struct ChunkTotals {
    lj_one_four: f64,
    coulomb_one_four: f64,
    exclusion: f64,
    virial: [f64; 6],
}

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
        let virial = sums.want.virial();
        let add = |chunk: &mut ForceChunk| dispatch!(level, |_| self.add_chunk(spec, frame, charges, virial, chunk));
        for part in sums.add_forces(CHUNK, add) {
            sums.totals.energy.lj_one_four += part.lj_one_four;
            sums.totals.energy.coulomb_one_four += part.coulomb_one_four;
            sums.totals.energy.exclusion += part.exclusion;
            sums.add_virial(part.virial);
        }
    }

    #[inline(always)]
    fn add_chunk(
        &self,
        spec: &NonbondedSpec,
        frame: &Frame,
        charges: &[f64],
        virial: bool,
        chunk: &mut ForceChunk,
    ) -> ChunkTotals {
        let (mut totals, alpha) = (ChunkTotals::default(), spec.alpha());
        // Each pair's series is one long chain of operations. Alone in a loop, the chains of a batch overlap.
        for pairs in self.0[chunk.index].chunks(BATCH) {
            let (mut displacements, mut squares) = ([[0.0; 3]; BATCH], [0.0; BATCH]);
            for ((d, r2), &pair) in displacements.iter_mut().zip(&mut squares).zip(pairs) {
                let [i, j] = spec.listed.atoms[pair as usize];
                *d = sub(frame.positions[i as usize], frame.positions[j as usize]);
                if dot(*d, *d) >= frame.images.unique_below {
                    *d = frame.images.nearest_image(*d);
                }
                *r2 = dot(*d, *d);
            }
            let mut smooth_terms = [PairTerm { force_over_r: 0.0, energy: 0.0 }; BATCH];
            for (term, &r2) in smooth_terms.iter_mut().zip(&squares) {
                *term = smooth_coulomb(alpha, r2);
            }
            for (at, &pair) in pairs.iter().enumerate() {
                let [i, j] = spec.listed.atoms[pair as usize].map(|atom| atom as usize);
                let (d, r2, smooth, product) =
                    (displacements[at], squares[at], smooth_terms[at], charges[i] * charges[j]);
                let share = f64::from(i / CHUNK == chunk.index);
                let mut force_over_r = -product * smooth.force_over_r;
                totals.exclusion -= share * product * smooth.energy;
                if let Some(&parameters) = spec.listed.one_four.get(pair as usize) {
                    let [lj, coulomb] = one_four(parameters, product, r2);
                    force_over_r += lj.force_over_r + coulomb.force_over_r;
                    totals.lj_one_four += share * lj.energy;
                    totals.coulomb_one_four += share * coulomb.energy;
                }
                if virial {
                    add_outer_product(&mut totals.virial, share * force_over_r, d, d);
                }
                for (atom, factor) in [(i, force_over_r), (j, -force_over_r)] {
                    if atom / CHUNK == chunk.index {
                        chunk.add(atom % CHUNK, [factor * d[0], factor * d[1], factor * d[2]]);
                    }
                }
            }
        }
        totals
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(held).sum()
    }
}
