//! What a mesh owes to its field: a vertex on each crossed edge, and triangles that wind about those edges. It needs no
//! table of cases.

use std::f64::consts::TAU;

use molkern_core::vector::{Vector, norm, sub};
use molkern_core::{Grid, TriangleMesh};

use super::density::ROUNDING;
use super::mesh::corners;

/// How near a vertex may come to a point of the grid, in spacings.
const MARGIN: f64 = 1.0 / 1024.0;
/// How finely it is placed.
const STEP: f64 = 1.0 / 65536.0;
/// A few of the least f32.
const SUBNORMAL: f64 = 1e-44;

type Point = [i64; 3];

/// Values on a grid, and what to cut them at.
#[derive(Debug, Clone, Copy)]
pub struct Samples<'a> {
    /// The points.
    pub grid: Grid,
    /// One for each.
    pub values: &'a [f32],
    /// One for each.
    pub colors: Option<&'a [[u8; 3]]>,
    /// Whether the colours are rounded means, which count by their values.
    pub is_density: bool,
    /// Points above it are inside.
    pub isovalue: f32,
}

/// An edge with one end inside.
#[derive(Clone, Copy)]
struct Crossing {
    inner: Point,
    axis: usize,
    /// 1 or -1: the way out along the axis.
    way: i64,
}

fn stepped(point: Point, axis: usize, by: i64) -> Point {
    std::array::from_fn(|k| point[k] + if k == axis { by } else { 0 })
}

impl Samples<'_> {
    fn index(&self, point: Point) -> Option<usize> {
        let append = |at: usize, (index, side): (i64, usize)| {
            usize::try_from(index).ok().filter(|&index| index < side).map(|index| at * side + index)
        };
        point.into_iter().zip(self.grid.shape()).rev().try_fold(0, append)
    }

    fn value(&self, point: Point) -> Option<f64> {
        self.index(point).map(|at| self.values[at].into())
    }

    /// In the order that vertices must have.
    fn crossings(&self) -> Vec<Crossing> {
        let is_inside = |point: Point| self.index(point).is_some_and(|at| self.values[at] > self.isovalue);
        let ([nx, ny, nz], mut crossings) = (self.grid.shape().map(|n| n as i64), Vec::new());
        for point in (-1..nz).flat_map(|z| (-1..ny).flat_map(move |y| (-1..nx).map(move |x| [x, y, z]))) {
            let is_inner = is_inside(point);
            for axis in 0..3 {
                match (is_inner, is_inside(stepped(point, axis, 1))) {
                    (true, false) => crossings.push(Crossing { inner: point, axis, way: 1 }),
                    (false, true) => crossings.push(Crossing { inner: stepped(point, axis, 1), axis, way: -1 }),
                    _ => {}
                }
            }
        }
        crossings
    }

    /// Minus the gradient, by the widest differences that the grid has.
    fn downhill(&self, point: Point) -> Vector {
        [0, 1, 2].map(|axis| match [-1, 0, 1].map(|by| self.value(stepped(point, axis, by))) {
            [Some(before), _, Some(after)] => (before - after) / 2.0,
            [Some(before), Some(after), None] | [None, Some(before), Some(after)] => before - after,
            _ => 0.0,
        })
    }

    fn check_vertex(&self, mesh: &TriangleMesh, vertex: usize, crossing: Crossing) -> Result<(), String> {
        let Crossing { inner, axis, way } = crossing;
        let (outer, outward) = (stepped(inner, axis, way), stepped([0; 3], axis, way).map(|v| v as f64));
        let ends = self.value(inner).zip(self.value(outer));
        let share = ends.map_or(0.0, |(high, low)| (high - f64::from(self.isovalue)) / (high - low));
        let (share, spacing) = (share.clamp(MARGIN, 1.0 - MARGIN), self.grid.spacing());

        let place = [0, 1, 2].map(|k| self.grid.origin()[k] + spacing * (inner[k] as f64 + share * outward[k]));
        let got = mesh.vertices[vertex];
        let allowed = |k: usize| ROUNDING * place[k].abs() + spacing * if k == axis { STEP } else { 1e-9 };
        if !(0..3).all(|k| (f64::from(got[k]) - place[k]).abs() <= allowed(k)) {
            return Err(format!("lies at {got:?}, but should lie at {place:?}"));
        }

        let [from, to] = [inner, outer].map(|end| if ends.is_some() { self.downhill(end) } else { outward });
        let (slope, got) =
            ([0, 1, 2].map(|k| from[k] + share * (to[k] - from[k])), mesh.normals[vertex].map(f64::from));
        let (noise, normal) = (STEP * (norm(from) + norm(to)) + SUBNORMAL, slope.map(|v| v / norm(slope)));
        if got[axis] * outward[axis] < 0.0 {
            return Err(format!("has the normal {got:?}, which points inward along its edge"));
        }
        // Where the gradient contradicts the edge, any outward normal will do.
        if slope[axis] * outward[axis] > noise && norm(sub(got, normal)) > 2.0 * noise / norm(slope) {
            return Err(format!("has the normal {got:?}, but should have {normal:?}"));
        }

        let (Some(colors), Some(got)) = (self.colors, mesh.colors.as_ref().map(|colors| colors[vertex])) else {
            return Ok(());
        };
        let mix = |c: usize, share: f64| {
            let ends = [(inner, 1.0 - share), (outer, share)].into_iter();
            let parts = ends.filter_map(|(end, share)| self.index(end).map(|at| (at, share)));
            let parts =
                parts.map(|(at, share)| (at, share * if self.is_density { self.values[at].into() } else { 1.0 }));
            let (sum, weight) =
                parts.fold((0.0, 0.0), |sums, (at, w)| (sums.0 + w * f64::from(colors[at][c]), sums.1 + w));
            sum / weight
        };
        // A density's colours have been rounded once already.
        let rounding = if self.is_density { 1.01 } else { 0.51 };
        let is_right =
            |c| (f64::from(got[c]) - mix(c, share)).abs() <= rounding + (mix(c, share + STEP) - mix(c, share)).abs();
        match (0..3).all(is_right) {
            true => Ok(()),
            false => Err(format!("has the colour {got:?}, but should have {:.2?}", [0, 1, 2].map(|c| mix(c, share)))),
        }
    }

    /// Holds the vertices of a closed mesh to the samples: their order, places, normals and colours.
    pub fn check_vertices(&self, mesh: &TriangleMesh) -> Result<(), String> {
        let crossings = self.crossings();
        if crossings.len() != mesh.vertices.len() {
            return Err(format!("there are {} vertices, for {} crossed edges", mesh.vertices.len(), crossings.len()));
        }
        if self.colors.is_some() != mesh.colors.is_some() {
            return Err("the mesh should have colours just if its field has".into());
        }
        crossings.into_iter().enumerate().try_for_each(|(vertex, crossing)| {
            let Crossing { inner, axis, .. } = crossing;
            self.check_vertex(mesh, vertex, crossing)
                .map_err(|fault| format!("vertex {vertex}, beside point {inner:?} along axis {axis}, {fault}"))
        })
    }

    /// Given the right vertices: each triangle lies in one cell, and those of a vertex go once around its edge,
    /// anticlockwise as seen from the outer end.
    pub fn check_winding(&self, mesh: &TriangleMesh) -> Result<(), String> {
        let crossings = self.crossings();
        let mut angles = vec![0.0; crossings.len()];
        for (index, &triangle) in mesh.triangles.iter().enumerate() {
            let (at, edges) = (corners(mesh, triangle), triangle.map(|vertex| crossings[vertex as usize]));
            let ends = edges.map(|Crossing { inner, axis, way }| [inner, stepped(inner, axis, way)]);
            let ends = ends.as_flattened();
            if ends.iter().any(|a| ends.iter().any(|b| (0..3).any(|k| a[k] - b[k] > 1))) {
                return Err(format!("triangle {index}, {triangle:?}, lies in more than one cell"));
            }
            for (corner, Crossing { axis, way, .. }) in edges.into_iter().enumerate() {
                let [a, b] = [1, 2].map(|next| sub(at[(corner + next) % 3], at[corner]));
                let (u, v) = ((axis + 1) % 3, (axis + 2) % 3);
                let angle = (a[u] * b[v] - a[v] * b[u]).atan2(a[u] * b[u] + a[v] * b[v]);
                angles[triangle[corner] as usize] += way as f64 * angle;
            }
        }
        let wrong = angles.iter().map(|angle| angle / TAU).enumerate().find(|(_, turns)| (turns - 1.0).abs() > 0.1);
        wrong.map_or(Ok(()), |(vertex, turns)| Err(format!("the triangles of vertex {vertex} turn {turns:.1} times")))
    }
}
