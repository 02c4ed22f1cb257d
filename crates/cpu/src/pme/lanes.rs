//! Vectors of eight, which PME uses at every level: a row of an atom's points, eight atoms, or eight lines of the grid.

use molkern_core::Precision;

use crate::simd::{Floats, Level, Quad, Simd};

pub const LANES: usize = 8;

/// A vector in memory.
pub type Lanes = [f32; LANES];

/// The instructions that a plan runs on.
#[derive(Clone, Copy)]
pub struct Engine {
    pub level: Level,
    pub precision: Precision,
}

/// Like `dispatch!`, at eight lanes. `mul_add` and `mul_sub` round once, except for `fast` where that is a library call.
macro_rules! at_eight_lanes {
    ($engine:expr, |$simd:ident| $body:expr) => {{
        use $crate::simd::{Portable, Simd};
        match ($engine.level.at_most_eight_lanes(), $engine.precision) {
            #[cfg(target_arch = "x86_64")]
            ($crate::simd::Level::Avx2(token), _) => at_eight_lanes!(@ token, token, $simd, $body),
            #[cfg(not(target_arch = "aarch64"))]
            (_, molkern_core::Precision::Fast) => at_eight_lanes!(@ Portable::<8>, Portable::<8>, $simd, $body),
            // On aarch64 this compiles to NEON.
            _ => at_eight_lanes!(@ Portable::<8>, Portable::<8>.eight().fused(), $simd, $body),
        }
    }};
    (@ $token:expr, $eight:expr, $simd:ident, $body:expr) => {{
        let $simd = $eight;
        $token.enable(#[inline(always)] || $body)
    }};
}
pub(super) use at_eight_lanes;

#[inline(always)]
pub fn to_lanes(vector: impl Floats) -> Lanes {
    let mut lanes = [0.0; LANES];
    vector.store(&mut lanes);
    lanes
}

/// Vector k of the result holds element k of each row.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, rows: &[Lanes; LANES]) -> [S::Floats; LANES] {
    let halves: &[Quad] = rows.as_flattened().as_chunks().0;
    let [a, b, c, d] = simd.gather(halves, |row| 2 * row);
    let [e, f, g, h] = simd.gather(halves, |row| 2 * row + 1);
    [a, b, c, d, e, f, g, h]
}
