//! Sums over frames, and the distribution that they give.

use std::sync::Arc;

use super::shells::shell_volumes;
use super::{Periodic, RdfBins, RdfPairs};
use crate::backend::Stage;
use crate::{Cell, Error, Result};

/// What a frame's slots mean.
#[derive(Debug, Clone)]
pub struct Weight {
    /// The frame's images, or none in an open system.
    pub periodic: Option<Arc<Periodic>>,
    ordered_per_count: u64,
    centres: u64,
    eligible: u64,
    self_pairs: u64,
}

impl Weight {
    /// All but the cell, for [`Tally::weigh_numbers`] in another process.
    pub fn numbers(&self) -> [u64; 4] {
        [self.ordered_per_count, self.centres, self.eligible, self.self_pairs]
    }
}

/// The running sums of one histogram.
pub struct Tally {
    bins: RdfBins,
    frames: usize,
    open_frames: usize,
    /// Ordered pairs below the range, then in each bin.
    counts: Vec<u64>,
    centres: u64,
    has_pairs: bool,
    /// Σ count × cell volume, and Σ eligible pairs × shell volume. Their ratio is g.
    observed: Vec<f64>,
    ideal: Vec<f64>,
    /// The last frame weighed and the last recorded, since many runs keep one cell.
    weighed: Option<Arc<Periodic>>,
    shells: Option<(Arc<Periodic>, Vec<f64>)>,
    /// If set, a backend runs its stages one after another and adds their microseconds here.
    pub times: Option<Vec<(Stage, f64)>>,
    /// If set, frames are kept here in place of being summed, for another tally to record. Empty ones have no slots.
    pub kept: Option<Vec<(Weight, Vec<u64>)>>,
}

impl Tally {
    /// Starts from zero.
    pub fn new(bins: &RdfBins) -> Self {
        Self {
            bins: bins.clone(),
            frames: 0,
            open_frames: 0,
            counts: vec![0; bins.count() + 1],
            centres: 0,
            has_pairs: false,
            observed: vec![0.0; bins.count()],
            ideal: vec![0.0; bins.count()],
            weighed: None,
            shells: None,
            times: None,
            kept: None,
        }
    }

    /// The bins that it was made for.
    pub fn bins(&self) -> &RdfBins {
        &self.bins
    }

    /// Describes a frame.
    pub fn weigh(&mut self, cell: Option<&Cell>, pairs: &RdfPairs) -> Weight {
        self.weigh_numbers(cell, [1 + u64::from(pairs.is_same()), pairs.centres, pairs.eligible, pairs.self_pairs])
    }

    /// The same from [`Weight::numbers`].
    pub fn weigh_numbers(&mut self, cell: Option<&Cell>, numbers: [u64; 4]) -> Weight {
        if self.weighed.as_ref().map(|periodic| &periodic.cell) != cell {
            self.weighed = cell.map(|cell| Arc::new(Periodic::new(cell)));
        }
        let [ordered_per_count, centres, eligible, self_pairs] = numbers;
        Weight { periodic: self.weighed.clone(), ordered_per_count, centres, eligible, self_pairs }
    }

    /// Adds a frame that has no pairs. Its place among the others does not matter.
    pub fn record_empty(&mut self, weight: &Weight) {
        self.record(weight, &[]);
    }

    /// Adds what a backend counted in one frame. The sums behind g depend on the frames' order.
    pub fn record(&mut self, weight: &Weight, slots: &[u64]) {
        if let Some(kept) = &mut self.kept {
            return kept.push((weight.clone(), slots.to_vec()));
        }
        self.frames += 1;
        self.centres += weight.centres;
        if slots.is_empty() {
            return;
        }
        self.has_pairs = true;
        let at_zero = self.bins.slot(0);
        let ordered = |slot: usize| {
            let count = slots[slot].wrapping_mul(weight.ordered_per_count);
            if slot == at_zero { count.wrapping_sub(weight.self_pairs) } else { count }
        };
        self.counts.iter_mut().enumerate().for_each(|(slot, sum)| *sum = sum.wrapping_add(ordered(slot)));
        let Some(periodic) = &weight.periodic else {
            self.open_frames += 1;
            return;
        };
        self.shells.take_if(|(of, _)| !Arc::ptr_eq(of, periodic));
        let (_, shells) =
            self.shells.get_or_insert_with(|| (periodic.clone(), shell_volumes(self.bins.edges(), periodic)));
        let (volume, eligible) = (periodic.cell.volume(), weight.eligible as f64);
        for (bin, shell) in shells.iter().enumerate() {
            self.observed[bin] += ordered(bin + 1) as f64 * volume;
            self.ideal[bin] += eligible * shell;
        }
    }

    /// The result so far.
    pub fn distribution(&self) -> Result<Distribution> {
        if self.frames == 0 {
            return Err(Error::invalid("RDF", "no frames were added"));
        }
        if !self.has_pairs {
            let reason =
                "no frame has a pair to count: a selection is empty, both are one atom, or all pairs are left out";
            return Err(Error::invalid("selection", reason));
        }
        let within = self.counts.iter().scan(0_u64, |sum, &count| {
            *sum = sum.wrapping_add(count);
            Some(*sum as f64 / self.centres as f64)
        });
        let ratio = |(observed, &ideal): (&f64, &f64)| if ideal > 0.0 { observed / ideal } else { f64::NAN };
        Ok(Distribution {
            bins: self.bins.clone(),
            frames: self.frames,
            open_frames: self.open_frames,
            counts: self.counts[1..].to_vec(),
            coordination: within.skip(1).collect(),
            g: self.observed.iter().zip(&self.ideal).map(ratio).collect(),
        })
    }
}

/// The distances between two selections, over some frames. Every backend gives the same bits.
#[derive(Debug, Clone)]
pub struct Distribution {
    bins: RdfBins,
    frames: usize,
    open_frames: usize,
    counts: Vec<u64>,
    coordination: Vec<f64>,
    g: Vec<f64>,
}

impl Distribution {
    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The edges of the bins, in Å.
    pub fn edges(&self) -> &[f64] {
        self.bins.edges()
    }

    /// The ordered pairs in each bin, summed over the frames. Two atoms that are both in A and in B count twice.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// The mean number of B atoms around one A atom, up to each bin's upper edge. It includes those below the range.
    pub fn coordination(&self) -> &[f64] {
        &self.coordination
    }

    /// The radial distribution function, from each frame's own volume and number of pairs.
    ///
    /// It is NaN in a bin that no nearest image can reach, and an error if a frame had no cell.
    pub fn g(&self) -> Result<&[f64]> {
        if self.open_frames > 0 {
            let reason =
                format!("g(r) needs a volume, but {} of {} frames have no cell", self.open_frames, self.frames);
            return Err(Error::invalid("cell", reason));
        }
        Ok(&self.g)
    }
}
