//! A small input of evaluations that lies in device memory, and is written only when it changes.

use bytemuck::Pod;
use molkern_core::Result;

use super::GpuSums;
use crate::gpu::{Address, Buffer, Gpu};

pub struct Current<T> {
    buffer: Buffer<T>,
    /// What the device is known to hold, and what the last evaluation gave it.
    known: Option<T>,
    given: Option<T>,
}

impl<T: Pod + PartialEq> Current<T> {
    pub fn new(gpu: &Gpu, what: &'static str) -> Result<Self> {
        Ok(Self { buffer: gpu.zeros(1, what)?, known: None, given: None })
    }

    /// Sets it for the evaluation that `sums` has begun, and returns where it is.
    pub fn set(&mut self, sums: &mut GpuSums, value: T) -> Result<Address> {
        self.given = None;
        if self.known.take() != Some(value) {
            sums.overwrite(&mut self.buffer, value)?;
        }
        self.given = Some(value);
        Ok(self.buffer.address())
    }

    /// Learns whether the last evaluation ran. Until then, the next one writes the value again.
    pub fn settle(&mut self, completed: bool) {
        self.given = self.given.filter(|_| completed);
        self.known = self.given;
    }
}
