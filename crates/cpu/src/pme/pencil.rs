//! Spreading and gathering, within one pencil's own copy of its part of the grid.

use molkern_core::Result;

use super::WHAT;
use super::bins::{Bins, Layout, Site};
use crate::memory::{filled, held, resize};
use crate::simd::{Floats, Simd};

const MAX_ORDER: usize = 8;

/// Polynomials in an atom's fraction, lowest power first. Lane k gives the weight of its k-th point.
type Polynomials = [[f32; MAX_ORDER]; MAX_ORDER];

/// The pieces of a cardinal B-spline, and their derivatives.
pub struct Splines {
    weights: Polynomials,
    slopes: Polynomials,
}

impl Splines {
    pub fn new(order: usize) -> Self {
        // From M_n(x) = Σ_j (−1)^j C(n, j) (x − j)₊^(n−1) / (n − 1)!, at x = fraction + n − 1 − point.
        let choose = |n: usize, k: usize| (0..k).fold(1, |product, at| product * (n - at) / (at + 1)) as i64;
        let factorial = (1..order).product::<usize>() as f64;
        let mut splines = Self { weights: Polynomials::default(), slopes: Polynomials::default() };
        for (point, power) in (0..order).flat_map(|point| (0..order).map(move |power| (point, power))) {
            let whole = order - 1 - point;
            let term = |j: usize| {
                (-1i64).pow(j as u32) * choose(order, j) * ((whole - j) as i64).pow((order - 1 - power) as u32)
            };
            let coefficient = (choose(order - 1, power) * (0..=whole).map(term).sum::<i64>()) as f64 / factorial;
            splines.weights[power][point] = coefficient as f32;
            if power > 0 {
                splines.slopes[power - 1][point] = (power as f64 * coefficient) as f32;
            }
        }
        splines
    }
}

#[inline(always)]
fn evaluate<S: Simd>(simd: S, polynomials: &[[f32; MAX_ORDER]], fraction: f32) -> S::Floats {
    let mut sum = simd.load(&polynomials[polynomials.len() - 1]);
    for power in (0..polynomials.len() - 1).rev() {
        sum = sum.mul_add(simd.splat(fraction), simd.load(&polynomials[power]));
    }
    sum
}

#[inline(always)]
fn lanes(vector: impl Floats) -> [f32; MAX_ORDER] {
    let mut values = [0.0; MAX_ORDER];
    vector.store(&mut values);
    values
}

/// Calls a method whose const parameter is the order.
macro_rules! with_order {
    ($order:expr, $pencil:ident.$method:ident $arguments:tt) => {
        match $order {
            4 => $pencil.$method::<_, 4> $arguments,
            5 => $pencil.$method::<_, 5> $arguments,
            6 => $pencil.$method::<_, 6> $arguments,
            7 => $pencil.$method::<_, 7> $arguments,
            _ => $pencil.$method::<_, 8> $arguments,
        }
    };
}

pub struct Pencil {
    index: usize,
    /// Charges after spreading, and later the potential; by a, b and c.
    points: Vec<f32>,
    row_len: usize,
    plane_len: usize,
    /// Charge times the potential's gradient in grid units, for its sites in the order of the bins.
    gradients: Vec<[f32; 3]>,
    /// Where each bin's gradients start.
    bin_starts: Vec<usize>,
}

impl Pencil {
    pub fn len(layout: &Layout, index: usize) -> usize {
        layout.reach(index).map(|reach| reach.len()).iter().product::<usize>() * layout.row_len()
    }

    pub fn new(layout: &Layout, index: usize) -> Result<Self> {
        let (row_len, points) = (layout.row_len(), filled(Self::len(layout, index), 0.0, WHAT)?);
        let plane_len = layout.reach(index)[1].len() * row_len;
        Ok(Self { index, points, row_len, plane_len, gradients: Vec::new(), bin_starts: Vec::new() })
    }

    /// The rows of one of the pencil's planes.
    #[inline(always)]
    pub fn rows(&self, plane: usize) -> impl Iterator<Item = &[f32]> {
        self.points[plane * self.plane_len..][..self.plane_len].chunks_exact(self.row_len)
    }

    #[inline(always)]
    fn start_of(&self, site: &Site) -> usize {
        let [a, b, c] = site.point;
        usize::from(a) * self.plane_len + usize::from(b) * self.row_len + usize::from(c)
    }

    /// Replaces the points by the spread charges. `simd` has eight lanes.
    #[inline(always)]
    pub fn spread<S: Simd>(&mut self, simd: S, layout: &Layout, splines: &Splines, bins: &[Bins]) {
        self.points.fill(0.0);
        for bin in bins {
            with_order!(layout.order, self.spread_sites(simd, splines, bin.of_pencil(self.index)));
        }
        for row in self.points.chunks_exact_mut(self.row_len) {
            let (row, beyond) = row.split_at_mut(layout.grid[2]);
            row.iter_mut().zip(beyond).for_each(|(point, wrapped)| *point += *wrapped);
        }
    }

    #[inline(always)]
    fn spread_sites<S: Simd, const ORDER: usize>(&mut self, simd: S, splines: &Splines, sites: &[Site]) {
        let (weights, row_len, plane_len) = (&splines.weights[..ORDER], self.row_len, self.plane_len);
        for site in sites {
            let along_a = lanes(evaluate(simd, weights, site.fractions[0]));
            let along_b = lanes(evaluate(simd, weights, site.fractions[1]));
            let along_c = evaluate(simd, weights, site.fractions[2]) * simd.splat(site.charge);
            let mut plane = [along_c; ORDER];
            for b in 0..ORDER {
                plane[b] = along_c * simd.splat(along_b[b]);
            }
            let start = self.start_of(site);
            let points = &mut self.points[start..];
            for a in 0..ORDER {
                for b in 0..ORDER {
                    let row = &mut points[a * plane_len + b * row_len..];
                    plane[b].mul_add(simd.splat(along_a[a]), simd.load(row)).store(row);
                }
            }
        }
    }

    /// Interpolates the potential's gradient at each site. `row_at` gives the grid's row at a and b.
    #[inline(always)]
    pub fn gather<'a, S: Simd>(
        &mut self,
        simd: S,
        layout: &Layout,
        splines: &Splines,
        bins: &[Bins],
        row_at: impl Fn(usize, usize) -> &'a [f32],
    ) -> Result<()> {
        self.bin_starts.clear();
        let mut count = 0;
        for bin in bins {
            self.bin_starts.push(count);
            count += bin.of_pencil(self.index).len();
        }
        resize(&mut self.gradients, count, [0.0; 3], WHAT)?;
        let ([along_a, along_b], [size_a, size_b, size_c]) = (layout.reach(self.index), layout.grid);
        for (a, plane) in along_a.zip(self.points.chunks_exact_mut(self.plane_len)) {
            for (b, row) in along_b.clone().zip(plane.chunks_exact_mut(self.row_len)) {
                let wrap = |at: usize, size: usize| if at < size { at } else { at - size };
                let (source, (row, beyond)) = (row_at(wrap(a, size_a), wrap(b, size_b)), row.split_at_mut(size_c));
                row.copy_from_slice(source);
                beyond.iter_mut().zip(source).for_each(|(wrapped, point)| *wrapped = *point);
            }
        }
        for (at, bin) in bins.iter().enumerate() {
            with_order!(layout.order, self.gather_sites(simd, splines, bin.of_pencil(self.index), self.bin_starts[at]));
        }
        Ok(())
    }

    #[inline(always)]
    fn gather_sites<S: Simd, const ORDER: usize>(&mut self, simd: S, splines: &Splines, sites: &[Site], first: usize) {
        let (weights, slopes, zero) = (&splines.weights[..ORDER], &splines.slopes[..ORDER - 1], simd.splat(0.0));
        for (at, site) in sites.iter().enumerate() {
            let [u, v, w] = site.fractions;
            let (weights_a, slopes_a) = (lanes(evaluate(simd, weights, u)), lanes(evaluate(simd, slopes, u)));
            let (weights_b, slopes_b) = (lanes(evaluate(simd, weights, v)), lanes(evaluate(simd, slopes, v)));
            let points = &self.points[self.start_of(site)..];
            let (mut by_a, mut by_b, mut plain) = (zero, zero, zero);
            for a in 0..ORDER {
                let (mut weighted, mut sloped) = (zero, zero);
                for b in 0..ORDER {
                    let row = simd.load(&points[a * self.plane_len + b * self.row_len..]);
                    weighted = row.mul_add(simd.splat(weights_b[b]), weighted);
                    sloped = row.mul_add(simd.splat(slopes_b[b]), sloped);
                }
                by_a = weighted.mul_add(simd.splat(slopes_a[a]), by_a);
                by_b = sloped.mul_add(simd.splat(weights_a[a]), by_b);
                plain = weighted.mul_add(simd.splat(weights_a[a]), plain);
            }
            let (weights_c, slopes_c) = (evaluate(simd, weights, w), evaluate(simd, slopes, w));
            let gradient = [(by_a * weights_c).sum(), (by_b * weights_c).sum(), (plain * slopes_c).sum()];
            self.gradients[first + at] =
                [site.charge * gradient[0], site.charge * gradient[1], site.charge * gradient[2]];
        }
    }

    /// The results of the last gather, from the first site of a bin on.
    pub fn gradients_from(&self, bin: usize) -> &[[f32; 3]] {
        &self.gradients[self.bin_starts[bin]..]
    }

    pub fn bytes(&self) -> usize {
        held(&self.points) + held(&self.gradients) + held(&self.bin_starts)
    }
}
