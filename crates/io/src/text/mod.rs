//! The text trajectories that have a count of atoms and then a line for each: GRO, XYZ and LAMMPS dumps.

pub mod decimal;
pub mod dump;
pub mod fingerprint;
pub mod gro;
pub mod rows;
pub mod tabs;
mod whole;
pub mod words;
pub mod xyz;

pub use whole::WholeFile;

use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::{Boundary, Cell};

use crate::error::Result;
use crate::source::Source;
use crate::stream::Draft;

/// Gives a frame the cell that `part` describes. Vectors that are all zero mean no cell.
///
/// No cell stands for a box that repeats along only some of its vectors, so the caller must allow that or supply one.
fn set_cell(source: &Source, part: &str, vectors: [[f64; 3]; 3], periodic: [bool; 3], frame: &mut Draft) -> Result<()> {
    if periodic == [false; 3] {
        frame.notices.push(source.notice_at(part, "the box is not periodic, so there is no cell"));
    } else if vectors == [[0.0; 3]; 3] {
        frame.notices.push(source.notice_at(part, "the box is all zeros, and is ignored"));
    } else if periodic != [true; 3] {
        let open: Vec<&str> = (0..3).filter(|&axis| !periodic[axis]).map(|axis| ["a", "b", "c"][axis]).collect();
        let [a, b, c] = vectors.map(|vector| vector.iter().map(|v| v * v).sum::<f64>().sqrt());
        let what = format!(
            "a box that is only partly periodic: this one, of {a:.4} x {b:.4} x {c:.4} Å, is open along {}. Supply a \
             cell (--cell) that adds more vacuum there than the longest distance of interest, or do without (--cell none)",
            open.join(" and ")
        );
        frame.cell_error = Some(source.unsupported_at(part, what));
        frame.partial_cell = Some(Boundary::new(vectors, periodic).map_err(|error| source.malformed_at(part, error)));
    } else {
        frame.cell = Some(Cell::new(vectors).map_err(|error| source.malformed_at(part, error))?);
    }
    Ok(())
}

/// Fails on the zeros that a crash leaves in place of a block. With no count of atoms, nothing else shows the loss.
pub fn check_no_lost_block(source: &Source) -> Result<()> {
    match memchr::memmem::find(source.text.as_bytes(), &[0; 16]) {
        Some(at) => Err(source.malformed_at(&source.text[at..], "a block of zero bytes stands in place of the text")),
        None => Ok(()),
    }
}

pub fn is_in_range(position: &[f64; 3]) -> bool {
    position.iter().all(|value| value.abs() <= MAX_COORDINATE)
}
