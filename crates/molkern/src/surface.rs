//! Gaussian densities and their surfaces.

use std::sync::Arc;
use std::time::Duration;

use molkern_core::surface::colors::Palette;
use molkern_core::surface::{Demand, Extent, Gaussians, Positions, Source};
use molkern_cpu::filled;

use crate::mesher::Mesher;
use crate::sharing::{self, SharedSurface};
use crate::{
    Density, Device, DeviceFrame, DeviceMesh, DeviceVectors, Error, NUMERICS_VERSION, Precision,
    ResolvedSurfaceSettings, Result, Stream, SurfaceSettings, Vectors,
};

/// A grid of more points may take minutes, so its mesh is first estimated on a coarser one.
const LONG_RUN_POINTS: f64 = 1e9;
/// The mean scaled radius on that coarser grid, in spacings.
const COARSE_WIDTH: f64 = 2.0;
const SAMPLED_ATOMS: usize = 4096;

/// The Gaussian density of a set of atoms, and its surface, for one frame after another.
///
/// ```
/// use molkern::{Device, SurfaceSettings};
///
/// let mut surface = Device::auto().plan_surface(&[1.7, 1.52], &SurfaceSettings::new().spacing(0.25))?;
/// surface.set_colors(Some(&[[128, 128, 128], [255, 0, 0]]))?;
/// let on_device = surface.compute(&[[0.0; 3], [1.13, 0.0, 0.0]])?;
/// assert!((on_device.volume() - 80.3).abs() < 0.5);
/// let mesh = on_device.download()?;
/// assert_eq!(mesh.triangles.len(), 2 * mesh.vertices.len() - 4);
/// # Ok::<(), molkern::Error>(())
/// ```
///
/// Atoms count where they are given: a periodic cell adds no images, and wraps nothing.
pub struct Surface {
    device: Device,
    mesher: Mesher,
    settings: ResolvedSurfaceSettings,
    atoms: Arc<Gaussians>,
    /// Whether the backend has `atoms`.
    is_current: bool,
    /// For positions in the caller's device memory. A call holds it while it changes the rest of the plan.
    own_frame: Option<Arc<DeviceFrame>>,
}

impl Surface {
    pub(crate) fn new(device: &Device, radii: &[f64], settings: &SurfaceSettings) -> Result<Self> {
        Self::with(device, Mesher::new(device)?, radii, settings)
    }

    /// As [`Device::plan_surface`], but each large grid is cut into slabs, which the devices take as they come free.
    ///
    /// The results have the bits of one device's. Slabs must agree where they meet, so devices that are not alike work
    /// in [`Precision::Exact`] whatever the settings say.
    pub fn shared(devices: &[Device], radii: &[f64], settings: &SurfaceSettings) -> Result<Self> {
        Self::shared_from(devices, radii, settings, sharing::threshold(devices, SharedSurface::THRESHOLDS))
    }

    /// Lets tests share small grids.
    #[doc(hidden)]
    pub fn shared_from(
        devices: &[Device],
        radii: &[f64],
        settings: &SurfaceSettings,
        least_points: f64,
    ) -> Result<Self> {
        let first = sharing::first_of(devices)?;
        if devices.len() == 1 {
            return Self::new(first, radii, settings);
        }
        let are_alike = devices.iter().all(|device| device.description() == first.description());
        let settings = if are_alike { *settings } else { settings.precision(Precision::Exact) };
        Self::with(first, Mesher::of(Box::new(SharedSurface::new(devices, least_points)?)), radii, &settings)
    }

    fn with(device: &Device, mesher: Mesher, radii: &[f64], settings: &SurfaceSettings) -> Result<Self> {
        let settings = settings.resolve()?;
        let atoms = Arc::new(Gaussians::new(radii, &settings)?);
        let mut surface = Self { device: device.clone(), mesher, settings, atoms, is_current: false, own_frame: None };
        surface.send_atoms()?;
        Ok(surface)
    }

    /// Every setting in use.
    pub fn settings(&self) -> &ResolvedSurfaceSettings {
        &self.settings
    }

    /// Replaces the atoms by any number of others, with these radii in Å and no colours.
    pub fn set_radii(&mut self, radii: &[f64]) -> Result<()> {
        (self.atoms, self.is_current) = (Arc::new(Gaussians::new(radii, &self.settings)?), false);
        Ok(())
    }

    /// Gives each atom a red, green and blue, or takes them away. A point's colour is their density-weighted mean.
    pub fn set_colors(&mut self, colors: Option<&[[u8; 3]]>) -> Result<()> {
        colors.map_or(Ok(()), |colors| Error::check_count("colours", self.atoms.widths.len(), colors.len()))?;
        (Arc::make_mut(&mut self.atoms).palette, self.is_current) = (colors.map(Palette::new), false);
        Ok(())
    }

    /// Limits the device memory of the grid, which then goes through in slabs. The atoms and the mesh come on top,
    /// and on the CPU up to 1.1 MB for each thread.
    ///
    /// Without a limit, a grid is still cut to suit the device.
    pub fn set_memory_limit(&mut self, bytes: Option<u64>) {
        self.mesher.limit = bytes;
    }

    /// Sets whether calls record their [`Self::timings`], which slows them a little.
    pub fn set_timed(&mut self, timed: bool) {
        self.mesher.times = timed.then(Vec::new);
    }

    /// The name and the time of each stage of the last call, if it was timed. The names may change between versions.
    pub fn timings(&self) -> Vec<(&'static str, Duration)> {
        self.mesher.timings()
    }

    /// Makes the surface of atoms at these positions, in Å, and leaves it on the device.
    pub fn compute(&mut self, positions: &(impl Vectors + ?Sized)) -> Result<DeviceMesh<'_>> {
        let positions = positions.rows_as_f64()?;
        self.mesh(Positions::Host(&positions), positions.len())
    }

    /// The same from memory of the device, once the work so far on `stream` is done.
    pub fn compute_on_device(&mut self, positions: DeviceVectors, stream: Stream) -> Result<DeviceMesh<'_>> {
        let frame = self.copy_to_own_frame(positions, stream)?;
        self.mesh(Positions::Frame(frame.store.as_ref()), frame.atoms)
    }

    /// The same for a frame that other plans share.
    pub fn compute_frame(&mut self, frame: &DeviceFrame) -> Result<DeviceMesh<'_>> {
        self.device.check_same(&frame.device)?;
        frame.geometry()?;
        self.mesh(Positions::Frame(frame.store.as_ref()), frame.atoms)
    }

    /// Computes the density of atoms at these positions, in Å, on the grid that their surface would use.
    pub fn density(&mut self, positions: &(impl Vectors + ?Sized)) -> Result<Density> {
        let rows = positions.rows_as_f64()?;
        self.sample(Positions::Host(&rows), rows.len())
    }

    /// The same from memory of the device, once the work so far on `stream` is done.
    pub fn density_on_device(&mut self, positions: DeviceVectors, stream: Stream) -> Result<Density> {
        let frame = self.copy_to_own_frame(positions, stream)?;
        self.sample(Positions::Frame(frame.store.as_ref()), frame.atoms)
    }

    fn copy_to_own_frame(&mut self, positions: DeviceVectors, stream: Stream) -> Result<Arc<DeviceFrame>> {
        let atoms = self.atoms.widths.len();
        let kept = self.own_frame.take().and_then(Arc::into_inner).filter(|frame| frame.atoms == atoms);
        let mut frame = kept.map_or_else(|| self.device.frame(atoms), Ok)?;
        frame.set_on_device(positions, None, stream)?;
        Ok(self.own_frame.insert(Arc::new(frame)).clone())
    }

    fn sample(&mut self, positions: Positions<'_>, count: usize) -> Result<Density> {
        let is_colored = self.atoms.palette.is_some();
        let bytes_per_point = size_of::<f32>() + if is_colored { size_of::<[u8; 3]>() } else { 0 };
        let demand = Demand { bytes_per_point, ..self.load(positions, count)? };
        let slabs = self.mesher.cut(&demand)?;
        let points = slabs.grid.points();
        let colors = is_colored.then(|| filled(points, [0; 3], "the density's colours")).transpose()?;
        let version = self.atoms.exact.then_some(NUMERICS_VERSION);
        let mut density = Density::new(slabs.grid, filled(points, 0.0, "the density")?, colors, version);
        self.mesher.run(|plan, times| plan.density(positions, &slabs, &mut density, times))?;
        Ok(density)
    }

    /// Lets tests choose the levels of a slab.
    #[doc(hidden)]
    pub fn set_slab_thickness(&mut self, levels: Option<usize>) {
        self.mesher.thickness = levels;
    }

    fn send_atoms(&mut self) -> Result<()> {
        if !self.is_current {
            self.mesher.run(|plan, _| plan.set_atoms(&self.atoms))?;
            self.is_current = true;
        }
        Ok(())
    }

    fn load(&mut self, positions: Positions<'_>, count: usize) -> Result<Demand> {
        self.mesher.restart_timing();
        Error::check_count("positions", self.atoms.widths.len(), count)?;
        self.send_atoms()?;
        let bounds = self.mesher.run(|plan, times| plan.load(positions, times))?;
        let ResolvedSurfaceSettings { grid, spacing, .. } = self.settings;
        let extent = grid.map_or(Extent::Around(bounds), Extent::Given);
        Ok(Demand { extent, spacing, channels: self.atoms.channels(), bytes_per_point: 0, vertices: 0.0 })
    }

    fn mesh(&mut self, positions: Positions<'_>, count: usize) -> Result<DeviceMesh<'_>> {
        let mut demand = self.load(positions, count)?;
        if demand.extent.points(demand.spacing) > LONG_RUN_POINTS {
            // Whatever keeps the coarse grid from running is reported for the real one.
            demand.vertices = self.estimate_vertices(positions, &demand).unwrap_or(0.0);
        }
        let slabs = self.mesher.cut(&demand)?;
        self.mesher.mesh(Source::Atoms(positions), slabs, self.settings.isovalue, self.atoms.exact)
    }

    /// Scales up the mesh of a coarser grid. Returns zero if the grid is hardly finer than the atoms.
    fn estimate_vertices(&self, positions: Positions<'_>, demand: &Demand) -> Result<f64> {
        let sample = self.atoms.widths.iter().step_by(self.atoms.widths.len() / SAMPLED_ATOMS + 1);
        let factor = sample.clone().map(|&width| f64::from(width)).sum::<f64>() / (sample.len() as f64 * COARSE_WIDTH);
        let coarse = Demand { spacing: demand.spacing * factor, channels: 1, ..*demand };
        if factor < 2.0 || factor.is_nan() || coarse.extent.points(coarse.spacing) > LONG_RUN_POINTS {
            return Ok(0.0);
        }
        let mut mesher = Mesher::new(&self.device)?;
        mesher.limit = self.mesher.limit;
        mesher.plan.set_atoms(&Arc::new(self.atoms.coarsened(factor)))?;
        mesher.plan.load(positions, &mut None)?;
        let slabs = mesher.cut(&coarse)?;
        let mesh = mesher.mesh(Source::Atoms(positions), slabs, self.settings.isovalue, false)?;
        Ok(mesh.vertex_count() as f64 * factor * factor)
    }
}
