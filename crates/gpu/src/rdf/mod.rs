//! Pair-distance histograms. The host gathers one batch of frames while the device counts the one before.

mod launches;
mod layout;
mod tray;

use molkern_core::Result;
use molkern_core::rdf::{CLUSTER, Layout, RdfBins, RdfFrame, RdfPlan, Tally};

use crate::gpu::Gpu;
pub use launches::sample_programs;
use launches::{DEPTH, Launcher};
use layout::DeviceLayout;
use tray::{BYTES_PER_ATOM, Room, Tray};

pub struct GpuRdf {
    gpu: Gpu,
    launcher: Launcher,
    /// The one being filled, and the one that was started before. Their queues let a copy overlap the other's counting.
    trays: Option<[Tray; 2]>,
}

impl GpuRdf {
    pub fn new(gpu: &Gpu, bins: &RdfBins) -> Result<Self> {
        Ok(Self { gpu: gpu.clone(), launcher: Launcher::new(gpu, bins)?, trays: None })
    }

    /// Starts the tray that is being filled, and empties the other to take its place.
    fn turn(&mut self, tally: &mut Tally) -> Result<()> {
        let Some([filling, running]) = &mut self.trays else { return Ok(()) };
        let started =
            if filling.load.weights.is_empty() { Ok(()) } else { filling.start(&self.launcher.batch(filling), tally) };
        let finished = running.finish(tally);
        std::mem::swap(filling, running);
        started.and(finished)
    }
}

impl RdfPlan for GpuRdf {
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()> {
        let (pairs, slots) = (frame.pairs, tally.bins().slots());
        let (atoms, groups) = (pairs.atoms().len(), pairs.groups());
        let outgrown = self.trays.as_ref().is_some_and(|[tray, _]| !tray.room.suits(atoms, !groups.is_empty()));
        if outgrown {
            self.flush(tally)?;
            self.trays = None;
        }
        let [tray, _] = match &mut self.trays {
            Some(trays) => trays,
            none => {
                let room = Room::new(atoms, !groups.is_empty(), slots, outgrown);
                none.insert([Tray::new(&self.gpu, room, slots)?, Tray::new(&self.gpu, room, slots)?])
            }
        };
        let (load, quads) = (&mut tray.load, tray.room.frame_quads());
        let bytes = bytemuck::cast_slice_mut(&mut tray.staged.on_host()?[load.weights.len() * quads..][..quads]);
        let (header, bytes) = bytes.split_at_mut(size_of::<DeviceLayout>());
        let (positions, bytes): (&mut [u8], _) = bytes.split_at_mut(atoms * BYTES_PER_ATOM);

        let bounds = frame.gather(bytemuck::cast_slice_mut(positions))?;
        let layout = Layout::new(tally.bins(), &frame, &bounds);
        let partners = if pairs.is_same() { atoms } else { atoms - pairs.split() };
        header.copy_from_slice(bytemuck::bytes_of(&DeviceLayout::new(&layout, pairs)?));
        bytes[..size_of_val(groups)].copy_from_slice(bytemuck::cast_slice(groups));

        load.entries = load.entries.max(layout.grid.entries() * if pairs.is_same() { 1 } else { 2 });
        load.clusters = load.clusters.max(pairs.split().div_ceil(CLUSTER));
        load.tiles_per_cluster = load.tiles_per_cluster.max(tiles_per_cluster(&layout, partners, pairs.is_same()));
        load.weights.push(frame.weight);
        if load.weights.len() == tray.room.frames { self.turn(tally) } else { Ok(()) }
    }

    fn flush(&mut self, tally: &mut Tally) -> Result<()> {
        // Both trays end up empty, even if the first has failed.
        let earlier = self.turn(tally);
        earlier.and(self.turn(tally))
    }
}

impl Drop for GpuRdf {
    /// A running batch still uses its tray and the launcher's edges.
    fn drop(&mut self) {
        self.trays.iter_mut().flatten().for_each(Tray::abandon);
    }
}

/// An estimate for atoms that are spread evenly.
fn tiles_per_cluster(layout: &Layout, partners: usize, halved: bool) -> usize {
    let along =
        |k: usize| (1.6 * layout.reach[k] / layout.grid.lengths[k] + 1.0 / f64::from(layout.grid.counts[k])).min(1.0);
    (along(0) * along(1) * along(2) * partners as f64) as usize / (DEPTH * CLUSTER * if halved { 2 } else { 1 })
}
