//! `exact` gives the scalar reference's bits. `Rig::check` tests that on every system too.

use std::sync::Arc;

use molkern::{Cell, Device, LjTable, NUMERICS_VERSION, Precision, Result, Settings, Topology, Want};
use molkern_core::lattice::STEP;
use molkern_core::vector::Vector;
use molkern_cpu::reference::Reference;
use molkern_validation::oracle::Answer;
use rand::seq::SliceRandom;

use crate::compare::assert_same_bits;
use crate::rig::{Parts, Rig, everything};
use crate::system::*;
use crate::targets::{Kind, Target};

crate::cases![
    exact_ignores_threads_order_and_skin,
    exact_ignores_which_end_of_a_distant_exclusion_comes_first,
    exact_sums_of_32_bits_never_wrap,
    exact_sums_of_equal_forces_never_wrap,
    exact_densities_never_wrap,
    exact_energies_of_any_size,
    exact_atoms_without_lj_may_nearly_touch,
    exact_results_carry_their_version,
];

pub fn reference() -> Device {
    Device::from_backend("reference", Arc::new(Reference))
}

/// The exact plans of a device and of the reference, kept in step.
pub struct Twins {
    device: Rig,
    reference: Rig,
}

impl Twins {
    pub fn plan(parts: Parts, device: &Device, system: &System, settings: Settings) -> Result<Self> {
        let plan = |device| Rig::plan(parts, device, system, settings.precision(Precision::Exact));
        Ok(Self { device: plan(device)?, reference: plan(&reference())? })
    }

    pub fn keep_to(&mut self, part: Want) {
        (self.device.part, self.reference.part) = (part, part);
    }

    /// Asserts that both give the same bits or refuse alike, with and without totals. A device may also fail.
    #[track_caller]
    pub fn check(&mut self, system: &System, context: &str) -> Result<Answer> {
        for rig in [&mut self.device, &mut self.reference] {
            rig.set_charges(system.topology.charges())?;
        }
        let mut compare = |want: Want| match (self.device.run(system, want), self.reference.run(system, want)) {
            (Ok(got), Ok(expected)) => {
                assert_same_bits(&got, &expected, &format!("{context}, {want:?}"));
                Ok(got)
            }
            (Err(error @ (molkern::Error::OutOfMemory { .. } | molkern::Error::Device { .. })), _) => Err(error),
            (got, expected) => {
                assert_eq!(got.as_ref().err(), expected.as_ref().err(), "{context}, {want:?}: exact");
                got
            }
        };
        let _ = compare(Want::FORCES);
        compare(everything())
    }
}

/// Asserts the reference's bits under each thing that must not matter, and returns them.
#[track_caller]
pub fn check_invariance(target: &Target, system: &System, settings: Settings, context: &str) -> Answer {
    let settings = settings.precision(Precision::Exact);
    let expected = Rig::new(&reference(), system, settings).run(system, everything()).unwrap();
    let device = |threads| if target.kind == Kind::Cpu { target.own_device(threads) } else { target.device().clone() };
    let run =
        |threads, system: &System, settings| Rig::new(&device(threads), system, settings).run(system, everything());
    let assert_same = |got: &Answer, how: &str| assert_same_bits(got, &expected, &format!("{context}, {how}"));

    assert_same(&run(1, system, settings).unwrap(), "one thread");
    assert_same(&run(7, system, settings.skin(0.0)).unwrap(), "seven threads and no skin");

    let (mut rng, mut new_index) = (seeded(1), (0..system.atoms()).collect::<Vec<_>>());
    new_index.shuffle(&mut rng);
    let mut got = run(2, &system.renumbered(&new_index), settings).unwrap();
    got.forces = new_index.iter().map(|&new| got.forces[new]).collect();
    assert_same(&got, "two threads and shuffled atoms");

    let mut rig = Rig::new(&device(2), system, settings.skin(1.5));
    rig.run(&system.moved(|_, at| add(at, of_length(&mut rng, 0.05))), Want::FORCES).unwrap();
    assert_same(&rig.run(system, everything()).unwrap(), "a long skin and an older list");
    assert_eq!(rig.builds(), 1, "{context}");
    expected
}

fn exact_ignores_threads_order_and_skin(target: &Target) {
    let [periodic, open] = System::both_kinds(1);
    check_invariance(target, &periodic, periodic.settings(), "periodic");
    check_invariance(target, &periodic.rewrapped(&mut seeded(1), 3), smooth(SWITCHES[2]), "unwrapped");
    check_invariance(target, &open, open.settings(), "open");
    check_invariance(target, &open.transformed(&scaling([9.0; 3])), Settings::new(1e4), "sparse, all pairs");
    let bulk = System::bulk(1, 1500);
    check_invariance(target, &bulk, bulk.settings(), "several blocks");
}

/// In a perfect crystal, many such pairs have two nearest images.
fn exact_ignores_which_end_of_a_distant_exclusion_comes_first(target: &Target) {
    let cell = Cell::from_lengths_and_angles([20.0; 3], [60.0; 3]).unwrap();
    let site = |at: usize| cell.cartesian([at % 4, at / 4 % 4, at / 16].map(|index| index as f64 / 4.0));
    let pairs = (0..64).flat_map(|i| (i + 1..64).map(move |j| [i, j])).step_by(3);
    let topology = random_atoms(&mut seeded(2), 64).exclusions(pairs);
    let system = System::new(topology, (0..64).map(site).collect::<Vec<_>>(), Some(cell));
    check_invariance(target, &system, system.settings(), "crystal");
}

fn charges_at(charges: Vec<f64>, positions: Vec<Vector>) -> System {
    System::new(Topology::builder(charges), positions, None)
}

/// Eight strong charges and a distant crowd of weak ones, so that every force on an atom points the same way.
fn exact_sums_of_32_bits_never_wrap(target: &Target) {
    let mut rng = seeded(3);
    let crowd = scatter(700, None, || add([40.0, 0.0, 0.0], in_ball(&mut rng, 14.0)));
    let strong = (0..8).map(|at: u32| [at % 2, at / 2 % 2, at / 4].map(f64::from));
    let positions: Vec<Vector> = strong.chain(crowd).collect();
    let among_strong = (0..8).flat_map(|i| (i + 1..8).map(move |j| [i, j]));
    // At the smaller scale the chunks and halos are narrow.
    for (scale, cutoff) in [(1.0, 100.0), (0.25, 15.0)] {
        let system = |force: f64| {
            let charge = force * (40.0 * scale) * (40.0 * scale) / (0.1 * molkern::COULOMB_CONSTANT);
            let charges =
                (0..708).map(|atom| if atom < 8 { charge.min(1000.0) } else { 0.1 * (charge / 1000.0).max(1.0) });
            let topology = Topology::builder(charges.collect::<Vec<_>>()).exclusions(among_strong.clone());
            System::new(topology, positions.clone(), None).transformed(&scaling([scale; 3])).snapped()
        };
        let mut rig = Rig::new(target.device(), &system(1.0), Settings::new(cutoff));
        for force in [1.0, 10.0, 20.0, 40.0, 100.0] {
            rig.set_charges(system(force).topology.charges()).unwrap();
            rig.check(&system(force), &format!("scale {scale}, each pair about {force} kcal/mol/Å"));
        }
    }
}

/// The worst case for a bound on squares: each of two strong charges feels the same force from all of a tight crowd.
fn exact_sums_of_equal_forces_never_wrap(target: &Target) {
    let mut rng = seeded(5);
    let crowd = (0..600).map(|_| in_ball(&mut rng, 0.5));
    // A GPU uses its longest chunks only for many atoms.
    let bystanders = if target.kind == Kind::Gpu { 100_000 } else { 3000 };
    let far = (0..bystanders).map(|at| [at % 50, at / 50 % 50, at / 2500].map(|index| 14.0 * f64::from(index + 3)));
    let positions: Vec<Vector> = [[10.0, 0.0, 0.0], [-10.0, 0.0, 0.0]].into_iter().chain(crowd).chain(far).collect();
    let system = |force: f64| {
        let charges = (0..positions.len()).map(|atom| if atom < 2 { 1000.0 } else { force * 1e-7 });
        charges_at(charges.collect(), positions.clone())
    };
    let settings = Settings::new(12.0).coulomb_constant(1e6);
    let mut twins = Twins::plan(Parts::All, target.device(), &system(1.0), settings).unwrap();
    for force in [28.0, 40.0, 56.0, 110.0, 140.0, 200.0, 400.0, 600.0] {
        let got = twins.check(&system(force), &format!("{force} kcal/mol/Å each")).unwrap();
        assert!((got.forces[0][0] / (600.0 * force) - 1.0).abs() < 0.01, "{:?} at {force}", got.forces[0]);
    }
}

/// Densities whose 32-bit sums would all wrap to about zero, so that none looks suspect.
fn exact_densities_never_wrap(target: &Target) {
    let check = |system: &System, settings: Settings, context: &str| {
        Twins::plan(Parts::Mesh, target.device(), system, settings).unwrap().check(system, context)
    };
    let mut rng = seeded(6);
    let heap: Vec<Vector> = (0..6912).map(|_| in_ball(&mut rng, 1e-4)).collect();
    let opposite: Vec<Vector> = heap.iter().map(|&at| add(at, [0.0, 0.0, 20.0 / 27.0 * 13.0])).collect();
    let heaps = |charge: f64| {
        let charges = [vec![charge; heap.len()], vec![-charge; heap.len()]].concat();
        System::new(Topology::builder(charges), [&heap[..], &opposite].concat(), Some(cube(20.0)))
    };
    assert!(check(&heaps(0.01), ewald(CUTOFF).order(4), "heaps across bricks").unwrap().energy.reciprocal > 1e5);
    assert!(check(&heaps(1.0), ewald(CUTOFF).order(4), "heaps that overflow").is_err());

    // A crystal with 32 ions in every cell of the grid.
    let sites =
        (0..8000).map(|at: u32| [at % 20, at / 20 % 20, at / 400]).filter(|site| site.iter().sum::<u32>() % 2 == 0);
    let positions: Vec<Vector> =
        sites.map(|site| add(site.map(|k| 2.0 * f64::from(k)), in_ball(&mut rng, 0.3))).collect();
    let crystal = System::new(Topology::builder(vec![1.0; positions.len()]), positions, Some(cube(40.0)));
    check(&crystal, Settings::new(20.0).alpha(0.08).grid([5; 3]), "an even density").unwrap();
}

/// Sweeps one pair through the limits of the kernels' 32-bit sums, for the force and for each energy.
fn exact_energies_of_any_size(target: &Target) {
    let table = LjTable::lorentz_berthelot(&[(20.0, 400.0)]).unwrap();
    let lj = |r: f64| {
        System::new(Topology::builder([0.0; 2]).lennard_jones([0; 2], table.clone()), [[0.0; 3], [0.0, r, 0.0]], None)
    };
    let mut twins = Twins::plan(Parts::All, target.device(), &lj(20.0), Settings::new(25.0)).unwrap();
    for r in (0..24).map(|step| 16.0 + f64::from(step) / 4.0) {
        twins.check(&lj(r), &format!("r = {r}")).unwrap();
    }
    for r in [0.5, 10.0] {
        let pair = |charge: f64| charges_at(vec![charge, -charge], vec![[0.0; 3], [r, 0.0, 0.0]]);
        let mut rig = Rig::new(target.device(), &pair(1.0), Settings::new(25.0));
        for charge in (0..60).map(|step| 0.1 * 1.13f64.powi(step)) {
            rig.set_charges(&[charge, -charge]).unwrap();
            rig.check(&pair(charge), &format!("charge {charge}, r = {r}"));
        }
    }
}

/// Powers of 1/r overflow here, and backends differ in which pairs they skip Lennard-Jones for.
fn exact_atoms_without_lj_may_nearly_touch(target: &Target) {
    for (steps, charge) in [(1.0, 0.0), (3.0, 1e-5), (200.0, 1e-3)] {
        let system = charges_at(vec![charge; 2], vec![[0.0; 3], [steps * STEP, 0.0, 0.0]]);
        let settings = Settings::new(CUTOFF).switch(SWITCHES[2]);
        let mut twins = Twins::plan(Parts::All, target.device(), &system, settings).unwrap();
        let force = twins.check(&system, &format!("{steps} steps")).unwrap().forces[1][0];
        let expected = molkern::COULOMB_CONSTANT * (charge / (steps * STEP)).powi(2);
        assert!((force - expected).abs() <= 1e-6 * expected, "{force} against {expected}");
    }
}

fn exact_results_carry_their_version(target: &Target) {
    let system = System::fluid(4, 50, triclinic());
    let (device, topology, cell) = (target.device(), &system.topology, system.cell.as_ref());
    let [fast, exact] = [Precision::Fast, Precision::Exact].map(|precision| system.settings().precision(precision));
    for (settings, version) in [(fast, None), (exact, Some(NUMERICS_VERSION))] {
        let result =
            device.plan_energy(topology, cell, &settings).unwrap().compute(&system.positions, cell, Want::FORCES);
        assert_eq!(result.unwrap().numerics_version, version);
    }
    // Mixed plans add up rightly, and promise nothing.
    let mut rig = Rig::new(device, &system, exact);
    rig.nonbonded = Some(device.plan_nonbonded(topology, cell, &fast).unwrap());
    rig.check(&system, "fast pairs and exact PME");
    let (pairs, pme) = (rig.nonbonded.as_mut().unwrap(), rig.pme.as_mut().unwrap());
    assert_eq!(
        rig.sums.enqueue(&rig.frame, [pairs, pme], Want::ENERGY).unwrap().finish().unwrap().numerics_version,
        None
    );
}
