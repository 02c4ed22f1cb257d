//! Group energies, and the energies and potentials of single atoms.
//!
//! The emulators see two of their pair kernels, both with the force switch and tables: with PME, and without.

pub mod atoms;
pub mod matrices;
pub mod plans;

use molkern::{Device, Energy, EnergyMatrix, PerAtom, Precision, Result, Settings, Want};
use molkern_validation::oracle::Shares;

use crate::compare::with_input;
use crate::exact::reference;
use crate::rig::Rig;
use crate::system::System;
use crate::targets::Target;

type Groups = [Vec<usize>];

/// Deals the first atoms to so many groups, in turn.
pub fn dealt(atoms: usize, groups: usize) -> Vec<Vec<usize>> {
    (0..groups).map(|first| (first..atoms).step_by(groups).collect()).collect()
}

/// Plans afresh.
pub fn matrix(
    device: &Device,
    system: &System,
    settings: Settings,
    [rows, columns]: [&Groups; 2],
) -> Result<EnergyMatrix> {
    let System { topology, positions, cell } = system;
    let got = device
        .plan_group_energies(topology, cell.as_ref(), &settings, rows, columns)?
        .compute(positions, cell.as_ref())?;
    assert_eq!([got.rows, got.columns], [rows.len(), columns.len()]);
    assert_eq!([got.lj.len(), got.electrostatic.len()], [got.rows * got.columns; 2]);
    Ok(got)
}

/// Plans afresh.
pub fn per_atom(device: &Device, system: &System, settings: Settings) -> Result<PerAtom> {
    let System { topology, positions, cell } = system;
    device.plan_atom_energies(topology, cell.as_ref(), &settings)?.compute(positions, cell.as_ref())
}

/// The energy of a plain run.
pub fn plain(device: &Device, system: &System, settings: Settings) -> Energy {
    Rig::new(device, system, settings).run(system, Want::ENERGY).unwrap().energy
}

/// The sum of a square matrix's upper triangle, with its diagonal.
pub fn upper_sum(elements: &[f64]) -> f64 {
    let side = elements.len().isqrt();
    elements.iter().enumerate().filter(|(at, _)| at / side <= at % side).map(|(_, element)| element).sum()
}

#[track_caller]
fn assert_same_bits<const N: usize>(got: [&Vec<f64>; N], expected: [&Vec<f64>; N], context: &str) {
    for (array, (got, expected)) in got.into_iter().zip(expected).enumerate() {
        assert_eq!(got.len(), expected.len(), "{context}");
        for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
            assert!(
                got.to_bits() == expected.to_bits(),
                "{context}: entry {at} of array {array} is {got}, not {expected}"
            );
        }
    }
}

#[track_caller]
fn assert_same_matrix(got: &EnergyMatrix, expected: &EnergyMatrix, context: &str) {
    assert_same_bits([&got.lj, &got.electrostatic], [&expected.lj, &expected.electrostatic], context);
    assert_eq!(got.numerics_version, expected.numerics_version);
}

#[track_caller]
fn assert_same_atoms(got: &PerAtom, expected: &PerAtom, context: &str) {
    let [got_arrays, arrays] = [got, expected].map(|one| [&one.lj, &one.electrostatic, &one.potential]);
    assert_same_bits(got_arrays, arrays, context);
    assert_eq!(got.numerics_version, expected.numerics_version);
}

fn exact(settings: Settings) -> Settings {
    settings.precision(Precision::Exact)
}

/// Holds both precisions to the oracle, and `exact` to the reference's bits. Returns the matrix of `exact`.
#[track_caller]
fn check_matrix(
    target: &Target,
    system: &System,
    settings: Settings,
    groups: [&Groups; 2],
    context: &str,
) -> EnergyMatrix {
    let expected = with_input(system, settings, Want::FORCES, |input| Shares::of_groups(input, groups[0], groups[1]));
    let [fast, got] = [Precision::Fast, Precision::Exact].map(|precision| {
        let got = matrix(target.device(), system, settings.precision(precision), groups).unwrap();
        let error = expected.compare_matrix(&got).unwrap_or_else(|fault| panic!("{context}, {precision:?}: {fault}"));
        target.report(format_args!("{context}, {precision:?}: each element within {error:.1e}"));
        got
    });
    assert_eq!([fast.numerics_version, got.numerics_version], [None, Some(molkern::NUMERICS_VERSION)]);
    assert_same_matrix(&got, &matrix(&reference(), system, exact(settings), groups).unwrap(), context);
    got
}

/// The same for single atoms.
#[track_caller]
fn check_atoms(target: &Target, system: &System, settings: Settings, context: &str) -> PerAtom {
    let expected = with_input(system, settings, Want::FORCES, Shares::of_atoms);
    let [fast, got] = [Precision::Fast, Precision::Exact].map(|precision| {
        let got = per_atom(target.device(), system, settings.precision(precision)).unwrap();
        let error = expected.compare_atoms(&got).unwrap_or_else(|fault| panic!("{context}, {precision:?}: {fault}"));
        target.report(format_args!("{context}, {precision:?}: each atom within {error:.1e}"));
        got
    });
    assert_eq!([fast.numerics_version, got.numerics_version], [None, Some(molkern::NUMERICS_VERSION)]);
    assert_same_atoms(&got, &per_atom(&reference(), system, exact(settings)).unwrap(), context);
    got
}
