//! Regular grids.

use crate::bounds::Bounds;
use crate::lattice::MAX_COORDINATE;
use crate::vector::Vector;
use crate::{Error, Result};

/// An f32 holds every index, and every point halfway between two.
pub(super) const MAX_SIDE: f64 = (1 << 23) as f64;
/// Sizes in bytes stay within 64 bits.
const MAX_POINTS: f64 = (1u64 << 56) as f64;
const SPACINGS: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

/// A cubic grid along the Cartesian axes. Point (i, j, k) lies at `origin + spacing·(i, j, k)`.
///
/// In an array of values x runs fastest: that point has index `(k·ny + j)·nx + i`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    origin: Vector,
    spacing: f64,
    shape: [usize; 3],
}

impl Grid {
    /// A grid with `shape` points along x, y and z. Lengths are in Å.
    pub fn new(origin: [f64; 3], spacing: f64, shape: [usize; 3]) -> Result<Self> {
        check_spacing(spacing)?;
        // A padded grid starts before its atoms.
        let farthest = 10.0 * MAX_COORDINATE;
        if !origin.iter().all(|v| v.abs() <= farthest) {
            return Err(Error::invalid(
                "grid",
                format!("its origin is {origin:?}, but must be within ±{farthest:e} Å"),
            ));
        }
        if shape.contains(&0) || !is_within(shape.map(|n| n as f64), MAX_POINTS) {
            let limits = format!("from 1 to {MAX_SIDE} along each axis, and at most {MAX_POINTS:.1e} in all");
            return Err(Error::invalid("grid", format!("it has {shape:?} points, but must have {limits}")));
        }
        Ok(Self { origin, spacing, shape })
    }

    /// The position of point (0, 0, 0), in Å.
    pub fn origin(&self) -> [f64; 3] {
        self.origin
    }

    /// The distance between neighbouring points, in Å.
    pub fn spacing(&self) -> f64 {
        self.spacing
    }

    /// The number of points along x, y and z.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.shape.iter().product()
    }
}

pub(super) fn check_spacing(spacing: f64) -> Result<()> {
    let reason = || format!("it is {spacing:?} Å, but must be from {:e} to {:e}", SPACINGS.start(), SPACINGS.end());
    if SPACINGS.contains(&spacing) { Ok(()) } else { Err(Error::invalid("spacing", reason())) }
}

pub(super) fn is_within(shape: [f64; 3], most_points: f64) -> bool {
    shape.iter().all(|&n| n <= MAX_SIDE) && shape.iter().product::<f64>() <= most_points
}

/// What a grid has to cover. It may be too much for any [`Grid`] at a given spacing.
#[derive(Debug, Clone, Copy)]
pub enum Extent {
    /// These bounds, with points at whole multiples of the spacing, so that they stay put from frame to frame.
    Around(Bounds),
    /// What the caller's grid covers.
    Given(Grid),
}

impl Extent {
    /// The origin and the shape at a spacing.
    pub(super) fn at(&self, spacing: f64) -> (Vector, [f64; 3]) {
        match self {
            Self::Given(grid) => {
                (grid.origin, grid.shape.map(|n| ((n - 1) as f64 * (grid.spacing / spacing)).ceil() + 1.0))
            }
            Self::Around(bounds) if bounds.low[0] > bounds.high[0] => ([0.0; 3], [1.0; 3]),
            Self::Around(bounds) => {
                // The faces lie strictly outside, even where the padding of a tiny atom is lost to rounding.
                let first = bounds.low.map(|low| (low / spacing).ceil() - 1.0);
                let shape = std::array::from_fn(|axis| (bounds.high[axis] / spacing).floor() - first[axis] + 2.0);
                (first.map(|first| first * spacing), shape)
            }
        }
    }

    /// The number of points at a spacing.
    pub fn points(&self, spacing: f64) -> f64 {
        self.at(spacing).1.iter().product()
    }

    /// The grid at a spacing.
    pub fn grid(&self, spacing: f64) -> Result<Grid> {
        let (origin, shape) = self.at(spacing);
        Grid::new(origin, spacing, shape.map(|n| n as usize))
    }
}
