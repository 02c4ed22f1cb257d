//! Meshes and densities as files. The caller gives the extension apart, since it writes to a temporary file.

use std::fs::File;
use std::path::{Path, PathBuf};

use molkern::io::{GridFormat, MeshFormat};
use molkern::{Grid, TriangleMesh};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arguments::{rows_of, values_of};
use crate::engine::on_cpu;
use crate::errors::{Result, invalid, os_error};

fn create(path: &Path) -> Result<File> {
    File::create(path).map_err(|cause| os_error(&cause, cause.to_string()).into())
}

#[pyfunction]
pub fn write_mesh(
    path: PathBuf,
    extension: &str,
    vertices: PyReadonlyArray2<'_, f32>,
    normals: PyReadonlyArray2<'_, f32>,
    triangles: PyReadonlyArray2<'_, u32>,
    colors: Option<PyReadonlyArray2<'_, u8>>,
) -> Result<()> {
    let unknown = || invalid("extension", format!("{extension:?} is not ply, obj, stl or glb"));
    let (format, mut mesh) = (MeshFormat::from_extension(extension).ok_or_else(unknown)?, TriangleMesh::default());
    (mesh.vertices, mesh.normals) = (rows_of(&vertices), rows_of(&normals));
    (mesh.triangles, mesh.colors) = (rows_of(&triangles), colors.as_ref().map(rows_of));
    on_cpu(vertices.py(), || Ok(format.write(&mesh, create(&path)?)?))
}

/// The values are in the grid's order, with x fastest.
#[pyfunction]
pub fn write_density(
    path: PathBuf,
    extension: &str,
    grid: ([f64; 3], f64, [usize; 3]),
    values: PyReadonlyArray1<'_, f32>,
) -> Result<()> {
    let unknown = || invalid("extension", format!("{extension:?} is not mrc, map, ccp4 or dx"));
    let (format, grid) =
        (GridFormat::from_extension(extension).ok_or_else(unknown)?, Grid::new(grid.0, grid.1, grid.2)?);
    let (py, values) = (values.py(), values_of(&values));
    on_cpu(py, || Ok(format.write(grid, &values, create(&path)?)?))
}
