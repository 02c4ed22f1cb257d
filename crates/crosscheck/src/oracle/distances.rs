//! Histograms of nearest-image distances, with nothing snapped.

use molkern_core::Cell;
use molkern_core::vector::{Vector, norm, sub};

use super::Lattice;

/// How far snapping two atoms and a few cell vectors can move a distance, in Å.
const SNAPPING: f64 = 2e-5;

/// For each edge, the ordered pairs that are surely below it, and those that may be.
#[derive(Debug, Clone)]
pub struct PairsBelow {
    edges: Vec<f64>,
    bounds: Vec<[u64; 2]>,
}

impl PairsBelow {
    /// Starts from zero.
    pub fn new(edges: &[f64]) -> Self {
        Self { edges: edges.to_vec(), bounds: vec![[0; 2]; edges.len()] }
    }

    /// Adds a frame. Atoms of one group make no pair, so give each its own to leave none out.
    pub fn add(&mut self, positions: &[Vector], cell: Option<&Cell>, [a, b]: [&[usize]; 2], groups: &[usize]) {
        let lattice = Lattice::new(cell);
        let pairs = a.iter().flat_map(|&i| b.iter().map(move |&j| (i, j))).filter(|&(i, j)| groups[i] != groups[j]);
        let mut distances: Vec<_> =
            pairs.map(|(i, j)| norm(lattice.nearest_image(sub(positions[j], positions[i])))).collect();
        distances.sort_unstable_by(f64::total_cmp);
        for (edge, [surely, perhaps]) in self.edges.iter().zip(&mut self.bounds) {
            *surely += distances.partition_point(|&distance| distance < edge - SNAPPING) as u64;
            *perhaps += distances.partition_point(|&distance| distance < edge + SNAPPING) as u64;
        }
    }

    /// Names the first edge that a histogram has too many or too few pairs below.
    pub fn compare(&self, counts: &[u64]) -> Result<(), String> {
        let ([surely_before, perhaps_before], mut sum) = (self.bounds[0], 0);
        for ((edge, [surely, perhaps]), count) in self.edges.iter().zip(&self.bounds).skip(1).zip(counts) {
            sum += count;
            let (least, most) = (surely.saturating_sub(perhaps_before), perhaps - surely_before);
            if !(least..=most).contains(&sum) {
                return Err(format!("the bins below {edge} Å hold {sum} pairs, but should hold {least} to {most}"));
            }
        }
        Ok(())
    }
}
