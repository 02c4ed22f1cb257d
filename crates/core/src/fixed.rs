//! The 64-bit fixed-point sums that make results independent of the order of addition.
//!
//! No range survives clashing atoms, and a wrapped sum looks like any other. So a contribution of [`LARGE`] or more,
//! which is rare, also adds its size to a running *load*. While the load stays under [`MAX_LOAD`], no sum can have
//! wrapped; past it, the evaluation fails. That holds while one sum takes under 65,536 contributions just short of
//! `LARGE`, which for 1-4 pairs the topology checks, and which would otherwise take an atom with 500,000 close neighbours.

/// Units of a sum per kcal/mol or kcal/mol/Å.
pub const SCALE: f64 = (1u64 << 32) as f64;
/// The size from which a contribution counts towards the load.
pub const LARGE: f32 = 16384.0;
/// The load at which an evaluation fails: half the range of a sum.
pub const MAX_LOAD: u64 = 1 << 30;

/// Converts a sum to kcal/mol or kcal/mol/Å.
#[inline]
pub fn from_fixed(sum: i64) -> f64 {
    sum as f64 / SCALE
}

/// What a contribution of this size adds to the load. NaN and infinity fail by themselves.
#[inline]
pub fn load_of(magnitude: f32) -> u64 {
    if magnitude < LARGE {
        0
    } else if magnitude < MAX_LOAD as f32 {
        magnitude as u64
    } else {
        MAX_LOAD
    }
}
