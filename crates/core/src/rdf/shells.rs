//! The volume of each bin's shell that nearest images can reach.
//!
//! Once a ball passes a face of the [Voronoi cell](super::periodic), it loses a cap. Each face is cut into triangles
//! from its centre to its edges, and the cap's part in the pyramid over such a triangle has a closed form.

use std::f64::consts::PI;

use super::periodic::{Periodic, corner, face_vector, orders};
use crate::vector::{cross, dot, norm, sub};

/// A shell below this part of the whole ball is lost in rounding, and counts as none.
const LEAST_CORRECTED_SHELL: f64 = 1e-13;

/// The volumes between consecutive edges.
pub fn shell_volumes(edges: &[f64], periodic: &Periodic) -> Vec<f64> {
    let whole = |low: f64, high: f64| 4.0 / 3.0 * PI * (high - low) * (high * high + high * low + low * low);
    let mut shells: Vec<f64> = edges.windows(2).map(|pair| whole(pair[0], pair[1])).collect();
    let first_cut = edges.partition_point(|&edge| edge <= periodic.inner_radius()).saturating_sub(1);
    if first_cut >= shells.len() {
        return shells;
    }
    let wedges = wedges(periodic);
    let inside = |radius: f64| {
        let radius = radius.min(periodic.radius);
        whole(0.0, radius) - 2.0 * wedges.iter().map(|wedge| wedge.excess(radius)).sum::<f64>()
    };
    let mut below = inside(edges[first_cut]);
    for bin in first_cut..shells.len() {
        let above = if edges[bin] < periodic.radius { inside(edges[bin + 1]) } else { below };
        let shell = above - std::mem::replace(&mut below, above);
        shells[bin] = if shell > LEAST_CORRECTED_SHELL * whole(0.0, edges[bin]) { shell } else { 0.0 };
    }
    shells
}

/// The pyramid from the origin over a triangle: the centre of a face, and one of its edges.
struct Wedge {
    /// From the origin to the face.
    height: f64,
    /// From the face's centre to the edge's line.
    apothem: f64,
    /// The edge's ends along that line, from its nearest point.
    ends: [f64; 2],
    /// What the edge subtends at the face's centre.
    angle: f64,
}

/// The wedges of one of each two opposite faces.
fn wedges(periodic: &Periodic) -> Vec<Wedge> {
    let (base, mut wedges) = (&periodic.superbase, Vec::new());
    for order in orders() {
        let start = corner(base, order);
        // Swapping two neighbours of an order moves along an edge, which lies on the two faces that do not change.
        for swap in (0..3).filter(|&at| order[at] < order[at + 1]) {
            let mut next = order;
            next.swap(swap, swap + 1);
            let edge = sub(corner(base, next), start);
            for count in (1..4).filter(|&count| count != swap + 1 && order[..count].contains(&0)) {
                let centre = face_vector(base, order, count).map(|v| 0.5 * v);
                let (from_centre, length) = (sub(start, centre), norm(edge));
                let doubled_area = norm(cross(from_centre, edge));
                if doubled_area * norm(centre) > 1e-15 * periodic.cell.volume() {
                    let (apothem, first) = (doubled_area / length, dot(from_centre, edge) / length);
                    let ends = [first, first + length];
                    let angle = libm::atan2(ends[1], apothem) - libm::atan2(ends[0], apothem);
                    wedges.push(Wedge { height: norm(centre), apothem, ends, angle });
                }
            }
        }
    }
    wedges
}

impl Wedge {
    /// The volume of a ball that lies in the pyramid's directions, but beyond its base.
    fn excess(&self, r: f64) -> f64 {
        let (h, p) = (self.height, self.apothem);
        if r <= h {
            return 0.0;
        }
        let cap = (r - h) * (r - h) * (2.0 * r + h) / 6.0 * self.angle;
        // Where the edge runs inside the ball, part of the cap lies over the next face's pyramid.
        let half_chord = (r * r - h * h - p * p).max(0.0).sqrt();
        let [from, to] = self.ends.map(|end| end.clamp(-half_chord, half_chord));
        let overhang = |t: f64| {
            let tilt = libm::atan2(h * t, p * (h * h + p * p + t * t).sqrt());
            (h * (h * h - 3.0 * r * r) * libm::atan2(t, p) + 2.0 * r * r * r * tilt + h * p * t) / 6.0
        };
        if from < to { cap - (overhang(to) - overhang(from)) } else { cap }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cell;

    fn shells(cell: &Cell, edges: &[f64]) -> Vec<f64> {
        shell_volumes(edges, &Periodic::new(cell))
    }

    #[test]
    fn a_cube_loses_six_caps() {
        let found = shells(&Cell::orthorhombic([20.0; 3]).unwrap(), &[0.0, 10.0, 13.0, 17.33, 30.0]);
        let ball = |r: f64| 4.0 / 3.0 * PI * r.powi(3);
        let cut = ball(13.0) - 6.0 * PI * 9.0 * (39.0 - 3.0) / 3.0;
        for (found, expected) in found.iter().zip([ball(10.0), cut - ball(10.0), 8000.0 - cut, 0.0]) {
            assert!((found - expected).abs() < 1e-9, "{found} against {expected}");
        }
    }

    #[test]
    fn shells_match_a_count_of_grid_points_and_fill_the_cell() {
        let shapes = [
            ([20.0, 31.0, 44.0], [90.0; 3]),
            ([30.0; 3], [109.4712206; 3]),
            ([30.0; 3], [60.0, 60.0, 90.0]),
            ([25.0, 25.0, 60.0], [90.0, 90.0, 120.0]),
            ([20.0, 30.0, 40.0], [70.0, 100.0, 115.0]),
            ([20.0, 30.0, 40.0], [90.00001, 89.99999, 90.00002]),
            ([3.0, 4.0, 90.0], [50.0, 60.0, 30.0]),
        ];
        const POINTS: usize = 40;
        for (lengths, angles) in shapes {
            let cell = Cell::from_lengths_and_angles(lengths, angles).unwrap();
            let periodic = Periodic::new(&cell);
            let width = 1.01 * periodic.radius / 12.0;
            let edges: Vec<f64> = (0..=12).map(|edge| edge as f64 * width).collect();
            let mut counted = [0.0; 12];
            for point in 0..POINTS.pow(3) {
                // An additive sequence covers the cell evenly, and has no planes that a face could follow.
                let fractional = [0.8191725134, 0.6710436067, 0.5497004779].map(|step| (point as f64 * step).fract());
                let distance = norm(periodic.images.nearest_image(cell.cartesian(fractional)));
                counted[(distance / width) as usize] += 1.0 / POINTS.pow(3) as f64;
            }
            let found = shells(&cell, &edges);
            assert!((found.iter().sum::<f64>() / cell.volume() - 1.0).abs() < 1e-5, "{lengths:?} {angles:?}");
            for (shell, share) in found.iter().zip(counted) {
                assert!((shell / cell.volume() - share).abs() < 2e-3, "{lengths:?} {angles:?}: {found:?}");
            }
        }
    }
}
