//! The pairs that have an appearing or a vanishing atom. They share the list with the others, but not the kernel.
//!
//! There are few of them, so they go one by one through the reference. Only the foreign λ take vectors.

use std::sync::{Mutex, PoisonError};

use molkern_core::alchemy::Weights;
use molkern_core::alchemy::pairs::{SoftPair, shifted_end, shifted_form};
use molkern_core::alchemy::totals::place;
use molkern_core::fixed::{Ledger, add_units};
use molkern_core::lattice::{squared_cutoff, squared_distance};
use molkern_core::tally::Tally;
use molkern_core::vector::{Vector, sub};
use rayon::prelude::*;

use super::energy_sum::{EnergySum, SQUARED_ENERGY_LIMIT};
use super::formulas::{inverse_root, lennard_jones};
use crate::clusters::halo::{Halo, Offsets, position_of};
use crate::clusters::{Block, CLUSTER, List, Sorted};
use crate::frame::Frame;
use crate::reference::pairs::to_force_units;
use crate::reference::perturbed::Perturbed;
use crate::simd::{Floats, Level, MAX_LANES, Simd, dispatch};
use crate::sums::Sums;

/// The perturbed atoms of a halo for which its block gets one more task.
const ATOMS_PER_TASK: usize = 128;
/// Listed pairs per task.
const LISTED_CHUNK: usize = 512;
/// The vectors that one [`EnergySum`] takes.
const VECTORS_PER_SUM: usize = 256;

/// Takes the perturbed atoms out of the ordinary kernels, by putting each infinitely far from all others.
pub fn hide(halo: &Halo, sorted: &Sorted, offsets: &mut Offsets) {
    halo.places(sorted.block_size).enumerate().for_each(|(slot, place)| {
        if sorted.labels[place] != 0 {
            offsets.fine[slot][1] = 1e25 * (slot + 1) as f32;
        }
    });
}

/// What one task adds up.
struct Partial {
    ledger: Ledger,
    tallies: Vec<Tally>,
    forces: Vec<(usize, [i64; 3])>,
}

/// Adds the perturbed pairs of the list, and the scaled 1-4 pairs and exclusions.
pub fn add(level: Level, perturbed: Perturbed, list: &List, frame: &Frame, sums: &mut Sums) {
    // The sums are integers, so tasks may add to them in any order. Keeping each task's own would take much memory.
    let sums = Mutex::new(sums);
    let run = |task: &dyn Fn(&mut Partial)| {
        let tallies = vec![Tally::default(); place::lj(perturbed.states.len())];
        let mut partial = Partial { ledger: Ledger::default(), tallies, forces: Vec::new() };
        task(&mut partial);
        let mut sums = sums.lock().unwrap_or_else(PoisonError::into_inner);
        sums.tallies.iter_mut().zip(&partial.tallies).for_each(|(sum, part)| sum.merge(part));
        let (forces, ledger) = sums.scattered();
        ledger.merge(&partial.ledger);
        partial.forces.into_iter().for_each(|(atom, units)| add_units(&mut forces[atom], units));
    };
    let add_block = |around: Surroundings| {
        (0..around.tasks).into_par_iter().with_max_len(1).for_each(|task| {
            run(&|partial| {
                dispatch!(level, |simd| {
                    let soft_pairs = around.add_clusters(&perturbed, task, level.lanes(), partial);
                    for (partition, pairs) in soft_pairs.iter().enumerate() {
                        add_foreign(simd.fused(), &perturbed, partition, pairs, &mut partial.tallies);
                    }
                })
            });
        });
    };
    let blocks = list.blocks.par_iter().with_max_len(1).filter_map(|block| Surroundings::new(list, block));
    let listed = (0..perturbed.listed_pairs()).into_par_iter().chunks(LISTED_CHUNK);
    rayon::join(
        || blocks.for_each(add_block),
        || listed.for_each(|pairs| run(&|partial| add_listed(&perturbed, &pairs, frame, partial))),
    );
}

fn add_listed(perturbed: &Perturbed, pairs: &[usize], frame: &Frame, partial: &mut Partial) {
    let atoms = (frame.positions.as_slice(), &frame.images);
    for &pair in pairs {
        let ([i, j], force) = perturbed.listed_force(pair, atoms, &mut partial.ledger, &mut partial.tallies);
        for (atom, force) in [(i, force), (j, force.map(|v| -v))] {
            let mut units = [0; 3];
            partial.ledger.add_force(&mut units, atom, force);
            partial.forces.push((atom, units));
        }
    }
}

/// A block with perturbed atoms in its halo.
struct Surroundings<'a> {
    block: &'a Block,
    /// Each slot's atom and exact offset.
    slots: Vec<(usize, Vector)>,
    /// It has room for padding.
    is_perturbed: Vec<bool>,
    /// Among how many its clusters are shared out. A large partition would otherwise keep only a few threads busy.
    tasks: usize,
}

impl<'a> Surroundings<'a> {
    fn new(List { sorted, images, .. }: &List, block: &'a Block) -> Option<Self> {
        let mut count = 0;
        block.halo.places(sorted.block_size).for_each(|place| count += usize::from(sorted.labels[place] != 0));
        (count > 0).then(|| {
            let (len, tasks) = (block.halo.members.len(), count.div_ceil(ATOMS_PER_TASK).min(block.tiles.ends.len()));
            let (mut slots, mut is_perturbed) = (Vec::with_capacity(len), vec![false; len + CLUSTER]);
            block.halo.for_each_slot(&sorted.particles, sorted.block_size, images, |slot, place, offset| {
                slots.push((sorted.atoms[place] as usize, position_of(&offset)));
                is_perturbed[slot] = sorted.labels[place] != 0;
            });
            Self { block, slots, is_perturbed, tasks }
        })
    }

    /// Computes one task's clusters. Returns each partition's pairs for the foreign λ, if there are any.
    #[inline(always)]
    fn add_clusters(
        &self,
        perturbed: &Perturbed,
        task: usize,
        lanes: usize,
        partial: &mut Partial,
    ) -> [Vec<SoftPair>; 2] {
        let (Self { block, slots, is_perturbed, tasks }, cutoff2) =
            (self, squared_cutoff(perturbed.spec.settings.cutoff));
        let (mut forces, mut soft_pairs) = (vec![[0; 3]; slots.len()], [Vec::new(), Vec::new()]);
        for cluster in (task..block.tiles.ends.len()).step_by(*tasks) {
            let (first, count) = (cluster * CLUSTER, CLUSTER.min(block.halo.own_atoms() - cluster * CLUSTER));
            let own = (0..count).fold(0, |bits, i| bits | u32::from(is_perturbed[first + i]) << i);
            for (j, computed) in block.tiles.entries_of(cluster, lanes) {
                let mut chosen = computed & if is_perturbed[j] { (1 << count) - 1 } else { own };
                while chosen != 0 && j < slots.len() {
                    let i = first + chosen.trailing_zeros() as usize;
                    chosen &= chosen - 1;
                    let d = sub(slots[i].1, slots[j].1);
                    if squared_distance([d[0] as f32, d[1] as f32, d[2] as f32]) < cutoff2 {
                        let atoms = [slots[i].0, slots[j].0];
                        let (force, soft) = perturbed.pair_force(atoms, d, &mut partial.ledger, &mut partial.tallies);
                        add_units(&mut forces[i], force);
                        add_units(&mut forces[j], force.map(i64::wrapping_neg));
                        if let Some((partition, pair)) = soft.filter(|_| perturbed.states.len() > 1) {
                            soft_pairs[partition].push(pair);
                        }
                    }
                }
            }
        }
        let touched = slots.iter().zip(forces).filter(|(_, force)| *force != [0; 3]);
        partial.forces.extend(touched.map(|(slot, force)| (slot.0, to_force_units(force))));
        soft_pairs
    }
}

/// [`Perturbed::add_foreign`] for many pairs. A vector with a large energy goes there itself.
#[inline(always)]
fn add_foreign<S: Simd>(simd: S, perturbed: &Perturbed, partition: usize, pairs: &[SoftPair], tallies: &mut [Tally]) {
    let (spec, zero) = (perturbed.spec, simd.splat(0.0));
    let (form, end) = (shifted_form(spec.lj_form), simd.splat(shifted_end(spec)));
    for pairs in pairs.chunks(VECTORS_PER_SUM * S::LANES) {
        // Spare lanes have no potential.
        let mut vectors = vec![
            [[1.0; MAX_LANES], [0.0; MAX_LANES], [0.0; MAX_LANES], [0.0; MAX_LANES]];
            pairs.len().div_ceil(S::LANES)
        ];
        for (at, &SoftPair { r2, coefficients: [a, b], factor }) in pairs.iter().enumerate() {
            let (vector, lane) = (&mut vectors[at / S::LANES], at % S::LANES);
            (vector[0][lane], vector[1][lane], vector[2][lane], vector[3][lane]) = (r2, a, b, factor);
        }
        for (index, state) in perturbed.states.iter().enumerate().skip(1) {
            let (weights, tally, mut sum) = (&state[partition], &mut tallies[place::lj(index)], EnergySum::zero(simd));
            let (weight, shift) = (weights.lj as f32, simd.splat(weights.shift as f32));
            for ([r2, a, b, factor], pairs) in vectors.iter().zip(pairs.chunks(S::LANES)).filter(|_| weight != 0.0) {
                let r2 = simd.load(r2) + shift;
                let [inv_r] = inverse_root(simd, &[r2]);
                let bare = lennard_jones(simd, &form, [simd.load(a), simd.load(b)], r2, inv_r).energy;
                let energy = simd.splat(weight) * (bare.or_else(r2.less_than(end), zero) * simd.load(factor));
                if (energy * energy).less_than_bits(simd.splat(SQUARED_ENERGY_LIMIT)) == (1 << S::LANES) - 1 {
                    sum.add(simd, energy);
                } else {
                    add_one_by_one(perturbed, pairs, weights, tally);
                }
            }
            tally.add_units(sum.units().into());
        }
    }
}

#[cold]
fn add_one_by_one(perturbed: &Perturbed, pairs: &[SoftPair], weights: &Weights, tally: &mut Tally) {
    pairs.iter().for_each(|pair| tally.add(pair.energy(perturbed.spec, weights).into()));
}
