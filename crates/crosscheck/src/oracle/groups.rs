//! The energies of single atoms with a group, and their sums over other groups.

use std::f64::consts::PI;

use molkern::{EnergyMatrix, PerAtom};
use molkern_core::LennardJones;

use super::pairs::tail;
use super::potentials::slope;
use super::tolerances::FEW_PAIRS_TOLERANCE;
use super::{Answer, Deviation, ELECTROSTATIC_TOLERANCE, Input};

/// A sum, and how large its parts are before they cancel.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Sum {
    /// The sum.
    pub value: f64,
    /// Of its pairs' unscreened and unswitched energies.
    squares: f64,
    /// Its share of the mesh sum, whose roundings do not add as random ones do.
    mesh: f64,
}

impl Sum {
    fn add(&mut self, other: Self, factor: f64) {
        self.value += factor * other.value;
        self.squares += factor * factor * other.squares;
        self.mesh += factor * other.mesh;
    }

    fn deviation(&self, what: &'static str, got: f64, tolerance: f64) -> Deviation {
        let scale = self.value.abs().max(self.mesh.abs()).max(self.squares.sqrt());
        Deviation { what, error: got - self.value, scale, tolerance }
    }
}

/// The energies of a matrix, row by row, or those of every atom.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Shares {
    /// Lennard-Jones, tables and the tail.
    pub lj: Vec<Sum>,
    /// All the electrostatics.
    pub electrostatic: Vec<Sum>,
    /// Each atom's potential. A matrix has none.
    pub potential: Vec<Sum>,
}

impl Shares {
    /// Every atom's share of the total. `input` must have the pairs of two fixed atoms too.
    pub fn of_atoms(input: Input) -> Self {
        let atoms: Vec<_> = (0..input.topology.atoms()).collect();
        Self::with_row(input, &atoms, unit_tails(input))
    }

    /// The matrix of some groups.
    pub fn of_groups(input: Input, rows: &[Vec<usize>], columns: &[Vec<usize>]) -> Self {
        let (mut matrix, tails) = (Self::default(), unit_tails(input));
        for row in rows {
            let atoms = Self::with_row(input, row, tails);
            for mut column in columns.iter().cloned() {
                column.sort_unstable();
                column.dedup();
                for (elements, shares) in
                    [(&mut matrix.lj, &atoms.lj), (&mut matrix.electrostatic, &atoms.electrostatic)]
                {
                    let mut sum = Sum::default();
                    column.iter().for_each(|&atom| sum.add(shares[atom], 1.0));
                    elements.push(sum);
                }
            }
        }
        matrix
    }

    /// Each atom's energy with a row, halved for the row's own atoms, and the row's potential at each atom.
    fn with_row(input: Input, row: &[usize], [tail_a, tail_b]: [f64; 2]) -> Self {
        let (charges, atoms) = (input.topology.charges(), input.topology.atoms());
        let mut is_in_row = vec![false; atoms];
        row.iter().for_each(|&atom| is_in_row[atom] = true);
        let sources: Vec<_> = (0..atoms).map(|atom| if is_in_row[atom] { charges[atom] } else { 0.0 }).collect();
        let (mut lj, mut potential) = (vec![Sum::default(); atoms], smooth_potential(input, &sources));
        for term in input.terms().filter(|term| term.pair.atoms.iter().any(|&atom| is_in_row[atom])) {
            let ([i, j], r, short_range) = (term.pair.atoms, term.distance, input.short_range(&term, 0.0));
            // A table's parts are unknown. These are those of a repulsion that is as steep.
            let steepness = term.table.map_or(0.0, |_| r * slope(|r| short_range(r, 0.0), r) / 12.0);
            let squares = term.lj_squares(0.0).iter().sum::<f64>() + steepness * steepness;
            let energy = Sum { value: short_range(r, 0.0), squares, mesh: 0.0 };
            let coulomb = Sum { value: input.coulomb(&term, r), squares: input.bare_coulomb(&term).powi(2), mesh: 0.0 };
            for (atom, source) in [(i, j), (j, i)].into_iter().filter(|&(_, source)| is_in_row[source]) {
                lj[atom].add(energy, 1.0);
                potential[atom].add(coulomb, charges[source]);
            }
        }
        for source in (0..atoms).filter(|&source| is_in_row[source] && input.settings.tail_correction) {
            for (atom, sum) in lj.iter_mut().enumerate() {
                let LennardJones { a, b, .. } = input.lj_between([atom, source]);
                sum.value += 2.0 * (a * tail_a + b * tail_b);
                sum.squares += (2.0 * b * tail_b).powi(2);
            }
        }
        let share = |sums: &[Sum], factor: &dyn Fn(usize) -> f64| {
            let mut shares = vec![Sum::default(); atoms];
            (0..atoms).for_each(|at| shares[at].add(sums[at], factor(at) * if is_in_row[at] { 0.5 } else { 1.0 }));
            shares
        };
        Self { lj: share(&lj, &|_| 1.0), electrostatic: share(&potential, &|atom| charges[atom]), potential }
    }

    /// The largest relative error of a matrix, or the first element that is too far off.
    pub fn compare_matrix(&self, got: &EnergyMatrix) -> Result<f64, String> {
        let place = |at: usize| format!("row {}, column {}", at / got.columns, at % got.columns);
        self.compare([&got.lj, &got.electrostatic, &[]], place)
    }

    /// The same for atoms.
    pub fn compare_atoms(&self, got: &PerAtom) -> Result<f64, String> {
        self.compare([&got.lj, &got.electrostatic, &got.potential], |atom| format!("atom {atom}"))
    }

    fn compare(&self, got: [&[f64]; 3], place: impl Fn(usize) -> String) -> Result<f64, String> {
        let kinds = [
            ("lj", &self.lj, FEW_PAIRS_TOLERANCE),
            ("electrostatic", &self.electrostatic, ELECTROSTATIC_TOLERANCE),
            ("potential", &self.potential, ELECTROSTATIC_TOLERANCE),
        ];
        let mut worst: f64 = 0.0;
        for ((what, expected, tolerance), got) in kinds.into_iter().zip(got) {
            if got.len() != expected.len() {
                return Err(format!("{what} has {} entries, but should have {}", got.len(), expected.len()));
            }
            for (at, (expected, &got)) in expected.iter().zip(got).enumerate() {
                let deviation = expected.deviation(what, got, tolerance);
                if !deviation.is_allowed() {
                    return Err(format!("{}, {deviation}. It is {got}, for {}", place(at), expected.value));
                }
                worst = worst.max(if deviation.scale > 1e-3 { deviation.relative() } else { 0.0 });
            }
        }
        Ok(worst)
    }
}

/// The tail's energy for an ordered pair with a unit A, and with a unit B.
fn unit_tails(input: Input) -> [f64; 2] {
    let Some(cell) = input.cell.filter(|_| input.settings.tail_correction) else { return [0.0; 2] };
    [LennardJones::new(1.0, 0.0), LennardJones::new(0.0, 1.0)].map(|lj| tail(lj, cell, input.settings)[0])
}

/// The potential of the mesh, the self term and the background, at every atom.
fn smooth_potential(input: Input, sources: &[f64]) -> Vec<Sum> {
    let (Some(cell), Some(mesh)) = (input.mesh_cell(), input.settings.mesh) else {
        return vec![Sum::default(); sources.len()];
    };
    let (k, alpha) = (input.settings.coulomb_constant, mesh.alpha);
    let potentials = Answer::new(sources.len()).add_mesh(sources, input.positions, cell, input.settings);
    let background = -k * PI * sources.iter().sum::<f64>() / (cell.volume() * alpha * alpha);
    // A transform leaves errors everywhere, in proportion to the largest values.
    let squares = potentials.iter().map(|value| value * value).fold(0.0, f64::max);
    let whole =
        |(mesh, own): (f64, &f64)| Sum { value: mesh + background - 2.0 * k * alpha / PI.sqrt() * own, squares, mesh };
    potentials.into_iter().zip(sources).map(whole).collect()
}
