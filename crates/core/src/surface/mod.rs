//! Gaussian densities and isosurfaces. `docs/surface.md` gives the definitions and the method.
//!
//! Marching cubes works on the grid with a *border*: one more point on every side, which counts as outside. So every
//! mesh is closed. A *level* is a plane of constant z in that larger grid, and level l holds plane l − 1.
//!
//! A point owns the three edges that run up from it, and the cell whose least corner it is. Vertices are ordered by the
//! owning point, with x fastest, and then by axis. Triangles are ordered by the owning point and then as in `cases`.

mod cases;
pub mod colors;
pub mod gaussians;
mod grid;
mod measures;
mod results;
mod settings;
mod slabs;
pub mod vertices;

use std::sync::Arc;

pub use cases::{Case, Edge, cases};
pub use gaussians::Gaussians;
pub use grid::{Extent, Grid};
pub use measures::{BYTES_PER_VERTEX, Measures};
pub use results::{Density, MeshAddresses, TriangleMesh};
pub use settings::{ResolvedSurfaceSettings, SurfaceSettings};
pub use slabs::{Demand, Part, Slab, Slabs};

use crate::Result;
use crate::backend::{FrameStore, Stage};
use crate::bounds::Bounds;
use crate::vector::Vector;

/// Where a plan's atoms are. There is one position for each of its [`Gaussians`].
#[derive(Clone, Copy)]
pub enum Positions<'a> {
    /// On the host, and not yet checked.
    Host(&'a [Vector]),
    /// In a frame of the plan's device.
    Frame(&'a dyn FrameStore),
}

/// The field whose isosurface is wanted.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// The density of the atoms that were last loaded, with their colours.
    Atoms(Positions<'a>),
    /// The caller's values, which have been checked, and perhaps a colour for each.
    Samples(&'a [f32], Option<&'a [[u8; 3]]>),
}

/// Microseconds for each piece of work, in order, if they are wanted. A stage may repeat.
pub type Times = Option<Vec<(Stage, f64)>>;

/// Computes densities and isosurfaces, and keeps its memory from one to the next. It is usable after any error.
pub trait SurfacePlan: Send + Sync {
    /// Replaces the atoms. After a failure it is called again before any call that uses them.
    fn set_atoms(&mut self, atoms: &Arc<Gaussians>) -> Result<()>;
    /// Checks positions, naming the first bad atom, and returns their [`Gaussians::padded_bounds`]. The same positions
    /// come again with [`Self::density`] or [`Self::mesh`].
    fn load(&mut self, positions: Positions<'_>, times: &mut Times) -> Result<Bounds>;
    /// The bytes that slabs and the mesh could have, counting those that they hold now. It may be slow.
    fn available_memory(&self) -> Result<u64>;
    /// The bytes of a slab beyond which a thicker one gains nothing.
    fn ample_memory(&self) -> u64;
    /// Overwrites a density's values, and its colours if the atoms have any. The host has room for them.
    fn density(&mut self, positions: Positions<'_>, slabs: &Slabs, into: &mut Density, times: &mut Times)
    -> Result<()>;
    /// Makes the mesh around the points whose values are above `isovalue`, and keeps it.
    fn mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, times: &mut Times) -> Result<Measures>;
    /// Overwrites the arrays of `into`, which have the right lengths, with those of the last mesh.
    fn download(&self, into: &mut TriangleMesh) -> Result<()>;
    /// Where the last mesh lies.
    fn addresses(&self) -> MeshAddresses;
}
