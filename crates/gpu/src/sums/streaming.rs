//! Steps on a caller's memory and stream. `kernels/shared/common/streaming.cuh` has the same structs.

use std::any::Any;

use bytemuck::{Pod, Zeroable};
use molkern_core::alchemy::Weights;
use molkern_core::backend::{Failure, FrameStore, Overflow, Stage, Streaming, mixed_devices};
use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::vector::Matrix;
use molkern_core::{Cell, DeviceVectors, DeviceVectorsMut, Error, Result, Stream, fixed};

use super::{GpuSums, THREADS, program};
use crate::foreign::ForeignVectors;
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer};
use crate::runtime::Kernel;

/// Enough for a frame's geometry.
pub const STORED_WORDS: usize = 96;
/// The kernels' `Trouble::INCOMPLETE`.
const INCOMPLETE: u64 = 2;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Watch {
    failure: u64,
    worst: u64,
    bad_position: u64,
    cell: Matrix,
    state: [[f64; 3]; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct TransferArguments {
    foreign: ForeignVectors,
    own: Address,
    ledger: Address,
    geometry: Address,
    state: Address,
    watch: Address,
    attention: Address,
    components: u32,
    padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct StoreArguments {
    target: Address,
    count: u64,
    words: [u64; STORED_WORDS],
}

pub struct Watcher {
    import: Kernel,
    export: Kernel,
    store: Kernel,
    watch: Buffer<Watch>,
    attention: Buffer<u32>,
}

impl GpuSums {
    /// Whether evaluations may follow one another with no wait.
    pub fn is_streaming(&self) -> bool {
        self.watcher.is_some()
    }

    /// Replaces a small struct on the device, after the work that has been started and before this evaluation's.
    pub fn overwrite<T: Pod>(&mut self, buffer: &mut Buffer<T>, value: T) -> Result<()> {
        const { assert!(size_of::<T>().is_multiple_of(8) && size_of::<T>() <= 8 * STORED_WORDS) };
        let Some(watcher) = &self.watcher else { return buffer.write(&[value]) };
        let mut arguments =
            StoreArguments { target: buffer.address(), count: size_of::<T>() as u64 / 8, words: [0; STORED_WORDS] };
        bytemuck::bytes_of_mut(&mut arguments.words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.queue.append(&[watcher.store.launch(Stage::Copy, 1, THREADS, &arguments)])
    }

    fn transfer(
        &mut self,
        kernel: fn(&Watcher) -> Kernel,
        frame: &GpuFrame,
        foreign: DeviceVectors,
        own: Address,
    ) -> Result<()> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => {
                let [import, export, store] =
                    self.gpu.load(&program(), ["import_positions", "export_forces", "store_words"])?;
                let (watch, attention) = (self.gpu.zeros(1, "a report")?, self.gpu.report()?);
                none.insert(Watcher { import, export, store, watch, attention })
            }
        };
        let components = 3 * self.forces.len();
        let arguments = TransferArguments {
            foreign: foreign.into(),
            own,
            ledger: self.ledger.address(),
            geometry: frame.view().geometry,
            state: self.state,
            watch: watcher.watch.address(),
            attention: watcher.attention.address(),
            components: components as u32,
            padding: 0,
        };
        self.queue.append(&[kernel(watcher).launch(Stage::Copy, components.div_ceil(THREADS), THREADS, &arguments)])
    }
}

impl Streaming for GpuSums {
    fn import(
        &mut self,
        frame: &mut dyn FrameStore,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        stream: Stream,
    ) -> Result<()> {
        let frame: &mut GpuFrame = (frame as &mut dyn Any).downcast_mut().ok_or_else(mixed_devices)?;
        // A launch that fails may say so only later, and takes those behind it along.
        frame.in_doubt |= self.interrupted;
        self.queue.follow(stream)?;
        self.transfer(|watcher| watcher.import, frame, positions, frame.view().positions)?;
        frame.set_cell(cell, |buffer, geometry| self.overwrite(buffer, geometry))
    }

    fn export(&mut self, frame: &dyn FrameStore, forces: DeviceVectorsMut, stream: Stream) -> Result<()> {
        let frame = (frame as &dyn Any).downcast_ref().ok_or_else(mixed_devices)?;
        self.transfer(|watcher| watcher.export, frame, forces.layout(), self.forces.address())?;
        self.queue.lead(stream)?;
        self.interrupted = false;
        Ok(())
    }

    fn needs_attention(&self) -> bool {
        self.watcher.as_ref().is_some_and(|watcher| watcher.attention.is_raised())
    }

    fn take_failure(&mut self) -> Result<Option<Failure>> {
        let Some(watcher) = self.watcher.as_mut().filter(|watcher| watcher.attention.is_raised()) else {
            return Ok(None);
        };
        let Watch { failure, worst, bad_position, cell, state } = watcher.watch.first()?;
        watcher.watch.clear()?;
        watcher.attention.clear()?;
        Ok(if bad_position != 0 {
            let (component, value) = (!(bad_position >> 32) as u32, f32::from_bits(bad_position as u32));
            Some(Failure::Other(Error::bad_atom(component as usize / 3, "coordinate", value.into(), MAX_COORDINATE)))
        } else if failure & INCOMPLETE != 0 {
            Some(Failure::Other(Error::outgrown()))
        } else {
            let atom = fixed::Ledger { worst, ..Default::default() }.worst_atom();
            let state = state.map(|[electrostatic, lj, shift]| Weights { electrostatic, lj, shift });
            // An open system's cell is zero.
            (failure != 0).then(|| Failure::Overflow(Overflow { atom }, Cell::new(cell).ok().map(Box::new), state))
        })
    }
}
