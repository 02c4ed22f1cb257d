//! The passes of one pencil of a distributed grid. `kernels/shared/pme/pencil.cu` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::alchemy::totals::place;
use molkern_core::backend::{FrameStore, Integers, Stage, SumStore};
use molkern_core::pme::parts::{Lines, Pass, PencilPlan, PencilSpec};
use molkern_core::{Cell, Result, Want};

use super::lines::{self, AxisTables, Blocks, FILL_THREADS};
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::Kernel;
use crate::sums::{GpuSums, TalliesView};

const WHAT: &str = "the PME grid";
/// The most lines of a block. Sixteen fill 128 bytes of the output, which crosses the bus best in such pieces.
const MOST_LINES: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PassArguments {
    geometry: Address,
    ledger: Address,
    input: Address,
    output: Address,
    batches: [Address; 2],
    influence: Address,
    twiddles: Address,
    deconvolution: [Address; 3],
    tallies: TalliesView,
    alpha: f64,
    coulomb_constant: f64,
    first: [u32; 2],
    count: [u32; 2],
    layers: u32,
    blocks_per_layer: u32,
    is_forward: u32,
    has_totals: u32,
    density_unit: f32,
    padding: u32,
}

/// It is the same for all pencils of a grid.
pub fn program(grid: [usize; 3], is_layered: bool) -> Program {
    lines::program("pme/pencil.cu", grid, grid.map(|length| Blocks::new(length, 0, MOST_LINES)), is_layered)
}

pub struct GpuPencil {
    spec: PencilSpec,
    fill: Kernel,
    /// These two are by pass.
    kernels: [Kernel; 5],
    batches: Vec<[Buffer<[u32; 2]>; 2]>,
    tables: AxisTables,
    /// Both have no atoms.
    frame: GpuFrame,
    sums: GpuSums,
    input: Buffer<u64>,
    output: Buffer<u64>,
    influence: Buffer<f32>,
    /// The cell that it is known to hold.
    tabulated: Option<Cell>,
}

impl GpuPencil {
    pub fn new(gpu: &Gpu, spec: &PencilSpec) -> Result<Self> {
        let names = ["pencil_influence", "pencil_z_forward", "pencil_y", "pencil_convolve", "pencil_z_backward"];
        let [fill, z_forward, y, convolve, z_backward] =
            gpu.load(&program(spec.pme.mesh.grid, spec.is_alchemical), names)?;
        let by_point = |lines: &Lines, side| {
            let points =
                lines.batches(side).flat_map(|batch| vec![[batch.start as u32, batch.len() as u32]; batch.len()]);
            gpu.upload(&points.collect::<Vec<_>>(), WHAT)
        };
        let batches = spec.lines.iter().map(|lines| Ok([by_point(lines, 0)?, by_point(lines, 1)?]));
        let (mut sums, [input, output]) = (GpuSums::new(gpu, 0)?, spec.words());
        sums.keep_integers();
        if spec.is_alchemical {
            sums.set_tallies(spec.layers * place::PER_GRID)?;
        }
        Ok(Self {
            spec: spec.clone(),
            fill,
            kernels: [z_forward, y, convolve, y, z_backward],
            batches: batches.collect::<Result<_>>()?,
            tables: AxisTables::new(gpu, &spec.pme.mesh)?,
            frame: GpuFrame::new(gpu, 0)?,
            sums,
            input: gpu.mapped(input, WHAT)?,
            output: gpu.mapped(output, WHAT)?,
            influence: gpu.zeros(spec.lines[Pass::Convolve as usize].values(0), WHAT)?,
            tabulated: None,
        })
    }
}

impl PencilPlan for GpuPencil {
    fn buffers(&mut self) -> Result<(&mut [u64], &[u64])> {
        Ok((self.input.on_host()?, self.output.on_host()?))
    }

    fn run(&mut self, pass: Pass, layers: usize, cell: &Cell, want: Want) -> Result<Integers> {
        let (lines, pme, convolves) = (&self.spec.lines[pass as usize], &self.spec.pme, pass == Pass::Convolve);
        let [along_a, along_b] = lines.counts();
        let count = along_a * if pass.axis() == 2 { along_b.div_ceil(2) } else { along_b };
        let Blocks { blocks, threads, .. } = Blocks::new(pme.mesh.grid[pass.axis()], count, MOST_LINES);
        self.frame.set(&[], Some(cell))?;
        self.sums.begin(if convolves { want } else { Want::FORCES }, false)?;
        let arguments = PassArguments {
            geometry: self.frame.view().geometry,
            ledger: self.sums.view().ledger,
            input: self.input.address(),
            output: self.output.address(),
            batches: self.batches[pass as usize].each_ref().map(Buffer::address),
            influence: self.influence.address(),
            twiddles: self.tables.twiddles()[pass.axis()],
            deconvolution: self.tables.deconvolution(),
            tallies: self.sums.tallies(),
            alpha: pme.mesh.alpha,
            coulomb_constant: pme.coulomb_constant,
            first: lines.ranges.each_ref().map(|range| range.start as u32),
            count: [along_a as u32, along_b as u32],
            layers: layers as u32,
            blocks_per_layer: blocks as u32,
            is_forward: pass.is_forward().into(),
            has_totals: self.sums.has_totals().into(),
            density_unit: 1.0 / self.spec.units_per_charge,
            padding: 0,
        };
        let mut launches = Vec::new();
        if convolves && self.tabulated.take() != Some(*cell) {
            let blocks = self.influence.len().div_ceil(FILL_THREADS);
            launches.push(self.fill.launch(Stage::Transform, blocks, FILL_THREADS, &arguments));
        }
        launches.push(self.kernels[pass as usize].launch(Stage::Transform, layers * blocks, threads, &arguments));
        self.sums.run(launches)?;
        if convolves {
            self.tabulated = Some(*cell);
        }
        self.sums.read_integers(&mut [])
    }
}
