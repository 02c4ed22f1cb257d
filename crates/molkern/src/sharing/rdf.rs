//! The pairs of one frame, counted in blocks on several devices.

use molkern_core::rdf::{RdfFrame, RdfPlan, Tally};

use super::blocks::{Blocks, SLICES};
use super::turns::take_turns;
use crate::{Device, RdfBins, Result};

/// A device's first turn. One that is 250 times slower than the rest then still ends in time.
const LEAST_SLICES: usize = 4;

pub struct SharedRdf {
    /// For each device, a plan for each of the two kinds of block, so that neither keeps resizing the other's memory.
    plans: Vec<[Box<dyn RdfPlan>; 2]>,
    least_pairs: f64,
    /// Which of how many processes this is. It counts only its share of each frame.
    share: [usize; 2],
}

impl SharedRdf {
    /// The pairs in range from which a frame is shared, on the CPU and on a GPU.
    pub const THRESHOLDS: [f64; 2] = [4e6, 1e9];

    pub fn new(devices: &[Device], bins: &RdfBins, least_pairs: f64, share: [usize; 2]) -> Result<Self> {
        super::first_of(devices)?;
        let plan = |device: &Device| Ok([device.backend.plan_rdf(bins)?, device.backend.plan_rdf(bins)?]);
        Ok(Self { plans: devices.iter().map(plan).collect::<Result<_>>()?, least_pairs, share })
    }
}

impl RdfPlan for SharedRdf {
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()> {
        let (bins, [place, processes]) = (tally.bins().clone(), self.share);
        // Processes may differ in their devices, but must cut alike.
        let least_pairs = if processes > 1 { 0.0 } else { self.least_pairs };
        let Some(blocks) = Blocks::of(&frame, bins.r_max(), least_pairs)? else {
            return self.plans[0][0].add(frame, tally);
        };
        self.flush(tally)?;
        let mut counters: Vec<_> =
            self.plans.iter_mut().map(|plans| (plans, Tally::new(&bins), vec![0; bins.slots()])).collect();
        // Low slices can have more pairs than high ones, so each of several processes takes a piece from both ends.
        let (pieces, own) =
            if processes > 1 { (2 * processes, vec![place, 2 * processes - 1 - place]) } else { (1, vec![0]) };
        let least = if counters.len() > 1 { LEAST_SLICES } else { SLICES };
        for slices in own.into_iter().map(|piece| piece * SLICES / pieces..(piece + 1) * SLICES / pieces) {
            take_turns(&mut counters, slices, least, |(plans, counted, sums), slices, _| {
                counted.kept = Some(Vec::new());
                for (plan, block) in plans.iter_mut().zip(blocks.of_slices(slices)) {
                    let Some(pairs) = &block else { continue };
                    plan.add(RdfFrame { pairs, weight: frame.weight.clone(), ..frame }, counted)?;
                    plan.flush(counted)?;
                }
                counted.kept.iter().flatten().for_each(|(_, slots)| add_slots(sums, slots));
                Ok(())
            })?;
        }
        let mut slots = vec![0; bins.slots()];
        counters.iter().for_each(|(_, _, sums)| add_slots(&mut slots, sums));
        tally.record(&frame.weight, &slots);
        Ok(())
    }

    fn flush(&mut self, tally: &mut Tally) -> Result<()> {
        self.plans[0][0].flush(tally)
    }
}

fn add_slots(sums: &mut [u64], slots: &[u64]) {
    sums.iter_mut().zip(slots).for_each(|(sum, count)| *sum = sum.wrapping_add(*count));
}
