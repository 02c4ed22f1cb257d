//! One device's frames.

use anyhow::Result;
use molkern::io::Frame;
use molkern::{AtomEnergies, Device, Evaluator, ResolvedSettings, Want};
use molkern_core::vector::Matrix;
use serde::{Deserialize, Serialize};

use super::planner::Planner;
use super::record::Record;
use crate::groups;
use crate::progress::Progress;
use crate::sharing::Worker;

#[derive(Clone, Copy)]
pub struct Wanted {
    pub want: Want,
    pub forces: bool,
    pub per_atom: bool,
}

/// What is not wanted is empty.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub record: Record,
    pub forces: Vec<[f64; 3]>,
    /// Each atom's Lennard-Jones energy, electrostatic energy and potential.
    pub per_atom: Vec<[f64; 3]>,
    pub groups: Option<groups::Outcome>,
}

pub struct Pass<'a> {
    planner: Planner<'a>,
    wanted: Wanted,
    evaluator: Evaluator,
    groups: Option<groups::Pass<'a>>,
    per_atom: Option<AtomEnergies>,
}

impl<'a> Pass<'a> {
    pub fn new(planner: Planner<'a>, wanted: Wanted, groups: Option<groups::Cast<'a>>) -> Result<Self> {
        let (evaluator, groups) = (planner.plan(Device::plan_energy)?, groups.map(groups::Pass::new));
        Ok(Self { planner, wanted, evaluator, groups, per_atom: None })
    }

    pub fn settings(&self) -> &ResolvedSettings {
        self.evaluator.settings()
    }

    /// The other plans are made when they are next needed.
    fn plan_again(&mut self) -> molkern::Result<()> {
        self.groups.iter_mut().for_each(groups::Pass::forget_plans);
        self.per_atom = None;
        self.evaluator = self.planner.plan(Device::plan_energy)?;
        Ok(())
    }

    fn per_atom(&mut self, frame: &Frame) -> molkern::Result<Vec<[f64; 3]>> {
        let plan = self.per_atom.take().map_or_else(|| self.planner.plan(Device::plan_atom_energies), Ok)?;
        let atoms = self.per_atom.insert(plan).compute(&frame.positions, frame.cell.as_ref())?;
        Ok((0..atoms.lj.len()).map(|atom| [atoms.lj[atom], atoms.electrostatic[atom], atoms.potential[atom]]).collect())
    }
}

impl Worker for Pass<'_> {
    type Outcome = Outcome;
    type Carry = Option<Matrix>;

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Outcome> {
        let (input, wanted) = (self.planner.input, self.wanted);
        let locate = |error| input.locate(frame.index, error);
        if self.planner.refine(frame, self.evaluator.settings(), progress).map_err(locate)? {
            self.plan_again().map_err(locate)?;
        }
        let evaluation = self.evaluator.compute(&frame.positions, frame.cell.as_ref(), wanted.want).map_err(locate)?;
        Ok(Outcome {
            record: Record::new(frame.index, frame.cell, self.evaluator.settings(), &evaluation)?,
            forces: if wanted.forces { evaluation.forces } else { Vec::new() },
            groups: self.groups.as_mut().map(|groups| groups.compute(frame, &self.planner, progress)).transpose()?,
            per_atom: if wanted.per_atom { self.per_atom(frame).map_err(locate)? } else { Vec::new() },
        })
    }

    fn carry(&self) -> Self::Carry {
        self.planner.carry()
    }

    fn resume(&mut self, carry: Self::Carry) -> Result<()> {
        self.planner.resume(carry)?;
        Ok(self.plan_again()?)
    }
}
