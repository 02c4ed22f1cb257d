//! The definition of `exact`, in plain scalar Rust: one thread, no vectors, and nothing kept between evaluations.
//!
//! Every other path must give these bits. `docs/exact.md` tells the same in words. A change to any operation here, or in
//! the formulas of `molkern_core` that it calls, needs a new [`molkern_core::NUMERICS_VERSION`].

pub(crate) mod breakdown;
mod clusters;
pub(crate) mod fft;
mod isosurface;
pub(crate) mod mesh;
mod neighbors;
pub(crate) mod pairs;
pub(crate) mod perturbed;
mod rdf;
mod solve;
mod stores;
mod surface;

use std::sync::Arc;

use molkern_core::Result;
use molkern_core::alchemy::Partitions;
use molkern_core::backend::{Backend, FrameStore, SumStore};
use molkern_core::breakdown::{BreakdownPlan, BreakdownSpec};
use molkern_core::neighbors::{NeighborPlan, NeighborSettings};
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::pme::{PmePlan, PmeSpec};
use molkern_core::rdf::{RdfBins, RdfPlan};
use molkern_core::surface::SurfacePlan;

pub use fft::Fft;
use stores::{Frame, Sums};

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
        Ok(Box::new(Sums::new(atoms)))
    }

    fn plan_nonbonded(&self, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
        Ok(Box::new(pairs::Pairs::new(spec, charges)))
    }

    fn plan_pme(
        &self,
        spec: &PmeSpec,
        charges: &[f64],
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Box<dyn PmePlan>> {
        Ok(Box::new(mesh::Mesh::new(spec, charges, partitions)))
    }

    fn plan_breakdown(&self, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Box<dyn BreakdownPlan>> {
        Ok(Box::new(breakdown::Breakdown::new(spec, charges)))
    }

    fn plan_neighbors(&self, settings: &NeighborSettings) -> Result<Box<dyn NeighborPlan>> {
        Ok(Box::new(neighbors::Neighbors::new(settings)))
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
