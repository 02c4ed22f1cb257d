//! Which atoms are on which grid. `kernels/shared/pme/layers.cuh` explains layers.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::alchemy::{MAX_GRIDS, Partitions, State};
use molkern_core::breakdown::BATCH;
use molkern_core::pme::PmeSpec;

use super::mesh::interpolation_program;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::Kernel;
use crate::sums::{Current, GpuSums, TalliesView};

pub const MAX_LAYERS: usize = if BATCH > MAX_GRIDS { BATCH } else { MAX_GRIDS };

/// The layers of one evaluation, as the kernels take them.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct LayersView {
    labels: Address,
    weights: Address,
    atom_potentials: Address,
    members: [u32; MAX_LAYERS],
    first_label: u32,
    pub count: u32,
}

pub enum Layers {
    /// One, with all atoms.
    Plain,
    /// The grids of a transformation.
    Weighted { partitions: Arc<Partitions>, labels: Buffer<u32>, state: State, weights: Current<[f64; MAX_LAYERS]> },
    /// One for each source of a breakdown. Their potentials are interpolated, and there are no forces.
    Sources { batch: usize, labels: Buffer<u32>, chosen: Range<usize>, interpolate: Kernel, potentials: Buffer<f32> },
}

fn upload(gpu: &Gpu, labels: &[u16]) -> Result<Buffer<u32>> {
    gpu.upload(&labels.iter().map(|&label| label.into()).collect::<Vec<u32>>(), "the atoms' labels")
}

impl Layers {
    pub fn of_partitions(gpu: &Gpu, partitions: &Arc<Partitions>) -> Result<Self> {
        let (labels, weights) = (upload(gpu, &partitions.labels)?, Current::new(gpu, "the weights of λ")?);
        Ok(Self::Weighted { partitions: partitions.clone(), labels, state: State::default(), weights })
    }

    pub fn of_sources(gpu: &Gpu, spec: &PmeSpec, labels: &[u16], batch: usize) -> Result<Self> {
        let [interpolate] = gpu.load(&interpolation_program(spec.mesh.order), ["interpolate_potentials"])?;
        let potentials = gpu.zeros(batch * labels.len(), "potentials")?;
        Ok(Self::Sources { batch, labels: upload(gpu, labels)?, chosen: 0..1, interpolate, potentials })
    }

    /// The kernels' `IS_LAYERED`.
    pub fn is_layered(&self) -> bool {
        !matches!(self, Self::Plain)
    }

    /// The most that an evaluation has.
    pub fn capacity(&self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Weighted { partitions, .. } => partitions.grids().len(),
            Self::Sources { batch, .. } => *batch,
        }
    }

    /// The most that one atom is in.
    pub fn per_atom(&self) -> usize {
        match self {
            Self::Weighted { partitions, .. } => 1 + partitions.present.iter().filter(|&&is| is).count(),
            _ => 1,
        }
    }

    pub fn set_state(&mut self, new: &State) {
        if let Self::Weighted { state, .. } = self {
            *state = *new;
        }
    }

    /// Returns where the sources' potentials will be, by source and atom.
    pub fn choose_sources(&mut self, sources: Range<usize>) -> Address {
        let Self::Sources { chosen, potentials, .. } = self else { return 0 };
        *chosen = sources;
        potentials.address()
    }

    /// The kernel that takes the place of the gather.
    pub fn interpolation(&self) -> Option<Kernel> {
        if let Self::Sources { interpolate, .. } = self { Some(*interpolate) } else { None }
    }

    /// Where each layer's totals go; to the ledger if there are none.
    pub fn tallies(&self, sums: &GpuSums) -> TalliesView {
        if let Self::Weighted { .. } = self { sums.tallies() } else { TalliesView::zeroed() }
    }

    pub fn settle(&mut self, completed: bool) {
        if let Self::Weighted { weights, .. } = self {
            weights.settle(completed);
        }
    }

    /// Those of the evaluation that `sums` has begun.
    pub fn view(&mut self, sums: &mut GpuSums) -> Result<LayersView> {
        let mut view = LayersView { members: std::array::from_fn(|layer| 1 << layer), count: 1, ..Zeroable::zeroed() };
        match self {
            Self::Plain => {}
            Self::Weighted { partitions, labels, state, weights } => {
                let (layers, mut values) = (partitions.layers(state, sums.has_totals()), [0.0; MAX_LAYERS]);
                for (layer, &both) in layers.iter().enumerate() {
                    (view.members[layer], values[layer]) = both;
                }
                (view.labels, view.weights, view.count) =
                    (labels.address(), weights.set(sums, values)?, layers.len() as u32);
            }
            Self::Sources { labels, chosen, potentials, .. } => {
                (view.labels, view.atom_potentials) = (labels.address(), potentials.address());
                (view.first_label, view.count) = (chosen.start as u32, chosen.len() as u32);
            }
        }
        Ok(view)
    }
}
