//! Positions and cells from binary numbers.

use std::path::Path;

use molkern_core::Cell;
use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::vector::norm;

use crate::error::{Error, Result};
use crate::stream::Draft;

pub const ANGSTROMS_PER_NM: f64 = 10.0;

/// The big-endian 32-bit words that `bytes` starts with. Those that it lacks are zero.
pub fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    let whole = bytes.as_chunks().0;
    std::array::from_fn(|at| whole.get(at).map_or(0, |&word| u32::from_be_bytes(word)))
}

/// A big-endian floating-point type.
#[derive(Clone, Copy, PartialEq)]
pub enum Real {
    Single,
    Double,
}

impl Real {
    pub fn size(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    /// The scaled numbers that `bytes` starts with. Those that it lacks are zero.
    pub fn array<const N: usize>(self, bytes: &[u8], scale: f64) -> [f64; N] {
        let number = |at: usize| match self {
            Self::Single => bytes.as_chunks().0.get(at).map(|&bytes| f32::from_be_bytes(bytes).into()),
            Self::Double => bytes.as_chunks().0.get(at).map(|&bytes| f64::from_be_bytes(bytes)),
        };
        std::array::from_fn(|at| scale * number(at).unwrap_or(0.0))
    }

    /// Reads x, y and z of one atom after another.
    pub fn positions(self, path: &Path, bytes: &[u8], scale: f64, positions: &mut Vec<[f64; 3]>) -> Result<()> {
        let is_sound = match self {
            Self::Single => append(bytes, |bytes| scale * f64::from(f32::from_be_bytes(bytes)), positions),
            Self::Double => append(bytes, |bytes| scale * f64::from_be_bytes(bytes), positions),
        };
        if is_sound { Ok(()) } else { check_positions(path, positions) }
    }
}

/// Returns whether all the numbers could be coordinates.
fn append<const SIZE: usize>(bytes: &[u8], number: impl Fn([u8; SIZE]) -> f64, positions: &mut Vec<[f64; 3]>) -> bool {
    /// Each block is checked while it is in the nearest cache.
    const BLOCK: usize = 512;
    let atoms = bytes.as_chunks().0.as_chunks::<3>().0;
    positions.reserve_exact(atoms.len());
    atoms.chunks(BLOCK).all(|block| {
        let done = positions.len();
        positions.extend(block.iter().map(|atom| atom.map(&number)));
        positions[done..].as_flattened().iter().fold(true, |all, &value| all & is_coordinate(value))
    })
}

#[inline]
pub fn is_coordinate(value: f64) -> bool {
    value.abs() <= MAX_COORDINATE
}

/// Names the first atom that has an impossible coordinate.
pub fn check_positions(path: &Path, positions: &[[f64; 3]]) -> Result<()> {
    let values = positions.as_flattened();
    let Some(at) = values.iter().position(|&value| !is_coordinate(value)) else { return Ok(()) };
    let (atom, value) = (at / 3 + 1, values[at]);
    let reason =
        format!("a coordinate of atom {atom} is {value:e}, but must be finite and within ±{MAX_COORDINATE:e} Å");
    Err(Error::malformed(path, None, reason))
}

/// Gives a frame its cell, unless lengths of zero say that it has none. A caller's cell can replace one that is unsound.
pub fn set_cell(path: &Path, frame: &mut Draft, lengths: [f64; 3], make: impl FnOnce() -> molkern_core::Result<Cell>) {
    let cell = match lengths.iter().filter(|&&length| length == 0.0).count() {
        0 => make().map_err(|error| Error::malformed(path, None, error)),
        3 => return,
        _ => {
            let what = format!(
                "a box that is only partly periodic: this one has lengths of {lengths:?} Å. Supply a cell (--cell) that \
                 leaves more vacuum along the open vectors than the longest distance of interest, or do without \
                 (--cell none)"
            );
            Err(Error::unsupported(path, None, what))
        }
    };
    match cell {
        Ok(cell) => frame.cell = Some(cell),
        Err(error) => frame.cell_error = Some(error),
    }
}

/// Gives a frame the cell of a GROMACS box, which is its three vectors.
pub fn set_box(path: &Path, frame: &mut Draft, values: [f64; 9]) {
    let vectors = [0, 3, 6].map(|at| [values[at], values[at + 1], values[at + 2]]);
    set_cell(path, frame, vectors.map(norm), || Cell::new(vectors));
}
