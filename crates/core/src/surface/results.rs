//! Meshes and densities on the host.

use super::Grid;

/// A closed mesh whose triangles share their vertices. Every edge has exactly two triangles.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct TriangleMesh {
    /// Positions, in Å.
    pub vertices: Vec<[f32; 3]>,
    /// An outward unit normal for each vertex.
    pub normals: Vec<[f32; 3]>,
    /// Red, green and blue for each vertex, if colours were given.
    pub colors: Option<Vec<[u8; 3]>>,
    /// Indices of vertices, anticlockwise as seen from outside.
    pub triangles: Vec<[u32; 3]>,
}

/// A Gaussian density at the points of a grid.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Density {
    /// The points.
    pub grid: Grid,
    /// The density at each, in the grid's order.
    pub values: Vec<f32>,
    /// The density-weighted mean of the atoms' colours at each, if they have any. It says nothing where the density is 0.
    pub colors: Option<Vec<[u8; 3]>>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision was exact.
    pub numerics_version: Option<u32>,
}

impl Density {
    #[doc(hidden)]
    pub fn new(grid: Grid, values: Vec<f32>, colors: Option<Vec<[u8; 3]>>, numerics_version: Option<u32>) -> Self {
        Self { grid, values, colors, numerics_version }
    }
}

/// Where a mesh's arrays start in its device's memory. They are laid out as those of [`TriangleMesh`], without padding.
///
/// Those of an empty mesh mean nothing, and may be zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MeshAddresses {
    /// Three f32 for each vertex.
    pub vertices: u64,
    /// Three f32 for each vertex.
    pub normals: u64,
    /// Three bytes for each vertex, if colours were given.
    pub colors: Option<u64>,
    /// Three u32 for each triangle.
    pub triangles: u64,
}

impl MeshAddresses {
    #[doc(hidden)]
    pub fn new(vertices: u64, normals: u64, colors: Option<u64>, triangles: u64) -> Self {
        Self { vertices, normals, colors, triangles }
    }

    #[doc(hidden)]
    pub fn of(mesh: &TriangleMesh) -> Self {
        fn address<T>(array: &[T]) -> u64 {
            array.as_ptr().expose_provenance() as u64
        }
        let colors = mesh.colors.as_deref().map(address);
        Self::new(address(&mesh.vertices), address(&mesh.normals), colors, address(&mesh.triangles))
    }
}
