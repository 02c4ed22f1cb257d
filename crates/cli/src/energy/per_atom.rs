//! The file of `--per-atom`.

use std::path::Path;

use anyhow::{Context, Result};

use crate::atom_array::AtomArray;
use crate::output::{self, Outputs};

pub struct PerAtomFile<'a> {
    path: &'a Path,
    array: AtomArray,
}

impl<'a> PerAtomFile<'a> {
    pub fn new(path: &'a Path, outputs: &mut Outputs) -> Result<Self> {
        outputs.reserve(path, "npy", "the energies of atoms")?;
        Ok(Self { path, array: AtomArray::new(output::spool_beside(path)?) })
    }

    pub fn add(&mut self, rows: &[[f64; 3]]) -> Result<()> {
        self.array.add(rows).with_context(|| output::cannot_write(self.path))
    }

    pub fn stage(mut self, outputs: &mut Outputs) -> Result<()> {
        outputs.stage(self.path, |file| Ok(self.array.write_npy(file)?))
    }
}
