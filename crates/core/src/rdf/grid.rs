//! The grid that atoms are sorted into. It affects only speed. `kernels/shared/rdf/layout.cuh` has the same functions.
//!
//! Columns run along x and are cut into thin slices. They are numbered back and forth, so that any [`CLUSTER`]
//! consecutive atoms lie close together. Where most of the space is empty, the grid is folded onto a smaller table.

use std::ops::Range;

use crate::vector::Vector;

/// The atoms that look for partners together.
pub const CLUSTER: usize = 32;
/// The slices in a column's width.
const SLICES: f64 = 8.0;
/// The most entries of the table for each atom. An evenly filled grid has a quarter.
pub const ENTRIES_PER_ATOM: usize = 2;
/// The most column widths along an axis, which keeps indices in 32 bits.
pub(super) const MAX_COLUMNS: f64 = (1 << 26) as f64;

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
    /// Makes columns about `side` wide.
    pub(super) fn new(lengths: Vector, side: f64, atoms: usize) -> Self {
        let fineness = [SLICES, 1.0, 1.0];
        let counts = [0, 1, 2].map(|k| (fineness[k] * lengths[k] / side).round().max(1.0) as u32);
        let mut sizes = counts;
        while sizes.map(f64::from).iter().product::<f64>() > (ENTRIES_PER_ATOM * atoms).max(1) as f64 {
            let length = |k: &usize| f64::from(sizes[*k] - 1) / fineness[*k];
            let longest = (0..3).max_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(0);
            sizes[longest] = sizes[longest].next_power_of_two() / 2;
        }
        let masks = [0, 1, 2].map(|k| if sizes[k] < counts[k] { sizes[k] - 1 } else { u32::MAX });
        Self { lengths, density: [0, 1, 2].map(|k| f64::from(counts[k]) / lengths[k]), counts, sizes, masks }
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

/// The width of columns that hold a [`CLUSTER`] in a cube, if the atoms fill the box evenly.
pub(super) fn even_side(mut lengths: Vector, atoms: usize) -> f64 {
    lengths.sort_by(f64::total_cmp);
    let ([thin, middle, long], share) = (lengths, CLUSTER as f64 / atoms as f64);
    // The largest of the three is right for a block, a sheet or a thread.
    (thin * middle * long * share).cbrt().max((middle * long * share).sqrt()).max(long * share)
}

/// Narrows the columns until a sample of the places shows that they are not crowded.
pub(super) fn uncrowded_side(mut side: f64, least: f64, sample: &[Vector], atoms: usize) -> f64 {
    let pairs = (sample.len() * (sample.len() - 1)) as f64;
    while side > least {
        let mut cubes: Vec<_> = sample.iter().map(|place| place.map(|v| (v / side) as u32)).collect();
        cubes.sort_unstable();
        let together: usize = cubes.chunk_by(|a, b| a == b).map(|cube| cube.len() * (cube.len() - 1)).sum();
        let crowding = together as f64 / pairs * atoms as f64 / CLUSTER as f64;
        if crowding < 2.0 {
            break;
        }
        side /= crowding.cbrt();
    }
    side.max(least)
}
