//! From the density to the potential, in place and in three parallel passes: each plane forward; each column along a,
//! through the convolution and back; each plane backward.

use molkern_core::fixed::Ledger;
use molkern_core::pme::PmeSpec;
use molkern_core::{Cell, Result, Want};
use rayon::prelude::*;

use super::WHAT;
use super::fft::{Complex, Fft, Point};
use super::influence::{Column, Influence};
use super::lanes::{Engine, Lanes, at_eight_lanes};
use super::pencil::Density;
use super::plane::{PlaneFft, Workspace};
use crate::host::Scratch;
use crate::memory::{filled, held};
use crate::simd::Simd;

/// Neighbouring columns are copied together, so that each visit to a plane reads several cache lines.
const COLUMNS_AT_ONCE: usize = 4;
const TASKS_PER_THREAD: usize = 8;

pub struct Transform {
    grid: [usize; 3],
    engine: Engine,
    plane_fft: PlaneFft,
    along_a: Fft,
    /// For each a, a plane of [`PlaneFft`]. In the end they hold the potential.
    planes: Vec<Point>,
    plane_len: usize,
    influence: Influence,
    /// The influence by the place in a plane, then by the wave number along a; and the cell that it is for.
    table: Vec<Lanes>,
    table_cell: Option<Cell>,
    workspaces: Scratch<Workspace>,
}

impl Transform {
    pub fn bytes_for([a, b, c]: [usize; 3]) -> u64 {
        (a * b * PlaneFft::bands(c)) as u64 * (size_of::<Point>() + size_of::<Lanes>()) as u64
    }

    pub fn new(engine: Engine, spec: &PmeSpec) -> Result<Self> {
        let grid @ [size_a, size_b, size_c] = spec.mesh.grid;
        let plane_len = size_b * PlaneFft::bands(size_c);
        Ok(Self {
            grid,
            engine,
            plane_fft: PlaneFft::new(engine, size_b, size_c),
            along_a: Fft::new(engine, size_a),
            planes: filled(size_a * plane_len, Point::default(), WHAT)?,
            plane_len,
            influence: Influence::new(spec),
            table: filled(size_a * plane_len, Lanes::default(), WHAT)?,
            table_cell: None,
            workspaces: Scratch::default(),
        })
    }

    /// Returns the energy and the virial. What is not wanted is meaningless.
    pub fn solve(&mut self, density: &Density, cell: &Cell, want: Want) -> Ledger {
        self.workspaces.prepare();
        self.planes.par_chunks_mut(self.plane_len).enumerate().for_each(|(a, plane)| {
            self.plane_fft.forward(density, a, plane, &mut self.workspaces.local());
        });
        let totals = self.convolve(cell, want);
        self.planes.par_chunks_mut(self.plane_len).for_each(|plane| {
            self.plane_fft.backward(plane, &mut self.workspaces.local());
        });
        totals
    }

    /// Leaves the conjugate of the potential's spectrum in each plane.
    fn convolve(&mut self, cell: &Cell, want: Want) -> Ledger {
        let ([size_a, size_b, _], is_new_cell) = (self.grid, self.table_cell.replace(*cell) != Some(*cell));
        let convolution =
            Convolution { engine: self.engine, fft: &self.along_a, influence: &self.influence, is_new_cell, want };
        let tasks = TASKS_PER_THREAD * rayon::current_num_threads();
        let share = self.plane_len.div_ceil(tasks).next_multiple_of(COLUMNS_AT_ONCE);
        let tasks = (cut_across(&mut self.planes, self.plane_len, share), self.table.par_chunks_mut(share * size_a));
        let ledgers = tasks.into_par_iter().with_max_len(1).enumerate().map(|(task, (mut planes, table))| {
            let (mut workspace, mut ledger) = (self.workspaces.local(), Ledger::default());
            let [lines, spectrum, spare] = workspace.lines([COLUMNS_AT_ONCE * size_a, size_a, size_a]);
            for (group, table) in table.chunks_mut(COLUMNS_AT_ONCE * size_a).enumerate() {
                let (first, count) = (group * COLUMNS_AT_ONCE, table.len() / size_a);
                for (a, plane) in planes.iter().enumerate() {
                    for (column, point) in plane[first..first + count].iter().enumerate() {
                        lines[column * size_a + a] = *point;
                    }
                }
                let columns = lines.chunks_exact_mut(size_a).zip(table.chunks_exact_mut(size_a));
                for (place, (line, table)) in (task * share + first..).zip(columns) {
                    let column = Column { cell, b: place % size_b, band: place / size_b };
                    convolution.run(column, table, [line, spectrum, spare], &mut ledger);
                }
                for (a, plane) in planes.iter_mut().enumerate() {
                    for (column, point) in plane[first..first + count].iter_mut().enumerate() {
                        *point = lines[column * size_a + a];
                    }
                }
            }
            ledger
        });
        ledgers.reduce(Ledger::default, Ledger::merged)
    }

    /// The potential along c, after [`Self::solve`].
    #[inline(always)]
    pub fn row(&self, a: usize, b: usize) -> &[f32] {
        self.plane_fft.row(&self.planes[a * self.plane_len..], b)
    }

    pub fn bytes(&self) -> usize {
        held(&self.planes) + held(&self.table) + self.workspaces.bytes(Workspace::bytes)
    }
}

/// What the columns of one convolution have in common.
pub struct Convolution<'a> {
    pub engine: Engine,
    /// Along a.
    pub fft: &'a Fft,
    pub influence: &'a Influence,
    /// Whether the influence must be tabulated anew.
    pub is_new_cell: bool,
    pub want: Want,
}

impl Convolution<'_> {
    /// Takes a column forward, through its `table` and back, in place. The other two lines are scratch.
    pub fn run(
        &self,
        column: Column,
        table: &mut [Lanes],
        [line, spectrum, spare]: [&mut [Point]; 3],
        ledger: &mut Ledger,
    ) {
        at_eight_lanes!(self.engine, |simd| {
            if self.is_new_cell {
                self.influence.fill(column, table);
            }
            self.fft.run(line, spectrum, spare);
            if self.want.has_totals() {
                self.influence.add_totals(simd, column, table, spectrum, self.want, ledger);
            }
            apply_and_conjugate(simd, table, spectrum);
            self.fft.run(spectrum, line, spare);
        });
    }
}

/// For each run of `share` columns, its part of every plane.
fn cut_across(planes: &mut [Point], plane_len: usize, share: usize) -> Vec<Vec<&mut [Point]>> {
    let mut planes: Vec<_> = planes.chunks_exact_mut(plane_len).map(|plane| plane.chunks_mut(share)).collect();
    let next_parts = |_| planes.iter_mut().map(|parts| parts.next().expect("the planes are alike")).collect();
    (0..plane_len.div_ceil(share)).map(next_parts).collect()
}

#[inline(always)]
fn apply_and_conjugate<S: Simd>(simd: S, table: &[Lanes], spectrum: &mut [Point]) {
    for (point, influence) in spectrum.iter_mut().zip(table) {
        let (value, influence) = (point.load(simd), simd.load(influence));
        *point = Complex { re: influence * value.re, im: simd.splat(0.0) - influence * value.im }.to_point();
    }
}
