//! Pair-distance histograms. The host gathers one batch of frames while the device counts the one before.

mod launches;
mod layout;
mod storage;

use molkern_core::Result;
use molkern_core::rdf::{Bounds, CLUSTER, Layout, Planner, RdfBins, RdfFrame, RdfPlan, Tally, Weight};
use molkern_core::vector::Vector;
use rayon::prelude::*;

use crate::gpu::Gpu;
use crate::runtime::Queue;
pub use launches::sample_programs;
use launches::{DEPTH, Launcher};
use layout::DeviceLayout;
use storage::{BYTES_PER_ATOM, Room, Storage};

/// Fewer atoms than this are copied sooner than another thread wakes.
const ATOMS_PER_TASK: usize = 16_384;

pub struct GpuRdf {
    gpu: Gpu,
    queue: Box<dyn Queue>,
    launcher: Launcher,
    planner: Planner,
    storage: Option<Storage>,
}

impl GpuRdf {
    pub fn new(gpu: &Gpu, bins: &RdfBins) -> Result<Self> {
        let (queue, launcher) = (gpu.runtime().queue()?, Launcher::new(gpu, bins)?);
        Ok(Self { gpu: gpu.clone(), queue, launcher, planner: Planner::new(bins), storage: None })
    }

    /// Waits for the running batch, starts the one that is being filled, and meanwhile records the first.
    fn turn(&mut self, tally: &mut Tally) -> Result<()> {
        let Some(storage) = &mut self.storage else { return Ok(()) };
        let done = storage.running.clear();
        if let Err(error) = self.queue.wait() {
            storage.filling.clear();
            return Err(error);
        }
        std::mem::swap(&mut storage.filling, &mut storage.running);
        let mut started = Ok(());
        if !storage.running.weights.is_empty() {
            let batch = self.launcher.batch(storage);
            started = match &mut tally.times {
                Some(times) => self.queue.run_timed(&batch).map(|micros| {
                    times.extend(batch.launches().map(|launch| launch.stage).zip(micros));
                }),
                None => self.queue.submit(&batch),
            };
        }
        if started.is_err() {
            // Some of its launches may have started. The first failure is the one to report.
            let _ = self.queue.wait();
            storage.running.clear();
        }
        let delivered = storage.filling.delivered.on_host()?.chunks(tally.bins().slots());
        done.iter().zip(delivered).for_each(|(weight, slots): (&Weight, _)| tally.record(weight, slots));
        started
    }
}

impl RdfPlan for GpuRdf {
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()> {
        let (pairs, slots) = (frame.pairs, tally.bins().slots());
        let (atoms, groups) = (pairs.atoms().len(), pairs.groups());
        if self.storage.as_ref().is_some_and(|storage| !storage.room.suits(atoms, !groups.is_empty())) {
            self.flush(tally)?;
            self.storage = None;
            self.storage = Some(Storage::new(&self.gpu, Room::new(atoms, !groups.is_empty(), slots, true), slots)?);
        }
        let storage = match &mut self.storage {
            Some(storage) => storage,
            none => none.insert(Storage::new(&self.gpu, Room::new(atoms, !groups.is_empty(), slots, false), slots)?),
        };
        let (tray, quads) = (&mut storage.filling, storage.room.frame_quads());
        let bytes = bytemuck::cast_slice_mut(&mut tray.staged.on_host()?[tray.weights.len() * quads..][..quads]);
        let (header, bytes) = bytes.split_at_mut(size_of::<DeviceLayout>());
        let (positions, bytes): (&mut [u8], _) = bytes.split_at_mut(atoms * BYTES_PER_ATOM);

        let bounds = gather(&frame, bytemuck::cast_slice_mut(positions))?;
        let layout = self.planner.layout(&frame, &bounds);
        let partners = if pairs.is_same() { atoms } else { atoms - pairs.split() };
        header.copy_from_slice(bytemuck::bytes_of(&DeviceLayout::new(
            &layout,
            pairs,
            self.launcher.is_direct(partners),
        )?));
        bytes[..size_of_val(groups)].copy_from_slice(bytemuck::cast_slice(groups));

        tray.entries = tray.entries.max(layout.grid.entries() * if pairs.is_same() { 1 } else { 2 });
        tray.clusters = tray.clusters.max(pairs.split().div_ceil(CLUSTER));
        tray.tiles_per_cluster = tray.tiles_per_cluster.max(tiles_per_cluster(&layout, partners, pairs.is_same()));
        tray.weights.push(frame.weight);
        if tray.weights.len() == storage.room.frames { self.turn(tally) } else { Ok(()) }
    }

    fn flush(&mut self, tally: &mut Tally) -> Result<()> {
        self.turn(tally)?;
        self.turn(tally)
    }
}

impl Drop for GpuRdf {
    /// A running batch still uses the storage.
    fn drop(&mut self) {
        let _ = self.queue.wait();
    }
}

/// Copies and checks the selected positions. Of several bad ones, the first is reported.
fn gather(frame: &RdfFrame<'_>, gathered: &mut [Vector]) -> Result<Bounds> {
    let part = |first: usize, part: &mut [Vector]| frame.pairs.gather(first..first + part.len(), frame.positions, part);
    if gathered.len() < 2 * ATOMS_PER_TASK {
        return part(0, gathered);
    }
    let tasks = gathered.par_chunks_mut(ATOMS_PER_TASK).enumerate();
    let bounds: Vec<_> = tasks.map(|(task, atoms)| part(task * ATOMS_PER_TASK, atoms)).collect();
    bounds.into_iter().try_fold(Bounds::EMPTY, |all, bounds| Ok(all.join(bounds?)))
}

/// An estimate for atoms that are spread evenly.
fn tiles_per_cluster(layout: &Layout, partners: usize, halved: bool) -> usize {
    let along =
        |k: usize| (1.6 * layout.reach[k] / layout.grid.lengths[k] + 1.0 / f64::from(layout.grid.counts[k])).min(1.0);
    (along(0) * along(1) * along(2) * partners as f64) as usize / (DEPTH * CLUSTER * if halved { 2 } else { 1 })
}
