//! The pair kernel of a breakdown, in both precisions: [`Source::share_pair`] on vectors.

use molkern_core::fixed::Ledger;
use molkern_core::lattice::squared_distance;
use molkern_core::vector::{Vector, sub};

use super::BlockTask;
use super::energy_sum::{EnergySum, SQUARED_ENERGY_LIMIT, TILES_PER_FLUSH};
use super::exact::set_aside;
use super::formulas::inverse_root;
use super::tiles::{Cluster, HaloReader, Pairs, Tile, TileQueue};
use crate::clusters::CLUSTER;
use crate::clusters::halo::position_of;
use crate::reference::breakdown::Source;
use crate::simd::{Floats, MAX_LANES, Simd, dispatch};

/// For each slot of a halo's tables.
pub struct Slots<'a> {
    /// 1 if its atom is in the source, and otherwise 0.
    pub members: &'a [f32],
    /// The Lennard-Jones energy and the potential that it has got.
    pub sums: &'a mut [[i64; 2]],
}

/// Adds what a block's pairs with the source give to its slots, and returns the load.
pub fn share_block(task: &BlockTask, source: Source, slots: &mut Slots) -> Ledger {
    let BlockTask { level, interactions, block, offsets, .. } = *task;
    macro_rules! run {
        ($wide:literal) => {
            dispatch!(level, |simd| {
                Kernel::<_, $wide>(HaloReader::new(simd.fused(), interactions, block, offsets)).run(task, slots)
            })
        };
    }
    let large_pairs = if block.halo.wide { run!(true) } else { run!(false) };
    let (mut ledger, sorted, mut atoms) = (Ledger::default(), interactions.sorted, Vec::<(usize, Vector)>::new());
    if !large_pairs.is_empty() {
        block.halo.for_each_slot(&sorted.particles, sorted.block_size, task.images, |_, place, offset| {
            atoms.push((sorted.atoms[place] as usize, position_of(&offset)));
        });
    }
    for pair in large_pairs.into_iter().map(|pair| pair.map(|slot| slot as usize)) {
        let [(i, from), (j, to)] = pair.map(|slot| atoms[slot]);
        source.share_pair([i, j], squared_distance(sub(from, to).map(|v| v as f32)), |end, values| {
            ledger.add_shares(&mut slots.sums[pair[end]], [i, j][end], values);
        });
    }
    ledger
}

#[derive(Clone, Copy)]
struct Kernel<'a, S, const WIDE: bool>(HaloReader<'a, S, WIDE>);

impl<S: Simd, const WIDE: bool> Kernel<'_, S, WIDE> {
    /// Returns the slots of the pairs that are too large for it.
    #[inline(always)]
    fn run(self, task: &BlockTask, slots: &mut Slots) -> Vec<[u32; 2]> {
        let (simd, mut large_pairs) = (self.0.simd, Vec::new());
        for index in 0..task.block.tiles.ends.len() {
            let (cluster, mut tiles) = (self.0.cluster(task.block, index), TileQueue::new::<S>(task.block, index));
            let mut own = [0.0; CLUSTER];
            own[..cluster.slots.len()].copy_from_slice(&slots.members[cluster.slots.clone()]);
            while tiles.len() > 0 {
                let mut sums = [[EnergySum::zero(simd); 2]; CLUSTER];
                for _ in 0..tiles.len().min(TILES_PER_FLUSH) {
                    self.tile(tiles.pop::<S>(), (&cluster, &own), slots, &mut sums, &mut large_pairs);
                }
                for (slot, [lj, potential]) in slots.sums[cluster.slots.clone()].iter_mut().zip(sums) {
                    *slot = [slot[0].wrapping_add(lj.units()), slot[1].wrapping_add(potential.units())];
                }
            }
        }
        large_pairs
    }

    /// `own` is [`Slots::members`] of the cluster.
    #[inline(always)]
    fn tile(
        self,
        tile: Tile,
        (cluster, own): (&Cluster<S::Floats>, &[f32; CLUSTER]),
        slots: &mut Slots,
        sums: &mut [[EnergySum<S>; 2]; CLUSTER],
        large_pairs: &mut Vec<[u32; 2]>,
    ) {
        let (halo, simd) = (self.0, self.0.simd);
        let (zero, cutoff2) = (simd.splat(0.0), simd.splat(halo.interactions.cutoff2));
        let mut lanes = [0.0; MAX_LANES];
        for lane in 0..S::LANES {
            lanes[lane] = slots.members[tile.entries[lane] as usize & halo.slot_mask];
        }
        let others = simd.load(&lanes);
        let (gives, takes) = (*own != [0.0; CLUSTER], zero.less_than_bits(others) != 0);
        if !(gives || takes) {
            return;
        }

        // A half of the cluster that the tile does not need is out of reach.
        let Pairs { mut r2, charges, .. } = halo.pairs::<CLUSTER>(tile, cluster, 0);
        let inv_r = inverse_root(simd, &r2);
        halo.apply_masks(tile, 0, &mut r2);
        let (mut unit, mut lj) = (halo.coulomb::<CLUSTER, true>(&r2, &inv_r).energy, [zero; CLUSTER]);
        let mut squares = zero;
        for i in 0..CLUSTER {
            unit[i] = unit[i].keep(r2[i].less_than(cutoff2));
            let (given, taken) = (cluster.charge(i) * unit[i], charges * unit[i]);
            squares = squares + given.mul_add(given, taken * taken);
        }
        let (lj_atoms, has_tables) = (cluster.lj_atoms(tile, 0, CLUSTER), !halo.interactions.spec.tables.is_empty());
        let mut rest = lj_atoms;
        while rest != 0 {
            let i = rest.trailing_zeros() as usize % CLUSTER;
            rest &= rest - 1;
            let term = halo.short_range(tile, cluster, i, [r2[i], inv_r[i]]);
            let energy = if has_tables { term.force_over_r.mul_add(zero, term.energy) } else { term.energy };
            lj[i] = energy.keep(r2[i].less_than(cutoff2));
            squares = lj[i].mul_add(lj[i], squares);
        }
        // NaN fails too.
        if squares.less_than_bits(simd.splat(SQUARED_ENERGY_LIMIT)) != (1 << S::LANES) - 1 {
            for i in 0..CLUSTER {
                set_aside(cluster.slots.start + i, r2[i].less_than_bits(cutoff2), tile.entries, large_pairs);
            }
            return;
        }

        if takes {
            for i in 0..CLUSTER {
                if lj_atoms >> i & 1 != 0 {
                    sums[i][0].add(simd, lj[i] * others);
                }
                sums[i][1].add(simd, charges * others * unit[i]);
            }
        }
        if gives {
            let (mut energy, mut potential) = (EnergySum::zero(simd), EnergySum::zero(simd));
            for i in 0..CLUSTER {
                if lj_atoms >> i & 1 != 0 {
                    energy.add(simd, lj[i] * simd.splat(own[i]));
                }
                potential.add(simd, cluster.charge(i) * simd.splat(own[i]) * unit[i]);
            }
            let (energy, potential) = (energy.lane_units(), potential.lane_units());
            for lane in 0..S::LANES {
                let slot = &mut slots.sums[tile.entries[lane] as usize & halo.slot_mask];
                *slot = [slot[0].wrapping_add(energy[lane]), slot[1].wrapping_add(potential[lane])];
            }
        }
    }
}
