//! The arrays of a search. `Search` in `kernels/shared/neighbors/search.cuh` describes them.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::neighbors::{NeighborSettings, PairAddresses, Pairs};
use molkern_core::vector::Vector;

use super::launches::{ENTRIES_PER_THREAD, SECTION};
use super::layout::{DeviceSystem, Layout};
use crate::gpu::{Buffer, Gpu};
use crate::stretchy::Stretchy;

/// `Tally` in the kernels.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Tally {
    pub candidates: u64,
    pub pairs: u64,
    clusters: u32,
    pub fault: u32,
    pub is_stale: u32,
    padding: u32,
}

/// `Report` in the kernels.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Report {
    pub tally: Tally,
    pub faulty: Vector,
}

/// The words that a scan of so many entries takes: those, and their total.
pub fn scan_room(entries: usize) -> usize {
    (entries + 1).next_multiple_of(ENTRIES_PER_THREAD)
}

/// The arrays whose sizes are known before a search.
pub struct Workspace {
    pub tally: Buffer<Tally>,
    pub report: Buffer<Report>,
    pub staged_systems: Stretchy<DeviceSystem>,
    pub system_starts: Stretchy<u32>,
    pub systems: Stretchy<DeviceSystem>,
    pub orders: Stretchy<u32>,
    pub positions: Stretchy<[f64; 4]>,
    pub anchors: Stretchy<[f64; 4]>,
    pub binned: Stretchy<[u32; 8]>,
    pub sorted: Stretchy<[u32; 4]>,
    pub table: Stretchy<u32>,
    pub rows: Stretchy<u32>,
    pub section_sums: Stretchy<u32>,
    pub clusters: Stretchy<[u32; 12]>,
}

impl Workspace {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            tally: gpu.zeros(1, "a search's counts")?,
            report: gpu.report()?,
            staged_systems: Stretchy::mapped(),
            system_starts: Stretchy::mapped(),
            systems: Stretchy::default(),
            orders: Stretchy::default(),
            positions: Stretchy::default(),
            anchors: Stretchy::default(),
            binned: Stretchy::default(),
            sorted: Stretchy::default(),
            table: Stretchy::default(),
            rows: Stretchy::default(),
            section_sums: Stretchy::default(),
            clusters: Stretchy::default(),
        })
    }

    pub fn fit(&mut self, gpu: &Gpu, layout: &Layout, systems: usize, has_skin: bool) -> Result<()> {
        let (atoms, table, rows) = (layout.atoms, scan_room(layout.slots), scan_room(layout.atoms));
        self.system_starts.fit(gpu, systems, "the systems")?;
        self.systems.fit(gpu, systems, "the systems")?;
        self.positions.fit(gpu, atoms, "positions")?;
        self.anchors.fit(gpu, if has_skin { atoms } else { 0 }, "positions")?;
        self.binned.fit(gpu, atoms, "sorted atoms")?;
        self.sorted.fit(gpu, atoms, "sorted atoms")?;
        self.clusters.fit(gpu, atoms, "clusters")?;
        self.table.fit(gpu, table, "grids")?;
        self.rows.fit(gpu, rows, "counts of pairs")?;
        self.section_sums.fit(gpu, table.max(rows).div_ceil(SECTION), "grids")?;
        self.orders.fit(gpu, layout.orders.len(), "a cell's images")?;
        self.orders.write(&layout.orders)
    }
}

/// The arrays whose sizes a search finds out.
#[derive(Default)]
pub struct Lists {
    pub candidates: Stretchy<[u32; 4]>,
    pub marks: Stretchy<u32>,
    pub candidate_room: usize,
    indices: Stretchy<[u32; 2]>,
    shifts: Stretchy<[i32; 3]>,
    distances: Stretchy<f64>,
    vectors: Stretchy<Vector>,
    pub pair_room: usize,
}

impl Lists {
    /// The order of a slab's atoms varies from run to run, and with it the clusters and their candidates.
    pub fn fit_candidates(&mut self, gpu: &Gpu, count: usize) -> Result<()> {
        let room = (count + count / 8 + 4096).min(super::MAX_CANDIDATES);
        (self.candidates, self.marks, self.candidate_room) = Default::default();
        self.candidates.fit(gpu, room, "candidates for pairs")?;
        self.marks.fit(gpu, room, "candidates for pairs")?;
        self.candidate_room = room;
        Ok(())
    }

    /// The first list gets little slack. One that has outgrown its room will probably do so again.
    pub fn fit_pairs(&mut self, gpu: &Gpu, count: usize, settings: &NeighborSettings) -> Result<()> {
        let room = (count + count / if self.pair_room == 0 { 64 } else { 8 }).min(super::MAX_PAIRS);
        (self.indices, self.shifts, self.distances, self.vectors, self.pair_room) = Default::default();
        let room_if = |is_wanted: bool| if is_wanted { room } else { 0 };
        self.indices.fit(gpu, room, "the pairs")?;
        self.shifts.fit(gpu, room_if(settings.shifts), "the pairs' shifts")?;
        self.distances.fit(gpu, room_if(settings.distances), "the pairs' distances")?;
        self.vectors.fit(gpu, room_if(settings.vectors), "the pairs' vectors")?;
        self.pair_room = room;
        Ok(())
    }

    pub fn addresses(&self, settings: &NeighborSettings) -> PairAddresses {
        let mut addresses = PairAddresses::default();
        addresses.indices = self.indices.address();
        addresses.shifts = settings.shifts.then(|| self.shifts.address());
        addresses.distances = settings.distances.then(|| self.distances.address());
        addresses.vectors = settings.vectors.then(|| self.vectors.address());
        addresses
    }

    pub fn download(&self, pairs: &mut Pairs) -> Result<()> {
        self.indices.read(&mut pairs.indices)?;
        self.shifts.read(pairs.shifts.as_deref_mut().unwrap_or_default())?;
        self.distances.read(pairs.distances.as_deref_mut().unwrap_or_default())?;
        self.vectors.read(pairs.vectors.as_deref_mut().unwrap_or_default())
    }
}
