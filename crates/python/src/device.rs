//! Devices, as Python holds them.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use molkern::Error;
use molkern_gpu::GpuBackend;
use pyo3::prelude::*;

use crate::arrays::{Place, Store};
use crate::errors::Result;

#[pyclass(frozen, module = "molkern._native")]
#[derive(Clone)]
pub struct Device {
    /// On the CPU each plan has a backend of its own, and this one only describes it.
    pub inner: molkern::Device,
    pub place: Place,
    /// The size of the CPU's pool. Zero is one thread for each core.
    pub threads: usize,
    pub store: Arc<Store>,
    process: u32,
}

impl Device {
    pub fn gpu(&self) -> Option<&GpuBackend> {
        gpu_of(&self.inner)
    }

    /// A driver does not survive `fork`, and may hang if it is called after one.
    pub fn check_process(&self) -> Result<()> {
        if self.place == Place::HOST || self.process == std::process::id() {
            return Ok(());
        }
        let reason = "it was opened before this process was forked; start processes with the `spawn` method";
        Err(Error::unavailable(self.inner.name(), reason).into())
    }
}

pub fn gpu_of(device: &molkern::Device) -> Option<&GpuBackend> {
    (device.backend() as &dyn Any).downcast_ref()
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, name: &str, threads: Option<i64>) -> Result<Self> {
        let threads = threads.map_or(Ok(0), molkern_cpu::check_threads)?;
        let inner = py.detach(|| molkern::Device::open(name))?;
        let (place, store) = (Place::named(inner.name()), Arc::new(Store::new(inner.clone())));
        Ok(Self { inner, place, threads, store, process: std::process::id() })
    }

    #[getter]
    fn name(&self) -> &str {
        self.inner.name()
    }

    #[getter]
    fn description(&self, py: Python<'_>) -> Result<String> {
        crate::engine::Engine::new(self)?.run(py, || Ok(self.inner.description()))
    }
}

/// Each device's name, whether it opened, and its description or its problem.
#[pyfunction]
pub fn probe(py: Python<'_>) -> Result<Vec<(String, bool, String)>> {
    let describe = |molkern::Probe { name, device, .. }| match device {
        Ok(device) => (name, true, device.description()),
        Err(error) => (name, false, error.to_string()),
    };
    crate::engine::on_cpu(py, || Ok(molkern::devices().into_iter().map(describe).collect()))
}

/// Names folders in which to look for NVRTC first.
#[pyfunction]
pub fn offer_libraries(folders: Vec<PathBuf>) {
    molkern_rtc::locate::offer(folders);
}
