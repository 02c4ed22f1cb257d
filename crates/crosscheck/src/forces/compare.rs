//! Finds the first difference between two results, and puts it into words.

use molkern::PmeMesh;
use molkern_core::vector::{Vector, norm, sub};

use super::observe::Results;
use super::systems::Frame;
use crate::oracle::Answer;

/// `Err` describes the first difference.
pub type Comparison = Result<(), String>;

/// A number that can be shown with its bits.
pub trait Value: Copy + PartialEq {
    fn with_bits(self) -> String;
}

impl Value for f32 {
    fn with_bits(self) -> String {
        format!("{self:e} ({:#010x})", self.to_bits())
    }
}

impl Value for f64 {
    fn with_bits(self) -> String {
        format!("{self:e} ({:#018x})", self.to_bits())
    }
}

fn instead_of<T: Value>(got: T, expected: T) -> String {
    format!("{}, but should be {}", got.with_bits(), expected.with_bits())
}

/// Both lists are sorted.
pub fn same_pairs(got: &[[usize; 2]], expected: &[[usize; 2]]) -> Comparison {
    let at = got.iter().zip(expected).take_while(|(got, expected)| got == expected).count();
    let (fault, [i, j]) = match (got.get(at), expected.get(at)) {
        (None, None) => return Ok(()),
        (Some(extra), next) if next.is_none_or(|next| extra < next) => {
            (if got[..at].ends_with(&[*extra]) { "listed twice" } else { "extra" }, *extra)
        }
        _ => ("missing", expected[at]),
    };
    Err(format!("the pair of atoms {i} and {j} is {fault} ({} pairs, for {} expected)", got.len(), expected.len()))
}

pub fn same_forces(got: &Results, expected: &Results) -> Comparison {
    let (label, got, expected) = (got.label(), &got.forces, &expected.forces);
    let axis_of = |atom: usize| (0..3).find(|&axis| got[atom][axis].to_bits() != expected[atom][axis].to_bits());
    let mut differing = (0..got.len()).filter_map(|atom| Some((atom, axis_of(atom)?)));
    let Some((atom, axis)) = differing.next() else { return Ok(()) };
    let (name, values) = (["x", "y", "z"][axis], instead_of(got[atom][axis], expected[atom][axis]));
    let count = 1 + differing.count();
    Err(format!("{label}: the {name} force on atom {atom} is {values}; {count} of {} atoms differ", got.len()))
}

/// Compares those that `got` has.
pub fn same_totals(got: &Results, expected: &Results) -> Comparison {
    match got.totals().zip(expected.totals()).find(|(got, expected)| got.1.to_bits() != expected.1.to_bits()) {
        Some(((name, value), (_, expected))) => {
            Err(format!("{}: {name} is {}", got.label(), instead_of(value, expected)))
        }
        None => Ok(()),
    }
}

pub fn same_results(got: &Results, expected: &Results) -> Comparison {
    same_forces(got, expected).and_then(|()| same_totals(got, expected))
}

/// Compares bits. `name` says what an index stands for.
pub fn same_values(got: &[f64], expected: &[f64], name: impl Fn(usize) -> String) -> Comparison {
    if got.len() != expected.len() {
        return Err(format!("there are {} values, but should be {}", got.len(), expected.len()));
    }
    let mut differing = (0..got.len()).filter(|&at| got[at].to_bits() != expected[at].to_bits());
    let Some(at) = differing.next() else { return Ok(()) };
    let (values, count) = (instead_of(got[at], expected[at]), 1 + differing.count());
    Err(format!("{} is {values}; {count} of {} differ", name(at), got.len()))
}

/// Compares values, since the sign of a zero is free.
pub fn same_grid<T: Value>(what: &str, got: &[T], expected: &[T], mesh: &PmeMesh, frame: &Frame) -> Comparison {
    let ([_, ny, nz], points) = (mesh.grid, expected.len());
    if got.len() != points {
        return Err(format!("the {what} has {} points, but should have {points}", got.len()));
    }
    let differing: Vec<usize> = (0..points).filter(|&at| got[at] != expected[at]).collect();
    let Some(&first) = differing.first() else { return Ok(()) };
    let differing: Vec<_> = differing.iter().map(|at| [at / (ny * nz), at / nz % ny, at % nz]).collect();
    let atom = likeliest_atom(&differing, mesh, frame).map_or("no atom".into(), |atom| format!("atom {atom}"));
    let (point, count, values) = (differing[0], differing.len(), instead_of(got[first], expected[first]));
    Err(format!("the {what} at {point:?}, which {atom} touches, is {values}; {count} of {points} points differ"))
}

/// Of the atoms that touch the first point, the first that touches the most of them.
fn likeliest_atom(points: &[[usize; 3]], mesh: &PmeMesh, frame: &Frame) -> Option<usize> {
    let cell = frame.cell?;
    let touches = |fractional: Vector, point: &[usize; 3]| {
        (0..3).all(|axis| {
            let size = mesh.grid[axis] as i64;
            let start = (fractional[axis] * size as f64).floor() as i64;
            (point[axis] as i64 - start).rem_euclid(size) < mesh.order as i64
        })
    };
    let atoms = frame.positions.iter().map(|&position| cell.fractional(position)).enumerate().rev();
    let candidates = atoms.filter(|&(_, fractional)| touches(fractional, &points[0]));
    let best = candidates.max_by_key(|&(_, fractional)| points.iter().filter(|at| touches(fractional, at)).count());
    best.map(|(atom, _)| atom)
}

/// Applies the tolerances to each, and returns the largest relative error of the forces.
pub fn near_oracle(got: &[Results], expected: &Answer) -> Result<f64, String> {
    got.iter().try_fold(0.0, |worst, got| Ok(force_error_if_near(got, expected)?.max(worst)))
}

pub fn force_error_if_near(got: &Results, expected: &Answer) -> Result<f64, String> {
    let (label, forces) = (got.label(), expected.force_deviation(&got.forces));
    if !forces.is_allowed() {
        let error = |atom: &usize| norm(sub(got.forces[*atom], expected.forces[*atom])).abs();
        let atom = (0..got.forces.len()).rev().max_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or_default();
        let (got, expected) = (got.forces[atom], expected.forces[atom]);
        return Err(format!("{label}: {forces}. Furthest off is atom {atom}, with {got:?} for {expected:?}"));
    }
    let energies = got.energy.iter().flat_map(|energy| expected.energy_deviations(energy));
    let mut totals = energies.chain(got.virial.map(|virial| expected.virial_deviation(&virial)));
    totals.find(|total| !total.is_allowed()).map_or(Ok(forces.relative()), |total| Err(format!("{label}: {total}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_differ_in_three_ways_and_at_either_end() {
        let expected = [[0, 2], [1, 2]];
        assert_eq!(same_pairs(&expected, &expected), Ok(()));
        for (got, words) in [
            (&[[1, 2]][..], "0 and 2 is missing"),
            (&[[0, 2]], "1 and 2 is missing"),
            (&[[0, 1], [0, 2], [1, 2]], "0 and 1 is extra"),
            (&[[0, 2], [1, 2], [1, 3]], "1 and 3 is extra"),
            (&[[0, 2], [0, 2], [1, 2]], "0 and 2 is listed twice"),
        ] {
            assert!(same_pairs(got, &expected).unwrap_err().contains(words), "{words}");
        }
    }
}
