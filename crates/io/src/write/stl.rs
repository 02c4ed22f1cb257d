//! Binary STL.

use molkern_core::TriangleMesh;
use molkern_core::vector::{cross, dot};

use super::{Sink, unwritable};
use crate::error::Result;

pub fn write(mesh: &TriangleMesh, sink: &mut Sink) -> Result<()> {
    let count = mesh.triangles.len();
    let too_many = |_| unwritable(format!("STL holds fewer than 2^32 triangles, but the mesh has {count}"));
    let count_field = u32::try_from(count).map_err(too_many)?;
    // A header that started with "solid" would be taken for the text form.
    sink.bytes(format!("{:80}", "molkern surface, in angstroms"))?;
    sink.bytes(count_field.to_le_bytes())?;
    sink.records(count, |at, piece| {
        let [a, b, c] = mesh.triangles[at].map(|index| mesh.vertices[index as usize]);
        piece.floats(face_normal(a, b, c)).floats(a).floats(b).floats(c).bytes([0, 0]);
    })
}

/// A unit vector, or zero for a triangle with no area.
#[inline]
fn face_normal(a: [f32; 3], b: [f32; 3], c: [f32; 3]) -> [f32; 3] {
    let edge = |to: [f32; 3]| [0, 1, 2].map(|axis| f64::from(to[axis]) - f64::from(a[axis]));
    let normal = cross(edge(b), edge(c));
    let length = dot(normal, normal).sqrt();
    let scale = if length > 0.0 { length.recip() } else { 0.0 };
    normal.map(|component| (component * scale) as f32)
}
