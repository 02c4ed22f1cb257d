//! A k-d tree of one system's atoms. It splits by count, so neither its time nor its memory depends on the volume.

use std::cmp::Ordering::Equal;
use std::ops::Range;

use molkern_core::Result;
use molkern_core::bounds::Bounds;
use molkern_core::vector::{Vector, sub};

use super::{GROUP, WHAT};
use crate::memory::{held, resize};

/// Below this many atoms, a split is not worth sharing between threads.
const SERIAL_BELOW: usize = 2048;
/// About so many sites choose the axis of a split.
const SAMPLE: usize = 32;

/// An atom, wrapped into the compact cell.
#[derive(Debug, Clone, Copy, Default)]
pub struct Site {
    pub at: Vector,
    /// Its index within its system.
    pub atom: u32,
}

#[derive(Default)]
pub struct Tree {
    /// After [`Self::sort`], each run of a block's or a group's length is compact.
    pub sites: Vec<Site>,
    /// Entry k has the boxes of both sides of the split that follows group k.
    splits: Vec<[Bounds; 2]>,
    block: usize,
}

impl Tree {
    /// Returns the box of all sites. `block` is a multiple of [`GROUP`].
    pub fn sort(&mut self, block: usize) -> Result<Bounds> {
        self.block = block;
        resize(&mut self.splits, self.sites.len().saturating_sub(1) / GROUP, [Bounds::EMPTY; 2], WHAT)?;
        Ok(split(&mut self.sites, &mut self.splits, block))
    }

    /// Calls `found` with groups of sites that include all within `reach` of `query`.
    pub fn search(&self, query: &Bounds, reach: f64, found: &mut dyn FnMut(&[Site]) -> Result<()>) -> Result<()> {
        self.descend(0..self.sites.len(), query, reach, found)
    }

    fn descend(
        &self,
        node: Range<usize>,
        query: &Bounds,
        reach: f64,
        found: &mut dyn FnMut(&[Site]) -> Result<()>,
    ) -> Result<()> {
        let Some(left) = on_the_left(node.len(), self.block) else { return found(&self.sites[node]) };
        let middle = node.start + left;
        for (bounds, side) in self.splits[middle / GROUP - 1].iter().zip([node.start..middle, middle..node.end]) {
            if bounds.squared_distance(query) < reach * reach {
                self.descend(side, query, reach, found)?;
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        held(&self.sites) + held(&self.splits)
    }
}

pub fn bounds_of(points: impl Iterator<Item = Vector>) -> Bounds {
    points.fold(Bounds::EMPTY, |bounds, point| bounds.union(Bounds::point(point)))
}

/// How many sites of a node go to its left side, unless it is a leaf.
fn on_the_left(sites: usize, block: usize) -> Option<usize> {
    [block, GROUP].into_iter().find(|&unit| sites > unit).map(|unit| sites.div_ceil(unit) / 2 * unit)
}

fn split(sites: &mut [Site], splits: &mut [[Bounds; 2]], block: usize) -> Bounds {
    let Some(middle) = on_the_left(sites.len(), block) else {
        return bounds_of(sites.iter().map(|site| site.at));
    };
    // An odd stride does not keep to one atom of each molecule, or to one plane of a crystal, as often.
    let sample = bounds_of(sites.iter().step_by((sites.len() / SAMPLE) | 1).map(|site| site.at));
    let extents = sub(sample.high, sample.low);
    let axis = (0..3).fold(0, |longest, axis| if extents[axis] > extents[longest] { axis } else { longest });
    sites.select_nth_unstable_by(middle, |a, b| a.at[axis].partial_cmp(&b.at[axis]).unwrap_or(Equal));
    let serial = sites.len() < SERIAL_BELOW;
    let (left_sites, right_sites) = sites.split_at_mut(middle);
    let (left_splits, rest) = splits.split_at_mut(middle / GROUP - 1);
    let (own, right_splits) = rest.split_at_mut(1);
    let mut left = || split(left_sites, left_splits, block);
    let mut right = || split(right_sites, right_splits, block);
    own[0] = if serial { [left(), right()] } else { rayon::join(left, right).into() };
    own[0][0].union(own[0][1])
}
