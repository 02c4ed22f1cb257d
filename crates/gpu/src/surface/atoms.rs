//! A plan's atoms on the device, and the launches that sort and sum them.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::surface::colors::Gamut;
use molkern_core::surface::{Gaussians, Grid};

use super::bins::{Bins, most_bins, ordinary_reach};
use super::field::SlabView;
use super::{ENTRIES_PER_THREAD, SECTION, THREADS, packed};
use crate::gpu::{Address, Gpu};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::stretchy::Stretchy;

const BRICK: u32 = 8;
/// A block waits for its slowest brick, so it has as few as fill a wave of 64 lanes.
const BRICK_THREADS: usize = 64;

pub fn program(exact: bool) -> Program {
    super::program("surface/density.cu").with("BRICK_THREADS", BRICK_THREADS).with("EXACT", u32::from(exact))
}

/// `Spread` in `kernels/shared/surface/atoms.cuh`, which describes the arrays.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    positions: Address,
    widths: Address,
    colors: Address,
    table: Address,
    section_sums: Address,
    tickets: Address,
    arrivals: Address,
    sorted: Address,
    sorted_weights: Address,
    inverse_spacing: f64,
    bins: Bins,
    count: u32,
    table_room: u32,
    cutoff: f32,
    least_color: u32,
    slab: SlabView,
    bricks: [u32; 3],
    is_near_surface_only: u32,
}

#[derive(Default)]
struct Arrays {
    widths: Stretchy<f32>,
    colors: Stretchy<[u8; 3]>,
    table: Stretchy<u32>,
    section_sums: Stretchy<u32>,
    tickets: Stretchy<[u32; 2]>,
    arrivals: Stretchy<u32>,
    sorted: Stretchy<[f32; 8]>,
    sorted_weights: Stretchy<u32>,
}

pub struct Atoms {
    pub count: usize,
    pub padding: f64,
    pub fetch_positions: Kernel,
    pub bound_atoms: Kernel,
    kernels: [Kernel; 8],
    arrays: Arrays,
    gamut: Option<Gamut>,
    cutoff: f32,
    reach: f32,
    is_ordered: bool,
}

/// The words of a table: its bins, and the end of the last.
fn table_room(bins: usize) -> usize {
    (bins + 1).next_multiple_of(ENTRIES_PER_THREAD)
}

impl Atoms {
    /// Takes over the memory of the atoms before.
    pub fn new(gpu: &Gpu, gaussians: &Gaussians, before: Option<Self>) -> Result<Self> {
        let (program, count) = (program(gaussians.exact), gaussians.widths.len());
        let [fetch_positions, bound_atoms, kernels @ ..] = gpu.load(
            &program,
            [
                "fetch_positions",
                "bound_atoms",
                "clear_bins",
                "count_atoms",
                "sum_bins",
                "scan_bins",
                "note_arrivals",
                "place_gaussians",
                "sum_density",
                "sum_colors",
            ],
        )?;
        let colors = gaussians.palette.as_ref().map_or(&[][..], |palette| &palette.colors);
        let (is_ordered, table) = (!gaussians.exact && !gaussians.direct, table_room(most_bins(count) + 1));
        let mut arrays = before.map(|atoms| atoms.arrays).unwrap_or_default();
        arrays.widths.fit(gpu, count, "radii")?;
        arrays.widths.write(&gaussians.widths)?;
        arrays.colors.fit(gpu, colors.len(), "colours")?;
        arrays.colors.write(colors)?;
        arrays.sorted_weights.fit(gpu, colors.len(), "colours")?;
        arrays.table.fit(gpu, table, "bins")?;
        arrays.section_sums.fit(gpu, table.div_ceil(SECTION), "bins")?;
        arrays.tickets.fit(gpu, count, "sorted atoms")?;
        arrays.arrivals.fit(gpu, if is_ordered { count } else { 0 }, "sorted atoms")?;
        arrays.sorted.fit(gpu, count, "sorted atoms")?;
        let (gamut, reach) = (gaussians.palette.as_ref().map(|palette| palette.gamut), ordinary_reach(gaussians));
        let Gaussians { padding, cutoff, .. } = *gaussians;
        Ok(Self { count, padding, fetch_positions, bound_atoms, kernels, arrays, gamut, cutoff, reach, is_ordered })
    }

    pub fn widths(&self) -> Address {
        self.arrays.widths.address()
    }

    pub fn gamut(&self) -> Option<Gamut> {
        self.gamut
    }

    /// The work of these atoms on one slab.
    pub fn spread(&self, positions: Address, grid: &Grid, slab: SlabView) -> Spread<'_> {
        let (arrays, bins) = (&self.arrays, Bins::new(grid, self.count, self.reach));
        let arguments = Arguments {
            positions,
            widths: arrays.widths.address(),
            colors: self.gamut.map_or(0, |_| arrays.colors.address()),
            table: arrays.table.address(),
            section_sums: arrays.section_sums.address(),
            tickets: arrays.tickets.address(),
            arrivals: arrays.arrivals.address(),
            sorted: arrays.sorted.address(),
            sorted_weights: arrays.sorted_weights.address(),
            inverse_spacing: grid.spacing().recip(),
            bins,
            count: self.count as u32,
            table_room: table_room(bins.count()) as u32,
            cutoff: self.cutoff,
            least_color: self.gamut.map_or(0, |gamut| packed(gamut.low)),
            slab,
            bricks: [slab.shape[0], slab.shape[1], slab.planes].map(|points| points.div_ceil(BRICK)),
            is_near_surface_only: 0,
        };
        Spread { atoms: self, arguments }
    }
}

pub struct Spread<'a> {
    atoms: &'a Atoms,
    arguments: Arguments,
}

impl Spread<'_> {
    /// It serves every slab of the grid.
    pub fn sort(&self) -> Vec<Launch> {
        let [clear, count, sum, scan, note_arrivals, place, ..] = self.atoms.kernels;
        let (atom_blocks, sections) =
            (self.atoms.count.div_ceil(THREADS), (self.arguments.table_room as usize).div_ceil(SECTION));
        let ordering = self.atoms.is_ordered.then_some((note_arrivals, atom_blocks));
        let steps = [(clear, sections), (count, atom_blocks), (sum, sections), (scan, sections)].into_iter();
        let steps = steps.chain(ordering).chain([(place, atom_blocks)]);
        steps.map(|(kernel, blocks)| kernel.launch(Stage::Sort, blocks, THREADS, &self.arguments)).collect()
    }

    fn brick_blocks(&self) -> usize {
        (self.arguments.bricks.iter().map(|&bricks| bricks as usize).product::<usize>() * 32).div_ceil(BRICK_THREADS)
    }

    pub fn density(&self) -> Launch {
        let [.., density, _] = self.atoms.kernels;
        density.launch(Stage::Density, self.brick_blocks(), BRICK_THREADS, &self.arguments)
    }

    /// Those near the surface alone can be summed once the slab's points are marked.
    pub fn colors(&self, is_near_surface_only: bool) -> Option<Launch> {
        let [.., colors] = self.atoms.kernels;
        let arguments = Arguments { is_near_surface_only: is_near_surface_only.into(), ..self.arguments };
        self.atoms.gamut.map(|_| colors.launch(Stage::Colors, 3 * self.brick_blocks(), BRICK_THREADS, &arguments))
    }
}
