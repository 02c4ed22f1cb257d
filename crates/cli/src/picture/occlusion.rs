//! How much of the sky and of the lamp a point can see, from shadow maps in many directions.

use std::collections::HashMap;
use std::f64::consts::PI;

use molkern::TriangleMesh;
use molkern_core::vector::{Matrix, Vector, combine, cross, dot, norm, project, sub};
use rayon::prelude::*;

use super::camera::{Camera, box_around};
use super::lighting::{Exposure, LAMP, unit};
use super::raster::{Heights, Point, Triangle};

const SKY_MAPS: usize = 64;
/// The cosine of the sky's angular radius, about the viewer. Light from further behind reaches little that is seen.
const SKY_COSINE: f64 = -0.45;
const LAMP_MAPS: usize = 20;
/// The same for the lamp, which is wide so that its shadows are soft.
const LAMP_COSINE: f64 = 0.9;
const MAP_SIDE: usize = 256;
/// A larger mesh casts the shadows of a simpler one, which has about this many triangles.
const CASTING_TRIANGLES: f64 = 120e3;
/// How far a point is lifted off its surface, in samples of a map, so that it does not shade itself.
const LIFT: f64 = 0.8;

pub struct Occlusion {
    sky: Vec<ShadowMap>,
    lamp: Vec<ShadowMap>,
    /// The middle of the mesh, as the camera sees it.
    centre: Vector,
    /// Samples of a map per Å.
    scale: f64,
    lift: f64,
}

impl Occlusion {
    pub fn new(mesh: &TriangleMesh, spacing: f64, camera: &Camera) -> Self {
        let coarsening = (mesh.triangles.len() as f64 / CASTING_TRIANGLES).sqrt();
        let cell = if coarsening > 1.0 { coarsening * spacing } else { 0.0 };
        let simpler = (cell > 0.0).then(|| simplify(mesh, cell));
        let casting = simpler.as_ref().unwrap_or(mesh);

        let mut points: Vec<_> = casting.vertices.iter().map(|&vertex| camera.see(vertex)).collect();
        let (centre, _) = box_around(points.iter().copied());
        let radius = points.iter().map(|&point| norm(sub(point, centre))).fold(spacing, f64::max);
        let scale = 0.49 * MAP_SIDE as f64 / radius;
        points.iter_mut().for_each(|point| *point = sub(*point, centre).map(|offset| offset * scale));
        let maps = |middle: Vector, cosine: f64, count: usize| {
            let cast = |n| ShadowMap::new(spread(middle, cosine, n, count), &points, &casting.triangles);
            (0..count).into_par_iter().map(cast).collect()
        };
        let (sky, lamp) = (maps([0.0, 0.0, 1.0], SKY_COSINE, SKY_MAPS), maps(LAMP, LAMP_COSINE, LAMP_MAPS));
        Self { sky, lamp, centre, scale, lift: LIFT + 0.4 * cell * scale }
    }

    /// The point and its normal are as the camera sees them.
    pub fn exposure(&self, point: Vector, normal: Vector) -> Exposure {
        let lifted = [0, 1, 2].map(|k| (point[k] - self.centre[k]) * self.scale + self.lift * normal[k]);
        let share = |maps: &[ShadowMap]| {
            let (mut seen, mut all) = (0.0, f64::MIN_POSITIVE);
            for map in maps {
                let slant = dot(map.axes[2], normal);
                if slant > 0.0 {
                    (seen, all) = (seen + slant * map.light_at(lifted), all + slant);
                }
            }
            seen / all
        };
        Exposure { sky: share(&self.sky), lamp: share(&self.lamp) }
    }
}

/// The mesh as one distant light sees it.
struct ShadowMap {
    /// The last points at the light.
    axes: Matrix,
    heights: Vec<f32>,
}

impl ShadowMap {
    fn new(towards: Vector, points: &[Vector], triangles: &[[u32; 3]]) -> Self {
        let axes = axes_about(towards);
        let points: Vec<_> =
            points.iter().map(|&point| place(&axes, point)).map(|[x, y, z]| Point::new(x, y, z)).collect();
        let mut heights = Heights::new(MAP_SIDE, 0..MAP_SIDE);
        triangles.iter().for_each(|&corners| heights.draw(Triangle::of(&points, corners), drop));
        Self { axes, heights: heights.values }
    }

    /// From 0 in shadow to 1, blended between the four nearest samples.
    fn light_at(&self, point: Vector) -> f64 {
        let [x, y, height] = place(&self.axes, point);
        if ![x, y].iter().all(|at| (0.0..(MAP_SIDE - 1) as f64).contains(at)) {
            return 1.0;
        }
        let (column, row) = (x as usize, y as usize);
        let (across, down) = (x - column as f64, y - row as f64);
        let lit = |at: usize| (1.0 + 0.5 * (height - f64::from(self.heights[at]))).clamp(0.0, 1.0);
        let along =
            |row: usize| (1.0 - across) * lit(row * MAP_SIDE + column) + across * lit(row * MAP_SIDE + column + 1);
        (1.0 - down) * along(row) + down * along(row + 1)
    }
}

/// A point's column, row and height in a map.
#[inline]
fn place(axes: &Matrix, point: Vector) -> Vector {
    let [right, up, height] = project(axes, point);
    [0.5 * MAP_SIDE as f64 + right, 0.5 * MAP_SIDE as f64 - up, height]
}

/// Right-handed axes whose last is this unit vector.
fn axes_about(last: Vector) -> Matrix {
    let first = unit(cross(if last[0].abs() < 0.5 { [1.0, 0.0, 0.0] } else { [0.0, 1.0, 0.0] }, last));
    [first, cross(last, first), last]
}

/// One of `count` directions that a golden spiral spreads evenly over a cap of the sphere.
fn spread(middle: Vector, least_cosine: f64, n: usize, count: usize) -> Vector {
    let cosine = 1.0 - (1.0 - least_cosine) * (n as f64 + 0.5) / count as f64;
    let (sine, (y, x)) = ((1.0 - cosine * cosine).sqrt(), (n as f64 * PI * (3.0 - 5f64.sqrt())).sin_cos());
    combine([sine * x, sine * y, cosine], &axes_about(middle))
}

/// Merges the vertices within each cube of side `cell` into one of them, and drops the triangles that collapse.
fn simplify(mesh: &TriangleMesh, cell: f64) -> TriangleMesh {
    let Some(&first) = mesh.vertices.first() else { return TriangleMesh::default() };
    // The shift makes truncation round down.
    let cube = |vertex: u32| {
        let vertex = mesh.vertices[vertex as usize];
        [0, 1, 2].map(|k| (f64::from(vertex[k] - first[k]) / cell + f64::from(1 << 30)) as u32)
    };
    let survives = |corners: &&[u32; 3]| {
        let [a, b, c] = corners.map(cube);
        a != b && b != c && c != a
    };
    let survivors: Vec<_> = mesh.triangles.par_iter().filter(survives).collect();
    let (mut simpler, mut numbers) = (TriangleMesh::default(), HashMap::new());
    let mut merged = |vertex: u32| {
        *numbers.entry(cube(vertex)).or_insert_with(|| {
            simpler.vertices.push(mesh.vertices[vertex as usize]);
            simpler.vertices.len() as u32 - 1
        })
    };
    simpler.triangles = survivors.into_iter().map(|corners| corners.map(&mut merged)).collect();
    simpler
}
