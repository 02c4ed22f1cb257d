//! A surface plan with one fault, which shows only in `surf_auto`.

use std::sync::Arc;

use molkern_core::Result;
use molkern_core::bounds::Bounds;
use molkern_core::surface::{
    Density, Gaussians, Measures, MeshAddresses, Positions, Slabs, Source, SurfacePlan, Times, TriangleMesh,
};

const ATOMS: usize = 41;
/// The vertex, the triangle or the atom.
const VICTIM: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SurfaceFault {
    DensityBit,
    NormalBit,
    /// A vertex has four steps of red too many or too few.
    VertexColor,
    /// An atom is too small by a part in 10⁴.
    WrongRadius,
    /// A triangle faces inward if there are several slabs.
    TurnedAtSeam,
}

pub struct PlantedSurface {
    inner: Box<dyn SurfacePlan>,
    fault: SurfaceFault,
    is_armed: bool,
    is_cut: bool,
}

impl PlantedSurface {
    pub fn new(inner: Box<dyn SurfacePlan>, fault: SurfaceFault) -> Self {
        Self { inner, fault, is_armed: false, is_cut: false }
    }

    fn has(&self, fault: SurfaceFault) -> bool {
        self.is_armed && self.fault == fault
    }
}

fn flip(value: &mut f32) {
    *value = f32::from_bits(value.to_bits() ^ 1);
}

impl SurfacePlan for PlantedSurface {
    fn set_atoms(&mut self, atoms: &Arc<Gaussians>) -> Result<()> {
        self.is_armed = atoms.widths.len() == ATOMS;
        let mut atoms = Gaussians::clone(atoms);
        if self.has(SurfaceFault::WrongRadius) {
            atoms.widths[VICTIM] *= 0.9999;
        }
        self.inner.set_atoms(&Arc::new(atoms))
    }

    fn load(&mut self, positions: Positions<'_>, times: &mut Times) -> Result<Bounds> {
        self.inner.load(positions, times)
    }

    fn available_memory(&self) -> Result<u64> {
        self.inner.available_memory()
    }

    fn ample_memory(&self) -> u64 {
        self.inner.ample_memory()
    }

    fn density(&mut self, atoms: Positions<'_>, slabs: &Slabs, into: &mut Density, times: &mut Times) -> Result<()> {
        self.inner.density(atoms, slabs, into, times)?;
        if self.has(SurfaceFault::DensityBit) {
            let [nx, ny, _] = slabs.grid.shape();
            flip(&mut into.values[(7 * ny + 8) * nx + 9]);
        }
        Ok(())
    }

    fn mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, times: &mut Times) -> Result<Measures> {
        self.is_cut = slabs.for_mesh().len() > 1;
        self.inner.mesh(source, slabs, isovalue, times)
    }

    fn download(&self, into: &mut TriangleMesh) -> Result<()> {
        self.inner.download(into)?;
        match self.is_armed.then_some(self.fault) {
            Some(SurfaceFault::NormalBit) => flip(&mut into.normals[VICTIM][1]),
            Some(SurfaceFault::VertexColor) => into.colors.as_mut().unwrap()[VICTIM][0] ^= 4,
            Some(SurfaceFault::TurnedAtSeam) if self.is_cut => into.triangles[VICTIM].reverse(),
            _ => {}
        }
        Ok(())
    }

    fn addresses(&self) -> MeshAddresses {
        self.inner.addresses()
    }
}
