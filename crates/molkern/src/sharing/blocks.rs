//! Cuts the pairs of one frame into blocks, by slices of space.
//!
//! A pair belongs to the slice of its atom in the first selection, or of its lower atom if the selections are the same.

use std::f64::consts::PI;
use std::ops::Range;

use molkern_core::bounds::Bounds;
use molkern_core::rdf::RdfFrame;
use molkern_core::vector::{Vector, sub};
use molkern_cpu::filled;
use rayon::prelude::*;

use crate::{RdfPairs, Result};

/// Each holds about as many atoms of the first selection.
pub const SLICES: usize = 1024;
const SAMPLES_PER_SLICE: usize = 8;
/// In Å. It is far more than snapping to the lattice moves a distance.
const MARGIN: f64 = 0.01;

pub struct Blocks<'a> {
    pairs: &'a RdfPairs,
    /// Each atom's place across the slices, from 0 to 1.
    heights: Vec<f64>,
    /// The heights at which slices start, and then infinity.
    edges: Vec<f64>,
    /// Atoms whose heights differ by more are out of range.
    reach: f64,
    is_periodic: bool,
}

impl<'a> Blocks<'a> {
    /// Checks the coordinates as a backend does. It is `None` if fewer than about `least_pairs` lie within `range`.
    pub fn of(frame: &RdfFrame<'a>, range: f64, least_pairs: f64) -> Result<Option<Self>> {
        let (pairs, cell) = (frame.pairs, frame.weight.periodic.as_ref().map(|periodic| periodic.cell));
        let (atoms, split) = (pairs.atoms().len(), pairs.split());
        let all_pairs = split as f64 * if pairs.is_same() { 0.5 * split as f64 } else { (atoms - split) as f64 };
        let in_range = |volume: f64| all_pairs * (4.0 / 3.0 * PI * range.powi(3) / volume).min(1.0);
        if in_range(cell.map_or(0.0, |cell| cell.volume())) < least_pairs {
            return Ok(None);
        }
        let mut positions = filled(atoms, [0.0; 3], "positions")?;
        let Bounds { low, high } = frame.gather(&mut positions)?;
        let widths = cell.map_or(sub(high, low).map(|side| side + MARGIN), |cell| cell.widths());
        if cell.is_none() && in_range(widths.iter().product()) < least_pairs {
            return Ok(None);
        }

        let axis = (0..3).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0);
        let height = |&position: &Vector| match cell {
            Some(cell) => cell.fractional(position)[axis].rem_euclid(1.0),
            None => (position[axis] - low[axis]) / widths[axis],
        };
        let heights: Vec<f64> = positions.par_iter().map(height).collect();
        let mut sample: Vec<_> = heights[..split].iter().step_by(split / (SAMPLES_PER_SLICE * SLICES) + 1).collect();
        sample.sort_unstable_by(|a, b| a.total_cmp(b));
        let inner = (1..SLICES).map(|slice| *sample[slice * sample.len() / SLICES]);
        let edges = [0.0].into_iter().chain(inner).chain([f64::INFINITY]).collect();
        // A height is rounded in proportion to the coordinates, which may lie many cells away.
        let farthest = low.iter().chain(&high).fold(range, |most, at| most.max(at.abs()));
        let reach = (range + MARGIN + 1e-8 * farthest) / widths[axis];
        Ok(Some(Self { pairs, heights, edges, reach, is_periodic: cell.is_some() }))
    }

    /// The pairs that belong to these slices: those among their own atoms, and those with other atoms.
    pub fn of_slices(&self, slices: Range<usize>) -> [Option<RdfPairs>; 2] {
        let (low, high, split) = (self.edges[slices.start], self.edges[slices.end], self.pairs.split());
        let those = |places: Range<usize>, accepts: &dyn Fn(f64) -> bool| -> Vec<u32> {
            places.filter(|&at| accepts(self.heights[at])).map(|at| at as u32).collect()
        };
        let near = low - self.reach..=high.min(1.0) + self.reach;
        let has_near_image = |height: f64| near.contains(&(height - 1.0)) || near.contains(&(height + 1.0));
        let is_near = |height: f64| near.contains(&height) || (self.is_periodic && has_near_image(height));
        let own = those(0..split, &|height| (low..high).contains(&height));
        let partners = match self.pairs.is_same() {
            true => those(0..split, &|height| height >= high && is_near(height)),
            false => those(split..self.heights.len(), &is_near),
        };
        let among = self.pairs.is_same().then(|| self.pairs.block(&own, None));
        [among, Some(self.pairs.block(&own, Some(&partners)))].map(|block| block.filter(|block| !block.is_empty()))
    }
}
