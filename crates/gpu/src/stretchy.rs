//! Arrays that are allocated anew only when they must grow.

use bytemuck::Pod;
use molkern_core::Result;

use crate::gpu::{Address, Buffer, Gpu};

/// It starts empty, with a null address.
pub struct Stretchy<T> {
    buffer: Option<Buffer<T>>,
    is_mapped: bool,
}

impl<T> Default for Stretchy<T> {
    fn default() -> Self {
        Self { buffer: None, is_mapped: false }
    }
}

impl<T: Pod> Stretchy<T> {
    /// One that lies on the host, as [`Gpu::mapped`].
    pub fn mapped() -> Self {
        Self { buffer: None, is_mapped: true }
    }

    /// Makes room for `len` elements, and may lose the old ones. Growing again leaves slack, so that sizes that wobble
    /// settle.
    pub fn fit(&mut self, gpu: &Gpu, len: usize, what: &'static str) -> Result<()> {
        if len > self.len() {
            let len = if self.buffer.take().is_some() { len + len / 8 } else { len };
            self.buffer = Some(if self.is_mapped { gpu.mapped(len, what) } else { gpu.zeros(len, what) }?);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.buffer.as_ref().map_or(0, Buffer::len)
    }

    pub fn bytes(&self) -> u64 {
        (self.len() * size_of::<T>()) as u64
    }

    pub fn address(&self) -> Address {
        self.buffer.as_ref().map_or(0, Buffer::address)
    }

    /// Overwrites the first elements.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        assert!(values.len() <= self.len());
        self.buffer.as_mut().map_or(Ok(()), |buffer| buffer.write_first(values))
    }

    /// Copies out the first elements.
    pub fn read(&self, values: &mut [T]) -> Result<()> {
        assert!(values.len() <= self.len());
        self.buffer.as_ref().map_or(Ok(()), |buffer| buffer.read(values))
    }

    pub fn on_host(&mut self) -> Result<&mut [T]> {
        self.buffer.as_mut().map_or(Ok(&mut []), Buffer::on_host)
    }
}
