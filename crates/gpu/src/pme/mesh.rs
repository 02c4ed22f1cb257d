//! Between atoms and the grid. `kernels/shared/pme/mesh.cu` explains the bricks, and has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;

use super::density::Density;
use super::solve::Solver;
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
    charges: Address,
    counts: Address,
    binned: Address,
    crowding: Address,
    density: [Address; 2],
    too_dense: Address,
    potential: Address,
    grid: [u32; 3],
    bricks: [u32; 3],
    potential_pitch: u32,
    capacity: u32,
    atoms: u32,
    units_per_charge: f32,
}

pub fn program(order: usize, brick: usize) -> Program {
    Program::new("pme/mesh.cu")
        .with("ORDER", order)
        .with("BRICK", brick)
        .with("THREADS", THREADS)
        .with("COUNT_STRIDE", COUNT_STRIDE)
}

pub struct Mesh {
    kernels: [Kernel; 3],
    grid: [usize; 3],
    bricks: [usize; 3],
    capacity: usize,
    multiprocessors: usize,
    pub charges: Buffer<f32>,
    counts: Buffer<u32>,
    binned: Buffer<[u32; 4]>,
    crowding: Buffer<u32>,
}

impl Mesh {
    pub fn new(gpu: &Gpu, mesh: &molkern_core::Mesh, atoms: usize) -> Result<Self> {
        let bricks_of = |brick: usize| mesh.grid.map(|size| size.div_ceil(brick));
        let [small, large] = BRICKS;
        let brick = if bricks_of(large).iter().product::<usize>() >= 8 * gpu.multiprocessors() { large } else { small };
        let bricks = bricks_of(brick);
        let brick_count: usize = bricks.iter().product();
        // The floor is about liquid density, for a droplet or a slab in an otherwise empty cell.
        let mean = atoms * brick.pow(3) / mesh.grid.iter().product::<usize>();
        let capacity = (mean + mean / 2 + 32).max(brick.pow(3) / 5).min(atoms);
        Ok(Self {
            kernels: gpu.load(&program(mesh.order, brick), ["bin_charges", "spread_charges", "gather_forces"])?,
            grid: mesh.grid,
            bricks,
            capacity,
            multiprocessors: gpu.multiprocessors(),
            charges: gpu.zeros(atoms, "charges")?,
            counts: gpu.zeros(brick_count * COUNT_STRIDE + 2, "the PME bins")?,
            binned: gpu.zeros(brick_count * capacity + atoms, "the PME bins")?,
            crowding: gpu.zeros(mesh.grid.iter().product::<usize>().div_ceil(4), "the PME bins")?,
        })
    }

    /// Binning, spreading and gathering.
    pub fn launches(&self, frame: &GpuFrame, sums: &GpuSums, density: &Density, solver: &Solver) -> [Launch; 3] {
        let atoms = self.charges.len();
        let (potential, potential_pitch) = solver.potential();
        let arguments = MeshArguments {
            frame: frame.view(),
            sums: sums.view(),
            charges: self.charges.address(),
            counts: self.counts.address(),
            binned: self.binned.address(),
            crowding: self.crowding.address(),
            density: density.addresses(),
            too_dense: density.alarm(),
            potential,
            grid: self.grid.map(|size| size as u32),
            bricks: self.bricks.map(|count| count as u32),
            potential_pitch: potential_pitch as u32,
            capacity: if density.is_wide() { 0 } else { self.capacity as u32 },
            atoms: atoms as u32,
            units_per_charge: density.units_per_charge,
        };
        let [bin, spread, gather] = self.kernels;
        let most_spill_blocks = self.multiprocessors * if density.is_wide() { 8 } else { 1 };
        let blocks = self.bricks.iter().product::<usize>() + atoms.div_ceil(THREADS).clamp(1, most_spill_blocks);
        [
            bin.launch(Stage::Spread, atoms.div_ceil(THREADS), THREADS, &arguments),
            spread.launch(Stage::Spread, blocks, THREADS, &arguments),
            gather.launch(Stage::Gather, blocks, THREADS, &arguments),
        ]
    }

    pub fn clear(&mut self) -> Result<()> {
        self.crowding.clear()?;
        self.counts.clear()
    }
}
