//! The kernels of a batch of frames, and how their work is split.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::rdf::{CLUSTER, FACES, RdfBins};

use super::layout::MAX_IMAGES;
use super::tray::{Tray, table_room};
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
/// Stands for a histogram in global memory, since an array cannot be empty.
const NO_SHARED_SLOTS: usize = 1;
/// The threads of the pair kernel on a multiprocessor.
const RESIDENT: usize = 768;
/// The tasks to make for each multiprocessor, so that the last of them do not leave it idle for long.
const TASKS_PER_MULTIPROCESSOR: usize = 512;
/// The fewest tiles that are worth a task's start.
const LEAST_TILES: usize = 12;

fn program(shared_slots: usize) -> Program {
    let program = Program::new("rdf/count.cu").with("THREADS", THREADS).with("SECTION", SECTION).with("DEPTH", DEPTH);
    program
        .with("FACES", FACES)
        .with("MAX_IMAGES", MAX_IMAGES)
        .with("SHARED_SLOTS", shared_slots)
        .with("RESIDENT", RESIDENT)
}

/// The smaller shared histogram differs only in an array's length.
pub fn sample_programs() -> [Program; 2] {
    [SHARED_SLOTS[1], NO_SHARED_SLOTS].map(program)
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
        let shared_slots = SHARED_SLOTS.into_iter().find(|&room| room >= bins.slots()).unwrap_or(NO_SHARED_SLOTS);
        let names = [
            "fetch_frames",
            "count_entries",
            "sum_sections",
            "scan_sections",
            "place_selected",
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

    /// The launches for a tray's frames.
    pub fn batch(&self, tray: &Tray) -> Batch {
        let (room, load) = (tray.room, &tray.load);
        let (frames, slots, table) = (load.weights.len(), self.bins.slots(), table_room(load.entries));
        let wanted_parts = self.multiprocessors * TASKS_PER_MULTIPROCESSOR / (frames * load.clusters);
        // A power of two seldom changes, so the batch's graph can be replayed.
        let parts = 1 << wanted_parts.min(load.tiles_per_cluster / LEAST_TILES).max(1).ilog2();
        let arguments = Arguments {
            staged: if load.is_resident { &tray.frames } else { &tray.staged }.address(),
            frames: tray.frames.address(),
            table: tray.table.address(),
            section_sums: tray.section_sums.address(),
            tickets: tray.tickets.address(),
            sorted: tray.sorted.address(),
            slots: tray.slots.address(),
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
        // A lone frame fills the device with blocks that stay. Several get twice their share, to even out their ends.
        let resident = self.multiprocessors * RESIDENT / THREADS;
        let pair_blocks = (2 * resident).div_ceil(frames).min(resident).min((load.clusters * parts).div_ceil(GROUPS));
        let [fetch, count_entries, sum_sections, scan_sections, place, count_pairs, deliver] = self.kernels;
        let tail = vec![
            copy(fetch, room.frame_quads().max(slots)),
            per_frame(count_entries, Stage::Sort, room.atoms.div_ceil(THREADS)),
            per_frame(sum_sections, Stage::Sort, table.div_ceil(SECTION)),
            per_frame(scan_sections, Stage::Sort, table.div_ceil(SECTION)),
            per_frame(place, Stage::Sort, room.atoms.div_ceil(THREADS)),
            per_frame(count_pairs, Stage::Pairs, pair_blocks),
            copy(deliver, slots),
        ];
        Batch { branches: Vec::new(), tail }
    }
}
