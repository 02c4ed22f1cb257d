//! Writers of meshes and grids. `docs/surface-files.md` describes the files.

mod dx;
mod glb;
mod mrc;
mod obj;
mod ply;
mod sink;
mod stl;

use std::fmt::Display;
use std::io::Write;

use molkern_core::{AffineGrid, TriangleMesh};
use rayon::prelude::*;

use crate::error::{Error, Result};
use sink::Sink;

/// A file format for triangle meshes. Each keeps the coordinates as they are, in Å.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MeshFormat {
    /// Binary PLY, with normals and colours.
    Ply,
    /// Wavefront OBJ, with normals and colours.
    Obj,
    /// Binary STL, which has no shared vertices and no colours.
    Stl,
    /// Binary glTF 2.0, with normals and colours. A file holds less than 4 GiB.
    Glb,
}

impl MeshFormat {
    /// The format of `ply`, `obj`, `stl` or `glb`, in any letter case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "ply" => Some(Self::Ply),
            "obj" => Some(Self::Obj),
            "stl" => Some(Self::Stl),
            "glb" => Some(Self::Glb),
            _ => None,
        }
    }

    /// Writes a mesh in large pieces, so `out` needs no buffer, and flushes it.
    ///
    /// Nothing is written if the mesh is inconsistent, or too large for the format.
    pub fn write(self, mesh: &TriangleMesh, out: impl Write) -> std::result::Result<(), Error> {
        self.write_titled(mesh, "", out)
    }

    /// The same, with a title such as the meaning of the colours: at most 80 characters of printable ASCII.
    ///
    /// It may not end in a backslash or hold `end_header`. STL leaves it out.
    pub fn write_titled(self, mesh: &TriangleMesh, title: &str, mut out: impl Write) -> std::result::Result<(), Error> {
        check_title(title)?;
        check_mesh(mesh)?;
        let mut sink = Sink::new(&mut out);
        match self {
            Self::Ply => ply::write(mesh, title, &mut sink),
            Self::Obj => obj::write(mesh, title, &mut sink),
            Self::Stl => stl::write(mesh, &mut sink),
            Self::Glb => glb::write(mesh, title, &mut sink),
        }?;
        sink.finish()
    }
}

/// A file format for values on a grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GridFormat {
    /// MRC2014, which is also a CCP4 map.
    Mrc,
    /// OpenDX text, as APBS writes it.
    OpenDx,
}

impl GridFormat {
    /// The format of `mrc`, `map`, `ccp4` or `dx`, in any letter case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "mrc" | "map" | "ccp4" => Some(Self::Mrc),
            "dx" => Some(Self::OpenDx),
            _ => None,
        }
    }

    /// Writes the values of a [`Grid`](molkern_core::Grid) or an [`AffineGrid`], given in its order. It writes in large
    /// pieces, so `out` needs no buffer, and flushes it.
    ///
    /// Nothing is written unless there is one finite value for each point.
    pub fn write(self, grid: impl Into<AffineGrid>, values: &[f32], out: impl Write) -> std::result::Result<(), Error> {
        self.write_titled(grid, values, "molkern", out)
    }

    /// Fails if the format cannot describe a grid: MRC needs its first axis along x and its second in the xy plane.
    #[doc(hidden)]
    pub fn check(self, grid: &AffineGrid) -> std::result::Result<(), Error> {
        if self == Self::Mrc { mrc::check_orientation(grid) } else { Ok(()) }
    }

    /// As [`Self::write`], with a title such as the quantity and its unit: at most 80 characters of printable ASCII.
    pub fn write_titled(
        self,
        grid: impl Into<AffineGrid>,
        values: &[f32],
        title: &str,
        mut out: impl Write,
    ) -> std::result::Result<(), Error> {
        let grid = &grid.into();
        check_title(title)?;
        self.check(grid)?;
        if values.len() != grid.points() {
            return Err(unwritable(format!("there are {} values for {} grid points", values.len(), grid.points())));
        }
        check_finite("value", values, 1)?;
        let mut sink = Sink::new(&mut out);
        match self {
            Self::Mrc => mrc::write(grid, values, title, &mut sink),
            Self::OpenDx => dx::write(grid, values, title, &mut sink),
        }?;
        sink.finish()
    }
}

fn unwritable(reason: impl Display) -> Error {
    Error::Unwritable { reason: reason.to_string() }
}

/// Refuses a title that some format would not keep as plain text. A label of an MRC file holds 80 characters.
fn check_title(title: &str) -> Result<()> {
    let rule = if title.len() > 80 || !title.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        "be at most 80 characters of printable ASCII"
    } else if title.trim_end().ends_with('\\') {
        "not end in a backslash, which joins the next line of an OBJ file to it"
    } else if title.contains("end_header") {
        "not hold `end_header`, at which readers of PLY stop"
    } else {
        return Ok(());
    };
    Err(unwritable(format!("the title {title:?} must {rule}")))
}

/// A title's line in a text header, if there is one.
fn comment(marker: &str, title: &str) -> String {
    if title.is_empty() { String::new() } else { format!("{marker} {title}\n") }
}

fn check_mesh(mesh: &TriangleMesh) -> Result<()> {
    let vertices = mesh.vertices.len();
    for (name, count) in [("normals", mesh.normals.len()), ("colours", mesh.colors.as_ref().map_or(vertices, Vec::len))]
    {
        if count != vertices {
            return Err(unwritable(format!("the mesh has {count} {name} for {vertices} vertices")));
        }
    }
    let indices = mesh.triangles.as_flattened();
    if let Some(at) = first_bad(indices, |index| index as usize >= vertices) {
        let (triangle, index) = (at / 3, indices[at]);
        return Err(unwritable(format!("triangle {triangle} uses vertex {index}, but there are {vertices} vertices")));
    }
    check_finite("vertex", mesh.vertices.as_flattened(), 3)?;
    check_finite("normal", mesh.normals.as_flattened(), 3)
}

/// Each item has `width` numbers.
fn check_finite(item: &str, numbers: &[f32], width: usize) -> Result<()> {
    match first_bad(numbers, |number| !number.is_finite()) {
        Some(at) => Err(unwritable(format!("{item} {} is not finite", at / width))),
        None => Ok(()),
    }
}

fn first_bad<T: Copy + Sync>(items: &[T], is_bad: impl Fn(T) -> bool + Sync) -> Option<usize> {
    // With no early exit, the usual pass is vectorised.
    let has_any = items.par_chunks(1 << 16).any(|chunk| chunk.iter().fold(false, |any, &item| any | is_bad(item)));
    if has_any { items.iter().position(|&item| is_bad(item)) } else { None }
}
