//! Marching cubes, one point after another on the whole grid. Points are counted from the border.

use std::collections::HashMap;

use molkern_core::surface::colors::Gamut;
use molkern_core::surface::vertices::{blend, cap_normal, crossing, normal, position, slope};
use molkern_core::surface::{Edge, Grid, Measures, TriangleMesh, cases};

type Point = [usize; 3];

pub struct Field {
    pub grid: Grid,
    pub values: Vec<f32>,
    pub paint: Option<Paint>,
}

pub struct Paint {
    pub channels: [Vec<f32>; 3],
    pub gamut: Gamut,
    /// Whether the channels are sums that the values divide.
    pub is_weighted: bool,
}

fn moved(mut point: Point, axis: usize, by: isize) -> Point {
    point[axis] = point[axis].wrapping_add_signed(by);
    point
}

fn corner_of(cell: Point, edge: Edge) -> Point {
    [0, 1, 2].map(|k| cell[k] + edge.offsets()[k])
}

impl Field {
    /// `None` on the border.
    fn index(&self, point: Point) -> Option<usize> {
        let shape = self.grid.shape();
        let is_real = (0..3).all(|k| (1..=shape[k]).contains(&point[k]));
        is_real.then(|| ((point[2] - 1) * shape[1] + point[1] - 1) * shape[0] + point[0] - 1)
    }

    fn value(&self, point: Point) -> Option<f32> {
        self.index(point).map(|at| self.values[at])
    }

    fn gradient(&self, point: Point, own: f32) -> [f32; 3] {
        [0, 1, 2].map(|axis| {
            let (before, after) = (self.value(moved(point, axis, -1)), self.value(moved(point, axis, 1)));
            slope(before.unwrap_or(own), after.unwrap_or(own), before.is_none() || after.is_none())
        })
    }

    /// Adds the vertex of an edge, and returns its steps along it.
    fn add_vertex(&self, lower: Point, axis: usize, isovalue: f32, mesh: &mut TriangleMesh) -> u32 {
        let upper = moved(lower, axis, 1);
        let steps = crossing(self.value(lower), self.value(upper), isovalue);
        mesh.vertices.push(position(&self.grid, lower, axis, steps));
        mesh.normals.push(match (self.value(lower), self.value(upper)) {
            (Some(a), Some(b)) => {
                let (from, to) = (self.gradient(lower, a), self.gradient(upper, b));
                normal([0, 1, 2].map(|k| blend(from[k], to[k], steps)), axis, b - a)
            }
            (inner, _) => cap_normal(axis, inner.is_some()),
        });
        if let (Some(paint), Some(colors)) = (&self.paint, &mut mesh.colors) {
            // A cap's inner end stands for both.
            let ends: Vec<usize> = [lower, upper].into_iter().filter_map(|end| self.index(end)).collect();
            let between = |values: &Vec<f32>| blend(values[ends[0]], values[ends[ends.len() - 1]], steps);
            let weight = if paint.is_weighted { between(&self.values) } else { 1.0 };
            colors.push(paint.gamut.mean(paint.channels.each_ref().map(between), weight));
        }
        steps
    }

    pub fn march(&self, isovalue: f32, mesh: &mut TriangleMesh) -> Measures {
        let [nx, ny, nz] = self.grid.shape();
        let points = || (0..=nz).flat_map(|k| (0..=ny).flat_map(move |j| (0..=nx).map(move |i| [i, j, k])));
        let is_inside = |point: Point| self.value(point).is_some_and(|value| value > isovalue);
        *mesh = TriangleMesh::default();
        mesh.colors = self.paint.as_ref().map(|_| Vec::new());

        let mut numbers_and_steps = HashMap::new();
        for point in points() {
            for axis in (0..3).filter(|&axis| is_inside(point) != is_inside(moved(point, axis, 1))) {
                let number = mesh.vertices.len() as u32;
                numbers_and_steps.insert((point, axis), (number, self.add_vertex(point, axis, isovalue, mesh)));
            }
        }
        let mut measures = Measures::default();
        for cell in points() {
            let inside = (0..8).filter(|&corner| is_inside(corner_of(cell, Edge { corner, axis: 0 })));
            for edges in cases()[inside.map(|corner| 1 << corner).sum::<usize>()].triangles() {
                let vertices = edges.map(|edge| numbers_and_steps[&(corner_of(cell, edge), edge.axis)]);
                mesh.triangles.push(vertices.map(|(number, _)| number));
                measures.measure(edges, vertices.map(|(_, steps)| steps), cell[2]);
            }
        }
        Measures { vertices: mesh.vertices.len() as u64, triangles: mesh.triangles.len() as u64, ..measures }
    }
}
