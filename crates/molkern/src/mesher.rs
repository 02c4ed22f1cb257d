//! What [`Surface`](crate::Surface) and [`Isosurface`](crate::Isosurface) share: slabs, timing, and the mesh on the device.

use std::collections::BTreeMap;
use std::time::Duration;

use molkern_core::surface::{BYTES_PER_VERTEX, Demand, Measures, Slabs, Source, SurfacePlan, Times};
use molkern_cpu::{check_room, filled, free_bytes};

use crate::{Device, Error, Grid, MeshAddresses, NUMERICS_VERSION, Result, TriangleMesh};

pub(crate) struct Mesher {
    pub plan: Box<dyn SurfacePlan>,
    pub limit: Option<u64>,
    /// Overrides the slabs' thickness.
    pub thickness: Option<usize>,
    pub times: Times,
    /// The device's answer when it was last asked for its memory.
    available: u64,
}

impl Mesher {
    pub fn new(device: &Device) -> Result<Self> {
        device.backend.plan_surface().map(Self::of)
    }

    pub fn of(plan: Box<dyn SurfacePlan>) -> Self {
        Self { plan, limit: None, thickness: None, times: None, available: 0 }
    }

    pub fn cut(&mut self, demand: &Demand) -> Result<Slabs> {
        // Asking is slow, so a grid that takes a small share of the last answer goes by that.
        if 16.0 * demand.whole() > self.available as f64 {
            self.available = self.plan.available_memory()?;
        }
        let host = if demand.bytes_per_point > 0 { free_bytes() } else { None };
        let [limit, host] = [self.limit, host].map(|bytes| bytes.unwrap_or(u64::MAX));
        let slabs = demand.cut(self.plan.ample_memory(), limit, self.available, host)?;
        let most = slabs.grid.shape()[2] + 1;
        Ok(Slabs { thickness: self.thickness.unwrap_or(slabs.thickness).clamp(1, most), ..slabs })
    }

    /// Runs `work`, and if memory ran out, makes sure that the next cut goes by what is left now.
    pub fn run<T>(&mut self, work: impl FnOnce(&mut dyn SurfacePlan, &mut Times) -> Result<T>) -> Result<T> {
        work(self.plan.as_mut(), &mut self.times).inspect_err(|error| {
            if matches!(error, Error::OutOfMemory { .. }) {
                self.available = 0;
            }
        })
    }

    pub fn mesh(&mut self, source: Source<'_>, slabs: Slabs, isovalue: f64, is_exact: bool) -> Result<DeviceMesh<'_>> {
        let measures = self.run(|plan, times| plan.mesh(source, &slabs, isovalue as f32, times))?;
        Ok(DeviceMesh { plan: self.plan.as_ref(), measures, slabs, is_exact })
    }

    pub fn restart_timing(&mut self) {
        self.times.iter_mut().for_each(Vec::clear);
    }

    pub fn timings(&self) -> Vec<(&'static str, Duration)> {
        let mut micros = BTreeMap::new();
        self.times.iter().flatten().for_each(|&(stage, time)| *micros.entry(stage).or_insert(0.0) += time.max(0.0));
        micros.into_iter().map(|(stage, micros)| (stage.name(), Duration::from_secs_f64(1e-6 * micros))).collect()
    }
}

/// A finished mesh in its device's memory, which the plan's next call reuses.
pub struct DeviceMesh<'a> {
    plan: &'a dyn SurfacePlan,
    measures: Measures,
    slabs: Slabs,
    is_exact: bool,
}

impl DeviceMesh<'_> {
    /// The number of vertices. It is zero if no point of the grid is above the isovalue.
    pub fn vertex_count(&self) -> usize {
        self.measures.vertices as usize
    }

    /// The number of triangles.
    pub fn triangle_count(&self) -> usize {
        self.measures.triangles as usize
    }

    /// In Å², with the walls of cavities.
    pub fn area(&self) -> f64 {
        self.measures.area(&self.slabs.grid)
    }

    /// In Å³, without cavities.
    pub fn volume(&self) -> f64 {
        self.measures.volume(&self.slabs.grid)
    }

    /// The grid that it came from.
    pub fn grid(&self) -> Grid {
        self.slabs.grid
    }

    /// The number of slabs that the grid went through in. The mesh does not depend on it.
    #[doc(hidden)]
    pub fn slabs(&self) -> usize {
        self.slabs.for_mesh().len()
    }

    /// [`NUMERICS_VERSION`] if every backend gives these bits.
    pub fn numerics_version(&self) -> Option<u32> {
        self.is_exact.then_some(NUMERICS_VERSION)
    }

    /// Where its arrays lie, for a renderer or another library on the same device. For the CPU, and for a
    /// [shared](crate::Surface::shared) surface, they are host addresses.
    pub fn addresses(&self) -> MeshAddresses {
        self.plan.addresses()
    }

    /// Copies it to the host.
    pub fn download(&self) -> Result<TriangleMesh> {
        download(self.plan, &self.measures)
    }
}

/// Copies a plan's last mesh, which has these measures.
pub(crate) fn download(plan: &dyn SurfacePlan, measures: &Measures) -> Result<TriangleMesh> {
    let mut mesh = room_for(measures, plan.addresses().colors.is_some())?;
    plan.download(&mut mesh)?;
    Ok(mesh)
}

pub(crate) fn room_for(measures: &Measures, is_colored: bool) -> Result<TriangleMesh> {
    const WHAT: &str = "a copy of the mesh";
    check_room(measures.vertices * BYTES_PER_VERTEX, WHAT)?;
    let (mut mesh, vertices) = (TriangleMesh::default(), measures.vertices as usize);
    mesh.vertices = filled(vertices, [0.0; 3], WHAT)?;
    mesh.normals = filled(vertices, [0.0; 3], WHAT)?;
    mesh.colors = is_colored.then(|| filled(vertices, [0; 3], WHAT)).transpose()?;
    mesh.triangles = filled(measures.triangles as usize, [0; 3], WHAT)?;
    Ok(mesh)
}
