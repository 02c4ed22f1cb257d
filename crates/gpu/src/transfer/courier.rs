//! Copies results into a caller's arrays.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;
use molkern_core::shipment::Shipment;
use molkern_core::{Result, Stream};

use super::{SHIPMENTS, THREADS, program};
use crate::gpu::{Address, Gpu};
use crate::runtime::{Kernel, Launch, Queue};

const BLOCKS_PER_MULTIPROCESSOR: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    from: Address,
    to: Address,
    step: u64,
    count: u64,
    padded_count: u64,
    padding: u64,
    conversion: u32,
    unused: u32,
}

/// Turns shipments into launches.
pub struct Shipper {
    kernel: Kernel,
    most_blocks: usize,
}

impl Shipper {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let [kernel] = gpu.load(&program(), ["ship"])?;
        Ok(Self { kernel, most_blocks: BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors() })
    }

    /// It takes up to [`SHIPMENTS`].
    pub fn launch(&self, shipments: &[Shipment]) -> Launch {
        let mut cargo = [Arguments::zeroed(); SHIPMENTS];
        for (at, &Shipment { from, to, step, count, padded_count, padding, conversion }) in shipments.iter().enumerate()
        {
            cargo[at] =
                Arguments { from, to, step, count, padded_count, padding, conversion: conversion as u32, unused: 0 };
        }
        let longest = cargo.iter().map(|shipment| shipment.padded_count as usize).max().unwrap_or(0);
        self.kernel.launch(Stage::Copy, longest.div_ceil(THREADS).min(self.most_blocks), THREADS, &cargo)
    }
}

/// Runs shipments in the order of a caller's stream. Dropping it waits for them.
pub struct Courier {
    queue: Box<dyn Queue>,
    shipper: Shipper,
    is_busy: bool,
    /// Keeps the kernel loaded.
    _gpu: Gpu,
}

impl Courier {
    pub(crate) fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { queue: gpu.runtime().queue()?, shipper: Shipper::new(gpu)?, is_busy: false, _gpu: gpu.clone() })
    }

    /// Starts them after the work so far on `stream`, and before its later work. Their sources must be complete, and
    /// stay as they are until [`Self::wait`] has returned.
    pub fn send(&mut self, shipments: &[Shipment], stream: Stream) -> Result<()> {
        let launches: Vec<_> = shipments.chunks(SHIPMENTS).map(|shipments| self.shipper.launch(shipments)).collect();
        self.is_busy = true;
        let started = self.queue.follow(stream).and_then(|()| self.queue.append(&launches));
        // A call that fails must leave nothing that still writes the caller's memory.
        started.and_then(|()| self.queue.lead(stream)).inspect_err(|_| drop(self.wait()))
    }

    /// Waits for all that was sent.
    pub fn wait(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_busy) { self.queue.wait() } else { Ok(()) }
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
