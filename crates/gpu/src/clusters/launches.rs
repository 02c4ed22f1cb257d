//! The launches that keep the list current. `kernels/shared/clusters/build.cuh` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;

use super::storage::{InnerView, ListView, Sorted};
use super::{CLUSTER, GpuList, LANES};
use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Buffer};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};

const SORT_THREADS: usize = 256;
pub const SEARCH_THREADS: usize = 128;
pub const MAX_CHUNK_TILES: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BuildArguments {
    frame: FrameView,
    list: ListView,
    inner: InnerView,
    reach: Address,
    ages: Address,
    classes: Address,
    charges: Address,
    lj_types: Address,
    exclusion_starts: Address,
    exclusion_partners: Address,
    edges: [Address; 3],
    guesses: [[f64; 2]; 3],
    seam: f64,
    bin_counts: Address,
    bin_starts: Address,
    binned: Address,
    arrivals: Address,
    slot_of: Address,
    sums: Address,
    column_of: Address,
    bins: [u32; 3],
    atoms: u32,
    slot_capacity: u32,
    sums_per_slot: u32,
    chunk_tiles: u32,
    force_rebuild: u32,
}

pub fn program() -> Program {
    Program::new("clusters/search.cu")
        .with("SORT_THREADS", SORT_THREADS)
        .with("SEARCH_THREADS", SEARCH_THREADS)
        .with("MAX_CHUNK_TILES", MAX_CHUNK_TILES)
}

pub fn prune_program() -> Program {
    Program::new("clusters/prune.cu").with("THREADS", SEARCH_THREADS)
}

impl GpuList {
    pub(super) fn launches(&self, frame: &GpuFrame, sorted: &Sorted, charges: Address) -> Vec<Launch> {
        let (atoms, slots, multiprocessors) = (self.spec.atoms(), sorted.slot_capacity(), self.gpu.multiprocessors());
        // Short chunks give a small system enough groups to fill the card; long ones spread a chunk's fixed cost.
        let chunk_tiles = if atoms < 400 * multiprocessors { 4 } else { MAX_CHUNK_TILES };
        let arguments = BuildArguments {
            frame: frame.view(),
            list: sorted.view(self.storage.as_ref().map(|storage| &storage.outer)),
            inner: sorted.inner_view(self.storage.as_ref()),
            reach: self.reach.address(),
            ages: self.ages.address(),
            classes: if self.spec.bars.classes.is_empty() { 0 } else { self.classes.address() },
            charges,
            lj_types: self.lj_types.address(),
            exclusion_starts: self.exclusion_starts.address(),
            exclusion_partners: self.exclusion_partners.address(),
            edges: sorted.edges.each_ref().map(Buffer::address),
            guesses: sorted.guesses,
            seam: sorted.seam,
            bin_counts: sorted.bin_counts.address(),
            bin_starts: sorted.bin_starts.address(),
            binned: self.binned.address(),
            arrivals: sorted.arrivals.address(),
            slot_of: self.slot_of.address(),
            sums: sorted.forces.address(),
            slot_capacity: slots as u32,
            sums_per_slot: self.sums_per_slot as u32,
            column_of: sorted.column_of.address(),
            bins: sorted.bins.map(|bins| bins as u32),
            atoms: atoms as u32,
            chunk_tiles: chunk_tiles as u32,
            force_rebuild: (!self.built).into(),
        };
        let [refresh, count, lay_out, fill, place, search] = self.kernels;
        // The build's kernels loop over their work, since even blocks that return at once take time.
        let sort = |kernel: Kernel, threads: usize| {
            kernel.launch(
                Stage::Sort,
                threads.div_ceil(SORT_THREADS).min(8 * multiprocessors),
                SORT_THREADS,
                &arguments,
            )
        };
        let search_blocks = (slots / CLUSTER * LANES).div_ceil(SEARCH_THREADS).min(32 * multiprocessors);
        let mut launches = vec![
            refresh.launch(Stage::Refresh, slots.div_ceil(SORT_THREADS), SORT_THREADS, &arguments),
            sort(count, atoms),
            sort(lay_out, sorted.bins[0] * sorted.bins[1] * LANES),
            sort(fill, atoms),
            sort(place, slots),
            search.launch(Stage::Search, search_blocks, SEARCH_THREADS, &arguments),
        ];
        let prune = self.prune.filter(|_| self.storage.is_some());
        launches.extend(prune.map(|prune| prune.launch(Stage::Prune, search_blocks, SEARCH_THREADS, &arguments)));
        launches
    }
}
