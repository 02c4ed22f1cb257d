//! The bins of a histogram.

use std::sync::Arc;

use crate::lattice::{STEP, STEPS_PER_ANGSTROM};
use crate::{Error, Result};

/// Below 2²², so that an f32 holds a slot and a bit of its fraction.
const MAX_BINS: usize = 4_000_000;
/// Five steps of the lattice.
const MIN_WIDTH: f64 = 1e-5;
/// More than the distance between any two accepted positions.
const MAX_RANGE: f64 = 1e9;

/// Equal bins of distance. Each holds its lower edge and not its upper one.
#[derive(Debug, Clone, PartialEq)]
pub struct RdfBins {
    edges: Arc<[f64]>,
    /// In lattice steps squared, rounded up.
    squared_edges: Arc<[i128]>,
}

impl RdfBins {
    /// Makes `count` bins from `r_min` to `r_max`, in Å.
    pub fn new(r_min: f64, r_max: f64, count: usize) -> Result<Self> {
        if !(0.0..MAX_RANGE).contains(&r_min) {
            return Err(Error::invalid("r_min", format!("it is {r_min:?}, but must be from 0 to {MAX_RANGE:e} Å")));
        }
        if !(r_max > r_min && r_max <= MAX_RANGE) {
            let reason = format!("it is {r_max:?}, but must be above r_min ({r_min}) and at most {MAX_RANGE:e} Å");
            return Err(Error::invalid("r_max", reason));
        }
        if !(1..=MAX_BINS).contains(&count) {
            return Err(Error::invalid("bin count", format!("it is {count}, but must be from 1 to {MAX_BINS}")));
        }
        let width = (r_max - r_min) / count as f64;
        if width < MIN_WIDTH * (1.0 - 1e-6) {
            let reason = format!("it is {width:.1e} Å, but distances are not resolved below {MIN_WIDTH:e} Å");
            return Err(Error::invalid("bin width", reason));
        }
        // Dividing last gives the edges that people would write: 0.3, and not 0.30000000000000004.
        let inner = (0..count).map(|bin| r_min + (r_max - r_min) * bin as f64 / count as f64);
        let edges: Arc<[f64]> = inner.chain([r_max]).collect();
        let square = |steps: f64| (steps * steps).ceil() as i128;
        let squared_edges = edges.iter().map(|edge| square(edge * STEPS_PER_ANGSTROM)).collect();
        Ok(Self { edges, squared_edges })
    }

    /// The edges, in Å: one more than there are bins.
    pub fn edges(&self) -> &[f64] {
        &self.edges
    }
}

#[doc(hidden)]
impl RdfBins {
    pub fn count(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn slots(&self) -> usize {
        self.count() + 2
    }

    pub fn r_min(&self) -> f64 {
        self.edges[0]
    }

    pub fn r_max(&self) -> f64 {
        self.edges[self.count()]
    }

    pub fn width(&self) -> f64 {
        (self.r_max() - self.r_min()) / self.count() as f64
    }

    pub fn squared_edges(&self) -> &[i128] {
        &self.squared_edges
    }

    /// The slot of a squared distance in steps: the number of edges that it has reached.
    pub fn slot(&self, squared: i128) -> usize {
        let edges = &self.squared_edges;
        let estimate = ((squared as f64).sqrt() * STEP - self.r_min()) / self.width() + 1.0;
        let mut slot = (estimate as usize).min(edges.len());
        while slot > 0 && squared < edges[slot - 1] {
            slot -= 1;
        }
        while slot < edges.len() && squared >= edges[slot] {
            slot += 1;
        }
        slot
    }
}
