//! The `exact` pair kernel: [`pair_force`] on vectors.
//!
//! Ordinary pairs are rounded and summed in 32-bit lanes. A tile that could overflow those goes to `pair_force` itself.

use molkern_core::fixed::{Ledger, TENSOR_ELEMENTS, TOTAL_EXTRA_BITS, Term};
use molkern_core::lattice::STEPS_PER_ANGSTROM;
use molkern_core::nonbonded::exact::FORCE_SCALE;
use molkern_core::vector::{Vector, sub};

use super::energy_sum::{EnergySum, SQUARED_ENERGY_LIMIT, TILES_PER_FLUSH, sum_of_lanes};
use super::formulas::inverse_root;
use super::tiles::{Cluster, HaloReader, Pairs, Tile, TileQueue};
use super::{BlockTask, PairSums};
use crate::clusters::halo::position_of;
use crate::clusters::tiles::slot_of;
use crate::clusters::{CLUSTER, HALF};
use crate::reference::pairs::{pair_force, to_force_units};
use crate::simd::{Floats, IntsOf, Simd, WideQuad, dispatch};
use crate::sums::{ForceChunk, Sums};

/// While a lane's squared forces add up to less than this, no 64 of them add up to 2³¹ units.
const SQUARED_FORCE_LIMIT: f32 = 255.0 * FORCE_SCALE * 255.0 * FORCE_SCALE;

pub struct Exact;

impl PairSums for Exact {
    type Force = WideQuad;
    type Totals = Ledger;

    fn compute_block(task: &BlockTask, forces: &mut [WideQuad]) -> Ledger {
        let BlockTask { level, interactions, block, offsets, want, .. } = *task;
        macro_rules! run {
            ($totals:literal, $wide:literal) => {
                dispatch!(level, |simd| {
                    Kernel::<_, $totals, $wide>(HaloReader::new(simd.fused(), interactions, block, offsets))
                        .run(task, forces)
                })
            };
        }
        let (mut ledger, large_pairs) = match (want.has_totals(), block.halo.wide) {
            (false, false) => run!(false, false),
            (false, true) => run!(false, true),
            (true, false) => run!(true, false),
            (true, true) => run!(true, true),
        };
        if want.has_totals() {
            add_virial(task, forces, &mut ledger);
        }
        if !large_pairs.is_empty() {
            dispatch!(level, |_| add_pairs(task, &large_pairs, forces, &mut ledger));
        }
        ledger
    }

    fn add_totals(ledger: &Ledger, sums: &mut Sums) {
        sums.ledger.merge(ledger);
    }

    #[inline(always)]
    fn merge(sum: &mut WideQuad, part: &WideQuad) {
        *sum = std::array::from_fn(|k| sum[k].wrapping_add(part[k]));
    }

    #[inline(always)]
    fn add_force([x, y, z, _]: WideQuad, chunk: &mut ForceChunk, offset: usize) {
        chunk.add_units(offset, to_force_units([x, y, z]));
    }
}

/// Every pair of the block has both ends in the halo, so the virial is one sum of offset ⊗ force, with nothing rounded.
fn add_virial(task: &BlockTask, forces: &[WideQuad], ledger: &mut Ledger) {
    let sorted = task.interactions.sorted;
    task.block.halo.for_each_slot(&sorted.particles, sorted.block_size, task.images, |slot, _, offset| {
        let steps = position_of(&offset).map(|v| (v * STEPS_PER_ANGSTROM) as i64);
        for (total, (row, column)) in ledger.totals.iter_mut().zip(TENSOR_ELEMENTS) {
            *total += i128::from(steps[row]) * i128::from(forces[slot][column]);
        }
    });
}

/// Computes pairs of slots one by one.
#[inline(always)]
fn add_pairs(task: &BlockTask, pairs: &[[u32; 2]], forces: &mut [WideQuad], ledger: &mut Ledger) {
    let (shared, sorted) = (task.interactions, task.interactions.sorted);
    let mut slots: Vec<(usize, Vector)> = Vec::new();
    task.block.halo.for_each_slot(&sorted.particles, sorted.block_size, task.images, |_, place, offset| {
        slots.push((sorted.atoms[place] as usize, position_of(&offset)));
    });
    for pair in pairs {
        let [i, j] = pair.map(|slot| slot as usize);
        let (atoms, d) = ([slots[i].0, slots[j].0], sub(slots[i].1, slots[j].1));
        let force = pair_force(shared.spec, shared.charges, atoms, d, task.want, ledger);
        for axis in 0..3 {
            forces[i][axis] = forces[i][axis].wrapping_add(force[axis]);
            forces[j][axis] = forces[j][axis].wrapping_sub(force[axis]);
        }
    }
}

/// One cluster's sums, lane by lane.
struct ClusterSums<S: Simd> {
    forces: [[IntsOf<S>; 3]; CLUSTER],
    squared_forces: S::Floats,
    lj: EnergySum<S>,
    direct: EnergySum<S>,
}

/// What a block adds to.
struct Outputs<'a> {
    forces: &'a mut [WideQuad],
    /// The slots of the pairs that are left for [`add_pairs`].
    large_pairs: Vec<[u32; 2]>,
}

/// `TOTALS` adds the energies.
#[derive(Clone, Copy)]
struct Kernel<'a, S, const TOTALS: bool, const WIDE: bool>(HaloReader<'a, S, WIDE>);

impl<S: Simd, const TOTALS: bool, const WIDE: bool> Kernel<'_, S, TOTALS, WIDE> {
    /// Adds the force on each slot of the block's halo to `forces`. Returns the energies, and the pairs left out.
    #[inline(always)]
    fn run(self, task: &BlockTask, forces: &mut [WideQuad]) -> (Ledger, Vec<[u32; 2]>) {
        let (simd, zero) = (self.0.simd, self.0.simd.splat_int(0));
        let mut outputs = Outputs { forces: &mut forces[..self.0.slot_mask + 1], large_pairs: Vec::new() };
        let (mut ledger, no_energy) = (Ledger::default(), EnergySum::zero(simd));
        for index in 0..task.block.tiles.ends.len() {
            let (cluster, mut tiles) = (self.0.cluster(task.block, index), TileQueue::new::<S>(task.block, index));
            while tiles.len() > 0 {
                let (forces, squared_forces) = ([[zero; 3]; CLUSTER], simd.splat(0.0));
                let mut sums = ClusterSums { forces, squared_forces, lj: no_energy, direct: no_energy };
                for _ in 0..tiles.len().min(TILES_PER_FLUSH) {
                    let tile = tiles.pop::<S>();
                    match tile.only_half() {
                        None => self.tile::<CLUSTER>(tile, &cluster, 0, &mut outputs, &mut sums),
                        Some(from) => self.tile::<HALF>(tile, &cluster, from, &mut outputs, &mut sums),
                    }
                }
                for (force, lanes) in outputs.forces[cluster.slots.clone()].iter_mut().zip(&sums.forces) {
                    for axis in 0..3 {
                        force[axis] += sum_of_lanes::<S>(lanes[axis]);
                    }
                }
                if TOTALS {
                    for (term, sum) in [(Term::LjPairs, sums.lj), (Term::Direct, sums.direct)] {
                        ledger.totals[term as usize] += i128::from(sum.units()) << TOTAL_EXTRA_BITS;
                    }
                }
            }
        }
        (ledger, outputs.large_pairs)
    }

    /// Computes a tile for the `N` atoms of the cluster that start at `from`.
    #[inline(always)]
    fn tile<const N: usize>(
        self,
        tile: Tile,
        cluster: &Cluster<S::Floats>,
        from: usize,
        outputs: &mut Outputs,
        sums: &mut ClusterSums<S>,
    ) {
        let (halo, simd) = (self.0, self.0.simd);
        let (zero, cutoff2) = (simd.splat(0.0), simd.splat(halo.interactions.cutoff2));
        let Pairs { d, mut r2, charges } = halo.pairs::<N>(tile, cluster, from);
        let inv_r = inverse_root(simd, &r2);
        halo.apply_masks(tile, from, &mut r2);
        let unit = halo.coulomb::<N, TOTALS>(&r2, &inv_r);

        let (mut lj, mut squared_energies, mut lj_sum) = ([zero; N], zero, sums.lj);
        let mut lj_atoms = cluster.lj_atoms(tile, from, N);
        if lj_atoms != 0 {
            // Indexing by a variable puts an array in memory. With this copy, tiles without Lennard-Jones do not pay.
            let mut pairs = [[zero; 3]; N];
            for i in 0..N {
                pairs[i] = [r2[i], inv_r[i], zero];
            }
            while lj_atoms != 0 {
                let i = lj_atoms.trailing_zeros() as usize % N;
                lj_atoms &= lj_atoms - 1;
                let [r2, inv_r, force_over_r] = &mut pairs[i];
                let term = halo.short_range(tile, cluster, from + i, [*r2, *inv_r]);
                *force_over_r = term.force_over_r;
                if TOTALS {
                    let energy = term.energy.keep(r2.less_than(cutoff2));
                    squared_energies = energy.mul_add(energy, squared_energies);
                    lj_sum.add(simd, energy);
                }
            }
            for i in 0..N {
                lj[i] = pairs[i][2];
            }
        }

        let (mut force_over_r, mut squared_forces, mut direct_sum) = ([zero; N], sums.squared_forces, sums.direct);
        for i in 0..N {
            let (charges, counts) = (cluster.charge(from + i) * charges, r2[i].less_than(cutoff2));
            force_over_r[i] = (charges.mul_add(unit.force_over_r[i], lj[i]) * simd.splat(FORCE_SCALE)).keep(counts);
            squared_forces = squared_forces + (force_over_r[i] * force_over_r[i] * r2[i]).keep(counts);
            if TOTALS {
                let energy = (charges * unit.energy[i]).keep(counts);
                squared_energies = energy.mul_add(energy, squared_energies);
                direct_sum.add(simd, energy);
            }
        }
        // NaN fails too.
        let fits = squared_forces.less_than_bits(simd.splat(SQUARED_FORCE_LIMIT))
            & squared_energies.less_than_bits(simd.splat(SQUARED_ENERGY_LIMIT));
        if fits != (1 << S::LANES) - 1 {
            for i in 0..N {
                let lanes = r2[i].less_than_bits(cutoff2);
                set_aside(cluster.slots.start + from + i, lanes, tile.entries, &mut outputs.large_pairs);
            }
            return;
        }

        (sums.squared_forces, sums.lj, sums.direct) = (squared_forces, lj_sum, direct_sum);
        let mut reaction = [simd.splat_int(0); 3];
        for i in 0..N {
            for axis in 0..3 {
                let force = (force_over_r[i] * d[i][axis]).round_to_ints();
                sums.forces[from + i][axis] = sums.forces[from + i][axis] + force;
                reaction[axis] = reaction[axis] + force;
            }
        }
        simd.scatter_subtract_ints(outputs.forces, |lane| tile.entries[lane] as usize & halo.slot_mask, reaction);
    }
}

/// Notes the pairs of a slot with some lanes of a tile.
#[cold]
pub fn set_aside(slot: usize, lanes: u32, entries: &[u32], pairs: &mut Vec<[u32; 2]>) {
    let chosen = entries.iter().enumerate().filter(|(lane, _)| lanes >> lane & 1 != 0);
    pairs.extend(chosen.map(|(_, &entry)| [slot as u32, slot_of(entry) as u32]));
}
