//! Systems of many blocks: against the oracle where it can follow, and beyond that a GPU against the CPU.

use molkern::{Boundary, Device, NeighborSettings};
use molkern_core::vector::{Matrix, combine};

use super::{Batch, SKEWED, all_outputs, assert_same, cubic, periodic};
use crate::system::{add, in_ball, of_length, seeded};
use crate::targets::Target;

crate::cases![
    slow_large_pairs_match_the_oracle,
    slow_large_pairs_of_a_crystal_are_all_there,
    large_pairs_of_liquids_match_the_cpu: Gpu,
    large_pairs_of_uneven_systems_match_the_cpu: Gpu,
    large_pairs_of_millions_of_atoms_match_the_cpu: Gpu,
];

/// A skewed cell that gives these atoms the density of water.
fn rows_for(atoms: usize) -> Matrix {
    SKEWED.map(|row| row.map(|v| v * (atoms as f64 / 160.0).cbrt()))
}

fn liquid(atoms: usize) -> Batch {
    Batch::gas(atoms as u64, atoms, rows_for(atoms))
}

/// A ball about a corner of a huge cell, with a few atoms far from it.
fn droplet(atoms: usize) -> Batch {
    let (mut rng, radius) = (seeded(1), (2.4 * atoms as f64).cbrt());
    let positions: Vec<_> =
        (0..atoms).map(|atom| in_ball(&mut rng, if atom % 997 == 0 { 1e6 } else { radius })).collect();
    Batch::one(positions, periodic(cubic(1e5)))
}

fn slow_large_pairs_match_the_oracle(target: &Target) {
    let slab = liquid(5000).within(Boundary::new(rows_for(5000), [true, false, true]).unwrap());
    let batch = Batch::joined([liquid(6000), droplet(5000), slab]).excluding((1..16_000).map(|atom| [atom - 1, atom]));
    let (settings, mut rng) = (all_outputs(6.0).skin(1.0), seeded(2));
    let mut search = batch.plan(target.device(), &settings);
    batch.run(&mut search).unwrap();
    batch.moved(|_, at| add(at, of_length(&mut rng, 0.499))).check_with(&mut search, &settings, "within the skin");
    assert_eq!(search.builds(), 1);
}

fn slow_large_pairs_of_a_crystal_are_all_there(target: &Target) {
    const SIDE: usize = 41;
    let site = |n: usize| [n / SIDE / SIDE, n / SIDE % SIDE, n % SIDE].map(|k| k as f64);
    let crystal = Batch::one((0..SIDE.pow(3)).map(site).collect::<Vec<_>>(), periodic(cubic(SIDE as f64)));
    let pairs = crystal.run(&mut crystal.plan(target.device(), &all_outputs(2.0).full(true))).unwrap().0;
    let keys = pairs.indices.iter().zip(pairs.shifts.as_ref().unwrap());
    assert!(keys.clone().is_sorted_by(|a, b| a < b));
    assert_eq!(pairs.indices.len(), 26 * SIDE.pow(3));
    assert!(pairs.distances.unwrap().iter().all(|distance| (1.0..1.74).contains(distance)));
}

/// Also after a move within the skin, if there is one.
fn compare_with_cpu(target: &Target, batch: &Batch, settings: NeighborSettings, context: &str) {
    let [mut search, mut cpu] = [target.device(), &Device::cpu()].map(|device| batch.plan(device, &settings));
    let mut rng = seeded(3);
    let shaken = (settings.skin > 0.0).then(|| batch.moved(|_, at| add(at, of_length(&mut rng, 0.49 * settings.skin))));
    for batch in std::iter::once(batch).chain(&shaken) {
        assert_same(&batch.run(&mut search).unwrap(), &batch.run(&mut cpu).unwrap(), context);
    }
    assert_eq!(search.builds(), 1, "{context}");
}

fn large_pairs_of_liquids_match_the_cpu(target: &Target) {
    let (atoms, rows) = (96_000, rows_for(96_000));
    compare_with_cpu(target, &liquid(atoms), NeighborSettings::new(10.0), "10 Å");
    let bonded = liquid(atoms).excluding((1..atoms).map(|atom| [atom / 2, atom]));
    compare_with_cpu(target, &bonded, all_outputs(5.0).full(true).skin(1.0), "full, with a skin");
    let jump = |atom: usize| [atom % 3, atom % 5, atom % 7].map(|k| 1000.0 * (k as f64 - 1.0));
    let unwrapped = liquid(atoms).moved(|atom, at| add(at, combine(jump(atom), &rows)));
    compare_with_cpu(target, &unwrapped, all_outputs(5.0), "unwrapped");
    compare_with_cpu(target, &liquid(3000), all_outputs(25.0), "thousands of neighbours");
}

fn large_pairs_of_uneven_systems_match_the_cpu(target: &Target) {
    compare_with_cpu(target, &droplet(100_000), all_outputs(5.0), "a droplet");
    compare_with_cpu(target, &droplet(100_000).within(Boundary::OPEN), all_outputs(5.0).skin(0.5), "an open droplet");
    let boxes = Batch::joined((0..512).map(|n| Batch::gas(n, 192, rows_for(150 + n as usize))));
    compare_with_cpu(target, &boxes, all_outputs(5.0).full(true), "512 systems");
    let sizes = [50_000, 0, 1, 7000, 2, 300].into_iter().cycle().take(12);
    let mixed = Batch::joined(sizes.map(|atoms| Batch::gas(4, atoms, rows_for(atoms.max(1)))));
    compare_with_cpu(target, &mixed, all_outputs(4.0).skin(1.0), "systems of all sizes");
}

fn large_pairs_of_millions_of_atoms_match_the_cpu(target: &Target) {
    for atoms in [1_482_881, 2_097_153] {
        compare_with_cpu(target, &liquid(atoms), NeighborSettings::new(3.0).distances(true), &format!("{atoms} atoms"));
    }
}
