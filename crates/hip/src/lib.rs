//! The HIP runtime of molkern. This crate is plumbing: programs use the `molkern` crate.
//!
//! ROCm is loaded at run time, so a program builds and starts on a machine without it. The `hip-sys` feature links HIP's
//! runtime instead; hipRTC is loaded at run time either way.

#![allow(unsafe_code, reason = "this crate is the layer over HIP's and hipRTC's C interfaces")]

mod api;
mod device;
mod hiprtc;
mod memory;
mod queue;
mod rocm;
mod staging;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use molkern_core::backend::Backend;
use molkern_core::{Error, Result};
use molkern_gpu::GpuBackend;
use molkern_gpu::runtime::{Kernel, Memory, Placement, Queue, Runtime};
use molkern_rtc::Modules;

use api::{call, create};
use device::{Device, Handle, Hardware};
use hiprtc::Hiprtc;
use rocm::Rocm;
use staging::Copier;

/// The number of devices, or why there is none.
pub fn device_count() -> Result<usize> {
    Rocm::get().and_then(Rocm::device_count).map_err(|reason| Error::unavailable("hip", reason))
}

/// Opens one device.
pub fn open(index: usize) -> Result<Arc<dyn Backend>> {
    let runtime = HipRuntime::new(index).map_err(|reason| Error::unavailable(format!("hip:{index}"), reason))?;
    Ok(Arc::new(GpuBackend::new(Arc::new(runtime))))
}

struct HipRuntime {
    rocm: &'static Rocm,
    device: Device,
    hardware: Hardware,
    hiprtc: Hiprtc,
    copier: Arc<Copier>,
    /// Each with its image, since HIP does not promise to have copied it.
    modules: Modules<(Handle, Vec<u8>)>,
}

impl HipRuntime {
    fn new(index: usize) -> Result<Self, String> {
        let rocm = Rocm::get()?;
        let count = rocm.device_count()?;
        if index >= count {
            return Err(format!("the last device is hip:{}", count - 1));
        }
        let device = Device::new(&rocm.api, index);
        let hardware = device.hardware().map_err(|error| error.to_string())?;
        if ![32, 64].contains(&hardware.lanes) {
            return Err(format!("its waves have {} lanes, but the kernels need 32 or 64", hardware.lanes));
        }
        let hiprtc = Hiprtc::new(rocm, &hardware.architecture)?;
        Ok(Self { rocm, device, hardware, hiprtc, copier: Arc::new(Copier::new(device)), modules: Modules::default() })
    }
}

impl Runtime for HipRuntime {
    fn description(&self) -> String {
        let Hardware { name, architecture, multiprocessors, lanes, memory } = &self.hardware;
        let gib = *memory as f64 / f64::from(1 << 30);
        let software = match hiprtc::is_nvidia(architecture) {
            true => "HIP on NVIDIA (not an AMD card)".into(),
            false => self.rocm.describe(),
        };
        format!("{name}, {architecture}, {multiprocessors} multiprocessors, {lanes} lanes, {gib:.0} GiB, {software}")
    }

    fn multiprocessors(&self) -> u32 {
        self.hardware.multiprocessors
    }

    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<Kernel>> {
        let (_current, api) = (self.device.enter()?, self.device.api);
        self.modules.kernels(
            self.hiprtc.fingerprint(source),
            names,
            || self.hiprtc.compile(source),
            |image| {
                // SAFETY: the image is hipRTC's whole output, and outlives the module.
                let module = create!(api.hipModuleLoadData(_, image.as_ptr().cast()))?;
                Ok((self.device.own(module, api.hipModuleUnload), image))
            },
            // SAFETY: the module is loaded, and the name ends in a null.
            |(module, _), name| Ok(Kernel(create!(api.hipModuleGetFunction(_, module.raw(), name.as_ptr()))? as usize)),
        )
    }

    fn allocate(&self, bytes: usize, placement: Placement, what: &'static str) -> Result<Box<dyn Memory>> {
        Ok(match placement {
            Placement::Device => Box::new(memory::DeviceMemory::new(&self.copier, bytes, what)?),
            Placement::Host => Box::new(memory::pinned(self.device, bytes, what)?),
        })
    }

    fn free_memory(&self) -> Result<u64> {
        let (_current, api, mut total) = (self.device.enter()?, self.device.api, 0);
        // SAFETY: it takes only addresses of results.
        create!(api.hipMemGetInfo(_, &mut total)).map(|free: usize| free as u64)
    }

    fn wait_for_all(&self) -> Result<()> {
        let (_current, api) = (self.device.enter()?, self.device.api);
        // SAFETY: it takes nothing.
        call!(api.hipDeviceSynchronize())
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::HipQueue::new(self.device)?))
    }
}
