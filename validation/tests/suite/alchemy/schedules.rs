//! From λ = 0 to 1: the end states, the way between them, and its derivatives.

use molkern::{Alchemy, Precision, Want};
use molkern_core::vector::dot;
use molkern_validation::oracle::{Alchemical, Answer};

use super::Mutation;
use crate::compare::{assert_matches, assert_small, magnitude, with_input};
use crate::engine::switched;
use crate::nonbonded::{DIFFERENCE_TOLERANCE, slope};
use crate::rig::{Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    alchemy_end_states_equal_plain_runs,
    large_slow_alchemy_end_states_of_every_grid_count,
    alchemy_with_every_grid_count,
    large_slow_alchemy_at_many_lambdas,
    alchemy_skips_no_grid_that_has_weight,
    alchemy_with_many_foreign_lambdas,
    large_slow_alchemy_with_the_most_foreign_lambdas,
    large_slow_alchemy_matches_finite_differences,
    large_slow_alchemy_slope_at_a_kink_is_the_mean_of_both_sides,
    alchemy_defaults_are_the_documented_ones: Cpu,
];

/// The partitions' sizes and whether they are decoupled, for 2, 2, 3, 3, 3 and 5 grids.
const LAYOUTS: [([usize; 2], bool); 6] =
    [([9, 0], false), ([0, 9], false), ([9, 7], false), ([9, 0], true), ([0, 9], true), ([9, 7], true)];

/// The sum of plain runs of some sets of atoms, each alone in the cell.
fn plain_runs(target: &Target, mutation: &Mutation, precision: Precision, sets: &[Vec<usize>]) -> Answer {
    let mut sum = Answer::new(mutation.system.atoms());
    for atoms in sets.iter().filter(|atoms| !atoms.is_empty()) {
        let system = mutation.system.only(atoms);
        let mut rig = Rig::new(target.device(), &system, mutation.settings.precision(precision));
        let mut part = rig.run(&system, everything()).unwrap();
        let forces = std::mem::replace(&mut part.forces, vec![[0.0; 3]; sum.forces.len()]);
        atoms.iter().zip(forces).for_each(|(&atom, force)| part.forces[atom] = force);
        sum.add_weighted(&part, 1.0);
    }
    sum
}

fn check_end_states(target: &Target, mutation: &Mutation, precision: Precision) {
    let mutation = mutation.with(switched().tail_correction(true));
    let (perturbation, mut plan) = (&mutation.perturbation, mutation.plan(target.device(), precision));
    for (lambda, absent) in [0.0, 1.0].into_iter().zip(&perturbation.partitions) {
        let present = (0..mutation.system.atoms()).filter(|atom| !absent.contains(atom)).collect();
        let sets = [present, if perturbation.decouple { absent.clone() } else { Vec::new() }];
        let squares = with_input(&mutation.system, mutation.settings, Want::FORCES, |input| {
            Alchemical::new(input, perturbation).at(lambda).squares
        });
        let expected = Answer { squares, ..plain_runs(target, &mutation, precision, &sets) };
        let got = mutation.run(&mut plan, lambda, everything()).unwrap();
        assert_matches(&got.answer(), &expected, &format!("{precision:?}, λ = {lambda}, {perturbation:?}"));
        assert!(perturbation.decouple || absent.iter().all(|&atom| got.forces[atom] == [0.0; 3]));
    }
}

fn alchemy_end_states_equal_plain_runs(target: &Target) {
    check_end_states(target, &Mutation::in_fluid(1, [9, 7], false), Precision::Fast);
}

fn large_slow_alchemy_end_states_of_every_grid_count(target: &Target) {
    for ((sizes, decouple), precision) in LAYOUTS.into_iter().zip([Precision::Fast, Precision::Exact].repeat(3)) {
        check_end_states(target, &Mutation::in_fluid(2, sizes, decouple), precision);
    }
}

/// With λ_e = 0.2, both partitions have some charge at λ = 0.35.
fn alchemy_with_every_grid_count(target: &Target) {
    for (seed, (sizes, decouple)) in [(3, LAYOUTS[1]), (4, LAYOUTS[2]), (5, LAYOUTS[3]), (6, LAYOUTS[5])] {
        let mutation = Mutation::in_fluid(seed, sizes, decouple).scheduled(0.2, 0.8, 4.0);
        let mutation = mutation.with(switched().tail_correction(true));
        mutation.check(target, &[0.35], &format!("{sizes:?}, decoupled: {decouple}"));
    }
}

fn large_slow_alchemy_at_many_lambdas(target: &Target) {
    for (sizes, decouple) in LAYOUTS {
        let charged = Mutation::in_fluid(7, sizes, decouple);
        for (kind, mutation) in [
            ("charged", charged.clone()),
            ("neutral", charged.clone().neutral()),
            ("λ_e = 0, no soft core", charged.scheduled(0.0, 0.6, 0.0)),
        ] {
            let calls = [0.0, 0.25, 0.5, 0.8, 1.0].map(|lambda| [(lambda, everything()), (lambda, Want::FORCES)]);
            mutation.check_each(target, calls.as_flattened(), &format!("{sizes:?}, decoupled: {decouple}, {kind}"));
        }
    }
}

/// Without energies, a grid of no weight need not run. With λ_e = 0, the environment's own is one at every λ.
fn alchemy_skips_no_grid_that_has_weight(target: &Target) {
    let calls = [(0.3, Want::FORCES), (1.0, Want::VIRIAL), (0.5, Want::FORCES)];
    Mutation::in_fluid(8, [9, 7], true).neutral().check_each(target, &calls, "five grids");
    let calls = [(0.25, Want::FORCES), (0.0, Want::ENERGY)];
    Mutation::in_fluid(8, [9, 7], false).scheduled(0.0, 1.0, 5.0).check_each(target, &calls, "λ_e = 0");
}

/// They come in no order and repeat, and 0.25 is among them.
fn with_foreign(count: usize) -> Mutation {
    let foreign = (0..count).map(|index| (index * 27 % 65) as f64 / 64.0).collect();
    Mutation { foreign, ..Mutation::in_fluid(9, [9, 7], false) }
}

/// Weak charges hide no error of Lennard-Jones.
fn alchemy_with_many_foreign_lambdas(target: &Target) {
    let mutation = with_foreign(70).with(switched().coulomb_constant(1.0));
    let foreign = &mutation.check(target, &[0.25], "70 foreign λ")[0].totals.foreign;
    assert_eq!(foreign[..5], foreign[65..]);
}

fn large_slow_alchemy_with_the_most_foreign_lambdas(target: &Target) {
    let few = with_foreign(65).check(target, &[0.25], "65 foreign λ").remove(0).totals.foreign;
    let most = with_foreign(4096).once(target.device(), Precision::Exact, 0.25).totals.foreign;
    assert!(most.iter().eq(few.iter().cycle().take(4096)));
}

fn large_slow_alchemy_matches_finite_differences(target: &Target) {
    let mut rng = seeded(10);
    for (switch, (decouple, lambda)) in SWITCHES.into_iter().zip([(false, 0.4), (true, 0.65), (true, 0.1)]) {
        let mutation = Mutation::in_fluid(10, [9, 7], decouple).scheduled(0.2, 0.75, 5.0);
        let mutation = mutation.with(smooth(switch).tail_correction(true));
        let (system, mut plan) = (&mutation.system, mutation.plan(target.device(), Precision::Fast));
        let got = mutation.run(&mut plan, lambda, everything()).unwrap();
        let mut energy = |system: System, lambda| {
            Mutation { system, ..mutation.clone() }.run(&mut plan, lambda, Want::ENERGY).unwrap().energy()
        };

        let (total, parts) = (got.totals.du_dlambda.as_ref().unwrap().total(), got.slopes());
        let size = parts.iter().map(|part| part.abs()).sum();
        assert_small("the parts of dU/dλ", parts.iter().sum::<f64>() - total, size, 1e-14);
        let numeric = slope(0.01, |h| energy(system.clone(), lambda + h));
        assert_small(&format!("{switch:?}, dU/dλ"), numeric - total, size, 1e-5);

        for atoms in &mutation.perturbation.partitions {
            let mut direction = vec![[0.0; 3]; system.atoms()];
            atoms.iter().for_each(|&atom| direction[atom] = of_length(&mut rng, 1.0));
            let along = |h: f64| system.moved(|atom, at| add(at, direction[atom].map(|v| v * h)));
            let numeric = -slope(0.02, |h| energy(along(h), lambda));
            let analytic: f64 = got.forces.iter().zip(&direction).map(|(&force, &v)| dot(force, v)).sum();
            let typical = magnitude(&got.forces) / (system.atoms() as f64).sqrt();
            assert_small(&format!("{switch:?}, forces"), numeric - analytic, typical, DIFFERENCE_TOLERANCE);
        }
    }
}

/// In f64, 1 − 0.7 is not 0.3, nor is 1 − 0.9 a tenth.
fn large_slow_alchemy_slope_at_a_kink_is_the_mean_of_both_sides(target: &Target) {
    let mutation = Mutation::in_fluid(11, [9, 7], false).scheduled(0.3, 0.1, 5.0);
    for (part, kink) in [0.3, 0.1, 0.7, 0.9].into_iter().enumerate() {
        let outcomes = mutation.check(target, &[kink - 1e-9, kink, kink + 1e-13, kink + 1e-9], "about a kink");
        let [below, at, beside, above] = [0, 1, 2, 3].map(|index| outcomes[index].slopes()[part]);
        assert!((below == 0.0) != (above == 0.0), "part {part} goes from {below} to {above}");
        assert_small("at the kink", at - (below + above) / 2.0, at, 1e-6);
        assert_small("1e-13 from the kink", beside - at, at, 1e-6);
    }
    // At the ends there is only one side.
    let outcomes = mutation.scheduled(0.0, 1.0, 5.0).check(target, &[0.0, 1e-9, 1.0, 1.0 - 1e-9], "the ends");
    for ends in outcomes.chunks(2) {
        for (at, inside) in ends[0].slopes().into_iter().zip(ends[1].slopes()) {
            assert!(at != 0.0);
            assert_small("at an end", at - inside, inside, 1e-6);
        }
    }
}

fn alchemy_defaults_are_the_documented_ones(target: &Target) {
    let defaults = [Alchemy::DEFAULT_ELECTROSTATIC_START, Alchemy::DEFAULT_LJ_END, Alchemy::DEFAULT_SOFT_CORE];
    assert_eq!(defaults, [0.5, 1.0, 5.0]);
    let mutation = Mutation { foreign: Vec::new(), ..Mutation::in_fluid(12, [9, 7], false) };
    // Neither the order of the atoms nor repeats matter.
    let [appearing, vanishing] =
        mutation.perturbation.partitions.clone().map(|atoms| atoms.repeat(2).into_iter().rev());
    let (System { topology, cell, .. }, settings) = (&mutation.system, switched().precision(Precision::Exact));
    let alchemy = Alchemy::default().appearing(appearing).vanishing(vanishing);
    let mut plan = target.device().plan_alchemy(topology, cell.as_ref(), &settings, &alchemy).unwrap();
    let expected = mutation.once(target.device(), Precision::Exact, 0.7);
    mutation.run(&mut plan, 0.7, everything()).unwrap().assert_same_bits(&expected, "the defaults");
}
