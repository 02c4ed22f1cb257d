//! Functions of three coordinates that are interpolated along each in turn.

use std::array::from_fn;

/// The order of the mesh's B-splines. An even one has no wave that it cannot represent.
pub const ORDER: usize = 6;

/// The entries along one axis that an interpolated value draws on, with their weights.
pub type Stencil<const N: usize> = [(usize, f64); N];

/// Entry (x, y, z) is at (x·ny + y)·nz + z, as on PME's mesh.
#[derive(Clone)]
pub struct Table {
    pub shape: [usize; 3],
    pub entries: Vec<f64>,
}

impl Table {
    pub fn at<const N: usize>(&self, [x, y, z]: &[Stencil<N>; 3]) -> f64 {
        weigh(x, |i| weigh(y, |j| self.along_z(i * self.shape[1] + j, z)))
    }

    /// The values at every x and y for one z, with x fastest. They have the bits of [`Self::at`].
    pub fn plane<const N: usize>(&self, xs: &[Stencil<N>], ys: &[Stencil<N>], z: &Stencil<N>) -> Vec<f64> {
        let [nx, ny, _] = self.shape;
        let plane: Vec<f64> = (0..nx * ny).map(|row| self.along_z(row, z)).collect();
        let mut values = Vec::with_capacity(xs.len() * ys.len());
        for y in ys {
            let line: Vec<f64> = plane.chunks(ny).map(|row| weigh(y, |j| row[j])).collect();
            values.extend(xs.iter().map(|x| weigh(x, |i| line[i])));
        }
        values
    }

    fn along_z<const N: usize>(&self, row: usize, z: &Stencil<N>) -> f64 {
        weigh(z, |k| self.entries[row * self.shape[2] + k])
    }
}

fn weigh<const N: usize>(stencil: &Stencil<N>, entry: impl Fn(usize) -> f64) -> f64 {
    stencil.iter().map(|&(index, weight)| weight * entry(index)).sum()
}

/// The stencil of PME's own gather at a fractional coordinate, on a periodic axis of `size` points.
///
/// Spreading shifts a charge by half the order, and this shifts it back.
pub fn spline(fraction: f64, size: usize) -> Stencil<ORDER> {
    let place = (fraction - fraction.floor()) * size as f64;
    let (first, past) = (place as usize, place.fract());
    let mut weights = [0.0; ORDER];
    weights[0] = 1.0;
    for degree in 1..ORDER {
        weights = from_fn(|k| {
            let from_below = if k > 0 { (past + degree as f64 - k as f64) * weights[k - 1] } else { 0.0 };
            (from_below + ((k + 1) as f64 - past) * weights[k]) / degree as f64
        });
    }
    from_fn(|k| ((first + k) % size, weights[k]))
}
