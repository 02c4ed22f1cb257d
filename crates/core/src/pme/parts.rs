//! PME on parts of the grid: what a backend implements.
//!
//! A *patch* is the box of points that some atoms touch. A *pencil* is a bundle of whole lines. It is called
//! `[a][b][c]`, where the lines run along c, and between its five passes the grid is transposed:
//!
//! ```text
//!   xyz ──▶ zxy ──▶ yzx ──▶ zxy ──▶ xyz         forward:  [a][b][c] → [c][a][b]
//!    z       y    x, convolve, x   y       z    backward: [a][b][c] → [b][c][a]
//! ```
//!
//! A pass reads one *batch* from each pencil that its lines come from, and writes one for each that they go to, in that
//! pencil's order. So a transpose only copies batches. `kernels/shared/pme/pencil.cu` has the same indices.

use std::ops::Range;
use std::sync::Arc;

use super::PmeSpec;
use crate::alchemy::{Partitions, State};
use crate::backend::Integers;
use crate::vector::Vector;
use crate::{Cell, Result, Want};

/// A box of grid points. It may run past the end of an axis, where it wraps around.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GridBox {
    /// Its first point along a, b and c.
    pub start: [usize; 3],
    /// Its number of points along each.
    pub size: [usize; 3],
}

impl GridBox {
    /// The number of its points.
    pub fn points(&self) -> usize {
        self.size.iter().product()
    }

    /// How far past the box's start a point of an axis with `length` points is.
    #[doc(hidden)]
    #[inline(always)]
    pub fn offset(&self, axis: usize, point: usize, length: usize) -> usize {
        point + if point < self.start[axis] { length } else { 0 } - self.start[axis]
    }
}

/// What a [`PatchPlan`] is made from.
#[derive(Debug, Clone)]
pub struct PatchSpec {
    /// The whole grid's settings.
    pub pme: PmeSpec,
    /// No size is below the order. Along an axis that it covers whole, it starts at zero.
    pub region: GridBox,
    /// That of all atoms of the system.
    pub units_per_charge: f32,
    /// Those of the patch's atoms.
    pub charges: Vec<f32>,
    /// The same, in a transformation.
    pub partitions: Option<Arc<Partitions>>,
}

impl PatchSpec {
    /// The most layers of a spread.
    pub fn layers(&self) -> usize {
        self.partitions.as_ref().map_or(1, |partitions| partitions.grids().len())
    }
}

/// Spreads and gathers. Its arrays are `[layer][x][y][z]`.
pub trait PatchPlan: Send {
    /// Spreads the layers that `state` and `want` need. Every charged atom lies within the patch.
    fn spread(&mut self, positions: &[Vector], cell: &Cell, state: &State, want: Want) -> Result<()>;
    /// The density of the last spread. More may follow its layers.
    fn density(&mut self) -> Result<&[i64]>;
    /// Once after each spread, overwrites `forces` from the potential, which has room for all layers.
    fn gather(&mut self, potential: &[f32], forces: &mut [[i64; 3]]) -> Result<Integers>;
}

/// The passes of a pencil, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// From the density, in i64 and with z whole, to half of its spectrum.
    ForwardZ,
    /// Along y.
    ForwardY,
    /// Along x, through the influence, and back.
    Convolve,
    /// Along y again.
    BackwardY,
    /// To the potential, in f32 and with z whole.
    BackwardZ,
}

impl Pass {
    /// All, in order.
    pub const ALL: [Self; 5] = [Self::ForwardZ, Self::ForwardY, Self::Convolve, Self::BackwardY, Self::BackwardZ];

    /// Whether its transpose is from `[a][b][c]` to `[c][a][b]`.
    pub fn is_forward(self) -> bool {
        matches!(self, Self::ForwardZ | Self::ForwardY)
    }

    /// The axis of the grid that its lines run along.
    pub fn axis(self) -> usize {
        [2, 1, 0, 1, 2][self as usize]
    }
}

/// The lines of one pass.
#[derive(Debug, Clone, PartialEq)]
pub struct Lines {
    /// Their places along a and b in the whole grid or spectrum.
    pub ranges: [Range<usize>; 2],
    /// Where each batch starts along c, and then where the last ends: for the input, and for the output. The density
    /// and the potential are one batch each.
    pub cuts: [Vec<usize>; 2],
}

impl Lines {
    /// How many there are along a and b.
    pub fn counts(&self) -> [usize; 2] {
        [self.ranges[0].len(), self.ranges[1].len()]
    }

    /// How many there are in a layer.
    pub fn count(&self) -> usize {
        self.ranges[0].len() * self.ranges[1].len()
    }

    /// The values in one layer of the input (0) or of the output (1).
    pub fn values(&self, side: usize) -> usize {
        self.count() * self.cuts[side].last().unwrap_or(&0)
    }

    /// The points along c of each batch of the input or of the output.
    pub fn batches(&self, side: usize) -> impl Iterator<Item = Range<usize>> {
        self.cuts[side].windows(2).map(|ends| ends[0]..ends[1])
    }
}

/// What a [`PencilPlan`] is made from.
#[derive(Debug, Clone)]
pub struct PencilSpec {
    /// The whole grid's settings.
    pub pme: PmeSpec,
    /// Those of the density.
    pub units_per_charge: f32,
    /// Whether each layer's totals go to the tallies, and not to the ledger.
    pub is_alchemical: bool,
    /// The most layers of a pass.
    pub layers: usize,
    /// By [`Pass`].
    pub lines: [Lines; 5],
}

impl PencilSpec {
    /// The words of eight bytes that the input (0) and the output (1) need.
    pub fn words(&self) -> [usize; 2] {
        let words = |pass: Pass, side| {
            let values = self.layers * self.lines[pass as usize].values(side);
            if (pass, side) == (Pass::BackwardZ, 1) { values.div_ceil(2) } else { values }
        };
        [0, 1].map(|side| Pass::ALL.into_iter().map(|pass| words(pass, side)).max().unwrap_or(0))
    }
}

/// Transforms the lines of one pencil.
pub trait PencilPlan: Send {
    /// The input of the next pass, and the output of the last. Both lie on the host.
    fn buffers(&mut self) -> Result<(&mut [u64], &[u64])>;
    /// Runs a pass that has lines. Only the convolution has totals, and only if `want` has.
    fn run(&mut self, pass: Pass, layers: usize, cell: &Cell, want: Want) -> Result<Integers>;
}
