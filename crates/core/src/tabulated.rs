//! Pair potentials given as numbers.

use crate::{Error, Result};

const MAX_POINTS: usize = 1 << 20;
const MAX_VALUE: f64 = 1e30;
/// Fewer intervals may be too coarse for their forces to resemble their differences of energy.
const LEAST_COMPARED_INTERVALS: usize = 8;

/// A pair potential at evenly spaced distances.
///
/// Between two points the energy is the cubic that has their energies and forces, and the force is minus its derivative.
/// So the two agree, and both are continuous. A pair closer than the start gives [`Error::BelowTable`]. The table must
/// reach the cutoff, unless its last energy is zero: then the potential is zero from there on.
#[derive(Debug, Clone, PartialEq)]
pub struct TabulatedPotential {
    start: f64,
    end: f64,
    energies: Vec<f64>,
    forces: Vec<f64>,
}

impl TabulatedPotential {
    /// Takes U in kcal/mol and −dU/dr in kcal/mol/Å, at points from `start` to `end` Å, both included.
    ///
    /// Forces that mostly contradict the energies, as those with the wrong sign or unit do, are refused.
    pub fn new(start: f64, end: f64, energies: impl Into<Vec<f64>>, forces: impl Into<Vec<f64>>) -> Result<Self> {
        let table = Self { start, end, energies: energies.into(), forces: forces.into() };
        table.check_values()?;
        table.check_agreement()?;
        Ok(table)
    }

    /// Takes five or more energies alone, and estimates each force from the five nearest.
    pub fn from_energies(start: f64, end: f64, energies: impl Into<Vec<f64>>) -> Result<Self> {
        // Twelve times the weights of a quartic's slope at each of its points.
        const WEIGHTS: [[f64; 5]; 5] = [
            [-25.0, 48.0, -36.0, 16.0, -3.0],
            [-3.0, -10.0, 18.0, -6.0, 1.0],
            [1.0, -8.0, 0.0, 8.0, -1.0],
            [-1.0, 6.0, -18.0, 10.0, 3.0],
            [3.0, -16.0, 36.0, -48.0, 25.0],
        ];
        let mut table = Self { start, end, energies: energies.into(), forces: Vec::new() };
        let points = table.energies.len();
        if points < 5 {
            return Err(refusal(format!("it has {points} energies, but needs 5 to estimate forces")));
        }
        let force = |point: usize| {
            let first = point.saturating_sub(2).min(points - 5);
            let terms = WEIGHTS[point - first].iter().zip(&table.energies[first..]);
            terms.map(|(weight, energy)| weight * energy).sum::<f64>() / (-12.0 * table.spacing())
        };
        table.forces = (0..points).map(force).collect();
        table.check_values().map(|()| table)
    }

    /// The first distance, in Å.
    pub fn start(&self) -> f64 {
        self.start
    }

    /// The last distance, in Å.
    pub fn end(&self) -> f64 {
        self.end
    }

    /// U at each point.
    pub fn energies(&self) -> &[f64] {
        &self.energies
    }

    /// −dU/dr at each point.
    pub fn forces(&self) -> &[f64] {
        &self.forces
    }

    pub(crate) fn spacing(&self) -> f64 {
        (self.end - self.start) / (self.energies.len() - 1) as f64
    }

    fn check_values(&self) -> Result<()> {
        let (Self { start, end, energies, forces }, points) = (self, self.energies.len());
        if !(2..=MAX_POINTS).contains(&points) || forces.len() != points {
            let counts = format!("{points} energies and {} forces", forces.len());
            return Err(refusal(format!("it has {counts}, but needs as many of each, from 2 to {MAX_POINTS}")));
        }
        // Kernels find an interval from an f32 distance, which must tell the points apart.
        if !(*start >= 0.0 && *end <= 1e4 && self.spacing() >= (end / (2 * MAX_POINTS) as f64).max(1e-9)) {
            let rule = "must rise, lie from 0 to 10,000 Å, and differ by 5e-7 of the last or more";
            return Err(refusal(format!("its {points} distances run from {start} to {end} Å, but {rule}")));
        }
        for (what, values, limit) in [("energy", energies, MAX_VALUE), ("force", forces, 1e3 * MAX_VALUE)] {
            if let Some(point) = values.iter().position(|value| value.is_nan() || value.abs() > limit) {
                let value = values[point];
                return Err(refusal(format!(
                    "the {what} at index {point} is {value:e}, but must be within ±{limit:e}"
                )));
            }
        }
        Ok(())
    }

    fn check_agreement(&self) -> Result<()> {
        let intervals = self.energies.windows(2).zip(self.forces.windows(2));
        let estimates = intervals.map(|(u, f)| [(u[0] - u[1]) / self.spacing(), 0.5 * (f[0] + f[1])]);
        let gaps: Vec<f64> =
            estimates.filter(|[a, b]| a * b != 0.0).map(|[a, b]| (a - b).abs() / (a.abs() + b.abs())).collect();
        if gaps.len() >= LEAST_COMPARED_INTERVALS && gaps.iter().sum::<f64>() > 0.5 * gaps.len() as f64 {
            return Err(refusal(
                "its forces are far from −dU/dr of its energies; check their sign and their unit".into(),
            ));
        }
        Ok(())
    }
}

fn refusal(reason: String) -> Error {
    Error::invalid("tabulated potential", reason)
}
