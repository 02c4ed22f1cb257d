//! Whether a point is within a distance of any of a set of atoms, in any cell.
//!
//! The atoms go into a k-d tree. Unlike a grid, its cost depends neither on the distance nor on the empty space.

use molkern_core::Cell;
use molkern_core::bounds::Bounds;
use molkern_core::vector::{Vector, dot, sub};
use rayon::prelude::*;

const LEAF_ATOMS: usize = 12;

/// Fewer points than this are not worth another thread.
const POINTS_PER_TASK: usize = 2048;

/// With this many sources for each point, it pays to drop those that are near no point before building their tree.
const SOURCES_WORTH_SIFTING: usize = 16;

/// In Å.
const SIFTING_MARGIN: f64 = 1e-3;

/// In a reduced cell, no fractional coordinate of a nearest image exceeds 1.5 in size.
const FARTHEST_IMAGE: f64 = 2.0;

/// Keeps an image that lies at exactly the distance from being rounded out of the search.
const MARGIN: f64 = 1e-9;

/// Whether each point is at most `distance` from a source. All are finite.
pub(super) fn are_within(
    points: Vec<Vector>,
    mut sources: Vec<Vector>,
    distance: f64,
    cell: Option<&Cell>,
) -> Vec<bool> {
    if sources.len() > SOURCES_WORTH_SIFTING * points.len() {
        // Measured from the other end, a distance rounds differently.
        let mut matters = Neighborhood::new(points.clone(), distance + SIFTING_MARGIN, cell).test(&sources).into_iter();
        sources.retain(|_| matters.next() == Some(true));
    }
    Neighborhood::new(sources, distance, cell).test(&points)
}

fn bounds_around(points: impl Iterator<Item = Vector>) -> Bounds {
    points.map(Bounds::point).fold(Bounds::EMPTY, Bounds::union)
}

/// Node `n` has the children `2n + 1` and `2n + 2`, which take the halves of its points.
struct Tree {
    points: Vec<Vector>,
    nodes: Vec<Bounds>,
}

impl Tree {
    fn new(mut points: Vec<Vector>) -> Self {
        let mut nodes = vec![Bounds::EMPTY; 2 * points.len().div_ceil(LEAF_ATOMS).next_power_of_two()];
        Self::build(&mut nodes, 0, &mut points);
        Self { points, nodes }
    }

    fn build(nodes: &mut [Bounds], node: usize, points: &mut [Vector]) {
        nodes[node] = bounds_around(points.iter().copied());
        if points.len() > LEAF_ATOMS {
            let extent = sub(nodes[node].high, nodes[node].low);
            let axis = (0..3).fold(0, |longest, k| if extent[k] > extent[longest] { k } else { longest });
            let middle = points.len() / 2;
            points.select_nth_unstable_by(middle, |a, b| a[axis].total_cmp(&b[axis]));
            let (left, right) = points.split_at_mut(middle);
            Self::build(nodes, 2 * node + 1, left);
            Self::build(nodes, 2 * node + 2, right);
        }
    }

    fn reaches(&self, point: Vector, squared: f64) -> bool {
        self.nodes[0].squared_distance(&Bounds::point(point)) <= squared && self.search(0, &self.points, point, squared)
    }

    fn search(&self, node: usize, points: &[Vector], point: Vector, squared: f64) -> bool {
        if points.len() <= LEAF_ATOMS {
            return points.iter().map(|&other| sub(other, point)).any(|apart| dot(apart, apart) <= squared);
        }
        let (left, right) = points.split_at(points.len() / 2);
        let child = |node: usize, points| (self.nodes[node].squared_distance(&Bounds::point(point)), node, points);
        let (left, right) = (child(2 * node + 1, left), child(2 * node + 2, right));
        let nearer_first = if left.0 <= right.0 { [left, right] } else { [right, left] };
        nearer_first.into_iter().any(|(gap, node, points)| gap <= squared && self.search(node, points, point, squared))
    }
}

/// The space within a distance of some atoms, its surface included.
struct Neighborhood {
    tree: Tree,
    squared: f64,
    /// The reduced cell, and the fractional coordinates outside which no image need be tried.
    periodic: Option<(Cell, Bounds)>,
}

impl Neighborhood {
    fn new(mut points: Vec<Vector>, distance: f64, cell: Option<&Cell>) -> Self {
        let periodic = cell.map(Cell::reduced).filter(|_| !points.is_empty()).map(|cell| {
            for point in &mut points {
                *point = sub(*point, cell.cartesian(cell.fractional(*point).map(f64::floor)));
            }
            let mut bounds = bounds_around(points.iter().map(|&point| cell.fractional(point)));
            for (k, width) in cell.widths().into_iter().enumerate() {
                let reach = (distance / width).min(FARTHEST_IMAGE) + MARGIN;
                bounds.low[k] -= reach;
                bounds.high[k] += reach;
            }
            (cell, bounds)
        });
        Self { tree: Tree::new(points), squared: distance * distance, periodic }
    }

    fn test(&self, positions: &[Vector]) -> Vec<bool> {
        positions.par_iter().with_min_len(POINTS_PER_TASK).map(|&position| self.contains(position)).collect()
    }

    fn contains(&self, position: Vector) -> bool {
        let reaches = |point| self.tree.reaches(point, self.squared);
        let Some((cell, bounds)) = &self.periodic else { return reaches(position) };
        let fractional = cell.fractional(position);
        // The whole cell vectors whose removal brings the position within the bounds.
        let shifts = |k: usize| ceiling(fractional[k] - bounds.high[k])..1 - ceiling(bounds.low[k] - fractional[k]);
        let (along_b, along_c) = (shifts(1), shifts(2));
        shifts(0).any(|a| {
            along_b.clone().any(|b| {
                along_c.clone().any(|c| reaches(sub(position, cell.cartesian([a as f64, b as f64, c as f64]))))
            })
        })
    }
}

/// `f64::ceil` is a library call on baseline x86-64.
fn ceiling(value: f64) -> i64 {
    let truncated = value as i64;
    truncated + i64::from((truncated as f64) < value)
}
