//! Stands in for a program that keeps its own arrays on a device.
#![allow(unsafe_code)]

use std::any::Any;

use bytemuck::Pod;
use molkern::{Device, DeviceVectors, DeviceVectorsMut, Real, Result};
use molkern_gpu::GpuBackend;
use molkern_gpu::runtime::{Memory, Placement, Runtime};

/// The runtime of a GPU or of an emulator, and `None` for a device that is the host.
pub fn runtime_of(device: &Device) -> Option<&dyn Runtime> {
    (device.backend() as &dyn Any).downcast_ref().map(GpuBackend::runtime)
}

/// An array of f32 or f64 on a device. It must outlive the work that is given its vectors.
pub struct CallerArray<T> {
    host: Vec<T>,
    memory: Option<Box<dyn Memory>>,
}

impl<T: Real + Pod> CallerArray<T> {
    /// Copies some elements to the device.
    pub fn new(device: &Device, host: Vec<T>) -> Result<Self> {
        let bytes = bytemuck::cast_slice(&host);
        let allocate =
            |runtime: &dyn Runtime| runtime.allocate(bytes.len().max(8), Placement::Device, "a caller's array");
        let mut memory = runtime_of(device).map(allocate).transpose()?;
        memory.iter_mut().filter(|_| !bytes.is_empty()).try_for_each(|memory| memory.write(bytes))?;
        Ok(Self { host, memory })
    }

    /// Its address on the device.
    pub fn first(&mut self) -> *mut T {
        let address = self.memory.as_ref().map(|memory| memory.address() as usize);
        address.map_or(self.host.as_mut_ptr(), std::ptr::with_exposed_provenance_mut)
    }

    /// Describes it as so many vectors to read.
    pub fn vectors(&mut self, atoms: usize, strides: [usize; 2]) -> DeviceVectors {
        self.vectors_mut(atoms, strides).layout()
    }

    /// The same, to write.
    pub fn vectors_mut(&mut self, atoms: usize, strides: [usize; 2]) -> DeviceVectorsMut {
        assert!(atoms == 0 || (atoms - 1) * strides[0] + 2 * strides[1] < self.host.len());
        // SAFETY: the elements lie in the array, which its users keep until the work is done.
        unsafe { DeviceVectorsMut::strided(self.first(), atoms, strides) }
    }

    /// Its elements. No work may be writing them.
    pub fn read(&mut self) -> Result<&[T]> {
        let bytes = bytemuck::cast_slice_mut(&mut self.host);
        self.memory.as_ref().filter(|_| !bytes.is_empty()).map_or(Ok(()), |memory| memory.read(bytes))?;
        Ok(&self.host)
    }
}
