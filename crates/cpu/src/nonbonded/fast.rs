//! The `fast` pair kernel. It sums in f32, in an order that the list fixes.

use std::hint::black_box;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use molkern_core::fixed::TENSOR_ELEMENTS;

use super::cubic::FACTOR;
use super::formulas::{coulomb, squared_distance};
use super::tiles::{Cluster, HaloReader, Interactions, Tile, TileQueue};
use super::{BlockTask, PairSums};
use crate::clusters::{CLUSTER, HALF};
use crate::simd::{Floats, Mask, Quad, Simd, dispatch};
use crate::sums::{ForceChunk, Sums, add_outer_product};

/// A cluster's f32 sums are emptied after this many tiles, so that their rounding does not grow with the cutoff.
const TILES_PER_FLUSH: usize = 256;

pub struct Fast;

#[derive(Default, Clone, Copy)]
pub struct BlockTotals {
    lj: f64,
    coulomb: f64,
    virial: [f64; 6],
}

impl PairSums for Fast {
    type Force = Quad;
    type Totals = BlockTotals;

    fn compute_block(task: &BlockTask, forces: &mut [Quad]) -> BlockTotals {
        let BlockTask { level, interactions, block, offsets, want, .. } = *task;
        macro_rules! run {
            ($energy:literal, $wide:literal $(, $plain:literal)?) => {
                dispatch!(level, |simd| {
                    let reader = HaloReader::new(simd, interactions, block, offsets);
                    Kernel::<_, $energy, $wide $(, $plain)?>(reader).run(task, forces)
                })
            };
        }
        let mut totals = match (block.halo.wide, want.energy()) {
            // Merely being able to do more would cost the commonest case about 5%.
            (false, false) if interactions.are_plain() => {
                run!(false, false, true)
            }
            (false, false) => run!(false, false),
            (false, true) => run!(true, false),
            (true, _) if !want.has_totals() => run!(false, true),
            (true, _) => run!(true, true),
        };
        // Every pair of the block has both ends in the halo, in the right image. In a wide one this sum would cancel badly.
        if want.virial() && !block.halo.wide {
            let widened = |quad: &Quad| [0, 1, 2].map(|axis| f64::from(quad[axis]));
            for (offset, force) in offsets.fine[..block.halo.members.len()].iter().zip(forces.iter()) {
                add_outer_product(&mut totals.virial, 1.0, widened(offset), widened(force));
            }
        }
        totals
    }

    fn add_totals(totals: &BlockTotals, sums: &mut Sums) {
        sums.totals.energy.lj_pairs += totals.lj;
        sums.totals.energy.direct += totals.coulomb;
        sums.add_virial(totals.virial);
    }

    #[inline(always)]
    fn merge(sum: &mut Quad, part: &Quad) {
        *sum = std::array::from_fn(|k| sum[k] + part[k]);
    }

    #[inline(always)]
    fn add_force([x, y, z, _]: Quad, chunk: &mut ForceChunk, offset: usize) {
        chunk.add(offset, [x.into(), y.into(), z.into()]);
    }
}

/// One cluster's sums, lane by lane.
struct ClusterSums<F> {
    forces: [[F; 3]; CLUSTER],
    lj: F,
    coulomb: F,
    /// With the opposite sign.
    virial: [F; 6],
}

/// What the steps of a tile hand on to each other, by the atom of the cluster.
///
/// It is too much for the registers, and the compiler's own spills copy numbers to and fro. So [`black_box`] pins it in
/// memory, and fences keep the steps apart: each number is written once, and then read as an operand.
struct Rows<F> {
    cluster: Cluster<F>,
    sums: ClusterSums<F>,
    /// From the atom to the tile, which lets a subtraction read the atom from memory.
    d: [[F; 3]; CLUSTER],
    r2: [F; CLUSTER],
    /// The short-range force over r: zeros for a tile that has none, and then that of the last tile that had some.
    short_range: [[F; CLUSTER]; 2],
}

/// `ENERGY` adds the energies. `WIDE` is for a wide halo; with `ENERGY` it also sums the virial, pair by pair.
#[derive(Clone, Copy)]
struct Kernel<'a, S, const ENERGY: bool, const WIDE: bool, const PLAIN: bool = false>(HaloReader<'a, S, WIDE, PLAIN>);

impl<S: Simd, const ENERGY: bool, const WIDE: bool, const PLAIN: bool> Kernel<'_, S, ENERGY, WIDE, PLAIN> {
    /// Adds the force on each slot of the block's halo to `forces`.
    #[inline(always)]
    fn run(self, task: &BlockTask, forces: &mut [Quad]) -> BlockTotals {
        let (zero, forces) = (self.0.simd.splat(0.0), &mut forces[..self.0.slot_mask + 1]);
        let no_sums = || ClusterSums { forces: [[zero; 3]; CLUSTER], lj: zero, coulomb: zero, virial: [zero; 6] };
        let (mut totals, zeros) = (BlockTotals::default(), [zero; CLUSTER]);
        let cluster = self.0.cluster(task.block, 0);
        let mut rows = Rows { cluster, sums: no_sums(), d: [[zero; 3]; CLUSTER], r2: zeros, short_range: [zeros; 2] };
        black_box(&mut rows);
        for index in 0..task.block.tiles.ends.len() {
            self.0.load_cluster(task.block, index, &mut rows.cluster);
            rows.short_range[1] = zeros;
            let mut tiles = TileQueue::new::<S>(task.block, index);
            while tiles.len() > 0 {
                for _ in 0..tiles.len().min(TILES_PER_FLUSH) {
                    let tile = tiles.pop::<S>();
                    match tile.only_half() {
                        None => self.tile::<CLUSTER>(tile, 0, &mut rows, forces),
                        // Knowing that this is a choice of two, the compiler would make it again for every address.
                        Some(from) => self.tile::<HALF>(tile, black_box(from), &mut rows, forces),
                    }
                }
                Self::flush(&rows.sums, &mut forces[rows.cluster.slots.clone()], &mut totals);
                rows.sums = no_sums();
            }
        }
        totals
    }

    /// Computes a tile for the `N` atoms of the cluster that start at `from`.
    #[inline(always)]
    fn tile<const N: usize>(self, tile: Tile, from: usize, rows: &mut Rows<S::Floats>, forces: &mut [Quad]) {
        let charges = self.measure::<N>(tile, from, rows);
        compiler_fence(SeqCst);
        let has_short_range = self.short_range::<N>(tile, from, rows);
        let pulls = self.pulls::<N>(charges, has_short_range, from, rows);
        compiler_fence(SeqCst);
        let total = self.accumulate(pulls, from, rows);
        self.0.simd.scatter_subtract(forces, |lane| tile.entries[lane] as usize & self.0.slot_mask, total);
    }

    /// Sets the displacements and their squares, and returns the tile's charges.
    #[inline(always)]
    fn measure<const N: usize>(self, tile: Tile, from: usize, rows: &mut Rows<S::Floats>) -> S::Floats {
        let (halo, simd) = (self.0, self.0.simd);
        let slot = |lane: usize| tile.entries[lane] as usize & halo.slot_mask;
        let fine = simd.gather(halo.fine, slot);
        let coarse = if WIDE { simd.gather(halo.coarse, slot) } else { fine };
        let (own_fine, own_coarse) = (part::<_, N>(&rows.cluster.fine, from), part::<_, N>(&rows.cluster.coarse, from));
        let mut r2 = [fine[0]; N];
        for i in 0..N {
            for axis in 0..3 {
                let d = fine[axis] - own_fine[i][axis];
                rows.d[i][axis] = if WIDE { d + (coarse[axis] - own_coarse[i][axis]) } else { d };
            }
            r2[i] = squared_distance(rows.d[i]);
        }
        halo.apply_masks(tile, from, &mut r2);
        rows.r2[..N].copy_from_slice(&r2);
        fine[3]
    }

    /// Computes Lennard-Jones or its tables, and returns whether the tile has any.
    #[inline(always)]
    fn short_range<const N: usize>(self, tile: Tile, from: usize, rows: &mut Rows<S::Floats>) -> bool {
        let all = rows.cluster.lj_atoms(tile, from, N);
        let mut atoms = all;
        while atoms != 0 {
            let i = atoms.trailing_zeros() as usize % N;
            atoms &= atoms - 1;
            let (r2, atom) = (rows.r2[i], (from + i) % CLUSTER);
            let term = self.0.short_range(tile, &rows.cluster, atom, [r2, r2.inverse_sqrt()]);
            rows.short_range[1][atom] = term.force_over_r;
            if ENERGY {
                rows.sums.lj = rows.sums.lj + term.energy.keep(self.counts(r2));
            }
        }
        all != 0
    }

    /// Adds Coulomb, and returns the attractive force over r of the pairs that count.
    #[inline(always)]
    fn pulls<const N: usize>(
        self,
        charges: S::Floats,
        has_short_range: bool,
        from: usize,
        rows: &mut Rows<S::Floats>,
    ) -> [S::Floats; N] {
        let (simd, Interactions { cubic, slow, screening, .. }) = (self.0.simd, self.0.interactions);
        let (r2, own) = (part::<_, N>(&rows.r2, 0), part::<_, N>(&rows.cluster.fine, from));
        let (unit, factor) = match *slow {
            Some(split) if !PLAIN => {
                let mut inv_r = *r2;
                for i in 0..N {
                    inv_r[i] = r2[i].inverse_sqrt();
                }
                (coulomb::<S, N, ENERGY>(simd, Some(split), *screening, r2, &inv_r), 1.0)
            }
            _ => (cubic.coulomb::<S, N, ENERGY, PLAIN>(simd, r2), FACTOR),
        };
        if ENERGY {
            let mut energy = simd.splat(0.0);
            for i in 0..N {
                energy = own[i][3].mul_add(unit.energy[i].keep(self.counts(r2[i])), energy);
            }
            rows.sums.coulomb = charges.mul_add(energy, rows.sums.coulomb);
        }
        let short_range = part::<_, N>(&rows.short_range[usize::from(has_short_range)], from);
        let (charges, mut pulls) = (charges * simd.splat(-factor), unit.force_over_r);
        for i in 0..N {
            pulls[i] = (own[i][3] * charges).mul_sub(pulls[i], short_range[i]).keep(self.counts(r2[i]));
        }
        pulls
    }

    /// Adds the forces on the cluster's atoms to their sums, and returns their total in each lane.
    #[inline(always)]
    fn accumulate<const N: usize>(
        self,
        pulls: [S::Floats; N],
        from: usize,
        rows: &mut Rows<S::Floats>,
    ) -> [S::Floats; 3] {
        let ClusterSums { forces, virial, .. } = &mut rows.sums;
        // Adding to −0 changes nothing, so the compiler drops the first addition.
        let (forces, mut total) = (&mut forces[from.min(CLUSTER - N)..][..N], [self.0.simd.splat(-0.0); 3]);
        for i in 0..N {
            let d = rows.d[i];
            for axis in 0..3 {
                total[axis] = pulls[i].mul_add(d[axis], total[axis]);
                forces[i][axis] = pulls[i].mul_add(d[axis], forces[i][axis]);
            }
            if WIDE && ENERGY {
                for (element, (row, column)) in TENSOR_ELEMENTS.into_iter().enumerate() {
                    virial[element] = (pulls[i] * d[row]).mul_add(d[column], virial[element]);
                }
            }
        }
        total
    }

    #[inline(always)]
    fn counts(self, r2: S::Floats) -> Mask<S> {
        r2.less_than(self.0.simd.splat(self.0.interactions.cutoff2))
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
                totals.virial[element] -= f64::from(sums.virial[element].sum());
            }
        }
    }
}

/// The `N` of a cluster's rows that start at `from`.
#[inline(always)]
fn part<T, const N: usize>(rows: &[T; CLUSTER], from: usize) -> &[T; N] {
    rows[from.min(CLUSTER - N)..].first_chunk().expect("that leaves enough")
}
