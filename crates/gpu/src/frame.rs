//! Positions and their cell on the device. `kernels/shared/common/frame.cuh` has the same structs.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::FrameStore;
use molkern_core::lattice::{Images, SHIFTS, STEPS_PER_ANGSTROM};
use molkern_core::vector::{Matrix, Vector};
use molkern_core::{Cell, DeviceVectors, Result, Stream};

use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::Queue;
use crate::transfer::Intake;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Geometry {
    shift_steps: [[i32; 4]; SHIFTS],
    cell: Matrix,
    reciprocal: Matrix,
    snapped: Matrix,
    grid_reciprocal: Matrix,
    unique_below: f64,
    volume: f64,
}

impl Geometry {
    pub fn new(cell: Option<&Cell>, images: &Images) -> Self {
        let shift_steps = std::array::from_fn(|shift| {
            let [x, y, z] = images.shift(shift).map(steps_of);
            [x, y, z, 0]
        });
        let reciprocal_of = |cell: Option<&Cell>| cell.map_or_else(Matrix::default, |cell| *cell.reciprocal());
        Self {
            shift_steps,
            cell: images.cell.map_or_else(Matrix::default, |cell| cell.vectors()),
            reciprocal: reciprocal_of(images.cell.as_ref()),
            snapped: images.snapped,
            grid_reciprocal: reciprocal_of(cell),
            unique_below: images.unique_below,
            volume: cell.map_or(0.0, Cell::volume),
        }
    }
}

/// A snapped coordinate in lattice steps, modulo 2³².
pub fn steps_of(snapped: f64) -> i32 {
    (snapped * STEPS_PER_ANGSTROM) as i64 as i32
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct FrameView {
    pub positions: Address,
    pub geometry: Address,
}

pub struct GpuFrame {
    positions: Buffer<Vector>,
    /// It lies in memory and not in the kernels' arguments, so that a changing cell replays the same graph.
    geometry: Buffer<Geometry>,
    pub cell: Option<Cell>,
    pub images: Images,
    /// Whether a write of the geometry may have failed.
    pub in_doubt: bool,
    gpu: Gpu,
    /// There is one from the first positions on a caller's memory on.
    intake: Option<(Intake, Box<dyn Queue>)>,
}

impl GpuFrame {
    pub fn new(gpu: &Gpu, atoms: usize) -> Result<Self> {
        let images = Images::new(None);
        let geometry = gpu.upload(&[Geometry::new(None, &images)], "the cell")?;
        let positions = gpu.zeros(atoms, "positions")?;
        Ok(Self { positions, geometry, cell: None, images, in_doubt: false, gpu: gpu.clone(), intake: None })
    }

    pub fn view(&self) -> FrameView {
        FrameView { positions: self.positions.address(), geometry: self.geometry.address() }
    }

    /// Has `write` replace the geometry on the device, if the cell has changed.
    pub fn set_cell(
        &mut self,
        cell: Option<&Cell>,
        write: impl FnOnce(&mut Buffer<Geometry>, Geometry) -> Result<()>,
    ) -> Result<()> {
        if self.cell.as_ref() != cell || self.in_doubt {
            let images = Images::new(cell);
            self.in_doubt = true;
            write(&mut self.geometry, Geometry::new(cell, &images))?;
            (self.cell, self.images, self.in_doubt) = (cell.copied(), images, false);
        }
        Ok(())
    }
}

impl FrameStore for GpuFrame {
    fn set(&mut self, positions: &[Vector], cell: Option<&Cell>) -> Result<()> {
        self.set_cell(cell, |buffer, geometry| buffer.write(&[geometry]))?;
        self.positions.write(positions)
    }

    fn set_on_device(&mut self, positions: DeviceVectors, cell: Option<&Cell>, stream: Stream) -> Result<()> {
        self.set_cell(cell, |buffer, geometry| buffer.write(&[geometry]))?;
        let (intake, queue) = match &mut self.intake {
            Some(intake) => intake,
            none => none.insert((Intake::new(&self.gpu)?, self.gpu.runtime().queue()?)),
        };
        intake.take(queue.as_mut(), (positions, stream), None, self.positions.address(), Vec::new()).map(drop)
    }

    fn positions(&self) -> Result<Vec<Vector>> {
        self.positions.to_vec()
    }
}
