//! Binary PLY.

use molkern_core::TriangleMesh;

use super::{Sink, comment, unwritable};
use crate::error::Result;

pub fn write(mesh: &TriangleMesh, title: &str, sink: &mut Sink) -> Result<()> {
    // Some readers take only signed indices.
    if i32::try_from(mesh.vertices.len()).is_err() {
        return Err(unwritable(format!(
            "PLY holds fewer than 2^31 vertices, but the mesh has {}",
            mesh.vertices.len()
        )));
    }
    let properties = |kind, names: &[&str]| names.iter().map(|name| format!("property {kind} {name}\n")).collect();
    let geometry: String = properties("float", &["x", "y", "z", "nx", "ny", "nz"]);
    let colors: String = properties("uchar", if mesh.colors.is_some() { &["red", "green", "blue"] } else { &[] });
    sink.bytes(format!(
        "ply\nformat binary_little_endian 1.0\ncomment molkern surface, in angstroms\n{}element vertex {}\n\
         {geometry}{colors}element face {}\nproperty list uchar int vertex_indices\nend_header\n",
        comment("comment", title),
        mesh.vertices.len(),
        mesh.triangles.len()
    ))?;
    sink.records(mesh.vertices.len(), |at, piece| {
        piece.floats(mesh.vertices[at]).floats(mesh.normals[at]);
        if let Some(colors) = &mesh.colors {
            piece.bytes(colors[at]);
        }
    })?;
    sink.records(mesh.triangles.len(), |at, piece| {
        piece.bytes([3]).words(mesh.triangles[at]);
    })
}
