//! One density or mesh, made in slabs on several devices and joined on the host.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use molkern_core::bounds::Bounds;
use molkern_core::surface::{Gaussians, Measures, Part, Positions, Slabs, Source, SurfacePlan, Times};
use molkern_cpu::filled;
use rayon::prelude::*;

use super::turns::take_turns;
use crate::mesher::{download, room_for};
use crate::{Density, Device, Error, MeshAddresses, Result, TriangleMesh};

/// A first turn is this share of the levels, or three of them: each turn computes three planes that others do too.
const FIRST_TURN: usize = 128;
const LEAST_LEVELS: usize = 3;

pub struct SharedSurface {
    plans: Vec<Box<dyn SurfacePlan>>,
    least_points: f64,
    /// The last mesh, which is on the host however it was made, so that its addresses always mean the same.
    mesh: TriangleMesh,
}

impl SharedSurface {
    /// The points from which a grid is shared, on the CPU and on a GPU.
    pub const THRESHOLDS: [f64; 2] = [2.5e5, 3e7];

    pub fn new(devices: &[Device], least_points: f64) -> Result<Self> {
        let plans = devices.iter().map(|device| device.backend.plan_surface()).collect::<Result<_>>()?;
        Ok(Self { plans, least_points, mesh: TriangleMesh::default() })
    }

    /// Has `work` make each part of `count` levels or planes. Stages take as long as they do on all devices together.
    fn share<T: Send>(
        &mut self,
        positions: Option<Positions<'_>>,
        (slabs, count): (&Slabs, usize),
        times: &mut Times,
        work: impl Fn(&mut dyn SurfacePlan, &Slabs, &mut Times) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let own_times = || times.as_ref().map(|_| Vec::new());
        let mut workers: Vec<_> =
            self.plans.iter_mut().enumerate().map(|(place, plan)| (place, plan, own_times())).collect();
        let least = LEAST_LEVELS.max(count / FIRST_TURN);
        let parts = take_turns(&mut workers, 0..count, least, |(place, plan, times), turn, follows_another| {
            if let Some(positions) = positions.filter(|_| *place > 0 && !follows_another) {
                plan.load(positions, times)?;
            }
            let Range { start, end } = turn;
            let (thickness, part) = (slabs.thickness.min(end - start), Some(Part { start, end, follows_another }));
            work(plan.as_mut(), &Slabs { thickness, part, ..*slabs }, times)
        });
        let spent = workers.into_iter().flat_map(|(_, _, times)| times).flatten();
        times.iter_mut().zip([spent]).for_each(|(times, spent)| times.extend(spent));
        parts
    }
}

/// Each part numbers its vertices from zero. Parts are dropped as they are copied.
fn join(parts: Vec<TriangleMesh>, measures: &Measures) -> Result<TriangleMesh> {
    let mut whole = room_for(measures, parts.iter().any(|part| part.colors.is_some()))?;
    let (mut vertex, mut triangle) = (0, 0);
    for part in parts {
        copy_mesh(&part, &mut whole, vertex, triangle);
        (vertex, triangle) = (vertex + part.vertices.len(), triangle + part.triangles.len());
    }
    Ok(whole)
}

/// Copies a part into a mesh that has this many vertices and triangles before it.
fn copy_mesh(part: &TriangleMesh, into: &mut TriangleMesh, vertex: usize, triangle: usize) {
    let vertices = vertex..vertex + part.vertices.len();
    into.vertices[vertices.clone()].copy_from_slice(&part.vertices);
    into.normals[vertices.clone()].copy_from_slice(&part.normals);
    into.colors.iter_mut().zip(&part.colors).for_each(|(colors, own)| colors[vertices.clone()].copy_from_slice(own));
    let triangles = into.triangles[triangle..].par_iter_mut().zip(&part.triangles);
    triangles.for_each(|(corners, own)| *corners = own.map(|corner| corner + vertex as u32));
}

impl SurfacePlan for SharedSurface {
    fn set_atoms(&mut self, atoms: &Arc<Gaussians>) -> Result<()> {
        self.plans.iter_mut().try_for_each(|plan| plan.set_atoms(atoms))
    }

    /// The other devices load at their first turn.
    fn load(&mut self, positions: Positions<'_>, times: &mut Times) -> Result<Bounds> {
        if matches!(positions, Positions::Frame(_)) {
            return Err(Error::invalid("frame", "it lies on one device, but the surface is shared between several"));
        }
        self.plans[0].load(positions, times)
    }

    fn available_memory(&self) -> Result<u64> {
        self.plans.iter().try_fold(u64::MAX, |least, plan| Ok(least.min(plan.available_memory()?)))
    }

    fn ample_memory(&self) -> u64 {
        self.plans.iter().map(|plan| plan.ample_memory()).fold(u64::MAX, u64::min)
    }

    fn density(
        &mut self,
        positions: Positions<'_>,
        slabs: &Slabs,
        into: &mut Density,
        times: &mut Times,
    ) -> Result<()> {
        const WHAT: &str = "a part of the density";
        if (slabs.grid.points() as f64) < self.least_points {
            return self.plans[0].density(positions, slabs, into, times);
        }
        let ([columns, rows, planes], is_colored, whole) =
            (slabs.grid.shape(), into.colors.is_some(), Mutex::new(into));
        let make = |plan: &mut dyn SurfacePlan, slabs: &Slabs, times: &mut Times| {
            // One slab at a time, so that the host needs little beside the result.
            for (index, planes) in slabs.for_density().enumerate() {
                let points = planes.start * rows * columns..planes.end * rows * columns;
                let colors = is_colored.then(|| filled(points.len(), [0; 3], WHAT)).transpose()?;
                let mut own = Density::new(slabs.grid, filled(points.len(), 0.0, WHAT)?, colors, None);
                let part =
                    Part { start: planes.start, end: planes.end, follows_another: index > 0 || !slabs.needs_sort() };
                plan.density(positions, &Slabs { part: Some(part), ..*slabs }, &mut own, times)?;
                let mut whole = whole.lock().unwrap_or_else(PoisonError::into_inner);
                whole.values[points.clone()].copy_from_slice(&own.values);
                whole
                    .colors
                    .iter_mut()
                    .zip(&own.colors)
                    .for_each(|(all, own)| all[points.clone()].copy_from_slice(own));
            }
            Ok(())
        };
        self.share(Some(positions), (slabs, planes), times, make).map(drop)
    }

    fn mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, times: &mut Times) -> Result<Measures> {
        self.mesh = TriangleMesh::default();
        if (slabs.grid.points() as f64) < self.least_points {
            let measures = self.plans[0].mesh(source, slabs, isovalue, times)?;
            self.mesh = download(self.plans[0].as_ref(), &measures)?;
            return Ok(measures);
        }
        let positions = if let Source::Atoms(positions) = source { Some(positions) } else { None };
        let parts = self.share(positions, (slabs, slabs.grid.shape()[2] + 1), times, |plan, slabs, times| {
            let measures = plan.mesh(source, slabs, isovalue, times)?;
            Ok((measures, download(plan, &measures)?))
        })?;
        let mut measures = Measures::default();
        parts.iter().for_each(|(own, _)| measures += *own);
        measures.check_size()?;
        self.mesh = join(parts.into_iter().map(|(_, part)| part).collect(), &measures)?;
        Ok(measures)
    }

    fn download(&self, into: &mut TriangleMesh) -> Result<()> {
        copy_mesh(&self.mesh, into, 0, 0);
        Ok(())
    }

    fn addresses(&self) -> MeshAddresses {
        MeshAddresses::of(&self.mesh)
    }
}
