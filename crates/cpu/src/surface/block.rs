//! The density or the colour sums of one block of the grid.
//!
//! Its batches depend only on the atoms and the grid, never on which tiles are wanted. So neither do the bits of a sum.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use molkern_core::Result;
use molkern_core::surface::colors::Palette;

use super::BLOCK;
use super::batch::{Batch, FIRST_BIT, List};
use super::tiles::{COLUMNS, MOST_TERMS, PLANES, VECTORS, add_terms, finish, finish_wide, spill, tile_shape};
use super::tree::{Region, Tree};
use crate::memory::{grow, held, reserve};
use crate::simd::{Floats, Quad, Simd};

const POINTS: usize = BLOCK[0] * BLOCK[1] * BLOCK[2];
/// A block's tiles along x and along z, and the most along y.
pub const TILES: [usize; 3] = [BLOCK[0] / COLUMNS, BLOCK[1] / 4, BLOCK[2] / PLANES];

/// For each row of tiles, by z and then by y, a bit for each of its tiles.
pub type TileSet = [[u8; TILES[1]]; TILES[2]];

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

#[derive(Clone, Copy, Default)]
struct Load {
    /// The terms in a tile's 32-bit sums.
    terms: u16,
    has_spilled: bool,
}

/// What a thread needs for a block. Between blocks all its sums and loads are zero.
#[derive(Default)]
pub struct Block {
    leaves: Vec<u32>,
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
    /// Makes room, and finds the leaves that may reach the block.
    pub fn prepare(&mut self, task: &Task<'_>) -> Result<()> {
        const WHAT: &str = "a block of the grid";
        let sums = POINTS * if task.palette.is_some() { 3 } else { 1 };
        grow(&mut self.batch.slots, Batch::SLOTS, WHAT)?;
        grow(&mut self.sums, sums * size_of::<f32>() / size_of::<CacheLine>(), WHAT)?;
        self.leaves.clear();
        reserve(&mut self.leaves, task.tree.leaves().len(), WHAT)?;
        task.tree.for_leaves_near(&task.region(), |leaf| self.leaves.push(leaf as u32));
        if self.leaves.len() * super::tree::LEAF > MOST_TERMS {
            grow(&mut self.wide_sums, sums, WHAT)?;
        }
        Ok(())
    }

    /// Computes the values of the wanted tiles. [`Self::write`] must follow.
    #[inline(always)]
    pub fn sum<S: Simd, const EXACT: bool, const CHANNELS: usize>(&mut self, simd: S, task: &Task<'_>) {
        let (region, shadows, mut next) = (task.region(), task.shadows(), 0);
        while next < self.leaves.len() {
            self.batch.clear();
            while next < self.leaves.len() && self.batch.has_room() {
                self.batch.admit(simd, task.tree, self.leaves[next] as usize, &region);
                next += 1;
            }
            self.tabulate::<S, EXACT>(simd, task, region.low, shadows);
            self.add_batch::<S, EXACT, CHANNELS>(simd, &task.wanted);
        }
        for z in 0..TILES[2] {
            for y in 0..BLOCK[1] / S::LANES {
                for x in ones(self.touched[z][y].into()) {
                    let at = sums_of::<S>([x, y, z], CHANNELS);
                    let sums = &mut cast_slice_mut(&mut self.sums)[at.clone()];
                    match std::mem::take(&mut self.loads[z][y][x]).has_spilled {
                        true => finish_wide::<EXACT>(sums, &mut self.wide_sums[at]),
                        false => finish::<EXACT>(sums),
                    }
                }
            }
        }
    }

    /// Leaves in the first list the atoms that may reach a wanted tile, and computes their factors.
    #[inline(always)]
    fn tabulate<S: Simd, const EXACT: bool>(&mut self, simd: S, task: &Task<'_>, corner: [f32; 3], shadows: [u32; 3]) {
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
                    self.batch.tabulate::<S, EXACT>(simd, other, axis, corner[axis], first);
                }
            }
        }
    }

    /// Narrows the first list down to each layer, row and tile in turn.
    #[inline(always)]
    fn add_batch<S: Simd, const EXACT: bool, const CHANNELS: usize>(&mut self, simd: S, wanted: &TileSet) {
        let [atoms, layer, row, tile] = &mut self.lists;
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
                    let (at, load) = (sums_of::<S>([x, y, z], CHANNELS), &mut self.loads[z][y][x]);
                    let (sums, entries) = (&mut all_sums[at.clone()], tile.entries());
                    if usize::from(load.terms) + entries.len() > MOST_TERMS {
                        spill::<EXACT>(sums, &mut self.wide_sums[at]);
                        *load = Load { terms: 0, has_spilled: true };
                    }
                    load.terms += entries.len() as u16;
                    let first = [x * COLUMNS, y * S::LANES, z * PLANES];
                    for channel in 0..CHANNELS {
                        let (color, sums) =
                            ((CHANNELS > 1).then_some(channel), &mut sums[channel * VECTORS * S::LANES..]);
                        add_terms::<S, EXACT>(simd, &self.batch, entries, first, color, sums);
                    }
                }
            }
        }
    }

    /// Copies the rows of tiles that are wanted into the block's planes from `first_plane` on, and clears the sums.
    /// Each plane starts at the block's first row, and a row has `columns` values of one channel after another.
    #[inline(always)]
    pub fn write<S: Simd, const CHANNELS: usize>(
        &mut self,
        simd: S,
        task: &Task<'_>,
        planes: &mut [&mut [f32]],
        first_plane: usize,
        columns: usize,
    ) {
        let (tile_size, start) = (CHANNELS * VECTORS * S::LANES, task.corner[0]);
        for z in 0..TILES[2] {
            for y in (0..BLOCK[1] / S::LANES).filter(|&y| task.wanted[z][y] != 0) {
                let at = sums_of::<S>([0, y, z], CHANNELS).start;
                let sums = &mut cast_slice_mut::<_, f32>(&mut self.sums)[at..][..TILES[0] * tile_size];
                let is_touched = std::mem::take(&mut self.touched[z][y]) != 0;
                for plane in 0..PLANES {
                    let Some(values) = planes.get_mut((z * PLANES + plane).wrapping_sub(first_plane)) else { continue };
                    let values = &mut values[y * S::LANES * CHANNELS * columns..];
                    for (quad, values) in values.chunks_mut(4 * CHANNELS * columns).take(S::LANES / 4).enumerate() {
                        for channel in 0..CHANNELS {
                            let first = (channel * VECTORS + plane * COLUMNS) * S::LANES + 4 * quad;
                            let rows = match is_touched {
                                true => four_rows(simd, cast_slice(&sums[first..]), tile_size / 4),
                                false => [[0.0; BLOCK[0]]; 4],
                            };
                            for (to, from) in values.chunks_mut(CHANNELS * columns).zip(&rows) {
                                let to = &mut to[channel * columns..][start..columns];
                                match to.first_chunk_mut() {
                                    Some(whole) => *whole = *from,
                                    None => to.copy_from_slice(&from[..columns - start]),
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
        size_of::<Self>() + held(&self.leaves) + held(&self.batch.slots) + held(&self.sums) + held(&self.wide_sums)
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
