//! Pair-distance histograms. Frames wait until there is work for every thread.

mod count;
mod hits;
mod sort;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molkern_core::backend::Stage;
use molkern_core::rdf::{CLUSTER, Layout, RdfFrame, RdfPlan, Tally, Weight};
use molkern_core::vector::Vector;
use molkern_core::{DeviceVectors, RdfBins, RdfPairs, Result, Stream};
use rayon::prelude::*;

use crate::host::{Host, Scratch, stopwatch};
use crate::memory::{self, Account, held};
use count::Counter;
use sort::Sorted;

/// A batch is full when it has this many atoms and slots for each thread.
const LOAD_PER_THREAD: usize = 1 << 14;
/// The load of a frame beside its atoms and slots.
const FRAME_LOAD: usize = 256;
/// The clusters that a thread takes at a time.
const CLUSTERS_PER_TURN: usize = 4;

pub struct Rdf {
    host: Arc<Host>,
    bins: RdfBins,
    full_load: usize,
    waiting: Vec<Waiting>,
    /// The storage of frames that are done.
    spare: Vec<Storage>,
    counters: Scratch<Counter>,
    account: Account,
}

/// A frame that has not been counted yet.
struct Waiting {
    weight: Weight,
    layout: Layout,
    split: usize,
    storage: Storage,
}

#[derive(Default)]
struct Storage {
    /// Both as in `RdfPairs::atoms`.
    positions: Vec<Vector>,
    groups: Vec<u32>,
    sorted: Sorted,
    /// One set of slots for each thread that works on the frame.
    slots: Vec<Vec<u64>>,
}

impl Storage {
    fn bytes(&self) -> usize {
        held(&self.positions) + held(&self.groups) + self.sorted.bytes() + self.slots.iter().map(held).sum::<usize>()
    }
}

impl Rdf {
    pub fn new(host: &Arc<Host>, bins: &RdfBins) -> Self {
        Self {
            host: host.clone(),
            bins: bins.clone(),
            full_load: LOAD_PER_THREAD * host.run(rayon::current_num_threads),
            waiting: Vec::new(),
            spare: Vec::new(),
            counters: Scratch::default(),
            account: host.ledger.open(0),
        }
    }

    /// Leaves each frame's counts in the first of its sets of slots.
    fn count(&mut self, frames: &mut [Waiting], times: &mut Option<Vec<(Stage, f64)>>) -> Result<()> {
        let (level, mut lap) = (self.host.level, stopwatch(times));
        frames.par_iter_mut().try_for_each(|Waiting { layout, split, storage, .. }| {
            storage.sorted.fill(level, layout, &storage.positions, *split)
        })?;
        lap(Stage::Sort);

        self.counters.prepare();
        let threads = rayon::current_num_threads();
        let share = (4 * threads).div_ceil(frames.len()).min(threads);
        memory::check_room(
            (frames.len() * share * self.bins.slots() * size_of::<u64>()) as u64,
            "the threads' histograms",
        )?;
        frames.par_iter_mut().try_for_each(|frame| {
            let clusters = frame.split.div_ceil(CLUSTER);
            let mut sets = std::mem::take(&mut frame.storage.slots);
            sets.resize(share.min(clusters.div_ceil(CLUSTERS_PER_TURN)), Vec::new());
            let next = AtomicUsize::new(0);
            sets.par_iter_mut().with_max_len(1).try_for_each(|slots| {
                slots.clear();
                memory::resize(slots, self.bins.slots(), 0, "a histogram")?;
                let turns = std::iter::repeat_with(|| next.fetch_add(CLUSTERS_PER_TURN, Relaxed));
                let mut counter = self.counters.local();
                for cluster in turns.flat_map(|first| first..first + CLUSTERS_PER_TURN).take_while(|&at| at < clusters)
                {
                    self.host.check_interrupt()?;
                    counter.count_cluster(level, &self.bins, frame, cluster, slots);
                }
                Ok(())
            })?;
            if let Some((total, others)) = sets.split_first_mut() {
                others.iter().for_each(|slots| total.iter_mut().zip(slots).for_each(|(sum, count)| *sum += count));
            }
            frame.storage.slots = sets;
            Ok(())
        })?;
        lap(Stage::Pairs);
        Ok(())
    }
}

impl RdfPlan for Rdf {
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()> {
        let atoms = frame.pairs.atoms().len();
        let mut storage = self.spare.pop().filter(|spare| spare.positions.capacity() <= 4 * atoms).unwrap_or_default();
        memory::resize(&mut storage.positions, atoms, [0.0; 3], "positions")?;
        memory::copy_into(&mut storage.groups, frame.pairs.groups(), "groups")?;
        let mut gather = || frame.gather(&mut storage.positions);
        let bounds = if frame.gathers_in_parallel() { self.host.run(gather) } else { gather() }?;
        let layout = Layout::new(&self.bins, &frame, &bounds);
        self.waiting.push(Waiting { weight: frame.weight, layout, split: frame.pairs.split(), storage });
        let load = self.waiting.len() * (atoms + self.bins.slots() + FRAME_LOAD);
        if load >= self.full_load { self.flush(tally) } else { Ok(()) }
    }

    #[allow(unsafe_code)]
    fn add_on_device(
        &mut self,
        (positions, _): (DeviceVectors, Stream),
        pairs: &RdfPairs,
        weight: Weight,
        tally: &mut Tally,
    ) -> Result<()> {
        // SAFETY: this device is the host, and the facade has checked the vectors of this call.
        self.add(RdfFrame { positions: &unsafe { positions.rows_on_host() }, pairs, weight }, tally)
    }

    fn flush(&mut self, tally: &mut Tally) -> Result<()> {
        let mut frames = std::mem::take(&mut self.waiting);
        if frames.is_empty() {
            return Ok(());
        }
        self.host.clone().run(|| self.count(&mut frames, &mut tally.times))?;
        // Only what this batch used is kept, so that frames of changing sizes do not pile up storage.
        self.spare.clear();
        for frame in frames {
            tally.record(&frame.weight, &frame.storage.slots[0]);
            self.spare.push(frame.storage);
        }
        self.account.set(self.spare.iter().map(Storage::bytes).sum());
        Ok(())
    }
}
