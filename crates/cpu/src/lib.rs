//! The CPU backend of molkern. Programs reach it through the `molkern` crate; `docs/cpu.md` explains how it works.

mod clusters;
mod frame;
mod host;
mod memory;
mod neighbors;
mod nonbonded;
mod pme;
mod rdf;
#[doc(hidden)]
pub mod reference;
mod simd;
mod sums;
mod surface;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use molkern_core::alchemy::Partitions;
use molkern_core::backend::{Backend, FrameStore, SumStore};
use molkern_core::breakdown::{BreakdownPlan, BreakdownSpec};
use molkern_core::neighbors::{NeighborPlan, NeighborSettings};
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::pme::parts::{PatchPlan, PatchSpec, PencilPlan, PencilSpec};
use molkern_core::pme::{PmePlan, PmeSpec};
use molkern_core::rdf::{RdfBins, RdfPlan};
use molkern_core::surface::SurfacePlan;
use molkern_core::{Error, Result};

use host::Host;
#[doc(hidden)]
pub use host::check_threads;
#[doc(hidden)]
pub use memory::{check_room, filled, free_bytes};
use simd::Level;

/// The CPU. Its results do not depend on the number of threads.
pub struct CpuBackend {
    host: Arc<Host>,
}

impl CpuBackend {
    /// Works in the caller's rayon pool, with the widest vectors that the processor has.
    pub fn new() -> Self {
        Self { host: Arc::new(Host::in_callers_pool(Level::best())) }
    }

    /// Works in a pool of its own.
    pub fn with_threads(threads: usize) -> Result<Self> {
        Ok(Self { host: Arc::new(Host::with_threads(Level::best(), threads)?) })
    }

    /// While this flag is set, the long loops of its plans end early with an error. The plans stay usable.
    #[doc(hidden)]
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.host.interrupt.clone()
    }

    /// The names that [`Self::with_simd`] accepts on this processor, the fastest first.
    #[doc(hidden)]
    pub fn simd_levels() -> Vec<&'static str> {
        Level::available().map(Level::name).collect()
    }

    /// Forces one of [`Self::simd_levels`].
    #[doc(hidden)]
    pub fn with_simd(level: &str, threads: usize) -> Result<Self> {
        let level = Level::available().find(|known| known.name() == level).ok_or_else(|| {
            Error::invalid("SIMD level", format!("{level:?} is not one of {:?}", Self::simd_levels()))
        })?;
        Ok(Self { host: Arc::new(Host::with_threads(level, threads)?) })
    }
}

impl Default for CpuBackend {
    fn default() -> Self {
        Self::new()
    }
}

impl Backend for CpuBackend {
    fn description(&self) -> String {
        let threads = self.host.run(rayon::current_num_threads);
        format!("CPU, {}, {threads} thread{}", self.host.level.name(), if threads == 1 { "" } else { "s" })
    }

    fn frame(&self, atoms: usize) -> Result<Box<dyn FrameStore>> {
        Ok(Box::new(frame::Frame::new(&self.host, atoms)?))
    }

    fn sums(&self, atoms: usize) -> Result<Box<dyn SumStore>> {
        Ok(Box::new(sums::Sums::new(&self.host, atoms)?))
    }

    fn plan_nonbonded(&self, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
        nonbonded::plan(&self.host, spec, charges)
    }

    fn plan_pme(
        &self,
        spec: &PmeSpec,
        charges: &[f64],
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Box<dyn PmePlan>> {
        Ok(Box::new(pme::Pme::new(&self.host, spec, charges, partitions)?))
    }

    fn plan_patch(&self, spec: &PatchSpec) -> Result<Box<dyn PatchPlan>> {
        Ok(Box::new(pme::Patch::new(&self.host, spec)?))
    }

    fn plan_pencil(&self, spec: &PencilSpec) -> Result<Box<dyn PencilPlan>> {
        Ok(Box::new(pme::Passes::new(&self.host, spec)?))
    }

    fn plan_breakdown(&self, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Box<dyn BreakdownPlan>> {
        Ok(Box::new(nonbonded::Breakdown::new(&self.host, spec, charges)?))
    }

    fn plan_neighbors(&self, settings: &NeighborSettings) -> Result<Box<dyn NeighborPlan>> {
        Ok(Box::new(neighbors::Neighbors::new(&self.host, settings)))
    }

    fn plan_rdf(&self, bins: &RdfBins) -> Result<Box<dyn RdfPlan>> {
        Ok(Box::new(rdf::Rdf::new(&self.host, bins)))
    }

    fn plan_surface(&self) -> Result<Box<dyn SurfacePlan>> {
        Ok(Box::new(surface::Surface::new(&self.host)))
    }

    fn memory_in_use(&self) -> Option<u64> {
        Some(self.host.ledger.total())
    }
}
