//! B-spline weights, with one atom in each lane.

use super::bins::{Bins, Site};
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
    bins: std::slice::Iter<'a, Bins>,
    rest: &'a [Site],
    places: [Quad; LANES],
    points: [[u16; 3]; LANES],
}

impl<'a> Batches<'a> {
    pub fn new(bins: &'a [Bins], pencil: usize) -> Self {
        Self { pencil, bins: bins.iter(), rest: &[], places: Default::default(), points: Default::default() }
    }

    /// The next sites' first points, then their three fractions and their charges. Lanes beyond them are meaningless.
    #[inline(always)]
    #[expect(clippy::type_complexity, reason = "callers take it apart at once")]
    pub fn next<S: Simd>(&mut self, simd: S) -> Option<(&[[u16; 3]], [S::Floats; 4])> {
        let mut count = 0;
        while count < LANES {
            if let [site, rest @ ..] = self.rest {
                (self.places[count], self.points[count], self.rest) = (site.place, site.point, rest);
                count += 1;
            } else if let Some(bin) = self.bins.next() {
                self.rest = bin.of_pencil(self.pencil);
            } else {
                break;
            }
        }
        if count == 0 { None } else { Some((&self.points[..count], simd.gather(&self.places, |lane| lane))) }
    }
}
