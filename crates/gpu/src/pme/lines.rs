//! What the transforms of a whole grid and of a pencil share. `kernels/shared/pme/rows.cuh` is the kernels' side.

use molkern_core::pme::fft::twiddles;
use molkern_core::pme::splines::deconvolution_factors;
use molkern_core::{PmeMesh, Result};

use crate::clusters::LANES;
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;

pub const FILL_THREADS: usize = 256;
/// On an H100, 5 and 8 are slower for small grids, and no faster for large ones.
const POINTS_PER_THREAD: usize = 4;
/// What a block may declare on any GPU.
const SHARED_BYTES: usize = 48 << 10;

/// How the lines along one axis are shared out. It changes no bit of the result.
#[derive(Clone, Copy)]
pub struct Blocks {
    lines_per_block: usize,
    pub threads: usize,
    pub blocks: usize,
}

impl Blocks {
    /// For so many lines of a length, with at `most` so many in a block.
    pub fn new(length: usize, lines: usize, most: usize) -> Self {
        let fits = |count: &usize| *count <= most && 2 * (count | 1) * length * size_of::<[f32; 2]>() <= SHARED_BYTES;
        let lines_per_block = [16, 8, 4, 2].into_iter().find(fits).unwrap_or(1);
        let threads = (lines_per_block * length / POINTS_PER_THREAD).next_multiple_of(LANES).clamp(LANES, 512);
        Self { lines_per_block, threads, blocks: lines.div_ceil(lines_per_block) }
    }
}

pub fn program(file: &'static str, grid: [usize; 3], blocks: [Blocks; 3], is_layered: bool) -> Program {
    let names = [["NX", "LINES_X", "THREADS_X"], ["NY", "LINES_Y", "THREADS_Y"], ["NZ", "LINES_Z", "THREADS_Z"]];
    let program = Program::new(file).with("FILL_THREADS", FILL_THREADS).with("IS_LAYERED", u32::from(is_layered));
    names.into_iter().zip(grid).zip(blocks).fold(program, |program, ((names, size), blocks)| {
        program.with(names[0], size).with(names[1], blocks.lines_per_block).with(names[2], blocks.threads)
    })
}

/// What the host computes for each axis.
pub struct AxisTables {
    twiddles: Vec<Buffer<[f32; 2]>>,
    deconvolution: Vec<Buffer<f64>>,
}

impl AxisTables {
    pub fn new(gpu: &Gpu, mesh: &PmeMesh) -> Result<Self> {
        const WHAT: &str = "the PME grid";
        let factors = |size| gpu.upload(&deconvolution_factors(mesh.order, size), WHAT);
        Ok(Self {
            twiddles: mesh.grid.into_iter().map(|size| gpu.upload(&twiddles(size), WHAT)).collect::<Result<_>>()?,
            deconvolution: mesh.grid.into_iter().map(factors).collect::<Result<_>>()?,
        })
    }

    pub fn twiddles(&self) -> [Address; 3] {
        std::array::from_fn(|axis| self.twiddles[axis].address())
    }

    pub fn deconvolution(&self) -> [Address; 3] {
        std::array::from_fn(|axis| self.deconvolution[axis].address())
    }
}
