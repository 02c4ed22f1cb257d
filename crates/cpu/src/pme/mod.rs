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

use molkern_core::alchemy::totals::tally_grid;
use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::fixed::Ledger;
use molkern_core::pme::{Grids, PmePlan, PmeSpec, units_per_charge};
use molkern_core::vector::Vector;
use molkern_core::{Cell, Error, Precision, Result, Want};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{Account, check_room, held};
use crate::reference::mesh::mesh_force;
use crate::simd::{Level, dispatch};
use crate::sums::Sums;
use bins::{Bins, Layout, Site};
use lanes::{Engine, at_eight_lanes};
use pencil::{Density, Interpolated, Pencil, Spill};
use transform::Transform;

const WHAT: &str = "the PME grid";

/// The atoms whose charges are spread, unless all are.
pub type Chosen<'a> = Option<&'a (dyn Fn(usize) -> bool + Sync)>;

fn cell_of(frame: &Frame) -> Result<&Cell> {
    frame.cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))
}

fn fill_bin(
    level: Level,
    bin: &mut Bins,
    layout: &Layout,
    cell: &Cell,
    atoms: (&[Vector], &[f32]),
    unsorted: &mut Vec<Site>,
) {
    dispatch!(level, |_| bin.fill(layout, cell, atoms.0, atoms.1, unsorted));
}

pub struct Pme {
    layout: Layout,
    engine: Engine,
    charges: Vec<f32>,
    /// Those of a transformation, whose grids take their turns in the same storage.
    partitions: Option<(Arc<Partitions>, State)>,
    /// The density's units per e.
    units: f32,
    atoms_per_bin: usize,
    bins: Vec<Bins>,
    /// With the charges of the bin in hand.
    unsorted_sites: Scratch<(Vec<Site>, Vec<f32>)>,
    pencils: Vec<Pencil>,
    /// Those of all pencils, ordered by point.
    spills: Vec<Spill>,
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
        let layout = Layout::new(&spec.mesh);
        let pencil_points: u64 = (0..layout.pencils()).map(|index| Pencil::len(&layout, index) as u64).sum();
        check_room(4 * pencil_points + Transform::bytes_for(layout.grid), WHAT)?;
        // Every pencil visits every bin, so there must not be many.
        let atoms_per_bin = charges.len().div_ceil(64).max(512);
        let engine = Engine { level: host.level, precision: spec.precision };
        let mut plan = Self {
            engine,
            charges: vec![0.0; charges.len()],
            partitions: partitions.map(|partitions| (partitions.clone(), State::default())),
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
        self.bin(frame, cell, &|_, _| 1.0);
        self.interpolate(Interpolated::Value)?;
        potentials.par_chunks_mut(self.atoms_per_bin).enumerate().for_each(|(bin, potentials)| {
            self.for_each_site(bin, |site, [_, _, value]| potentials[site.member as usize] = value);
        });
        self.count_memory();
        sums.end_stage(Stage::Gather);
        Ok(())
    }

    /// Leaves the potential of the `chosen` atoms in the transform, and returns the totals that `sums` wants.
    fn solve(&mut self, frame: &Frame, cell: &Cell, chosen: Chosen, sums: &mut Sums) -> Ledger {
        self.spread(frame, cell, chosen);
        sums.end_stage(Stage::Spread);
        let density = Density { layout: &self.layout, pencils: &self.pencils, spills: &self.spills, units: self.units };
        // In `exact`, the virial counts towards the load even if only the energy is asked for.
        let is_exact = self.engine.precision == Precision::Exact;
        let want = if is_exact && sums.has_totals() { Want::ENERGY | Want::VIRIAL } else { sums.want };
        let totals = self.transform.solve(&density, cell, want);
        sums.end_stage(Stage::Transform);
        totals
    }

    /// Bins the atoms for which `charge_of(atom, its own charge)` is not zero.
    fn bin(&mut self, frame: &Frame, cell: &Cell, charge_of: &(impl Fn(usize, f32) -> f32 + Sync)) {
        self.unsorted_sites.prepare();
        let (level, layout, size) = (self.host.level, &self.layout, self.atoms_per_bin);
        let bins = (&mut self.bins, frame.positions.par_chunks(size), self.charges.par_chunks(size));
        bins.into_par_iter().enumerate().for_each(|(index, (bin, positions, own))| {
            let (unsorted, charges) = &mut *self.unsorted_sites.local();
            charges.clear();
            charges.extend((index * size..).zip(own).map(|(atom, &charge)| charge_of(atom, charge)));
            fill_bin(level, bin, layout, cell, (positions, charges), unsorted);
        });
    }

    fn spread(&mut self, frame: &Frame, cell: &Cell, chosen: Chosen) {
        match chosen {
            Some(chosen) => self.bin(frame, cell, &|atom, charge| if chosen(atom) { charge } else { 0.0 }),
            None => self.bin(frame, cell, &|_, charge| charge),
        }
        let layout = &self.layout;
        self.pencils.par_iter_mut().with_max_len(1).for_each(|pencil| {
            at_eight_lanes!(self.engine, |simd| pencil.spread(simd, layout, &self.bins, self.units));
        });
        self.spills.clear();
        self.spills.extend(self.pencils.iter().flat_map(|pencil| &pencil.spills));
        self.spills.sort_unstable_by_key(|spill| spill.point);
    }

    fn interpolate(&mut self, what: Interpolated) -> Result<()> {
        let Self { layout, engine, bins, pencils, transform, .. } = self;
        pencils.par_iter_mut().with_max_len(1).try_for_each(|pencil| {
            at_eight_lanes!(engine, |simd| pencil.gather(simd, layout, bins, what, |a, b| transform.row(a, b)))
        })
    }

    /// Calls `visit` with each site of a bin, and with what was interpolated there.
    #[inline(always)]
    fn for_each_site(&self, bin: usize, mut visit: impl FnMut(&Site, [f32; 3])) {
        for (index, pencil) in self.pencils.iter().enumerate() {
            let sites = self.bins[bin].of_pencil(index).iter();
            sites.zip(pencil.gradients_from(bin)).for_each(|(site, gradient)| visit(site, *gradient));
        }
    }

    fn gather(&mut self, cell: &Cell, weight: f64, sums: &mut Sums) -> Result<()> {
        self.interpolate(Interpolated::Gradient)?;
        sums.add_forces(self.atoms_per_bin, |chunk| {
            // With copies, the compiler keeps what is the same for all atoms out of the loop.
            let (cell, grid) = (*cell, self.layout.grid);
            self.for_each_site(chunk.index, |site, gradient| {
                chunk.add(site.member as usize, mesh_force(&cell, grid, weight * f64::from(site.place[3]), gradient));
            });
        });
        sums.end_stage(Stage::Gather);
        Ok(())
    }

    fn count_memory(&mut self) {
        let parts = self.bins.iter().map(Bins::bytes).chain(self.pencils.iter().map(Pencil::bytes)).sum::<usize>();
        let lists = held(&self.charges) + held(&self.spills);
        self.account.set(
            parts
                + lists
                + self.unsorted_sites.bytes(|(sites, charges)| held(sites) + held(charges))
                + self.transform.bytes(),
        );
    }
}

impl ForcePlan for Pme {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges.iter_mut().zip(charges).for_each(|(kept, &charge)| *kept = charge as f32);
        self.units = units_per_charge(&self.charges);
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
        let [size_a, size_b, _] = self.layout.grid;
        Ok((0..size_a * size_b).flat_map(|row| self.transform.row(row / size_b, row % size_b)).copied().collect())
    }

    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids> {
        let (frame, _) = downcast::<Frame, Sums>(frame, sums)?;
        let cell = cell_of(frame)?;
        let potential = self.potential()?;
        // The gather has overwritten the pencils.
        self.host.clone().run(|| self.spread(frame, cell, None));
        let density = Density { layout: &self.layout, pencils: &self.pencils, spills: &self.spills, units: self.units };
        Ok(Grids { density: density.to_grid(), potential })
    }
}
