//! The search over all pairs and images.

use molkern_core::Cell;
use molkern_core::vector::{Matrix, Vector, combine, cross, dot, norm, project, sub};

/// The periodic images of a cell just as it was given, however skewed, or of no cell.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lattice {
    pub(super) rows: Matrix,
    pub(super) reciprocal: Matrix,
    pub(super) volume: f64,
    inverse_widths: Vector,
}

impl Lattice {
    /// Without a cell every vector is zero, which leaves each displacement as its only image.
    pub fn new(cell: Option<&Cell>) -> Self {
        let Some(rows) = cell.map(Cell::vectors) else { return Self::default() };
        let faces = [0, 1, 2].map(|axis| cross(rows[(axis + 1) % 3], rows[(axis + 2) % 3]));
        let determinant = dot(rows[0], faces[0]);
        let reciprocal = faces.map(|face| face.map(|component| component / determinant));
        Self { rows, reciprocal, volume: determinant.abs(), inverse_widths: reciprocal.map(norm) }
    }

    /// Visits every image of a displacement that is shorter than `radius`.
    pub fn for_each_image(&self, displacement: Vector, radius: f64, mut visit: impl FnMut(Vector)) {
        let fractional = project(&self.reciprocal, displacement);
        let [along_a, along_b, along_c] = [0, 1, 2].map(|axis| {
            let reach = if self.volume > 0.0 { radius * self.inverse_widths[axis] } else { 0.0 };
            (fractional[axis] - reach).ceil() as i64..=(fractional[axis] + reach).floor() as i64
        });
        for a in along_a {
            for b in along_b.clone() {
                for c in along_c.clone() {
                    let image = sub(displacement, combine([a as f64, b as f64, c as f64], &self.rows));
                    if dot(image, image) < radius * radius {
                        visit(image);
                    }
                }
            }
        }
    }

    /// The shortest image of a displacement.
    pub fn nearest_image(&self, displacement: Vector) -> Vector {
        let multiples = project(&self.reciprocal, displacement).map(f64::round);
        let mut nearest = sub(displacement, combine(multiples, &self.rows));
        self.for_each_image(nearest, norm(nearest), |image| {
            if norm(image) < norm(nearest) {
                nearest = image;
            }
        });
        nearest
    }
}

/// One image of two atoms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pair {
    /// The lower index first.
    pub atoms: [usize; 2],
    /// From the first atom to the image of the second.
    pub displacement: Vector,
}

/// Every image of every pair closer than `radius` that is not among the sorted `exclusions`, sorted by atoms.
pub fn pairs_within(positions: &[Vector], cell: Option<&Cell>, exclusions: &[[usize; 2]], radius: f64) -> Vec<Pair> {
    let lattice = Lattice::new(cell);
    let mut pairs = Vec::new();
    for i in 0..positions.len() {
        for j in i + 1..positions.len() {
            lattice.for_each_image(sub(positions[j], positions[i]), radius, |displacement| {
                if exclusions.binary_search(&[i, j]).is_err() {
                    pairs.push(Pair { atoms: [i, j], displacement });
                }
            });
        }
    }
    pairs
}
