//! Smooth PME, against known lattice sums, direct Ewald, and the same mesh in f64.

use molkern::{COULOMB_CONSTANT, Cell, Switch, Topology};
use molkern_core::vector::{Vector, combine};
use molkern_validation::oracle::Answer;

use crate::compare::{assert_matches, assert_refused, assert_small, distance, magnitude};
use crate::engine::switched;
use crate::rig::{Parts, Rig, check, everything};
use crate::system::*;
use crate::targets::{Kind, Target};

crate::cases![
    a_heap_that_wraps_every_sum_is_noticed,
    full_bins_leave_nothing_behind,
    one_charge_in_a_cube,
    rock_salt_has_its_madelung_constant,
    permuted_grids_match_direct_ewald,
    every_order_on_even_and_odd_grids,
    grids_as_small_as_the_order,
    large_set_of_grid_sizes,
    unusable_grids_are_refused,
    fractional_coordinates_at_zero_and_one,
    excluded_pairs_beyond_the_cutoff_and_across_the_boundary,
    zero_charges_give_zero,
    heaped_huge_and_tiny_charges,
    a_highly_charged_ion_blurs_no_other_charge,
    large_derived_settings_meet_the_tolerance,
];

#[track_caller]
fn check_mesh(target: &Target, system: &System, grid: [usize; 3], order: usize) {
    let mut rig = Rig::of(Parts::Mesh, target.device(), system, ewald(CUTOFF).grid(grid).order(order));
    rig.check(system, &format!("grid {grid:?}, order {order}"));
}

/// A rectangular cell, in which even a coarse, even grid has only one right answer.
fn brick() -> System {
    System::fluid(1, 120, Cell::orthorhombic([31.0, 17.0, 22.0]).unwrap()).rewrapped(&mut seeded(1), 2)
}

fn one_charge_in_a_cube(target: &Target) {
    let system = System::new(Topology::builder([1.0]), [[1.2, -3.4, 5.6]], Some(cube(10.0)));
    let expected = -2.837_297_479 * COULOMB_CONSTANT / 20.0;
    for alpha in [0.4, 0.6, 0.8] {
        let settings = ewald(5.0).alpha(alpha).grid([45; 3]).order(8);
        let answer = Rig::of(Parts::Mesh, target.device(), &system, settings).check(&system, "one charge");
        assert_small(&format!("energy at α {alpha}"), answer.energy.total() - expected, expected, 1e-5);
        let virial = scaling([expected / 3.0; 3]);
        assert_small(&format!("virial at α {alpha}"), distance(&answer.virial, &virial), magnitude(&virial), 1e-4);
    }
}

fn rock_salt_has_its_madelung_constant(target: &Target) {
    let sites: Vec<[usize; 3]> = (0..216).map(|at| [at % 6, at / 6 % 6, at / 36]).collect();
    let charges: Vec<f64> = sites.iter().map(|site| [1.0, -1.0][site.iter().sum::<usize>() % 2]).collect();
    let positions: Vec<Vector> = sites.iter().map(|site| site.map(|index| 2.82 * index as f64)).collect();
    let system = System::new(Topology::builder(charges), positions, Some(cube(6.0 * 2.82)));
    let settings = smooth(Switch::Charmm(SWITCH_START)).grid([45; 3]).order(8);
    let energy = check(target.device(), &system, settings, "rock salt").energy.total();
    assert_small("Madelung constant", -energy * 2.82 / (108.0 * COULOMB_CONSTANT) - 1.747_564_6, 1.747_564_6, 1e-5);
}

fn permuted_grids_match_direct_ewald(target: &Target) {
    let system = System::fluid(2, 100, triclinic());
    let settings = ewald(CUTOFF).alpha(0.2).order(8);
    let mut expected = Answer::new(system.atoms());
    let resolved = settings.resolve(Some(&triclinic())).unwrap();
    expected.add_ewald_terms(system.topology.charges(), &system.positions, &triclinic(), &resolved);
    for grid in [[24, 35, 45], [24, 45, 35], [35, 24, 45], [35, 45, 24], [45, 24, 35], [45, 35, 24]] {
        let mut rig = Rig::of(Parts::Mesh, target.device(), &system, settings.grid(grid));
        assert_matches(&rig.run(&system, everything()).unwrap(), &expected, &format!("{grid:?}"));
    }
}

fn every_order_on_even_and_odd_grids(target: &Target) {
    for order in 4..=8 {
        // Here the waves at which an odd order's modulus is zero carry weight.
        check_mesh(target, &brick(), [24; 3], order);
        check_mesh(target, &System::fluid(3, 120, triclinic()), GRID, order);
    }
}

fn grids_as_small_as_the_order(target: &Target) {
    for (grid, order) in [([5; 3], 5), ([8; 3], 8), ([5, 21, 8], 4), ([8, 8, 27], 7)] {
        check_mesh(target, &brick(), grid, order);
    }
}

fn large_set_of_grid_sizes(target: &Target) {
    let grids = [[4, 6, 7], [9, 10, 12], [14, 16, 49], [64, 50, 81], [125, 32, 98], [28, 128, 70]];
    grids.into_iter().for_each(|grid| check_mesh(target, &brick(), grid, 4));
    for (axis, size) in [(0, 2048), (1, 2048), (2, 2048), (0, 1715), (1, 1250), (2, 2025)] {
        // An f32 transform's rounding grows with the cell's length over its cross-section, so this is no needle.
        let (mut grid, mut lengths) = ([14; 3], [40.0; 3]);
        (grid[axis], lengths[axis]) = (size, size as f64);
        check_mesh(target, &System::dipoles(4, 150, Cell::orthorhombic(lengths).unwrap()), grid, 5);
    }
}

fn unusable_grids_are_refused(target: &Target) {
    let plan = |grid, order| target.device().plan_pme(&[1.0], &cube(20.0), &ewald(CUTOFF).grid(grid).order(order));
    assert_refused(plan([24, 22, 24], 5), &["22", "next valid size is 24"]);
    assert_refused(plan([24, 24, 97], 5), &["97", "next valid size is 98"]);
    assert_refused(plan([4, 24, 24], 5), &["4", "smaller than the order"]);
    assert_refused(plan([24, 0, 24], 4), &["0", "smaller than the order"]);
    assert_refused(plan([2048; 3], 5), &["grid", "limit"]);
    assert_refused(plan([24, 24, usize::MAX], 5), &["grid", "limit"]);
    for order in [0, 3, 9] {
        assert_refused(plan(GRID, order), &["order"]);
    }
    let huge = target.device().plan_pme(&[1.0], &cube(1e5), &molkern::Settings::new(CUTOFF));
    assert_refused(huge, &["grid", "limit"]);
}

fn fractional_coordinates_at_zero_and_one(target: &Target) {
    let edges = [0.0, -0.0, 1.0, -1e-17, -1e-9, 1.0 - 1e-16, 1.0 - 1e-9, -1.0, 0.2, -0.3];
    let fractions = (0..1000).map(|at| [at % 10, at / 10 % 10, at / 100].map(|index| edges[index]));
    for cell in [cube(20.0), triclinic()] {
        let positions: Vec<Vector> = fractions.clone().map(|at| combine(at, &cell.vectors())).collect();
        let system = System::new(random_atoms(&mut seeded(5), 1000), positions, Some(cell));
        check_mesh(target, &system, GRID, 5);
        let mut rig = Rig::of(Parts::Mesh, target.device(), &system, ewald(CUTOFF));
        rig.frame.set(&system.positions, Some(&cell)).unwrap();
        let on_grid: f64 = rig.pme.as_mut().unwrap().grids(&rig.frame).unwrap().density.iter().sum();
        let charges = system.topology.charges().iter();
        assert_small("the grid's sum", on_grid - charges.clone().sum::<f64>(), charges.map(|q| q.abs()).sum(), 1e-6);
    }
}

fn excluded_pairs_beyond_the_cutoff_and_across_the_boundary(target: &Target) {
    // With its only pair excluded, a dipole keeps just the weak pull of its images.
    for r in [1.0, 5.0, 9.0] {
        let positions = [[0.3, 0.3, 0.3], [60.3 - r, 0.3, 0.3]];
        let system = System::new(Topology::builder([1.0, -1.0]).exclusions([[1, 0]]), positions, Some(cube(60.0)));
        let energy = check(target.device(), &system, ewald(CUTOFF), &format!("r = {r}")).energy;
        assert_small(
            "correction",
            energy.exclusion - COULOMB_CONSTANT * libm::erf(0.5 * r) / r,
            energy.exclusion,
            1e-6,
        );
        assert_eq!(energy.direct, 0.0);
    }
}

fn zero_charges_give_zero(target: &Target) {
    let base = System::fluid(6, 100, triclinic());
    let topology = Topology::builder([0.0; 100]).exclusions(base.topology.exclusions().iter().copied());
    let system = System::new(topology, base.positions, base.cell);
    assert!(check(target.device(), &system, system.settings(), "no charges") == Answer::new(100));
}

fn heaped_huge_and_tiny_charges(target: &Target) {
    // A narrow fixed-point grid would wrap under the first two, and round the last away.
    let mut rng = seeded(7);
    let heap: Vec<Vector> = (0..1500).map(|_| in_ball(&mut rng, 0.2)).collect();
    let heap = System::new(Topology::builder(vec![1.0; 1500]), heap, Some(triclinic()));
    let base = System::fluid(7, 100, triclinic());
    let scaled =
        |factor: f64| base.with_charges(&base.topology.charges().iter().map(|q| q * factor).collect::<Vec<_>>());
    for (system, context) in [(heap, "heaped"), (scaled(1000.0), "huge")] {
        Rig::of(Parts::Mesh, target.device(), &system, ewald(CUTOFF)).check_unless_too_large(&system, context);
    }
    let mut rig = Rig::of(Parts::Mesh, target.device(), &base, ewald(CUTOFF));
    for system in [scaled(30.0), scaled(0.01)] {
        rig.set_charges(system.topology.charges()).unwrap();
        rig.check(&system, &format!("charges like {:e}", system.topology.charges()[0]));
    }
}

fn a_highly_charged_ion_blurs_no_other_charge(target: &Target) {
    // A grid of integers takes its unit from the largest charge.
    let base = System::bulk(9, 512);
    let mut charges = base.topology.charges().to_vec();
    charges[100] = 4.5;
    (4..=8).for_each(|order| check_mesh(target, &base.with_charges(&charges), GRID, order));
}

fn large_derived_settings_meet_the_tolerance(target: &Target) {
    let system = System::fluid(8, 300, triclinic());
    let settings = molkern::Settings::new(8.0);
    let tight = Rig::of(Parts::Pairs, target.device(), &system, settings.alpha(0.55).grid(GRID));
    let (mut expected, resolved) = (tight.expected(&system).0, *tight.nonbonded.unwrap().settings());
    expected.add_ewald_terms(system.topology.charges(), &system.positions, &triclinic(), &resolved);
    for tolerance in [1e-3, 1e-4, 1e-5] {
        for order in 4..=8 {
            let mut rig = Rig::new(target.device(), &system, settings.ewald_tolerance(tolerance).order(order));
            let error = distance(&rig.run(&system, everything()).unwrap().forces, &expected.forces);
            assert_small(&format!("order {order}"), error, magnitude(&expected.forces), 5.0 * tolerance);
        }
    }
}

fn a_heap_that_wraps_every_sum_is_noticed(target: &Target) {
    // At order 4, each weight of a charge on a grid point is a multiple of 1/216, and 6912 is 32 times 216.
    let heap = System::new(Topology::builder(vec![0.01; 6912]), vec![[0.0; 3]; 6912], Some(cube(20.0)));
    let mut rig = Rig::of(Parts::Mesh, target.device(), &heap, ewald(CUTOFF).order(4));
    let (got, expected) = (rig.run(&heap, everything()).unwrap(), rig.expected(&heap).0);
    assert_small("reciprocal", got.energy.reciprocal - expected.energy.reciprocal, expected.energy.reciprocal, 1e-3);
}

fn full_bins_leave_nothing_behind(target: &Target) {
    // One brick gets more atoms than its bin holds. Charge that stayed on record would soon pass for a heap.
    let (cell, device) = (cube(60.0), target.own_device(2));
    let system = System::droplet(10, 400, Some(cell)).moved(|_, at| at.map(|along| 0.7 * along + 11.0));
    let charges: Vec<f64> = (0..400).map(|atom| if atom == 0 { 2.0 } else { [0.2, -0.2][atom % 2] }).collect();
    let (system, settings) = (system.with_charges(&charges), ewald(9.0));
    let mut rig = Rig::of(Parts::Mesh, &device, &system, settings);
    let mut by_atom = device.plan_atom_energies(&system.topology, Some(&cell), &switched()).unwrap();
    let first = rig.check(&system, "full bins");
    by_atom.compute(&system.positions, Some(&cell)).unwrap();
    let held = device.memory_in_use();
    for _ in 0..16 {
        assert_eq!(rig.run(&system, everything()).unwrap().forces, first.forces);
        by_atom.compute(&system.positions, Some(&cell)).unwrap();
    }
    // The CPU has no bins, and its threads claim their scratch as they first need it.
    assert!(target.kind == Kind::Cpu || device.memory_in_use() == held, "the grid was widened");
}
