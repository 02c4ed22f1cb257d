//! Wavefront OBJ, with the common extension of a colour after each vertex's coordinates.

use molkern_core::TriangleMesh;

use super::sink::Piece;
use super::{Sink, comment};
use crate::error::Result;

pub fn write(mesh: &TriangleMesh, title: &str, sink: &mut Sink) -> Result<()> {
    // Readers that round and readers that truncate both get the byte back from a fraction that is rounded up.
    let fraction = |byte: u8| format!(" {:.4}", (f64::from(byte) / 255.0 * 1e4).ceil() / 1e4);
    let fractions: Vec<String> = (0..=u8::MAX).map(fraction).collect();
    sink.bytes("# molkern surface, in angstroms\n")?;
    sink.bytes(comment("#", title))?;
    sink.records(mesh.vertices.len(), |at, piece| {
        vector(piece.bytes("v"), mesh.vertices[at]);
        for byte in mesh.colors.iter().flat_map(|colors| colors[at]) {
            piece.bytes(&fractions[usize::from(byte)]);
        }
        piece.bytes("\n");
    })?;
    sink.records(mesh.normals.len(), |at, piece| {
        vector(piece.bytes("vn"), mesh.normals[at]).bytes("\n");
    })?;
    sink.records(mesh.triangles.len(), |at, piece| {
        let mut digits = itoa::Buffer::new();
        piece.bytes("f");
        for index in mesh.triangles[at] {
            let number = digits.format(u64::from(index) + 1);
            piece.bytes(" ").bytes(number).bytes("//").bytes(number);
        }
        piece.bytes("\n");
    })
}

fn vector(piece: &mut Piece, vector: [f32; 3]) -> &mut Piece {
    vector.into_iter().fold(piece, |piece, component| piece.bytes(" ").decimal(component))
}
