//! The tolerances, and the assertions that apply them.

use molkern::Result;
use molkern_core::lattice::{Images, squared_cutoff, squared_distance};
use molkern_core::nonbonded::exact::FORCE_SCALE;
use molkern_core::vector::{Vector, combine, dot, sub};
use molkern_validation::oracle::{Answer, Pair, pairs_within};

use crate::system::{System, add};

pub const FORCE_TOLERANCE: f64 = 1e-5;
pub const ELECTROSTATIC_TOLERANCE: f64 = 3e-6;
pub const LJ_TOLERANCE: f64 = 1e-5;
pub const VIRIAL_TOLERANCE: f64 = 1e-4;
/// Lets sums that should be nearly zero differ by a few units of their fixed point.
const RESOLUTION: f64 = 1e-9;

/// The root of the sum of all squares.
pub fn magnitude(rows: &[Vector]) -> f64 {
    rows.iter().map(|&row| dot(row, row)).sum::<f64>().sqrt()
}

pub fn distance(a: &[Vector], b: &[Vector]) -> f64 {
    assert_eq!(a.len(), b.len());
    magnitude(&a.iter().zip(b).map(|(&a, &b)| sub(a, b)).collect::<Vec<_>>())
}

#[track_caller]
pub fn assert_small(what: &str, error: f64, scale: f64, tolerance: f64) {
    let relative = error.abs() / scale.abs();
    let within = error.abs() <= tolerance * scale.abs() + RESOLUTION;
    assert!(within, "{what}: off by {error:.3e} in {scale:.3e}, which is {relative:.2e}; {tolerance:e} is allowed");
}

/// Compares every force, term and element.
///
/// The totals of random charges can cancel to nothing, so an error counts against the total or the root sum of squares
/// of its parts, whichever is larger.
#[track_caller]
pub fn assert_matches(got: &Answer, expected: &Answer, context: &str) {
    assert_matches_rounded(got, expected, &[], context);
}

/// The same for `exact`, which rounds the force of each of these pairs to whole units before it sums them.
#[track_caller]
pub fn assert_matches_rounded(got: &Answer, expected: &Answer, rounded: &[Pair], context: &str) {
    // Each component is off by up to half a unit, and the errors add as random ones do.
    let half_unit = 0.5 / f64::from(FORCE_SCALE);
    let force_rounding = half_unit * (6.0 * rounded.len() as f64).sqrt();
    let virial_rounding =
        half_unit * (6.0 * rounded.iter().map(|p| dot(p.displacement, p.displacement)).sum::<f64>()).sqrt();
    let force_error = (distance(&got.forces, &expected.forces) - force_rounding).max(0.0);
    let virial_error = (distance(&got.virial, &expected.virial) - virial_rounding).max(0.0);
    assert!(magnitude(&got.forces).is_finite() && magnitude(&got.virial).is_finite(), "{context}");
    let (g, e, squares) = (got.energy, expected.energy, expected.squares);
    let lj = e.lj().abs().max(squares.lj.sqrt());
    let coulomb =
        [e.electrostatic(), e.reciprocal, squares.coulomb.sqrt()].map(f64::abs).into_iter().fold(0.0, f64::max);
    let force = magnitude(&expected.forces).max(squares.force.sqrt());
    let virial = magnitude(&expected.virial).max((36.0 * squares.lj + squares.coulomb).sqrt());
    for (what, error, scale, tolerance) in [
        ("lj_pairs", g.lj_pairs - e.lj_pairs, lj, LJ_TOLERANCE),
        ("lj_one_four", g.lj_one_four - e.lj_one_four, lj, LJ_TOLERANCE),
        ("direct", g.direct - e.direct, coulomb, ELECTROSTATIC_TOLERANCE),
        ("coulomb_one_four", g.coulomb_one_four - e.coulomb_one_four, coulomb, ELECTROSTATIC_TOLERANCE),
        ("exclusion", g.exclusion - e.exclusion, coulomb, ELECTROSTATIC_TOLERANCE),
        ("reciprocal", g.reciprocal - e.reciprocal, coulomb, ELECTROSTATIC_TOLERANCE),
        ("self_energy", g.self_energy - e.self_energy, coulomb, ELECTROSTATIC_TOLERANCE),
        ("background", g.background - e.background, coulomb, ELECTROSTATIC_TOLERANCE),
        ("electrostatic", g.electrostatic() - e.electrostatic(), coulomb, ELECTROSTATIC_TOLERANCE),
        ("forces", force_error, force, FORCE_TOLERANCE),
        ("virial", virial_error, virial, VIRIAL_TOLERANCE),
    ] {
        assert_small(&format!("{context}: {what}"), error, scale, tolerance);
    }
}

/// Compares the bits of every force, term and element.
#[track_caller]
pub fn assert_same_bits(got: &Answer, expected: &Answer, context: &str) {
    // Debug prints each float so that it reads back the same, the sign of a zero included.
    let totals = |answer: &Answer| format!("{:?} {:?}", answer.energy, answer.virial);
    assert_eq!(got.forces.len(), expected.forces.len());
    for (atom, (got, expected)) in got.forces.iter().zip(&expected.forces).enumerate() {
        assert!(
            got.map(f64::to_bits) == expected.map(f64::to_bits),
            "{context}: atom {atom} has {got:?}, not {expected:?}"
        );
    }
    assert_eq!(totals(got), totals(expected), "{context}");
}

/// The pairs that the documented cutoff test admits, from a search over all pairs and images.
pub fn pairs_in_range(system: &System, cutoff: f64) -> Vec<Pair> {
    let images = Images::new(system.cell.as_ref());
    let snapped: Vec<Vector> = system.positions.iter().map(|&position| images.wrap_and_snap(position)).collect();
    let radius = cutoff * (1.0 + 1e-6) + 1e-4;
    let mut pairs = pairs_within(&system.positions, system.cell.as_ref(), system.topology.exclusions(), radius);
    pairs.retain(|&Pair { atoms: [i, j], displacement }| {
        let within_cell = sub(snapped[j], snapped[i]);
        let multiples = images.cell.map_or([0.0; 3], |cell| cell.fractional(sub(displacement, within_cell)));
        let exact = add(within_cell, combine(multiples.map(f64::round), &images.snapped));
        squared_distance(exact.map(|v| v as f32)) < squared_cutoff(cutoff)
    });
    pairs
}

/// Both lists are sorted. A pair that is listed twice counts as extra.
#[track_caller]
pub fn assert_same_pairs(got: &[[usize; 2]], expected: &[Pair], context: &str) {
    let expected: &[[usize; 2]] = &expected.iter().map(|pair| pair.atoms).collect::<Vec<_>>();
    if got != expected {
        let at = got.iter().zip(expected).take_while(|(a, b)| a == b).count();
        let (counts, first) = ([got, expected].map(<[_]>::len), [got.get(at), expected.get(at)]);
        panic!("{context}: listed and expected pairs number {counts:?}, and first differ at {first:?}");
    }
}

/// Asserts an error whose message has all these words.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("there should be an error that says {words:?}") };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} should say {words:?}");
}
