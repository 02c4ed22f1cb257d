//! Between atoms and the grid. `kernels/shared/pme/brick.cuh` explains the bricks, and `layers.cuh` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;
use molkern_core::{GridBox, Result};

use super::density::{Density, SUSPECT};
use super::layers::{Layers, LayersView, MAX_LAYERS};
use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::sums::{GpuSums, SumsView};

/// Large bricks move fewer points per atom, but a small grid has too few of them to fill the card. On an H100, 8 and 14
/// are slower than one of these at every size from 24,000 to a million atoms.
pub const BRICKS: [usize; 2] = [10, 12];
const THREADS: usize = 256;
/// Each brick's count has a cache line of its own, since atomics on one line run one at a time.
const COUNT_STRIDE: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct MeshArguments {
    frame: FrameView,
    sums: SumsView,
    layers: LayersView,
    charges: Address,
    counts: Address,
    spill_counts: Address,
    binned: Address,
    crowding: Address,
    density: [Address; 2],
    too_dense: Address,
    potential: Address,
    exported: Address,
    grid: [u32; 3],
    bricks: [u32; 3],
    whole: [u32; 3],
    start: [u32; 3],
    potential_pitch: u32,
    capacity: u32,
    atoms: u32,
    units_per_charge: f32,
}

pub fn program(order: usize, brick: usize, is_layered: bool, is_patch: bool) -> Program {
    let program = with_constants("pme/mesh.cu", order, is_layered).with("SUSPECT_DENSITY", SUSPECT);
    program.with("BRICK", brick).with("IS_PATCH", u32::from(is_patch))
}

pub fn interpolation_program(order: usize) -> Program {
    with_constants("pme/interpolate.cu", order, true).with("IS_PATCH", 0)
}

fn with_constants(file: &'static str, order: usize, is_layered: bool) -> Program {
    Program::new(file)
        .with("IS_LAYERED", u32::from(is_layered))
        .with("ORDER", order)
        .with("THREADS", THREADS)
        .with("COUNT_STRIDE", COUNT_STRIDE)
        .with("MAX_LAYERS", MAX_LAYERS)
}

/// Where the gather finds the potential, and where a patch's density goes.
#[derive(Clone, Copy)]
pub struct GridArrays {
    pub potential: Address,
    /// Floats per row.
    pub potential_pitch: usize,
    pub exported: Address,
}

pub struct Mesh {
    kernels: [Kernel; 4],
    grid: [usize; 3],
    /// The points that are held.
    region: GridBox,
    bricks: [usize; 3],
    capacity: usize,
    multiprocessors: usize,
    pub charges: Buffer<f32>,
    counts: Buffer<u32>,
    spill_counts: Buffer<u32>,
    interpolate: Option<Kernel>,
    binned: Buffer<[u32; 4]>,
    crowding: Buffer<u32>,
}

impl Mesh {
    pub fn new(
        gpu: &Gpu,
        mesh: &molkern_core::PmeMesh,
        patch: Option<GridBox>,
        atoms: usize,
        layers: &Layers,
    ) -> Result<Self> {
        let region = patch.unwrap_or(GridBox { start: [0; 3], size: mesh.grid });
        let bricks_of = |brick: usize| region.size.map(|size| size.div_ceil(brick));
        let [small, large] = BRICKS;
        let brick = if bricks_of(large).iter().product::<usize>() >= 8 * gpu.multiprocessors() { large } else { small };
        let bricks = bricks_of(brick);
        let brick_count = layers.capacity() * bricks.iter().product::<usize>();
        // The floor is about liquid density, for a droplet or a slab in an otherwise empty cell.
        let mean = atoms * brick.pow(3) / region.points();
        let capacity = (mean + mean / 2 + 32).max(brick.pow(3) / 5).min(atoms);
        Ok(Self {
            kernels: gpu.load(
                &program(mesh.order, brick, layers.is_layered(), patch.is_some()),
                ["bin_charges", "spread_charges", "export_density", "gather_forces"],
            )?,
            grid: mesh.grid,
            region,
            bricks,
            capacity,
            multiprocessors: gpu.multiprocessors(),
            charges: gpu.zeros(atoms, "charges")?,
            counts: gpu.zeros(brick_count * COUNT_STRIDE, "the PME bins")?,
            spill_counts: gpu.zeros(2, "the PME bins")?,
            interpolate: layers.interpolation(),
            binned: gpu.zeros(brick_count * capacity + layers.per_atom() * atoms, "the PME bins")?,
            crowding: gpu.zeros((layers.capacity() * region.points()).div_ceil(4), "the PME bins")?,
        })
    }

    /// Binning, spreading, exporting and gathering.
    pub fn launches(
        &self,
        frame: &GpuFrame,
        sums: &GpuSums,
        layers: LayersView,
        density: &Density,
        GridArrays { potential, potential_pitch, exported }: GridArrays,
    ) -> [Launch; 4] {
        let (atoms, count) = (self.charges.len(), layers.count as usize);
        let arguments = MeshArguments {
            frame: frame.view(),
            sums: sums.view(),
            layers,
            charges: self.charges.address(),
            counts: self.counts.address(),
            spill_counts: self.spill_counts.address(),
            binned: self.binned.address(),
            crowding: self.crowding.address(),
            density: density.addresses(),
            too_dense: density.alarm(),
            potential,
            exported,
            grid: self.region.size.map(|size| size as u32),
            whole: self.grid.map(|size| size as u32),
            start: self.region.start.map(|point| point as u32),
            bricks: self.bricks.map(|count| count as u32),
            potential_pitch: potential_pitch as u32,
            capacity: if density.is_wide() { 0 } else { self.capacity as u32 },
            atoms: atoms as u32,
            units_per_charge: density.units_per_charge,
        };
        let [bin, spread, export, gather] = self.kernels;
        let by_point = (count * self.region.points()).div_ceil(THREADS).min(8 * self.multiprocessors);
        let most_spill_blocks = self.multiprocessors * if density.is_wide() { 8 } else { 1 };
        let by_atom = (count * atoms).div_ceil(THREADS);
        let by_brick = count * self.bricks.iter().product::<usize>() + by_atom.clamp(1, most_spill_blocks);
        let (gather, blocks) = self.interpolate.map_or((gather, by_brick), |interpolate| (interpolate, by_atom));
        [
            bin.launch(Stage::Spread, by_atom, THREADS, &arguments),
            spread.launch(Stage::Spread, by_brick, THREADS, &arguments),
            export.launch(Stage::Copy, by_point, THREADS, &arguments),
            gather.launch(Stage::Gather, blocks, THREADS, &arguments),
        ]
    }

    pub fn clear(&mut self) -> Result<()> {
        self.crowding.clear()?;
        self.spill_counts.clear()?;
        self.counts.clear()
    }
}
