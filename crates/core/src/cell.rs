//! Periodic cells.

use crate::lattice::MAX_COORDINATE;
use crate::vector::{Matrix, Vector, combine, cross, dot, norm, project, sub};
use crate::{Error, Result};

/// A periodic cell: three vectors a, b and c, in Å, of any shape, orientation and handedness.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    vectors: Matrix,
    reciprocal: Matrix,
}

impl Cell {
    /// Makes a cell whose rows are a, b and c.
    pub fn new(vectors: [[f64; 3]; 3]) -> Result<Self> {
        if let Some(value) = vectors.as_flattened().iter().find(|v| v.is_nan() || v.abs() > MAX_COORDINATE) {
            let reason = format!("a component is {value:e}, but must be finite and within ±{MAX_COORDINATE:e} Å");
            return Err(Error::invalid("cell", reason));
        }
        let cell = Self::from_independent(vectors);
        let lengths: f64 = vectors.map(norm).iter().product();
        if cell.volume() <= 1e-7 * lengths || cell.widths().iter().any(|&width| width < 1e-3) {
            return Err(Error::invalid("cell", format!("the vectors {vectors:?} are flat: they span no volume")));
        }
        Ok(cell)
    }

    /// Makes a rectangular cell with these edge lengths.
    pub fn orthorhombic(lengths: [f64; 3]) -> Result<Self> {
        Self::from_lengths_and_angles(lengths, [90.0; 3])
    }

    /// Makes a cell from a, b, c and α, β, γ (in degrees), with a along x and b in the xy plane.
    pub fn from_lengths_and_angles(lengths: [f64; 3], angles: [f64; 3]) -> Result<Self> {
        if !lengths.iter().all(|&length| length > 0.0) {
            return Err(Error::invalid("cell", format!("the lengths {lengths:?} must be positive")));
        }
        let [a, b, c] = lengths;
        let [cos_alpha, cos_beta, cos_gamma] =
            angles.map(|angle| if angle == 90.0 { 0.0 } else { libm::cos(angle.to_radians()) });
        let sin_gamma = (1.0 - cos_gamma * cos_gamma).sqrt();
        let c_y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
        let c_z2 = 1.0 - cos_beta * cos_beta - c_y * c_y;
        if !(c_z2 > 1e-12 && angles.iter().all(|&angle| angle > 0.0 && angle < 180.0)) {
            return Err(Error::invalid("cell", format!("the angles {angles:?} are flat: they span no volume")));
        }
        Self::new([[a, 0.0, 0.0], [b * cos_gamma, b * sin_gamma, 0.0], [c * cos_beta, c * c_y, c * c_z2.sqrt()]])
    }

    fn from_independent(vectors: Matrix) -> Self {
        let [a, b, c] = vectors;
        let determinant = dot(a, cross(b, c));
        let reciprocal = [cross(b, c), cross(c, a), cross(a, b)].map(|row| row.map(|v| v / determinant));
        Self { vectors, reciprocal }
    }

    /// The rows a, b and c.
    pub fn vectors(&self) -> [[f64; 3]; 3] {
        self.vectors
    }

    /// The lengths of a, b and c.
    pub fn lengths(&self) -> [f64; 3] {
        self.vectors.map(norm)
    }

    /// The angles α (between b and c), β (a and c) and γ (a and b), in degrees.
    pub fn angles(&self) -> [f64; 3] {
        let [a, b, c] = self.vectors;
        [(b, c), (a, c), (a, b)].map(|(u, v)| libm::atan2(norm(cross(u, v)), dot(u, v)).to_degrees())
    }

    /// The volume, in Å³.
    pub fn volume(&self) -> f64 {
        let [a, b, c] = self.vectors;
        dot(a, cross(b, c)).abs()
    }

    /// A cell of the same lattice that is at least as wide, with short and nearly perpendicular vectors.
    ///
    /// Ties keep the vectors as they are, so that a truncated octahedron does not flip between equivalent cells.
    pub fn reduced(&self) -> Self {
        let mut rows = self.vectors;
        let mut shortened = true;
        while std::mem::take(&mut shortened) {
            for k in 0..3 {
                let (u, v) = (rows[(k + 1) % 3], rows[(k + 2) % 3]);
                let along = |w: Vector| (dot(rows[k], w) / dot(w, w)).round();
                for (m, n) in [(along(u), 0.0), (0.0, along(v)), (1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
                    let candidate = sub(rows[k], combine([m, n, 0.0], &[u, v, u]));
                    if dot(candidate, candidate) < (1.0 - 1e-4) * dot(rows[k], rows[k]) {
                        rows[k] = candidate;
                        shortened = true;
                        break;
                    }
                }
            }
        }
        let reduced = Self::from_independent(rows);
        if reduced.least_width() >= self.least_width() * (1.0 - 1e-9) { reduced } else { *self }
    }

    /// The longest cutoff that the cell allows: half the least width of the most compact cell of the same lattice.
    pub fn max_cutoff(&self) -> f64 {
        0.5 * self.reduced().least_width()
    }
}

#[doc(hidden)]
impl Cell {
    /// The rows a*, b* and c*, whose dot products with a position are its fractional coordinates.
    #[inline]
    pub fn reciprocal(&self) -> &Matrix {
        &self.reciprocal
    }

    #[inline]
    pub fn fractional(&self, position: Vector) -> Vector {
        project(&self.reciprocal, position)
    }

    #[inline]
    pub fn cartesian(&self, fractional: Vector) -> Vector {
        combine(fractional, &self.vectors)
    }

    /// The distances between opposite faces.
    pub fn widths(&self) -> Vector {
        self.reciprocal.map(|row| 1.0 / norm(row))
    }

    pub fn least_width(&self) -> f64 {
        self.widths().into_iter().fold(f64::INFINITY, f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_and_angles_round_trip() {
        let cell = Cell::from_lengths_and_angles([20.0, 30.0, 40.0], [70.0, 100.0, 115.0]).unwrap();
        assert!(norm(sub(cell.lengths(), [20.0, 30.0, 40.0])) < 1e-12);
        assert!(norm(sub(cell.angles(), [70.0, 100.0, 115.0])) < 1e-12);
    }

    #[test]
    fn a_skewed_cell_allows_the_cutoff_of_its_lattice() {
        let cell = Cell::new([[10.0, 0.0, 0.0], [1000.0, 10.0, 0.0], [-70.0, 30.0, 10.0]]).unwrap();
        assert!((cell.max_cutoff() - 5.0).abs() < 1e-12);
        assert!((cell.reduced().volume() - 1000.0).abs() < 1e-9);
    }

    #[test]
    fn flat_and_unbounded_cells_are_refused() {
        assert!(Cell::new([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]]).is_err());
        assert!(Cell::new([[0.0; 3]; 3]).is_err());
        assert!(Cell::from_lengths_and_angles([9.0; 3], [120.0; 3]).is_err());
        for bad in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e30] {
            assert!(Cell::orthorhombic([10.0, bad, 10.0]).is_err(), "{bad}");
        }
    }
}
