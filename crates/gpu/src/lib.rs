//! The host side of molkern's GPU algorithms, written once over a small [`Runtime`] trait.
//!
//! This crate is plumbing: programs use the `molkern` crate. The plans of an evaluation each add a branch of launches
//! to one [`Batch`](runtime::Batch), which a runtime can replay as a graph.

mod clusters;
mod foreign;
mod frame;
mod gpu;
mod neighbors;
mod nonbonded;
mod pme;
mod program;
mod rdf;
pub mod runtime;
mod stretchy;
mod sums;
mod surface;
mod transfer;

use std::sync::Arc;

use molkern_core::Result;
use molkern_core::alchemy::Partitions;
use molkern_core::backend::{Backend, FrameStore, SumStore};
use molkern_core::breakdown::{BreakdownPlan, BreakdownSpec};
use molkern_core::charges::ChargeReader;
use molkern_core::neighbors::{NeighborPlan, NeighborSettings};
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::pme::parts::{PatchPlan, PatchSpec, PencilPlan, PencilSpec};
use molkern_core::pme::{PmePlan, PmeSpec};
use molkern_core::rdf::{RdfBins, RdfPlan};
use molkern_core::surface::SurfacePlan;

use gpu::Gpu;
use runtime::Runtime;
pub use transfer::Courier;

/// Every algorithm, on one runtime's device.
pub struct GpuBackend {
    gpu: Gpu,
}

impl GpuBackend {
    /// Wraps a runtime. Kernels are compiled when a plan needs them.
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { gpu: Gpu::new(runtime) }
    }

    /// Makes a courier, with a queue of its own.
    pub fn courier(&self) -> Result<Courier> {
        Courier::new(&self.gpu)
    }
}

impl Backend for GpuBackend {
    fn description(&self) -> String {
        self.gpu.runtime().description()
    }

    fn frame(&self, atoms: usize) -> Result<Box<dyn FrameStore>> {
        Ok(Box::new(frame::GpuFrame::new(&self.gpu, atoms)?))
    }

    fn sums(&self, atoms: usize) -> Result<Box<dyn SumStore>> {
        Ok(Box::new(sums::GpuSums::new(&self.gpu, atoms)?))
    }

    fn plan_nonbonded(&self, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
        Ok(Box::new(nonbonded::GpuNonbonded::new(&self.gpu, spec, charges)?))
    }

    fn plan_pme(
        &self,
        spec: &PmeSpec,
        charges: &[f64],
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Box<dyn PmePlan>> {
        let layers = partitions.map_or(Ok(pme::Layers::Plain), |all| pme::Layers::of_partitions(&self.gpu, all))?;
        Ok(Box::new(pme::GpuPme::new(&self.gpu, spec, charges, layers)?))
    }

    fn plan_patch(&self, spec: &PatchSpec) -> Result<Box<dyn PatchPlan>> {
        Ok(Box::new(pme::GpuPatch::new(&self.gpu, spec)?))
    }

    fn plan_pencil(&self, spec: &PencilSpec) -> Result<Box<dyn PencilPlan>> {
        Ok(Box::new(pme::GpuPencil::new(&self.gpu, spec)?))
    }

    fn plan_breakdown(&self, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Box<dyn BreakdownPlan>> {
        Ok(Box::new(nonbonded::GpuBreakdown::new(&self.gpu, spec, charges)?))
    }

    fn plan_neighbors(&self, settings: &NeighborSettings) -> Result<Box<dyn NeighborPlan>> {
        Ok(Box::new(neighbors::GpuNeighbors::new(&self.gpu, settings)?))
    }

    fn plan_rdf(&self, bins: &RdfBins) -> Result<Box<dyn RdfPlan>> {
        Ok(Box::new(rdf::GpuRdf::new(&self.gpu, bins)?))
    }

    fn plan_surface(&self) -> Result<Box<dyn SurfacePlan>> {
        Ok(Box::new(surface::GpuSurface::new(&self.gpu)?))
    }

    fn charge_reader(&self, atoms: usize) -> Result<Box<dyn ChargeReader>> {
        Ok(Box::new(transfer::GpuCharges::new(&self.gpu, atoms)?))
    }

    fn memory_in_use(&self) -> Option<u64> {
        Some(self.gpu.bytes_in_use())
    }
}

/// Named sources that between them hold every kernel and every compile-time branch, for testing a vendor's compiler.
///
/// Without `every_variant` there is one of each file, which saves about a minute.
pub fn sample_sources(every_variant: bool) -> Vec<(String, String)> {
    let programs = [sums::program(), transfer::program(), clusters::program()].into_iter();
    let programs = programs.chain([true, false].map(neighbors::program));
    let programs =
        programs.chain(nonbonded::sample_programs()).chain(pme::sample_programs()).chain(rdf::sample_programs());
    let mut files = std::collections::HashSet::new();
    let programs =
        programs.chain(surface::sample_programs()).filter(|program| files.insert(program.file) || every_variant);
    programs.map(|program| (program.name(), program.source())).collect()
}
