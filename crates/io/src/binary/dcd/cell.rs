//! The six numbers of a DCD cell, which programs fill in four ways without saying which.
//!
//! They are a, γ, b, β, α, c, with the angles as degrees or as cosines; or a, b, c, α, β, γ; or else the lower triangle of
//! CHARMM's symmetric shape matrix, whose rows are the cell's vectors as they lie among the coordinates.

use std::path::Path;

use molkern_core::Cell;

use crate::binary::numbers::set_cell;
use crate::stream::Draft;

/// A cell with less than this share of the volume that its edges could span is not believed if the other reading is.
const LEAST_SQUARENESS: f64 = 0.2;

/// Before this version CHARMM listed the lengths and then the angles. cpptraj still writes skewed cells so.
const FIRST_SHAPE_VERSION: u64 = 22;
/// Most other programs pose as this version of CHARMM, and write lengths and angles.
const BORROWED_VERSION: u64 = 24;

/// What a header shows of the program that wrote it.
#[derive(Clone, Copy)]
pub struct Writer {
    pub version: u64,
    /// CHARMM starts its titles with a star, which the programs that pose as it do not.
    pub has_charmm_title: bool,
}

#[derive(Clone, Copy)]
pub struct CellRecord {
    /// With the lengths or the diagonal at 0, 2 and 5.
    numbers: [f64; 6],
    writer: Writer,
}

impl CellRecord {
    pub fn new(numbers: [f64; 6], writer: Writer) -> Self {
        let record = Self { numbers, writer };
        if writer.version >= FIRST_SHAPE_VERSION || record.may_be_cosines() {
            return record;
        }
        let [a, b, c, alpha, beta, gamma] = numbers;
        Self { numbers: [a, gamma, b, beta, alpha, c], writer }
    }

    /// Whether a file that starts with this cell holds shape matrices.
    pub fn starts_shapes(self) -> bool {
        let Writer { version, has_charmm_title } = self.writer;
        let claims_shape = version > BORROWED_VERSION && (has_charmm_title || !self.may_be_cosines());
        claims_shape || self.as_shape(false).is_some()
    }

    fn diagonal(self) -> [f64; 3] {
        [0, 2, 5].map(|at| self.numbers[at])
    }

    /// In the order α, β, γ.
    fn off_diagonal(self) -> [f64; 3] {
        [4, 3, 1].map(|at| self.numbers[at])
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
        let [xx, xy, yy, xz, yz, zz] = self.numbers;
        let minor = xx * yy - xy * xy;
        let determinant = minor * zz - xx * yz * yz - yy * xz * xz + 2.0 * xy * xz * yz;
        let is_definite = xx > 0.0 && minor > 0.0 && determinant > 0.0;
        Cell::new([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]).ok().filter(|_| is_definite)
    }

    /// The cell as a shape matrix, if that is the better reading. Where both are plausible, the file's kind decides.
    fn as_shape(self, expects_shape: bool) -> Option<Cell> {
        if self.writer.version < FIRST_SHAPE_VERSION || (self.may_be_cosines() && !expects_shape) {
            return None;
        }
        let shape = self.by_shape()?;
        let Ok(angles) = self.by_angles() else { return Some(shape) };
        let squareness = |cell: &Cell| cell.volume() / cell.lengths().iter().product::<f64>();
        let holds_against = |one, other| squareness(one) >= LEAST_SQUARENESS.min(squareness(other));
        let is_shape = if expects_shape { holds_against(&shape, &angles) } else { !holds_against(&angles, &shape) };
        is_shape.then_some(shape)
    }

    /// What could be wrong with the reading that was chosen.
    fn doubt(self, is_shape: bool) -> Option<&'static str> {
        if self.off_diagonal().iter().all(|value| value.abs() <= 1e-6) {
            return None;
        }
        let [_, gamma, b, beta, alpha, _] = self.numbers;
        if self.writer.version < FIRST_SHAPE_VERSION && [b, beta, alpha] == [90.0; 3] && gamma != 90.0 {
            return Some(
                "the cell could be a rectangular one in NAMD's order, but is read as a, b, c and three angles, as its version says",
            );
        }
        match (is_shape, self.may_be_cosines()) {
            (true, true) => {
                Some("the cell could hold cosines, but is read as a shape matrix, which this file's program writes")
            }
            (true, false) if !self.writer.has_charmm_title => Some(
                "the cell is a shape matrix, whose first vector is not along x; older releases of cpptraj wrote one \
                 without turning the atoms to match, so if one of them made this file, use the trajectory that it read",
            ),
            (false, true) if self.writer.version > BORROWED_VERSION => {
                Some("the cell could be a shape matrix, but is read as cosines, since the title is not CHARMM's")
            }
            _ => None,
        }
    }

    pub fn apply(self, path: &Path, expects_shape: bool, frame: &mut Draft) {
        let mut note = |text: &str| frame.notices.push(format!("{}: {text}", path.display()));
        if self.diagonal() == [1.0; 3] {
            return note("a cell of 1 by 1 by 1 Å is a placeholder, and is ignored");
        }
        let shape = self.as_shape(expects_shape);
        self.doubt(shape.is_some()).into_iter().for_each(note);
        set_cell(path, frame, self.diagonal(), || shape.map_or_else(|| self.by_angles(), Ok));
    }
}
