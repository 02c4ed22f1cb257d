//! Fits the grid to where a frame's atoms are, so that the cost stays linear for droplets, sheets, threads and outliers.

use super::RdfPairs;
use super::grid::{CLUSTER, ENTRIES_PER_ATOM, Grid};
use crate::vector::{Vector, norm};

/// Fewer atoms than this are not sampled, as all their pairs cost little.
const FEW_ATOMS: usize = 1024;
/// The most column widths along an axis, which keeps indices in 32 bits.
const MAX_COLUMNS: f64 = (1 << 26) as f64;
/// The most columns in the range. More would cost more to visit than they save.
const MAX_COLUMNS_IN_RANGE: f64 = 64.0;
/// The same where the crowding may be a heap that no width resolves, while the other atoms pay for each column.
const MAX_CROWDED_COLUMNS_IN_RANGE: f64 = 3.0;

/// The grid over a box for a search to `range`, with the width of its columns. `sample` has the places of some atoms.
pub fn fit(lengths: Vector, range: f64, atoms: usize, sample: &[Vector]) -> (Grid, f64) {
    let (least, entries) = (norm(lengths) / MAX_COLUMNS, ENTRIES_PER_ATOM * atoms);
    let mut side = even_side(lengths, atoms).max(range / MAX_COLUMNS_IN_RANGE).max(least);
    let cube_sizes = |grid: &Grid| {
        let mut cubes: Vec<_> = sample.iter().map(|&place| grid.cube(place)).collect();
        cubes.sort_unstable();
        cubes.chunk_by(|a, b| a == b).map(<[_]>::len).collect::<Vec<_>>()
    };

    let (least, mut grid) = (least.max(range / MAX_CROWDED_COLUMNS_IN_RANGE), Grid::new(lengths, side));
    while side > least {
        // The atoms in an atom's cube, as a multiple of those wanted.
        let together: usize = cube_sizes(&grid).iter().map(|size| size * (size - 1)).sum();
        let crowding = together as f64 / sample.len().pow(2).max(1) as f64 * atoms as f64 / CLUSTER as f64;
        if crowding < 2.0 {
            break;
        }
        side = (side / crowding.cbrt()).max(least);
        grid = Grid::new(lengths, side);
    }

    let block = grid.folded(entries, [false; 3]);
    if block.sizes == grid.sizes {
        return (grid, side);
    }
    // Thin shapes pile up in a table shaped like a block. Each of them fits one that is thin along one or two axes.
    let thin = (1..7).map(|axes| grid.folded(entries, [1, 2, 4].map(|axis| axes & axis != 0)));
    let cubes = cube_sizes(&grid).len();
    let merged = |folded: &Grid| cubes - cube_sizes(folded).len();
    // A thin table has to be clearly better, since a search cannot skip its rows.
    let scored = thin.map(|grid| (2 * merged(&grid) + 4, grid));
    let best = scored.fold((merged(&block), block), |best, next| if next.0 < best.0 { next } else { best });
    (best.1, side)
}

/// The width of columns that hold a [`CLUSTER`] in a cube, if the atoms fill the box evenly.
fn even_side(mut lengths: Vector, atoms: usize) -> f64 {
    lengths.sort_by(f64::total_cmp);
    let ([thin, middle, long], share) = (lengths, CLUSTER as f64 / atoms as f64);
    // The largest of the three is right for a block, a sheet or a thread.
    (thin * middle * long * share).cbrt().max((middle * long * share).sqrt()).max(long * share)
}

/// The atoms whose positions a frame's layout is made from.
pub fn sample_of(pairs: &RdfPairs) -> Vec<u32> {
    sample(pairs.split()).into_iter().map(|at| pairs.atoms()[at]).collect()
}

/// So many atoms that about a hundred of their pairs share a cube. The jitter keeps them off any period of their order.
fn sample(atoms: usize) -> Vec<usize> {
    let stride = (atoms.isqrt() * 2 / 5).max(1);
    let jitter = |at: u64| ((at * at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) as usize % stride;
    (0..if atoms < FEW_ATOMS { 0 } else { atoms / stride }).map(|at| at * stride + jitter(at as u64)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::Bounds;
    use crate::vector::{combine, sub};

    const RANGE: f64 = 5.0;

    /// The entries and atoms that a search around a typical atom visits.
    fn work_per_atom(places: &[Vector]) -> usize {
        let Bounds { low, high } = places.iter().fold(Bounds::EMPTY, |all, &at| all.union(Bounds::point(at)));
        let sample: Vec<_> = sample(places.len()).into_iter().map(|atom| sub(places[atom], low)).collect();
        let (grid, _) = fit(sub(high, low), RANGE, places.len(), &sample);
        let mut filled = vec![0; grid.entries()];
        places.iter().for_each(|&place| filled[grid.entry(sub(place, low))] += 1);
        let work = |&place: &Vector| {
            let mut runs = Vec::new();
            grid.runs(sub(place, low), [0.0; 3], [RANGE; 3], RANGE, &mut runs);
            runs.into_iter().map(|run| 1 + filled[run].iter().sum::<usize>()).sum::<usize>()
        };
        let mut works: Vec<_> = places.iter().step_by(997).map(work).collect();
        works.sort_unstable();
        works[works.len() / 2]
    }

    #[test]
    fn the_work_per_atom_does_not_grow_with_the_atoms() {
        const ATOMS: usize = 200_000;
        let unit = |atom: usize| [0.8191725134, 0.6710436067, 0.5497004779].map(|step| (atom as f64 * step).fract());
        let upright = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let tilted = [[2.0, 2.0, 1.0], [-2.0, 1.0, 2.0], [1.0, -2.0, 2.0]].map(|axis: Vector| axis.map(|v| v / 3.0));
        // Each has 0.1 atoms per Å³, and so 52 in range.
        for lengths in [[126.0; 3], [447.0, 10.0, 447.0], [2e4, 10.0, 10.0], [10.0, 10.0, 2e4]] {
            for axes in [upright, tilted] {
                let place = |atom| combine([0, 1, 2].map(|k| unit(atom)[k] * lengths[k]), &axes);
                let mut places: Vec<_> = (0..ATOMS).map(place).collect();
                let plain = work_per_atom(&places);
                places[7] = [1e6; 3];
                let with_outlier = work_per_atom(&places);
                places[..ATOMS / 20].fill([0.0; 3]);
                let works = [plain, with_outlier, work_per_atom(&places)];
                assert!(works.iter().all(|&work| work < 1500), "{lengths:?} {axes:?}: {works:?}");
            }
        }
    }
}
