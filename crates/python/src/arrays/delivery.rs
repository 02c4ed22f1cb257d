//! Copies a plan's results into the caller's arrays, where both lie.

use std::borrow::Borrow;
use std::ptr::with_exposed_provenance_mut;

use molkern_core::backend::gpus_only;
use molkern_core::shipment::{Conversion, Shipment};
use molkern_gpu::Courier;
use pyo3::Python;
use rayon::prelude::*;

use super::{Array, Element, Order};
use crate::device::Device;
use crate::engine::Engine;
use crate::errors::{Result, invalid};

/// Shorter arrays are copied on the calling thread.
const ELEMENTS_PER_TASK: usize = 1 << 17;

/// One of a plan's arrays. It must stay as it is until its delivery has been waited for.
#[derive(Clone, Copy)]
pub struct Source {
    address: u64,
    /// Indices are `I32` too, and are never negative.
    element: Element,
    step: u64,
    count: usize,
    /// Whether what lies past them is −1, and not zero.
    is_index: bool,
}

impl Source {
    pub fn values(address: u64, element: Element, count: usize) -> Self {
        Self { address, element, step: 1, count, is_index: false }
    }

    /// Every `step`th u32.
    pub fn indices(address: u64, step: u64, count: usize) -> Self {
        Self { address, element: Element::I32, step, count, is_index: true }
    }

    fn shipment(self, to: &Array) -> Result<Shipment> {
        let conversion = match (self.element, to.element) {
            (Element::U8, Element::U8) => Some(Conversion::Byte),
            (Element::I32, Element::I32) | (Element::F32, Element::F32) => Some(Conversion::Word),
            (Element::F64, Element::F64) => Some(Conversion::DoubleWord),
            (Element::I32, Element::I64) if self.is_index => Some(Conversion::Widen),
            (Element::F64, Element::F32) => Some(Conversion::Narrow),
            _ => None,
        };
        let suits = to.is_writable && to.is_contiguous() && to.len() >= self.count;
        Ok(Shipment {
            from: self.address,
            to: to.address as u64,
            step: self.step,
            count: self.count as u64,
            padded_count: to.len() as u64,
            padding: if self.is_index { u64::MAX } else { 0 },
            conversion: conversion
                .filter(|_| suits)
                .ok_or_else(|| invalid(to.name, "the array does not suit the result"))?,
        })
    }
}

/// Belongs to one plan, and must be dropped before it.
pub struct Delivery {
    device: Device,
    courier: Option<Courier>,
}

impl Delivery {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), courier: None }
    }

    /// Fills arrays of the host from sources there. The rest of a longer array is padded.
    pub fn send_on_host(py: Python<'_>, engine: &Engine, loads: &[(Source, impl Borrow<Array> + Sync)]) -> Result<()> {
        if loads.iter().all(|(source, _)| source.count <= ELEMENTS_PER_TASK) {
            return py.detach(|| Self::copy_on_host(loads));
        }
        engine.run_on_host(py, || Self::copy_on_host(loads))
    }

    fn copy_on_host(loads: &[(Source, impl Borrow<Array>)]) -> Result<()> {
        loads.iter().try_for_each(|(source, to)| {
            let to = to.borrow();
            to.check_host()?;
            let shipment = source.shipment(to)?;
            let padding = shipment.padding;
            // SAFETY: the source is a live array of the host, and the target has been checked against it.
            unsafe {
                match shipment.conversion {
                    Conversion::Byte => convert(&shipment, padding as u8, |byte: u8| byte),
                    Conversion::Word => convert(&shipment, padding as u32, |word: u32| word),
                    Conversion::DoubleWord => convert(&shipment, padding, |words: u64| words),
                    Conversion::Widen => convert(&shipment, padding, |word: u32| u64::from(word)),
                    Conversion::Narrow => convert(&shipment, f32::from_bits(padding as u32), |value: f64| value as f32),
                }
            }
            Ok(())
        })
    }

    /// The same on the plan's GPU, in the order of the caller's stream.
    pub fn send(&mut self, loads: &[(Source, impl Borrow<Array>)], order: Order) -> Result<()> {
        let gpu = self.device.gpu().ok_or_else(gpus_only)?;
        if let Some(to) = loads.iter().map(|(_, to)| to.borrow()).find(|to| to.place != self.device.place) {
            return Err(invalid(to.name, format!("the array is on {}, and not on {}", to.place, self.device.place)));
        }
        let shipments = loads.iter().map(|(source, to)| source.shipment(to.borrow())).collect::<Result<Vec<_>>>()?;
        let courier = match &mut self.courier {
            Some(courier) => courier,
            none => none.insert(gpu.courier()?),
        };
        courier.send(&shipments, order.stream)?;
        if order.must_wait { self.wait() } else { Ok(()) }
    }

    /// Comes before anything that changes the sources.
    pub fn wait(&mut self) -> Result<()> {
        Ok(self.courier.as_mut().map_or(Ok(()), Courier::wait)?)
    }
}

/// # Safety
///
/// The shipment's arrays must be the host's, be apart, and have these types.
unsafe fn convert<From: Copy + Sync, To: Copy + Send + Sync>(
    shipment: &Shipment,
    padding: To,
    convert: impl Fn(From) -> To + Sync,
) {
    let [from, to, step, count, padded_count] =
        [shipment.from, shipment.to, shipment.step, shipment.count, shipment.padded_count].map(|value| value as usize);
    if padded_count == 0 {
        return;
    }
    // SAFETY: the caller's promise. An array with no elements may have no address.
    let (from, to): (&[From], &mut [To]) = unsafe {
        let read = |last| std::slice::from_raw_parts(with_exposed_provenance_mut(from), last * step + 1);
        (
            count.checked_sub(1).map_or(&[], read),
            std::slice::from_raw_parts_mut(with_exposed_provenance_mut(to), padded_count),
        )
    };
    let (to, rest) = to.split_at_mut(count);
    let copy = |(to, from): (&mut [To], &[From])| match step {
        1 => to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from)),
        _ => to.iter_mut().zip(from.chunks(step)).for_each(|(to, from)| *to = convert(from[0])),
    };
    if count <= ELEMENTS_PER_TASK {
        copy((to, from));
    } else {
        to.par_chunks_mut(ELEMENTS_PER_TASK).zip(from.par_chunks(step * ELEMENTS_PER_TASK)).for_each(copy);
    }
    rest.fill(padding);
}
