//! Regular grids whose axes need not be perpendicular.

use crate::Grid;
use crate::vector::{Matrix, Vector, combine};

/// A grid along three vectors a, b and c. Point (i, j, k) lies at `origin + i·a + j·b + k·c`.
///
/// In an array of values i runs fastest, as in a [`Grid`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AffineGrid {
    origin: Vector,
    steps: Matrix,
    shape: [usize; 3],
}

impl AffineGrid {
    #[doc(hidden)]
    pub fn new(origin: Vector, steps: Matrix, shape: [usize; 3]) -> Self {
        Self { origin, steps, shape }
    }

    /// The position of point (0, 0, 0), in Å.
    pub fn origin(&self) -> [f64; 3] {
        self.origin
    }

    /// The rows a, b and c, in Å.
    pub fn steps(&self) -> [[f64; 3]; 3] {
        self.steps
    }

    /// The number of points along a, b and c.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.shape.iter().product()
    }

    /// The position of the point that has this index in an array of values, in Å.
    pub fn position(&self, index: usize) -> [f64; 3] {
        let [na, nb, _] = self.shape;
        let offset = combine([index % na, index / na % nb, index / (na * nb)].map(|steps| steps as f64), &self.steps);
        std::array::from_fn(|axis| self.origin[axis] + offset[axis])
    }
}

impl From<Grid> for AffineGrid {
    fn from(grid: Grid) -> Self {
        let step = grid.spacing();
        Self::new(grid.origin(), [[step, 0.0, 0.0], [0.0, step, 0.0], [0.0, 0.0, step]], grid.shape())
    }
}
