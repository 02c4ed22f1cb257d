//! Allocations.

use std::ptr::null_mut;
use std::sync::Arc;

use molkern_core::Result;
use molkern_gpu::runtime::Memory;
use molkern_rtc::Pinned;

use crate::api::{create, hipHostMallocCoherent, hipHostMallocMapped};
use crate::device::{Device, Handle};
use crate::staging::Copier;

pub struct DeviceMemory {
    copier: Arc<Copier>,
    memory: Handle,
    bytes: usize,
}

impl DeviceMemory {
    pub fn new(copier: &Arc<Copier>, bytes: usize, what: &'static str) -> Result<Self> {
        let (_current, api) = (copier.device.enter()?, copier.device.api);
        let mut raw = null_mut();
        // SAFETY: it takes only the result's address and a size.
        api.check_allocation("hipMalloc", unsafe { (api.hipMalloc)(&mut raw, bytes) }, bytes, what)?;
        let memory = copier.device.own(raw, api.hipFree);
        // SAFETY: the range is the allocation.
        unsafe { copier.zero(raw, bytes) }?;
        Ok(Self { copier: copier.clone(), memory, bytes })
    }
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.memory.raw() as u64
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        // SAFETY: the range lies in the allocation.
        unsafe { self.copier.upload(self.memory.raw(), bytes) }
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        // SAFETY: as in `write`.
        unsafe { self.copier.download(bytes, self.memory.raw()) }
    }
}

/// The memory is coherent, so what a finished kernel wrote is not left in a GPU's cache.
pub fn pinned(device: Device, bytes: usize, what: &'static str) -> Result<Pinned<Handle>> {
    let (_current, api) = (device.enter()?, device.api);
    let mut raw = null_mut();
    // SAFETY: it takes only the result's address, a size and flags.
    let status = unsafe { (api.hipHostMalloc)(&mut raw, bytes, hipHostMallocMapped | hipHostMallocCoherent) };
    api.check_allocation("hipHostMalloc", status, bytes, what)?;
    let owner = device.own(raw, api.hipHostFree);
    // SAFETY: the allocation was mapped for the device.
    let address = create!(api.hipHostGetDevicePointer(_, raw, 0))? as u64;
    // SAFETY: these describe that allocation.
    Ok(unsafe { Pinned::zeroed(owner, raw, address, bytes) })
}
