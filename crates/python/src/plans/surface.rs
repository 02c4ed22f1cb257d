//! Gaussian densities and their surfaces.

use molkern::{Grid, MeshAddresses, SurfaceSettings};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{precision_of, rows_of, rows_to_numpy, values_of};
use crate::arrays::{Array, Delivery, Element, Order, Source};
use crate::device::Device;
use crate::engine::Planned;
use crate::errors::Result;

/// The attributes of `molkern.Grid`.
#[derive(FromPyObject)]
struct GivenGrid {
    origin: [f64; 3],
    spacing: f64,
    shape: [usize; 3],
}

/// Those of `molkern.SurfaceSettings`.
#[derive(FromPyObject)]
struct GivenSettings {
    radius_scale: f64,
    isovalue: f64,
    spacing: f64,
    grid: Option<GivenGrid>,
    gaussian_cutoff: Option<f64>,
    precision: String,
}

impl GivenSettings {
    fn build(&self) -> Result<SurfaceSettings> {
        let settings = SurfaceSettings::new().radius_scale(self.radius_scale).isovalue(self.isovalue);
        let settings = settings.spacing(self.spacing).precision(precision_of(&self.precision)?);
        let grid = self.grid.as_ref().map(|grid| Grid::new(grid.origin, grid.spacing, grid.shape)).transpose()?;
        let settings = grid.into_iter().fold(settings, SurfaceSettings::grid);
        Ok(self.gaussian_cutoff.into_iter().fold(settings, SurfaceSettings::gaussian_cutoff))
    }
}

struct State {
    delivery: Delivery,
    surface: molkern::Surface,
}

#[pyclass(frozen, module = "molkern._native")]
pub struct Surface(Planned<State>);

#[pymethods]
impl Surface {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        radii: PyReadonlyArray1<'_, f64>,
        colors: Option<PyReadonlyArray2<'_, u8>>,
        settings: GivenSettings,
    ) -> Result<Self> {
        let (radii, colors) = (values_of(&radii), colors.as_ref().map(rows_of));
        let plan = |device: &Device| {
            let mut surface = device.inner.plan_surface(&radii, &settings.build()?)?;
            surface.set_colors(colors.as_deref())?;
            Ok(State { delivery: Delivery::new(device), surface })
        };
        Planned::new(py, device, plan).map(Self)
    }

    fn set_memory_limit(&self, bytes: Option<u64>) -> Result<()> {
        self.0.lock().map(|mut state| state.surface.set_memory_limit(bytes))
    }

    /// Returns the area, the volume and the numerics version.
    ///
    /// `allocate` takes the counts of vertices and triangles. It returns arrays for the vertices, the normals, the
    /// triangles and any colours.
    fn compute(
        &self,
        positions: &Bound<'_, PyAny>,
        stream: Option<usize>,
        allocate: Option<&Bound<'_, PyAny>>,
    ) -> Result<(f64, f64, Option<u32>)> {
        let (py, positions, order) = (positions.py(), Array::vectors("positions", positions)?, Order::new(stream));
        let (engine, state) = (&self.0.engine, &mut *self.0.lock()?);
        engine.check_reach(&positions)?;
        let must_download = allocate.is_some() && positions.place != engine.device.place;
        let (measures, (vertices, triangles), at, downloaded) = engine.run(py, || {
            state.delivery.wait()?;
            let mesh = match positions.is_on_host() {
                true => state.surface.compute(&*positions.rows()?)?,
                false => state.surface.compute_on_device(positions.readable_on_device()?, order.stream)?,
            };
            let (measures, counts) =
                ((mesh.area(), mesh.volume(), mesh.numerics_version()), (mesh.vertex_count(), mesh.triangle_count()));
            Ok((measures, counts, mesh.addresses(), must_download.then(|| mesh.download()).transpose()?))
        })?;

        let Some(allocate) = allocate else { return Ok(measures) };
        let at = downloaded.as_ref().map_or(at, MeshAddresses::of);
        let [points, normals] =
            [at.vertices, at.normals].map(|address| Source::values(address, Element::F32, 3 * vertices));
        let colors = at.colors.map(|address| Source::values(address, Element::U8, 3 * vertices));
        let sources = [points, normals, Source::indices(at.triangles, 1, 3 * triangles)].into_iter().chain(colors);
        let arrays: Vec<Bound<'_, PyAny>> = allocate.call1((vertices, triangles))?.extract()?;
        let load = |(source, array)| Ok((source, Array::new("a mesh", array)?));
        let loads = sources.zip(&arrays).map(load).collect::<Result<Vec<_>>>()?;
        match positions.is_on_host() {
            true => Delivery::send_on_host(py, engine, &loads)?,
            false => engine.run(py, || state.delivery.send(&loads, order))?,
        }
        Ok(measures)
    }

    /// The grid's origin, spacing and shape; the values and any colours in its order; and the numerics version.
    fn density<'py>(&self, positions: &Bound<'py, PyAny>, stream: Option<usize>) -> Result<Bound<'py, PyTuple>> {
        let (py, positions, engine) = (positions.py(), Array::vectors("positions", positions)?, &self.0.engine);
        engine.check_reach(&positions)?;
        let density = self.0.run(py, |State { delivery, surface }| {
            delivery.wait()?;
            Ok(match positions.is_on_host() {
                true => surface.density(&*positions.rows()?)?,
                false => surface.density_on_device(positions.readable_on_device()?, Order::new(stream).stream)?,
            })
        })?;
        let grid = (density.grid.origin(), density.grid.spacing(), density.grid.shape());
        let colors = density.colors.map(|colors| rows_to_numpy(py, colors)).transpose()?;
        Ok((grid, PyArray1::from_vec(py, density.values), colors, density.numerics_version).into_pyobject(py)?)
    }
}
