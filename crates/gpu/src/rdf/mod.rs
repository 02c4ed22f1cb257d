//! Pair-distance histograms. The host gathers one batch of frames while the device counts the one before.

mod launches;
mod layout;
mod resident;
mod tray;

use molkern_core::rdf::{CLUSTER, Layout, RdfBins, RdfFrame, RdfPairs, RdfPlan, Tally, Weight};
use molkern_core::{DeviceVectors, Error, Result, Stream};

use crate::gpu::Gpu;
pub use launches::sample_programs;
use launches::{DEPTH, Launcher};
use layout::DeviceLayout;
use resident::Resident;
use tray::{BYTES_PER_ATOM, Load, Room, Tray};

pub struct GpuRdf {
    gpu: Gpu,
    launcher: Launcher,
    /// The one being filled, and the one that was started before. Their queues let a copy overlap the other's counting.
    trays: Option<[Tray; 2]>,
    resident: Option<Resident>,
}

impl GpuRdf {
    pub fn new(gpu: &Gpu, bins: &RdfBins) -> Result<Self> {
        Ok(Self { gpu: gpu.clone(), launcher: Launcher::new(gpu, bins)?, trays: None, resident: None })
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

    /// Readies the tray that is being filled for these pairs. A tray's frames all come from the host, or all from the device.
    fn make_room(&mut self, pairs: &RdfPairs, is_resident: bool, tally: &mut Tally) -> Result<()> {
        let (atoms, has_groups, slots) = (pairs.atoms().len(), !pairs.groups().is_empty(), tally.bins().slots());
        let outgrown = self.trays.as_ref().is_some_and(|[tray, _]| !tray.room.suits(atoms, has_groups));
        let is_other = |load: &Load| !load.weights.is_empty() && load.is_resident != is_resident;
        if outgrown {
            self.flush(tally)?;
            self.trays = None;
        } else if self.trays.as_ref().is_some_and(|[tray, _]| is_other(&tray.load)) {
            self.turn(tally)?;
        }
        let [tray, _] = match &mut self.trays {
            Some(trays) => trays,
            none => {
                let room = Room::new(atoms, has_groups, slots, outgrown);
                none.insert([Tray::new(&self.gpu, room, slots)?, Tray::new(&self.gpu, room, slots)?])
            }
        };
        tray.load.is_resident = is_resident;
        Ok(())
    }

    /// Counts the frame in the tray's next place as part of its load.
    fn accept(&mut self, layout: &Layout, pairs: &RdfPairs, weight: Weight, tally: &mut Tally) -> Result<()> {
        let Tray { load, room, .. } = filling(&mut self.trays);
        let partners = pairs.atoms().len() - if pairs.is_same() { 0 } else { pairs.split() };
        load.entries = load.entries.max(layout.grid.entries() * if pairs.is_same() { 1 } else { 2 });
        load.clusters = load.clusters.max(pairs.split().div_ceil(CLUSTER));
        load.tiles_per_cluster = load.tiles_per_cluster.max(tiles_per_cluster(layout, partners, pairs.is_same()));
        load.weights.push(weight);
        if load.weights.len() == room.frames { self.turn(tally) } else { Ok(()) }
    }
}

fn filling(trays: &mut Option<[Tray; 2]>) -> &mut Tray {
    &mut trays.as_mut().expect("`make_room` comes first")[0]
}

impl RdfPlan for GpuRdf {
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()> {
        let (pairs, groups) = (frame.pairs, frame.pairs.groups());
        self.make_room(pairs, false, tally)?;
        let (header, bytes) = filling(&mut self.trays).next_staged()?;
        let (positions, bytes) = bytes.split_at_mut(pairs.atoms().len() * BYTES_PER_ATOM);
        let bounds = frame.gather(bytemuck::cast_slice_mut(positions))?;
        let layout = Layout::new(tally.bins(), &frame, &bounds);
        header.copy_from_slice(bytemuck::bytes_of(&DeviceLayout::new(&layout, pairs)?));
        bytes[..size_of_val(groups)].copy_from_slice(bytemuck::cast_slice(groups));
        self.accept(&layout, pairs, frame.weight, tally)
    }

    fn add_on_device(
        &mut self,
        positions: (DeviceVectors, Stream),
        pairs: &RdfPairs,
        weight: Weight,
        tally: &mut Tally,
    ) -> Result<()> {
        self.make_room(pairs, true, tally)?;
        let resident = match &mut self.resident {
            Some(resident) => resident,
            none => none.insert(Resident::new(&self.gpu)?),
        };
        let tray = filling(&mut self.trays);
        let mut stage = || {
            let (bounds, sample) = resident.gather(&self.gpu, tray, positions, pairs)?;
            let layout = Layout::from_sample(tally.bins(), pairs, &weight, &bounds, sample);
            tray.next_staged()?.0.copy_from_slice(bytemuck::bytes_of(&DeviceLayout::new(&layout, pairs)?));
            resident.send_layout(tray).map(|()| layout)
        };
        let layout = stage().inspect_err(|error| {
            // The layouts of earlier frames may not have arrived.
            if matches!(error, Error::Device { .. }) {
                tray.abandon();
            }
        })?;
        self.accept(&layout, pairs, weight, tally)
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
