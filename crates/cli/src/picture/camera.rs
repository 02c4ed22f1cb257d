//! Where a picture is taken from. The projection is orthographic.

use clap::ValueEnum;
use molkern_core::vector::{Matrix, Vector, cross, dot, project, sub};
use serde::{Deserialize, Serialize};

const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// Jacobi's method has converged long before.
const SWEEPS: usize = 12;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum View {
    #[default]
    Principal,
    X,
    Y,
    Z,
    #[value(name = "-x")]
    MinusX,
    #[value(name = "-y")]
    MinusY,
    #[value(name = "-z")]
    MinusZ,
}

impl View {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// A camera's axes, after the atoms have been turned about each.
    pub fn axes(self, atoms: &[Vector], size: [usize; 2], degrees: [f64; 3]) -> Matrix {
        let [right, up] = self.right_and_up(atoms, size);
        let mut axes = [right, up, cross(right, up)];
        for (about, degrees) in degrees.into_iter().enumerate() {
            turn(&mut axes, (about + 1) % 3, (about + 2) % 3, degrees.to_radians());
        }
        axes
    }

    /// The picture's right and up. From the side, z is up, as a membrane's normal is usually drawn.
    fn right_and_up(self, atoms: &[Vector], [width, height]: [usize; 2]) -> [Vector; 2] {
        let [x, y, z] = IDENTITY;
        match self {
            Self::Principal if width >= height => longest_axes(atoms),
            Self::Principal => {
                let [longest, second] = longest_axes(atoms);
                [opposite(second), longest]
            }
            Self::X => [y, z],
            Self::Y => [opposite(x), z],
            Self::Z => [x, y],
            Self::MinusX => [opposite(y), z],
            Self::MinusY => [x, z],
            Self::MinusZ => [opposite(x), y],
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Camera {
    /// Right, up, and towards the viewer. They are right-handed, so no molecule is mirrored.
    pub axes: Matrix,
    /// The middle of the mesh, along those axes.
    centre: Vector,
    /// Pixels per Å.
    pub scale: f64,
    /// The mesh's longest side, in Å.
    pub extent: f64,
}

impl Camera {
    /// Makes the vertices span `fill` of the picture's width or height.
    pub fn aim(vertices: &[[f32; 3]], axes: Matrix, size: [usize; 2], fill: f64) -> Self {
        let (centre, sides) = box_around(vertices.iter().map(|vertex| project(&axes, vertex.map(f64::from))));
        let scale = fill * (size[0] as f64 / sides[0]).min(size[1] as f64 / sides[1]);
        Self { axes, centre, scale, extent: sides.into_iter().fold(0.0, f64::max) }
    }

    /// In Å from the middle of the picture, along [`Self::axes`].
    pub fn see(&self, vertex: [f32; 3]) -> Vector {
        sub(project(&self.axes, vertex.map(f64::from)), self.centre)
    }
}

/// The middle and the sides of a bounding box. No side is zero.
pub fn box_around(points: impl Iterator<Item = Vector>) -> (Vector, Vector) {
    let (mut low, mut high) = ([f64::MAX; 3], [f64::MIN; 3]);
    for point in points {
        for k in 0..3 {
            (low[k], high[k]) = (low[k].min(point[k]), high[k].max(point[k]));
        }
    }
    ([0, 1, 2].map(|k| 0.5 * (low[k] + high[k])), sub(high, low).map(|side| side.max(1e-9)))
}

fn opposite(vector: Vector) -> Vector {
    vector.map(|component| -component)
}

/// Turns what lies along one axis towards another.
fn turn(axes: &mut Matrix, from: usize, to: usize, angle: f64) {
    let (sin, cos) = angle.sin_cos();
    for k in 0..3 {
        (axes[from][k], axes[to][k]) =
            (cos * axes[from][k] - sin * axes[to][k], sin * axes[from][k] + cos * axes[to][k]);
    }
}

/// The two principal axes of greatest variance. Each points to the longer tail, so the view turns with the molecule.
fn longest_axes(atoms: &[Vector]) -> [Vector; 2] {
    let mean = [0, 1, 2].map(|k| atoms.iter().map(|atom| atom[k]).sum::<f64>() / atoms.len() as f64);
    let offsets = || atoms.iter().map(|&atom| sub(atom, mean));
    let mut moments = [[0.0; 3]; 3];
    for offset in offsets() {
        for (row, along) in moments.iter_mut().zip(offset) {
            *row = [0, 1, 2].map(|k| row[k] + along * offset[k]);
        }
    }
    let moment = |a: Vector, b: Vector| dot(a, project(&moments, b));
    let mut axes = IDENTITY;
    // Each turn leaves the greater variance with the earlier axis, so the axes come out sorted.
    for (from, to) in [(0, 1), (0, 2), (1, 2)].repeat(SWEEPS) {
        let (a, b) = (axes[from], axes[to]);
        turn(&mut axes, from, to, -0.5 * (2.0 * moment(a, b)).atan2(moment(a, a) - moment(b, b)));
    }
    let skew = |axis: Vector| offsets().map(|offset| dot(offset, axis).powi(3)).sum::<f64>();
    [axes[0], axes[1]].map(|axis| if skew(axis) < 0.0 { opposite(axis) } else { axis })
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_principal_view_is_the_same_however_the_atoms_are_turned() {
        // Its longer tails are along +x and +y.
        let arms = [[6.0, -3.0, -3.0], [4.0, -2.0, -2.0], [3.0, -3.0, 0.0]];
        let cross: Vec<_> = (0..9).map(|n| IDENTITY[n / 3].map(|along| along * arms[n / 3][n % 3])).collect();
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..200 {
            let turned = View::Z.axes(&[], [1, 1], [(); 3].map(|()| random.random_range(0.0..360.0)));
            let atoms: Vec<_> = cross.iter().map(|&atom| project(&turned, atom)).collect();
            let axes = View::Principal.axes(&atoms, [4, 3], [0.0; 3]);
            for (&atom, &original) in atoms.iter().zip(&cross) {
                let error = sub(project(&axes, atom), original);
                assert!(dot(error, error) < 1e-18, "{turned:?}");
            }
        }
    }
}
