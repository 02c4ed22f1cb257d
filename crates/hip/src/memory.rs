//! Allocations.

use std::ptr::null_mut;
use std::sync::Arc;

use molkern_core::Result;
use molkern_gpu::runtime::Memory;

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

/// Pinned memory that kernels can address. It is coherent, so what a finished kernel wrote is not left in a GPU's cache.
pub struct HostMemory {
    pub host: Handle,
    address: u64,
    bytes: usize,
}

impl HostMemory {
    pub fn new(device: Device, bytes: usize, what: &'static str) -> Result<Self> {
        let (_current, api) = (device.enter()?, device.api);
        let mut raw = null_mut();
        // SAFETY: it takes only the result's address, a size and flags.
        let status = unsafe { (api.hipHostMalloc)(&mut raw, bytes, hipHostMallocMapped | hipHostMallocCoherent) };
        api.check_allocation("hipHostMalloc", status, bytes, what)?;
        let host = device.own(raw, api.hipHostFree);
        // SAFETY: the range is the allocation, which was mapped for the device.
        unsafe { raw.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { host, address: create!(api.hipHostGetDevicePointer(_, raw, 0))? as u64, bytes })
    }
}

impl Memory for HostMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        // SAFETY: the range lies in the allocation, and by the trait's contract the device is not using it.
        unsafe { self.host.raw().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        // SAFETY: as in `write`.
        unsafe { self.host.raw().cast::<u8>().copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn peek(&self) -> Option<u32> {
        // SAFETY: the word lies in the allocation and is aligned, so a kernel's store changes it all at once.
        (self.bytes >= 4).then(|| unsafe { self.host.raw().cast::<u32>().read_volatile() })
    }

    fn host_bytes(&mut self) -> Option<&mut [u8]> {
        // SAFETY: the allocation is owned and was zeroed, and by the trait's contract no kernel is writing to it.
        Some(unsafe { std::slice::from_raw_parts_mut(self.host.raw().cast(), self.bytes) })
    }
}
