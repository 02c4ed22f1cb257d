//! From spread charges to the potential: a real 3-D transform, the convolution, and the transform back.

use std::sync::Arc;

use molkern_core::pme::PmeSpec;
use molkern_core::{Cell, Result, Want};
use rayon::prelude::*;
use rustfft::num_complex::Complex32 as Complex;
use rustfft::{Fft, FftPlanner};

use super::WHAT;
use super::bins::Layout;
use super::influence::{Influence, WaveTotals};
use super::pencil::Pencil;
use crate::host::Scratch;
use crate::memory::{filled, held};

const ZERO: Complex = Complex::new(0.0, 0.0);

pub struct Transform {
    grid: [usize; 3],
    forward: [Arc<dyn Fft<f32>>; 3],
    backward: [Arc<dyn Fft<f32>>; 3],
    /// By a, then the wave numbers along c and b. In the end each plane holds the potential, by b and c.
    planes: Vec<Complex>,
    /// By the wave number along c, then a, then the wave number along b.
    slices: Vec<Complex>,
    influence: Influence,
    /// By the wave numbers along c, b and a; and the cell that they are for.
    table: Vec<f32>,
    table_cell: Option<Cell>,
    workspaces: Scratch<[Vec<Complex>; 3]>,
}

fn run(fft: &Arc<dyn Fft<f32>>, lines: &mut [Complex], scratch: &mut Vec<Complex>) {
    scratch.resize(scratch.len().max(fft.get_inplace_scratch_len()), ZERO);
    fft.process_with_scratch(lines, scratch);
}

impl Transform {
    pub fn bytes_for([a, b, c]: [usize; 3]) -> u64 {
        (a * b * (c / 2 + 1)) as u64 * 20
    }

    pub fn new(spec: &PmeSpec) -> Result<Self> {
        let (grid, mut planner) = (spec.mesh.grid, FftPlanner::new());
        let len = grid[0] * grid[1] * (grid[2] / 2 + 1);
        Ok(Self {
            grid,
            forward: grid.map(|size| planner.plan_fft_forward(size)),
            backward: grid.map(|size| planner.plan_fft_inverse(size)),
            planes: filled(len, ZERO, WHAT)?,
            slices: filled(len, ZERO, WHAT)?,
            influence: Influence::new(spec),
            table: filled(len, 0.0, WHAT)?,
            table_cell: None,
            workspaces: Scratch::default(),
        })
    }

    pub fn solve(&mut self, layout: &Layout, pencils: &[Pencil], cell: &Cell, want: Want) -> Vec<WaveTotals> {
        self.workspaces.prepare();
        let [na, nb, nc] = self.grid;
        let half = nc / 2 + 1;
        self.planes.par_chunks_mut(half * nb).enumerate().for_each(|(a, plane)| {
            let [lines, scratch, _] = &mut *self.workspaces.local();
            lines.clear();
            lines.resize(nb.div_ceil(2) * nc, ZERO);
            let across = layout.cuts[1].pieces();
            for along in 0..layout.cuts[0].pieces() {
                let reach = layout.cuts[0].reach(along, layout.order);
                for at in [a, a + na].into_iter().filter(|at| reach.contains(at)) {
                    for piece in 0..across {
                        let rows = pencils[along * across + piece].rows(at - reach.start);
                        for (b, row) in layout.cuts[1].reach(piece, layout.order).zip(rows) {
                            let b = b % nb;
                            let line = lines[b / 2 * nc..][..nc].iter_mut().zip(row);
                            line.for_each(|(sum, v)| if b % 2 == 0 { sum.re += v } else { sum.im += v });
                        }
                    }
                }
            }
            run(&self.forward[2], lines, scratch);
            for (pair, line) in lines.chunks_exact(nc).enumerate() {
                for k in 0..half {
                    let (z, w) = (line[k], line[if k == 0 { 0 } else { nc - k }].conj());
                    plane[k * nb + 2 * pair] = (z + w) * 0.5;
                    if 2 * pair + 1 < nb {
                        plane[k * nb + 2 * pair + 1] = Complex::new(z.im - w.im, w.re - z.re) * 0.5;
                    }
                }
            }
            run(&self.forward[1], plane, scratch);
        });
        let stale = self.table_cell.replace(*cell) != Some(*cell);
        let slices = self.slices.par_chunks_mut(na * nb).zip(self.table.par_chunks_mut(na * nb)).enumerate();
        let totals = slices.map(|(k, (slice, table))| {
            let [lines, scratch, _] = &mut *self.workspaces.local();
            lines.resize(na * nb, ZERO);
            for a in 0..na {
                for b in 0..nb {
                    lines[b * na + a] = self.planes[(a * half + k) * nb + b];
                }
            }
            run(&self.forward[0], lines, scratch);
            let mut totals = WaveTotals::default();
            let weight = if k == 0 || 2 * k == nc { 0.5 } else { 1.0 };
            for b in 0..nb {
                for a in 0..na {
                    let at = b * na + a;
                    if stale {
                        table[at] = self.influence.value(cell, [a, b, k]);
                    }
                    if want != Want::FORCES {
                        let energy = weight * f64::from(table[at] * lines[at].norm_sqr());
                        totals.energy += energy;
                        if want.virial() {
                            self.influence.add_virial(cell, [a, b, k], energy, &mut totals.virial);
                        }
                    }
                    lines[at] *= table[at];
                }
            }
            run(&self.backward[0], lines, scratch);
            for a in 0..na {
                for b in 0..nb {
                    slice[a * nb + b] = lines[b * na + a];
                }
            }
            totals
        });
        let totals = totals.collect();
        self.planes.par_chunks_mut(half * nb).enumerate().for_each(|(a, plane)| {
            let [lines, scratch, _] = &mut *self.workspaces.local();
            for k in 0..half {
                plane[k * nb..][..nb].copy_from_slice(&self.slices[(k * na + a) * nb..][..nb]);
            }
            run(&self.backward[1], plane, scratch);
            lines.resize(nb.div_ceil(2) * nc, ZERO);
            for (pair, line) in lines.chunks_exact_mut(nc).enumerate() {
                for k in 0..half {
                    let u = plane[k * nb + 2 * pair];
                    let v = if 2 * pair + 1 < nb { plane[k * nb + 2 * pair + 1] } else { ZERO };
                    line[k] = Complex::new(u.re - v.im, u.im + v.re);
                    if k > 0 {
                        line[nc - k] = Complex::new(u.re + v.im, v.re - u.im);
                    }
                }
            }
            run(&self.backward[2], lines, scratch);
            let potential: &mut [f32] = bytemuck::cast_slice_mut(plane);
            for (b, row) in potential.chunks_exact_mut(nc).take(nb).enumerate() {
                row.iter_mut().zip(&lines[b / 2 * nc..]).for_each(|(v, z)| *v = if b % 2 == 0 { z.re } else { z.im });
            }
        });
        totals
    }

    /// The potential along c, after [`Self::solve`].
    #[inline(always)]
    pub fn row(&self, a: usize, b: usize) -> &[f32] {
        let [_, nb, nc] = self.grid;
        &bytemuck::cast_slice(&self.planes[a * nb * (nc / 2 + 1)..])[b * nc..][..nc]
    }

    pub fn bytes(&self) -> usize {
        let scratch = self.workspaces.bytes(|all| all.iter().map(held).sum());
        held(&self.planes) + held(&self.slices) + held(&self.table) + scratch
    }
}
