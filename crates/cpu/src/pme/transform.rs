//! From spread charges to the potential, in three parallel passes: each plane forward; each slice along a, through
//! the convolution and back; each plane backward.

use molkern_core::pme::PmeSpec;
use molkern_core::{Cell, Result, Want};
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::WHAT;
use super::bins::Layout;
use super::fft::{Axis, Complex, PlaneFft, ZERO, transpose};
use super::influence::{Influence, WaveTotals};
use super::pencil::{Pencil, merge_plane};
use crate::host::Scratch;
use crate::memory::{filled, held};
use crate::simd::{Level, dispatch};

pub struct Transform {
    grid: [usize; 3],
    plane_fft: PlaneFft,
    along_a: Axis,
    /// For each a, a plane of [`PlaneFft`]. In the end they hold the potential.
    planes: Vec<Complex>,
    plane_len: usize,
    /// By the wave number along c, then a, then the wave number along b.
    slices: Vec<Complex>,
    influence: Influence,
    /// The influence by the wave numbers along c, b and a; and the cell that it is for.
    table: Vec<f32>,
    table_cell: Option<Cell>,
    workspaces: Scratch<[Vec<Complex>; 2]>,
    level: Level,
}

impl Transform {
    pub fn bytes_for([a, b, c]: [usize; 3]) -> u64 {
        (a * b * (c / 2 + 1)) as u64 * size_of::<(Complex, Complex, f32)>() as u64
    }

    pub fn new(level: Level, spec: &PmeSpec) -> Result<Self> {
        let (grid @ [size_a, size_b, size_c], mut planner) = (spec.mesh.grid, FftPlanner::new());
        let plane_len = size_b * (size_c / 2 + 1);
        Ok(Self {
            grid,
            plane_fft: PlaneFft::new(&mut planner, size_b, size_c),
            along_a: Axis::new(&mut planner, size_a),
            planes: filled(size_a * plane_len, ZERO, WHAT)?,
            plane_len,
            slices: filled(size_a * plane_len, ZERO, WHAT)?,
            influence: Influence::new(spec),
            table: filled(size_a * plane_len, 0.0, WHAT)?,
            table_cell: None,
            workspaces: Scratch::default(),
            level,
        })
    }

    /// Returns the totals of each slice.
    pub fn solve(&mut self, layout: &Layout, pencils: &[Pencil], cell: &Cell, want: Want) -> Vec<WaveTotals> {
        self.workspaces.prepare();
        let [size_a, size_b, _] = self.grid;
        self.planes.par_chunks_mut(self.plane_len).enumerate().for_each(|(a, plane)| {
            let [lines, scratch] = &mut *self.workspaces.local();
            dispatch!(self.level, |_| {
                merge_plane(layout, pencils, a, self.plane_fft.reals(plane));
                self.plane_fft.forward(plane, lines, scratch);
            });
        });
        let totals = self.convolve(cell, want);
        self.planes.par_chunks_mut(self.plane_len).enumerate().for_each(|(a, plane)| {
            for (row, slice) in plane.chunks_exact_mut(size_b).zip(self.slices.chunks_exact(size_a * size_b)) {
                row.copy_from_slice(&slice[a * size_b..][..size_b]);
            }
            let [lines, scratch] = &mut *self.workspaces.local();
            dispatch!(self.level, |_| self.plane_fft.backward(plane, lines, scratch));
        });
        totals
    }

    /// Fills `slices` from `planes`.
    fn convolve(&mut self, cell: &Cell, want: Want) -> Vec<WaveTotals> {
        let ([size_a, size_b, _], new_cell) = (self.grid, self.table_cell.replace(*cell) != Some(*cell));
        let slices = self.slices.par_chunks_mut(size_a * size_b).zip(self.table.par_chunks_mut(size_a * size_b));
        let totals = slices.with_max_len(1).enumerate().map(|(k, (slice, table))| {
            if new_cell {
                self.influence.fill_slice(cell, k, table);
            }
            let [lines, scratch] = &mut *self.workspaces.local();
            lines.resize(size_a * size_b, ZERO);
            dispatch!(self.level, |_| {
                transpose(size_a, |a| &self.planes[a * self.plane_len + k * size_b..], lines);
                self.along_a.forward.run(lines, scratch);
                let totals = self.influence.totals(cell, k, table, lines, want);
                lines.iter_mut().zip(&*table).for_each(|(amplitude, influence)| *amplitude *= influence);
                self.along_a.backward.run(lines, scratch);
                transpose(size_b, |b| &lines[b * size_a..], slice);
                totals
            })
        });
        totals.collect()
    }

    /// The potential along c, after [`Self::solve`].
    #[inline(always)]
    pub fn row(&self, a: usize, b: usize) -> &[f32] {
        &bytemuck::cast_slice(&self.planes[a * self.plane_len..])[b * self.grid[2]..][..self.grid[2]]
    }

    pub fn bytes(&self) -> usize {
        let scratch = self.workspaces.bytes(|both| both.iter().map(held).sum());
        held(&self.planes) + held(&self.slices) + held(&self.table) + scratch
    }
}
