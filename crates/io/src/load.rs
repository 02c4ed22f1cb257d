//! Reads a whole system into memory.

use std::path::Path;

use crate::error::Error;
use crate::open::{RunWithForceField, open_with_force_field};
use crate::slice::FrameSlice;
use crate::system::System;

/// Opens files as [`open_with_force_field`] does, and reads all of their frames into memory.
pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<System, Error> {
    let RunWithForceField { topology, force_field, run } = open_with_force_field(paths)?;
    let mut stream = run.frames(FrameSlice::ALL, 0);
    let frames = stream.by_ref().collect::<Result<_, _>>()?;
    let notices = [run.notices(), &stream.take_notices()].concat();
    drop(stream);
    Ok(System { topology, atoms: run.into_atoms(), frames, force_field, notices })
}
