//! One frame of a run.

use molkern_core::{Boundary, Cell};

use crate::system::Atom;

/// One set of coordinates.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// The frame's place in the whole run, from zero.
    pub index: usize,
    /// Each atom's position, in Å.
    pub positions: Vec<[f64; 3]>,
    /// The periodic cell, or `None` for an open system.
    pub cell: Option<Cell>,
    /// In place of a cell, a box that repeats along only some of its vectors, if the run
    /// [allows that](crate::Run::allow_partial_cells).
    pub partial_cell: Option<Boundary>,
    /// The frame's own atoms, only if they differ from the run's in number or in labels.
    pub atoms: Option<Vec<Atom>>,
}
