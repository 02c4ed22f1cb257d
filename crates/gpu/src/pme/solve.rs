//! From the charge density to the potential. `kernels/shared/pme/solve.cu` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::pme::PmeSpec;
use molkern_core::pme::fft::twiddles;
use molkern_core::pme::splines::deconvolution_factors;

use super::density::Density;
use super::layers::Layers;
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::neighbors::LANES;
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::sums::{GpuSums, TalliesView};

const FILL_THREADS: usize = 256;
/// On an H100, 5 and 8 are slower for small grids, and no faster for large ones.
const POINTS_PER_THREAD: usize = 4;
/// What a block may declare on any GPU.
const SHARED_BYTES: usize = 48 << 10;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SolveArguments {
    geometry: Address,
    ledger: Address,
    density: [Address; 2],
    spectrum: Address,
    influence: Address,
    twiddles: [Address; 3],
    deconvolution: [Address; 3],
    too_dense: Address,
    tallies: TalliesView,
    alpha: f64,
    coulomb_constant: f64,
    density_unit: f32,
    padding: u32,
}

/// How the lines along one axis are shared out. It changes no bit of the result.
#[derive(Clone, Copy)]
struct Pass {
    lines_per_block: usize,
    threads: usize,
    blocks: usize,
}

fn passes([nx, ny, nz]: [usize; 3], multiprocessors: usize) -> [Pass; 3] {
    let half_z = nz / 2 + 1;
    [(nx, ny * half_z), (ny, nx * half_z), (nz, nx * ny.div_ceil(2))].map(|(length, lines)| {
        let most = if lines >= 64 * multiprocessors { 16 } else { 8 };
        let fits = |count: &usize| *count <= most && 2 * (count | 1) * length * size_of::<[f32; 2]>() <= SHARED_BYTES;
        let lines_per_block = [16, 8, 4, 2].into_iter().find(fits).unwrap_or(1);
        let threads = (lines_per_block * length / POINTS_PER_THREAD).next_multiple_of(LANES).clamp(LANES, 512);
        Pass { lines_per_block, threads, blocks: lines.div_ceil(lines_per_block) }
    })
}

pub fn program(grid: [usize; 3], multiprocessors: usize, is_layered: bool) -> Program {
    let names = [["NX", "LINES_X", "THREADS_X"], ["NY", "LINES_Y", "THREADS_Y"], ["NZ", "LINES_Z", "THREADS_Z"]];
    let axes = names.into_iter().zip(grid).zip(passes(grid, multiprocessors));
    let program =
        Program::new("pme/solve.cu").with("FILL_THREADS", FILL_THREADS).with("IS_LAYERED", u32::from(is_layered));
    axes.fold(program, |program, ((names, size), pass)| {
        program.with(names[0], size).with(names[1], pass.lines_per_block).with(names[2], pass.threads)
    })
}

pub struct Solver {
    spec: PmeSpec,
    kernels: [Kernel; 6],
    passes: [Pass; 3],
    spectrum: Buffer<[f32; 2]>,
    influence: Buffer<f32>,
    twiddles: Vec<Buffer<[f32; 2]>>,
    deconvolution: Vec<Buffer<f64>>,
}

impl Solver {
    pub fn new(gpu: &Gpu, spec: &PmeSpec, layers: &Layers) -> Result<Self> {
        const WHAT: &str = "the PME grid";
        let grid @ [nx, ny, nz] = spec.mesh.grid;
        let waves = nx * ny * (nz / 2 + 1);
        let names = [
            "fill_influence",
            "transform_z_forward",
            "transform_y",
            "convolve_x",
            "convolve_x_totals",
            "transform_z_backward",
        ];
        let factors = |size| gpu.upload(&deconvolution_factors(spec.mesh.order, size), WHAT);
        Ok(Self {
            spec: *spec,
            spectrum: gpu.zeros(layers.capacity() * waves, WHAT)?,
            influence: gpu.zeros(waves, WHAT)?,
            twiddles: grid.into_iter().map(|size| gpu.upload(&twiddles(size), WHAT)).collect::<Result<_>>()?,
            deconvolution: grid.into_iter().map(factors).collect::<Result<_>>()?,
            kernels: gpu.load(&program(grid, gpu.multiprocessors(), layers.is_layered()), names)?,
            passes: passes(grid, gpu.multiprocessors()),
        })
    }

    /// Where the potential ends up, and the floats per row there.
    pub fn potential(&self) -> (Address, usize) {
        (self.spectrum.address(), 2 * (self.spec.mesh.grid[2] / 2 + 1))
    }

    /// The last evaluation's potential, without the padding of its rows.
    pub fn read_potential(&self) -> Result<Vec<f32>> {
        let (padded, (_, pitch)) = (self.spectrum.to_vec()?, self.potential());
        Ok(padded.as_flattened().chunks_exact(pitch).flat_map(|row| &row[..self.spec.mesh.grid[2]]).copied().collect())
    }

    pub fn launches(
        &self,
        frame: &GpuFrame,
        sums: &GpuSums,
        (layers, tallies): (usize, TalliesView),
        density: &Density,
        new_cell: bool,
    ) -> Vec<Launch> {
        let arguments = SolveArguments {
            geometry: frame.view().geometry,
            ledger: sums.view().ledger,
            density: density.addresses(),
            spectrum: self.spectrum.address(),
            influence: self.influence.address(),
            twiddles: std::array::from_fn(|axis| self.twiddles[axis].address()),
            deconvolution: std::array::from_fn(|axis| self.deconvolution[axis].address()),
            too_dense: density.alarm(),
            tallies,
            alpha: self.spec.mesh.alpha,
            coulomb_constant: self.spec.coulomb_constant,
            density_unit: 1.0 / density.units_per_charge,
            padding: 0,
        };
        let [fill, z_forward, along_y, convolve, convolve_totals, z_backward] = self.kernels;
        let convolve = if sums.has_totals() { convolve_totals } else { convolve };
        let [x, y, z] = self.passes;
        let passes = [(z_forward, z), (along_y, y), (convolve, x), (along_y, y), (z_backward, z)];
        let passes = passes
            .map(|(kernel, pass)| kernel.launch(Stage::Transform, layers * pass.blocks, pass.threads, &arguments));
        let fill_blocks = self.influence.len().div_ceil(FILL_THREADS);
        let fill = new_cell.then(|| fill.launch(Stage::Transform, fill_blocks, FILL_THREADS, &arguments));
        fill.into_iter().chain(passes).collect()
    }
}
