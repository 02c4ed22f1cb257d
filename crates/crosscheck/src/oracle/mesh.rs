//! What makes a mesh sound, whatever it came from.

use molkern_core::TriangleMesh;
use molkern_core::vector::{Vector, cross, dot, norm, sub};

use super::density::ROUNDING;

/// A triangle's area is a whole number of units below this, in squares of the spacing.
const AREA_ROUNDING: f64 = 1e-10;

/// Each directed edge comes once and so does its reverse, every vertex is used, and every normal has unit length.
pub fn check_closed(mesh: &TriangleMesh) -> Result<(), String> {
    let count = mesh.vertices.len();
    if mesh.normals.len() != count || mesh.colors.as_ref().is_some_and(|colors| colors.len() != count) {
        return Err(format!("the {count} vertices do not have one normal and one colour each"));
    }
    let mut is_used = vec![false; count];
    for (index, &[a, b, c]) in mesh.triangles.iter().enumerate() {
        if a == b || b == c || c == a || a.max(b).max(c) as usize >= count {
            return Err(format!("triangle {index} is {:?}, in a mesh of {count} vertices", [a, b, c]));
        }
        [a, b, c].into_iter().for_each(|vertex| is_used[vertex as usize] = true);
    }
    if let Some(vertex) = is_used.iter().position(|used| !used) {
        return Err(format!("vertex {vertex} is in no triangle"));
    }
    let edges = distinct(mesh.triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]))
        .map_err(|(from, to)| format!("two triangles run from vertex {from} to vertex {to}"))?;
    if let Some((from, to)) = edges.iter().find(|&&(from, to)| edges.binary_search(&(to, from)).is_err()) {
        return Err(format!("there is a hole between vertices {from} and {to}"));
    }
    let unordered = |&(mut corners): &[u32; 3]| {
        corners.sort_unstable();
        corners
    };
    distinct(mesh.triangles.iter().map(unordered)).map_err(|corners| format!("the face {corners:?} comes twice"))?;
    let is_unit = |normal: &[f32; 3]| (norm(normal.map(f64::from)) - 1.0).abs() < 6.0 * ROUNDING;
    match mesh.normals.iter().position(|normal| !is_unit(normal)) {
        Some(vertex) => Err(format!("the normal of vertex {vertex} is {:?}", mesh.normals[vertex])),
        None => Ok(()),
    }
}

/// Sorts them, or returns one that repeats.
fn distinct<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Result<Vec<T>, T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0]).map_or(Ok(items), Err)
}

pub(super) fn corners(mesh: &TriangleMesh, triangle: [u32; 3]) -> [Vector; 3] {
    triangle.map(|vertex| mesh.vertices[vertex as usize].map(f64::from))
}

/// No two vertices coincide and no triangle is flat. That holds only where f32 resolves a thousandth of the spacing.
pub fn check_distinct(mesh: &TriangleMesh) -> Result<(), String> {
    distinct(mesh.vertices.iter().map(|vertex| vertex.map(|v| (v + 0.0).to_bits())))
        .map_err(|bits| format!("two vertices lie at {:?}", bits.map(f32::from_bits)))?;
    let is_flat = |[a, b, c]: [Vector; 3]| cross(sub(b, a), sub(c, a)) == [0.0; 3];
    let flat = mesh.triangles.iter().position(|&triangle| is_flat(corners(mesh, triangle)));
    flat.map_or(Ok(()), |index| Err(format!("triangle {index} has no area")))
}

/// The area and the volume are those of the triangles, to within what rounding the vertices to f32 can change.
pub fn check_measures(mesh: &TriangleMesh, spacing: f64, reported: [f64; 2]) -> Result<(), String> {
    let apex = mesh.vertices.first().map_or([0.0; 3], |vertex| vertex.map(f64::from));
    let ([mut area, mut volume], mut allowed) = ([0.0; 2], [0.0; 2]);
    for &triangle in &mesh.triangles {
        let [a, b, c] = corners(mesh, triangle);
        let (twice, shift) = (cross(sub(b, a), sub(c, a)), ROUNDING * norm(a).max(norm(b)).max(norm(c)));
        let swept = shift * (norm(sub(a, b)) + norm(sub(b, c)) + norm(sub(c, a)) + 2.0 * shift);
        (area, volume) = (area + norm(twice) / 2.0, volume + dot(sub(a, apex), twice) / 6.0);
        allowed[0] += swept + AREA_ROUNDING * spacing * spacing;
        allowed[1] += shift * (norm(twice) / 2.0 + swept);
    }
    for (index, (what, sum)) in [("area", area), ("volume", volume)].into_iter().enumerate() {
        let (got, allowed) = (reported[index], allowed[index]);
        if (got - sum).abs() > allowed || got.is_nan() {
            return Err(format!("the {what} is given as {got}, but the triangles have {sum} ± {allowed:.1e}"));
        }
    }
    Ok(())
}

/// The least cosine between a vertex's normal and the mean of its triangles' own. It is near 1 on a smooth field.
pub fn agreement_of_normals(mesh: &TriangleMesh) -> f64 {
    let mut sums = vec![[0.0; 3]; mesh.vertices.len()];
    for &triangle in &mesh.triangles {
        let [a, b, c] = corners(mesh, triangle);
        let inward = cross(sub(c, a), sub(b, a));
        triangle.into_iter().for_each(|vertex| sums[vertex as usize] = sub(sums[vertex as usize], inward));
    }
    sums.iter().zip(&mesh.normals).map(|(&sum, normal)| dot(sum, normal.map(f64::from)) / norm(sum)).fold(1.0, f64::min)
}
