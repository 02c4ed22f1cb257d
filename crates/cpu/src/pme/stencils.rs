//! Spreads or gathers a batch of eight sites, each of which touches a cube of points.
//!
//! A vector holds a row of one site's points. At order 4 it holds two: neighbouring rows when spreading, and those of
//! sites k and k + 4 when gathering.

use std::array::from_fn;

use super::bins::Strides;
use super::lanes::{LANES, Lanes, to_lanes, transpose};
use super::splines::spline_at;
use crate::simd::{Floats, Ints, Simd, Window};

const HALF: usize = LANES / 2;

/// What a gather finds at each site.
#[derive(Clone, Copy, PartialEq)]
pub enum Interpolated {
    Gradient,
    /// The potential itself, in the place of the gradient's last component.
    Value,
}

/// What a batch keeps in memory. It outlives the batch, so that it is cleared only once.
pub struct Stencils<const ORDER: usize> {
    /// By a and b, what each site spreads along c.
    columns: [[Lanes; ORDER]; ORDER],
    /// Along a and along b.
    weights: [[Lanes; ORDER]; 2],
    slopes: [[Lanes; ORDER]; 2],
    /// For each site, its weights along c; or for each component of the gradient, the sums over a and b there.
    rows: [[Lanes; LANES]; 3],
}

impl<const ORDER: usize> Stencils<ORDER> {
    pub fn new() -> Self {
        let zeros = [Lanes::default(); ORDER];
        Self { columns: [zeros; ORDER], weights: [zeros; 2], slopes: [zeros; 2], rows: Default::default() }
    }

    /// Adds the `amounts`, and returns every bit that is set in some new sum.
    #[inline(always)]
    pub fn spread<S: Simd>(
        &mut self,
        simd: S,
        sums: &mut [i32],
        Strides { plane, row }: Strides,
        firsts: &[u32; LANES],
        [t_a, t_b, t_c]: [S::Floats; 3],
        amounts: S::Floats,
    ) -> i32 {
        let (along_a, along_b) = (spline_at::<_, ORDER>(simd, t_a).weights, spline_at::<_, ORDER>(simd, t_b).weights);
        let Self { columns, rows: [rows, ..], .. } = self;
        for a in 0..ORDER {
            for b in 0..ORDER {
                (amounts * along_a[a] * along_b[b]).store(&mut columns[a][b]);
            }
        }
        let mut along_c = [Lanes::default(); LANES];
        store_all(&spline_at::<_, ORDER>(simd, t_c).weights, &mut along_c);
        store_all(&transpose(simd, &along_c), rows);

        let (strides, mut bits) = ([plane as u32, row as u32], [0; LANES]);
        if ORDER == HALF {
            for site in 0..LANES {
                let mut points = Window::<_, ORDER>::new_mut(&mut sums[firsts[site] as usize..], strides);
                let weights = joined(simd, &rows[site], &rows[site]);
                for a in 0..ORDER {
                    for b in [0, 2] {
                        let mut parts = [0; LANES];
                        let two_columns = joined(simd, &[columns[a][b][site]; HALF], &[columns[a][b + 1][site]; HALF]);
                        (two_columns * weights).round_to_ints().store(&mut parts);
                        for half in 0..2 {
                            let row = &mut points.row_mut(a, b + half)[..HALF];
                            let new: [i32; HALF] = from_fn(|c| row[c].wrapping_add(parts[half * HALF + c]));
                            row.copy_from_slice(&new);
                            (0..HALF).for_each(|c| bits[c] |= new[c]);
                        }
                    }
                }
            }
            return bits.iter().fold(0, |all, bits| all | bits);
        }
        let mut all_bits = simd.splat_int(0);
        for site in 0..LANES {
            let mut points = Window::<_, ORDER>::new_mut(&mut sums[firsts[site] as usize..], strides);
            let weights = simd.load(&rows[site]);
            for a in 0..ORDER {
                for b in 0..ORDER {
                    let row = points.row_mut(a, b);
                    let new = simd.load(bytemuck::cast_slice(row)).to_bits()
                        + (simd.splat(columns[a][b][site]) * weights).round_to_ints();
                    new.store(row);
                    all_bits = all_bits | new;
                }
            }
        }
        all_bits.store(&mut bits);
        bits.iter().fold(0, |all, bits| all | bits)
    }

    /// Returns each component of the gradient, in grid units.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        potential: &[f32],
        Strides { plane, row }: Strides,
        firsts: &[u32; LANES],
        fractions: [S::Floats; 3],
        what: Interpolated,
    ) -> [Lanes; 3] {
        let (zero, is_paired) = (simd.splat(0.0), ORDER == HALF);
        let Self { weights, slopes, rows, .. } = self;
        for axis in 0..2 {
            let spline = spline_at::<_, ORDER>(simd, fractions[axis]);
            store_all(&spline.weights, &mut weights[axis]);
            store_all(&spline.slopes, &mut slopes[axis]);
        }
        let window =
            |site: usize| Window::<_, ORDER>::new(&potential[firsts[site] as usize..], [plane as u32, row as u32]);
        for site in 0..if is_paired { HALF } else { LANES } {
            let (points, others) = (window(site), window(if is_paired { site + HALF } else { site }));
            let (mut by_a, mut by_b, mut plain) = (zero, zero, zero);
            for a in 0..ORDER {
                let (mut weighted, mut sloped) = (zero, zero);
                for b in 0..ORDER {
                    let row = if is_paired {
                        joined(simd, points.row(a, b), others.row(a, b))
                    } else {
                        simd.load(points.row(a, b))
                    };
                    weighted = row.mul_add(repeated::<S, ORDER>(simd, &weights[1][b], site), weighted);
                    sloped = row.mul_add(repeated::<S, ORDER>(simd, &slopes[1][b], site), sloped);
                }
                let weight = repeated::<S, ORDER>(simd, &weights[0][a], site);
                by_a = weighted.mul_add(repeated::<S, ORDER>(simd, &slopes[0][a], site), by_a);
                (by_b, plain) = (sloped.mul_add(weight, by_b), weighted.mul_add(weight, plain));
            }
            (rows[0][site], rows[1][site], rows[2][site]) = (to_lanes(by_a), to_lanes(by_b), to_lanes(plain));
        }
        let (along_c, mut results) = (spline_at::<_, ORDER>(simd, fractions[2]), [Lanes::default(); 3]);
        for axis in 0..3 {
            let factors = if axis == 2 && what == Interpolated::Gradient { &along_c.slopes } else { &along_c.weights };
            let (mut values, mut sum) = (transpose(simd, &rows[axis]), zero);
            if is_paired {
                let halves = rows[axis].as_flattened().as_chunks().0;
                [values[0], values[1], values[2], values[3]] =
                    simd.gather(halves, |site| 2 * (site % HALF) + site / HALF);
            }
            for c in 0..ORDER {
                sum = factors[c].mul_add(values[c], sum);
            }
            results[axis] = to_lanes(sum);
        }
        results
    }
}

/// A site's number in all the lanes of its row.
#[inline(always)]
fn repeated<S: Simd, const ORDER: usize>(simd: S, by_site: &Lanes, site: usize) -> S::Floats {
    if ORDER == HALF { simd.repeat_in_quads(simd.load(by_site), site) } else { simd.splat(by_site[site]) }
}

#[inline(always)]
fn joined<S: Simd>(simd: S, low: &[f32], high: &[f32]) -> S::Floats {
    simd.load_quads(|quad| if quad == 0 { low } else { high })
}

#[inline(always)]
fn store_all<F: Floats, const N: usize>(vectors: &[F; N], memory: &mut [Lanes]) {
    for at in 0..N {
        vectors[at].store(&mut memory[at]);
    }
}
