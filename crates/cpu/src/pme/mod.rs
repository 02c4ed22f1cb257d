//! Smooth PME, with the arithmetic of the scalar reference in both precisions.
//!
//! The grid is cut into pencils. Each spreads its own atoms onto a private copy with a margin, and the transform adds the
//! copies. All sums over atoms and waves are integers, so neither the threads nor the order of the atoms change a bit.

mod bins;
mod fft;
mod influence;
mod lanes;
mod pencil;
mod plane;
mod splines;
#[cfg(test)]
mod tests;
mod transform;

use std::sync::Arc;

use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::pme::{Grids, PmePlan, PmeSpec, units_per_charge};
use molkern_core::{Cell, Error, Precision, Result, Want};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{Account, check_room, held};
use crate::reference::mesh::mesh_force;
use crate::simd::dispatch;
use crate::sums::Sums;
use bins::{Bins, Layout, Site};
use lanes::{Engine, at_eight_lanes};
use pencil::{Density, Pencil, Spill};
use transform::Transform;

const WHAT: &str = "the PME grid";

pub struct Pme {
    layout: Layout,
    engine: Engine,
    charges: Vec<f32>,
    /// The density's units per e.
    units: f32,
    atoms_per_bin: usize,
    bins: Vec<Bins>,
    unsorted_sites: Scratch<Vec<Site>>,
    pencils: Vec<Pencil>,
    /// Those of all pencils, ordered by point.
    spills: Vec<Spill>,
    transform: Transform,
    host: Arc<Host>,
    account: Account,
}

impl Pme {
    pub fn new(host: &Arc<Host>, spec: &PmeSpec, charges: &[f64]) -> Result<Self> {
        let layout = Layout::new(&spec.mesh);
        let pencil_points: u64 = (0..layout.pencils()).map(|index| Pencil::len(&layout, index) as u64).sum();
        check_room(4 * pencil_points + Transform::bytes_for(layout.grid), WHAT)?;
        // Every pencil visits every bin, so there must not be many.
        let atoms_per_bin = charges.len().div_ceil(64).max(512);
        let engine = Engine { level: host.level, precision: spec.precision };
        let mut plan = Self {
            engine,
            charges: vec![0.0; charges.len()],
            units: 0.0,
            atoms_per_bin,
            bins: std::iter::repeat_with(Bins::default).take(charges.len().div_ceil(atoms_per_bin)).collect(),
            unsorted_sites: Scratch::default(),
            pencils: (0..layout.pencils()).map(|index| Pencil::new(&layout, index)).collect::<Result<_>>()?,
            spills: Vec::new(),
            transform: Transform::new(engine, spec)?,
            layout,
            host: host.clone(),
            account: host.ledger.open(0),
        };
        plan.set_charges(charges)?;
        plan.count_memory();
        Ok(plan)
    }

    fn evaluate(&mut self, frame: &Frame, sums: &mut Sums) -> Result<()> {
        let cell = frame.cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))?;
        self.spread(frame, cell);
        sums.end_stage(Stage::Spread);
        let density = Density { layout: &self.layout, pencils: &self.pencils, spills: &self.spills, units: self.units };
        // In `exact`, the virial counts towards the load even if only the energy is asked for.
        let is_exact = self.engine.precision == Precision::Exact;
        let want = if is_exact && sums.has_totals() { Want::ENERGY | Want::VIRIAL } else { sums.want };
        let totals = self.transform.solve(&density, cell, want);
        sums.ledger.merge(&totals);
        sums.end_stage(Stage::Transform);
        self.gather(cell, sums)?;
        sums.end_stage(Stage::Gather);
        Ok(())
    }

    fn spread(&mut self, frame: &Frame, cell: &Cell) {
        self.unsorted_sites.prepare();
        let (level, layout, size) = (self.host.level, &self.layout, self.atoms_per_bin);
        let bins = (&mut self.bins, frame.positions.par_chunks(size), self.charges.par_chunks(size));
        bins.into_par_iter().for_each(|(bin, positions, charges)| {
            let unsorted = &mut *self.unsorted_sites.local();
            dispatch!(level, |_| bin.fill(layout, cell, positions, charges, unsorted));
        });
        self.pencils.par_iter_mut().with_max_len(1).for_each(|pencil| {
            at_eight_lanes!(self.engine, |simd| pencil.spread(simd, layout, &self.bins, self.units));
        });
        self.spills.clear();
        self.spills.extend(self.pencils.iter().flat_map(|pencil| &pencil.spills));
        self.spills.sort_unstable_by_key(|spill| spill.point);
    }

    fn gather(&mut self, cell: &Cell, sums: &mut Sums) -> Result<()> {
        let Self { layout, engine, bins, pencils, transform, .. } = self;
        pencils.par_iter_mut().with_max_len(1).try_for_each(|pencil| {
            at_eight_lanes!(engine, |simd| pencil.gather(simd, layout, bins, |a, b| transform.row(a, b)))
        })?;
        sums.add_forces(self.atoms_per_bin, |chunk| {
            // With copies, the compiler keeps what is the same for all atoms out of the loop.
            let (cell, grid) = (*cell, layout.grid);
            for (index, pencil) in pencils.iter().enumerate() {
                for (site, gradient) in
                    bins[chunk.index].of_pencil(index).iter().zip(pencil.gradients_from(chunk.index))
                {
                    chunk.add(site.member as usize, mesh_force(&cell, grid, site.place[3], *gradient));
                }
            }
        });
        Ok(())
    }

    fn count_memory(&mut self) {
        let parts = self.bins.iter().map(Bins::bytes).chain(self.pencils.iter().map(Pencil::bytes)).sum::<usize>();
        let lists = held(&self.charges) + held(&self.spills);
        self.account.set(parts + lists + self.unsorted_sites.bytes(held) + self.transform.bytes());
    }
}

impl ForcePlan for Pme {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges.iter_mut().zip(charges).for_each(|(kept, &charge)| *kept = charge as f32);
        self.units = units_per_charge(&self.charges);
        Ok(())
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
        let [size_a, size_b, _] = self.layout.grid;
        Ok((0..size_a * size_b).flat_map(|row| self.transform.row(row / size_b, row % size_b)).copied().collect())
    }

    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids> {
        let (frame, _) = downcast::<Frame, Sums>(frame, sums)?;
        let cell = frame.cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))?;
        let potential = self.potential()?;
        // The gather has overwritten the pencils.
        self.host.clone().run(|| self.spread(frame, cell));
        let density = Density { layout: &self.layout, pencils: &self.pencils, spills: &self.spills, units: self.units };
        Ok(Grids { density: density.to_grid(), potential })
    }
}
