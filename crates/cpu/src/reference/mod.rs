//! The definition of `exact`, in plain scalar Rust: one thread, no vectors, and nothing kept between evaluations.
//!
//! Every other path must give these bits. `docs/exact.md` tells the same in words. A change to any operation here, or in
//! the formulas of `molkern_core` that it calls, needs a new [`molkern_core::NUMERICS_VERSION`].

mod fft;
mod isosurface;
pub(crate) mod mesh;
mod neighbors;
pub(crate) mod pairs;
mod rdf;
mod solve;
mod surface;

use std::sync::Arc;

use molkern_core::backend::{Backend, FrameStore, RawTotals, SumStore};
use molkern_core::fixed::{Ledger, from_fixed};
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::pme::{PmePlan, PmeSpec};
use molkern_core::rdf::{RdfBins, RdfPlan};
use molkern_core::surface::SurfacePlan;
use molkern_core::vector::Vector;
use molkern_core::{Cell, Result, Want};

pub use fft::Fft;

/// The scalar reference, as a backend. It computes `exact` whatever the settings ask for, and is slow.
pub struct Reference;

impl Backend for Reference {
    fn description(&self) -> String {
        "the scalar reference".into()
    }

    fn frame(&self, _atoms: usize) -> Result<Box<dyn FrameStore>> {
        Ok(Box::new(Frame { positions: Vec::new(), cell: None }))
    }

    fn sums(&self, atoms: usize) -> Result<Box<dyn SumStore>> {
        Ok(Box::new(Sums { forces: vec![[0; 3]; atoms], ledger: Ledger::default(), has_totals: false }))
    }

    fn plan_nonbonded(&self, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
        Ok(Box::new(pairs::Pairs::new(spec, charges)))
    }

    fn plan_pme(&self, spec: &PmeSpec, charges: &[f64]) -> Result<Box<dyn PmePlan>> {
        Ok(Box::new(mesh::Mesh::new(spec, charges)))
    }

    fn plan_rdf(&self, _: &RdfBins) -> Result<Box<dyn RdfPlan>> {
        Ok(Box::new(rdf::Rdf))
    }

    fn plan_surface(&self) -> Result<Box<dyn SurfacePlan>> {
        Ok(Box::new(surface::Surface::default()))
    }

    fn memory_in_use(&self) -> Option<u64> {
        None
    }
}

struct Frame {
    positions: Vec<Vector>,
    cell: Option<Cell>,
}

impl FrameStore for Frame {
    fn set(&mut self, positions: &[Vector], cell: Option<&Cell>) -> Result<()> {
        (self.positions, self.cell) = (positions.to_vec(), cell.copied());
        Ok(())
    }

    fn positions(&self) -> Result<Vec<Vector>> {
        Ok(self.positions.clone())
    }
}

struct Sums {
    /// In units of 2⁻³² kcal/mol/Å.
    forces: Vec<[i64; 3]>,
    ledger: Ledger,
    /// The energies and the virial are computed together, so that either overflows alike whichever is asked for.
    has_totals: bool,
}

impl SumStore for Sums {
    fn begin(&mut self, want: Want, _timed: bool) -> Result<()> {
        self.forces.fill([0; 3]);
        (self.ledger, self.has_totals) = (Ledger::default(), want != Want::FORCES);
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self) -> Result<RawTotals> {
        Ok(self.ledger.raw_totals())
    }

    fn read_forces(&self, forces: &mut [Vector]) -> Result<()> {
        forces.iter_mut().zip(&self.forces).for_each(|(force, sum)| *force = sum.map(from_fixed));
        Ok(())
    }
}
