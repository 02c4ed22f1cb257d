//! The displacements that are their own nearest image: the Voronoi cell of a lattice of images.
//!
//! Four lattice vectors that sum to zero and make no acute angle (Selling's obtuse superbase) describe it. Each sum of
//! some of them has a face halfway along it, and each order of them has a corner.

use crate::Cell;
use crate::lattice::{Images, STEP, STEPS_PER_ANGSTROM};
use crate::vector::{Matrix, Vector, combine, cross, dot, norm, sub};

/// The most pairs of opposite faces.
pub const FACES: usize = 7;

/// A vector in lattice steps.
pub type Steps = [i64; 3];

/// A snapped vector, in steps.
#[inline]
pub fn steps_of(snapped: Vector) -> Steps {
    snapped.map(|v| (v * STEPS_PER_ANGSTROM) as i64)
}

/// A dot product with no rounding.
#[inline]
pub fn exact_dot(a: Steps, b: Steps) -> i128 {
    (0..3).map(|k| i128::from(a[k]) * i128::from(b[k])).sum()
}

/// Whether a displacement lies within these of [`Periodic::faces`]. Of images that tie, exactly one does.
pub fn is_nearest(displacement: Steps, faces: &[Steps]) -> bool {
    faces.iter().all(|&face| {
        let (twice, limit) = (2 * exact_dot(displacement, face), exact_dot(face, face));
        -limit < twice && twice <= limit
    })
}

/// The lattice of images that a cell makes, once snapped.
#[derive(Debug)]
pub struct Periodic {
    /// As it was given.
    pub cell: Cell,
    /// What wraps and snaps positions.
    pub images: Images,
    /// Short vectors that span the lattice, in Å and exact.
    pub basis: Matrix,
    /// Unit vectors: along the first of `basis`, in the plane of the first two, and across it.
    pub axes: Matrix,
    /// The edges of the brick along `axes` whose images fill space.
    pub brick: Vector,
    /// One of each two opposite lattice vectors that have a face, with its first nonzero component positive.
    pub faces: [Steps; FACES],
    /// The distance of the farthest corner.
    pub radius: f64,
    /// How far the corners reach along each of `axes`.
    pub extent: Vector,
    pub(super) superbase: [Vector; 4],
}

impl Periodic {
    /// Finds the faces.
    pub fn new(cell: &Cell) -> Self {
        let images = Images::new(Some(cell));
        let reduced = shorten(images.snapped.map(steps_of));
        let superbase = make_obtuse(reduced);
        let [p, q, r, s] = superbase;
        let faces = [p, q, r, s, plus(p, 1, q), plus(p, 1, r), plus(q, 1, r)].map(|v| v.max(v.map(|v| -v)));
        let in_angstrom = |v: Steps| v.map(|v| v as f64 * STEP);
        let (basis, superbase) = (reduced.map(in_angstrom), superbase.map(in_angstrom));

        let unit = |v: Vector| v.map(|component| component / norm(v));
        let without = |v: Vector, axis: Vector| sub(v, axis.map(|component| component * dot(v, axis)));
        let x = unit(basis[0]);
        let y = unit(without(basis[1], x));
        let axes = [x, y, unit(without(without(basis[2], x), y))];
        let brick = [0, 1, 2].map(|k| dot(axes[k], basis[k]));

        let (mut radius, mut extent) = (0.0_f64, [0.0_f64; 3]);
        // The reverse of an order has the opposite corner.
        for corner in orders().filter(|order| order[0] < order[3]).map(|order| corner(&superbase, order)) {
            radius = radius.max(norm(corner));
            extent = [0, 1, 2].map(|k| extent[k].max(dot(axes[k], corner).abs()));
        }
        Self { cell: *cell, images, basis, axes, brick, faces, radius, extent, superbase }
    }

    /// The distance of the nearest face: half the shortest lattice vector.
    pub fn inner_radius(&self) -> f64 {
        let shortest = self.faces.iter().fold(i128::MAX, |least, &face| least.min(exact_dot(face, face)));
        0.5 * STEP * (shortest as f64).sqrt()
    }
}

/// Every order of four things.
pub(super) fn orders() -> impl Iterator<Item = [usize; 4]> {
    let triples = (0..64_usize).map(|code| [code / 16, code / 4 % 4, code % 4]);
    triples.filter(|[i, j, k]| i != j && j != k && i != k).map(|[i, j, k]| [i, j, k, 6 - i - j - k])
}

/// The sum of the first `count` vectors of an order.
pub(super) fn face_vector(superbase: &[Vector; 4], order: [usize; 4], count: usize) -> Vector {
    [0, 1, 2].map(|k| order[..count].iter().map(|&at| superbase[at][k]).sum())
}

/// Where the faces of the first one, two and three vectors of an order meet.
pub(super) fn corner(superbase: &[Vector; 4], order: [usize; 4]) -> Vector {
    // The reflection in each face carries the origin to a lattice point, so the corner is equally far from four of
    // them. The three short edges between those keep this well conditioned in a needle-shaped cell.
    let mut edges = [0, 1, 2, 3].map(|at| {
        let (edge, start) = (superbase[order[at]], face_vector(superbase, order, at));
        (edge, dot(edge, start) + 0.5 * dot(edge, edge))
    });
    edges.sort_by(|a, b| dot(a.0, a.0).total_cmp(&dot(b.0, b.0)));
    let [(u, along_u), (v, along_v), (w, along_w), _] = edges;
    let determinant = dot(u, cross(v, w));
    combine([along_u, along_v, along_w], &[cross(v, w), cross(w, u), cross(u, v)]).map(|v| v / determinant)
}

fn plus(a: Steps, times: i64, b: Steps) -> Steps {
    [0, 1, 2].map(|k| a[k] + times * b[k])
}

/// Shortens each vector by the others until none can be. Unlike [`Cell::reduced`], this takes even the least gain
/// along one vector, which bounds the images to search and the steps of [`make_obtuse`].
fn shorten(mut rows: [Steps; 3]) -> [Steps; 3] {
    let mut shortened = true;
    while std::mem::take(&mut shortened) {
        for k in 0..3 {
            let (row, u, v) = (rows[k], rows[(k + 1) % 3], rows[(k + 2) % 3]);
            // Near ties stay, so that a cell that is upright remains so.
            let along = |w: Steps| (0.999 * exact_dot(row, w) as f64 / exact_dot(w, w) as f64).round() as i64;
            let least_gain = exact_dot(u, u).min(exact_dot(v, v)) / 1024;
            let multiples = [(along(u), 0), (0, along(v)), (1, 1), (1, -1), (-1, 1), (-1, -1)];
            let mut candidates = multiples.into_iter().map(|(m, n)| plus(plus(row, -m, u), -n, v));
            if let Some(shorter) = candidates.find(|&new| exact_dot(new, new) + least_gain < exact_dot(row, row)) {
                rows[k] = shorter;
                shortened = true;
            }
        }
    }
    rows
}

/// Selling's reduction. Each step lowers the sum of the squared lengths.
fn make_obtuse([a, b, c]: [Steps; 3]) -> [Steps; 4] {
    let mut base = [a, b, c, plus(plus(a.map(|v| -v), -1, b), -1, c)];
    let splits = [[0, 1, 2, 3], [0, 2, 1, 3], [0, 3, 1, 2], [1, 2, 0, 3], [1, 3, 0, 2], [2, 3, 0, 1]];
    loop {
        let product = |split: &[usize; 4]| exact_dot(base[split[0]], base[split[1]]);
        let Some([i, _, k, l]) = splits.into_iter().max_by_key(product).filter(|split| product(split) > 0) else {
            return base;
        };
        (base[k], base[l]) = (plus(base[k], 1, base[i]), plus(base[l], 1, base[i]));
        base[i] = base[i].map(|v| -v);
    }
}
