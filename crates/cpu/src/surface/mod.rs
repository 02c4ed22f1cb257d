//! Gaussian densities and isosurfaces. `docs/cpu.md` explains the method.

mod batch;
mod block;
mod masks;
mod mesh;
mod planes;
mod sort;
#[cfg(test)]
mod tests;
mod tiles;
mod tree;
mod triangles;
mod vertices;

use std::any::Any;
use std::sync::Arc;

use molkern_core::backend::{Stage, mixed_devices};
use molkern_core::bounds::Bounds;
use molkern_core::lattice::check_positions;
use molkern_core::surface::colors::Gamut;
use molkern_core::surface::{
    Density, Gaussians, Measures, MeshAddresses, Positions, Slabs, Source, SurfacePlan, Times, TriangleMesh,
};
use molkern_core::vector::Vector;
use molkern_core::{Error, Result};
use rayon::prelude::*;

use crate::frame::{COPY_CHUNK, Frame};
use crate::host::{Host, Scratch, stopwatch};
use crate::memory::{Account, free_bytes};
use crate::simd::dispatch;
use block::Block;
use masks::Masks;
use mesh::Mesh;
use planes::{Field, Filler, Planes};
use tree::Tree;
use vertices::{Paint, Scene};

/// The points of a block along each axis. Blocks start at multiples of these, wherever slabs do.
const BLOCK: [usize; 3] = [32, 32, 21];
/// A slab then has a block's depth even if its planes have 1,500² points. Thinner ones repeat work on the atoms.
const AMPLE_MEMORY: u64 = 256 << 20;

pub struct Surface {
    host: Arc<Host>,
    atoms: Option<Arc<Gaussians>>,
    tree: Tree,
    blocks: Scratch<Block>,
    density: Planes,
    colors: Planes,
    masks: Masks,
    mesh: Mesh,
    account: Account,
}

fn on_host(positions: Positions<'_>) -> Result<&[Vector]> {
    match positions {
        Positions::Host(positions) => Ok(positions),
        Positions::Frame(frame) => {
            Ok(&(frame as &dyn Any).downcast_ref::<Frame>().ok_or_else(mixed_devices)?.positions)
        }
    }
}

impl Surface {
    pub fn new(host: &Arc<Host>) -> Self {
        Self {
            host: host.clone(),
            atoms: None,
            tree: Tree::default(),
            blocks: Scratch::default(),
            density: Planes::default(),
            colors: Planes::default(),
            masks: Masks::default(),
            mesh: Mesh::default(),
            account: host.ledger.open(0),
        }
    }

    fn atoms(&self) -> Result<Arc<Gaussians>> {
        self.atoms.clone().ok_or_else(|| Error::invalid("plan", "it has no atoms"))
    }

    fn slab_bytes(&self) -> usize {
        self.density.bytes() + self.colors.bytes() + self.masks.bytes()
    }

    /// Runs `work` in the pool, and counts what is held afterwards, even if it failed.
    fn run<T: Send>(&mut self, slabs: &Slabs, work: impl FnOnce(&mut Self) -> T + Send) -> T {
        if self.slab_bytes() as u64 > slabs.budget {
            (self.density, self.colors, self.masks) = Default::default();
        }
        let result = self.host.clone().run(|| work(self));
        self.account.set(self.slab_bytes() + self.mesh.bytes() + self.tree.bytes() + self.blocks.bytes(Block::bytes));
        result
    }

    /// Sorts the atoms, and makes room for their sums.
    fn prepare(&mut self, positions: Positions<'_>, slabs: &Slabs) -> Result<Arc<Gaussians>> {
        let (atoms, shape) = (self.atoms()?, slabs.grid.shape());
        if slabs.needs_sort() {
            self.tree.build(&atoms, on_host(positions)?, &slabs.grid)?;
        }
        self.blocks.prepare();
        self.blocks.iter_mut().try_for_each(|block| block.reserve(atoms.palette.is_some()))?;
        self.colors.reset(shape, 3, if atoms.palette.is_some() { slabs.most_planes() } else { 0 })?;
        self.density.reset(shape, 1, slabs.most_planes())?;
        Ok(atoms)
    }

    fn make_density(
        &mut self,
        positions: Positions<'_>,
        slabs: &Slabs,
        into: &mut Density,
        times: &mut Times,
    ) -> Result<()> {
        let mut lap = stopwatch(times);
        let atoms = self.prepare(positions, slabs)?;
        lap(Stage::Sort);
        let (level, [columns, rows, _]) = (self.host.level, slabs.grid.shape());
        let filler = Filler::new(&self.host, &atoms, &self.tree, &self.blocks);
        for planes in slabs.for_density() {
            let points = (planes.start - slabs.start()) * rows * columns..(planes.end - slabs.start()) * rows * columns;
            self.density.fill(&filler, planes.clone())?;
            let (density, values) = (self.density.field(), into.values[points.clone()].par_chunks_mut(rows * columns));
            values.zip(planes.clone()).for_each(|(values, plane)| values.copy_from_slice(density.plane(plane)));
            lap(Stage::Density);
            if let (Some(palette), Some(colors)) = (&atoms.palette, &mut into.colors) {
                self.colors.fill(&Filler { palette: Some(palette), ..filler }, planes.clone())?;
                let sums = self.colors.field();
                colors[points].par_chunks_mut(rows * columns).zip(planes).for_each(|(colors, plane)| {
                    let (sums, weights) = (sums.plane(plane), density.plane(plane));
                    dispatch!(level, |_| take_means(palette.gamut, sums, weights, columns, colors));
                });
                lap(Stage::Colors);
            }
        }
        Ok(())
    }

    fn make_mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, times: &mut Times) -> Result<Measures> {
        let (level, grid, mut lap) = (self.host.level, slabs.grid, stopwatch(times));
        let (atoms, samples, sample_colors) = match source {
            Source::Atoms(positions) => (Some(self.prepare(positions, slabs)?), None, None),
            Source::Samples(values, colors) => (None, Some(Field::whole(grid.shape(), values)), colors),
        };
        atoms.iter().for_each(|_| lap(Stage::Sort));
        let filler = atoms.as_ref().map(|atoms| Filler::new(&self.host, atoms, &self.tree, &self.blocks));
        let palette = atoms.as_ref().and_then(|atoms| atoms.palette.as_ref());
        self.mesh.clear(palette.is_some() || sample_colors.is_some());
        self.masks.reset(grid.shape(), slabs.thickness.min(grid.shape()[2] + 1))?;
        let mut filled = 0;
        for slab in slabs.for_mesh() {
            self.host.check_interrupt()?;
            if let Some(filler) = &filler {
                let first = std::mem::replace(&mut filled, slab.planes.end).max(slab.planes.start);
                self.density.fill(filler, first..slab.planes.end)?;
                lap(Stage::Density);
            }
            let field = samples.unwrap_or_else(|| self.density.field());
            self.masks.classify(level, &field, slab.levels.clone(), isovalue);
            let (counts, next_level) = self.masks.count(level, self.mesh.measures.vertices)?;
            lap(Stage::Classify);
            let mut paint = sample_colors.map(Paint::Samples);
            if let (Some(filler), Some(palette)) = (filler, palette) {
                if counts.vertices > 0 {
                    let planes = slab.levels.start.saturating_sub(1)..slab.levels.end.min(grid.shape()[2]);
                    self.colors.fill(&Filler { palette: Some(palette), near: Some(&self.masks), ..filler }, planes)?;
                }
                paint = Some(Paint::Sums(self.colors.field(), palette.gamut));
                lap(Stage::Colors);
            }
            if counts.triangles > 0 {
                self.mesh.extend(
                    level,
                    &Scene { grid, field, paint, masks: &self.masks, isovalue },
                    counts,
                    next_level,
                )?;
            }
            lap(Stage::Mesh);
        }
        Ok(self.mesh.measures)
    }
}

/// The colours of one plane.
#[inline(always)]
fn take_means(gamut: Gamut, sums: &[f32], weights: &[f32], columns: usize, colors: &mut [[u8; 3]]) {
    for ((colors, weights), sums) in
        colors.chunks_mut(columns).zip(weights.chunks(columns)).zip(sums.chunks(3 * columns))
    {
        for x in 0..columns {
            colors[x] = gamut.mean([sums[x], sums[columns + x], sums[2 * columns + x]], weights[x]);
        }
    }
}

impl SurfacePlan for Surface {
    fn set_atoms(&mut self, atoms: &Arc<Gaussians>) -> Result<()> {
        self.atoms = Some(atoms.clone());
        Ok(())
    }

    fn load(&mut self, positions: Positions<'_>, times: &mut Times) -> Result<Bounds> {
        let (atoms, all, mut lap) = (self.atoms()?, on_host(positions)?, stopwatch(times));
        let bounds_of = |(chunk, part): (usize, &[Vector])| {
            let is_good = matches!(positions, Positions::Frame(_)) || check_positions(part).is_ok();
            is_good.then(|| atoms.padded_bounds(chunk * COPY_CHUNK, part))
        };
        let bounds = if all.len() <= COPY_CHUNK {
            bounds_of((0, all))
        } else {
            let chunks = all.par_chunks(COPY_CHUNK).enumerate().map(bounds_of);
            self.host.run(|| chunks.try_reduce(|| Bounds::EMPTY, |a, b| Some(a.union(b))))
        };
        lap(Stage::Sort);
        // Only a check of them all knows which bad atom is the first.
        bounds.map_or_else(|| check_positions(all).map(|()| Bounds::EMPTY), Ok)
    }

    fn available_memory(&self) -> Result<u64> {
        Ok(free_bytes().map_or(u64::MAX, |free| free + (self.slab_bytes() + self.mesh.bytes()) as u64))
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
        self.run(slabs, |plan| plan.make_density(positions, slabs, into, times))
    }

    fn mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, times: &mut Times) -> Result<Measures> {
        self.run(slabs, |plan| plan.make_mesh(source, slabs, isovalue, times))
    }

    fn download(&self, into: &mut TriangleMesh) -> Result<()> {
        self.mesh.copy_to(into);
        Ok(())
    }

    fn addresses(&self) -> MeshAddresses {
        self.mesh.addresses()
    }
}
