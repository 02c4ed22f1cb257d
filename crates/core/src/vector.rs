//! Arithmetic on 3-vectors and 3×3 matrices in f64.

/// A Cartesian or fractional vector.
pub type Vector = [f64; 3];
/// Three row vectors.
pub type Matrix = [Vector; 3];

/// Returns `a - b`.
#[inline]
pub fn sub(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// Returns `a · b`.
#[inline]
pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Returns `a × b`.
#[inline]
pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// Returns `|a|`.
#[inline]
pub fn norm(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

/// Returns the dot product of `v` with each row.
#[inline]
pub fn project(rows: &Matrix, v: Vector) -> Vector {
    [dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)]
}

/// Returns the sum of the rows, each times its weight.
#[inline]
pub fn combine(weights: Vector, rows: &Matrix) -> Vector {
    let along = |k: usize| weights[0] * rows[0][k] + weights[1] * rows[1][k] + weights[2] * rows[2][k];
    [along(0), along(1), along(2)]
}
