//! The kernels of a batch of frames, and how their work is split.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::rdf::{CLUSTER, FACES, RdfBins};

use super::layout::MAX_IMAGES;
use super::storage::{Storage, table_room};
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::{Batch, Kernel};

const THREADS: usize = 256;
const GROUPS: usize = THREADS / CLUSTER;
pub const ENTRIES_PER_THREAD: usize = 8;
/// The entries of the table that one block scans.
pub const SECTION: usize = THREADS * ENTRIES_PER_THREAD;
/// The candidates of a lane at a time. With two, the members are read from shared memory half as often.
pub const DEPTH: usize = 2;
/// The sizes of histogram that a block can hold. The smaller leaves room for more blocks.
const SHARED_SLOTS: [usize; 2] = [2048, 4096];
/// The groups to make for each multiprocessor, so that the last of them do not leave it idle for long.
const GROUPS_PER_MULTIPROCESSOR: usize = 256;
/// The fewest tiles that are worth a group's start and its block's flush.
const LEAST_TILES: usize = 12;

fn tune(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

fn program(shared_slots: usize) -> Program {
    let program = Program::new("rdf/count.cu")
        .with("THREADS", THREADS)
        .with("SECTION", SECTION)
        .with("DEPTH", tune("T_DEPTH", DEPTH));
    program
        .with("FACES", FACES)
        .with("MAX_IMAGES", MAX_IMAGES)
        .with("SHARED_SLOTS", shared_slots)
        .with("RESIDENT", tune("T_RESIDENT", 768))
}

/// The larger histogram, which is the one that could pass a limit.
pub fn sample_programs() -> [Program; 1] {
    [program(SHARED_SLOTS[1])]
}

/// `Batch` in `kernels/shared/rdf/batch.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    staged: Address,
    frames: Address,
    table: Address,
    section_sums: Address,
    tickets: Address,
    sorted: Address,
    slots: Address,
    delivered: Address,
    edges: Address,
    r_min: f64,
    inverse_width: f64,
    frame_count: u32,
    frame_quads: u32,
    atom_room: u32,
    table_room: u32,
    slot_count: u32,
    blocks_per_frame: u32,
    parts: u32,
    unused: u32,
}

pub struct Launcher {
    kernels: [Kernel; 7],
    edges: Buffer<i128>,
    bins: RdfBins,
    multiprocessors: usize,
}

impl Launcher {
    pub fn new(gpu: &Gpu, bins: &RdfBins) -> Result<Self> {
        let shared_slots = SHARED_SLOTS.into_iter().find(|&room| room >= bins.slots()).unwrap_or(SHARED_SLOTS[0]);
        let names = [
            "fetch_frames",
            "count_entries",
            "sum_sections",
            "scan_sections",
            "place_atoms",
            "count_pairs",
            "deliver_slots",
        ];
        Ok(Self {
            kernels: gpu.load(&program(shared_slots), names)?,
            edges: gpu.upload(bins.squared_edges(), "bin edges")?,
            bins: bins.clone(),
            multiprocessors: gpu.multiprocessors(),
        })
    }

    /// Whether pairs must be counted in global memory: a block's slots would be too few, or could pass 32 bits.
    pub fn is_direct(&self, partners: usize) -> bool {
        self.bins.slots() > SHARED_SLOTS[1] || partners > u32::MAX as usize / THREADS
    }

    /// The launches for the frames of the running tray.
    pub fn batch(&self, storage: &Storage) -> Batch {
        let (tray, room) = (&storage.running, storage.room);
        let (frames, slots, table) = (tray.weights.len(), self.bins.slots(), table_room(tray.entries));
        let wanted_parts =
            self.multiprocessors * tune("T_GROUPS", GROUPS_PER_MULTIPROCESSOR) / (frames * tray.clusters);
        // A power of two seldom changes, so the batch's graph can be replayed.
        let parts = 1 << wanted_parts.min(tray.tiles_per_cluster / tune("T_TILES", LEAST_TILES)).max(1).ilog2();
        let arguments = Arguments {
            staged: tray.staged.address(),
            frames: storage.frames.address(),
            table: storage.table.address(),
            section_sums: storage.section_sums.address(),
            tickets: storage.tickets.address(),
            sorted: storage.sorted.address(),
            slots: storage.slots.address(),
            delivered: tray.delivered.address(),
            edges: self.edges.address(),
            r_min: self.bins.r_min(),
            inverse_width: self.bins.width().recip(),
            frame_count: frames as u32,
            frame_quads: room.frame_quads() as u32,
            atom_room: room.atoms as u32,
            table_room: table as u32,
            slot_count: slots as u32,
            blocks_per_frame: 0,
            parts: parts as u32,
            unused: 0,
        };
        let copy = |kernel: Kernel, words: usize| {
            let blocks = (frames * words).div_ceil(THREADS).min(8 * self.multiprocessors);
            kernel.launch(Stage::Copy, blocks, THREADS, &arguments)
        };
        let per_frame = |kernel: Kernel, stage: Stage, blocks: usize| {
            kernel.launch(stage, frames * blocks, THREADS, &Arguments { blocks_per_frame: blocks as u32, ..arguments })
        };
        let [fetch, count_entries, sum_sections, scan_sections, place, count_pairs, deliver] = self.kernels;
        let tail = vec![
            copy(fetch, room.frame_quads().max(slots)),
            per_frame(count_entries, Stage::Sort, room.atoms.div_ceil(THREADS)),
            per_frame(sum_sections, Stage::Sort, table.div_ceil(SECTION)),
            per_frame(scan_sections, Stage::Sort, table.div_ceil(SECTION)),
            per_frame(place, Stage::Sort, room.atoms.div_ceil(THREADS)),
            per_frame(count_pairs, Stage::Pairs, (tray.clusters * parts).div_ceil(GROUPS)),
            copy(deliver, slots),
        ];
        Batch { branches: Vec::new(), tail }
    }
}
