//! Smooth PME, with the arithmetic of the scalar reference in both precisions.
//!
//! All sums over atoms and waves are integers, so neither the threads nor the order of the atoms change a bit.

mod bins;
mod fft;
mod influence;
mod lanes;
mod mesh;
mod passes;
mod patch;
mod pencil;
mod plane;
mod splines;
mod stencils;
#[cfg(test)]
mod tests;
mod transform;

use std::sync::Arc;

use molkern_core::alchemy::totals::tally_grid;
use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::fixed::Ledger;
use molkern_core::pme::{Grids, PmePlan, PmeSpec, units_per_charge};
use molkern_core::{Cell, Error, GridBox, Precision, Result, Want};

use crate::frame::Frame;
use crate::host::Host;
use crate::memory::Account;
use crate::sums::Sums;
use mesh::{Chosen, Mesh};
pub use passes::Passes;
pub use patch::Patch;
use transform::Transform;

const WHAT: &str = "the PME grid";

fn cell_of(frame: &Frame) -> Result<&Cell> {
    frame.cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))
}

/// In `exact`, the virial counts towards the load even if only the energy is asked for.
fn totals_for(want: Want, precision: Precision) -> Want {
    if precision == Precision::Exact && want.has_totals() { Want::ENERGY | Want::VIRIAL } else { want }
}

pub struct Pme {
    mesh: Mesh,
    /// Those of a transformation, whose grids take their turns in the same storage.
    partitions: Option<(Arc<Partitions>, State)>,
    transform: Transform,
    host: Arc<Host>,
    account: Account,
}

impl Pme {
    pub fn new(
        host: &Arc<Host>,
        spec: &PmeSpec,
        charges: &[f64],
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Self> {
        let whole = GridBox { start: [0; 3], size: spec.mesh.grid };
        let mesh = Mesh::new(host.level, spec, whole, charges.len(), Transform::bytes_for(whole.size))?;
        let mut plan = Self {
            partitions: partitions.map(|partitions| (partitions.clone(), State::default())),
            transform: Transform::new(mesh.engine, spec)?,
            mesh,
            host: host.clone(),
            account: host.ledger.open(0),
        };
        plan.set_charges(charges)?;
        plan.count_memory();
        Ok(plan)
    }

    fn evaluate(&mut self, frame: &Frame, sums: &mut Sums) -> Result<()> {
        let cell = cell_of(frame)?;
        let Some((partitions, state)) = self.partitions.clone() else {
            let totals = self.solve(frame, cell, None, sums);
            sums.ledger.merge(&totals);
            return self.gather(cell, 1.0, sums);
        };
        for (grid, (members, weight)) in partitions.layers(&state, sums.has_totals()).into_iter().enumerate() {
            let totals = self.solve(frame, cell, Some(&|atom| members >> partitions.labels[atom] & 1 != 0), sums);
            tally_grid(grid, &totals, &mut sums.ledger, &mut sums.tallies);
            if weight != 0.0 {
                self.gather(cell, weight, sums)?;
            }
        }
        Ok(())
    }

    /// Sets the potential of the `chosen` atoms at every atom. It runs in the pool.
    pub fn potentials(&mut self, frame: &Frame, chosen: Chosen, sums: &mut Sums, potentials: &mut [f32]) -> Result<()> {
        let cell = cell_of(frame)?;
        self.solve(frame, cell, chosen, sums);
        self.mesh.potentials(&frame.positions, cell, &|a, b| self.transform.row(a, b), potentials)?;
        self.count_memory();
        sums.end_stage(Stage::Gather);
        Ok(())
    }

    /// Leaves the potential of the `chosen` atoms in the transform, and returns the totals that `sums` wants.
    fn solve(&mut self, frame: &Frame, cell: &Cell, chosen: Chosen, sums: &mut Sums) -> Ledger {
        let want = totals_for(sums.want, self.mesh.engine.precision);
        self.mesh.choose(&frame.positions, cell, chosen);
        let density = self.mesh.spread();
        sums.end_stage(Stage::Spread);
        let totals = self.transform.solve(&density, cell, want);
        sums.end_stage(Stage::Transform);
        totals
    }

    fn gather(&mut self, cell: &Cell, weight: f64, sums: &mut Sums) -> Result<()> {
        self.mesh.gather(cell, weight, &|a, b| self.transform.row(a, b), sums)?;
        sums.end_stage(Stage::Gather);
        Ok(())
    }

    fn count_memory(&mut self) {
        self.account.set(self.mesh.bytes() + self.transform.bytes());
    }
}

impl ForcePlan for Pme {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.mesh.charges.iter_mut().zip(charges).for_each(|(kept, &charge)| *kept = charge as f32);
        self.mesh.units = units_per_charge(&self.mesh.charges);
        Ok(())
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        self.partitions.iter_mut().for_each(|(_, state)| *state = states[0]);
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast(frame, sums)?;
        let result = self.host.clone().run(|| self.evaluate(frame, sums));
        self.count_memory();
        result
    }
}

impl PmePlan for Pme {
    fn potential(&self) -> Result<Vec<f32>> {
        let [size_a, size_b, _] = self.mesh.layout.grid;
        Ok((0..size_a * size_b).flat_map(|row| self.transform.row(row / size_b, row % size_b)).copied().collect())
    }

    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids> {
        let (frame, _) = downcast::<Frame, Sums>(frame, sums)?;
        let (cell, potential) = (cell_of(frame)?, self.potential()?);
        let mut density = vec![0; potential.len()];
        // The gather has overwritten the pencils.
        self.host.run(|| {
            self.mesh.choose(&frame.positions, cell, None);
            self.mesh.spread().copy_to(&mut density);
        });
        Ok(Grids { density: density.iter().map(|&sum| sum as f64 / f64::from(self.mesh.units)).collect(), potential })
    }
}
