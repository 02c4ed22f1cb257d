//! The `fast` pair kernel. It sums in f32, in an order that the list fixes.

use molkern_core::fixed::TENSOR_ELEMENTS;

use super::tiles::{Cluster, HALF, HaloReader, Pairs, Tile, TileQueue};
use super::{BlockTask, PairSums};
use crate::neighbors::CLUSTER;
use crate::simd::{Floats, Quad, Simd, dispatch};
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
            (false, false) if interactions.slow.is_none() && interactions.spec.tables.is_empty() => {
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
    virial: [F; 6],
}

/// `ENERGY` adds the energies. `WIDE` is for a wide halo; with `ENERGY` it also sums the virial, pair by pair.
#[derive(Clone, Copy)]
struct Kernel<'a, S, const ENERGY: bool, const WIDE: bool, const PLAIN: bool = false>(HaloReader<'a, S, WIDE, PLAIN>);

impl<S: Simd, const ENERGY: bool, const WIDE: bool, const PLAIN: bool> Kernel<'_, S, ENERGY, WIDE, PLAIN> {
    /// Adds the force on each slot of the block's halo to `forces`.
    #[inline(always)]
    fn run(self, task: &BlockTask, forces: &mut [Quad]) -> BlockTotals {
        let (zero, forces) = (self.0.simd.splat(0.0), &mut forces[..self.0.slot_mask + 1]);
        let mut totals = BlockTotals::default();
        for index in 0..task.block.tiles.ends.len() {
            let (cluster, mut tiles) = (self.0.cluster(task.block, index), TileQueue::new::<S>(task.block, index));
            while tiles.len() > 0 {
                let mut sums = ClusterSums { forces: [[zero; 3]; CLUSTER], lj: zero, coulomb: zero, virial: [zero; 6] };
                for _ in 0..tiles.len().min(TILES_PER_FLUSH) {
                    let tile = tiles.pop::<S>();
                    match tile.only_half() {
                        None => self.tile::<CLUSTER>(tile, &cluster, 0, forces, &mut sums),
                        Some(from) => self.tile::<HALF>(tile, &cluster, from, forces, &mut sums),
                    }
                }
                Self::flush(&sums, &mut forces[cluster.slots.clone()], &mut totals);
            }
        }
        totals
    }

    /// Computes a tile for the `N` atoms of the cluster that start at `from`.
    #[inline(always)]
    fn tile<const N: usize>(
        self,
        tile: Tile,
        cluster: &Cluster<S::Floats>,
        from: usize,
        forces: &mut [Quad],
        sums: &mut ClusterSums<S::Floats>,
    ) {
        let (halo, simd) = (self.0, self.0.simd);
        let (zero, cutoff2) = (simd.splat(0.0), simd.splat(halo.interactions.cutoff2));
        let Pairs { d, mut r2, charges } = halo.pairs::<N>(tile, cluster, from);
        let mut inv_r = [zero; N];
        for i in 0..N {
            inv_r[i] = r2[i].inverse_sqrt();
        }
        halo.apply_masks(tile, from, &mut r2);

        let unit = halo.coulomb::<N, ENERGY>(&r2, &inv_r);
        let (mut force_over_r, mut energy) = ([zero; N], zero);
        for i in 0..N {
            let charges = cluster.charge(from + i) * charges;
            force_over_r[i] = charges * unit.force_over_r[i];
            energy = charges.mul_add(unit.energy[i].keep(r2[i].less_than(cutoff2)), energy);
        }
        if ENERGY {
            sums.coulomb = sums.coulomb + energy;
        }
        let mut lj_atoms = cluster.lj_atoms(tile, from, N);
        if lj_atoms != 0 {
            // Indexing by a variable puts an array in memory. With this copy, tiles without Lennard-Jones do not pay.
            let mut pairs = [[zero; 3]; N];
            for i in 0..N {
                pairs[i] = [r2[i], inv_r[i], force_over_r[i]];
            }
            while lj_atoms != 0 {
                let i = lj_atoms.trailing_zeros() as usize % N;
                lj_atoms &= lj_atoms - 1;
                let [r2, inv_r, force_over_r] = &mut pairs[i];
                let term = halo.short_range(tile, cluster, from + i, [*r2, *inv_r]);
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
        simd.scatter_subtract(forces, |lane| tile.entries[lane] as usize & halo.slot_mask, reaction);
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
