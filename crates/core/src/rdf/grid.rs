//! The grid that atoms are sorted into. `kernels/shared/rdf/layout.cuh` has the same functions.
//!
//! Columns run along x and are cut into thin slices. They are numbered back and forth, so that any [`CLUSTER`]
//! consecutive atoms lie close together. Where most of the space is empty, the grid is folded onto a smaller table.

use std::ops::Range;

use crate::vector::Vector;

/// The atoms that look for partners together.
pub const CLUSTER: usize = 32;
/// The cells in a column's width, along each axis.
const FINENESS: [u32; 3] = [8, 1, 1];
/// The column widths that a table keeps along an axis where it is thin.
const THIN: u32 = 4;
/// The most entries of the table for each atom. An evenly filled grid has a quarter.
pub const ENTRIES_PER_ATOM: usize = 2;

/// Cells over the box from the origin to `lengths`.
#[derive(Debug, Clone, Copy)]
pub struct Grid {
    /// In Å.
    pub lengths: Vector,
    /// Cells per Å.
    pub density: Vector,
    /// The cells along each axis.
    pub counts: [u32; 3],
    /// The table's size along each axis: the same, or a smaller power of two.
    pub sizes: [u32; 3],
    /// What folds a cell's index into the table.
    pub masks: [u32; 3],
}

impl Grid {
    /// Makes columns about `side` wide. The table may be far too large until it is folded.
    pub(super) fn new(lengths: Vector, side: f64) -> Self {
        let counts = [0, 1, 2].map(|k| (f64::from(FINENESS[k]) * lengths[k] / side).round().max(1.0) as u32);
        let density = [0, 1, 2].map(|k| f64::from(counts[k]) / lengths[k]);
        Self { lengths, density, counts, sizes: counts, masks: [u32::MAX; 3] }
    }

    /// Halves the table until it has at most so many entries: first along the `thin` axes, then along the longest.
    pub(super) fn folded(mut self, entries: usize, thin: [bool; 3]) -> Self {
        while self.sizes.map(f64::from).iter().product::<f64>() > entries as f64 {
            let urgency = |&k: &usize| {
                (thin[k] && self.sizes[k] > THIN * FINENESS[k], self.sizes[k] / FINENESS[k], self.sizes[k])
            };
            let axis = (0..3).filter(|&k| self.sizes[k] > 1).max_by_key(urgency).unwrap_or(0);
            self.sizes[axis] = self.sizes[axis].next_power_of_two() / 2;
            self.masks[axis] = self.sizes[axis] - 1;
        }
        self
    }

    /// Names the cube of the table, a column's width on each side, that holds a place.
    pub(super) fn cube(&self, place: Vector) -> u128 {
        (0..3).fold(0, |name, k| name << 32 | u128::from((self.index(k, place[k]) & self.masks[k]) / FINENESS[k]))
    }

    /// The entries of the table.
    pub fn entries(&self) -> usize {
        self.sizes.iter().map(|&size| size as usize).product()
    }

    #[inline(always)]
    fn index(&self, axis: usize, coordinate: f64) -> u32 {
        ((coordinate * self.density[axis]) as u32).min(self.counts[axis] - 1)
    }

    /// The entries of some slices of a column. The slices are folded already.
    #[inline(always)]
    fn slices(&self, y: u32, z: u32, slices: Range<u32>) -> Range<usize> {
        let ([length, rows, _], y, z) = (self.sizes, y & self.masks[1], z & self.masks[2]);
        let column = z * rows + if z % 2 == 0 { y } else { rows - 1 - y };
        let slices = if column % 2 == 0 { slices } else { length - slices.end..length - slices.start };
        (column * length + slices.start) as usize..(column * length + slices.end) as usize
    }

    /// The entry that holds a place.
    #[inline(always)]
    pub fn entry(&self, place: Vector) -> usize {
        let x = self.index(0, place[0]) & self.masks[0];
        self.slices(self.index(1, place[1]), self.index(2, place[2]), x..x + 1).start
    }

    /// Appends runs of entries, each once, that hold all within `radius` of a box and within `reach` along each axis.
    pub fn runs(&self, centre: Vector, half: Vector, reach: Vector, radius: f64, runs: &mut Vec<Range<usize>>) {
        if (0..3).any(|k| (centre[k] - 0.5 * self.lengths[k]).abs() > 0.5 * self.lengths[k] + half[k] + reach[k]) {
            return;
        }
        let cells = |axis: usize, reach: f64| {
            self.index(axis, centre[axis] - half[axis] - reach)..self.index(axis, centre[axis] + half[axis] + reach) + 1
        };
        let rows = |axis: usize| {
            let (cells, size, width) = (cells(axis, reach[axis]), self.sizes[axis] as usize, 1.0 / self.density[axis]);
            // A range that laps the table cannot tell how far a row is.
            let lapped = cells.len() > size;
            cells.take(size).map(move |cell| {
                let gap = ((f64::from(cell) + 0.5) * width - centre[axis]).abs() - 0.5 * width - half[axis];
                (cell, if lapped || gap < 0.0 { 0.0 } else { gap * gap })
            })
        };
        for (z, gap_z) in rows(2) {
            for (y, gap_y) in rows(1) {
                let left = radius * radius - gap_z - gap_y;
                if left < 0.0 {
                    continue;
                }
                let (slices, length) = (cells(0, left.sqrt().min(reach[0])), self.sizes[0]);
                let first = slices.start & self.masks[0];
                let end = first + (slices.len() as u32).min(length);
                runs.push(self.slices(y, z, first..end.min(length)));
                if end > length {
                    runs.push(self.slices(y, z, 0..end - length));
                }
            }
        }
    }
}
