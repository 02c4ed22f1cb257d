//! Allocations and copies.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};
use molkern_core::{Error, Result};
use molkern_gpu::runtime::Memory;
use molkern_rtc::Pinned;

use crate::context::{Context, Handle, call, check, create};

/// `CU_STREAM_PER_THREAD`. Copies on it need no stream of their own, and those of other threads do not wait for them.
const THREAD_STREAM: sys::CUstream = 2 as sys::CUstream;

fn check_allocation(function: &str, status: CUresult, bytes: usize, what: &'static str) -> Result<()> {
    match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::out_of_memory(what, bytes as u64)),
        _ => check(function, status),
    }
}

pub struct DeviceMemory {
    context: Arc<Context>,
    address: sys::CUdeviceptr,
    bytes: usize,
}

impl DeviceMemory {
    pub fn new(context: &Arc<Context>, bytes: usize, what: &'static str) -> Result<Self> {
        let _current = context.enter()?;
        let mut address = 0;
        // SAFETY: it takes only the result's address and a size.
        check_allocation("cuMemAlloc", unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }, bytes, what)?;
        let memory = Self { context: context.clone(), address, bytes };
        // SAFETY: the range is the allocation.
        memory.transfer(bytes, || call!(cuMemsetD8Async(address, 0, bytes, THREAD_STREAM)))?;
        Ok(memory)
    }

    /// Runs `start`, which touches the first `bytes` bytes, and waits for it.
    fn transfer(&self, bytes: usize, start: impl FnOnce() -> Result<()>) -> Result<()> {
        assert!(bytes <= self.bytes);
        let _current = self.context.enter()?;
        start()?;
        // SAFETY: the stream is built in.
        call!(cuStreamSynchronize(THREAD_STREAM))
    }
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (source, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: `transfer` checks the length, and waits while the slice is borrowed.
        self.transfer(len, || call!(cuMemcpyHtoDAsync_v2(self.address, source, len, THREAD_STREAM)))
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        let (target, len) = (bytes.as_mut_ptr().cast(), bytes.len());
        // SAFETY: as in `write`.
        self.transfer(len, || call!(cuMemcpyDtoHAsync_v2(target, self.address, len, THREAD_STREAM)))
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: the allocation is owned, and the driver waits for work that uses it.
        let _ = call!(cuMemFree_v2(self.address));
    }
}

pub fn pinned(context: &Arc<Context>, bytes: usize, what: &'static str) -> Result<Pinned<Handle<c_void>>> {
    let _current = context.enter()?;
    let mut raw = std::ptr::null_mut();
    // SAFETY: it takes only the result's address, a size and flags.
    let status = unsafe { sys::cuMemHostAlloc(&mut raw, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
    check_allocation("cuMemHostAlloc", status, bytes, what)?;
    let owner = Handle::new(context, raw, sys::cuMemFreeHost);
    // SAFETY: the allocation was mapped for the device.
    let address = create!(cuMemHostGetDevicePointer_v2(_, raw, 0))?;
    // SAFETY: these describe that allocation.
    Ok(unsafe { Pinned::zeroed(owner, raw, address, bytes) })
}
