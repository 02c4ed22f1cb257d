//! Systems that repeat along none, some or all of three vectors.

use crate::lattice::MAX_COORDINATE;
use crate::vector::{Matrix, Vector, combine, cross, dot, norm, sub};
use crate::{Cell, Error, Result};

const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// The vectors along which a system repeats.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Boundary {
    vectors: Matrix,
    periodic: [bool; 3],
    basis: Basis,
}

/// A compact cell of a boundary's lattice, to bin atoms in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Basis {
    /// The periodic rows are short and nearly perpendicular. Each other row is a unit vector, normal to all the rest.
    pub vectors: Matrix,
    /// The rows whose dot products with a position are its coordinates in `vectors`.
    pub reciprocal: Matrix,
    /// Each periodic row of `vectors` as whole multiples of the boundary's own a, b and c. The other rows are zero.
    pub multiples: [[i32; 3]; 3],
}

impl Boundary {
    /// No periodicity.
    pub const OPEN: Self = Self {
        vectors: [[0.0; 3]; 3],
        periodic: [false; 3],
        basis: Basis { vectors: IDENTITY, reciprocal: IDENTITY, multiples: [[0; 3]; 3] },
    };

    /// Repeats along those of the rows a, b and c, in Å, that `periodic` names. The others are ignored, and may be zero.
    pub fn new(vectors: [[f64; 3]; 3], periodic: [bool; 3]) -> Result<Self> {
        // Adding zero turns −0 into +0, so that equal boundaries give the same bits.
        let vectors: Matrix =
            std::array::from_fn(|row| vectors[row].map(|value| if periodic[row] { value + 0.0 } else { 0.0 }));
        if !vectors.as_flattened().iter().all(|value| value.abs() <= MAX_COORDINATE) {
            Cell::new(vectors)?;
        }
        Cell::new(completed(vectors, periodic)).map_err(|_| {
            let repeating: Vec<_> = (0..3).filter(|&row| periodic[row]).map(|row| vectors[row]).collect();
            Error::invalid(
                "cell",
                format!("the periodic vectors {repeating:?} are flat: too short, or not independent"),
            )
        })?;
        let (reduced, multiples) = reduced(vectors, periodic);
        if multiples.as_flattened().iter().any(|multiple| multiple.abs() > 1e6) {
            return Err(Error::invalid("cell", format!("the vectors {vectors:?} are too skewed to count shifts in")));
        }
        let cell = Cell::new(completed(reduced, periodic))?;
        let multiples = multiples.map(|row| row.map(|multiple| multiple as i32));
        Ok(Self {
            vectors,
            periodic,
            basis: Basis { vectors: cell.vectors(), reciprocal: *cell.reciprocal(), multiples },
        })
    }

    /// Repeats along all three vectors of a cell, or is open if there is none.
    pub fn of_cell(cell: Option<&Cell>) -> Result<Self> {
        cell.map_or(Ok(Self::OPEN), |cell| Self::new(cell.vectors(), [true; 3]))
    }

    /// The rows a, b and c. Those that do not repeat are zero.
    pub fn vectors(&self) -> &[[f64; 3]; 3] {
        &self.vectors
    }

    /// Whether it repeats along each.
    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    #[doc(hidden)]
    pub fn basis(&self) -> &Basis {
        &self.basis
    }
}

/// One system of a batch.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct NeighborSystem {
    /// How many of the batch's atoms are its own.
    pub atoms: usize,
    /// Along what it repeats.
    pub boundary: Boundary,
}

impl NeighborSystem {
    /// Describes one system.
    pub fn new(atoms: usize, boundary: Boundary) -> Self {
        Self { atoms, boundary }
    }
}

/// Replaces each open row, which is zero, by a unit vector normal to the others. It stays zero if those are dependent.
fn completed(mut rows: Matrix, periodic: [bool; 3]) -> Matrix {
    let unit = |v: Vector| if norm(v) > 0.0 { v.map(|value| value / norm(v)) } else { v };
    for row in (0..3).filter(|&row| !periodic[row]) {
        let (u, v) = (unit(rows[(row + 1) % 3]), unit(rows[(row + 2) % 3]));
        rows[row] = unit(if norm(u) > 0.0 && norm(v) > 0.0 {
            cross(u, v)
        } else {
            // At most one direction is taken. The row's own axis serves unless it is nearly that one.
            let taken = if norm(u) > 0.0 { u } else { v };
            let axis = if taken[row].abs() < 0.8 { row } else { (row + 1) % 3 };
            sub(IDENTITY[axis], taken.map(|value| value * taken[axis]))
        });
    }
    rows
}

/// Shortens each periodic row by the others until none gains. Also returns the new rows as multiples of the old.
fn reduced(given: Matrix, periodic: [bool; 3]) -> (Matrix, Matrix) {
    let mut multiples: Matrix = std::array::from_fn(|row| if periodic[row] { IDENTITY[row] } else { [0.0; 3] });
    let (mut rows, mut shortened) = (given, true);
    while std::mem::take(&mut shortened) {
        for k in (0..3).filter(|&k| periodic[k]) {
            let (u, v) = ((k + 1) % 3, (k + 2) % 3);
            let along =
                |w: usize| if periodic[w] { (dot(rows[k], rows[w]) / dot(rows[w], rows[w])).round() } else { 0.0 };
            for (m, n) in [(along(u), 0.0), (0.0, along(v)), (1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
                let candidate = combine([1.0, -m, -n], &[multiples[k], multiples[u], multiples[v]]);
                let row = combine(candidate, &given);
                if dot(row, row) < (1.0 - 1e-4) * dot(rows[k], rows[k]) {
                    (rows[k], multiples[k], shortened) = (row, candidate, true);
                    break;
                }
            }
        }
    }
    (rows, multiples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skewed_slab_gets_a_square_basis() {
        let given = [[10.0, 0.0, 0.0], [f64::NAN; 3], [1000.0, 0.0, 10.0]];
        let basis = *Boundary::new(given, [true, false, true]).unwrap().basis();
        assert_eq!(basis.vectors, [[10.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 10.0]]);
        assert_eq!(basis.multiples, [[1, 0, 0], [0, 0, 0], [-100, 0, 1]]);
    }

    #[test]
    fn a_wire_along_any_axis_gets_two_normals() {
        for (row, direction) in (0..3).flat_map(|row| IDENTITY.map(|direction| (row, direction))) {
            let wire = Boundary::new([direction; 3], [0, 1, 2].map(|axis| axis == row)).unwrap();
            let [a, b, c] = wire.basis().vectors;
            assert_eq!(dot(a, cross(b, c)).abs(), 1.0);
        }
        assert_eq!(Boundary::new([[1.0; 3]; 3], [false; 3]), Ok(Boundary::OPEN));
    }

    #[test]
    fn dependent_periodic_vectors_are_refused() {
        assert!(Boundary::new([[1.0; 3]; 3], [true, true, false]).is_err());
        assert!(Boundary::new([[0.0; 3]; 3], [false, true, false]).is_err());
    }
}
