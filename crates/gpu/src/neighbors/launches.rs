//! The kernels of a search, and which of them a pass runs.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::neighbors::{MAX_MULTIPLE, NeighborSettings};

use super::layout::{COLUMN_STEPS, DeviceSystem, NATURAL_ORDER, SLAB_STEPS};
use super::storage::scan_room;
use super::{FAR_OUT, GpuNeighbors, MAX_CANDIDATES};
use crate::foreign::ForeignVectors;
use crate::gpu::{Address, Gpu};
use crate::program::Program;
use crate::runtime::{Batch, Kernel};

const THREADS: usize = 128;
pub const ENTRIES_PER_THREAD: usize = 8;
/// The entries of a table that one block scans.
pub const SECTION: usize = THREADS * ENTRIES_PER_THREAD;
/// In Å. Up to this reach, condensed matter needs only the smaller arrays, and more blocks run at once.
const SHORT_REACH: f64 = 6.0;
/// From so many atoms for each multiprocessor on, there are enough clusters to give each group its own.
const MANY_ATOMS: usize = 1500;
/// The host does not know the number of clusters. Blocks take several each if they hold fewer atoms than this.
const ATOMS_PER_BLOCK: usize = 24;

pub fn program(is_short: bool) -> Program {
    // The atoms near a cluster in water fit the larger RANK_ROOM up to a reach of about 11 Å. Memory takes a row fastest
    // in one piece, so a chunk holds most clusters' candidates.
    let [rank_room, chunk_tiles, window, residents] =
        if is_short { [1280, 12, 2048, 1152] } else { [2048, 48, 5632, 896] };
    Program::new("neighbors/write.cu")
        .with("THREADS", THREADS)
        .with("SECTION", SECTION)
        .with("RANK_ROOM", rank_room)
        .with("CHUNK_TILES", chunk_tiles)
        .with("WINDOW", window)
        .with("WRITE_RESIDENTS", residents)
        .with("COLUMN_STEPS", COLUMN_STEPS)
        .with("SLAB_STEPS", SLAB_STEPS)
        .with("NATURAL_ORDER", NATURAL_ORDER)
        .with("FAR_OUT", FAR_OUT)
        .with("MAX_CANDIDATES", MAX_CANDIDATES)
        .with("MAX_COORDINATE", MAX_COORDINATE)
        .with("MAX_MULTIPLE", MAX_MULTIPLE)
}

pub type Kernels = [Kernel; 11];

pub fn load(gpu: &Gpu, settings: &NeighborSettings) -> Result<Kernels> {
    let names = [
        "begin_search",
        "read_atoms",
        "sum_slots",
        "scan_slots",
        "sort_atoms",
        "cut_clusters",
        "list_candidates",
        "mark_pairs",
        "sum_rows",
        "scan_rows",
        if settings.distances || settings.vectors { "write_pairs_with_geometry" } else { "write_pairs" },
    ];
    gpu.load(&program(settings.cutoff + settings.skin <= SHORT_REACH), names)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Everything.
    Search,
    /// Tests the last search's candidates at new positions, unless an atom has moved too far.
    Reuse,
    /// Writes the pairs that the last pass marked, and had no room for.
    Write,
}

/// `Search` in `kernels/shared/neighbors/search.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    given: ForeignVectors,
    staged_systems: Address,
    systems: Address,
    orders: Address,
    exclusions: [Address; 2],
    positions: Address,
    anchors: Address,
    binned: Address,
    sorted: Address,
    table: Address,
    rows: Address,
    section_sums: Address,
    clusters: Address,
    candidates: Address,
    marks: Address,
    tally: Address,
    indices: Address,
    optional_outputs: [Address; 3],
    report: Address,
    system_starts: Address,
    candidate_room: u64,
    pair_room: u64,
    squared_cutoff: f64,
    squared_leeway: f64,
    atoms: u32,
    system_count: u32,
    table_room: u32,
    row_room: u32,
    is_full: u32,
    is_reuse: u32,
    has_many_clusters: u32,
    padding: u32,
}

impl GpuNeighbors {
    fn arguments(&self, pass: Pass, given: ForeignVectors) -> Arguments {
        let (work, settings, outputs) = (&self.workspace, &self.settings, self.lists.addresses(&self.settings));
        Arguments {
            given,
            staged_systems: work.staged_systems.address(),
            systems: work.systems.address(),
            orders: work.orders.address(),
            exclusions: self
                .exclusions
                .as_ref()
                .map_or([0; 2], |arrays| arrays.each_ref().map(|array| array.address())),
            positions: work.positions.address(),
            anchors: work.anchors.address(),
            binned: work.binned.address(),
            sorted: work.sorted.address(),
            table: work.table.address(),
            rows: work.rows.address(),
            section_sums: work.section_sums.address(),
            clusters: work.clusters.address(),
            candidates: self.lists.candidates.address(),
            marks: self.lists.marks.address(),
            tally: work.tally.address(),
            indices: outputs.indices,
            optional_outputs: [outputs.shifts, outputs.distances, outputs.vectors].map(Option::unwrap_or_default),
            report: work.report.address(),
            system_starts: work.system_starts.address(),
            candidate_room: self.lists.candidate_room as u64,
            pair_room: self.lists.pair_room as u64,
            squared_cutoff: settings.cutoff * settings.cutoff,
            squared_leeway: 0.25 * settings.skin * settings.skin,
            atoms: self.layout.atoms as u32,
            system_count: self.systems.len() as u32,
            table_room: scan_room(self.layout.slots) as u32,
            row_room: scan_room(self.layout.atoms) as u32,
            is_full: settings.full.into(),
            is_reuse: (pass == Pass::Reuse).into(),
            has_many_clusters: (self.layout.atoms >= MANY_ATOMS * self.gpu.multiprocessors()).into(),
            padding: 0,
        }
    }

    pub(super) fn batch(&self, pass: Pass, given: ForeignVectors) -> Batch {
        let arguments = self.arguments(pass, given);
        let (atoms, systems, table) = (self.layout.atoms, self.systems.len(), arguments.table_room as usize);
        let words = if pass == Pass::Reuse { 0 } else { table.max(systems * size_of::<DeviceSystem>() / 8) };
        let (per_atom, per_cluster) = (atoms.div_ceil(THREADS), atoms / ATOMS_PER_BLOCK + systems.min(atoms));
        let (per_slots, per_rows) = (table.div_ceil(SECTION), scan_room(atoms).div_ceil(SECTION));
        let [begin, read, sum_slots, scan_slots, sort, cut, list, mark, sum_rows, scan_rows, write] = self.kernels;
        let reading = [
            (begin, Stage::Copy, words.div_ceil(THREADS).min(8 * self.gpu.multiprocessors())),
            (read, Stage::Refresh, per_atom),
        ];
        let searching = [
            (sum_slots, Stage::Sort, per_slots),
            (scan_slots, Stage::Sort, per_slots),
            (sort, Stage::Sort, per_atom),
            (cut, Stage::Sort, per_atom),
            (list, Stage::Search, per_cluster),
        ];
        let marking = [
            (mark, Stage::Pairs, per_cluster.div_ceil(if arguments.has_many_clusters != 0 { THREADS / 32 } else { 1 })),
            (sum_rows, Stage::Reduce, per_rows),
            (scan_rows, Stage::Reduce, per_rows),
        ];
        let writing = [(write, Stage::Pairs, per_cluster)];
        let parts: &[&[_]] = match pass {
            Pass::Search => &[&reading, &searching, &marking, &writing],
            Pass::Reuse => &[&reading, &marking, &writing],
            Pass::Write => &[&writing],
        };
        let launch =
            |&(kernel, stage, blocks): &(Kernel, Stage, usize)| kernel.launch(stage, blocks, THREADS, &arguments);
        Batch { branches: Vec::new(), tail: parts.iter().copied().flatten().map(launch).collect() }
    }
}
