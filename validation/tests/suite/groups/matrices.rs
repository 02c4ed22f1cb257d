//! The values of a matrix.

use molkern::{COULOMB_CONSTANT, Device, Error, Settings, Switch, Topology};
use molkern_validation::oracle::Deviation;

use super::*;
use crate::compare::{ELECTROSTATIC_TOLERANCE, assert_small};
use crate::engine::{changed, switched, switched_without_mesh, with_table};
use crate::system::*;
use crate::targets::Kind;

crate::cases![
    groups_are_symmetric_and_sum_to_the_total,
    large_groups_are_differences_of_plain_runs,
    large_slow_groups_of_net_charge_agree_across_alpha,
    groups_in_more_rows_than_one_batch,
    groups_may_overlap_be_empty_and_leave_atoms_out,
    groups_of_thousands_of_atoms_and_of_one,
    groups_without_a_mesh,
    large_groups_with_every_lj_form,
    groups_in_wide_clusters,
    groups_of_few_atoms,
    groups_of_atoms_in_other_cells_and_on_faces,
    large_groups_match_the_cpu: Gpu,
];

fn groups_are_symmetric_and_sum_to_the_total(target: &Target) {
    let (system, groups) = (with_table(&System::fluid(1, 200, triclinic())), dealt(200, 3));
    let settings = switched().tail_correction(true);
    let got = check_matrix(target, &system, settings, [&groups; 2], "tables and the tail");
    for elements in [&got.lj, &got.electrostatic] {
        assert!((0..9).all(|at| elements[at] == elements[at % 3 * 3 + at / 3]), "{elements:?}");
    }
    let total = plain(target.device(), &system, settings);
    assert_small("lj", upper_sum(&got.lj) - total.lj(), total.lj(), 3e-6);
    assert_small("electrostatic", upper_sum(&got.electrostatic) - total.electrostatic(), total.electrostatic(), 3e-6);

    // Fixed atoms count as any others do.
    let fixed = changed(&system, |topology| topology.fixed(0..150));
    let first = [&groups[..1], &groups[..]];
    let [got, expected] = [(target.device(), &fixed), (&reference(), &system)]
        .map(|(device, system)| matrix(device, system, exact(settings), first).unwrap());
    assert_same_matrix(&got, &expected, "fixed atoms");
}

fn large_groups_are_differences_of_plain_runs(target: &Target) {
    let (system, groups) = (System::fluid(2, 200, triclinic()), dealt(160, 2));
    let settings = switched().tail_correction(true);
    let got = matrix(target.device(), &system, settings, [&groups; 2]).unwrap();
    let [first, second, both] =
        [&groups[0], &groups[1], &groups.concat()].map(|atoms| plain(target.device(), &system.only(atoms), settings));
    for (what, elements, term, scale) in [
        ("lj", &got.lj, Energy::lj as fn(&Energy) -> f64, both.lj()),
        ("electrostatic", &got.electrostatic, Energy::electrostatic, both.reciprocal),
    ] {
        let between = term(&both) - term(&first) - term(&second);
        for (got, expected) in elements.iter().zip([term(&first), between, between, term(&second)]) {
            assert_small(what, got - expected, scale, 3e-6);
        }
    }
}

/// The background between these groups changes by some 20 kcal/mol from one α to the other.
fn large_slow_groups_of_net_charge_agree_across_alpha(target: &Target) {
    let charges: Vec<_> = random_charges(&mut seeded(3), 60).iter().map(|charge| charge + 0.3).collect();
    let (system, groups) = (System::fluid(3, 60, cube(20.0)).with_charges(&charges), dealt(60, 2));
    let settings = [0.42, 0.55].map(|alpha| Settings::new(9.5).alpha(alpha).grid([64; 3]).order(8));
    let [low, high] = settings.map(|settings| matrix(target.device(), &system, settings, [&groups; 2]).unwrap());
    let [first, second] = [0, 1].map(|group| groups[group].iter().map(|&atom| charges[atom]).sum::<f64>());
    assert!(first * second > 30.0);
    for (low, high) in low.electrostatic.iter().zip(&high.electrostatic) {
        assert_small("across α", low - high, 1.0, 2e-3);
    }

    // Two like ions half a diagonal apart form a body-centred lattice, whose energy in a background is known.
    let ions = System::new(Topology::builder([1.0; 2]), [[0.0; 3], [10.0; 3]], Some(cube(20.0)));
    let got = matrix(target.device(), &ions, settings[0], [&dealt(2, 2); 2]).unwrap().electrostatic;
    let [simple, centred] = [2.837_297_479, 3.639_233_450].map(|madelung| -madelung * COULOMB_CONSTANT / 40.0);
    assert_small("an ion alone", got[0] - simple, simple, 1e-5);
    assert_small("both ions", got[1] - 2.0 * (centred - simple), simple, 1e-5);
}

fn groups_in_more_rows_than_one_batch(target: &Target) {
    let system = with_table(&System::fluid(4, 150, triclinic()));
    check_matrix(target, &system, switched(), [&dealt(140, 9), &dealt(150, 4)], "9 rows");
    let field = switched_without_mesh().reaction_field(80.0);
    for rows in [8, 16, 17] {
        check_matrix(target, &system, field, [&dealt(150, rows); 2], &format!("{rows} rows"));
    }
}

fn groups_may_overlap_be_empty_and_leave_atoms_out(target: &Target) {
    let system = with_table(&System::fluid(5, 150, triclinic()));
    // The columns lie inside the first row, across its edge, across the last row, and outside all rows.
    let rows = [(0..50).collect(), Vec::new(), vec![90, 77, 90, 149]];
    let columns = [(10..20).collect(), (40..70).rev().collect(), vec![77, 78, 77], Vec::new(), (100..140).collect()];
    let got = check_matrix(target, &system, switched().tail_correction(true), [&rows, &columns], "odd groups");
    for at in (5..10).chain([3, 13]) {
        assert_eq!([got.lj[at], got.electrostatic[at]], [0.0; 2], "element {at}");
    }
    for groups in [[&rows[..], &[]], [&[], &columns[..]], [&rows[1..2], &columns[3..4]]] {
        match matrix(target.device(), &system, switched(), groups) {
            Ok(got) => assert!(got.lj.iter().chain(&got.electrostatic).all(|&element| element == 0.0), "{got:?}"),
            Err(error) => assert!(groups.iter().any(|all| all.is_empty()) && matches!(error, Error::Invalid { .. })),
        }
    }
}

/// A grid for this cell would be another kernel for the emulators to compile.
fn groups_of_thousands_of_atoms_and_of_one(target: &Target) {
    let system = with_table(&System::bulk(6, 2600));
    let columns: Vec<_> = [(0..2300).collect()].into_iter().chain((2300..2590).map(|atom| vec![atom])).collect();
    let settings = if target.kind == Kind::Emulator {
        switched_without_mesh().reaction_field(80.0)
    } else {
        Settings::new(CUTOFF).switch(SWITCHES[2]).alpha(0.65).grid([45, 45, 49])
    };
    check_matrix(target, &system, settings, [&[(100..2400).collect(), vec![2599]], &columns], "2,600 atoms");
}

fn groups_without_a_mesh(target: &Target) {
    let [periodic, open] = System::both_kinds(7).map(|system| with_table(&system));
    let field = switched_without_mesh().reaction_field(78.3);
    for (system, settings) in
        [(&periodic, field.tail_correction(true)), (&open, field), (&open, switched_without_mesh())]
    {
        let groups = dealt(system.atoms(), 3);
        let got = check_matrix(target, system, settings, [&groups; 2], &format!("{settings:?}"));
        let total = plain(target.device(), system, exact(settings)).electrostatic();
        assert_small("the sum", upper_sum(&got.electrostatic) - total, total, ELECTROSTATIC_TOLERANCE);
    }
}

fn large_groups_with_every_lj_form(target: &Target) {
    let ([periodic, open], groups) = (System::both_kinds(8), [dealt(120, 2), dealt(150, 25)]);
    for settings in SWITCHES.map(smooth).into_iter().chain([ewald(CUTOFF)]) {
        let settings = settings.tail_correction(true);
        check_matrix(target, &periodic, settings, [&groups[0], &groups[1]], &format!("{settings:?}"));
    }
    // The polynomials end before the cutoff.
    let steep = Settings::new(CUTOFF).alpha(0.9).grid([45, 45, 49]);
    check_matrix(target, &periodic, steep, [&groups[0], &groups[1]], "a large α");
    check_matrix(target, &open, Settings::new(f64::INFINITY), [&groups[0], &groups[1]], "no cutoff");
}

fn groups_in_wide_clusters(target: &Target) {
    let system = with_table(&System::dipoles(9, 40, cube(90.0)));
    let settings = Settings::new(4.0 * CUTOFF).switch(Switch::Force(4.0 * SWITCH_START)).reaction_field(2.0);
    check_matrix(target, &system, settings, [&dealt(80, 3), &dealt(80, 5)], "sparse");
}

fn groups_of_few_atoms(target: &Target) {
    for atoms in [0, 1, 2, 31, 32, 33, 63, 64, 65] {
        let (system, context) = (with_table(&System::droplet(10, atoms, None)), format!("{atoms} atoms"));
        check_matrix(target, &system, switched_without_mesh(), [&dealt(atoms, 2), &dealt(atoms, 3)], &context);
        check_atoms(target, &system, switched_without_mesh(), &context);
        let system = with_table(&System::fluid(10, atoms, triclinic()));
        check_matrix(target, &system, switched(), [&dealt(atoms, 1), &dealt(atoms, 3)], &context);
        check_atoms(target, &system, switched(), &context);
    }
}

fn groups_of_atoms_in_other_cells_and_on_faces(target: &Target) {
    let moved = System::fluid(12, 60, triclinic())
        .in_other_cells()
        .map(|system| (system, switched().coulomb_constant(332.0522)));
    for (system, settings) in
        moved.into_iter().chain([(System::on_faces(12), switched_without_mesh().reaction_field(80.0))])
    {
        let (system, atoms) = (with_table(&system), system.atoms());
        check_matrix(target, &system, settings, [&dealt(atoms, 1), &dealt(atoms, 3)], "far away");
        check_atoms(target, &system, settings, "far away");
    }
}

fn large_groups_match_the_cpu(target: &Target) {
    let (system, cpu) = (System::bulk(11, 50_000), Device::cpu());
    let settings = Settings::new(9.0).switch(Switch::Charmm(8.0)).grid([120, 125, 112]).tail_correction(true);
    let columns: Vec<_> = dealt(20_000, 4000).into_iter().chain([(20_000..49_000).collect()]).collect();
    let groups: [&Groups; 2] = [&dealt(45_000, 11), &columns];
    let [fast, got] =
        [settings, exact(settings)].map(|settings| matrix(target.device(), &system, settings, groups).unwrap());
    assert_same_matrix(&got, &matrix(&cpu, &system, exact(settings), groups).unwrap(), "against the CPU");
    let [fast_atoms, atoms] = [settings, exact(settings)].map(|one| per_atom(target.device(), &system, one).unwrap());
    assert_same_atoms(&atoms, &per_atom(&cpu, &system, exact(settings)).unwrap(), "against the CPU");
    for (what, fast, exact) in [
        ("lj", &fast.lj, &got.lj),
        ("electrostatic", &fast.electrostatic, &got.electrostatic),
        ("the atoms' lj", &fast_atoms.lj, &atoms.lj),
        ("potentials", &fast_atoms.potential, &atoms.potential),
    ] {
        let deviation = Deviation::between(what, fast, exact, 0.0, 3e-6);
        assert!(deviation.is_allowed(), "fast against exact: {deviation}");
    }
}
