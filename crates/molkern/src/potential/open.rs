//! The potential of an open system: that of a periodic box around it, less what the images and the background add.
//!
//! The images lie well outside the region of interest, so their potential is smooth within it. A direct sum at a few
//! Chebyshev nodes, less the box's potential there, therefore fixes it everywhere.

use std::array::from_fn;
use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use molkern_core::bounds::Bounds;
use molkern_core::vector::{Vector, norm, sub};
use rayon::prelude::*;

use super::table::{Stencil, Table};
use crate::{AffineGrid, Cell, Error, Result};

/// Nodes along each axis. With the gap below, each divides the error by 2.4 or more.
const NODES: usize = 12;
/// The gap between the region and its images, as a share of its longest side.
const GAP: f64 = 0.5;
/// Terms are summed as integers, this many to 1 e/Å, so that the order of the atoms does not matter.
const UNITS: f64 = (1u64 << 44) as f64;
/// From here on erf is 1 in f64.
const ERF_REACH: f64 = 6.0;

/// Where the potential of an open system is known, and where its charges must stay.
#[derive(Clone, Copy)]
pub struct Region {
    pub grid: AffineGrid,
    bounds: Bounds,
    /// From −1 to 1.
    nodes: [f64; NODES],
    /// One over the product of each node's distances from the others.
    scales: [f64; NODES],
}

impl Region {
    /// Its corners are the first and the last point of `grid`, which is cubic.
    pub fn new(grid: AffineGrid) -> Self {
        let nodes: [f64; NODES] = from_fn(|n| libm::cos(PI * (n as f64 + 0.5) / NODES as f64));
        let scales = from_fn(|n| 1.0 / product_without(n, nodes[n], &nodes));
        Self { grid, bounds: Bounds { low: grid.origin(), high: grid.position(grid.points() - 1) }, nodes, scales }
    }

    pub fn centre(&self) -> Vector {
        self.bounds.centre()
    }

    /// The periodic box that stands in for open space.
    pub fn cell(&self) -> Result<Cell> {
        let sides = sub(self.bounds.high, self.bounds.low);
        let gap = GAP * sides.into_iter().fold(0.0, f64::max);
        Cell::orthorhombic(sides.map(|side| side + gap))
    }

    /// The faces are inside, however they were rounded.
    pub fn contains(&self, point: Vector) -> bool {
        (0..3).all(|axis| self.scaled(axis, point[axis]).abs() <= 1.0 + 1e-6)
    }

    /// The charged atoms of a frame. One outside the region would bring its image close.
    pub fn sources(&self, charges: &[f64], positions: &[Vector]) -> Result<Vec<(f64, Vector)>> {
        let charged = (0..charges.len()).filter(|&atom| charges[atom] != 0.0);
        if let Some(atom) = charged.clone().find(|&atom| !self.contains(positions[atom])) {
            let (at, Bounds { low, high }) = (positions[atom], self.bounds);
            let reason = format!(
                "atom index {atom} is at {at:.1?}, outside the open system's grid from {low:.1?} to {high:.1?}; \
                 align the frames, or use more padding"
            );
            return Err(Error::invalid("positions", reason));
        }
        Ok(charged.map(|atom| (charges[atom], positions[atom])).collect())
    }

    /// Zero at each node.
    pub fn table() -> Table {
        Table { shape: [NODES; 3], entries: vec![0.0; NODES.pow(3)] }
    }

    /// The position of an entry of that table.
    pub fn node(&self, entry: usize) -> Vector {
        let (indices, centre) = ([entry / (NODES * NODES), entry / NODES % NODES, entry % NODES], self.centre());
        from_fn(|axis| centre[axis] + self.nodes[indices[axis]] * (self.bounds.high[axis] - centre[axis]))
    }

    /// Σ q·erf(αr)/r at each node.
    pub fn direct_sums(&self, sources: &[(f64, Vector)], alpha: f64) -> Vec<f64> {
        let at_node = |entry: usize| {
            let node = self.node(entry);
            let term = |&(charge, at): &(f64, Vector)| (UNITS * charge * smoothed(norm(sub(at, node)), alpha)) as i64;
            sources.iter().map(term).map(i128::from).sum::<i128>() as f64 / UNITS
        };
        (0..NODES.pow(3)).into_par_iter().map(at_node).collect()
    }

    /// Lagrange's weights of the nodes along an axis.
    pub fn stencil(&self, axis: usize, coordinate: f64) -> Stencil<NODES> {
        let at = self.scaled(axis, coordinate);
        from_fn(|n| (n, self.scales[n] * product_without(n, at, &self.nodes)))
    }

    fn scaled(&self, axis: usize, coordinate: f64) -> f64 {
        let (low, high) = (self.bounds.low[axis], self.bounds.high[axis]);
        2.0 * (coordinate - low) / (high - low) - 1.0
    }
}

fn product_without(left_out: usize, at: f64, nodes: &[f64; NODES]) -> f64 {
    (0..NODES).filter(|&n| n != left_out).map(|n| at - nodes[n]).product()
}

/// erf(αr)/r.
fn smoothed(distance: f64, alpha: f64) -> f64 {
    match alpha * distance {
        ERF_REACH.. => 1.0 / distance,
        ..1e-8 => FRAC_2_SQRT_PI * alpha,
        scaled => libm::erf(scaled) / distance,
    }
}
