//! The harness passes what is right, and finds what is planted.

mod planted;
mod planted_energies;
mod planted_surface;

use std::sync::{Arc, LazyLock};

use molkern::{Device, Precision};
use molkern_crosscheck::{Check, Harness};

use planted::{ATOM, Fault, Planted};
use planted_energies::{CHARGED_ATOM, EnergyFault};
use planted_surface::SurfaceFault;

static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::new(2).unwrap());

/// The checks that fail. The run goes on after them.
fn failures(fault: Fault, precision: Precision) -> Vec<Check> {
    let checks = HARNESS.check(&Device::from_backend("planted", Arc::new(Planted::new(fault))), precision);
    assert!(checks.last().is_some_and(|check| check.passed && !check.name.starts_with("triclinic/")));
    checks.into_iter().filter(|check| !check.passed).collect()
}

/// The first stage is the cause, with all these words in its report, and the others follow from it.
#[track_caller]
fn assert_found(fault: Fault, precision: Precision, stages: &[&str], words: &[&str]) {
    let failures = failures(fault, precision);
    let system = if matches!(fault, Fault::Surface(_)) { "surf_auto" } else { "triclinic" };
    let names: Vec<_> = stages.iter().map(|stage| format!("{system}/{precision:?}/{stage}").to_lowercase()).collect();
    assert_eq!(failures.iter().map(|check| check.name.clone()).collect::<Vec<_>>(), names, "{failures:#?}");
    assert!(
        failures[0].follows.is_none() && words.iter().all(|word| failures[0].detail.contains(word)),
        "{failures:#?}"
    );
    assert!(failures[1..].iter().all(|check| check.follows.as_ref() == Some(&names[0])), "{failures:#?}");
}

#[test]
fn the_digests_are_the_pinned_ones() {
    let lines: String = HARNESS.digests().iter().map(|digest| digest.line() + "\n").collect();
    assert!(
        include_str!("../../src/digests.txt").lines().eq(lines.lines()),
        "The reference's bits have changed, and changed bits need a new NUMERICS_VERSION. After raising it, or if only \
         the built-in systems changed, put this in crates/crosscheck/src/digests.txt:\n{lines}"
    );
}

#[test]
fn the_reference_agrees_with_the_oracle_and_rustfft() {
    let checks = HARNESS.check_reference();
    assert!(checks.iter().any(|check| check.name == "fft/exact/rustfft"));
    checks.iter().for_each(|check| assert!(check.passed, "{check}"));
}

#[test]
fn a_dropped_pair_is_named_in_both_precisions() {
    let [first, second] = planted::PAIR;
    let words = format!("frame 0, the pair of atoms {first} and {second} is missing");
    assert_found(Fault::DroppedPair, Precision::Exact, &["list", "pairs", "whole", "oracle"], &[&words]);
    assert_found(Fault::DroppedPair, Precision::Fast, &["list", "oracle"], &[&words]);
}

#[test]
fn one_bit_of_a_force_is_traced_to_its_stage_and_atom() {
    let words = [&format!("the y force on atom {ATOM} is"), "(0x", "1 of 541 atoms"];
    assert_found(Fault::PairForceBit, Precision::Exact, &["pairs", "whole"], &words);
    assert_found(Fault::MeshForceBit, Precision::Exact, &["gather", "whole"], &words);
}

#[test]
fn one_bit_of_a_spread_charge_is_traced_to_the_grid_and_its_atom() {
    let words = ["the density at", &format!("atom {ATOM} touches"), "(0x"];
    assert_found(Fault::SpreadChargeBit, Precision::Exact, &["grid", "transform", "gather", "whole"], &words);
}

#[test]
fn one_bit_of_the_potential_is_traced_to_its_point() {
    assert_found(Fault::PotentialBit, Precision::Exact, &["transform"], &["the potential at [1, 2, 3]", "1 of 33600"]);
}

#[test]
fn one_bit_of_an_energy_is_traced_to_its_term() {
    assert_found(Fault::EnergyBit, Precision::Exact, &["pairs", "whole"], &["with energies: energy direct is", "(0x"]);
}

#[test]
fn fast_is_held_to_the_oracle_to_rustfft_and_to_itself() {
    assert_found(Fault::WrongCharge, Precision::Fast, &["oracle"], &[&format!("Furthest off is atom {ATOM},")]);
    assert_found(Fault::ScaledPotential, Precision::Fast, &["rustfft"], &["the potential: off by"]);
    assert_found(Fault::FickleForceBit, Precision::Fast, &["repeat"], &[&format!("the y force on atom {ATOM} is")]);
}

#[test]
fn one_bit_shows_in_the_large_system() {
    let device = Device::from_backend("planted", Arc::new(Planted::new(Fault::PairForceBit)));
    let checks = [Precision::Exact, Precision::Fast].map(|precision| HARNESS.check_large(&device, precision)).concat();
    let failures: Vec<_> = checks.iter().filter(|check| !check.passed).map(ToString::to_string).collect();
    let expected = format!("large/exact/whole: frame 0, forces alone: the y force on atom {ATOM} is");
    assert!(checks.len() == 27 && failures.len() == 1 && failures[0].starts_with(&expected), "{checks:#?}");
}

#[test]
fn one_bit_of_a_patch_shows_in_the_domains() {
    let failures = failures(Fault::PatchChargeBit, Precision::Exact);
    assert!(failures.len() == 1 && failures[0].name == "domains/exact/whole", "{failures:#?}");
}

#[test]
fn a_pair_in_the_wrong_bin_is_traced_to_that_bin() {
    let failures = failures(Fault::ShiftedEdges, Precision::Fast);
    assert!(failures.len() == 1 && failures[0].name == "rdf_short/fast/counts", "{failures:#?}");
    assert!(["bin ", " Å, has ", "of 1000 bins differ"].iter().all(|word| failures[0].detail.contains(word)));
}

#[test]
fn an_explicit_pair_too_many_is_named() {
    let failures = failures(Fault::LongCutoff, Precision::Fast);
    assert!(failures.len() == 1 && failures[0].name == "pairs_batch/fast/list", "{failures:#?}");
    assert!(["frame 0, pair ", "with the shift [", "should be"].iter().all(|word| failures[0].detail.contains(word)));
}

#[test]
fn a_fault_of_a_surface_is_traced_to_its_point_vertex_or_triangle() {
    let found = |fault, precision, stages, words| assert_found(Fault::Surface(fault), precision, stages, words);
    found(SurfaceFault::DensityBit, Precision::Exact, &["density"], &["the density at [9, 8, 7] is", "1 of"]);
    found(SurfaceFault::WrongRadius, Precision::Exact, &["density", "mesh"], &["the density at"]);
    found(SurfaceFault::WrongRadius, Precision::Fast, &["density"], &["the density at", "but should be"]);
    for precision in [Precision::Exact, Precision::Fast] {
        found(SurfaceFault::NormalBit, precision, &["mesh"], &["the normal of vertex 5 (at grid point ["]);
        found(SurfaceFault::VertexColor, precision, &["mesh"], &["colour", "vertex 5"]);
        found(SurfaceFault::TurnedAtSeam, precision, &["slabs"], &["triangle 5 is", "1 of"]);
    }
}

/// These systems fail, in that stage alone, each with all its words.
#[track_caller]
fn assert_each_found(fault: EnergyFault, stage: &str, expected: &[(&str, &[&str])]) {
    let precision = if stage.starts_with("exact/") { Precision::Exact } else { Precision::Fast };
    let failures = failures(Fault::Energy(fault), precision);
    let is_found = |(check, (system, words)): (&Check, &(&str, &[&str]))| {
        check.name == format!("{system}/{stage}") && words.iter().all(|word| check.detail.contains(word))
    };
    assert!(failures.len() == expected.len() && failures.iter().zip(expected).all(is_found), "{failures:#?}");
}

#[test]
fn a_fault_of_alchemy_is_traced_to_its_slope_its_lambda_or_the_forces() {
    let each = |words| ["alchemy_2", "alchemy_3", "alchemy_3d", "alchemy_5"].map(|system| (system, words));
    assert_each_found(EnergyFault::SlopeUnit, "exact/whole", &each(&["frame 1, dU/dλ vanishing_lj is", "(0x"][..]));
    assert_each_found(
        EnergyFault::ForeignSoftCore,
        "fast/oracle",
        &each(&["frame 1, at λ = 0.", "the energy: off by"]),
    );
    assert_each_found(EnergyFault::GridWeights, "fast/oracle", &each(&["forces: off by", "Furthest off is atom"]));
}

#[test]
fn a_fault_of_a_share_is_traced_to_its_element_and_its_atom() {
    let expected = [("groups", &["row 0, column 0, lj is", "2 of 54 differ"][..]), ("atoms", &["atom 0, lj is"])];
    assert_each_found(EnergyFault::ShareUnit, "exact/whole", &expected);
    let atom = format!("atom {CHARGED_ATOM}, electrostatic: off by");
    let expected = [("groups", &["row ", "electrostatic: off by"][..]), ("atoms", &[&atom])];
    assert_each_found(EnergyFault::WrongCharge, "fast/oracle", &expected);
}

#[test]
fn errors_and_panics_fail_their_checks_and_end_nothing() {
    assert_found(
        Fault::PairsFail,
        Precision::Exact,
        &["list", "pairs", "whole", "oracle"],
        &["device failure: planted"],
    );
    assert_found(Fault::MeshPanics, Precision::Fast, &["rustfft", "repeat", "oracle"], &["it panicked: planted"]);
}
