//! The triangles of a cell, for each of the 256 ways in which its corners can be inside.
//!
//! On each face, a segment cuts off every run of outside corners. That depends on the face alone, so the two cells that
//! share it draw the same segments, in opposite directions, and the mesh has no holes. The segments form loops, which are
//! split into triangles by diagonals that lie in no face. So no other cell can draw the same diagonal, and every edge of
//! the mesh has exactly two triangles.

use std::sync::LazyLock;

/// The most triangles of a cell.
const MAX_TRIANGLES: usize = 5;
const EDGE_BITS: u32 = 5;

/// An edge of a cell. A corner's bits 0, 1 and 2 are its offsets along x, y and z.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    /// The corner that it runs up from.
    pub corner: usize,
    /// The axis that it runs along.
    pub axis: usize,
}

impl Edge {
    fn between(a: usize, b: usize) -> Self {
        Self { corner: a & b, axis: (a ^ b).ilog2() as usize }
    }

    /// The offsets of its corner.
    #[inline(always)]
    pub fn offsets(self) -> [usize; 3] {
        [self.corner & 1, self.corner >> 1 & 1, self.corner >> 2]
    }

    /// In halves of the spacing.
    fn middle(self) -> [usize; 3] {
        std::array::from_fn(|axis| 2 * self.offsets()[axis] + usize::from(axis == self.axis))
    }
}

/// A cell's triangles. `Case` in `kernels/shared/surface/marks.cuh` has the same layout.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct Case {
    /// How many there are.
    pub count: u32,
    /// Three edges each, lowest bits first, as 4·corner + axis.
    pub packed: [u32; MAX_TRIANGLES],
}

impl Case {
    /// The edges that each triangle's vertices lie on, anticlockwise as seen from outside.
    #[inline(always)]
    pub fn triangles(&self) -> impl Iterator<Item = [Edge; 3]> {
        let edge = |code: u32| Edge { corner: (code >> 2 & 7) as usize, axis: (code & 3) as usize };
        let edges = move |&codes: &u32| [edge(codes), edge(codes >> EDGE_BITS), edge(codes >> (2 * EDGE_BITS))];
        self.packed[..self.count as usize].iter().map(edges)
    }

    fn new(inside: usize) -> Self {
        let mut case = Self::default();
        let mut segments = segments(inside);
        while let Some((start, mut next)) = segments.pop() {
            let mut ring = vec![start];
            while let Some(at) = segments.iter().position(|&(from, _)| from == next) {
                ring.push(std::mem::replace(&mut next, segments.remove(at).1));
            }
            for edges in split(&ring).map_or_else(Vec::new, |(_, triangles)| triangles) {
                let pack = |codes, edge: &Edge| codes << EDGE_BITS | (4 * edge.corner + edge.axis) as u32;
                case.packed[case.count as usize] = edges.iter().rev().fold(0, pack);
                case.count += 1;
            }
        }
        case
    }
}

/// The table. Bit c of an index says whether corner c is inside.
pub fn cases() -> &'static [Case; 256] {
    static CASES: LazyLock<[Case; 256]> = LazyLock::new(|| std::array::from_fn(Case::new));
    &CASES
}

/// Where the surface meets the faces, with the inside on the right as seen from beyond the face.
fn segments(inside: usize) -> Vec<(Edge, Edge)> {
    let mut segments = Vec::new();
    for (axis, side) in (0..6).map(|face| (face / 2, face % 2)) {
        let (u, v) = (1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3));
        let anticlockwise = if side == 1 { [0, u, u | v, v] } else { [0, v, u | v, u] };
        let corner = |at: usize| anticlockwise[at % 4] | side << axis;
        let is_inside = |at: usize| inside >> corner(at) & 1 == 1;
        let edge_after = |at: usize| Edge::between(corner(at), corner(at + 1));
        for leaves in (0..4).filter(|&at| is_inside(at) && !is_inside(at + 1)) {
            let enters = (leaves + 1..).find(|&at| is_inside(at + 1));
            segments.extend(enters.map(|enters| (edge_after(enters), edge_after(leaves))));
        }
    }
    segments
}

/// The triangles of a polygon whose diagonals are shortest, and the sum of those diagonals' squares.
fn split(polygon: &[Edge]) -> Option<(usize, Vec<[Edge; 3]>)> {
    let last = polygon.len() - 1;
    let part = |from: usize, to: usize| {
        let (a, b) = (polygon[from].middle(), polygon[to].middle());
        match to - from {
            1 => Some((0, Vec::new())),
            _ if (0..3).any(|axis| a[axis] == b[axis] && a[axis] != 1) => None,
            _ => split(&polygon[from..=to])
                .map(|(cost, triangles)| ((0..3).fold(cost, |cost, k| cost + a[k].abs_diff(b[k]).pow(2)), triangles)),
        }
    };
    let with_apex = |apex: usize| {
        let (before, after) = part(0, apex).zip(part(apex, last))?;
        Some((before.0 + after.0, [before.1, vec![[polygon[0], polygon[apex], polygon[last]]], after.1].concat()))
    };
    (1..last).filter_map(with_apex).min_by_key(|&(cost, _)| cost)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_triangles_of_every_case_are_bounded_by_its_segments() {
        for (inside, case) in cases().iter().enumerate() {
            let sides: Vec<_> = case.triangles().flat_map(|[a, b, c]| [(a, b), (b, c), (c, a)]).collect();
            let open: Vec<_> = sides.iter().filter(|&&(a, b)| !sides.contains(&(b, a))).collect();
            let segments = segments(inside);
            assert!(open.len() == segments.len() && open.iter().all(|side| segments.contains(side)), "case {inside}");
        }
    }

    #[test]
    fn a_lone_corner_faces_away_from_itself() {
        let axes = cases()[1].triangles().map(|edges| edges.map(|edge| edge.axis)).collect::<Vec<_>>();
        assert!(matches!(axes[..], [[0, 1, 2] | [1, 2, 0] | [2, 0, 1]]), "{axes:?}");
    }
}
