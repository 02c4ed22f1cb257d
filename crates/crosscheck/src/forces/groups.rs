//! The checks of group energies, and of the energies and potentials of single atoms.

use molkern::{Device, EnergyMatrix, PerAtom, Precision, Result};

use super::compare::{Comparison, same_values};
use super::expected::{reference, with_input};
use super::options;
use super::systems::{Frame, System};
use crate::checks::{Checks, Finding, attempt};
use crate::oracle::Shares;
use crate::{Algorithm, Digest};

const NAMES: [&str; 2] = ["groups", "atoms"];

struct Groups {
    inputs: Inputs,
    matrix: EnergyMatrix,
    atoms: PerAtom,
    /// Of the matrix, and of the atoms.
    oracle: [Shares; 2],
}

struct Inputs {
    system: System,
    rows: Vec<Vec<usize>>,
    columns: Vec<Vec<usize>>,
}

/// The rows fill more than one batch, and leave atoms out. The columns run across them, from one atom to most.
pub fn prepare() -> Result<Box<dyn Algorithm>> {
    let (system, atom_at) = options::smaller(NAMES[0], true)?;
    let cut = |ends: &[usize]| -> Vec<_> { ends.windows(2).map(|ends| atom_at[ends[0]..ends[1]].to_vec()).collect() };
    let (rows, columns) = (cut(&[3, 4, 10, 10, 25, 42, 50, 61, 70, 140]), cut(&[0, 1, 2, 7, 7, 45, 146]));
    let oracle = with_input(&system, &system.frames[0], |input| {
        [Shares::of_groups(input, &rows, &columns), Shares::of_atoms(input)]
    })?;
    let inputs = Inputs { system, rows, columns };
    let (matrix, atoms) =
        (inputs.matrix(&reference(), Precision::Exact)?, inputs.atoms(&reference(), Precision::Exact)?);
    Ok(Box::new(Groups { inputs, matrix, atoms, oracle }))
}

impl Inputs {
    fn matrix(&self, device: &Device, precision: Precision) -> Result<EnergyMatrix> {
        let (System { topology, settings, .. }, Frame { positions, cell }) = (&self.system, &self.system.frames[0]);
        let (settings, cell) = (settings.precision(precision), cell.as_ref());
        device.plan_group_energies(topology, cell, &settings, &self.rows, &self.columns)?.compute(positions, cell)
    }

    fn atoms(&self, device: &Device, precision: Precision) -> Result<PerAtom> {
        let (System { topology, settings, .. }, Frame { positions, cell }) = (&self.system, &self.system.frames[0]);
        device
            .plan_atom_energies(topology, cell.as_ref(), &settings.precision(precision))?
            .compute(positions, cell.as_ref())
    }
}

impl Algorithm for Groups {
    fn check_reference(&self, checks: &mut Checks) {
        checks.about(NAMES[0], Precision::Exact);
        checks.add("oracle", &[], || within(self.oracle[0].compare_matrix(&self.matrix)));
        checks.about(NAMES[1], Precision::Exact);
        checks.add("oracle", &[], || within(self.oracle[1].compare_atoms(&self.atoms)));
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        let mut check = |name, same_bits: &dyn Fn() -> Comparison, near_oracle: &dyn Fn() -> Result<f64, String>| {
            checks.about(name, precision);
            if precision == Precision::Exact {
                checks.add("whole", &[], || same_bits().map(|()| "the same bits".into()));
            }
            checks.add("oracle", &["whole"], || within(near_oracle()));
        };
        let got = attempt(|| self.inputs.matrix(device, precision));
        check(NAMES[0], &|| self.same_matrix(got.as_ref()?), &|| self.oracle[0].compare_matrix(got.as_ref()?));
        let got = attempt(|| self.inputs.atoms(device, precision));
        check(NAMES[1], &|| self.same_atoms(got.as_ref()?), &|| self.oracle[1].compare_atoms(got.as_ref()?));
    }

    fn digests(&self) -> Vec<Digest> {
        let Self { matrix, atoms, .. } = self;
        let arrays = [&[&matrix.lj, &matrix.electrostatic][..], &[&atoms.lj, &atoms.electrostatic, &atoms.potential]];
        let digest = |(name, arrays): (_, &[&Vec<f64>])| Digest::new(name, arrays.iter().copied().flatten().copied());
        NAMES.into_iter().zip(arrays).map(digest).collect()
    }
}

impl Groups {
    fn same_matrix(&self, got: &EnergyMatrix) -> Comparison {
        let (expected, columns) = (&self.matrix, self.matrix.columns);
        let place = |what| move |at: usize| format!("row {}, column {}, {what}", at / columns, at % columns);
        same_values(&got.lj, &expected.lj, place("lj"))?;
        same_values(&got.electrostatic, &expected.electrostatic, place("electrostatic"))
    }

    fn same_atoms(&self, got: &PerAtom) -> Comparison {
        let place = |what| move |atom: usize| format!("atom {atom}, {what}");
        same_values(&got.lj, &self.atoms.lj, place("lj"))?;
        same_values(&got.potential, &self.atoms.potential, place("potential"))?;
        same_values(&got.electrostatic, &self.atoms.electrostatic, place("electrostatic"))
    }
}

fn within(error: Result<f64, String>) -> Finding {
    Ok(super::within("each entry", [error?]))
}
