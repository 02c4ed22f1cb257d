//! The CPU backend of molkern.
#![allow(missing_docs)]
use molkern_core::{Result, backend::*, nonbonded::*, pme::*};
#[derive(Default)]
pub struct CpuBackend;
impl CpuBackend {
    pub fn new() -> Self {
        Self
    }
    pub fn with_threads(_: usize) -> Result<Self> {
        Ok(Self)
    }
}
fn absent<T>() -> Result<T> {
    Err(molkern_core::Error::unavailable("cpu", "it is not written yet"))
}
impl Backend for CpuBackend {
    fn description(&self) -> String {
        "CPU".into()
    }
    fn frame(&self, _: usize) -> Result<Box<dyn FrameStore>> {
        absent()
    }
    fn sums(&self, _: usize) -> Result<Box<dyn SumStore>> {
        absent()
    }
    fn plan_nonbonded(&self, _: &std::sync::Arc<NonbondedSpec>, _: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
        absent()
    }
    fn plan_pme(&self, _: &PmeSpec, _: &[f64]) -> Result<Box<dyn PmePlan>> {
        absent()
    }
    fn memory_in_use(&self) -> Option<u64> {
        None
    }
}
