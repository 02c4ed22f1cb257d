//! The density or the colour sums of one block of the grid.
//!
//! Its batches depend only on the atoms and the grid, never on which tiles are wanted. So neither do the bits of a sum.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use molkern_core::Result;
use molkern_core::surface::colors::Palette;

use super::BLOCK;
use super::batch::{Batch, FIRST_BIT, List, Slot};
use super::tiles::{COLUMNS, MOST_TERMS, PLANES, VECTORS, add_terms, finish, finish_wide, spill, tile_shape};
use super::tree::{Region, Tree};
use crate::memory::{held, reserve};
use crate::simd::{Floats, Quad, Simd};

const POINTS: usize = BLOCK[0] * BLOCK[1] * BLOCK[2];
const LINE: usize = 16;
/// A block's tiles along x and along z, and the most along y.
pub const TILES: [usize; 3] = [BLOCK[0] / COLUMNS, BLOCK[1] / 4, BLOCK[2] / PLANES];

/// For each row of tiles, by z and then by y, a bit for each of its tiles.
pub type TileSet = [[u8; TILES[1]]; TILES[2]];

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; LINE]);

#[derive(Clone, Copy, Default)]
struct Load {
    /// The terms in a tile's 32-bit sums.
    terms: u16,
    has_spilled: bool,
}

/// What a thread needs for a block. Between blocks all its sums and loads are zero.
#[derive(Default)]
pub struct Block {
    batch: Batch,
    lists: [List; 4],
    /// By tile, and then by channel.
    sums: Vec<CacheLine>,
    wide_sums: Vec<f64>,
    loads: [[[Load; TILES[0]]; TILES[1]]; TILES[2]],
    /// The tiles that have terms.
    touched: TileSet,
}

/// The work on one block.
pub struct Task<'a> {
    pub tree: &'a Tree,
    pub is_exact: bool,
    /// With a palette there are three channels of colour, and without it one of density.
    pub palette: Option<&'a Palette>,
    /// The block's first point.
    pub corner: [usize; 3],
    pub wanted: TileSet,
}

/// The numbers of the bits that are set, in ascending order.
#[inline(always)]
pub fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Where a tile's sums lie.
#[inline(always)]
fn sums_of<S: Simd>([x, y, z]: [usize; 3], channels: usize) -> Range<usize> {
    let (tile, size) = ((z * (BLOCK[1] / S::LANES) + y) * TILES[0] + x, channels * VECTORS * S::LANES);
    tile * size..(tile + 1) * size
}

impl Block {
    /// Makes room, which is touched only when it is used.
    pub fn reserve(&mut self, is_colored: bool) -> Result<()> {
        const WHAT: &str = "a block of the grid";
        let sums = POINTS * if is_colored { 3 } else { 1 };
        reserve(&mut self.batch.slots, Batch::SLOTS, WHAT)?;
        reserve(&mut self.sums, sums / LINE, WHAT)?;
        reserve(&mut self.wide_sums, sums, WHAT)
    }

    /// Computes the values of the wanted tiles. [`Self::write`] must follow.
    #[inline(always)]
    pub fn sum<S: Simd>(&mut self, simd: S, task: &Task<'_>) {
        self.batch.slots.resize_with(Batch::SLOTS, Slot::default);
        self.sums.resize_with(self.sums.len().max(POINTS * task.channels() / LINE), CacheLine::default);
        let (region, shadows, mut walk) = (task.region(), task.shadows(), task.tree.walk());
        loop {
            self.batch.clear();
            while self.batch.has_room() {
                let Some(leaf) = walk.next_leaf(|node| node.meets(&region)) else { break };
                self.batch.admit(simd, task.tree, leaf, &region);
            }
            if self.batch.is_empty() {
                break;
            }
            self.tabulate(simd, task, region.low, shadows);
            self.add_batch(simd, task);
        }
        for z in 0..TILES[2] {
            for y in 0..BLOCK[1] / S::LANES {
                for x in ones(self.touched[z][y].into()) {
                    let at = sums_of::<S>([x, y, z], task.channels());
                    let sums = &mut cast_slice_mut(&mut self.sums)[at.clone()];
                    match std::mem::take(&mut self.loads[z][y][x]).has_spilled {
                        true => finish_wide(task.is_exact, sums, &mut self.wide_sums[at]),
                        false => finish(task.is_exact, sums),
                    }
                }
            }
        }
    }

    /// Leaves in the first list the atoms that may reach a wanted tile, and computes their factors.
    #[inline(always)]
    fn tabulate<S: Simd>(&mut self, simd: S, task: &Task<'_>, corner: [f32; 3], shadows: [u32; 3]) {
        let [atoms, other, ..] = &mut self.lists;
        self.batch.list(simd, task.tree, corner, other);
        atoms.select(simd, other, shadows[2]);
        other.select(simd, atoms, shadows[1]);
        atoms.select(simd, other, shadows[0]);
        if let Some(palette) = task.palette {
            self.batch.weigh(task.tree, palette, atoms);
        }
        let reached = atoms.union();
        for axis in 0..3 {
            let side = tile_shape::<S>()[axis];
            for first in (0..BLOCK[axis]).step_by(S::LANES) {
                let tiles = (1 << (first + S::LANES).div_ceil(side)) - (1 << (first / side));
                let bits = tiles << FIRST_BIT[axis] & shadows[axis] & reached;
                if bits != 0 {
                    other.select(simd, atoms, bits);
                    match task.is_exact {
                        true => self.batch.tabulate::<_, true>(simd.fused(), other, axis, corner[axis], first),
                        false => self.batch.tabulate::<_, false>(simd, other, axis, corner[axis], first),
                    }
                }
            }
        }
    }

    /// Narrows the first list down to each layer, row and tile in turn.
    #[inline(always)]
    fn add_batch<S: Simd>(&mut self, simd: S, task: &Task<'_>) {
        let ([atoms, layer, row, tile], wanted) = (&mut self.lists, &task.wanted);
        let (reached, all_sums) = (atoms.union(), cast_slice_mut::<_, f32>(&mut self.sums));
        let along = |axis: usize| reached >> FIRST_BIT[axis] & ((1 << TILES[axis]) - 1);
        for z in ones(along(2)).filter(|&z| wanted[z] != [0; TILES[1]]) {
            layer.select(simd, atoms, 1 << (FIRST_BIT[2] + z));
            for y in ones(along(1)).filter(|&y| wanted[z][y] != 0) {
                row.select(simd, layer, 1 << (FIRST_BIT[1] + y));
                let tiles = row.union() as u8 & wanted[z][y];
                self.touched[z][y] |= tiles;
                for x in ones(tiles.into()) {
                    tile.select(simd, row, 1 << x);
                    let (at, load) = (sums_of::<S>([x, y, z], task.channels()), &mut self.loads[z][y][x]);
                    let (sums, entries) = (&mut all_sums[at.clone()], tile.entries());
                    if usize::from(load.terms) + entries.len() > MOST_TERMS {
                        self.wide_sums.resize(self.wide_sums.len().max(at.end), 0.0);
                        spill(task.is_exact, sums, &mut self.wide_sums[at]);
                        *load = Load { terms: 0, has_spilled: true };
                    }
                    load.terms += entries.len() as u16;
                    add_terms(simd, task.is_exact, &self.batch, entries, [x * COLUMNS, y * S::LANES, z * PLANES], sums);
                }
            }
        }
    }

    /// Copies the rows of tiles that are wanted into the block's planes from `first_plane` on, and clears the sums.
    /// Each plane starts at the block's first row, and a row has `columns` values of one channel after another.
    #[inline(always)]
    pub fn write<S: Simd>(
        &mut self,
        simd: S,
        task: &Task<'_>,
        planes: &mut [&mut [f32]],
        first_plane: usize,
        columns: usize,
    ) {
        let channels = task.channels();
        let (tile_size, start) = (channels * VECTORS * S::LANES, task.corner[0]);
        for z in 0..TILES[2] {
            for y in (0..BLOCK[1] / S::LANES).filter(|&y| task.wanted[z][y] != 0) {
                let at = sums_of::<S>([0, y, z], task.channels()).start;
                let sums = &mut cast_slice_mut::<_, f32>(&mut self.sums)[at..][..TILES[0] * tile_size];
                let is_touched = std::mem::take(&mut self.touched[z][y]) != 0;
                for plane in 0..PLANES {
                    let Some(values) = planes.get_mut((z * PLANES + plane).wrapping_sub(first_plane)) else { continue };
                    for lane in (0..S::LANES).step_by(4) {
                        for channel in 0..channels {
                            let first = (channel * VECTORS + plane * COLUMNS) * S::LANES + lane;
                            let rows = match is_touched {
                                true => four_rows(simd, cast_slice(&sums[first..]), tile_size / 4),
                                false => [[0.0; BLOCK[0]]; 4],
                            };
                            for row in 0..4 {
                                let at = ((y * S::LANES + lane + row) * channels + channel) * columns;
                                let Some(to) = values.get_mut(at + start..at + columns) else { break };
                                match to.first_chunk_mut() {
                                    Some(whole) => *whole = rows[row],
                                    None => to.copy_from_slice(&rows[row][..columns - start]),
                                }
                            }
                        }
                    }
                }
                if is_touched {
                    sums.fill(0.0);
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + held(&self.batch.slots) + held(&self.sums) + held(&self.wide_sums)
    }
}

/// Transposes four lanes of a plane of a row of tiles, which start `stride` apart.
#[inline(always)]
fn four_rows<S: Simd>(simd: S, quads: &[Quad], stride: usize) -> [[f32; BLOCK[0]]; 4] {
    let at = |x: usize| x / COLUMNS * stride + x % COLUMNS * (S::LANES / 4);
    let (quads, mut rows) = (&quads[..=at(BLOCK[0] - 1)], [[0.0; BLOCK[0]]; 4]);
    for vector in 0..BLOCK[0] / S::LANES {
        let vectors = simd.gather(&quads[at(vector * S::LANES)..], at);
        for row in 0..4 {
            vectors[row].store(&mut rows[row][vector * S::LANES..]);
        }
    }
    rows
}

impl Task<'_> {
    #[inline(always)]
    fn channels(&self) -> usize {
        if self.palette.is_some() { 3 } else { 1 }
    }

    fn region(&self) -> Region {
        Region::of_points([0, 1, 2].map(|axis| self.corner[axis]..self.corner[axis] + BLOCK[axis]))
    }

    /// The wanted tiles as seen along each axis, in the bits of a list's entries.
    fn shadows(&self) -> [u32; 3] {
        let mut shadows = [0; 3];
        for (z, layer) in self.wanted.iter().enumerate() {
            for (y, &tiles) in layer.iter().enumerate().filter(|&(_, &tiles)| tiles != 0) {
                shadows[0] |= u32::from(tiles);
                shadows[1] |= 1 << (FIRST_BIT[1] + y);
                shadows[2] |= 1 << (FIRST_BIT[2] + z);
            }
        }
        shadows
    }
}
