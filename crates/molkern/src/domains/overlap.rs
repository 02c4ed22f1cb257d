//! The points that two boxes of the grid have in common.

use std::ops::Range;

use super::GridBox;
use crate::{Error, Result};

/// Where those points lie in the array of one of the boxes. Both sides list them by their indices in the whole grid, so
/// they agree on the order.
pub struct Overlap {
    size: [usize; 3],
    layers: usize,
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
    pub fn new(own: &GridBox, other: &GridBox, grid: [usize; 3], layers: usize) -> Result<Self> {
        check_box(other, grid)?;
        let [planes, rows, points] = [0, 1, 2].map(|axis| {
            let within = |region: &GridBox, point| {
                Some(region.offset(axis, point, grid[axis])).filter(|&at| at < region.size[axis])
            };
            (0..grid[axis]).filter_map(|point| within(other, point).and(within(own, point))).collect::<Vec<_>>()
        });
        let runs = points.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
        Ok(Self { size: own.size, layers, planes, rows, runs })
    }

    /// In one layer.
    pub fn points(&self) -> usize {
        self.planes.len() * self.rows.len() * self.runs.iter().map(Range::len).sum::<usize>()
    }

    /// In all layers.
    pub fn values(&self) -> usize {
        self.layers * self.points()
    }

    /// The stretches of the box's array. Those of a patch and of a pencil match one for one: a pencil is whole along c,
    /// and a patch that is not leaves a gap where it wraps.
    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let [planes, rows, points] = self.size;
        let all_planes = (0..self.layers).flat_map(move |layer| self.planes.iter().map(move |at| layer * planes + at));
        let starts = all_planes.flat_map(move |plane| self.rows.iter().map(move |row| (plane * rows + row) * points));
        starts.flat_map(|start| self.runs.iter().map(move |run| start + run.start..start + run.end))
    }

    /// Their values in the box's array, by stretches.
    pub fn read<'a, T>(&self, array: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        self.runs().map(move |run| &array[run])
    }

    /// Copies them into room for [`Self::values`].
    pub fn pack<T: Copy, U>(&self, array: &[T], mut room: &mut [U], mut convert: impl FnMut(T) -> U) {
        for run in self.read(array) {
            let own;
            (own, room) = room.split_at_mut(run.len());
            own.iter_mut().zip(run).for_each(|(packed, &value)| *packed = convert(value));
        }
    }

    /// Cuts what the other side has packed into the stretches.
    pub fn unpack<'a, T>(&self, mut values: &'a [T]) -> Result<impl Iterator<Item = &'a [T]>> {
        if values.len() != self.values() {
            let (count, points, layers) = (values.len(), self.points(), self.layers);
            let reason = format!("there are {count}, but the boxes share {points} points in {layers} grid(s)");
            return Err(Error::invalid("grid values", reason));
        }
        Ok(self.runs().map_while(move |run| values.split_off(..run.len())))
    }

    /// Merges the other side's stretches into the box's array.
    pub fn merge<'a, T: Copy + 'a, U>(
        &self,
        stretches: impl Iterator<Item = &'a [T]>,
        array: &mut [U],
        merge: impl Fn(&mut U, T),
    ) {
        for (run, values) in self.runs().zip(stretches) {
            debug_assert_eq!(run.len(), values.len());
            array[run].iter_mut().zip(values).for_each(|(kept, &value)| merge(kept, value));
        }
    }
}
