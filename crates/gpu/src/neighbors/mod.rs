//! The neighbour list.
//!
//! Every evaluation launches the whole build behind a check of the displacements, and the build's kernels return at
//! once unless that check asks for them. So the host never waits to decide, and one graph serves all steps. It steps in
//! only when storage must grow or the bins no longer suit the atoms.

mod bins;
mod reach;
mod storage;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::{FrameStore, Outcome, Stage};
use molkern_core::lattice::{Images, squared_cutoff};
use molkern_core::neighbors::{ListGeometry, NeighborList};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::{Error, Result};

use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use reach::Reach;
pub use storage::ListView;
use storage::{ListStatus, Sorted, Tiles};

pub const LANES: usize = 32;
const CLUSTER: usize = 8;
const SORT_THREADS: usize = 256;
const SEARCH_THREADS: usize = 128;
pub const MAX_CHUNK_TILES: usize = 16;
/// Atoms per bin, as an atom sees it, at which a build asks for new bins however the old ones began. Four is usual.
const CROWDED: u64 = 64;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BuildArguments {
    frame: FrameView,
    list: ListView,
    reach: Address,
    charges: Address,
    lj_types: Address,
    exclusion_starts: Address,
    exclusion_partners: Address,
    edges: [Address; 3],
    bin_counts: Address,
    bin_starts: Address,
    bin_of: Address,
    arrivals: Address,
    slot_of: Address,
    column_of: Address,
    bins: [u32; 3],
    atoms: u32,
    chunk_tiles: u32,
    force_rebuild: u32,
}

pub fn program() -> Program {
    Program::new("neighbors/search.cu")
        .with("SORT_THREADS", SORT_THREADS)
        .with("SEARCH_THREADS", SEARCH_THREADS)
        .with("MAX_CHUNK_TILES", MAX_CHUNK_TILES)
}

/// What the kernels that follow a build need to know.
pub struct ListAccess {
    pub view: ListView,
    /// Zeroed sums by slot.
    pub forces: Address,
    pub slot_capacity: usize,
    /// Where the last of them must copy the status to.
    pub report: Address,
    /// Whether the kernel for wide chunks is to be launched.
    pub wide: bool,
}

pub struct GpuList {
    gpu: Gpu,
    spec: Arc<NonbondedSpec>,
    kernels: [Kernel; 6],
    lj_types: Buffer<u32>,
    exclusion_starts: Buffer<u32>,
    exclusion_partners: Buffer<u32>,
    bin_of: Buffer<[u32; 2]>,
    slot_of: Buffer<u32>,
    reach: Buffer<Reach>,
    uploaded_reach: Reach,
    report: Buffer<ListStatus>,
    sorted: Option<Sorted>,
    tiles: Option<Tiles>,
    /// The cell's shape and the bins' crowding when the bins were chosen.
    chosen_shape: [f64; 3],
    chosen_crowding: Option<u64>,
    /// Whether they were chosen for the evaluation under way.
    bins_are_new: bool,
    /// What the list on the device was built for, if it can be used.
    built: Option<ListGeometry>,
    /// What a build in the last evaluation would have been for.
    current: ListGeometry,
    unsettled: bool,
    expects_wide: bool,
    builds: u64,
}

impl GpuList {
    pub fn new(gpu: &Gpu, spec: &Arc<NonbondedSpec>) -> Result<Self> {
        let names =
            ["refresh_positions", "count_bins", "lay_out_columns", "fill_bins", "place_atoms", "search_neighbors"];
        Ok(Self {
            gpu: gpu.clone(),
            spec: spec.clone(),
            kernels: gpu.load(&program(), names)?,
            lj_types: gpu.upload(&spec.lj_types, "LJ types")?,
            exclusion_starts: gpu.upload(&spec.exclusions.starts, "exclusions")?,
            exclusion_partners: gpu.upload(&spec.exclusions.partners, "exclusions")?,
            bin_of: gpu.zeros(spec.atoms(), "sorted atoms")?,
            slot_of: gpu.zeros(spec.atoms(), "sorted atoms")?,
            reach: gpu.zeros(1, "the cell")?,
            uploaded_reach: Reach::zeroed(),
            report: gpu.report()?,
            sorted: None,
            tiles: None,
            chosen_shape: [1.0; 3],
            chosen_crowding: None,
            bins_are_new: false,
            built: None,
            current: ListGeometry::new(Images::new(None), spec.settings.cutoff, spec.settings.skin),
            unsettled: false,
            expects_wide: false,
            builds: 0,
        })
    }

    /// The launches that bring the list up to date, with `charges` (scaled, f32) beside the sorted positions.
    pub fn update(&mut self, frame: &GpuFrame, charges: Address) -> Result<(Vec<Launch>, ListAccess)> {
        let sorted = match self.take_suitable_bins(&frame.images) {
            Some(sorted) => sorted,
            None => self.choose_bins(frame)?,
        };
        self.current = ListGeometry::new(frame.images, self.spec.settings.cutoff, self.spec.settings.skin);
        let reach = Reach::new(&self.current, self.built.unwrap_or(self.current).allowed_displacement(&frame.images));
        if reach != self.uploaded_reach {
            self.reach.write(&[reach])?;
            self.uploaded_reach = reach;
        }
        let access = ListAccess {
            view: sorted.view(self.tiles.as_ref()),
            forces: sorted.forces.address(),
            slot_capacity: sorted.slot_capacity(),
            report: self.report.address(),
            wide: self.expects_wide,
        };
        let launches = self.launches(frame, &sorted, access.view, charges);
        (self.sorted, self.unsettled) = (Some(sorted), true);
        Ok((launches, access))
    }

    /// An evaluation that never settled may have stopped anywhere, so its arrays are not to be trusted.
    fn take_suitable_bins(&mut self, images: &Images) -> Option<Sorted> {
        let same_shape =
            (shape_of(images).iter().zip(self.chosen_shape)).all(|(now, then)| (now / then - 1.0).abs() < 0.2);
        self.sorted.take().filter(|_| same_shape && !self.unsettled)
    }

    fn choose_bins(&mut self, frame: &GpuFrame) -> Result<Sorted> {
        (self.built, self.chosen_shape, self.chosen_crowding) = (None, shape_of(&frame.images), None);
        self.bins_are_new = true;
        Sorted::new(&self.gpu, self.spec.atoms(), &bins::choose_edges(&frame.positions()?, &frame.images))
    }

    fn launches(&self, frame: &GpuFrame, sorted: &Sorted, list: ListView, charges: Address) -> Vec<Launch> {
        let (atoms, slots, multiprocessors) = (self.spec.atoms(), sorted.slot_capacity(), self.gpu.multiprocessors());
        // Short chunks give a small system enough groups to fill the card; long ones spread a chunk's fixed cost.
        let chunk_tiles = if atoms < 400 * multiprocessors { 4 } else { MAX_CHUNK_TILES };
        let arguments = BuildArguments {
            frame: frame.view(),
            list,
            reach: self.reach.address(),
            charges,
            lj_types: self.lj_types.address(),
            exclusion_starts: self.exclusion_starts.address(),
            exclusion_partners: self.exclusion_partners.address(),
            edges: sorted.edges.each_ref().map(Buffer::address),
            bin_counts: sorted.bin_counts.address(),
            bin_starts: sorted.bin_starts.address(),
            bin_of: self.bin_of.address(),
            arrivals: sorted.arrivals.address(),
            slot_of: self.slot_of.address(),
            column_of: sorted.column_of.address(),
            bins: sorted.bins.map(|bins| bins as u32),
            atoms: atoms as u32,
            chunk_tiles: chunk_tiles as u32,
            force_rebuild: self.built.is_none().into(),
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
        vec![
            refresh.launch(Stage::Refresh, slots.div_ceil(SORT_THREADS), SORT_THREADS, &arguments),
            sort(count, atoms),
            sort(lay_out, sorted.bins[0] * sorted.bins[1] * LANES),
            sort(fill, atoms),
            sort(place, atoms),
            search.launch(Stage::Search, search_blocks, SEARCH_THREADS, &arguments),
        ]
    }

    /// Learns whether the finished evaluation rebuilt the list, and whether its pair forces were complete.
    pub fn settle(&mut self) -> Result<Outcome> {
        let status = self.report.first()?;
        self.unsettled = false;
        let bins_are_new = std::mem::take(&mut self.bins_are_new);
        if status.rebuild == 0 {
            return Ok(Outcome::Done);
        }
        self.built = None;
        let tolerated =
            (2 * *self.chosen_crowding.get_or_insert(status.crowding)).min(CROWDED * self.spec.atoms() as u64);
        if status.crowding > tolerated && !bins_are_new {
            // The atoms have left the bins behind. Such a list is right but bloated, so it is not worth growing for.
            self.sorted = None;
            return Ok(Outcome::Retry);
        }
        let missed_wide = status.has_wide != 0 && !self.expects_wide;
        self.expects_wide |= missed_wide;
        if !self.tiles.as_ref().is_some_and(|tiles| tiles.suit(&status)) {
            self.tiles = None;
            self.tiles = Some(Tiles::new(&self.gpu, &status)?);
            self.bins_are_new = bins_are_new;
            return Ok(Outcome::Retry);
        }
        self.built = Some(self.current);
        self.builds += 1;
        Ok(if missed_wide { Outcome::Retry } else { Outcome::Done })
    }
}

/// The cell's lengths, relative to those of a cube of its volume.
fn shape_of(images: &Images) -> [f64; 3] {
    images.cell.map_or([1.0; 3], |cell| cell.lengths().map(|length| length / libm::cbrt(cell.volume())))
}

impl NeighborList for GpuList {
    fn builds(&self) -> u64 {
        self.builds
    }

    fn invalidate(&mut self) {
        self.built = None;
    }

    fn pairs_in_range(&self) -> Result<Vec<[usize; 2]>> {
        let (Some(sorted), Some(tiles), Some(_), false) = (&self.sorted, &self.tiles, self.built, self.unsettled)
        else {
            return Err(Error::invalid("neighbour list", "it has not been built"));
        };
        sorted.pairs_in_range(tiles, &self.current.images, squared_cutoff(self.spec.settings.cutoff))
    }
}
