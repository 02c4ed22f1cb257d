//! The file of `--per-atom`.

use std::path::Path;

use anyhow::{Context, Result};
use molkern::io::Snapshot;
use molkern::{AtomEnergies, Device};

use super::planner::Planner;
use crate::atom_array::AtomArray;
use crate::output::{self, Outputs};

pub struct PerAtomFile<'a> {
    path: &'a Path,
    array: AtomArray,
    plan: Option<AtomEnergies>,
}

impl<'a> PerAtomFile<'a> {
    pub fn new(path: &'a Path, outputs: &mut Outputs) -> Result<Self> {
        outputs.reserve(path, "npy", "the energies of atoms")?;
        Ok(Self { path, array: AtomArray::new(output::spool_beside(path)?), plan: None })
    }

    pub fn add(&mut self, frame: &Snapshot, planner: &Planner, is_refined: bool) -> Result<()> {
        let locate = |error| planner.input.locate(frame.index, error);
        let plan = self.plan.take().filter(|_| !is_refined);
        let plan = plan.map_or_else(|| planner.plan(Device::plan_atom_energies), Ok).map_err(locate)?;
        let atoms = self.plan.insert(plan).compute(&frame.positions, frame.cell.as_ref()).map_err(locate)?;
        let row = |atom: usize| [atoms.lj[atom], atoms.electrostatic[atom], atoms.potential[atom]];
        let rows: Vec<_> = (0..atoms.lj.len()).map(row).collect();
        self.array.add(&rows).with_context(|| output::cannot_write(self.path))
    }

    pub fn stage(mut self, outputs: &mut Outputs) -> Result<()> {
        outputs.stage(self.path, |file| Ok(self.array.write_npy(file)?))
    }
}
