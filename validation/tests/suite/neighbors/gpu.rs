//! What only the GPU's method can get wrong: its grids, its sort, its limits and its storage.

use molkern::{Boundary, Device, Error, NeighborSettings};
use rand::Rng;

use super::{Batch, SKEWED, all_outputs, assert_same, cubic, periodic};
use crate::compare::assert_refused;
use crate::faults::own_emulator;
use crate::system::{add, scaling, seeded};
use crate::targets::{Target, device_on};

crate::cases![
    slow_pairs_in_exact_and_hashed_grids,
    slow_pairs_among_more_atoms_than_a_block_sorts,
    slow_pairs_of_indices_far_apart,
    slow_pairs_in_long_rows_with_large_shifts,
    pairs_of_a_steady_call_need_no_memory: Emulator,
    large_pairs_among_a_million_skewed_images: Gpu,
    large_pairs_of_a_crowd_match_the_cpu: Gpu,
    large_pairs_past_32_bits_are_refused: Gpu,
];

#[track_caller]
fn check_half(target: &Target, batch: &Batch, cutoff: f64, context: &str) {
    let settings = NeighborSettings::new(cutoff);
    assert!(!batch.check_with(&mut batch.plan(target.device(), &settings), &settings, context).indices.is_empty());
}

/// Open axes are binned only past 256 atoms, and wrap at zero.
fn slow_pairs_in_exact_and_hashed_grids(target: &Target) {
    let rows = SKEWED.map(|row| row.map(|v| 1.8 * v));
    let gas = Batch::gas(1, 400, rows).moved(|_, at| add(at, [-11.0; 3]));
    for axes in [[true; 3], [true, true, false], [false, false, true], [false; 3]] {
        check_half(target, &gas.clone().within(Boundary::new(rows, axes).unwrap()), 3.0, &format!("{axes:?}"));
    }
    check_half(target, &gas.within(periodic(cubic(1e8))), 3.0, "about a corner of the largest cell");
}

/// A sheet that lies within one slab of one column, so that every atom is a candidate of every cluster.
fn slow_pairs_among_more_atoms_than_a_block_sorts(target: &Target) {
    let sheet = Batch::gas(2, 2200, scaling([3.9, 3.9, 0.4])).within(Boundary::OPEN);
    check_half(target, &sheet, 1.0, "a sheet");
}

/// Past 32 indices for each word of its first level, the sort takes a second.
fn slow_pairs_of_indices_far_apart(target: &Target) {
    let mut rng = seeded(3);
    let wire: Vec<_> = (0..43_000).map(|_| [1.0, 1.0, rng.random_range(0.0..9000.0)]).collect();
    compare_with_cpu(target, &Batch::one(wire, Boundary::OPEN), &NeighborSettings::new(1.0), "a wire");
}

/// Rows of several chunks and windows, whose shifts lie on both sides of what a block can pack.
fn slow_pairs_in_long_rows_with_large_shifts(target: &Target) {
    let gas = Batch::gas(8, 40, cubic(3.0)).moved(|atom, at| add(at, [[0.0, 1536.0, -1536.0][atom % 3]; 3]));
    for cutoff in [5.0, 7.0] {
        compare_with_cpu(target, &gas, &all_outputs(cutoff).full(true), &format!("to {cutoff} Å"));
    }
}

fn pairs_of_a_steady_call_need_no_memory(target: &Target) {
    let (emulator, gas) = (own_emulator(target), Batch::gas(4, 60, SKEWED));
    for settings in [all_outputs(4.0), all_outputs(4.0).skin(1.0)] {
        emulator.set_memory_limit(usize::MAX);
        let mut search = gas.plan(&device_on(&emulator), &settings);
        gas.check_with(&mut search, &settings, "the first call");
        emulator.set_memory_limit(0);
        for step in [0.1, 3.0] {
            gas.moved(|_, at| add(at, [step; 3])).check_with(&mut search, &settings, &format!("moved by {step} Å"));
        }
    }
}

fn compare_with_cpu(target: &Target, batch: &Batch, settings: &NeighborSettings, context: &str) {
    let [got, expected] = [target.device(), &Device::cpu()].map(|device| batch.run(&mut batch.plan(device, settings)));
    assert_same(&got.unwrap(), &expected.unwrap(), context);
}

fn large_pairs_among_a_million_skewed_images(target: &Target) {
    let rows = [[0.1, 0.0, 0.0], [0.73, 0.1, 0.0], [-0.31, 1.2, 0.1]];
    compare_with_cpu(target, &Batch::gas(5, 1, rows), &all_outputs(6.0), "one atom");
    compare_with_cpu(target, &Batch::gas(5, 3, rows).excluding([[0, 2]]), &all_outputs(4.0).full(true), "three atoms");
}

fn large_pairs_of_a_crowd_match_the_cpu(target: &Target) {
    // The crowd's indices come in two runs, so the spans that a block sorts must shrink and grow.
    let is_crowded = |atom: usize| (1000..4000).contains(&atom) || atom >= 297_000;
    let gas = Batch::gas(6, 300_000, cubic(200.0));
    let crowd = gas.moved(|atom, at| if is_crowded(atom) { at.map(|v| v / 100.0 - 1.0) } else { at });
    compare_with_cpu(target, &crowd, &NeighborSettings::new(3.0).full(true), "a crowd in a gas");
}

fn large_pairs_past_32_bits_are_refused(target: &Target) {
    let (settings, good) = (NeighborSettings::new(5.0).full(true), Batch::gas(7, 50, SKEWED));
    let mut search = good.plan(target.device(), &settings);
    // The count wraps to 65,536.
    match search.compute(&vec![[1.0; 3]; 65_537], &Boundary::OPEN) {
        Err(Error::OutOfMemory { .. }) => {}
        refused => assert_refused(refused, &["4295032832 pairs"]),
    }
    good.check_with(&mut search, &settings, "after the refusal");
}
