//! Pair forces. `kernels/shared/nonbonded` has the same structs.

mod atoms;
mod breakdown;
mod formula;
mod listed;
mod perturbed;
mod walk;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::alchemy::State;
use molkern_core::backend::{ForcePlan, FrameStore, Outcome, Stage, SumStore, downcast};
use molkern_core::charges::ChargeArray;
use molkern_core::clusters::ClusterList;
use molkern_core::lattice::Images;
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::{Cell, Part, Result};

use crate::clusters::{SlotForces, prune_program};
use crate::frame::{FrameView, GpuFrame};
use crate::gpu::Gpu;
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::sums::{GpuSums, SumsView};
pub use breakdown::GpuBreakdown;
use formula::Formula;
use listed::ListedView;
use perturbed::Perturbed;
use walk::{Walk, Walker};

const LISTED_THREADS: usize = 128;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ListedArguments {
    frame: FrameView,
    sums: SumsView,
    listed: ListedView,
}

fn listed_program() -> Program {
    Program::new("nonbonded/listed.cu").with("THREADS", LISTED_THREADS)
}

pub fn sample_programs() -> impl Iterator<Item = Program> {
    let others = [prune_program(), listed_program(), perturbed::program(), breakdown::program()];
    formula::sample_programs().chain(others)
}

pub struct GpuNonbonded {
    walker: Walker,
    /// By part. The fast and the slow one are compiled when they are first asked for.
    formulas: [Option<Formula>; 3],
    listed_kernels: [Kernel; 2],
    perturbed: Option<Perturbed>,
}

impl GpuNonbonded {
    pub fn new(gpu: &Gpu, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Self> {
        let mut plan = Self {
            walker: Walker::new(gpu, spec, 3)?,
            formulas: [None; 3],
            listed_kernels: gpu.load(&listed_program(), ["listed_forces", "listed_totals"])?,
            perturbed: spec.perturbation.as_ref().map(|perturbation| Perturbed::new(gpu, perturbation)).transpose()?,
        };
        plan.formula(Part::Whole)?;
        plan.set_charges(charges)?;
        Ok(plan)
    }

    fn formula(&mut self, part: Part) -> Result<Formula> {
        match &mut self.formulas[part as usize] {
            Some(formula) => Ok(*formula),
            none => Ok(*none.insert(Formula::load(&self.walker.gpu, &self.walker.spec, part)?)),
        }
    }

    fn listed_launch(&self, frame: &GpuFrame, sums: &GpuSums) -> Option<Launch> {
        let listed = self.walker.listed(sums.want.part());
        let arguments = ListedArguments { frame: frame.view(), sums: sums.view(), listed };
        let blocks = (listed.pairs as usize).div_ceil(LISTED_THREADS);
        let kernel = self.listed_kernels[usize::from(sums.has_totals())];
        (blocks > 0).then(|| kernel.launch(Stage::Listed, blocks, LISTED_THREADS, &arguments))
    }

    fn settle_weights(&mut self, completed: bool) {
        self.perturbed.iter_mut().for_each(|perturbed| perturbed.own.settle(completed));
    }
}

impl ForcePlan for GpuNonbonded {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.walker.set_charges(charges)
    }

    fn prepare_for_charges(&mut self, _: f64) -> Result<Vec<ChargeArray>> {
        Ok(self.walker.charge_arrays())
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        self.perturbed.iter_mut().for_each(|perturbed| perturbed.states = states.clone());
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast::<GpuFrame, GpuSums>(frame, sums)?;
        let formula = self.formula(sums.want.part())?;
        let formula = (formula.kernels(sums.want), formula.potential);
        let Walk { mut launches, list, arguments } = self.walker.walk(frame, sums, formula, 0..0)?;
        let mut listed = Vec::from_iter(self.listed_launch(frame, sums));
        if let Some((perturbed, perturbation)) = self.perturbed.as_mut().zip(self.walker.spec.perturbation.as_ref()) {
            let (in_list, scaled) = perturbed.launches((&self.walker, perturbation), frame, sums, arguments)?;
            launches.push(in_list);
            listed.extend(scaled);
        }
        sums.collect(SlotForces { report: list.report, slot_of: self.walker.list.slot_of(), forces: list.forces });
        sums.add_branch(false, launches);
        if !listed.is_empty() {
            sums.add_branch(false, listed);
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.settle_weights(true);
        self.walker.list.settle()
    }

    fn is_steady(&self, cell: Option<&Cell>) -> bool {
        self.walker.list.is_steady(&Images::new(cell))
    }

    fn detach(&mut self) {
        self.settle_weights(true);
        self.walker.list.detach();
    }

    fn review(&mut self, completed: bool) -> Result<()> {
        if !completed {
            self.settle_weights(false);
        }
        self.walker.list.review(completed)
    }
}

impl NonbondedPlan for GpuNonbonded {
    fn list(&self) -> &dyn ClusterList {
        &self.walker.list
    }

    fn list_mut(&mut self) -> &mut dyn ClusterList {
        &mut self.walker.list
    }
}
