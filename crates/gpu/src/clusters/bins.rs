//! Chooses the edges of the bins that atoms are sorted by. They decide how fast the list is, never what it holds.

use molkern_core::lattice::{Images, MAX_COORDINATE};
use molkern_core::vector::Vector;

use super::CLUSTER;

const SAMPLE: usize = 1 << 14;
/// A stretch of an axis with no atoms counts as this many Å at most, so that empty space gets no bins.
const LONGEST_GAP: f64 = 8.0;
/// A gap of fewer Å is not worth moving the start of the columns for.
const SHORTEST_SEAM: f64 = 1.0;
/// Bins per cluster along a column. Finer ones fit the search's ranges more tightly.
const BINS_PER_CLUSTER: f64 = 3.0;

/// The edges along each axis, in fractional coordinates or, for an open system, in Å. `place` gives each atom in its zone's image.
pub fn choose_edges(
    atoms: usize,
    place: impl Fn(usize) -> Vector,
    images: &Images,
    periodic: [bool; 3],
) -> [Vec<f64>; 3] {
    let mut bounds = periodic.map(|is| if is { [0.0, 1.0] } else { [-2.0 * MAX_COORDINATE, 2.0 * MAX_COORDINATE] });
    // A scrambled sample, since a stride could pick one plane of a crystal.
    let sampled = |k: usize| if atoms <= SAMPLE { k } else { (k as u64 * 2_654_435_761 % atoms as u64) as usize };
    let coordinates = |k: usize| {
        let position = place(sampled(k));
        let u = images.cell.map_or(position, |cell| cell.fractional(position));
        [0, 1, 2].map(|axis| u[axis].clamp(bounds[axis][0], bounds[axis][1]))
    };
    let mut sample: Vec<Vector> = (0..atoms.min(SAMPLE)).map(coordinates).collect();
    let lengths = images.cell.map_or([1.0; 3], |cell| cell.lengths());
    if periodic[2] {
        let seam = choose_seam(sample.iter().map(|u| u[2]).collect(), lengths[2]);
        sample.iter_mut().for_each(|u| u[2] = (u[2] - (u[2] - seam).floor()).clamp(seam, seam + 1.0));
        bounds[2] = [seam, seam + 1.0];
    }
    let axes = [0, 1, 2].map(|axis| Axis::new(sample.iter().map(|u| u[axis]).collect(), lengths[axis]));
    let extents = axes.each_ref().map(Axis::extent);
    let side = cluster_side(extents, (atoms / CLUSTER).max(1) as f64);
    [0, 1, 2].map(|axis| {
        let bins = extents[axis] / side * if axis == 2 { BINS_PER_CLUSTER } else { 1.0 };
        axes[axis].edges((bins.round() as usize).max(1), bounds[axis])
    })
}

/// The fractional height at which periodic columns start. It lies amid the widest gap, so that no cluster spans the vacuum
/// between the two faces of a slab.
fn choose_seam(mut heights: Vec<f64>, length: f64) -> f64 {
    heights.sort_unstable_by(f64::total_cmp);
    heights.extend(heights.first().map(|lowest| lowest + 1.0));
    let gaps = heights.windows(2).map(|pair| pair[1] - pair[0]).enumerate();
    let widest = gaps.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, gap)| gap * length > SHORTEST_SEAM);
    // The smaller side moves by a cell vector, since a change of the cell then counts towards its atoms' displacements.
    widest.map_or(0.0, |(below, gap)| {
        heights[below] + 0.5 * gap - if 2 * (below + 1) >= heights.len() { 1.0 } else { 0.0 }
    })
}

/// The offset and the slope of a line from a coordinate to its bin, which is right where atoms leave no gaps.
pub fn even_line(edges: &[f64]) -> [f64; 2] {
    match *edges {
        [_, first, .., last, _] if first < last => {
            let slope = (edges.len() - 3) as f64 / (last - first);
            [1.0 - slope * first, slope]
        }
        _ => [0.0; 2],
    }
}

/// The side of the cubes of which `clusters` fill a box. An axis thinner than a cube takes one layer of them.
fn cluster_side(mut extents: Vector, clusters: f64) -> f64 {
    extents.sort_by(f64::total_cmp);
    let side_without =
        |thin: usize| libm::pow(extents[thin..].iter().product::<f64>() / clusters, 1.0 / (3 - thin) as f64);
    (0..3).map(side_without).fold(1e-3, f64::max)
}

/// Sorted coordinates, and the length in Å that atoms occupy up to each.
struct Axis {
    coordinates: Vec<f64>,
    occupied: Vec<f64>,
}

impl Axis {
    fn new(mut coordinates: Vec<f64>, length_per_unit: f64) -> Self {
        coordinates.sort_unstable_by(f64::total_cmp);
        let mut occupied = vec![0.0];
        for pair in coordinates.windows(2) {
            occupied.push(occupied[occupied.len() - 1] + ((pair[1] - pair[0]) * length_per_unit).min(LONGEST_GAP));
        }
        Self { coordinates, occupied }
    }

    fn extent(&self) -> f64 {
        self.occupied[self.occupied.len() - 1]
    }

    /// Divides the occupied length evenly.
    fn edges(&self, bins: usize, [lowest, highest]: [f64; 2]) -> Vec<f64> {
        let edge = |bin: usize| {
            let target = self.extent() * bin as f64 / bins as f64;
            let above = self.occupied.partition_point(|&length| length <= target);
            let share = (target - self.occupied[above - 1]) / (self.occupied[above] - self.occupied[above - 1]);
            let (from, to) = (self.coordinates[above - 1], self.coordinates[above]);
            (from + share * (to - from)).min(to)
        };
        [lowest].into_iter().chain((1..bins).map(edge)).chain([highest]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_edges(positions: &[Vector]) -> [Vec<f64>; 3] {
        choose_edges(positions.len(), |atom| positions[atom], &Images::new(None), [false; 3])
    }

    fn block(side: usize) -> Vec<Vector> {
        (0..side.pow(3)).map(|k| [k % side, k / side % side, k / side / side].map(|n| 2.0 * n as f64)).collect()
    }

    #[test]
    fn an_outlier_leaves_the_bins_on_the_atoms() {
        let mut positions = block(20);
        positions.push([1e6; 3]);
        let [x, _, z] = open_edges(&positions);
        assert_eq!((x.len(), z.len()), (11, 31));
        assert!(x.is_sorted() && x[8] < 40.0, "{x:?}");
    }

    #[test]
    fn columns_start_in_the_vacuum_beside_a_slab() {
        let images = Images::new(Some(
            &molkern_core::Cell::new([[40.0, 0.0, 0.0], [0.0, 40.0, 0.0], [0.0, 0.0, 100.0]]).unwrap(),
        ));
        let heights = |lift: f64| {
            let slab: Vec<Vector> = block(20).iter().map(|&[x, y, z]| [x, y, (z + lift).rem_euclid(100.0)]).collect();
            let [.., edges] = choose_edges(slab.len(), |atom| slab[atom], &images, [true; 3]);
            assert!(edges.is_sorted() && edges[edges.len() - 1] == edges[0] + 1.0, "{edges:?}");
            edges
        };
        // The slab is 38 Å thick. One whose face touches the boundary would soon have atoms on both sides of that.
        for (lift, seam) in [(0.0, -0.31), (50.0, 0.19), (-9.0, -0.4), (-29.0, 0.4)] {
            assert!((heights(lift)[0] - seam).abs() < 1e-9, "{lift}");
        }
    }

    #[test]
    fn the_even_line_finds_the_bins_of_a_block() {
        let [edges, ..] = open_edges(&block(20));
        let [offset, slope] = even_line(&edges);
        for x in [0.1, 5.0, 20.0, 37.9] {
            assert_eq!((offset + slope * x) as usize + 1, edges.partition_point(|&edge| edge <= x));
        }
        assert_eq!(even_line(&[0.0, 0.5, 1.0]), [0.0; 2]);
    }

    #[test]
    fn flat_systems_get_a_bin_per_cluster_at_most() {
        let plane: Vec<Vector> = block(20).iter().map(|&[x, y, z]| [x + 40.0 * z, y, 0.0]).collect();
        let [x, y, z] = open_edges(&plane).map(|edges| edges.len() - 1);
        assert!(z == 1 && (700..1300).contains(&(x * y)), "{x} {y} {z}");
        for few in [0, 1, 100] {
            assert_eq!(open_edges(&vec![[1.0; 3]; few]).map(|edges| edges.len()), [2; 3]);
        }
    }
}
