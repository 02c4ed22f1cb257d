//! Smooth PME: one chain of launches, with nothing returning to the host between them.

mod density;
mod layers;
mod lines;
mod mesh;
mod patch;
mod pencil;
mod solve;

use std::sync::Arc;

use molkern_core::alchemy::State;
use molkern_core::backend::{ForcePlan, FrameStore, Outcome, SumStore, downcast};
use molkern_core::charges::ChargeArray;
use molkern_core::pme::{Grids, PmePlan, PmeSpec};
use molkern_core::{Cell, Result, Want};

use crate::frame::GpuFrame;
use crate::gpu::Gpu;
use crate::program::Program;
use crate::sums::GpuSums;
use crate::transfer::plain;
use density::Density;
pub use layers::Layers;
use mesh::Mesh;
pub use patch::GpuPatch;
pub use pencil::GpuPencil;
use solve::Solver;

pub fn sample_programs() -> impl Iterator<Item = Program> {
    let meshes = (4..=8)
        .map(|order| mesh::program(order, mesh::BRICKS[order % 2], order % 2 == 0, order % 3 == 0 || order == 7));
    let meshes = meshes.chain([mesh::interpolation_program(8), pencil::program([56, 90, 192], true)]);
    meshes.chain([solve::program([56, 90, 192], 132, true), solve::program([4, 35, 2048], 132, false)])
}

pub struct GpuPme {
    pub layers: Layers,
    mesh: Mesh,
    solver: Solver,
    density: Density,
    /// The cell that the influence table is known to hold, and that of the last evaluation.
    tabulated: Option<Cell>,
    enqueued: Option<Cell>,
    unsettled: bool,
}

impl GpuPme {
    pub fn new(gpu: &Gpu, spec: &PmeSpec, charges: &[f64], layers: Layers) -> Result<Self> {
        let mut plan = Self {
            density: Density::new(gpu, layers.capacity() * spec.mesh.grid.iter().product::<usize>())?,
            solver: Solver::new(gpu, spec, &layers)?,
            mesh: Mesh::new(gpu, &spec.mesh, None, charges.len(), &layers)?,
            layers,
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
        self.density.scale_for(&charges);
        Ok(())
    }

    fn prepare_for_charges(&mut self, largest: f64) -> Result<Vec<ChargeArray>> {
        self.density.scale_for(&[largest as f32]);
        Ok(vec![plain(&self.mesh.charges)])
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        self.layers.set_state(&states[0]);
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast::<GpuFrame, GpuSums>(frame, sums)?;
        if self.unsettled {
            // The last evaluation may have stopped anywhere.
            self.tabulated = None;
            self.mesh.clear()?;
            self.density.clear()?;
        }
        let layers = self.layers.view(sums)?;
        let [bin, spread, _, gather] = self.mesh.launches(frame, sums, layers, &self.density, self.solver.arrays());
        let mut launches = vec![bin, spread];
        let totals = (layers.count as usize, self.layers.tallies(sums));
        launches.extend(self.solver.launches(frame, sums, totals, &self.density, self.tabulated != frame.cell));
        launches.push(gather);
        sums.add_branch(true, launches);
        (self.enqueued, self.unsettled) = (frame.cell, true);
        Ok(())
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.detach();
        self.density.settle()
    }

    /// A first evaluation shows whether 32 bits hold the density.
    fn is_steady(&self, _: Option<&Cell>) -> bool {
        self.tabulated.is_some() && !self.unsettled
    }

    fn detach(&mut self) {
        (self.tabulated, self.unsettled) = (self.enqueued, false);
        self.layers.settle(true);
    }

    fn review(&mut self, completed: bool) -> Result<()> {
        self.unsettled |= !completed;
        self.layers.settle(!self.unsettled);
        if self.unsettled { Ok(()) } else { self.density.settle().map(drop) }
    }
}

impl PmePlan for GpuPme {
    fn potential(&self) -> Result<Vec<f32>> {
        self.solver.read_potential()
    }

    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids> {
        let (frame, sums) = downcast::<GpuFrame, GpuSums>(frame, sums)?;
        // The transform has cleared the density, so spread it again. The next evaluation cleans up after that.
        self.unsettled = true;
        sums.begin(Want::FORCES, false)?;
        let layers = self.layers.view(sums)?;
        let [bin, spread, ..] = self.mesh.launches(frame, sums, layers, &self.density, self.solver.arrays());
        sums.run(vec![bin, spread])?;
        Ok(Grids { density: self.density.read()?, potential: self.potential()? })
    }
}
