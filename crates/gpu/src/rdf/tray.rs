//! The memory and the queue of one batch of frames.

use molkern_core::Result;
use molkern_core::rdf::{ENTRIES_PER_ATOM, Tally, Weight};

use super::launches::{ENTRIES_PER_THREAD, SECTION};
use super::layout::DeviceLayout;
use crate::gpu::{Buffer, Gpu};
use crate::runtime::{Batch, Queue};

/// What the kernels copy at a time.
pub type Quad = [u64; 2];

/// About the bytes that a batch moves. Its launches and its wait then cost little beside the copy.
const BATCH_BYTES: usize = 4 << 20;
pub const BYTES_PER_ATOM: usize = size_of::<[f64; 3]>();

/// What a batch has room for.
#[derive(Clone, Copy)]
pub struct Room {
    pub frames: usize,
    pub atoms: usize,
    has_groups: bool,
}

impl Room {
    /// `slack` is for selections whose size has been seen to change.
    pub fn new(atoms: usize, has_groups: bool, slots: usize, slack: bool) -> Self {
        let one = Self { frames: 1, atoms: if slack { atoms + atoms / 4 + 64 } else { atoms }, has_groups };
        Self {
            frames: (BATCH_BYTES / (one.frame_quads() * size_of::<Quad>() + slots * size_of::<u64>())).max(1),
            ..one
        }
    }

    /// Every frame is copied at the full size, so one that is much smaller gets a new room too.
    pub fn suits(&self, atoms: usize, has_groups: bool) -> bool {
        atoms <= self.atoms && self.atoms <= 4 * atoms + 1024 && (self.has_groups || !has_groups)
    }

    pub fn frame_quads(&self) -> usize {
        let per_atom = BYTES_PER_ATOM + if self.has_groups { size_of::<u32>() } else { 0 };
        (size_of::<DeviceLayout>() + self.atoms * per_atom).div_ceil(size_of::<Quad>())
    }
}

/// The words of a frame's table: its entries, and the end of the last.
pub fn table_room(entries: usize) -> usize {
    (entries + 1).next_multiple_of(ENTRIES_PER_THREAD)
}

/// The frames on a tray.
#[derive(Default)]
pub struct Load {
    pub weights: Vec<Weight>,
    /// Whether they have been put in `frames` already, and not in `staged`.
    pub is_resident: bool,
    /// The most that any of them has.
    pub entries: usize,
    pub clusters: usize,
    pub tiles_per_cluster: usize,
}

/// `kernels/shared/rdf/batch.cuh` describes the arrays.
pub struct Tray {
    pub room: Room,
    pub load: Load,
    pub queue: Box<dyn Queue>,
    pub staged: Buffer<Quad>,
    pub frames: Buffer<Quad>,
    pub table: Buffer<u32>,
    pub section_sums: Buffer<u32>,
    pub tickets: Buffer<[u32; 2]>,
    pub sorted: Buffer<[u64; 4]>,
    pub slots: Buffer<u64>,
    pub delivered: Buffer<u64>,
}

impl Tray {
    pub fn new(gpu: &Gpu, room: Room, slots: usize) -> Result<Self> {
        let table = table_room(2 * ENTRIES_PER_ATOM * room.atoms);
        Ok(Self {
            room,
            load: Load::default(),
            queue: gpu.runtime().queue()?,
            staged: gpu.mapped(room.frames * room.frame_quads(), "frames on their way")?,
            frames: gpu.zeros(room.frames * room.frame_quads(), "frames")?,
            table: gpu.zeros(room.frames * table, "grids")?,
            section_sums: gpu.zeros(room.frames * table.div_ceil(SECTION), "grids")?,
            tickets: gpu.zeros(room.frames * room.atoms, "sorted atoms")?,
            sorted: gpu.zeros(room.frames * room.atoms, "sorted atoms")?,
            slots: gpu.zeros(room.frames * slots, "histograms")?,
            delivered: gpu.mapped(room.frames * slots, "histograms")?,
        })
    }

    /// Where the next frame goes in `staged` and in `frames`, in bytes.
    pub fn next_offset(&self) -> usize {
        self.load.weights.len() * self.room.frame_quads() * size_of::<Quad>()
    }

    /// That place in `staged`: the layout's bytes, and those of the positions and the groups.
    pub fn next_staged(&mut self) -> Result<(&mut [u8], &mut [u8])> {
        let quads = self.room.frame_quads();
        let place = &mut self.staged.on_host()?[self.load.weights.len() * quads..][..quads];
        Ok(bytemuck::cast_slice_mut(place).split_at_mut(size_of::<DeviceLayout>()))
    }

    /// Starts counting the load, or drops it if that fails.
    pub fn start(&mut self, batch: &Batch, tally: &mut Tally) -> Result<()> {
        let started = match &mut tally.times {
            Some(times) => self
                .queue
                .run_timed(batch)
                .map(|micros| times.extend(batch.launches().map(|launch| launch.stage).zip(micros))),
            None => self.queue.submit(batch),
        };
        started.inspect_err(|_| {
            // Some of its launches may have started. The first failure is the one to report.
            self.abandon();
        })
    }

    /// Drops the load, once the device is done with it.
    pub fn abandon(&mut self) {
        let _ = self.queue.wait();
        self.load = Load::default();
    }

    /// Waits for a load that was started, and records it. The tray is empty afterwards, even if that fails.
    pub fn finish(&mut self, tally: &mut Tally) -> Result<()> {
        let weights = std::mem::take(&mut self.load).weights;
        if !weights.is_empty() {
            self.queue.wait()?;
            let delivered = self.delivered.on_host()?.chunks(tally.bins().slots());
            weights.iter().zip(delivered).for_each(|(weight, slots)| tally.record(weight, slots));
        }
        Ok(())
    }
}
