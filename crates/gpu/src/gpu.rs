//! Typed buffers and launches on a runtime.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use molkern_core::backend::Stage;
use molkern_core::{Error, Result};

use crate::program::Program;
use crate::runtime::{Kernel, Launch, Memory, Placement, Runtime};

/// A pointer in a kernel's arguments.
pub type Address = u64;

/// A runtime, and the count of what has been allocated on it.
#[derive(Clone)]
pub struct Gpu {
    runtime: Arc<dyn Runtime>,
    bytes_in_use: Arc<AtomicU64>,
}

impl Gpu {
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, bytes_in_use: Arc::default() }
    }

    pub fn runtime(&self) -> &dyn Runtime {
        self.runtime.as_ref()
    }

    pub fn multiprocessors(&self) -> usize {
        self.runtime.multiprocessors() as usize
    }

    pub fn bytes_in_use(&self) -> u64 {
        self.bytes_in_use.load(Ordering::Relaxed)
    }

    pub fn load<const N: usize>(&self, program: &Program, names: [&str; N]) -> Result<[Kernel; N]> {
        let kernels = self.runtime.load(&program.source(), &names)?;
        kernels.try_into().map_err(|_| Error::device(format!("{} lacks some of {names:?}", program.name())))
    }

    /// Allocates `len` zeros on the device.
    pub fn zeros<T: Pod>(&self, len: usize, what: &'static str) -> Result<Buffer<T>> {
        self.allocate(len, Placement::Device, what)
    }

    pub fn upload<T: Pod>(&self, values: &[T], what: &'static str) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(values.len(), what)?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// Allocates one value that kernels write and the host reads.
    pub fn report<T: Pod>(&self) -> Result<Buffer<T>> {
        self.allocate(1, Placement::Host, "a report")
    }

    /// Allocates `len` zeros on the host, where kernels can address them.
    pub fn mapped<T: Pod>(&self, len: usize, what: &'static str) -> Result<Buffer<T>> {
        self.allocate(len, Placement::Host, what)
    }

    fn allocate<T: Pod>(&self, len: usize, placement: Placement, what: &'static str) -> Result<Buffer<T>> {
        let bytes = len.max(1).saturating_mul(size_of::<T>());
        let memory = self.runtime.allocate(bytes, placement, what)?;
        self.bytes_in_use.fetch_add(bytes as u64, Ordering::Relaxed);
        let claim = Claim { bytes: bytes as u64, total: self.bytes_in_use.clone() };
        Ok(Buffer { address: memory.address(), memory, len, _claim: claim, element: PhantomData })
    }
}

impl crate::GpuBackend {
    /// For a caller with memory and streams of its own.
    pub fn runtime(&self) -> &dyn Runtime {
        self.gpu.runtime()
    }
}

struct Claim {
    bytes: u64,
    total: Arc<AtomicU64>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// An array that kernels can address.
pub struct Buffer<T> {
    memory: Box<dyn Memory>,
    address: Address,
    len: usize,
    _claim: Claim,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn address(&self) -> Address {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write(&mut self, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.len);
        self.write_first(values)
    }

    pub fn write_first(&mut self, values: &[T]) -> Result<()> {
        assert!(values.len() <= self.len);
        if values.is_empty() { Ok(()) } else { self.memory.write(bytemuck::cast_slice(values)) }
    }

    /// Sets every element to zero, slowly: this is for recovering from a failure.
    pub fn clear(&mut self) -> Result<()> {
        self.write(&vec![T::zeroed(); self.len])
    }

    pub fn read(&self, values: &mut [T]) -> Result<()> {
        assert!(values.len() <= self.len);
        if values.is_empty() { Ok(()) } else { self.memory.read(bytemuck::cast_slice_mut(values)) }
    }

    /// The elements of a buffer from [`Gpu::mapped`], in place.
    pub fn on_host(&mut self) -> Result<&mut [T]> {
        let bytes = self.memory.host_bytes().ok_or_else(|| Error::device("the runtime gave no host memory"))?;
        Ok(&mut bytemuck::cast_slice_mut(bytes)[..self.len])
    }

    pub fn first(&self) -> Result<T> {
        let mut value = [T::zeroed()];
        self.read(&mut value)?;
        Ok(value[0])
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len];
        self.read(&mut values)?;
        Ok(values)
    }
}

impl Buffer<u32> {
    /// Whether a word from [`Gpu::report`] has been set, by kernels that may still be running.
    pub fn is_raised(&self) -> bool {
        self.memory.peek() != Some(0)
    }
}

impl Kernel {
    /// A launch of `blocks` blocks, or of one if there is no work.
    pub(crate) fn launch(self, stage: Stage, blocks: usize, threads: usize, arguments: &impl Pod) -> Launch {
        let arguments = bytemuck::bytes_of(arguments).to_vec();
        Launch { kernel: self, blocks: blocks.max(1) as u32, threads: threads as u32, arguments, stage }
    }
}
