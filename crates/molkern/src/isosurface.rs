//! Marching cubes on the caller's values.

use std::time::Duration;

use molkern_core::surface::vertices::MAX_SAMPLE;
use molkern_core::surface::{Demand, Extent, Source};

use crate::mesher::Mesher;
use crate::{Device, DeviceMesh, Error, Grid, Result};

/// Extracts closed meshes from values on a grid. They have the same bits on every backend.
///
/// ```
/// use molkern::{Device, Grid};
///
/// let grid = Grid::new([0.0; 3], 2.0, [3, 3, 3])?;
/// let mut values = [0.0; 27];
/// values[13] = 1.0;
/// let mut isosurface = Device::auto().plan_isosurface()?;
/// let octahedron = isosurface.extract(&grid, &values, None, 0.5)?;
/// assert_eq!((octahedron.vertex_count(), octahedron.triangle_count()), (6, 8));
/// assert!((octahedron.volume() - 4.0 / 3.0).abs() < 1e-12);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct Isosurface {
    mesher: Mesher,
}

impl Isosurface {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Ok(Self { mesher: Mesher::new(device)? })
    }

    /// Makes the mesh around the points whose values are above `isovalue`. It is capped where it reaches the grid's faces.
    ///
    /// Values and colours are in the grid's order. Values and the isovalue may have either sign, up to 1e30 in size.
    pub fn extract(
        &mut self,
        grid: &Grid,
        values: &[f32],
        colors: Option<&[[u8; 3]]>,
        isovalue: f64,
    ) -> Result<DeviceMesh<'_>> {
        self.mesher.restart_timing();
        check_samples(grid, values, colors, isovalue)?;
        let (extent, channels) = (Extent::Given(*grid), if colors.is_some() { 4 } else { 1 });
        let demand = Demand { extent, spacing: grid.spacing(), channels, bytes_per_point: 0, vertices: 0.0 };
        let slabs = self.mesher.cut(&demand)?;
        self.mesher.mesh(Source::Samples(values, colors), slabs, isovalue, true)
    }

    /// As [`Surface::set_memory_limit`](crate::Surface::set_memory_limit).
    pub fn set_memory_limit(&mut self, bytes: Option<u64>) {
        self.mesher.limit = bytes;
    }

    /// As [`Surface::set_timed`](crate::Surface::set_timed).
    pub fn set_timed(&mut self, timed: bool) {
        self.mesher.times = timed.then(Vec::new);
    }

    /// As [`Surface::timings`](crate::Surface::timings).
    pub fn timings(&self) -> Vec<(&'static str, Duration)> {
        self.mesher.timings()
    }

    /// Lets tests choose the levels of a slab.
    #[doc(hidden)]
    pub fn set_slab_thickness(&mut self, levels: Option<usize>) {
        self.mesher.thickness = levels;
    }
}

fn check_samples(grid: &Grid, values: &[f32], colors: Option<&[[u8; 3]]>, isovalue: f64) -> Result<()> {
    let is_usable = |value: f32| value.abs() <= MAX_SAMPLE;
    let domain = || format!("but must be finite and within ±{MAX_SAMPLE:e}");
    if !is_usable(isovalue as f32) {
        return Err(Error::invalid("isovalue", format!("it is {isovalue:?}, {}", domain())));
    }
    for (name, found) in [("values", Some(values.len())), ("colours", colors.map(<[_]>::len))] {
        if let Some(found) = found.filter(|&found| found != grid.points()) {
            return Err(Error::invalid(name, format!("the grid has {} points, but there are {found}", grid.points())));
        }
    }
    // Without an early exit the common case vectorises.
    let are_usable = values.iter().fold(true, |good, &value| good & is_usable(value));
    match values.iter().take_while(|_| !are_usable).position(|&value| !is_usable(value)) {
        None => Ok(()),
        Some(at) => {
            let [nx, ny, _] = grid.shape();
            let point = (at % nx, at / nx % ny, at / (nx * ny));
            Err(Error::invalid("values", format!("that of point {point:?} is {:?}, {}", values[at], domain())))
        }
    }
}
