//! A vertex on an edge of the grid. `kernels/shared/surface/vertices.cuh` has the same formulas.

use super::Grid;

/// A vertex lies a whole number of these steps along its edge, which makes areas and volumes sums of integers.
pub const EDGE_STEPS: u32 = 1 << 16;
/// It stays this many from both ends, so that no two vertices coincide and no triangle is flat.
pub const EDGE_MARGIN: u32 = 64;
/// The largest size of a caller's value or isovalue. No difference of two overflows.
pub const MAX_SAMPLE: f32 = 1e30;

/// The steps from an edge's lower end to its vertex, given the ends' values. `None` stands for the border.
#[inline(always)]
pub fn crossing(lower: Option<f32>, upper: Option<f32>, isovalue: f32) -> u32 {
    let fraction = match (lower, upper) {
        (Some(lower), Some(upper)) => (isovalue - lower) / (upper - lower),
        (None, _) => 1.0,
        (_, None) => 0.0,
    };
    ((fraction * EDGE_STEPS as f32).round_ties_even() as u32).clamp(EDGE_MARGIN, EDGE_STEPS - EDGE_MARGIN)
}

/// In Å. `point` is the edge's lower end, counted from the border.
#[inline(always)]
pub fn position(grid: &Grid, point: [usize; 3], axis: usize, steps: u32) -> [f32; 3] {
    let mut position = [0.0; 3];
    for k in 0..3 {
        let along = if k == axis { f64::from(steps) / f64::from(EDGE_STEPS) } else { 0.0 };
        position[k] = ((point[k] as f64 - 1.0 + along) * grid.spacing() + grid.origin()[k]) as f32;
    }
    position
}

/// Interpolates to a vertex.
#[inline(always)]
pub fn blend(lower: f32, upper: f32, steps: u32) -> f32 {
    (upper - lower) * (steps as f32 / EDGE_STEPS as f32) + lower
}

/// One component of a point's gradient, from the values before and after it. At a face of the grid, the point stands
/// in for the one that is missing.
#[inline(always)]
pub fn slope(before: f32, after: f32, at_face: bool) -> f32 {
    (after - before) * if at_face { 1.0 } else { 0.5 }
}

/// The outward unit normal from the gradient at a vertex, and its edge's upper value less the lower.
///
/// Across a thin feature the gradient can vanish or point the wrong way along the edge. The edge itself never does.
#[inline(always)]
pub fn normal(mut gradient: [f32; 3], axis: usize, rise: f32) -> [f32; 3] {
    if !(if rise > 0.0 { gradient[axis] > 0.0 } else { gradient[axis] < 0.0 }) {
        gradient[axis] = rise;
    }
    let largest = gradient[0].abs().max(gradient[1].abs()).max(gradient[2].abs());
    let [x, y, z] = [gradient[0] / largest, gradient[1] / largest, gradient[2] / largest];
    let scale = -1.0 / (x * x + y * y + z * z).sqrt();
    [x * scale, y * scale, z * scale]
}

/// The normal of a vertex between a face of the grid and the border.
#[inline(always)]
pub fn cap_normal(axis: usize, is_upper_face: bool) -> [f32; 3] {
    let mut normal = [0.0; 3];
    normal[axis] = if is_upper_face { 1.0 } else { -1.0 };
    normal
}
