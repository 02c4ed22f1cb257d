//! The CUDA runtime of molkern. This crate is plumbing: programs use the `molkern` crate.
//!
//! The driver and NVRTC are loaded at run time, so a program builds and starts on a machine that has neither.

#![allow(unsafe_code, reason = "this crate is the layer over the driver's and the compiler's C interfaces")]

mod context;
mod locate;
mod memory;
mod nvrtc;
mod queue;

use std::sync::Arc;

use cudarc::driver::sys;
use molkern_core::backend::Backend;
use molkern_core::{Error, Result};
use molkern_gpu::GpuBackend;
use molkern_gpu::runtime::{Kernel, Memory, Placement, Queue, Runtime};
use molkern_rtc::Modules;

use context::{Context, Handle, call, create};
use nvrtc::{Nvrtc, Target};

/// The number of devices, or why there is none.
pub fn device_count() -> Result<usize> {
    context::device_count().map_err(|reason| Error::unavailable("cuda", reason))
}

/// Opens one device.
pub fn open(index: usize) -> Result<Arc<dyn Backend>> {
    let unavailable = |reason: String| Error::unavailable(format!("cuda:{index}"), reason);
    let count = context::device_count().map_err(unavailable)?;
    if index >= count {
        return Err(unavailable(format!("the last device is cuda:{}", count - 1)));
    }
    let context = Context::new(index).map_err(|error| unavailable(error.to_string()))?;
    let (nvrtc, target) = locate::find_compiler(context.architecture, context.driver_version).map_err(unavailable)?;
    let runtime = CudaRuntime { context, nvrtc, target, modules: Modules::default() };
    Ok(Arc::new(GpuBackend::new(Arc::new(runtime))))
}

struct CudaRuntime {
    context: Arc<Context>,
    nvrtc: Nvrtc,
    target: Target,
    modules: Modules<Handle<sys::CUmod_st>>,
}

impl Runtime for CudaRuntime {
    fn description(&self) -> String {
        let Context { name, architecture, multiprocessors, memory, .. } = &*self.context;
        let ((major, minor), gib) = (self.nvrtc.version(), *memory as f64 / f64::from(1 << 30));
        format!("{name}, sm_{architecture}, {multiprocessors} multiprocessors, {gib:.0} GiB, NVRTC {major}.{minor}")
    }

    fn multiprocessors(&self) -> u32 {
        self.context.multiprocessors
    }

    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<Kernel>> {
        let _current = self.context.enter()?;
        self.modules.kernels(
            self.nvrtc.fingerprint(source, self.target),
            names,
            || self.nvrtc.compile(source, self.target),
            // SAFETY: the image is NVRTC's whole output.
            |image| {
                Ok(Handle::new(
                    &self.context,
                    create!(cuModuleLoadData(_, image.as_ptr().cast()))?,
                    sys::cuModuleUnload,
                ))
            },
            // SAFETY: the module is loaded, and the name ends in a null.
            |module, name| Ok(Kernel(create!(cuModuleGetFunction(_, module.raw(), name.as_ptr()))? as usize)),
        )
    }

    fn allocate(&self, bytes: usize, placement: Placement, what: &'static str) -> Result<Box<dyn Memory>> {
        Ok(match placement {
            Placement::Device => Box::new(memory::DeviceMemory::new(&self.context, bytes, what)?),
            Placement::Host => Box::new(memory::pinned(&self.context, bytes, what)?),
        })
    }

    fn free_memory(&self) -> Result<u64> {
        let (_current, mut total) = (self.context.enter()?, 0);
        // SAFETY: it takes only addresses of results.
        create!(cuMemGetInfo_v2(_, &mut total)).map(|free: usize| free as u64)
    }

    fn wait_for_all(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: it takes nothing.
        call!(cuCtxSynchronize())
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::CudaQueue::new(&self.context)?))
    }
}
