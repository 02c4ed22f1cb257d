//! Brings positions to the device, checks them, and finds their bounds.

use std::any::Any;

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::{Stage, mixed_devices};
use molkern_core::bounds::Bounds;
use molkern_core::lattice::{MAX_COORDINATE, check_positions};
use molkern_core::surface::{Positions, Times};
use molkern_core::vector::Vector;
use rayon::prelude::*;

use super::atoms::Atoms;
use super::{THREADS, run, start};
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::{Launch, Queue};
use crate::stretchy::Stretchy;

/// The atoms that travel at once, while the host's threads stage the next.
const PIECE: usize = 1 << 17;
const ATOMS_PER_TASK: usize = 4096;
/// Fewer atoms than this are copied sooner than another thread wakes.
const LEAST_PARALLEL_ATOMS: usize = 4 * ATOMS_PER_TASK;
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

/// `Delivery` in `kernels/shared/surface/atoms.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Transfer {
    from: Address,
    to: Address,
    count: u64,
}

/// `Survey` there.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Survey {
    positions: Address,
    widths: Address,
    boxes: Address,
    padding: f64,
    limit: f64,
    count: u64,
}

pub struct Delivery {
    gpu: Gpu,
    /// Pieces take turns between the plan's queue and this one.
    second_queue: Box<dyn Queue>,
    staged: [Stretchy<Vector>; 2],
    positions: Stretchy<Vector>,
    boxes: Buffer<[Vector; 2]>,
}

impl Delivery {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            second_queue: gpu.runtime().queue()?,
            staged: [Stretchy::mapped(), Stretchy::mapped()],
            positions: Stretchy::default(),
            boxes: gpu.mapped(BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors(), "a report")?,
        })
    }

    /// Where positions lie once they are loaded.
    pub fn address(&self, positions: Positions<'_>) -> Result<Address> {
        match positions {
            Positions::Host(_) => Ok(self.positions.address()),
            Positions::Frame(frame) => (frame as &dyn Any)
                .downcast_ref()
                .map(|frame: &GpuFrame| frame.view().positions)
                .ok_or_else(mixed_devices),
        }
    }

    pub fn load(
        &mut self,
        atoms: &Atoms,
        positions: Positions<'_>,
        queue: &mut dyn Queue,
        times: &mut Times,
    ) -> Result<Bounds> {
        let mut launches = Vec::new();
        if let Positions::Host(positions) = positions {
            let sent = self.send(atoms, positions, queue, times);
            let (first, second) = (queue.wait(), self.second_queue.wait());
            launches.extend(sent.and_then(|last| first.and(second).map(|()| last))?);
        }
        let survey = Survey {
            positions: self.address(positions)?,
            widths: atoms.widths(),
            boxes: self.boxes.address(),
            padding: atoms.padding,
            limit: MAX_COORDINATE,
            count: atoms.count as u64,
        };
        let blocks = atoms.count.div_ceil(THREADS).clamp(1, self.boxes.len());
        launches.push(atoms.bound_atoms.launch(Stage::Sort, blocks, THREADS, &survey));
        run(queue, launches, times)?;

        let boxes = self.boxes.on_host()?[..blocks].iter();
        let bounds =
            boxes.map(|&[low, high]| Bounds { low, high: high.map(|v| -v) }).fold(Bounds::EMPTY, Bounds::union);
        match positions {
            Positions::Host(positions) if bounds.low.contains(&f64::NEG_INFINITY) => {
                check_positions(positions).and(Ok(bounds))
            }
            _ => Ok(bounds),
        }
    }

    /// Starts every piece but the last, whose launch it returns.
    fn send(
        &mut self,
        atoms: &Atoms,
        positions: &[Vector],
        queue: &mut dyn Queue,
        times: &mut Times,
    ) -> Result<Option<Launch>> {
        self.positions.fit(&self.gpu, positions.len(), "positions")?;
        let queues = [queue, self.second_queue.as_mut()];
        for (index, piece) in positions.chunks(PIECE).enumerate() {
            let (staged, queue) = (&mut self.staged[index % 2], &mut *queues[index % 2]);
            if index >= 2 {
                queue.wait()?;
            }
            staged.fit(&self.gpu, positions.len().min(PIECE), "positions on their way")?;
            copy(piece, &mut staged.on_host()?[..piece.len()]);
            let to = self.positions.address() + (index * PIECE * size_of::<Vector>()) as u64;
            let transfer = Transfer { from: staged.address(), to, count: 3 * piece.len() as u64 };
            let blocks = (3 * piece.len()).div_ceil(THREADS).min(self.boxes.len());
            let launch = atoms.fetch_positions.launch(Stage::Copy, blocks, THREADS, &transfer);
            if (index + 1) * PIECE >= positions.len() {
                return Ok(Some(launch));
            }
            start(queue, vec![launch], times)?;
        }
        Ok(None)
    }
}

fn copy(from: &[Vector], to: &mut [Vector]) {
    if from.len() < LEAST_PARALLEL_ATOMS {
        return to.copy_from_slice(from);
    }
    to.par_chunks_mut(ATOMS_PER_TASK)
        .zip(from.par_chunks(ATOMS_PER_TASK))
        .for_each(|(to, from)| to.copy_from_slice(from));
}
