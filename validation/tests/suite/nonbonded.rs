//! Pair forces: their forms, their derivatives, and atoms that come too close.

use molkern::{Error, LennardJones, LjTable, Settings, Switch, Topology, Want};
use molkern_core::lattice::STEP;
use molkern_core::vector::{Vector, dot, norm};
use rand::Rng;

use crate::compare::{FORCE_TOLERANCE, assert_small, magnitude};
use crate::rig::{Parts, Rig, check, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    a_force_switch_may_start_far_below_the_cutoff,
    every_lj_form,
    a_switch_in_an_open_system,
    just_inside_and_outside_the_switch_and_the_cutoff,
    weak_and_strong_screening,
    forces_are_the_gradient_of_the_energy,
    the_virial_is_the_strain_derivative,
    the_net_pair_force_is_zero,
    what_is_asked_for_changes_no_result,
    hundreds_of_lj_types,
    any_share_of_atoms_may_lack_lj,
    the_coulomb_constant_is_settable,
    close_atoms_are_right_or_refused,
    many_huge_forces_never_wrap,
    atoms_on_one_point_are_named,
    excluded_atoms_on_one_point_are_finite,
];

fn argon(positions: impl Into<Vec<Vector>>, cell: Option<molkern::Cell>) -> System {
    let positions = positions.into();
    let table = LjTable::lorentz_berthelot(&[(3.4, 0.238)]).unwrap();
    let topology = Topology::builder(vec![0.0; positions.len()]).lennard_jones(vec![0; positions.len()], table);
    System::new(topology, positions, cell)
}

fn every_form() -> impl Iterator<Item = Settings> {
    SWITCHES.map(smooth).into_iter().chain([ewald(CUTOFF)])
}

/// A derivative at zero, by a stencil of fourth order.
pub fn slope(step: f64, mut function: impl FnMut(f64) -> f64) -> f64 {
    let mut across = |h: f64| function(h) - function(-h);
    (8.0 * across(step) - across(2.0 * step)) / (12.0 * step)
}

fn every_lj_form(target: &Target) {
    let charged = System::fluid(1, 300, triclinic());
    // Without charges, nothing hides the small forces in the switching range.
    let neutral = charged.with_charges(&[0.0; 300]).transformed(&scaling([1.7; 3]));
    for settings in every_form() {
        check(target.device(), &charged, settings, &format!("{settings:?}"));
        check(target.device(), &neutral, settings, &format!("no charges, {settings:?}"));
    }
}

fn a_switch_in_an_open_system(target: &Target) {
    let settings = Settings::new(CUTOFF).switch(Switch::Force(SWITCH_START));
    check(target.device(), &System::droplet(2, 200, None), settings, "open");
}

fn just_inside_and_outside_the_switch_and_the_cutoff(target: &Target) {
    let near = |at: f64| [-1.0 / 64.0, -STEP, 0.0, STEP, 1.0 / 64.0].map(|offset| at + offset);
    let apart = |r: f64| argon([[1.0, 2.0, 3.0], [1.0, 2.0 - r, 3.0]], Some(cube(16.0)));
    for settings in every_form() {
        let mut rig = Rig::of(Parts::Pairs, target.device(), &apart(4.0), settings);
        for r in [near(SWITCH_START), near(5.25), near(CUTOFF)].concat() {
            let answer = rig.check(&apart(r), &format!("r = {r}, {settings:?}"));
            assert!(r < CUTOFF || (answer.energy.total() == 0.0 && answer.forces == [[0.0; 3]; 2]));
        }
    }
}

fn weak_and_strong_screening(target: &Target) {
    let system = System::fluid(3, 200, triclinic());
    // The second is the default, for which a GPU has a formula of its own.
    for alpha in [0.02, 2.6283 / CUTOFF, 1.5] {
        Rig::of(Parts::Pairs, target.device(), &system, ewald(CUTOFF).alpha(alpha))
            .check(&system, &format!("α {alpha}"));
    }
}

/// Systems whose energy is smooth: switched ones, and all pairs of an open one.
fn smooth_systems() -> impl Iterator<Item = (System, Settings)> {
    let periodic = SWITCHES.map(|switch| (System::fluid(4, 150, triclinic()), smooth(switch)));
    periodic.into_iter().chain([(System::droplet(4, 100, None), Settings::new(f64::INFINITY))])
}

// An energy's rounding, about 1e-4 kcal/mol here, over the step limits these two to a part in a thousand.
pub const DIFFERENCE_TOLERANCE: f64 = 1e-3;

fn forces_are_the_gradient_of_the_energy(target: &Target) {
    let mut rng = seeded(5);
    for (system, settings) in smooth_systems() {
        let mut rig = Rig::new(target.device(), &system, settings);
        let forces = rig.run(&system, Want::FORCES).unwrap().forces;
        let typical = magnitude(&forces) / (3.0 * system.atoms() as f64).sqrt();
        let mut worst: f64 = 0.0;
        for moving in [1, 1, 1, 10, system.atoms()] {
            let mut direction = vec![[0.0; 3]; system.atoms()];
            (0..moving).for_each(|_| direction[rng.random_range(0..system.atoms())] = of_length(&mut rng, 1.0));
            let along = |h: f64| system.moved(|atom, at| add(at, direction[atom].map(|v| v * h)));
            let numeric = -slope(0.02, |h| rig.run(&along(h), Want::ENERGY).unwrap().energy.total());
            let analytic: f64 = forces.iter().zip(&direction).map(|(&force, &v)| dot(force, v)).sum();
            let scale = typical * magnitude(&direction);
            assert_small(&format!("{moving} atoms, {settings:?}"), numeric - analytic, scale, DIFFERENCE_TOLERANCE);
            worst = worst.max((numeric - analytic).abs() / scale);
        }
        target.report(format_args!("finite differences: {worst:.1e} of the RMS force"));
    }
}

fn the_virial_is_the_strain_derivative(target: &Target) {
    for (system, settings) in smooth_systems() {
        let mut rig = Rig::new(target.device(), &system, settings);
        let virial = rig.run(&system, Want::VIRIAL).unwrap().virial;
        for (a, b) in [(0, 0), (1, 1), (2, 2), (0, 1), (2, 0), (1, 2)] {
            let numeric = -slope(0.005, |h| {
                let mut strain = scaling([1.0; 3]);
                strain[a][b] += h;
                rig.run(&system.transformed(&strain), Want::ENERGY).unwrap().energy.total()
            });
            let what = format!("element {a}{b}, {settings:?}");
            assert_small(&what, numeric - virial[a][b], magnitude(&virial), DIFFERENCE_TOLERANCE);
        }
    }
}

fn the_net_pair_force_is_zero(target: &Target) {
    for system in System::both_kinds(6) {
        let mut rig = Rig::of(Parts::Pairs, target.device(), &system, system.settings());
        let forces = rig.run(&system, Want::FORCES).unwrap().forces;
        assert_small("net force", norm(forces.iter().copied().fold([0.0; 3], add)), magnitude(&forces), 1e-6);
    }
}

fn what_is_asked_for_changes_no_result(target: &Target) {
    for (system, settings) in smooth_systems().chain(System::both_kinds(7).map(|one| (one.clone(), one.settings()))) {
        let mut rig = Rig::new(target.device(), &system, settings);
        let full = rig.run(&system, everything()).unwrap();
        for want in [Want::FORCES, Want::ENERGY, Want::VIRIAL, Want::FORCES, everything()] {
            let part = rig.run(&system, want).unwrap();
            assert!(part.forces == full.forces, "{want:?}, {settings:?}");
            assert!(!want.energy() || part.energy == full.energy, "{want:?}, {settings:?}");
            assert!(!want.virial() || part.virial == full.virial, "{want:?}, {settings:?}");
        }
    }
}

fn hundreds_of_lj_types(target: &Target) {
    let (base, mut rng) = (System::fluid(8, 300, triclinic()).snapped(), seeded(8));
    for types in [1, 8, 9, 16, 17, 33, 257, 700] {
        // No mixing rule gives this table.
        let entry = |_, _| LennardJones::from_sigma_epsilon(rng.random_range(1.5..2.3), rng.random_range(0.0..2.0));
        let table = LjTable::from_fn(types, entry).unwrap();
        let kinds: Vec<usize> = (0..300).map(|atom| types - 1 - atom * 7 % types).collect();
        let topology = Topology::builder(random_charges(&mut rng, 300)).lennard_jones(kinds, table);
        let system = System::new(topology, base.positions.clone(), base.cell);
        check(target.device(), &system, system.settings(), &format!("{types} types"));
    }
}

fn any_share_of_atoms_may_lack_lj(target: &Target) {
    // Two types have none. The last has it only with the first, so a look at its own entry would not show that.
    let has_lj = |a: usize, b: usize| matches!([a.min(b), a.max(b)], [0, 0 | 3]);
    let table = LjTable::from_fn(4, |a, b| LennardJones::from_sigma_epsilon(2.2, if has_lj(a, b) { 0.4 } else { 0.0 }))
        .unwrap();
    let (base, mut rng) = (System::fluid(9, 200, triclinic()), seeded(9));
    for share in [0.0, 0.3, 0.6, 1.0] {
        let kinds: Vec<usize> =
            (0..200).map(|atom| if rng.random_bool(share) { atom % 2 * 3 } else { 1 + atom % 2 }).collect();
        let topology = Topology::builder(random_charges(&mut rng, 200)).lennard_jones(kinds, table.clone());
        let topology = topology.exclusions(base.topology.exclusions().iter().copied());
        let system = System::new(topology, base.positions.clone(), base.cell);
        Rig::of(Parts::Pairs, target.device(), &system, system.settings())
            .check(&system, &format!("a share of {share}"));
    }
}

fn the_coulomb_constant_is_settable(target: &Target) {
    let two = System::new(Topology::builder([1.0, 1.0]), [[0.0; 3], [4.0, 0.0, 0.0]], None);
    let energy = check(target.device(), &two, two.settings(), "default").energy.total();
    assert_small("the default constant", 4.0 * energy - 332.063_713, 332.0, 1e-6);
    for system in System::both_kinds(9) {
        for constant in [332.0522, 332.0636, 332.0716, 1.0] {
            check(target.device(), &system, system.settings().coulomb_constant(constant), &format!("k = {constant}"));
        }
    }
}

fn close_atoms_are_right_or_refused(target: &Target) {
    for cell in [None, Some(cube(16.0))] {
        let apart = |r: f64| argon([[0.0; 3], [0.0, 0.0, r]], cell);
        let mut rig = Rig::new(target.device(), &apart(3.0), apart(3.0).settings());
        match rig.run(&apart(0.5), Want::FORCES) {
            Ok(answer) => assert_small("force", answer.forces[1][2] - 2.2333e11, 2.2333e11, 1e-4),
            Err(error) => assert!(matches!(error, Error::Clash { atoms: [0, 1], .. }), "{error}"),
        }
        for r in (1..40).map(|step| f64::from(step) / 16.0).chain([STEP, 64.0 * STEP, 1.0 / 256.0]) {
            let computed = rig.check_unless_too_large(&apart(r), &format!("r = {r}"));
            assert!(computed || r < 1.0, "a force of under 3e7 was refused at r = {r}");
            // Without energies, only the force can raise the alarm.
            if let Ok(answer) = rig.run(&apart(r), Want::FORCES) {
                let expected = rig.expected(&apart(r)).0.forces[1][2];
                assert_small(&format!("r = {r}"), answer.forces[1][2] - expected, expected, FORCE_TOLERANCE);
            }
        }
    }
}

fn many_huge_forces_never_wrap(target: &Target) {
    // Each pair fits a sum by itself, but the energy and the virial of all of them may not.
    for spacing in [0.75, 0.875, 1.0, 1.125, 1.25, 1.5, 1.75, 1.875] {
        let site = |at: usize| [at % 8, at / 8 % 8, at / 64].map(|index| index as f64 * spacing);
        let system = argon((0..512).map(site).collect::<Vec<_>>(), None);
        let mut rig = Rig::new(target.device(), &system, system.settings());
        let computed = rig.check_unless_too_large(&system, &format!("spacing {spacing}"));
        assert!(computed || spacing < 1.7, "spacing {spacing} was refused");
    }
}

fn atoms_on_one_point_are_named(target: &Target) {
    for system in System::both_kinds(10) {
        let mut rig = Rig::new(target.device(), &system, system.settings());
        let is_free = |pair: &[usize; 2]| !system.topology.exclusions().contains(pair);
        let ordinary = [[17, 140], [0, 1], [148, 149]].into_iter().filter(is_free);
        for [i, j] in ordinary.chain([system.topology.one_four()[3].atoms]) {
            for want in [Want::FORCES, everything()] {
                let clashing = system.moved(|atom, at| if atom == j { system.positions[i] } else { at });
                let error = rig.run(&clashing, want).expect_err("a clash");
                assert!(matches!(error, Error::Clash { atoms, .. } if atoms == [i, j]), "{i} and {j}: {error}");
                assert!(rig.sums.read_forces(&mut system.positions.clone()).is_err());
                rig.check(&system, "after a clash");
            }
        }
    }
}

fn excluded_atoms_on_one_point_are_finite(target: &Target) {
    for base in System::both_kinds(11) {
        for offset in [0.0, 1e-9, 1e-3] {
            let twins = base.positions.iter().flat_map(|&at| [at, add(at, [offset, 0.0, 0.0])]).collect::<Vec<_>>();
            let exclusions = (0..base.atoms()).map(|pair| [2 * pair, 2 * pair + 1]);
            let system =
                System::new(random_atoms(&mut seeded(11), twins.len()).exclusions(exclusions), twins, base.cell);
            check(target.device(), &system, system.settings(), &format!("{offset} Å apart"));
        }
    }
}

fn a_force_switch_may_start_far_below_the_cutoff(target: &Target) {
    let table = molkern::LjTable::lorentz_berthelot(&[(0.6, 0.15)]).unwrap();
    let pair = System::new(Topology::builder([0.0; 2]).lennard_jones([0; 2], table), [[0.0; 3], [0.5, 0.0, 0.0]], None);
    check(target.device(), &pair, Settings::new(60.0).switch(Switch::Force(0.6)), "inside the start");
    let pair = pair.moved(|atom, _| [2.0 * atom as f64, 0.0, 0.0]);
    check(target.device(), &pair, Settings::new(60.0).switch(Switch::Force(0.6)), "past the start");
    crate::compare::assert_refused(Settings::new(60.0).switch(Switch::Force(0.01)).resolve(None), &["switch distance"]);
}
