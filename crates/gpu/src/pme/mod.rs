//! Smooth PME: one chain of launches, with nothing returning to the host between them.

mod mesh;
mod solve;

use molkern_core::backend::{ForcePlan, FrameStore, Outcome, SumStore, downcast};
use molkern_core::pme::{PmePlan, PmeSpec};
use molkern_core::{Cell, Result};

use crate::frame::GpuFrame;
use crate::gpu::Gpu;
use crate::program::Program;
use crate::sums::GpuSums;
use crate::tune;
use mesh::Mesh;
use solve::Solver;

/// The density is summed in 32-bit integers, in units of this share of the charge unit. That leaves room for four times
/// the largest charge on one grid point, which a liquid does not reach; 2⁻²² would cost 1e-5 in the mesh's energy.
const DENSITY_STEP: f32 = 1.0 / (1 << 25) as f32;
/// How much coarser the density becomes each time that it might have overflowed.
const COARSENING: f32 = 16.0;

pub fn sample_programs() -> impl Iterator<Item = Program> {
    let meshes = (4..=8).map(|order| mesh::program(order, if order % 2 == 0 { 12 } else { 8 }));
    meshes.chain([[56, 90, 192], [4, 35, 2048]].map(|grid| solve::program(grid, 132)))
}

pub struct GpuPme {
    mesh: Mesh,
    solver: Solver,
    /// A power of two that no charge exceeds.
    charge_unit: f32,
    /// Above one while an evaluation is retried because its charges pile up.
    coarseness: f32,
    /// The cell that the influence table is known to hold, and that of the last evaluation.
    tabulated: Option<Cell>,
    enqueued: Option<Cell>,
    unsettled: bool,
}

impl GpuPme {
    pub fn new(gpu: &Gpu, spec: &PmeSpec, charges: &[f64]) -> Result<Self> {
        let mut plan = Self {
            solver: Solver::new(gpu, spec)?,
            mesh: Mesh::new(gpu, &spec.mesh, charges.len())?,
            charge_unit: 1.0,
            coarseness: 1.0,
            tabulated: None,
            enqueued: None,
            unsettled: false,
        };
        plan.set_charges(charges)?;
        Ok(plan)
    }
}

impl ForcePlan for GpuPme {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        let charges: Vec<f32> = charges.iter().map(|&charge| charge as f32).collect();
        self.mesh.charges.write(&charges)?;
        let largest = charges.iter().fold(1e-12f32, |largest, charge| largest.max(charge.abs()));
        self.charge_unit = libm::exp2f(libm::log2f(largest).ceil());
        Ok(())
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast::<GpuFrame, GpuSums>(frame, sums)?;
        if self.unsettled {
            // The last evaluation may have stopped anywhere.
            (self.tabulated, self.coarseness) = (None, 1.0);
            self.mesh.clear()?;
            self.solver.clear()?;
        }
        let unit = self.charge_unit * self.coarseness * DENSITY_STEP;
        let [bin, spread, gather] = self.mesh.launches(frame, sums, &self.solver, 1.0 / unit);
        let mut launches = vec![bin, spread];
        launches.extend(self.solver.launches(frame, sums, unit, self.tabulated != frame.cell));
        launches.push(gather);
        sums.add_branch(tune("URGENT", 1) == 1, launches);
        (self.enqueued, self.unsettled) = (frame.cell, true);
        Ok(())
    }

    fn settle(&mut self) -> Result<Outcome> {
        let too_dense = self.solver.take_too_dense()?;
        (self.tabulated, self.unsettled) = (self.enqueued, false);
        self.coarseness = if too_dense { self.coarseness * COARSENING } else { 1.0 };
        Ok(if too_dense { Outcome::Retry } else { Outcome::Done })
    }
}

impl PmePlan for GpuPme {}
