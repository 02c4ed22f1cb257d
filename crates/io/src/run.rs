//! An opened run.

use std::fmt;
use std::sync::Arc;

use molkern_core::Cell;

use crate::coordinates::Contents;
use crate::error::Error;
use crate::slice::FrameSlice;
use crate::stream::{self, Frames};
use crate::system::Atom;

/// The atoms of a simulation, and the files that hold its frames.
pub struct Run {
    pub(crate) contents: Arc<Contents>,
    pub(crate) notices: Vec<String>,
}

impl Run {
    /// The atoms, in file order. If no file names them, their labels are empty.
    pub fn atoms(&self) -> &[Atom] {
        &self.contents.labels.atoms
    }

    /// Each atom's radius in Å, from the first PQR file. Some force fields give hydrogens a radius of zero.
    pub fn radii(&self) -> Option<&[f64]> {
        self.column(&self.contents.columns.radii)
    }

    /// Each atom's charge in e, from the prmtop or the PSF, or else from the first PQR file.
    ///
    /// A prmtop with multipoles or induced dipoles gives none.
    pub fn charges(&self) -> Option<&[f64]> {
        self.column(&self.contents.columns.charges)
    }

    /// Each atom's B-factor, from the first model of the first PDB or mmCIF file that has any. A missing one is NaN.
    pub fn b_factors(&self) -> Option<&[f64]> {
        self.column(&self.contents.columns.b_factors)
    }

    fn column<'a>(&self, values: &'a [f64]) -> Option<&'a [f64]> {
        (!values.is_empty() && !self.may_relabel()).then_some(values)
    }

    /// Whether a frame may bring its own atoms, as those of LAMMPS dumps and XYZ files can.
    #[doc(hidden)]
    pub fn may_relabel(&self) -> bool {
        self.contents.parts.iter().any(|part| part.may_relabel)
    }

    /// Whatever was assumed or left out while opening. Show these to the user, and those of [`Frames`] too.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Gives every frame this cell, or none, whatever the files say.
    pub fn set_cell(&mut self, cell: Option<Cell>) {
        Arc::make_mut(&mut self.contents).given_cell = Some(cell);
    }

    /// Lets a frame of an XYZ, GRO or LAMMPS file have a [`partial_cell`](crate::Frame::partial_cell) and no cell.
    ///
    /// Without this or [`Self::set_cell`], a box that is only partly periodic is an error.
    pub fn allow_partial_cells(&mut self) {
        Arc::make_mut(&mut self.contents).allows_partial_cells = true;
    }

    /// Starts to read the chosen frames, on `threads` threads that work ahead of the caller.
    ///
    /// With no threads, each frame is read when it is asked for. Files can be read any number of times, but a pipe only
    /// once, and only by a slice without negative numbers.
    pub fn frames(&self, slice: FrameSlice, threads: usize) -> Frames {
        Frames::start(self.contents.clone(), slice, threads, &self.notices)
    }

    /// Counts the whole frames, by passing through the files without decoding them. This fails on a pipe.
    pub fn count_frames(&self) -> Result<usize, Error> {
        stream::count(&self.contents)
    }

    /// The length of each file that holds frames, as it was when opened. A pipe has none.
    #[doc(hidden)]
    pub fn file_lengths(&self) -> Vec<Option<u64>> {
        self.contents.parts.iter().map(|part| part.origin.length()).collect()
    }

    pub(crate) fn into_atoms(self) -> Vec<Atom> {
        Arc::try_unwrap(self.contents).map_or_else(|shared| shared.labels.atoms.clone(), |own| own.labels.atoms)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files: Vec<_> = self.contents.parts.iter().map(|part| part.origin.path()).collect();
        f.debug_struct("Run").field("atoms", &self.atoms().len()).field("files", &files).finish_non_exhaustive()
    }
}
