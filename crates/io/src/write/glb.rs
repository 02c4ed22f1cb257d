//! Binary glTF 2.0. The buffer holds indices, positions, normals and colours in turn, each with a view of its own.

use molkern_core::TriangleMesh;

use super::sink::Piece;
use super::{Sink, unwritable};
use crate::error::Result;

const ASSET: &str = r#""asset":{"version":"2.0","generator":"molkern"},"scene":0"#;
/// Every array's items are three numbers of four bytes, which keeps them all aligned.
const ITEM_BYTES: u64 = 12;
const FILE_HEADER_BYTES: u64 = 12;
const CHUNK_HEADER_BYTES: u64 = 8;

pub fn write(mesh: &TriangleMesh, title: &str, sink: &mut Sink) -> Result<()> {
    let (vertices, triangles) = (mesh.vertices.len(), mesh.triangles.len());
    if triangles == 0 {
        // glTF has no empty accessors, so the scene is empty.
        return sink.bytes(head(format!(r#"{{{ASSET},"scenes":[{{}}]}}"#), 0)?);
    }
    let attributes = &["POSITION", "NORMAL", "COLOR_0"][..2 + usize::from(mesh.colors.is_some())];
    let buffer_bytes = ITEM_BYTES * (triangles as u64 + (attributes.len() * vertices) as u64);
    sink.bytes(head(json(mesh, title, attributes, buffer_bytes), buffer_bytes)?)?;
    sink.records(triangles, |at, piece| {
        piece.words(mesh.triangles[at]);
    })?;
    for vectors in [&mesh.vertices, &mesh.normals] {
        sink.records(vertices, |at, piece| {
            piece.floats(vectors[at]);
        })?;
    }
    let Some(colors) = &mesh.colors else { return Ok(()) };
    let linear: [f32; 256] = std::array::from_fn(|byte| linear_from_srgb(byte as f64 / 255.0) as f32);
    sink.records(vertices, |at, piece| {
        piece.floats(colors[at].map(|byte| linear[usize::from(byte)]));
    })
}

fn linear_from_srgb(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { libm::pow((value + 0.055) / 1.055, 2.4) }
}

/// All that comes before the buffer's bytes.
fn head(mut json: String, buffer_bytes: u64) -> Result<Vec<u8>> {
    json += &" ".repeat(json.len().next_multiple_of(4) - json.len());
    let buffer_chunk = if buffer_bytes > 0 { CHUNK_HEADER_BYTES + buffer_bytes } else { 0 };
    let total = FILE_HEADER_BYTES + CHUNK_HEADER_BYTES + json.len() as u64 + buffer_chunk;
    let total = u32::try_from(total).map_err(|_| {
        let size = total as f64 / f64::from(1 << 30);
        unwritable(format!("GLB holds less than 4 GiB, but the mesh needs {size:.2} GiB: use PLY, or a wider spacing"))
    })?;
    let mut head = Piece::default();
    head.bytes("glTF").words([2, total, json.len() as u32]).bytes("JSON").bytes(json);
    if buffer_bytes > 0 {
        head.words([buffer_bytes as u32]).bytes("BIN\0");
    }
    Ok(head.0)
}

fn json(mesh: &TriangleMesh, title: &str, attributes: &[&str], buffer_bytes: u64) -> String {
    const UNSIGNED_INT: u32 = 5125;
    const FLOAT: u32 = 5126;
    const ARRAY_BUFFER: u32 = 34962;
    const ELEMENT_ARRAY_BUFFER: u32 = 34963;
    let view = |offset, bytes, target| {
        format!(r#"{{"buffer":0,"byteOffset":{offset},"byteLength":{bytes},"target":{target}}}"#)
    };
    let accessor = |view, component, count, kind, extra: &str| {
        format!(r#"{{"bufferView":{view},"componentType":{component},"count":{count},"type":"{kind}"{extra}}}"#)
    };
    let (vertices, triangles) = (mesh.vertices.len() as u64, mesh.triangles.len() as u64);
    let mut views = vec![view(0, ITEM_BYTES * triangles, ELEMENT_ARRAY_BUFFER)];
    let mut accessors = vec![accessor(0, UNSIGNED_INT, 3 * triangles, "SCALAR", "")];
    let mut names = Vec::new();
    for (index, &name) in (1..).zip(attributes) {
        views.push(view(ITEM_BYTES * (triangles + (index - 1) * vertices), ITEM_BYTES * vertices, ARRAY_BUFFER));
        let extra = if name == "POSITION" { bounds(&mesh.vertices) } else { String::new() };
        accessors.push(accessor(index, FLOAT, vertices, "VEC3", &extra));
        names.push(format!(r#""{name}":{index}"#));
    }
    let [views, accessors, names] = [views, accessors, names].map(|list| list.join(","));
    // The default material is a metal, which is nearly black in a viewer that has nothing for it to reflect.
    let grey = if mesh.colors.is_some() { 1.0 } else { 0.7 };
    let material = format!(r#""baseColorFactor":[{grey},{grey},{grey},1],"metallicFactor":0,"roughnessFactor":0.5"#);
    // For printable ASCII, Rust quotes a string as JSON does.
    let extras = if title.is_empty() { String::new() } else { format!(r#","extras":{{"title":{title:?}}}"#) };
    let members = [
        ASSET,
        &format!(r#""scenes":[{{"nodes":[0]}}],"nodes":[{{"name":"surface","mesh":0{extras}}}]"#),
        &format!(r#""meshes":[{{"primitives":[{{"attributes":{{{names}}},"indices":0,"material":0}}]}}]"#),
        &format!(r#""materials":[{{"name":"surface","pbrMetallicRoughness":{{{material}}}}}]"#),
        &format!(r#""accessors":[{accessors}],"bufferViews":[{views}],"buffers":[{{"byteLength":{buffer_bytes}}}]"#),
    ];
    format!("{{{}}}", members.join(","))
}

/// The members `min` and `max`. They are printed as f64, so that they are exact in a reader of either precision.
fn bounds(vertices: &[[f32; 3]]) -> String {
    let extreme = |pick: fn(f32, f32) -> f32| {
        let corner = |corner: [f32; 3], vertex: &[f32; 3]| [0, 1, 2].map(|axis| pick(corner[axis], vertex[axis]));
        vertices.iter().fold(vertices[0], corner).map(f64::from)
    };
    format!(r#","min":{:?},"max":{:?}"#, extreme(f32::min), extreme(f32::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_four_gibibytes_is_refused() {
        let largest = (1 << 32) - 36;
        assert_eq!(head("{}".into(), largest).unwrap()[8..12], (u32::MAX - 3).to_le_bytes());
        let message = head("{}".into(), largest + 4).unwrap_err().to_string();
        assert!(message.contains("needs 4.00 GiB: use PLY"), "{message}");
    }
}
