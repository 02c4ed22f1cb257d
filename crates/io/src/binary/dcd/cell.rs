//! The six numbers of a DCD cell, which programs fill in three ways without saying which.
//!
//! They are a, γ, b, β, α, c, with the angles as degrees or as cosines; or else the lower triangle of CHARMM's symmetric
//! shape matrix, whose rows are the cell's vectors as they lie among the coordinates.

use std::path::Path;

use molkern_core::Cell;

use crate::binary::numbers::set_cell;
use crate::stream::Frame;

/// A cell with less than this share of the volume that its edges could span is not believed if the other reading is.
const LEAST_SQUARENESS: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct CellRecord(pub [f64; 6]);

impl CellRecord {
    fn diagonal(self) -> [f64; 3] {
        [0, 2, 5].map(|at| self.0[at])
    }

    /// In the order α, β, γ.
    fn off_diagonal(self) -> [f64; 3] {
        [4, 3, 1].map(|at| self.0[at])
    }

    fn may_be_cosines(self) -> bool {
        self.off_diagonal().iter().all(|value| value.abs() <= 1.0)
    }

    fn by_angles(self) -> molkern_core::Result<Cell> {
        let degrees = |value| if self.may_be_cosines() { 90.0 - libm::asin(value).to_degrees() } else { value };
        Cell::from_lengths_and_angles(self.diagonal(), self.off_diagonal().map(degrees))
    }

    /// A shape matrix is positive definite.
    fn by_shape(self) -> Option<Cell> {
        let [xx, xy, yy, xz, yz, zz] = self.0;
        let minor = xx * yy - xy * xy;
        let determinant = minor * zz - xx * yz * yz - yy * xz * xz + 2.0 * xy * xz * yz;
        let is_definite = xx > 0.0 && minor > 0.0 && determinant > 0.0;
        Cell::new([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]).ok().filter(|_| is_definite)
    }

    /// The cell as a shape matrix, if that is the better reading. Where both are plausible, the file's kind decides.
    pub fn as_shape(self, expects_shape: bool) -> Option<Cell> {
        if self.may_be_cosines() && !expects_shape {
            return None;
        }
        let shape = self.by_shape()?;
        let Ok(angles) = self.by_angles() else { return Some(shape) };
        let squareness = |cell: &Cell| cell.volume() / cell.lengths().iter().product::<f64>();
        let holds_against = |one, other| squareness(one) >= LEAST_SQUARENESS.min(squareness(other));
        let is_shape = if expects_shape { holds_against(&shape, &angles) } else { !holds_against(&angles, &shape) };
        is_shape.then_some(shape)
    }

    pub fn apply(self, path: &Path, expects_shape: bool, frame: &mut Frame) {
        let mut note = |text: &str| frame.notices.push(format!("{}: {text}", path.display()));
        if self.diagonal() == [1.0; 3] {
            return note("a cell of 1 by 1 by 1 Å is a placeholder, and is ignored");
        }
        let shape = self.as_shape(expects_shape);
        if shape.is_some() && self.may_be_cosines() && self.off_diagonal().iter().any(|value| value.abs() > 1e-6) {
            note("the cell could hold cosines, but is read as a shape matrix, which this file's program writes");
        }
        set_cell(path, frame, self.diagonal(), || shape.map_or_else(|| self.by_angles(), Ok));
    }
}
