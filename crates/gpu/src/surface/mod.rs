//! Gaussian densities and marching cubes. Each slab is one batch, and the first also sorts the atoms.

mod atoms;
mod bins;
mod delivery;
mod field;
mod mesh;
mod staging;

use std::sync::Arc;

use molkern_core::bounds::Bounds;
use molkern_core::surface::colors::Gamut;
use molkern_core::surface::{
    Density, Gaussians, Measures, MeshAddresses, Positions, Slab, Slabs, Source, SurfacePlan, Times, TriangleMesh,
};
use molkern_core::{Error, Result};

use crate::gpu::Gpu;
use crate::program::Program;
use crate::runtime::{Batch, Launch, Queue};
use atoms::Atoms;
use delivery::Delivery;
use field::Field;
use mesh::{Mesh, Paint};

const THREADS: usize = 256;
const ENTRIES_PER_THREAD: usize = 8;
/// The entries of a table that one block scans.
const SECTION: usize = THREADS * ENTRIES_PER_THREAD;
/// A slab of this size keeps the largest device busy, and leaves the rest of its memory to others.
const AMPLE_MEMORY: u64 = 2 << 30;

fn program(file: &'static str) -> Program {
    Program::new(file).with("THREADS", THREADS).with("SECTION", SECTION)
}

pub fn sample_programs() -> [Program; 3] {
    [atoms::program(false), atoms::program(true), mesh::program()]
}

/// Red, green and blue in a word, lowest byte first.
fn packed([red, green, blue]: [u8; 3]) -> u32 {
    u32::from_le_bytes([red, green, blue, 0])
}

/// Starts launches whose arguments change from frame to frame. If they are timed, it also waits for them.
fn start(queue: &mut dyn Queue, launches: Vec<Launch>, times: &mut Times) -> Result<()> {
    let started = match times {
        Some(times) => {
            let batch = Batch { branches: Vec::new(), tail: launches };
            queue.run_timed(&batch).map(|micros| times.extend(batch.launches().map(|launch| launch.stage).zip(micros)))
        }
        None => queue.append(&launches),
    };
    // Some of the launches may have started. The first failure is the one to report.
    started.inspect_err(|_| drop(queue.wait()))
}

fn run(queue: &mut dyn Queue, launches: Vec<Launch>, times: &mut Times) -> Result<()> {
    start(queue, launches, times).and_then(|()| queue.wait())
}

/// No work is left running between its calls.
pub struct GpuSurface {
    gpu: Gpu,
    queue: Box<dyn Queue>,
    atoms: Option<Atoms>,
    delivery: Delivery,
    field: Field,
    mesh: Mesh,
}

impl GpuSurface {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (queue, delivery) = (gpu.runtime().queue()?, Delivery::new(gpu)?);
        Ok(Self { gpu: gpu.clone(), queue, atoms: None, delivery, field: Field::new(gpu), mesh: Mesh::new(gpu)? })
    }

    /// Slabs may take the memory of the last mesh.
    fn make_room(&mut self, slabs: &Slabs, is_colored: bool) -> Result<()> {
        match self.field.make_room(slabs, is_colored) {
            Err(Error::OutOfMemory { .. }) => {
                self.mesh.release();
                self.field.make_room(slabs, is_colored)
            }
            outcome => outcome,
        }
    }

    /// The launches that fill a slab's channels, before and after its points are marked.
    fn fill(&mut self, source: Source<'_>, slabs: &Slabs, slab: &Slab, sorts: bool) -> Result<[Vec<Launch>; 2]> {
        let view = self.field.view(&slabs.grid, slab);
        match source {
            Source::Samples(values, colors) => {
                self.field.upload(&slabs.grid, slab.planes.clone(), values, colors).map(|()| Default::default())
            }
            Source::Atoms(positions) => {
                let spread = present(&self.atoms)?.spread(self.delivery.address(positions)?, &slabs.grid, view);
                let sort = if sorts { spread.sort() } else { Vec::new() };
                Ok([[sort, vec![spread.density()]].concat(), Vec::from_iter(spread.colors(!slab.levels.is_empty()))])
            }
        }
    }

    /// Goes through the slabs. What the mesh has no room for is only counted.
    fn pass(
        &mut self,
        source: Source<'_>,
        slabs: &Slabs,
        isovalue: f32,
        is_first: bool,
        times: &mut Times,
    ) -> Result<Measures> {
        let mut measures = Measures::default();
        let is_filled = !is_first && slabs.for_mesh().len() == 1;
        for (index, slab) in slabs.for_mesh().enumerate() {
            let sorts = is_first && index == 0 && slabs.needs_sort();
            let [values, colors] = if is_filled { Default::default() } else { self.fill(source, slabs, &slab, sorts)? };
            let [marking, making] =
                self.mesh.launches(&self.field, self.field.view(&slabs.grid, &slab), isovalue, &measures);
            run(self.queue.as_mut(), [values, marking, colors, making].concat(), times)?;
            self.mesh.collect(&mut measures)?;
        }
        Ok(measures)
    }
}

fn present(atoms: &Option<Atoms>) -> Result<&Atoms> {
    atoms.as_ref().ok_or_else(|| Error::invalid("plan", "it has no atoms"))
}

impl SurfacePlan for GpuSurface {
    fn set_atoms(&mut self, gaussians: &Arc<Gaussians>) -> Result<()> {
        self.atoms = Some(Atoms::new(&self.gpu, gaussians, self.atoms.take())?);
        Ok(())
    }

    fn load(&mut self, positions: Positions<'_>, times: &mut Times) -> Result<Bounds> {
        self.delivery.load(present(&self.atoms)?, positions, self.queue.as_mut(), times)
    }

    fn available_memory(&self) -> Result<u64> {
        Ok(self.gpu.runtime().free_memory()?.saturating_add(self.field.bytes() + self.mesh.bytes()))
    }

    fn ample_memory(&self) -> u64 {
        AMPLE_MEMORY
    }

    fn density(
        &mut self,
        positions: Positions<'_>,
        slabs: &Slabs,
        into: &mut Density,
        times: &mut Times,
    ) -> Result<()> {
        let gamut = present(&self.atoms)?.gamut();
        self.make_room(slabs, gamut.is_some())?;
        for (index, planes) in slabs.for_density().enumerate() {
            let slab = Slab { levels: 0..0, planes };
            let launches = self.fill(Source::Atoms(positions), slabs, &slab, index == 0 && slabs.needs_sort())?;
            run(self.queue.as_mut(), launches.concat(), times)?;
            self.field.download(slab.planes.start - slabs.start()..slab.planes.end - slabs.start(), gamut, into)?;
        }
        Ok(())
    }

    fn mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, times: &mut Times) -> Result<Measures> {
        let paint = match source {
            Source::Atoms(_) => present(&self.atoms)?.gamut().map(|gamut| Paint { gamut, is_weighted: true }),
            Source::Samples(_, colors) => colors.map(|_| Paint { gamut: Gamut::FULL, is_weighted: false }),
        };
        self.make_room(slabs, paint.is_some())?;
        self.mesh.set_paint(paint);
        let measures = self.pass(source, slabs, isovalue, true, times)?;
        if self.mesh.holds(&measures) {
            return Ok(measures);
        }
        // Making the mesh again, unlike copying it, needs no room for two.
        self.mesh.grow(&measures)?;
        self.pass(source, slabs, isovalue, false, times)
    }

    fn download(&self, into: &mut TriangleMesh) -> Result<()> {
        self.mesh.download(into)
    }

    fn addresses(&self) -> MeshAddresses {
        self.mesh.addresses()
    }
}
