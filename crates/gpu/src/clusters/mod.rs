//! The neighbour list.
//!
//! Every evaluation launches the whole build behind a check of the displacements, and the build's kernels return at
//! once unless that check asks for them. So the host never waits to decide, and one graph serves all steps. It steps in
//! only when storage must grow or the bins no longer suit the atoms.

mod bins;
mod inspect;
mod launches;
mod reach;
mod storage;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::{FrameStore, Outcome};
use molkern_core::lattice::Images;
use molkern_core::nonbonded::NonbondedSpec;

use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::{Kernel, Launch};
use crate::sums::GpuSums;
pub use launches::{MAX_CHUNK_TILES, program, prune_program};
use reach::Reach;
pub use storage::ListView;
use storage::{ListStatus, Sorted, Storage};

pub const LANES: usize = 32;
const CLUSTER: usize = 8;
/// The bits of a Lennard-Jones type. An atom's label lies above them.
pub const TYPE_BITS: u32 = 12;
/// Atoms per bin, as an atom sees it, at which a build asks for new bins however the old ones began. Four is usual.
const CROWDED: u64 = 64;

/// `kernels/shared/clusters/report.cuh` has the same struct.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ListReport {
    list: ListView,
    ledger: Address,
    on_host: Address,
    /// The tiles and the chunks past which it must call on the host.
    limits: [u32; 2],
}

/// The sums that a pair kernel leaves by slot. `kernels/shared/clusters/collect.cuh` has the same struct.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SlotForces {
    pub report: ListReport,
    pub slot_of: Address,
    pub forces: Address,
}

/// What the kernels that follow a build need to know.
pub struct ListAccess {
    /// The innermost list.
    pub view: ListView,
    /// Sums by slot, which the first launch zeroes.
    pub forces: Address,
    pub slot_capacity: usize,
    /// Room to note every tile, in a transformation.
    pub perturbed_tiles: Address,
    /// What the last of them must pass to `report_list`.
    pub report: ListReport,
    /// The most blocks per multiprocessor for the kernel of wide chunks; zero if it is not to be launched.
    pub wide_blocks: usize,
}

pub struct GpuList {
    gpu: Gpu,
    spec: Arc<NonbondedSpec>,
    sums_per_slot: usize,
    kernels: [Kernel; 6],
    prune: Option<Kernel>,
    lj_types: Buffer<u32>,
    /// The one type that all atoms without Lennard-Jones have here. If there are none, no atom has it.
    pub inert_type: u32,
    classes: Buffer<u8>,
    exclusion_starts: Buffer<u32>,
    exclusion_partners: Buffer<u32>,
    binned: Buffer<[u32; 3]>,
    slot_of: Buffer<u32>,
    reach: Buffer<Reach>,
    uploaded_reach: Reach,
    /// The kernels' `Ages`, which only they use.
    ages: Buffer<[f64; 20]>,
    report: Buffer<ListStatus>,
    sorted: Option<Sorted>,
    storage: Option<Storage>,
    /// The cell's shape and the bins' crowding when the bins were chosen.
    chosen_shape: [f64; 3],
    chosen_crowding: Option<u64>,
    /// Whether they were chosen for the evaluation under way.
    bins_are_new: bool,
    /// Whether the list on the device can be used.
    built: bool,
    /// Whether it wants new storage or bins all the same, which only an evaluation that settles can give it.
    strained: bool,
    /// Those of the last evaluation.
    images: Images,
    unsettled: bool,
    expects_wide: bool,
    /// Whether the host may run ahead of the device, so that an evaluation gets no second try.
    streams: bool,
    builds: u64,
    prunings: u64,
}

impl GpuList {
    pub fn new(gpu: &Gpu, spec: &Arc<NonbondedSpec>, sums_per_slot: usize) -> Result<Self> {
        let (mut lj_types, inert_type) = spec.merged_types();
        lj_types.iter_mut().zip(&spec.labels).for_each(|(word, &label)| *word |= u32::from(label) << TYPE_BITS);
        let names =
            ["refresh_positions", "count_bins", "lay_out_columns", "fill_bins", "place_atoms", "search_neighbors"];
        let prune = spec.settings.inner_skin.map(|_| gpu.load(&prune_program(), ["prune_list"])).transpose()?;
        Ok(Self {
            gpu: gpu.clone(),
            spec: spec.clone(),
            sums_per_slot,
            kernels: gpu.load(&program(), names)?,
            prune: prune.map(|[kernel]| kernel),
            lj_types: gpu.upload(&lj_types, "LJ types")?,
            inert_type: inert_type.unwrap_or(u32::MAX),
            classes: gpu.upload(&spec.bars.classes, "zones and fixed atoms")?,
            exclusion_starts: gpu.upload(&spec.exclusions.starts, "exclusions")?,
            exclusion_partners: gpu.upload(&spec.exclusions.partners, "exclusions")?,
            binned: gpu.zeros(spec.atoms(), "sorted atoms")?,
            slot_of: gpu.zeros(spec.atoms(), "sorted atoms")?,
            reach: gpu.zeros(1, "the cell")?,
            uploaded_reach: Reach::zeroed(),
            ages: gpu.zeros(1, "the cell")?,
            report: gpu.report()?,
            sorted: None,
            storage: None,
            chosen_shape: [1.0; 3],
            chosen_crowding: None,
            bins_are_new: false,
            built: false,
            strained: false,
            images: Images::new(None),
            unsettled: false,
            expects_wide: false,
            streams: false,
            builds: 0,
            prunings: 0,
        })
    }

    /// By atom, with its label.
    pub fn types(&self) -> Address {
        self.lj_types.address()
    }

    /// By atom.
    pub fn slot_of(&self) -> Address {
        self.slot_of.address()
    }

    /// The launches that bring the list up to date, with `charges` (scaled, f32) beside the sorted positions.
    pub fn update(
        &mut self,
        frame: &GpuFrame,
        sums: &mut GpuSums,
        charges: Address,
    ) -> Result<(Vec<Launch>, ListAccess)> {
        if sums.is_streaming() && !std::mem::replace(&mut self.streams, true) {
            (self.storage, self.built) = (None, false);
        }
        self.built &= !std::mem::take(&mut self.strained);
        let suitable = self.has_suitable_bins(&frame.images);
        let sorted = match self.sorted.take().filter(|_| suitable) {
            Some(sorted) => sorted,
            None => self.choose_bins(frame)?,
        };
        let reach = Reach::new(frame.images, &self.spec);
        if reach != self.uploaded_reach || !suitable {
            sums.overwrite(&mut self.reach, reach)?;
            self.uploaded_reach = reach;
        }
        let (storage, view) = (self.storage.as_ref(), sorted.view(self.storage.as_ref().map(Storage::innermost)));
        let limits = storage.map_or([0; 2], |storage| storage.limits);
        let access = ListAccess {
            view,
            forces: sorted.forces.address(),
            slot_capacity: sorted.slot_capacity(),
            perturbed_tiles: storage.map_or(0, |storage| storage.perturbed_tiles.address()),
            report: ListReport { list: view, ledger: sums.view().ledger, on_host: self.report.address(), limits },
            wide_blocks: if self.expects_wide { 8 } else { usize::from(self.streams) },
        };
        let launches = self.launches(frame, &sorted, charges);
        (self.sorted, self.images, self.unsettled) = (Some(sorted), frame.images, true);
        Ok((launches, access))
    }

    /// An evaluation that never settled may have stopped anywhere, so its arrays are not to be trusted.
    fn has_suitable_bins(&self, images: &Images) -> bool {
        let same_shape =
            (shape_of(images).iter().zip(self.chosen_shape)).all(|(now, then)| (now / then - 1.0).abs() < 0.2);
        self.sorted.is_some() && same_shape && !self.unsettled
    }

    fn choose_bins(&mut self, frame: &GpuFrame) -> Result<Sorted> {
        (self.built, self.chosen_shape, self.chosen_crowding) = (false, shape_of(&frame.images), None);
        self.bins_are_new = true;
        let (positions, images) = (frame.positions()?, &frame.images);
        let place = |atom: usize| self.spec.place(images, atom, positions[atom]);
        let edges = bins::choose_edges(positions.len(), place, images, self.spec.window.periodic_axes(images));
        Sorted::new(&self.gpu, self.spec.atoms(), &edges, self.prune.is_some(), self.sums_per_slot)
    }

    pub fn is_steady(&self, images: &Images) -> bool {
        self.streams && self.built && !self.strained && self.has_suitable_bins(images)
    }

    pub fn detach(&mut self) {
        self.unsettled = false;
    }

    pub fn review(&mut self, completed: bool) -> Result<()> {
        self.unsettled |= !completed;
        if let Some(status) = if self.unsettled { None } else { self.last_build()? } {
            let storage = self.storage.as_ref();
            self.built &= storage.is_some_and(|storage| storage.holds(&status));
            self.strained |= !storage.is_some_and(|storage| storage.suits(&status)) || self.is_crowded(&status);
            self.expects_wide |= status.has_wide != 0;
        }
        Ok(())
    }

    /// Counts the builds and the prunings since the last call, and returns the status if there was a build.
    fn last_build(&mut self) -> Result<Option<ListStatus>> {
        let (status, Some(sorted)) = (self.report.first()?, &mut self.sorted) else { return Ok(None) };
        let [builds, prunings] = std::mem::replace(&mut sorted.counted, [status.builds, status.prunings]);
        self.builds += u64::from(status.builds.wrapping_sub(builds));
        self.prunings += u64::from(status.prunings.wrapping_sub(prunings));
        Ok((status.builds != builds).then_some(status))
    }

    fn is_crowded(&mut self, status: &ListStatus) -> bool {
        let at_first = *self.chosen_crowding.get_or_insert(status.crowding);
        status.crowding > (2 * at_first).min(CROWDED * self.spec.atoms() as u64)
    }

    /// Learns whether the finished evaluation rebuilt the list, and whether its pair forces were complete.
    pub fn settle(&mut self) -> Result<Outcome> {
        self.unsettled = false;
        let bins_are_new = std::mem::take(&mut self.bins_are_new);
        let Some(status) = self.last_build()? else { return Ok(Outcome::Done) };
        // The build counts only if it is kept.
        (self.built, self.builds, self.prunings) = (false, self.builds - 1, self.prunings - 1);
        if self.is_crowded(&status) && !bins_are_new {
            // The atoms have left the bins behind. Such a list is right but bloated, so it is not worth growing for.
            self.sorted = None;
            return Ok(Outcome::Retry);
        }
        let missed_wide = status.has_wide != 0 && !self.expects_wide && !self.streams;
        self.expects_wide |= status.has_wide != 0;
        if !self.storage.as_ref().is_some_and(|storage| storage.suits(&status)) {
            self.storage = None;
            self.storage = Some(Storage::new(&self.gpu, &status, &self.spec, self.streams)?);
            self.bins_are_new = bins_are_new;
            return Ok(Outcome::Retry);
        }
        (self.built, self.builds, self.prunings) = (true, self.builds + 1, self.prunings + 1);
        Ok(if missed_wide { Outcome::Retry } else { Outcome::Done })
    }
}

/// The cell's lengths, relative to those of a cube of its volume.
fn shape_of(images: &Images) -> [f64; 3] {
    images.cell.map_or([1.0; 3], |cell| cell.lengths().map(|length| length / libm::cbrt(cell.volume())))
}
