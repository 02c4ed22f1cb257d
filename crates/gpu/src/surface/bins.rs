//! How atoms are binned for a grid. The bins affect only speed, and the order of `fast`'s sums.

use bytemuck::{Pod, Zeroable};
use molkern_core::surface::{Gaussians, Grid};

/// Rows of bins that are narrower than this many spacings hold too few atoms to fill a group.
const LEAST_EDGE: f64 = 4.0;
/// Up to this many of the widest atoms may go in the last bin, so that they do not widen every search.
const MOST_OUTSIZED: usize = 255;

/// `Bins` in `kernels/shared/surface/atoms.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Bins {
    per_spacing: [f32; 3],
    reach: f32,
    counts: [u32; 3],
    last: u32,
}

/// The most bins that these atoms get on any grid, without the last.
pub fn most_bins(atoms: usize) -> usize {
    atoms / 2 + 1024
}

/// `Bins::reach` for these atoms.
pub fn ordinary_reach(atoms: &Gaussians) -> f32 {
    if atoms.direct {
        return -1.0;
    }
    let widest = atoms.widths.iter().copied().fold(0.0, f32::max);
    let outsized = (atoms.widths.len() / 8).min(MOST_OUTSIZED);
    // Most systems have many atoms near the widest, and need no selection.
    let is_common = atoms.widths.iter().filter(|&&width| width > 0.9 * widest).nth(outsized).is_some();
    if is_common || outsized == 0 {
        return atoms.cutoff * widest;
    }
    atoms.cutoff * *atoms.widths.clone().select_nth_unstable_by(outsized, |a, b| b.total_cmp(a)).1
}

impl Bins {
    pub fn new(grid: &Grid, atoms: usize, reach: f32) -> Self {
        let ([nx, ny, nz], most) = (grid.shape().map(|n| n as f64), most_bins(atoms) as f64);
        let mut edge = if reach < 0.0 { f64::INFINITY } else { LEAST_EDGE.max(0.5 * f64::from(reach)) };
        let along = |points: f64, edge: f64| (points / edge).ceil().max(1.0);
        while along(nx, edge) * along(ny, edge) * along(nz, edge) > most {
            edge *= 1.1;
        }
        // A search takes a row's bins as one range, so finer ones cost it nothing. They leave fewer atoms to put in order.
        let along_x = if reach < 0.0 { 1.0 } else { (most / (along(ny, edge) * along(nz, edge))).floor() };
        let counts = [along_x, along(ny, edge), along(nz, edge)].map(|count| count as u32);
        let per_spacing = [along_x / nx, edge.recip(), edge.recip()].map(|value| value as f32);
        Self { per_spacing, reach, counts, last: counts.iter().product() }
    }

    /// With the last.
    pub fn count(&self) -> usize {
        self.last as usize + 1
    }
}
