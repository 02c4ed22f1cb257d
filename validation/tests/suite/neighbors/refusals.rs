//! Input that has no list, or one too large to give.

use molkern::{Boundary, Error, NeighborSettings, NeighborSystem};

use super::{Batch, SKEWED, all_outputs, assert_same, cubic, periodic};
use crate::compare::assert_refused;
use crate::targets::Target;

crate::cases![
    pairs_refuse_bad_settings,
    pairs_refuse_bad_arguments,
    pairs_refuse_absurd_numbers_of_images,
    pairs_never_wrap_a_shift,
    slow_large_pairs_beyond_any_memory_are_refused,
];

fn pairs_refuse_bad_settings(target: &Target) {
    for bad in [-1.0, f64::NAN, f64::INFINITY, 1e30] {
        assert_refused(target.device().plan_neighbors(&NeighborSettings::new(bad)), &["cutoff"]);
        assert_refused(target.device().plan_neighbors(&NeighborSettings::new(5.0).skin(bad)), &["skin"]);
        assert_refused(Boundary::new([[bad, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0; 3]], [true, true, false]), &["cell"]);
    }
    assert_refused(target.device().plan_neighbors(&NeighborSettings::new(0.0)), &["cutoff"]);
}

fn pairs_refuse_bad_arguments(target: &Target) {
    let (gas, settings) = (Batch::gas(1, 20, SKEWED).excluding([[3, 4]]), all_outputs(6.0).skin(1.0));
    let mut search = gas.plan(target.device(), &settings);
    for bad in [f64::NAN, f64::INFINITY, 1e30] {
        let spoilt = gas.moved(|atom, at| if atom == 13 { [at[0], at[1], bad] } else { at });
        assert_refused(spoilt.run(&mut search), &["atom index 13", "coordinate"]);
    }
    let open = |atoms: usize| NeighborSystem::new(atoms, Boundary::OPEN);
    assert_refused(search.compute_batch(&gas.positions, &[open(12), open(9)]), &["21", "20"]);
    assert_refused(search.compute_batch(&gas.positions, &[open(usize::MAX), open(21)]), &["atom count"]);
    assert_refused(search.compute(&gas.positions[..19], &Boundary::OPEN), &["20", "19"]);
    assert_refused(search.set_exclusions(20, [[2, 20]]), &["exclusion", "out of range"]);
    assert_refused(search.set_exclusions(20, [[2, 2]]), &["exclusion", "itself"]);
    gas.check_with(&mut search, &settings, "after the refusals");
}

fn pairs_refuse_absurd_numbers_of_images(target: &Target) {
    let wire = Boundary::new(cubic(0.002), [false, true, false]).unwrap();
    for (cutoff, boundary) in [(50.0, periodic(cubic(0.002))), (1e8, periodic(SKEWED)), (1e8, wire)] {
        let (settings, good) = (all_outputs(cutoff), Batch::gas(2, 5, SKEWED).within(Boundary::OPEN));
        let mut search = good.plan(target.device(), &settings);
        let absurd = Batch::joined([good.clone(), Batch::one([[0.0; 3]], boundary)]);
        assert_refused(absurd.run(&mut search), &["images"]);
        good.check_with(&mut search, &settings, "after a refusal");
    }
}

fn pairs_never_wrap_a_shift(target: &Target) {
    let (wire, settings) = (Boundary::new(cubic(0.01), [true, false, false]).unwrap(), all_outputs(0.025));
    let mut search = target.device().plan_neighbors(&settings).unwrap();
    let at = |first: f64, second: f64| Batch::one([[first, 0.0, 0.0], [second, 0.001, 0.0]], wire);
    for too_far in [at(0.0, 2.2e7), at(-1.1e7, 1.1e7), at(1e8, -1e8)] {
        assert_refused(too_far.run(&mut search), &["shift"]);
    }
    let shifts = at(-1e6, 1e6).check_with(&mut search, &settings, "2e8 cells apart").shifts.unwrap();
    assert!(shifts.contains(&[-200_000_000, 0, 0]));
    // These shifts fit, though the atoms' own cells do not.
    let together = at(9e7, 9e7);
    match together.run(&mut search) {
        Ok(got) => assert_same(&got, &together.expected(&settings), "far out together"),
        refused => assert_refused(refused, &["shift"]),
    }
}

fn slow_large_pairs_beyond_any_memory_are_refused(target: &Target) {
    let (settings, good) = (all_outputs(5.0).full(true), Batch::gas(3, 50, SKEWED));
    let mut search = good.plan(target.device(), &settings);
    // 9e10 pairs on one point, and 2e12 among the images of a small cell.
    for absurd in [Batch::one(vec![[1.0; 3]; 300_000], Boundary::OPEN), Batch::gas(4, 2000, cubic(0.1))] {
        let error = search.compute_batch(&absurd.positions, &absurd.systems).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. } | Error::Overflow { .. }), "{error}");
        good.check_with(&mut search, &settings, "after a refusal");
    }
}
