//! The spread and the gather on a part of the grid, with the kernels of the whole one.

use molkern_core::alchemy::State;
use molkern_core::backend::{FrameStore, Integers, Outcome, SumStore};
use molkern_core::pme::parts::{PatchPlan, PatchSpec};
use molkern_core::vector::Vector;
use molkern_core::{Cell, Result, Want};

use super::density::Density;
use super::layers::Layers;
use super::mesh::{GridArrays, Mesh};
use crate::frame::GpuFrame;
use crate::gpu::{Buffer, Gpu};
use crate::runtime::Launch;
use crate::sums::GpuSums;

const WHAT: &str = "the PME grid";

pub struct GpuPatch {
    layers: Layers,
    mesh: Mesh,
    frame: GpuFrame,
    sums: GpuSums,
    density: Density,
    exported: Buffer<i64>,
    potential: Buffer<f32>,
    row_length: usize,
    /// That of the last spread, which decides the layers.
    want: Want,
    /// Whether the bins may hold atoms. Only a gather empties them.
    is_binned: bool,
}

impl GpuPatch {
    pub fn new(gpu: &Gpu, spec: &PatchSpec) -> Result<Self> {
        let layers = spec.partitions.as_ref().map_or(Ok(Layers::Plain), |all| Layers::of_partitions(gpu, all))?;
        let (atoms, points) = (spec.charges.len(), spec.layers() * spec.region.points());
        let mut patch = Self {
            mesh: Mesh::new(gpu, &spec.pme.mesh, Some(spec.region), atoms, &layers)?,
            layers,
            frame: GpuFrame::new(gpu, atoms)?,
            sums: GpuSums::new(gpu, atoms)?,
            density: Density::new(gpu, points)?,
            exported: gpu.mapped(points, WHAT)?,
            potential: gpu.zeros(points, WHAT)?,
            row_length: spec.region.size[2],
            want: Want::FORCES,
            is_binned: false,
        };
        patch.mesh.charges.write(&spec.charges)?;
        patch.density.units_per_charge = spec.units_per_charge;
        patch.sums.keep_integers();
        Ok(patch)
    }

    /// Runs some of [`Mesh::launches`].
    fn run(&mut self, choose: impl FnOnce([Launch; 4]) -> Vec<Launch>) -> Result<()> {
        self.sums.begin(self.want, false)?;
        let (layers, potential) = (self.layers.view(&mut self.sums)?, self.potential.address());
        let arrays = GridArrays { potential, potential_pitch: self.row_length, exported: self.exported.address() };
        let ran = self.sums.run(choose(self.mesh.launches(&self.frame, &self.sums, layers, &self.density, arrays)));
        self.layers.settle(ran.is_ok());
        ran
    }
}

impl PatchPlan for GpuPatch {
    fn spread(&mut self, positions: &[Vector], cell: &Cell, state: &State, want: Want) -> Result<()> {
        if std::mem::replace(&mut self.is_binned, true) {
            self.mesh.clear()?;
            self.density.clear()?;
        }
        self.frame.set(positions, Some(cell))?;
        self.layers.set_state(state);
        self.want = want;
        loop {
            self.run(|[bin, spread, export, _]| vec![bin, spread, export])?;
            // A wide density never asks for another try.
            if self.density.settle()? == Outcome::Done {
                return Ok(());
            }
            self.mesh.clear()?;
        }
    }

    fn density(&mut self) -> Result<&[i64]> {
        Ok(self.exported.on_host()?)
    }

    fn gather(&mut self, potential: &[f32], forces: &mut [[i64; 3]]) -> Result<Integers> {
        self.potential.write(potential)?;
        self.run(|[.., gather]| vec![gather])?;
        self.is_binned = false;
        self.sums.read_integers(forces)
    }
}
