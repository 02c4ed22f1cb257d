//! Smooth PME.
//!
//! The grid is cut into pencils. Each spreads its own atoms, in the caller's order, onto a private copy with a margin,
//! and the transform adds the copies in a fixed order. So the number of threads changes no bit.

mod bins;
mod fft;
mod influence;
mod pencil;
mod splines;
mod transform;

use std::sync::Arc;

use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::pme::{Grids, PmePlan, PmeSpec};
use molkern_core::vector::combine;
use molkern_core::{Cell, Error, Result};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{Account, check_room, held};
use crate::simd::{Simd, dispatch};
use crate::sums::Sums;
use bins::{Bins, Layout, Site};
use pencil::Pencil;
use splines::Splines;
use transform::Transform;

const WHAT: &str = "the PME grid";

pub struct Pme {
    layout: Layout,
    splines: Splines,
    charges: Vec<f32>,
    atoms_per_bin: usize,
    bins: Vec<Bins>,
    unsorted_sites: Scratch<Vec<Site>>,
    pencils: Vec<Pencil>,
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
        let mut plan = Self {
            splines: Splines::new(layout.order),
            charges: charges.iter().map(|&charge| charge as f32).collect(),
            atoms_per_bin,
            bins: std::iter::repeat_with(Bins::default).take(charges.len().div_ceil(atoms_per_bin)).collect(),
            unsorted_sites: Scratch::default(),
            pencils: (0..layout.pencils()).map(|index| Pencil::new(&layout, index)).collect::<Result<_>>()?,
            transform: Transform::new(host.level, spec)?,
            layout,
            host: host.clone(),
            account: host.ledger.open(0),
        };
        plan.count_memory();
        Ok(plan)
    }

    fn evaluate(&mut self, frame: &Frame, sums: &mut Sums) -> Result<()> {
        let cell = frame.cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))?;
        self.spread(frame, cell);
        sums.end_stage(Stage::Spread);
        for part in self.transform.solve(&self.layout, &self.pencils, cell, sums.want) {
            sums.totals.energy.reciprocal += part.energy;
            sums.add_virial(part.virial);
        }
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
            dispatch!(level, |simd| pencil.spread(simd.eight(), layout, &self.splines, &self.bins));
        });
    }

    fn gather(&mut self, cell: &Cell, sums: &mut Sums) -> Result<()> {
        let Self { layout, splines, bins, pencils, transform, .. } = self;
        let level = self.host.level;
        pencils.par_iter_mut().with_max_len(1).try_for_each(|pencil| {
            dispatch!(level, |simd| pencil.gather(simd.eight(), layout, splines, bins, |a, b| transform.row(a, b)))
        })?;
        let to_force = [0, 1, 2].map(|axis| cell.reciprocal()[axis].map(|v| -v * layout.grid[axis] as f64));
        sums.add_forces(self.atoms_per_bin, |chunk| {
            for (index, pencil) in pencils.iter().enumerate() {
                for (site, gradient) in
                    bins[chunk.index].of_pencil(index).iter().zip(pencil.gradients_from(chunk.index))
                {
                    chunk.add(site.member as usize, combine(gradient.map(f64::from), &to_force));
                }
            }
        });
        Ok(())
    }

    fn count_memory(&mut self) {
        let parts = self.bins.iter().map(Bins::bytes).chain(self.pencils.iter().map(Pencil::bytes)).sum::<usize>();
        self.account.set(parts + held(&self.charges) + self.unsorted_sites.bytes(held) + self.transform.bytes());
    }
}

impl ForcePlan for Pme {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges.iter_mut().zip(charges).for_each(|(kept, &charge)| *kept = charge as f32);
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
    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids> {
        let (frame, _) = downcast::<Frame, Sums>(frame, sums)?;
        let cell = frame.cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))?;
        let [size_a, size_b, size_c] = self.layout.grid;
        let rows = (0..size_a * size_b).map(|row| self.transform.row(row / size_b, row % size_b));
        let potential = rows.flatten().copied().collect();
        // The gather has overwritten the pencils.
        self.host.clone().run(|| self.spread(frame, cell));
        let mut density = vec![0.0; size_a * size_b * size_c];
        for (a, plane) in density.chunks_exact_mut(size_b * size_c).enumerate() {
            pencil::merge_plane(&self.layout, &self.pencils, a, plane);
        }
        Ok(Grids { density: density.into_iter().map(f64::from).collect(), potential })
    }
}
