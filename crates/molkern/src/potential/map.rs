//! A mean potential, on its grid and between the points.

use std::array::from_fn;

use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::vector::{Vector, sub};
use molkern_cpu::{check_room, filled};
use rayon::prelude::*;

use super::WHAT;
use super::layout::Layout;
use super::table::{Table, spline};
use crate::{AffineGrid, Cell, Result};

/// The mean potential of the frames that were added to a [`Potential`](crate::Potential), in kcal/mol/e.
#[derive(Clone)]
pub struct PotentialMap {
    pub(super) layout: Layout,
    /// The mean cell, or the box of an open system.
    pub(super) cell: Cell,
    /// The B-spline coefficients of the periodic potential.
    pub(super) coefficients: Table,
    /// What an open system adds to that, at its region's nodes.
    pub(super) correction: Table,
    pub(super) frames: usize,
    pub(super) numerics_version: Option<u32>,
}

impl PotentialMap {
    /// The points of [`Self::values`]. They fill one cell along its vectors, or a box around an open system.
    pub fn grid(&self) -> AffineGrid {
        self.layout.grid(&self.cell)
    }

    /// Computes the potential at each point of [`Self::grid`], in its order.
    pub fn values(&self) -> Result<Vec<f32>> {
        let grid = self.grid();
        let (shape, first) = (grid.shape(), self.fractional(grid.origin()));
        // The grid runs along the cell's vectors, so a step changes only one fractional coordinate.
        let [xs, ys, zs] = from_fn(|axis| {
            let step = self.cell.fractional(grid.steps()[axis])[axis];
            (0..shape[axis]).map(|n| spline(first[axis] + n as f64 * step, self.layout.mesh[axis])).collect::<Vec<_>>()
        });
        let open_stencils = self.layout.region.map(|region| {
            let coordinate = |axis: usize, n: usize| grid.origin()[axis] + n as f64 * grid.steps()[axis][axis];
            from_fn(|axis| (0..shape[axis]).map(|n| region.stencil(axis, coordinate(axis, n))).collect::<Vec<_>>())
        });
        check_room((size_of::<f32>() * grid.points()) as u64, WHAT)?;
        let mut values = filled(grid.points(), 0.0, WHAT)?;
        values.par_chunks_mut(shape[0] * shape[1]).enumerate().for_each(|(level, values)| {
            let mut plane = self.coefficients.plane(&xs, &ys, &zs[level]);
            if let Some([xs, ys, zs]) = &open_stencils {
                let corrections = self.correction.plane(xs, ys, &zs[level]);
                plane.iter_mut().zip(corrections).for_each(|(value, correction)| *value += correction);
            }
            values.iter_mut().zip(plane).for_each(|(value, wide)| *value = wide as f32);
        });
        Ok(values)
    }

    /// The potential at a point, in Å, as accurate between the grid's points as on them.
    ///
    /// It is `None` outside the grid of an open system, and for a coordinate that no atom could have.
    pub fn at(&self, point: [f64; 3]) -> Option<f64> {
        let Some(region) = &self.layout.region else {
            return point.iter().all(|at| at.abs() <= MAX_COORDINATE).then(|| self.periodic_at(point));
        };
        let correction = || self.correction.at(&from_fn(|axis| region.stencil(axis, point[axis])));
        region.contains(point).then(|| self.periodic_at(point) + correction())
    }

    /// The mean of the frames' cell vectors, or `None` for an open system.
    pub fn cell(&self) -> Option<Cell> {
        self.layout.region.is_none().then_some(self.cell)
    }

    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision was exact.
    pub fn numerics_version(&self) -> Option<u32> {
        self.numerics_version
    }

    pub(super) fn periodic_at(&self, point: Vector) -> f64 {
        let fractions = self.fractional(point);
        self.coefficients.at(&from_fn(|axis| spline(fractions[axis], self.layout.mesh[axis])))
    }

    fn fractional(&self, point: Vector) -> Vector {
        self.cell.fractional(sub(point, self.layout.centre_in(&self.cell)))
    }
}
