//! The pair kernel: the tiles of one block.
//!
//! A tile's slots are gathered into vectors once, and meet the cluster's atoms one after another. Each step is done for
//! all those atoms before the next begins, so that their long chains of dependent operations overlap.

use molkern_core::fixed::TENSOR_ELEMENTS;
use molkern_core::nonbonded::coulomb::Screening;
use molkern_core::nonbonded::lj::LjForm;

use super::formulas::{coulomb, lennard_jones, squared_distance};
use super::types::LjTypes;
use crate::neighbors::halo::{FAR_AWAY, Offsets};
use crate::neighbors::tiles::needs;
use crate::neighbors::{Block, CLUSTER, SLOT_BITS, Sorted};
use crate::simd::{Floats, Quad, Simd};

const HALF: usize = CLUSTER / 2;
/// A cluster's f32 sums are emptied after this many tiles, so that their rounding does not grow with the cutoff.
const TILES_PER_FLUSH: usize = 256;

/// What is the same for every block.
pub struct Interactions<'a> {
    pub cutoff2: f32,
    pub screening: Option<&'a Screening>,
    pub lj_form: LjForm,
    pub types: &'a LjTypes,
    pub sorted: &'a Sorted,
}

#[derive(Default, Clone, Copy)]
pub struct BlockTotals {
    pub lj: f64,
    pub coulomb: f64,
    pub virial: [f64; 6],
}

/// A block's tables, all of the same length: a power of two.
struct Tables<'a> {
    fine: &'a [Quad],
    coarse: &'a [Quad],
    forces: &'a mut [Quad],
    slot_mask: usize,
}

/// One cluster, with each number repeated across a vector.
struct Cluster<F> {
    fine: [[F; 4]; CLUSTER],
    coarse: [[F; 3]; CLUSTER],
    lj_types: [u16; CLUSTER],
    /// A bit for each atom that has Lennard-Jones.
    lj_atoms: u32,
}

/// One cluster's sums, lane by lane.
struct ClusterSums<F> {
    forces: [[F; 3]; CLUSTER],
    lj: F,
    coulomb: F,
    virial: [F; 6],
}

/// One tile's part of the list.
#[derive(Clone, Copy)]
struct Tile<'a> {
    needs: u8,
    entries: &'a [u32],
    masks: &'a [u32],
}

/// `ENERGY` adds the energies. `WIDE` is for a wide halo; with `ENERGY` it also sums the virial, pair by pair.
#[derive(Clone, Copy)]
pub struct Kernel<'a, S, const ENERGY: bool, const WIDE: bool> {
    pub simd: S,
    pub interactions: &'a Interactions<'a>,
}

impl<S: Simd, const ENERGY: bool, const WIDE: bool> Kernel<'_, S, ENERGY, WIDE> {
    /// Adds the force on each slot of the block's halo to `forces`.
    #[inline(always)]
    pub fn run(self, block: &Block, offsets: &Offsets, forces: &mut [Quad]) -> BlockTotals {
        let (zero, slot_mask) = (self.simd.splat(0.0), block.halo.table_len() - 1);
        let coarse = if WIDE { &offsets.coarse[..slot_mask + 1] } else { &[] };
        let (fine, forces) = (&offsets.fine[..slot_mask + 1], &mut forces[..slot_mask + 1]);
        let mut tables = Tables { fine, coarse, forces, slot_mask };
        let mut totals = BlockTotals::default();
        for index in 0..block.tiles.ends.len() {
            let first = index * CLUSTER;
            let count = CLUSTER.min(block.halo.own_atoms() - first);
            let cluster = self.load_cluster(block, &tables, first, count);
            let (tiles, masks) = block.tiles.of_cluster(index);
            for start in tiles.clone().step_by(TILES_PER_FLUSH) {
                let mut sums = ClusterSums { forces: [[zero; 3]; CLUSTER], lj: zero, coulomb: zero, virial: [zero; 6] };
                let end = tiles.end.min(start + TILES_PER_FLUSH);
                let mut masks = masks.get((start - tiles.start) * S::LANES..).unwrap_or_default();
                let entries = block.tiles.entries[start * S::LANES..end * S::LANES].chunks_exact(S::LANES);
                for (&needs, entries) in block.tiles.needs[start..end].iter().zip(entries) {
                    let tile = Tile { needs, entries, masks };
                    if needs & needs::MASKS != 0 {
                        masks = &masks[S::LANES..];
                    }
                    if needs & needs::BOTH_HALVES == needs::BOTH_HALVES {
                        self.tile::<CLUSTER>(tile, &cluster, 0, &mut tables, &mut sums);
                    } else {
                        let from = if needs & needs::FIRST_HALF != 0 { 0 } else { HALF };
                        self.tile::<HALF>(tile, &cluster, from, &mut tables, &mut sums);
                    }
                }
                Self::flush(&sums, &mut tables.forces[first..first + count], &mut totals);
            }
        }
        totals
    }

    #[inline(always)]
    fn load_cluster(self, block: &Block, tables: &Tables, first: usize, count: usize) -> Cluster<S::Floats> {
        let (simd, sorted, zero) = (self.simd, self.interactions.sorted, self.simd.splat(0.0));
        let mut cluster = Cluster {
            fine: [[simd.splat(-FAR_AWAY), zero, zero, zero]; CLUSTER],
            coarse: [[zero; 3]; CLUSTER],
            lj_types: [0; CLUSTER],
            lj_atoms: 0,
        };
        let lj_types = &sorted.lj_types[block.halo.runs[0].block * sorted.block_size + first..];
        for i in 0..count {
            for k in 0..4 {
                cluster.fine[i][k] = simd.splat(tables.fine[first + i][k]);
                if WIDE && k < 3 {
                    cluster.coarse[i][k] = simd.splat(tables.coarse[first + i][k]);
                }
            }
            cluster.lj_types[i] = lj_types[i];
            cluster.lj_atoms |= u32::from(sorted.has_lj(lj_types[i])) << i;
        }
        cluster
    }

    /// Computes a tile for the `N` atoms of the cluster that start at `from`.
    #[inline(always)]
    fn tile<const N: usize>(
        self,
        tile: Tile,
        cluster: &Cluster<S::Floats>,
        from: usize,
        tables: &mut Tables,
        sums: &mut ClusterSums<S::Floats>,
    ) {
        let (simd, zero, slot_mask) = (self.simd, self.simd.splat(0.0), tables.slot_mask);
        let slot = |lane: usize| tile.entries[lane] as usize & slot_mask;
        let fine = simd.gather(tables.fine, slot);
        let coarse = if WIDE { simd.gather(tables.coarse, slot) } else { [zero; 4] };

        let (mut d, mut r2, mut inv_r) = ([[zero; 3]; N], [zero; N], [zero; N]);
        for i in 0..N {
            for axis in 0..3 {
                d[i][axis] = cluster.fine[from + i][axis] - fine[axis];
                if WIDE {
                    d[i][axis] = d[i][axis] + (cluster.coarse[from + i][axis] - coarse[axis]);
                }
            }
            r2[i] = squared_distance(d[i]);
            inv_r[i] = r2[i].inverse_sqrt();
        }
        if tile.needs & needs::MASKS != 0 {
            for i in 0..N {
                r2[i] = r2[i].or_else(simd.lacks_bits(tile.masks, 1 << (from + i)), simd.splat(f32::INFINITY));
            }
        }

        let cutoff2 = simd.splat(self.interactions.cutoff2);
        let unit = coulomb::<S, N, ENERGY>(simd, self.interactions.screening, &r2, &inv_r);
        let (mut force_over_r, mut energy) = ([zero; N], zero);
        for i in 0..N {
            let charges = cluster.fine[from + i][3] * fine[3];
            force_over_r[i] = charges * unit.force_over_r[i];
            energy = charges.mul_add(unit.energy[i].keep(r2[i].less_than(cutoff2)), energy);
        }
        if ENERGY {
            sums.coulomb = sums.coulomb + energy;
        }
        let mut lj_atoms = cluster.lj_atoms >> from & ((1 << N) - 1);
        if tile.needs & needs::LJ != 0 && lj_atoms != 0 {
            // Indexing by a variable puts an array in memory. With this copy, tiles without Lennard-Jones do not pay.
            let mut pairs = [[zero; 3]; N];
            for i in 0..N {
                pairs[i] = [r2[i], inv_r[i], force_over_r[i]];
            }
            while lj_atoms != 0 {
                let i = lj_atoms.trailing_zeros() as usize % N;
                lj_atoms &= lj_atoms - 1;
                let [r2, inv_r, force_over_r] = &mut pairs[i];
                let coefficients = self.lj_coefficients(tile, cluster.lj_types[from + i]);
                let term = lennard_jones(simd, &self.interactions.lj_form, coefficients, *r2, *inv_r);
                *force_over_r = *force_over_r + term.force_over_r;
                if ENERGY {
                    sums.lj = sums.lj + term.energy.keep(r2.less_than(cutoff2));
                }
            }
            for i in 0..N {
                force_over_r[i] = pairs[i][2];
            }
        }

        // Adding to −0 changes nothing, so the compiler drops the first addition.
        let mut reaction = [simd.splat(-0.0); 3];
        for i in 0..N {
            let force_over_r = force_over_r[i].keep(r2[i].less_than(cutoff2));
            Self::accumulate(force_over_r, d[i], &mut sums.forces[from + i], &mut reaction);
            if WIDE && ENERGY {
                for (element, (row, column)) in TENSOR_ELEMENTS.into_iter().enumerate() {
                    sums.virial[element] = (force_over_r * d[i][row]).mul_add(d[i][column], sums.virial[element]);
                }
            }
        }
        simd.scatter_subtract(tables.forces, slot, reaction);
    }

    #[inline(always)]
    fn lj_coefficients(self, tile: Tile, lj_type: u16) -> [S::Floats; 2] {
        let (simd, types) = (self.simd, self.interactions.types);
        if tile.needs & needs::RARE_TYPE != 0 {
            return simd.gather_pairs(types.row(lj_type), |lane| (tile.entries[lane] >> SLOT_BITS) as usize);
        }
        let [a, b] = types.head(lj_type);
        [simd.permute(a, tile.entries, SLOT_BITS), simd.permute(b, tile.entries, SLOT_BITS)]
    }

    /// Adds the pairs' forces to the sums of both ends.
    #[inline(always)]
    fn accumulate(force_over_r: S::Floats, d: [S::Floats; 3], own: &mut [S::Floats; 3], other: &mut [S::Floats; 3]) {
        for axis in 0..3 {
            (own[axis], other[axis]) = if S::SEPARATE_ADDERS {
                let force = force_over_r * d[axis];
                (own[axis] + force, other[axis] + force)
            } else {
                (force_over_r.mul_add(d[axis], own[axis]), force_over_r.mul_add(d[axis], other[axis]))
            };
        }
    }

    #[inline(always)]
    fn flush(sums: &ClusterSums<S::Floats>, forces: &mut [Quad], totals: &mut BlockTotals) {
        for (force, lanes) in forces.iter_mut().zip(&sums.forces) {
            for axis in 0..3 {
                force[axis] += lanes[axis].sum();
            }
        }
        if ENERGY {
            totals.lj += f64::from(sums.lj.sum());
            totals.coulomb += f64::from(sums.coulomb.sum());
        }
        if WIDE && ENERGY {
            for element in 0..6 {
                totals.virial[element] += f64::from(sums.virial[element].sum());
            }
        }
    }
}
