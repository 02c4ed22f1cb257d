//! The planes of a slab, and their filling block by block.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use molkern_core::Result;
use molkern_core::surface::Gaussians;
use molkern_core::surface::colors::Palette;
use rayon::prelude::*;

use super::BLOCK;
use super::block::{Block, TILES, Task, TileSet};
use super::masks::Masks;
use super::tiles::{COLUMNS, PLANES};
use super::tree::Tree;
use crate::host::{Host, Scratch};
use crate::memory::{held, refit};
use crate::simd::dispatch;

/// Some planes of a grid. Plane k is in slot k modulo their number, so those that two slabs share are computed once.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub shape: [usize; 3],
    values: &'a [f32],
    plane_len: usize,
    slots: usize,
    spans: Option<&'a [Range<u32>]>,
}

impl<'a> Field<'a> {
    pub fn whole(shape: [usize; 3], values: &'a [f32]) -> Self {
        Self { shape, values, plane_len: shape[0] * shape[1], slots: shape[2], spans: None }
    }

    pub fn plane(&self, plane: usize) -> &'a [f32] {
        &self.values[plane % self.slots * self.plane_len..][..self.plane_len]
    }

    /// The blocks along x beyond which a band of a plane holds only zeros. A *band* is as many rows as a block has.
    pub fn span(&self, plane: usize, band: usize) -> Range<u32> {
        let bands = self.shape[1].div_ceil(BLOCK[1]);
        match self.spans {
            _ if band >= bands => 0..0,
            Some(spans) => spans[plane % self.slots * bands + band].clone(),
            None => 0..self.shape[0].div_ceil(BLOCK[0]) as u32,
        }
    }
}

/// The storage of a [`Field`]. A row has the values of one channel after another.
///
/// Colours mean nothing where the density is zero, so only the density is ever cleared.
#[derive(Default)]
pub struct Planes {
    channels: usize,
    shape: [usize; 3],
    slots: usize,
    values: Vec<f32>,
    spans: Vec<Range<u32>>,
}

/// What fills planes.
#[derive(Clone, Copy)]
pub struct Filler<'a> {
    pub host: &'a Host,
    pub is_exact: bool,
    pub tree: &'a Tree,
    pub blocks: &'a Scratch<Block>,
    pub palette: Option<&'a Palette>,
    /// Restricts the work to the ends of the edges that the surface crosses.
    pub near: Option<&'a Masks>,
}

/// One band of some planes that lie in one block along z.
struct Strip<'a> {
    rows: Range<usize>,
    planes: Range<usize>,
    values: Vec<&'a mut [f32]>,
    spans: Vec<&'a mut Range<u32>>,
}

impl Planes {
    /// Starts on another grid.
    pub fn reset(&mut self, shape: [usize; 3], channels: usize, slots: usize) -> Result<()> {
        const WHAT: &str = "a slab of the grid";
        (self.shape, self.channels, self.slots) = (shape, channels, slots);
        let len = slots * self.plane_len();
        refit(&mut self.values, len, WHAT)?;
        refit(&mut self.spans, slots * shape[1].div_ceil(BLOCK[1]), WHAT)?;
        self.spans.fill(0..shape[0].div_ceil(BLOCK[0]) as u32);
        Ok(())
    }

    fn plane_len(&self) -> usize {
        self.channels * self.shape[0] * self.shape[1]
    }

    pub fn field(&self) -> Field<'_> {
        let (plane_len, spans) = (self.plane_len(), Some(&self.spans[..]));
        Field { shape: self.shape, values: &self.values, plane_len, slots: self.slots, spans }
    }

    pub fn fill(&mut self, filler: &Filler<'_>, planes: Range<usize>) -> Result<()> {
        let columns = self.shape[0];
        self.strips(planes).into_par_iter().with_max_len(1).try_for_each(|mut strip| {
            let span = filler.tree.span(columns, strip.rows.clone(), strip.planes.clone());
            if filler.palette.is_none() {
                strip.clear_beyond(&span, columns);
            }
            let (rows, planes, values) = (strip.rows, strip.planes, Mutex::new(strip.values));
            span.into_par_iter().try_for_each(|block| {
                let points = [block * BLOCK[0]..columns.min((block + 1) * BLOCK[0]), rows.clone(), planes.clone()];
                filler.fill_block(points, columns, &values);
                filler.host.check_interrupt()
            })
        })
    }

    fn strips(&mut self, planes: Range<usize>) -> Vec<Strip<'_>> {
        let ([columns, rows, _], plane_len) = (self.shape, self.plane_len());
        let bands = rows.div_ceil(BLOCK[1]);
        let mut slots: Vec<_> = self.values.chunks_mut(plane_len).zip(self.spans.chunks_mut(bands)).collect();
        slots.rotate_left(planes.start % self.slots);
        let mut strips = Vec::new();
        for (plane, (values, spans)) in planes.clone().zip(slots) {
            if plane == planes.start || plane % BLOCK[2] == 0 {
                let planes = plane..planes.end.min((plane + 1).next_multiple_of(BLOCK[2]));
                strips.extend((0..rows).step_by(BLOCK[1]).map(|row| Strip {
                    rows: row..rows.min(row + BLOCK[1]),
                    planes: planes.clone(),
                    values: Vec::with_capacity(planes.len()),
                    spans: Vec::with_capacity(planes.len()),
                }));
            }
            let pieces = values.chunks_mut(BLOCK[1] * self.channels * columns).zip(spans);
            for (strip, (values, span)) in strips.iter_mut().rev().zip(pieces.rev()) {
                strip.values.push(values);
                strip.spans.push(span);
            }
        }
        strips
    }

    pub fn bytes(&self) -> usize {
        held(&self.values) + held(&self.spans)
    }
}

impl Strip<'_> {
    /// Clears what is left of earlier planes outside a new span.
    fn clear_beyond(&mut self, span: &Range<usize>, columns: usize) {
        for (values, old) in self.values.iter_mut().zip(&mut self.spans) {
            let old = std::mem::replace(*old, span.start as u32..span.end as u32);
            let (start, end) = (old.start as usize, old.end as usize);
            for stale in [start..end.min(span.start), start.max(span.end)..end] {
                if !stale.is_empty() {
                    let stale = stale.start * BLOCK[0]..columns.min(stale.end * BLOCK[0]);
                    values.chunks_mut(columns).for_each(|row| row[stale.clone()].fill(0.0));
                }
            }
        }
    }
}

impl<'a> Filler<'a> {
    /// For the density at every point.
    pub fn new(host: &'a Host, atoms: &Gaussians, tree: &'a Tree, blocks: &'a Scratch<Block>) -> Self {
        Self { host, is_exact: atoms.exact, tree, blocks, palette: None, near: None }
    }

    /// Computes some points of one block, into the planes of its strip.
    fn fill_block(&self, points: [Range<usize>; 3], columns: usize, strip: &Mutex<Vec<&mut [f32]>>) {
        let corner = [points[0].start, points[1].start, points[2].start / BLOCK[2] * BLOCK[2]];
        let Self { tree, is_exact, palette, .. } = *self;
        let task = Task { tree, is_exact, palette, corner, wanted: self.wanted(corner, &points) };
        if task.wanted == TileSet::default() {
            return;
        }
        let mut block = self.blocks.local();
        dispatch!(self.host.level, |simd| block.sum(simd, &task));
        let (mut planes, first) = (strip.lock().unwrap_or_else(PoisonError::into_inner), points[2].start - corner[2]);
        dispatch!(self.host.level, |simd| block.write(simd, &task, &mut planes, first, columns));
    }

    fn wanted(&self, corner: [usize; 3], [xs, ys, zs]: &[Range<usize>; 3]) -> TileSet {
        let (mut wanted, lanes) = (TileSet::default(), self.host.level.lanes());
        let in_grid = u8::MAX >> (TILES[0] - xs.len().div_ceil(COLUMNS));
        for (layer, z) in wanted.iter_mut().zip((corner[2]..zs.end).step_by(PLANES)) {
            let planes = z.max(zs.start)..zs.end.min(z + PLANES);
            for (tiles, y) in layer.iter_mut().zip(ys.clone().step_by(lanes)).filter(|_| !planes.is_empty()) {
                let rows = y..ys.end.min(y + lanes);
                *tiles = in_grid & self.near.map_or(u8::MAX, |masks| masks.tiles_near(corner[0], rows, planes.clone()));
            }
        }
        wanted
    }
}
