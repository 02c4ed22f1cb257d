//! A frame's atoms in their sorted order, under a tree of the boxes that they reach.
//!
//! It takes no memory for empty space, and a huge atom widens only the boxes above it.

use std::ops::Range;

use molkern_core::Result;
use molkern_core::bounds::{greater, lesser};
use molkern_core::surface::{Gaussians, Grid};
use molkern_core::vector::Vector;
use rayon::prelude::*;

use super::BLOCK;
use super::sort::{Curve, Order};
use crate::memory::{grow, held, resize};
use crate::simd::Quad;

/// The atoms of a leaf, and the children of any other node.
pub const LEAF: usize = 32;
const BRANCHES: usize = 8;
const LEAVES_PER_TASK: usize = 64;
/// With [`Tree::slack`], this covers the residue and all rounding in the tests of an atom's reach.
pub const REACH_GROWTH: f32 = 1.0 + 2e-6;

/// The centre and the reach of a `Placed`, and then its residue and its falloff.
pub type Atom = [Quad; 2];
/// It reaches no region.
const NO_ATOM: Atom = [[0.0, 0.0, 0.0, f32::NEG_INFINITY], [0.0; 4]];

/// A box on the grid, faces included.
#[derive(Clone, Copy)]
pub struct Region {
    pub low: [f32; 3],
    pub high: [f32; 3],
}

impl Region {
    const EMPTY: Self = Self { low: [f32::INFINITY; 3], high: [f32::NEG_INFINITY; 3] };
    const EVERYWHERE: Self = Self { low: Self::EMPTY.high, high: Self::EMPTY.low };

    pub fn of_points(points: [Range<usize>; 3]) -> Self {
        let low = points.each_ref().map(|range| range.start as f32);
        Self { low, high: points.map(|range| range.end as f32 - 1.0) }
    }

    #[inline(always)]
    fn around([x, y, z, reach]: Quad, slack: f32) -> Self {
        let reach = reach * REACH_GROWTH + slack;
        Self { low: [x - reach, y - reach, z - reach], high: [x + reach, y + reach, z + reach] }
    }

    #[inline(always)]
    fn union(mut self, other: Self) -> Self {
        for axis in 0..3 {
            self.low[axis] = lesser(self.low[axis], other.low[axis]);
            self.high[axis] = greater(self.high[axis], other.high[axis]);
        }
        self
    }

    #[inline(always)]
    pub fn meets(&self, other: &Self) -> bool {
        (0..3).fold(true, |all, k| all & (self.low[k] <= other.high[k]) & (other.low[k] <= self.high[k]))
    }
}

#[inline(always)]
fn place(atoms: &Gaussians, atom: usize, position: Vector, grid: &Grid) -> Atom {
    let placed = atoms.place(atom, position, grid);
    let ([x, y, z], [u, v, w]) = (placed.centre, placed.residue);
    [[x, y, z, placed.reach], [u, v, w, placed.falloff]]
}

#[derive(Default)]
pub struct Tree {
    pub order: Order,
    /// What is added to a reach before it is tested.
    pub slack: f32,
    leaves: Vec<[Atom; LEAF]>,
    /// The leaves' regions come first, and the last tier has at most [`BRANCHES`].
    tiers: Vec<Vec<Region>>,
    is_direct: bool,
}

impl Tree {
    pub fn build(&mut self, atoms: &Gaussians, positions: &[Vector], grid: &Grid) -> Result<()> {
        const WHAT: &str = "the sorted atoms";
        let (shape, is_direct) = (grid.shape(), atoms.direct);
        let slack = 1e-3 + 4e-7 * shape.into_iter().fold(0, usize::max) as f32;
        (self.slack, self.is_direct) = (slack, is_direct);
        let (whole, curve) = (Region::of_points(shape.map(|n| 0..n)), (!is_direct).then(|| Curve::through(shape)));
        self.order.sort(positions.len(), curve.as_ref(), |atom| {
            let [[x, y, z, reach], _] = place(atoms, atom, positions[atom], grid);
            let counts = reach > 0.0 && Region::around([x, y, z, reach], slack).meets(&whole);
            counts.then(|| curve.as_ref().map_or(0, |curve| curve.key([x, y, z])))
        })?;

        let (order, leaves) = (&self.order, self.order.len().div_ceil(LEAF));
        let above = |&nodes: &usize| (nodes > BRANCHES).then(|| nodes.div_ceil(BRANCHES));
        let sizes: Vec<_> = std::iter::successors(Some(leaves), above).collect();
        self.tiers.resize(sizes.len(), Vec::new());
        self.tiers.iter_mut().zip(sizes).try_for_each(|(tier, size)| resize(tier, size, Region::EMPTY, WHAT))?;
        grow(&mut self.leaves, leaves, WHAT)?;
        let leaves = self.leaves.par_iter_mut().zip(&mut self.tiers[0]).enumerate();
        leaves.with_min_len(LEAVES_PER_TASK).for_each(|(index, (leaf, region))| {
            let mut reached = if is_direct { Region::EVERYWHERE } else { Region::EMPTY };
            // In a loop of their own, the misses of the cache overlap.
            let (mut members, count) = ([(0, [0.0; 3]); LEAF], LEAF.min(order.len() - index * LEAF));
            for (rank, member) in (index * LEAF..).zip(&mut members[..count]) {
                *member = (order.atom(rank), positions[order.atom(rank)]);
            }
            leaf[count..].fill(NO_ATOM);
            for (atom, &(member, position)) in leaf.iter_mut().zip(&members[..count]) {
                *atom = place(atoms, member, position, grid);
                reached = reached.union(Region::around(atom[0], slack));
            }
            *region = reached;
        });
        for tier in 1..self.tiers.len() {
            let (below, above) = self.tiers.split_at_mut(tier);
            for (region, children) in above[0].iter_mut().zip(below[tier - 1].chunks(BRANCHES)) {
                *region = children.iter().copied().fold(Region::EMPTY, Region::union);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn leaves(&self) -> &[[Atom; LEAF]] {
        &self.leaves[..self.tiers[0].len()]
    }

    /// A walk that is yet to find its first leaf.
    pub fn walk(&self) -> Walk<'_> {
        Walk { tiers: &self.tiers, tier: self.tiers.len() - 1, node: 0 }
    }

    /// The blocks along x beyond which no atom reaches these rows and planes.
    pub fn span(&self, columns: usize, rows: Range<usize>, planes: Range<usize>) -> Range<usize> {
        let (strip, blocks) = (Region::of_points([0..columns, rows, planes]), columns.div_ceil(BLOCK[0]));
        if self.is_direct {
            return 0..blocks;
        }
        let block = |x: f32| (x as usize / BLOCK[0]).min(blocks - 1);
        let (mut start, mut end, mut walk) = (blocks, 0, self.walk());
        while let Some(leaf) =
            walk.next_leaf(|node| node.meets(&strip) && (block(node.low[0]) < start || block(node.high[0]) >= end))
        {
            let regions = self.leaves[leaf].iter().map(|atom| Region::around(atom[0], self.slack));
            for region in regions.filter(|region| region.meets(&strip)) {
                (start, end) = (start.min(block(region.low[0])), end.max(block(region.high[0]) + 1));
            }
        }
        start.min(end)..end
    }

    pub fn bytes(&self) -> usize {
        self.order.bytes() + held(&self.leaves) + self.tiers.iter().map(held).sum::<usize>()
    }
}

/// Goes through a tree's leaves in order.
pub struct Walk<'a> {
    tiers: &'a [Vec<Region>],
    tier: usize,
    node: usize,
}

impl Walk<'_> {
    /// Skips every node whose region fails a test.
    #[inline(always)]
    pub fn next_leaf(&mut self, passes: impl Fn(&Region) -> bool) -> Option<usize> {
        loop {
            let (node, has_passed) = (self.node, passes(self.tiers[self.tier].get(self.node)?));
            if has_passed && self.tier > 0 {
                (self.tier, self.node) = (self.tier - 1, node * BRANCHES);
                continue;
            }
            self.node += 1;
            while self.node.is_multiple_of(BRANCHES) && self.tier + 1 < self.tiers.len() {
                (self.tier, self.node) = (self.tier + 1, self.node / BRANCHES);
            }
            if has_passed {
                return Some(node);
            }
        }
    }
}
