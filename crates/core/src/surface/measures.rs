//! The size of a mesh. `kernels/shared/surface/mesh.cu` has the same sums.

use super::vertices::EDGE_STEPS;
use super::{Edge, Grid};
use crate::{Error, Result};

/// A position, a normal, a colour, and the two triangles that a closed mesh has for each vertex.
pub const BYTES_PER_VERTEX: u64 = 12 + 12 + 3 + 2 * 12;
/// The units that triangles are measured in, for a spacing of 1.
const AREA_UNIT: f64 = 0.5 / (EDGE_STEPS as u64).pow(2) as f64;
const VOLUME_UNIT: f64 = 1.0 / (6 * (EDGE_STEPS as u64).pow(3)) as f64;

/// Sums over a mesh, or over a part of one. They are integers, so their order is free.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Measures {
    /// The number of vertices.
    pub vertices: u64,
    /// The number of triangles.
    pub triangles: u64,
    /// Twice the area, in squares of a step along an edge.
    pub area: i128,
    /// Six times the volume under the triangles that face up, less that under the others, in cubes of a step.
    pub volume: i128,
}

impl Measures {
    /// Adds the area and the volume of a triangle in a cell of `level`, whose vertices lie `steps` along `edges`.
    #[inline(always)]
    pub fn measure(&mut self, edges: [Edge; 3], steps: [u32; 3], level: usize) {
        let mut at = [[0; 3]; 3];
        for vertex in 0..3 {
            for k in 0..3 {
                let along = if k == edges[vertex].axis { steps[vertex] } else { 0 };
                at[vertex][k] = i64::from(edges[vertex].offsets()[k] as u32 * EDGE_STEPS + along);
            }
        }
        let [a, b, c] = at;
        let cross = |u: usize, v: usize| (b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u]);
        let (x, y, z) = (cross(1, 2) as f64, cross(2, 0) as f64, cross(0, 1) as f64);
        self.area += i128::from((x * x + y * y + z * z).sqrt().round_ties_even() as i64);
        let heights = a[2] + b[2] + c[2] + 3 * i64::from(EDGE_STEPS) * level as i64;
        self.volume += i128::from(cross(0, 1)) * i128::from(heights);
    }

    /// In Å².
    pub fn area(&self, grid: &Grid) -> f64 {
        self.area as f64 * AREA_UNIT * (grid.spacing() * grid.spacing())
    }

    /// In Å³.
    pub fn volume(&self, grid: &Grid) -> f64 {
        self.volume as f64 * VOLUME_UNIT * (grid.spacing() * grid.spacing() * grid.spacing())
    }

    /// Fails if a triangle could not name every vertex.
    pub fn check_size(&self) -> Result<()> {
        if self.vertices <= u64::from(u32::MAX) {
            return Ok(());
        }
        let reason = format!("the mesh has {} vertices or more, too many for 32-bit indices", self.vertices);
        Err(Error::invalid("grid", reason + "; use a wider spacing"))
    }
}

impl std::ops::AddAssign for Measures {
    fn add_assign(&mut self, other: Self) {
        self.vertices += other.vertices;
        self.triangles += other.triangles;
        self.area += other.area;
        self.volume += other.volume;
    }
}
