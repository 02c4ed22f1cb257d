//! B-spline weights, with one atom in each lane.

use std::ops::Range;

use super::bins::Bins;
use super::lanes::LANES;
use crate::simd::{Floats, Quad, Simd};

/// The weights of the points that atoms touch along one axis.
pub struct Spline<F, const ORDER: usize> {
    pub weights: [F; ORDER],
    /// Their derivatives by the grid coordinate.
    pub slopes: [F; ORDER],
}

/// `t` is how far each atom is past its first point.
#[inline(always)]
pub fn spline_at<S: Simd, const ORDER: usize>(simd: S, t: S::Floats) -> Spline<S::Floats, ORDER> {
    let mut weights = [simd.splat(0.0); ORDER];
    (weights[0], weights[1]) = (simd.splat(1.0) - t, t);
    // The compiler does not unroll this as a loop.
    raise(simd, t, &mut weights, 3, 3 < ORDER);
    raise(simd, t, &mut weights, 4, 4 < ORDER);
    raise(simd, t, &mut weights, 5, 5 < ORDER);
    raise(simd, t, &mut weights, 6, 6 < ORDER);
    raise(simd, t, &mut weights, 7, 7 < ORDER);
    let mut slopes = [simd.splat(0.0) - weights[0]; ORDER];
    for k in 1..ORDER {
        slopes[k] = weights[k - 1] - weights[k];
    }
    raise(simd, t, &mut weights, ORDER, true);
    Spline { weights, slopes }
}

/// Takes the weights from order `n` − 1 to `n`.
#[inline(always)]
fn raise<S: Simd>(simd: S, t: S::Floats, w: &mut [S::Floats], n: usize, wanted: bool) {
    if !wanted {
        return;
    }
    let share = simd.splat(1.0 / (n - 1) as f32);
    w[n - 1] = share * t * w[n - 2];
    for back in 1..n - 1 {
        let k = n - 1 - back;
        w[k] = share * (t + simd.splat(back as f32)).mul_add(w[k - 1], (simd.splat((k + 1) as f32) - t) * w[k]);
    }
    w[0] = w[0] * (share * (simd.splat(1.0) - t));
}

/// Goes through a pencil's sites eight at a time, across the ends of the bins.
pub struct Batches<'a> {
    pencil: usize,
    /// The bin in hand and those after it, and its sites that are still to do.
    bins: &'a [Bins],
    rest: Range<usize>,
    /// With room to copy a whole vector of sites behind any lane.
    places: [Quad; 2 * LANES],
    firsts: [u32; 2 * LANES],
}

impl<'a> Batches<'a> {
    pub fn new(bins: &'a [Bins], pencil: usize) -> Self {
        let rest = bins.first().map_or(0..0, |bin| bin.of_pencil(pencil));
        Self { pencil, bins, rest, places: Default::default(), firsts: Default::default() }
    }

    /// The next sites' first points, then their three fractions and their charges. Lanes beyond the last hold zeros.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S) -> Option<(&[u32; LANES], [S::Floats; 4])> {
        let mut count = 0;
        while count < LANES {
            if self.rest.is_empty() {
                let [_, next, ..] = self.bins else {
                    self.places[count..].fill([0.0; 4]);
                    self.firsts[count..].fill(0);
                    break;
                };
                (self.rest, self.bins) = (next.of_pencil(self.pencil), &self.bins[1..]);
                continue;
            }
            let (sites, taken) = (self.rest.start..self.rest.start + LANES, self.rest.len().min(LANES - count));
            self.places[count..count + LANES].copy_from_slice(&self.bins[0].places[sites.clone()]);
            self.firsts[count..count + LANES].copy_from_slice(&self.bins[0].firsts[sites]);
            (count, self.rest.start) = (count + taken, self.rest.start + taken);
        }
        if count == 0 { None } else { Some((self.firsts.first_chunk()?, simd.gather(&self.places, |lane| lane))) }
    }
}
