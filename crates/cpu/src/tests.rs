//! What the suite in `validation/` cannot see: the emulated width, and the backend's own limits.

use std::sync::Arc;

use molkern_core::backend::{Backend, RawTotals};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::{Vector, dot, sub};
use molkern_core::{Cell, LjTable, Precision, Settings, Switch, Topology, Want};

use crate::CpuBackend;
use crate::reference::Reference;

const SIDE: usize = 11;

/// A jittered lattice with more Lennard-Jones types than any vector has lanes, and exclusions in and between blocks.
fn system(spacing: f64) -> (Topology, Vec<Vector>) {
    let atoms = SIDE.pow(3);
    let jitter = |seed: usize| (seed as f64 * 12.9898).sin();
    let digits = |atom: usize| [atom % SIDE, atom / SIDE % SIDE, atom / (SIDE * SIDE)];
    let position = |atom: usize| [0, 1, 2].map(|k| spacing * (digits(atom)[k] as f64 + 0.1 * jitter(3 * atom + k)));
    let types: Vec<_> = (0..20).map(|kind| (2.0 + 0.02 * f64::from(kind), 0.01 * f64::from(kind))).collect();
    let type_of = |atom: usize| if atom.is_multiple_of(3) { atom / 3 % types.len() } else { atom % 2 };
    let topology = Topology::builder((0..atoms).map(|atom| jitter(atom * atom)).collect::<Vec<_>>())
        .lennard_jones((0..atoms).map(type_of).collect::<Vec<_>>(), LjTable::lorentz_berthelot(&types).unwrap())
        .exclusions((0..atoms).flat_map(|atom| [1, SIDE, 5 * SIDE].map(|step| [atom, (atom + step) % atoms])));
    (topology.build().unwrap(), (0..atoms).map(position).collect())
}

struct Outcome {
    pairs: Vec<[usize; 2]>,
    forces: Vec<Vector>,
    totals: RawTotals,
    bytes: Option<u64>,
}

fn evaluate(backend: &dyn Backend, spacing: f64, cutoff: f64, precision: Precision) -> Outcome {
    let (topology, positions) = system(spacing);
    let cell = Cell::orthorhombic([SIDE as f64 * spacing; 3]).unwrap();
    let settings =
        Settings::new(cutoff).switch(Switch::Force(0.8 * cutoff)).precision(precision).resolve(Some(&cell)).unwrap();
    let mut plan = backend
        .plan_nonbonded(&Arc::new(NonbondedSpec::new(&topology, settings).unwrap()), topology.charges())
        .unwrap();
    let (mut frame, mut sums) = (backend.frame(positions.len()).unwrap(), backend.sums(positions.len()).unwrap());
    frame.set(&positions, Some(&cell)).unwrap();
    sums.begin(Want::ENERGY | Want::VIRIAL, false).unwrap();
    plan.enqueue(frame.as_ref(), sums.as_mut()).unwrap();
    sums.submit().unwrap();
    let (totals, mut forces) = (sums.wait().unwrap(), positions);
    sums.read_forces(&mut forces).unwrap();
    let mut pairs = plan.list().pairs_in_range().unwrap();
    pairs.sort_unstable();
    Outcome { pairs, forces, totals, bytes: backend.memory_in_use() }
}

#[test]
fn every_width_finds_the_same_pairs_and_forces() {
    // The second case has wide halos.
    for (spacing, cutoff) in [(2.5, 9.0), (8.0, 30.0)] {
        let at = |level: &str| evaluate(&CpuBackend::with_simd(level, 2).unwrap(), spacing, cutoff, Precision::Fast);
        let expected = at("scalar");
        let size: f64 = expected.forces.iter().map(|&force| dot(force, force)).sum();
        assert!(expected.pairs.len() > 100_000 && size > 1.0);
        for level in CpuBackend::simd_levels() {
            let got = at(level);
            assert!(got.pairs == expected.pairs, "{level}");
            let errors = got.forces.iter().zip(&expected.forces).map(|(&a, &b)| dot(sub(a, b), sub(a, b)));
            assert!((errors.sum::<f64>() / size).sqrt() < 3e-6, "{level}");
            let terms = |totals: &RawTotals| [totals.energy.lj(), totals.energy.electrostatic(), totals.virial[0]];
            for (got, expected) in terms(&got.totals).into_iter().zip(terms(&expected.totals)) {
                assert!((got / expected - 1.0).abs() < 1e-5, "{level}: {got} against {expected}");
            }
        }
    }
}

#[test]
fn every_width_gives_the_exact_pair_forces_of_the_reference() {
    // The second case has wide halos, and the third has forces too large for 32 bits.
    for (spacing, cutoff) in [(2.5, 9.0), (8.0, 30.0), (1.5, 4.0)] {
        let expected = evaluate(&Reference, spacing, cutoff, Precision::Exact);
        assert_eq!(expected.totals.overflow, None);
        for level in CpuBackend::simd_levels() {
            let got = evaluate(&CpuBackend::with_simd(level, 2).unwrap(), spacing, cutoff, Precision::Exact);
            assert!(got.forces == expected.forces, "{level}");
            assert_eq!((got.totals.energy, got.totals.virial), (expected.totals.energy, expected.totals.virial));
        }
    }
}

#[test]
fn dropped_objects_leave_the_count_of_memory() {
    let backend = CpuBackend::new();
    let outcome = evaluate(&backend, 2.5, 9.0, Precision::Fast);
    // An entry of four bytes holds at most eight pairs.
    assert!(outcome.bytes > Some(outcome.pairs.len() as u64 / 2));
    assert_eq!(backend.memory_in_use(), Some(0));
}

#[test]
fn absurd_thread_counts_and_unknown_levels_are_refused() {
    for threads in [0, 1_000_000, usize::MAX] {
        assert!(CpuBackend::with_threads(threads).is_err_and(|error| error.to_string().contains("thread count")));
    }
    assert!(CpuBackend::with_simd("mmx", 1).is_err_and(|error| error.to_string().contains("scalar")));
    assert_eq!(CpuBackend::with_simd("scalar", 3).unwrap().description(), "CPU, scalar, 3 threads");
}
