//! The assertions that compare results.

use molkern::{Error, Result, Settings, Want};
use molkern_core::lattice::{Images, squared_cutoff, squared_distance};
use molkern_core::nonbonded::exact::FORCE_SCALE;
use molkern_core::vector::{Vector, combine, dot, sub};
use molkern_validation::oracle::{Answer, Deviation, Input, Pair, moves, pairs_within};
pub use molkern_validation::oracle::{ELECTROSTATIC_TOLERANCE, FORCE_TOLERANCE, LJ_TOLERANCE, VIRIAL_TOLERANCE};

use crate::system::{System, add};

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
    let deviation = Deviation { what: "error", error, scale, tolerance };
    assert!(deviation.is_allowed(), "{what}: {deviation}");
}

/// Compares every force, term and element.
#[track_caller]
pub fn assert_matches(got: &Answer, expected: &Answer, context: &str) {
    assert_matches_rounded(got, expected, &[], context);
}

/// The same for `exact`, which rounds the force of each of these pairs to whole units before it sums them.
#[track_caller]
pub fn assert_matches_rounded(got: &Answer, expected: &Answer, rounded: &[Pair], context: &str) {
    // Each component is off by up to half a unit, and the errors add as random ones do.
    let beyond_rounding = |deviation: Deviation, squared_levers: f64| {
        let rounding = 0.5 / f64::from(FORCE_SCALE) * (6.0 * squared_levers).sqrt();
        Deviation { error: if deviation.error <= rounding { 0.0 } else { deviation.error - rounding }, ..deviation }
    };
    let squared_distances = rounded.iter().map(|pair| dot(pair.displacement, pair.displacement)).sum();
    let forces = beyond_rounding(expected.force_deviation(&got.forces), rounded.len() as f64);
    let virial = beyond_rounding(expected.virial_deviation(&got.virial), squared_distances);
    for deviation in expected.energy_deviations(&got.energy).into_iter().chain([forces, virial]) {
        assert!(deviation.is_allowed(), "{context}: {deviation}");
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
        squared_distance(exact.map(|v| v as f32)) < squared_cutoff(cutoff) && moves(&system.topology, [i, j])
    });
    pairs
}

/// Hands a system to the oracle, for the part of the forces that `want` names.
pub fn with_input<T>(system: &System, settings: Settings, want: Want, ask: impl FnOnce(Input) -> T) -> T {
    let (System { topology, positions, cell }, part) = (system, want.part());
    let settings = settings.resolve(cell.as_ref()).unwrap();
    let pairs = pairs_in_range(system, settings.cutoff);
    ask(Input { topology, positions, cell: cell.as_ref(), settings: &settings, pairs: &pairs, part })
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

/// The same, and that it is [`Error::Invalid`].
#[track_caller]
pub fn assert_invalid<T>(result: Result<T>, words: &[&str]) {
    assert!(matches!(result, Err(Error::Invalid { .. })), "{words:?}: {:?}", result.err());
    assert_refused(result, words);
}
