//! What a surface is made from, and whether a result is true to it.

use std::sync::Arc;

use molkern::{Density, Device, Grid, Isosurface, Precision, Result, Surface, SurfaceSettings};
use molkern_core::vector::Vector;
use molkern_cpu::reference::Reference;

use super::Meshed;
use crate::oracle::{Samples, compare_density};

/// The scalar reference as a device.
pub fn reference() -> Device {
    Device::from_backend(crate::REFERENCE, Arc::new(Reference))
}

/// Atoms, and the settings of their surface.
#[derive(Debug, Clone)]
pub struct Scene {
    /// In Å.
    pub positions: Vec<Vector>,
    /// In Å.
    pub radii: Vec<f64>,
    /// One for each atom.
    pub colors: Option<Vec<[u8; 3]>>,
    /// All but the precision.
    pub settings: SurfaceSettings,
}

impl Scene {
    /// A plan with the radii and the colours.
    pub fn plan(&self, device: &Device, precision: Precision) -> Result<Surface> {
        let mut surface = device.plan_surface(&self.radii, &self.settings.precision(precision))?;
        surface.set_colors(self.colors.as_deref())?;
        Ok(surface)
    }

    /// The density, from a plan for these atoms.
    pub fn density(&self, surface: &mut Surface) -> Result<Density> {
        surface.density(&self.positions)
    }

    /// The mesh, from a plan for these atoms.
    pub fn mesh(&self, surface: &mut Surface) -> Result<Meshed> {
        Meshed::of(surface.compute(&self.positions)?)
    }

    /// Holds a density to the oracle. Returns the largest share of the allowed error that a point uses.
    pub fn check_density(&self, density: &Density, precision: Precision) -> Result<f64, String> {
        let settings = self.settings.precision(precision).resolve().map_err(|error| error.to_string())?;
        compare_density(density, &self.positions, &self.radii, self.colors.as_deref(), &settings)
    }

    /// Holds a mesh to the density that it came from: by the oracle, and bit for bit by the reference's marching cubes.
    pub fn check_mesh(&self, got: &Meshed, density: &Density) -> Result<(), String> {
        let Density { grid, values, colors, .. } = density;
        let isovalue = self.settings.resolve().map_err(|error| error.to_string())?.isovalue;
        let field = Field { grid: *grid, values: values.clone(), colors: None, isovalue };
        let mut expected = field.mesh_on(&reference()).map_err(|error| error.to_string())?;
        expected.mesh.colors.clone_from(&got.mesh.colors);
        got.same_as(&expected)?;
        got.check(&Samples { colors: colors.as_deref(), is_density: true, ..field.samples() })
    }
}

/// A caller's own values.
#[derive(Debug, Clone)]
pub struct Field {
    /// The points.
    pub grid: Grid,
    /// One for each.
    pub values: Vec<f32>,
    /// One for each.
    pub colors: Option<Vec<[u8; 3]>>,
    /// Points above it are inside.
    pub isovalue: f64,
}

impl Field {
    /// The mesh, from any plan.
    pub fn mesh(&self, isosurface: &mut Isosurface) -> Result<Meshed> {
        Meshed::of(isosurface.extract(&self.grid, &self.values, self.colors.as_deref(), self.isovalue)?)
    }

    /// The mesh, from a fresh plan.
    pub fn mesh_on(&self, device: &Device) -> Result<Meshed> {
        self.mesh(&mut device.plan_isosurface()?)
    }

    /// As the oracle takes it.
    pub fn samples(&self) -> Samples<'_> {
        let (colors, isovalue) = (self.colors.as_deref(), self.isovalue as f32);
        Samples { grid: self.grid, values: &self.values, colors, is_density: false, isovalue }
    }
}
