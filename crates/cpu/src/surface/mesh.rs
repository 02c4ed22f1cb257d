//! The arrays of a mesh, which grow slab by slab.

use molkern_core::Result;
use molkern_core::surface::{Measures, MeshAddresses, TriangleMesh};
use rayon::prelude::*;

use super::triangles::TriangleQueue;
use super::vertices::{EdgeQueue, Scene, Vertices};
use crate::host::Scratch;
use crate::memory::{grow, held};
use crate::simd::{Level, dispatch};

#[derive(Default)]
pub struct Mesh {
    pub measures: Measures,
    is_colored: bool,
    /// They stay as long as they have ever been, so that no frame has to clear them.
    arrays: TriangleMesh,
    colors: Vec<[u8; 3]>,
    /// How far along its edge each vertex of the slab, and of the level after it, lies.
    steps: Vec<u16>,
    queues: Scratch<(EdgeQueue, TriangleQueue)>,
}

/// Splits off the first `count` elements, or as many as there are.
fn take<'a, T>(rest: &mut &'a mut [T], count: u32) -> &'a mut [T] {
    rest.split_off_mut(..rest.len().min(count as usize)).unwrap_or_default()
}

impl Mesh {
    pub fn clear(&mut self, is_colored: bool) {
        (self.measures, self.is_colored) = (Measures::default(), is_colored);
    }

    /// Adds a slab, given what `Masks::count` returned.
    pub fn extend(&mut self, simd: Level, scene: &Scene<'_>, counts: Measures, next_level: usize) -> Result<()> {
        const WHAT: &str = "the mesh";
        let vertices = self.measures.vertices as usize..(self.measures.vertices + counts.vertices) as usize;
        let triangles = self.measures.triangles as usize..(self.measures.triangles + counts.triangles) as usize;
        let colored = if self.is_colored { vertices.clone() } else { 0..0 };
        grow(&mut self.arrays.vertices, vertices.end, WHAT)?;
        grow(&mut self.arrays.normals, vertices.end, WHAT)?;
        grow(&mut self.arrays.triangles, triangles.end, WHAT)?;
        grow(&mut self.colors, colored.end, WHAT)?;
        grow(&mut self.steps, vertices.len() + next_level, WHAT)?;

        self.queues.prepare();
        let (own, next) = scene.masks.parts();
        let mut rest = Vertices {
            steps: &mut self.steps,
            positions: &mut self.arrays.vertices[vertices.clone()],
            normals: &mut self.arrays.normals[vertices],
            colors: &mut self.colors[colored],
        };
        let parts = own.iter().chain(next).enumerate().filter(|(_, part)| part.vertices > 0);
        let shares = parts.map(|(index, part)| {
            let (steps, colors) = (take(&mut rest.steps, part.vertices), take(&mut rest.colors, part.vertices));
            let (positions, normals) =
                (take(&mut rest.positions, part.vertices), take(&mut rest.normals, part.vertices));
            (index, part, Vertices { steps, positions, normals, colors })
        });
        shares.collect::<Vec<_>>().into_par_iter().for_each(|(index, part, mut out)| {
            dispatch!(simd, |_| self.queues.local().0.make(scene, index, part, &mut out));
        });

        let mut rest = &mut self.arrays.triangles[triangles];
        let parts = own.iter().enumerate().filter(|(_, part)| part.triangles > 0);
        let shares: Vec<_> = parts.map(|(index, part)| (index, part, take(&mut rest, part.triangles))).collect();
        let measures = shares.into_par_iter().map(|(index, part, out)| {
            dispatch!(simd, |_| self.queues.local().1.make(scene.masks, index, part, &self.steps, out))
        });
        self.measures += measures.reduce(Measures::default, |mut sum, other| {
            sum += other;
            sum
        });
        self.measures += counts;
        Ok(())
    }

    pub fn copy_to(&self, into: &mut TriangleMesh) {
        fn copy<T: Copy>(to: &mut [T], from: &[T]) {
            to.copy_from_slice(&from[..to.len()]);
        }
        copy(&mut into.vertices, &self.arrays.vertices);
        copy(&mut into.normals, &self.arrays.normals);
        copy(&mut into.triangles, &self.arrays.triangles);
        copy(into.colors.as_deref_mut().unwrap_or_default(), &self.colors);
    }

    pub fn addresses(&self) -> MeshAddresses {
        let mut addresses = MeshAddresses::of(&self.arrays);
        addresses.colors = self.is_colored.then(|| self.colors.as_ptr().expose_provenance() as u64);
        addresses
    }

    pub fn bytes(&self) -> usize {
        let TriangleMesh { vertices, normals, triangles, .. } = &self.arrays;
        let queues = self.queues.bytes(size_of_val);
        queues + held(vertices) + held(normals) + held(triangles) + held(&self.colors) + held(&self.steps)
    }
}
