//! Tabulated pair potentials.

use molkern::demo::{SaltWater, salt_water};
use molkern::{Error, LjTable, Precision, Settings, TabulatedPotential, Topology, Want};
use molkern_core::lattice::STEP;
use rand::Rng;

use super::{changed, lennard_jones, sampled, soft_table, switched, with_table};
use crate::compare::{assert_refused, assert_small, distance, magnitude};
use crate::nonbonded::slope;
use crate::rig::{Parts, Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    a_table_of_lj_gives_the_analytic_forces,
    large_table_of_lj_in_water,
    tables_mix_with_lj_among_many_types,
    a_coarse_table_has_the_force_of_its_energy,
    a_pair_below_its_table_is_named,
    a_table_from_zero_takes_all_but_atoms_on_one_point,
    a_table_reaches_the_cutoff_or_ends_at_zero,
    bad_tables_are_refused: Cpu,
];

/// Two uncharged atoms with a table.
fn pair(table: &TabulatedPotential, r: f64) -> System {
    let topology = Topology::builder([0.0; 2]).tabulated([0, 0], table.clone());
    System::new(topology, [[1.0, 2.0, 3.0], [1.0 + r, 2.0, 3.0]], Some(cube(16.0)))
}

/// Compares a system without charges to itself with every pair of types tabulated, at 0.01 Å.
fn compare_with_analytic(target: &Target, system: &System, [plain, tabulated]: [Settings; 2], cutoff: f64) {
    let (system, lj) = (system.with_charges(&vec![0.0; system.atoms()]), system.topology.lj_table());
    for estimates_forces in [false, true] {
        let types = (0..lj.types()).flat_map(|a| (a..lj.types()).map(move |b| [a, b]));
        let tables = types.map(|[a, b]| {
            let table =
                sampled(1.0, cutoff, (100.0 * (cutoff - 1.0)) as usize + 1, lennard_jones(lj.get(a, b).unwrap()));
            let estimated = TabulatedPotential::from_energies(1.0, cutoff, table.energies()).unwrap();
            ([a, b], if estimates_forces { estimated } else { table })
        });
        let twin =
            changed(&system, |topology| tables.fold(topology, |all, (types, table)| all.tabulated(types, table)));
        for precision in [Precision::Fast, Precision::Exact] {
            let [expected, got] = [(&system, plain), (&twin, tabulated)].map(|(system, settings)| {
                let mut rig = Rig::of(Parts::Pairs, target.device(), system, settings.precision(precision));
                rig.run(system, everything()).unwrap()
            });
            let (error, size) = (distance(&got.forces, &expected.forces), magnitude(&expected.forces));
            target.report(format_args!(
                "a table of LJ, {precision:?}, estimated {estimates_forces}: {:.1e}",
                error / size
            ));
            assert_small("forces", error, size, 1e-5);
            assert_small("energy", got.energy.lj_pairs - expected.energy.lj_pairs, expected.energy.lj_pairs, 1e-5);
            assert_small("virial", distance(&got.virial, &expected.virial), magnitude(&expected.virial), 1e-5);
        }
    }
}

fn a_table_of_lj_gives_the_analytic_forces(target: &Target) {
    // No switch applies to a table.
    compare_with_analytic(target, &System::fluid(1, 300, triclinic()), [ewald(CUTOFF), switched()], CUTOFF);
}

fn large_table_of_lj_in_water(target: &Target) {
    let SaltWater { topology, positions, cell, .. } = salt_water(3000).unwrap();
    compare_with_analytic(target, &System { topology, positions, cell: Some(cell) }, [ewald(10.0); 2], 10.0);
}

fn tables_mix_with_lj_among_many_types(target: &Target) {
    let mut rng = seeded(2);
    for (base, types) in [(System::fluid(2, 200, triclinic()), 4), (System::dipoles(2, 60, cube(80.0)), 40)] {
        let wells: Vec<_> = (0..types).map(|kind| (rng.random_range(1.5..2.3), 0.01 * kind as f64)).collect();
        let kinds: Vec<usize> = (0..base.atoms()).map(|_| rng.random_range(0..types)).collect();
        let system = changed(&base, |topology| {
            let topology = topology.lennard_jones(kinds, LjTable::lorentz_berthelot(&wells).unwrap());
            (0..types * types / 3).fold(topology, |topology, index| {
                let (height, start) = (rng.random_range(-3.0..9.0), rng.random_range(0.0..1.9));
                let wave =
                    |r: f64| (height * r.cos() / (1.0 + r), height * (r.sin() + r.cos() / (1.0 + r)) / (1.0 + r));
                let table = sampled(start, CUTOFF + 0.1 * (index % 3) as f64, [2, 30, 700][index % 7 % 3], wave);
                topology.tabulated([0; 2].map(|_| rng.random_range(0..types)), table)
            })
        });
        Rig::of(Parts::Pairs, target.device(), &system, switched()).check(&system, &format!("{types} types"));
    }
}

fn a_coarse_table_has_the_force_of_its_energy(target: &Target) {
    let table = TabulatedPotential::new(1.0, 7.0, [9.0, -1.0, 2.0, 0.5], [7.0, 0.3, -0.8, 0.1]).unwrap();
    let mut rig = Rig::of(Parts::Pairs, target.device(), &pair(&table, 2.0), switched());
    let mut at =
        |r: f64| rig.run(&pair(&table, r), Want::ENERGY).map(|got| (got.energy.total(), got.forces[1][0])).unwrap();
    for r in [1.5, 2.75, 3.25, 4.5, 5.5] {
        assert_small(&format!("r = {r}"), at(r).1 + slope(1.0 / 16.0, |h| at(r + h).0), 7.0, 1e-5);
    }
    for (r, energy, force) in [(1.0, 9.0, 7.0), (3.0 - STEP, -1.0, 0.3), (3.0 + STEP, -1.0, 0.3), (5.0, 2.0, -0.8)] {
        assert_small(&format!("the energy at {r}"), at(r).0 - energy, 9.0, 1e-6);
        assert_small(&format!("the force at {r}"), at(r).1 - force, 7.0, 1e-5);
    }
}

fn a_pair_below_its_table_is_named(target: &Target) {
    let system = with_table(&System::fluid(3, 200, triclinic()));
    let of_type = |kind| (0..200).rfind(|&atom| system.topology.lj_types()[atom] == kind).unwrap();
    let (i, j) = (of_type(1), of_type(3));
    let apart = |r: f64| system.moved(|atom, at| if atom == j { add(system.positions[i], [0.0, r, 0.0]) } else { at });
    for precision in [Precision::Fast, Precision::Exact] {
        let mut rig = Rig::new(target.device(), &system, switched().precision(precision));
        for (r, want) in [(0.99999, Want::FORCES), (0.5, everything()), (0.0, Want::FAST_PART)] {
            let error = rig.run(&apart(r), want).unwrap_err();
            let Error::BelowTable { atoms, distance, start, .. } = error else { panic!("r = {r}: {error}") };
            assert!(atoms == [i.min(j), i.max(j)] && (distance - r).abs() < 1e-9 && start == 1.0, "{error}");
            assert_refused(Err::<(), _>(error), &["tabulated", "starts at 1.0"]);
        }
        rig.run(&apart(1.00001), everything()).unwrap();
        // Pairs that do not interact may come closer.
        let excluded = changed(&apart(0.5), |topology| topology.exclusions([[i, j]]));
        for system in [excluded, changed(&apart(0.5), |topology| topology.fixed([i, j]))] {
            Rig::new(target.device(), &system, switched().precision(precision)).run(&system, everything()).unwrap();
        }
    }
}

fn a_table_from_zero_takes_all_but_atoms_on_one_point(target: &Target) {
    let soft = sampled(0.0, CUTOFF, 200, |r| ((-r * r).exp(), 2.0 * r * (-r * r).exp()));
    let mut rig = Rig::of(Parts::Pairs, target.device(), &pair(&soft, 1.0), switched());
    assert_small("energy", rig.run(&pair(&soft, 2.0 * STEP), everything()).unwrap().energy.total() - 1.0, 1.0, 1e-6);
    assert_refused(rig.run(&pair(&soft, 0.0), everything()), &["0 and 1 clash"]);
}

fn a_table_reaches_the_cutoff_or_ends_at_zero(target: &Target) {
    let cut_short = sampled(1.0, 5.0, 50, |r| (1.0 / r, 1.0 / (r * r)));
    let refusal = Rig::plan(Parts::Pairs, target.device(), &pair(&cut_short, 2.0), switched());
    assert_refused(refusal, &["types [0, 0]", "ends at 5 Å", "cutoff of 6 Å"]);
    let shifted = sampled(1.0, 5.0, 50, |r| (1.0 / r - 0.2, 1.0 / (r * r)));
    let mut rig = Rig::of(Parts::Pairs, target.device(), &pair(&shifted, 2.0), switched());
    assert_small("inside", rig.run(&pair(&shifted, 4.99), everything()).unwrap().forces[1][0] - 0.04016, 0.04, 1e-4);
    for r in [5.001, 5.9] {
        let beyond = rig.check(&pair(&shifted, r), "beyond");
        assert!(beyond.energy.total() == 0.0 && beyond.forces == [[0.0; 3]; 2]);
    }
}

fn bad_tables_are_refused(_: &Target) {
    let good = soft_table();
    let new = |start, end, energies: &[f64], forces: &[f64]| TabulatedPotential::new(start, end, energies, forces);
    for (start, end) in [(-1.0, 6.0), (6.0, 6.0), (6.0, 1.0), (f64::NAN, 6.0), (1.0, f64::INFINITY)] {
        assert_refused(new(start, end, good.energies(), good.forces()), &["tabulated potential", "distances"]);
        assert_refused(TabulatedPotential::from_energies(start, end, good.energies()), &["distances"]);
    }
    assert_refused(new(1.0, 6.0, &[], &[]), &["0 energies"]);
    assert_refused(new(1.0, 6.0, good.energies(), &good.forces()[1..]), &["40 energies and 39 forces"]);
    assert_refused(new(1.0, 6.0, &[1.0, f64::NAN], &[0.0; 2]), &["energy at index 1"]);
    assert_refused(new(1.0, 6.0, &[0.0; 2], &[f64::INFINITY, 0.0]), &["force at index 0"]);
    assert_refused(TabulatedPotential::from_energies(1.0, 6.0, [1.0; 4]), &["4 energies", "needs 5"]);
    for factor in [-1.0, 4.184, 0.1] {
        let forces: Vec<_> = good.forces().iter().map(|force| factor * force).collect();
        assert_refused(new(1.0, 6.0, good.energies(), &forces), &["sign", "unit"]);
    }
    assert_refused(Topology::builder([0.0]).tabulated([0, 1], good).build(), &["types [0, 1]", "has 1"]);
}
