//! The crystallographic cell of a PDB or mmCIF file.

use molkern_core::Cell;
use molkern_core::vector::{combine, cross, dot, norm, sub};

use crate::error::{Error, Result, place};
use crate::fields::starts_with;
use crate::stream::Lines;

/// A cell as a file states it.
pub struct Crystal<'a> {
    /// What the format calls the record, and its line.
    pub record: (&'a str, usize),
    /// Three lengths and three angles.
    pub numbers: [f64; 6],
    pub space_group: &'a str,
}

impl Crystal<'_> {
    pub fn cell(&self, lines: &Lines, notices: &mut Vec<String>) -> Result<Option<Cell>> {
        let ((record, line), path) = (self.record, lines.input().path());
        let mut note = |text: &str| notices.push(format!("{}: {text}", place(path, Some(line))));
        let [a, b, c, angles @ ..] = self.numbers;
        if [a, b, c] == [0.0; 3] || [a, b, c] == [1.0; 3] {
            note(&format!("{record} is a placeholder, not a cell, and is ignored"));
            return Ok(None);
        }
        let group = self.space_group.replace(' ', "");
        if group.starts_with(char::is_alphabetic) && !starts_with("P1", &group) {
            note("the cell is used as if its space group were P 1: no copies are made");
        }
        let cell = Cell::from_lengths_and_angles([a, b, c], angles);
        cell.map(Some).map_err(|error| Error::malformed(path, Some(line), error))
    }
}

/// The matrix that makes positions fractional. Its rows are zero until the file gives them.
#[derive(Default)]
pub struct Scale {
    pub rows: [[f64; 3]; 3],
    pub line: usize,
}

impl Scale {
    /// Turns a cell into the matrix's orientation. It keeps its own lengths and angles, which have more digits.
    pub fn orient(&self, cell: Cell, lines: &Lines, notices: &mut Vec<String>) -> Cell {
        let [u, v, w] = self.rows;
        let determinant = dot(u, cross(v, w));
        // The matrix has six decimals.
        let is_zero = |row: [f64; 3], at: usize| row[at].abs() <= 2e-6 + 1e-3 * norm(row);
        let is_usual = is_zero(v, 0) && is_zero(w, 0) && is_zero(w, 1) && u[0] > 0.0 && v[1] > 0.0 && w[2] > 0.0;
        if is_usual || determinant == 0.0 {
            return cell;
        }
        let stated = [cross(v, w), cross(w, u), cross(u, v)].map(|vector| vector.map(|value| value / determinant));
        // The usual x lies along a, and z across a and b.
        let unit = |vector: [f64; 3]| vector.map(|value| value / norm(vector));
        let axes = [stated[0], cross(w, stated[0]).map(|value| value * determinant), w].map(unit);
        let turned = cell.vectors().map(|vector| combine(vector, &axes));
        let fits = (0..3).all(|at| norm(sub(turned[at], stated[at])) < 0.02 * norm(turned[at]));
        let turned = Cell::new(turned).ok().filter(|_| fits);
        let text = match turned {
            Some(_) => "the cell is turned as this fractional matrix says, not with a along x and b in the xy plane",
            None => "this fractional matrix is that of another cell, and is ignored",
        };
        notices.push(format!("{}: {text}", place(lines.input().path(), Some(self.line))));
        turned.unwrap_or(cell)
    }
}
