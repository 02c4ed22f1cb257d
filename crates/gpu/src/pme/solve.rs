//! From the charge density to the potential. `kernels/shared/pme/solve.cu` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::pme::PmeSpec;

use super::density::{Density, SUSPECT};
use super::layers::Layers;
use super::lines::{self, AxisTables, Blocks, FILL_THREADS};
use super::mesh::GridArrays;
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::sums::{GpuSums, TalliesView};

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

fn passes(grid @ [nx, ny, nz]: [usize; 3], multiprocessors: usize) -> [Blocks; 3] {
    let lines = [ny * (nz / 2 + 1), nx * (nz / 2 + 1), nx * ny.div_ceil(2)];
    [0, 1, 2].map(|axis| Blocks::new(grid[axis], lines[axis], if lines[axis] >= 64 * multiprocessors { 16 } else { 8 }))
}

pub fn program(grid: [usize; 3], multiprocessors: usize, is_layered: bool) -> Program {
    lines::program("pme/solve.cu", grid, passes(grid, multiprocessors), is_layered).with("SUSPECT_DENSITY", SUSPECT)
}

pub struct Solver {
    spec: PmeSpec,
    kernels: [Kernel; 6],
    passes: [Blocks; 3],
    spectrum: Buffer<[f32; 2]>,
    influence: Buffer<f32>,
    tables: AxisTables,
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
        Ok(Self {
            spec: *spec,
            spectrum: gpu.zeros(layers.capacity() * waves, WHAT)?,
            influence: gpu.zeros(waves, WHAT)?,
            tables: AxisTables::new(gpu, &spec.mesh)?,
            kernels: gpu.load(&program(grid, gpu.multiprocessors(), layers.is_layered()), names)?,
            passes: passes(grid, gpu.multiprocessors()),
        })
    }

    /// Where the potential ends up.
    pub fn arrays(&self) -> GridArrays {
        GridArrays {
            potential: self.spectrum.address(),
            potential_pitch: 2 * (self.spec.mesh.grid[2] / 2 + 1),
            exported: 0,
        }
    }

    /// The last evaluation's potential, without the padding of its rows.
    pub fn read_potential(&self) -> Result<Vec<f32>> {
        let (padded, pitch) = (self.spectrum.to_vec()?, self.arrays().potential_pitch);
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
            twiddles: self.tables.twiddles(),
            deconvolution: self.tables.deconvolution(),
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
