//! The sums of one tile, which stay in registers while its atoms go by.
//!
//! The lanes run along y, because `exact` multiplies by the factor along x last.

use std::hint::black_box;

use molkern_core::surface::gaussians::{ROUNDER, UNIT};

use super::BLOCK;
use super::batch::{Batch, Slot, slot_of};
use crate::simd::{Floats, Simd};

/// A tile's points along x and along z. It has a vector for each pair, with x fastest.
pub const COLUMNS: usize = 4;
pub const PLANES: usize = 3;
pub const VECTORS: usize = COLUMNS * PLANES;
/// A tile's 32-bit sums have room for this many terms.
pub const MOST_TERMS: usize = 4095;
/// `fast` multiplies the factors along each axis by 2 to these powers. Then, even at the widest cutoff, no product of two
/// is subnormal, which would be slow on some processors.
pub const SCALES: [i32; 3] = [-4, 60, 60];
const FAST_UNIT: f32 = 1.0 / (1u128 << (SCALES[0] + SCALES[1] + SCALES[2])) as f32;
/// The FMAs that may follow each other in `exact`.
const CHAIN: usize = 8;

/// A tile's points along each axis.
#[inline(always)]
pub const fn tile_shape<S: Simd>() -> [usize; 3] {
    [COLUMNS, S::LANES, PLANES]
}

/// Adds the terms of some atoms to each channel of the tile that starts at `first` in the block.
/// The sums of `exact` are integers.
#[inline(always)]
pub fn add_terms<S: Simd>(
    simd: S,
    is_exact: bool,
    batch: &Batch,
    entries: &[u32],
    first: [usize; 3],
    sums: &mut [f32],
) {
    let is_colored = sums.len() > VECTORS * S::LANES;
    for (color, sums) in sums.chunks_exact_mut(VECTORS * S::LANES).enumerate() {
        match (is_exact, is_colored) {
            (false, false) => add_to_channel::<_, false>(simd, batch, entries, first, None, sums),
            (false, true) => add_to_channel::<_, false>(simd, batch, entries, first, Some(color % 3), sums),
            (true, false) => add_to_channel::<_, true>(simd.fused(), batch, entries, first, None, sums),
            (true, true) => add_to_channel::<_, true>(simd.fused(), batch, entries, first, Some(color % 3), sums),
        }
    }
}

#[inline(always)]
fn add_to_channel<S: Simd, const EXACT: bool>(
    simd: S,
    batch: &Batch,
    entries: &[u32],
    [x, y, z]: [usize; 3],
    color: Option<usize>,
    sums: &mut [f32],
) {
    assert!(x <= BLOCK[0] - COLUMNS && y <= BLOCK[1] - S::LANES && z <= BLOCK[2] - PLANES);
    let (slots, sums) = (&batch.slots[..Batch::SLOTS], &mut sums[..VECTORS * S::LANES]);
    // In `fast` the start only keeps the sums from being subnormal.
    let start = simd.splat(if EXACT { ROUNDER } else { f32::MIN_POSITIVE });
    for chain in entries.chunks(if EXACT { CHAIN } else { Batch::SLOTS }) {
        let mut partial = [start; VECTORS];
        for &entry in chain {
            let Slot { factors: [xs, ys, zs], weights, .. } = &slots[slot_of(entry)];
            let mut row = simd.load(&ys[y..]);
            if let Some(color) = color {
                row = row * simd.splat(weights[color]);
            }
            let mut rows = [row; PLANES];
            for plane in 0..PLANES {
                rows[plane] = simd.splat(zs[z + plane]);
            }
            // This takes all 16 registers of AVX2. The barriers keep loads from moving up, which would spill a sum.
            black_box(());
            for plane in 0..PLANES {
                rows[plane] = row * rows[plane];
            }
            for column in 0..COLUMNS {
                let factor = simd.splat(xs[x + column]);
                for plane in 0..PLANES {
                    let sum = &mut partial[plane * COLUMNS + column];
                    *sum = rows[plane].mul_add(factor, *sum);
                }
                black_box(());
            }
        }
        for at in 0..VECTORS {
            let (sums, partial) = (&mut sums[at * S::LANES..], partial[at]);
            let before = simd.load(sums);
            let after = match EXACT {
                true => S::Floats::from_bits(before.to_bits() + (partial.to_bits() - start.to_bits())),
                false => before + partial,
            };
            after.store(sums);
        }
    }
}

/// Moves sums into wider ones. Those of `exact` stay exact, as they are under 2⁵³.
pub fn spill(is_exact: bool, sums: &mut [f32], wide: &mut [f64]) {
    for (sum, wide) in sums.iter_mut().zip(wide) {
        *wide += if is_exact { f64::from(sum.to_bits()) } else { f64::from(*sum) };
        *sum = 0.0;
    }
}

/// Turns sums into values.
#[inline(always)]
pub fn finish(is_exact: bool, sums: &mut [f32]) {
    for sum in sums {
        *sum = match is_exact {
            true => sum.to_bits() as f32 * UNIT,
            false => FAST_UNIT * if *sum < f32::MIN_POSITIVE / FAST_UNIT { 0.0 } else { *sum },
        };
    }
}

/// The same for sums that have been spilled before. It clears the wide ones.
pub fn finish_wide(is_exact: bool, sums: &mut [f32], wide: &mut [f64]) {
    spill(is_exact, sums, wide);
    for (sum, wide) in sums.iter_mut().zip(wide) {
        *sum = (std::mem::take(wide) * f64::from(if is_exact { UNIT } else { FAST_UNIT })) as f32;
    }
}
