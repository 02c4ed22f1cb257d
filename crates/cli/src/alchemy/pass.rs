//! One device's frames.

use anyhow::Result;
use molkern::io::Frame;
use molkern::{AlchemicalEvaluator, Alchemy, Want};
use molkern_core::vector::Matrix;

use super::lambdas::States;
use super::partitions::Partitions;
use super::record::Record;
use crate::backend::blame_options;
use crate::energy::planner::Planner;
use crate::progress::Progress;
use crate::sharing::Worker;

pub struct Task<'a> {
    pub alchemy: Alchemy,
    pub states: &'a States,
    /// From one frame to the next.
    pub picoseconds: f64,
    pub want: Want,
    pub forces: bool,
}

impl Task<'_> {
    fn plan(&self, planner: &Planner) -> molkern::Result<AlchemicalEvaluator> {
        let mut evaluator = planner
            .plan(|device, topology, cell, settings| device.plan_alchemy(topology, cell, settings, &self.alchemy))?;
        evaluator.set_foreign_lambdas(&self.states.foreign).map(|()| evaluator)
    }
}

pub struct Pass<'a> {
    planner: Planner<'a>,
    task: &'a Task<'a>,
    partitions: Partitions<'a>,
    evaluator: AlchemicalEvaluator,
}

impl<'a> Pass<'a> {
    pub fn new(planner: Planner<'a>, task: &'a Task, partitions: Partitions<'a>) -> Result<Self> {
        Ok(Self { evaluator: task.plan(&planner).map_err(blame_options)?, planner, task, partitions })
    }

    pub fn evaluator(&self) -> &AlchemicalEvaluator {
        &self.evaluator
    }
}

impl Worker for Pass<'_> {
    /// With the forces, if they are wanted.
    type Outcome = (Record, Vec<[f64; 3]>);
    type Carry = Option<Matrix>;

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Self::Outcome> {
        let Self { planner, task, partitions, evaluator } = self;
        partitions.check(frame)?;
        let input = planner.input;
        let locate = |error| input.locate(frame.index, error);
        if planner.refine(frame, evaluator.settings(), progress).map_err(locate)? {
            *evaluator = task.plan(planner).map_err(locate)?;
        }
        let (positions, cell, lambda) = (&frame.positions, frame.cell.as_ref(), task.states.own);
        let mut forces = vec![[0.0; 3]; if task.forces { positions.len() } else { 0 }];
        let totals = match task.forces {
            true => evaluator.compute_into(positions, cell, lambda, task.want, &mut forces),
            false => evaluator.compute_totals(positions, cell, lambda, task.want),
        };
        Ok((Record::new(frame, task.picoseconds, evaluator.settings(), totals.map_err(locate)?)?, forces))
    }

    fn carry(&self) -> Self::Carry {
        self.planner.carry()
    }

    fn resume(&mut self, carry: Self::Carry) -> Result<()> {
        self.planner.resume(carry)?;
        self.evaluator = self.task.plan(&self.planner)?;
        Ok(())
    }
}
