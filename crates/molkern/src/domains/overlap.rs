//! The points that two boxes of the grid have in common.

use std::ops::Range;

use super::GridBox;
use crate::{Error, Result};

/// Where those points lie in the array of one of the boxes. Both sides list them by their indices in the whole grid, so
/// they agree on the order.
pub struct Overlap {
    size: [usize; 3],
    planes: Vec<usize>,
    rows: Vec<usize>,
    runs: Vec<Range<usize>>,
}

pub fn check_box(region: &GridBox, grid: [usize; 3]) -> Result<()> {
    match (0..3).all(|axis| region.size[axis] <= grid[axis] && region.start[axis] < grid[axis]) {
        true => Ok(()),
        false => {
            Err(Error::invalid("grid box", format!("{region:?} must start within the grid {grid:?}, and be no larger")))
        }
    }
}

impl Overlap {
    pub fn new(own: &GridBox, other: &GridBox, grid: [usize; 3]) -> Result<Self> {
        check_box(other, grid)?;
        let [planes, rows, points] = [0, 1, 2].map(|axis| {
            let within = |region: &GridBox, point| {
                Some(region.offset(axis, point, grid[axis])).filter(|&at| at < region.size[axis])
            };
            (0..grid[axis]).filter_map(|point| within(other, point).and(within(own, point))).collect::<Vec<_>>()
        });
        let runs = points.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
        Ok(Self { size: own.size, planes, rows, runs })
    }

    /// In one layer.
    pub fn points(&self) -> usize {
        self.planes.len() * self.rows.len() * self.runs.iter().map(Range::len).sum::<usize>()
    }

    fn for_each_run(&self, layers: usize, mut visit: impl FnMut(Range<usize>)) {
        for plane in (0..layers).flat_map(|layer| self.planes.iter().map(move |plane| layer * self.size[0] + plane)) {
            for row in self.rows.iter().map(|row| (plane * self.size[1] + row) * self.size[2]) {
                self.runs.iter().for_each(|run| visit(row + run.start..row + run.end));
            }
        }
    }

    /// Copies them out of the box's array.
    pub fn extract<T: Copy>(&self, layers: usize, array: &[T]) -> Vec<T> {
        let mut values = Vec::with_capacity(layers * self.points());
        self.for_each_run(layers, |run| values.extend_from_slice(&array[run]));
        values
    }

    /// Merges what the other side has extracted into the box's array.
    pub fn insert<T: Copy>(
        &self,
        layers: usize,
        mut values: &[T],
        array: &mut [T],
        merge: impl Fn(T, T) -> T,
    ) -> Result<()> {
        if values.len() != layers * self.points() {
            let reason =
                format!("there are {}, but the boxes share {} points in {layers} grid(s)", values.len(), self.points());
            return Err(Error::invalid("grid values", reason));
        }
        self.for_each_run(layers, |run| {
            let (own, rest) = values.split_at(run.len());
            array[run].iter_mut().zip(own).for_each(|(kept, &value)| *kept = merge(*kept, value));
            values = rest;
        });
        Ok(())
    }
}
