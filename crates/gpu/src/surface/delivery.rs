//! Brings positions to the device, checks them, and finds their bounds.

use std::any::Any;

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::{Stage, mixed_devices};
use molkern_core::bounds::Bounds;
use molkern_core::lattice::{MAX_COORDINATE, check_positions};
use molkern_core::surface::{Positions, Times};
use molkern_core::vector::Vector;

use super::atoms::Atoms;
use super::staging::stage;
use super::{THREADS, run, start};
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::Queue;
use crate::stretchy::Stretchy;

/// The atoms that pinned memory holds at once.
const MOST_STAGED: usize = 1 << 20;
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
    staged: Stretchy<Vector>,
    positions: Stretchy<Vector>,
    boxes: Buffer<[Vector; 2]>,
}

impl Delivery {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            staged: Stretchy::mapped(),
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
        if let Positions::Host(positions) = positions {
            self.send(atoms, positions, queue, times)?;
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
        run(queue, vec![atoms.bound_atoms.launch(Stage::Sort, blocks, THREADS, &survey)], times)?;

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

    /// The device fetches what has been staged while the host stages more. After an error, nothing is left running.
    fn send(&mut self, atoms: &Atoms, positions: &[Vector], queue: &mut dyn Queue, times: &mut Times) -> Result<()> {
        self.positions.fit(&self.gpu, positions.len(), "positions")?;
        self.staged.fit(&self.gpu, positions.len().min(MOST_STAGED), "positions on their way")?;
        let (from, to, most_blocks) = (self.staged.address(), self.positions.address(), self.boxes.len());
        let bytes = |atoms: usize| (atoms * size_of::<Vector>()) as u64;
        for (round, part) in positions.chunks(MOST_STAGED).enumerate() {
            if round > 0 {
                queue.wait()?;
            }
            stage(part, &mut self.staged.on_host()?[..part.len()], |ready| {
                let (to, count) = (to + bytes(round * MOST_STAGED + ready.start), 3 * ready.len());
                let transfer = Transfer { from: from + bytes(ready.start), to, count: count as u64 };
                let blocks = count.div_ceil(THREADS).min(most_blocks);
                start(queue, vec![atoms.fetch_positions.launch(Stage::Copy, blocks, THREADS, &transfer)], times)
            })?;
        }
        Ok(())
    }
}
