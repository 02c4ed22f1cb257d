//! The list's arrays. `kernels/shared/clusters/list.cuh` explains them, and has the same structs.

use bytemuck::{Pod, Zeroable};
use molkern_core::lattice::{Images, STEP, squared_distance};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::Vector;
use molkern_core::{Error, Result};

use super::bins::even_line;
use super::{CLUSTER, LANES};
use crate::frame::steps_of;
use crate::gpu::{Address, Buffer, Gpu};

const SLOT_BITS: u32 = 27;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Chunk {
    cluster: u32,
    first_tile: u32,
    tiles: u32,
    wide: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ListStatus {
    pub tiles: u64,
    pub chunks: u64,
    pub crowding: u64,
    slots: u32,
    rebuild: u32,
    pub has_wide: u32,
    far_atoms: u32,
    prune: u32,
    pub builds: u32,
    pub prunings: u32,
    perturbed_tiles: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ListView {
    status: Address,
    atom_of: Address,
    sorted: Address,
    reference: Address,
    lj_type: Address,
    chunks: Address,
    entries: Address,
    masks: Address,
    pub chunk_capacity: u32,
    pub tile_capacity: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct InnerView {
    chunks: Address,
    entries: Address,
    masks: Address,
    next_chunk: Address,
    reference: Address,
}

/// The bins, and the arrays whose size follows from them.
pub struct Sorted {
    pub bins: [usize; 3],
    pub edges: [Buffer<f64>; 3],
    pub guesses: [[f64; 2]; 3],
    /// The first edge along the columns.
    pub seam: f64,
    pub bin_counts: Buffer<u32>,
    pub bin_starts: Buffer<u32>,
    pub arrivals: Buffer<[u32; 4]>,
    pub column_of: Buffer<u32>,
    /// The pair kernel's sums.
    pub forces: Buffer<i64>,
    /// The builds and the prunings of the status that the host has counted.
    pub counted: [u32; 2],
    status: Buffer<ListStatus>,
    atom_of: Buffer<u32>,
    records: Buffer<[i32; 4]>,
    reference: Buffer<Vector>,
    lj_type: Buffer<u32>,
    /// It is empty without pruning.
    pruned_records: Buffer<[i32; 4]>,
}

impl Sorted {
    pub fn new(gpu: &Gpu, atoms: usize, edges: &[Vec<f64>; 3], prunes: bool, sums_per_slot: usize) -> Result<Self> {
        const WHAT: &str = "sorted atoms";
        let bins = edges.each_ref().map(|edges| edges.len() - 1);
        let columns = bins[0] * bins[1];
        let slots = (atoms + (CLUSTER - 1) * columns.min(atoms)).next_multiple_of(LANES);
        if slots > 1 << SLOT_BITS {
            let reason = format!("{atoms} atoms of this shape pad to {slots}, above the limit of 2^{SLOT_BITS}");
            return Err(Error::invalid("atom count", reason));
        }
        Ok(Self {
            bins,
            edges: [gpu.upload(&edges[0], WHAT)?, gpu.upload(&edges[1], WHAT)?, gpu.upload(&edges[2], WHAT)?],
            guesses: edges.each_ref().map(|edges| even_line(edges)),
            seam: edges[2][0],
            bin_counts: gpu.zeros(columns * (bins[2] + 1), WHAT)?,
            bin_starts: gpu.zeros(columns * (bins[2] + 1), WHAT)?,
            arrivals: gpu.zeros(slots, WHAT)?,
            column_of: gpu.zeros(slots / CLUSTER, WHAT)?,
            forces: gpu.zeros(sums_per_slot * slots, WHAT)?,
            counted: [0; 2],
            status: gpu.zeros(1, WHAT)?,
            atom_of: gpu.zeros(slots, WHAT)?,
            records: gpu.zeros(slots, WHAT)?,
            reference: gpu.zeros(slots, WHAT)?,
            lj_type: gpu.zeros(slots, WHAT)?,
            pruned_records: gpu.zeros(if prunes { slots } else { 0 }, WHAT)?,
        })
    }

    pub fn slot_capacity(&self) -> usize {
        self.atom_of.len()
    }

    /// The addresses of the list. With no `tiles`, a build only counts what it needs.
    pub fn view(&self, tiles: Option<&Tiles>) -> ListView {
        ListView {
            status: self.status.address(),
            atom_of: self.atom_of.address(),
            sorted: self.records.address(),
            reference: self.reference.address(),
            lj_type: self.lj_type.address(),
            chunks: tiles.map_or(0, |tiles| tiles.chunks.address()),
            entries: tiles.map_or(0, |tiles| tiles.entries.address()),
            masks: tiles.map_or(0, |tiles| tiles.masks.address()),
            chunk_capacity: tiles.map_or(0, |tiles| tiles.chunks.len() as u32),
            tile_capacity: tiles.map_or(0, |tiles| tiles.entries.len() as u32),
        }
    }

    /// The addresses of the inner list, or null.
    pub fn inner_view(&self, storage: Option<&Storage>) -> InnerView {
        let Some((tiles, next_chunk)) = storage.and_then(|storage| storage.inner.as_ref()) else {
            return InnerView::zeroed();
        };
        InnerView {
            chunks: tiles.chunks.address(),
            entries: tiles.entries.address(),
            masks: tiles.masks.address(),
            next_chunk: next_chunk.address(),
            reference: self.pruned_records.address(),
        }
    }

    /// Reads the list back, and applies the pair kernel's test to it.
    pub fn pairs_in_range(&self, tiles: &Tiles, images: &Images, cutoff2: f32) -> Result<Vec<[usize; 2]>> {
        let (atom_of, entries, masks) = (self.atom_of.to_vec()?, tiles.entries.to_vec()?, tiles.masks.to_vec()?);
        let position = |(reference, record): (Vector, [i32; 4])| -> Vector {
            std::array::from_fn(|k| reference[k] + STEP * f64::from(record[k].wrapping_sub(steps_of(reference[k]))))
        };
        let positions: Vec<_> =
            self.reference.to_vec()?.into_iter().zip(self.records.to_vec()?).map(position).collect();
        let mut pairs = Vec::new();
        for chunk in &tiles.chunks.to_vec()?[..self.status.first()?.chunks as usize] {
            let range = chunk.first_tile as usize..(chunk.first_tile + chunk.tiles) as usize;
            for (entry, mask) in entries[range.clone()].as_flattened().iter().zip(masks[range].as_flattened()) {
                let (j, shift) = ((entry % (1 << SLOT_BITS)) as usize, images.shift((entry >> SLOT_BITS) as usize));
                for i in
                    (0..CLUSTER).filter(|bit| mask >> bit & 1 == 1).map(|bit| chunk.cluster as usize * CLUSTER + bit)
                {
                    let d = std::array::from_fn(|k| (positions[i][k] - (positions[j][k] + shift[k])) as f32);
                    if squared_distance(d) < cutoff2 {
                        pairs.push([atom_of[i] as usize, atom_of[j] as usize]);
                    }
                }
            }
        }
        Ok(pairs)
    }
}

/// The neighbours themselves.
pub struct Tiles {
    chunks: Buffer<Chunk>,
    entries: Buffer<[u32; LANES]>,
    masks: Buffer<[u8; LANES]>,
}

/// Room for as many of them as only a build can tell.
pub struct Storage {
    pub outer: Tiles,
    /// Under pruning, the inner list and each chunk's link to the next.
    inner: Option<(Tiles, Buffer<u32>)>,
    /// It is empty but in a transformation.
    pub perturbed_tiles: Buffer<[u32; 2]>,
    /// The tiles and the chunks past which it is to be replaced.
    pub limits: [u32; 2],
}

impl Storage {
    /// Makes room for what a build needed, and for the next ones to need a little more.
    ///
    /// Where the host runs ahead of the device, it learns late that a limit was passed. So `ample` storage goes on well
    /// past its limits. A short list, of a gas or beside fixed atoms, can grow by a large share, so each cluster has some
    /// room of its own.
    pub fn new(gpu: &Gpu, needed: &ListStatus, spec: &NonbondedSpec, ample: bool) -> Result<Self> {
        const WHAT: &str = "the neighbour list";
        let limits = [needed.tiles, needed.chunks].map(|count| count + count / 8 + 16);
        let clusters = u64::from(needed.slots) / CLUSTER as u64;
        let spare = |limit: u64, per_cluster: u64| if ample { (limit / 3).max(per_cluster * clusters) + 64 } else { 0 };
        let [tiles, chunks] = [limits[0] + spare(limits[0], 4), limits[1] + spare(limits[1], 1)];
        if tiles > i32::MAX as u64 {
            return Err(Error::out_of_memory(WHAT, tiles.saturating_mul(5 * LANES as u64)));
        }
        let (chunks, tiles) = (chunks as usize, tiles as usize);
        let allocate = || -> Result<Tiles> {
            Ok(Tiles {
                entries: gpu.zeros(tiles, WHAT)?,
                masks: gpu.zeros(tiles, WHAT)?,
                chunks: gpu.zeros(chunks, WHAT)?,
            })
        };
        let perturbed_tiles = gpu.zeros(if spec.perturbation.is_some() { tiles } else { 0 }, WHAT)?;
        let inner =
            if spec.settings.inner_skin.is_some() { Some((allocate()?, gpu.zeros(chunks, WHAT)?)) } else { None };
        Ok(Self { outer: allocate()?, inner, perturbed_tiles, limits: limits.map(|limit| limit as u32) })
    }

    /// What the pair kernel reads.
    pub fn innermost(&self) -> &Tiles {
        self.inner.as_ref().map_or(&self.outer, |inner| &inner.0)
    }

    pub fn holds(&self, needed: &ListStatus) -> bool {
        needed.tiles <= self.outer.entries.len() as u64 && needed.chunks <= self.outer.chunks.len() as u64
    }

    /// Whether a build stayed within the limits, and they are not far larger because of some earlier frame.
    pub fn suits(&self, needed: &ListStatus) -> bool {
        let [tiles, chunks] = self.limits.map(u64::from);
        needed.chunks <= chunks && needed.tiles <= tiles && tiles <= 4 * needed.tiles + 1024
    }
}
