//! Spreading and gathering, within one pencil's own copy of its part of the grid.

use molkern_core::Result;

use super::WHAT;
use super::bins::{Bins, Layout, Site};
use super::splines::{BATCH, Factors, Splines, evaluate};
use crate::memory::{filled, held, resize};
use crate::simd::{Floats, Simd, Window};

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

/// The lengths of a pencil's planes and rows.
#[derive(Clone, Copy)]
struct Strides {
    plane: usize,
    row: usize,
}

impl Strides {
    /// The points that a site touches.
    #[inline(always)]
    fn window<'a, const ORDER: usize>(self, points: &'a mut [f32], site: &Site) -> Window<'a, ORDER> {
        let [a, b, c] = site.point;
        let start = usize::from(a) * self.plane + usize::from(b) * self.row + usize::from(c);
        Window::new(&mut points[start..], [self.plane as u32, self.row as u32])
    }
}

pub struct Pencil {
    index: usize,
    /// Charges after spreading, and later the potential; by a, b and c.
    points: Vec<f32>,
    strides: Strides,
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
        let points = filled(Self::len(layout, index), 0.0, WHAT)?;
        let strides = Strides { plane: layout.reach(index)[1].len() * layout.row_len(), row: layout.row_len() };
        Ok(Self { index, points, strides, gradients: Vec::new(), bin_starts: Vec::new() })
    }

    /// The rows of one of the pencil's planes.
    #[inline(always)]
    fn rows(&self, plane: usize) -> impl Iterator<Item = &[f32]> {
        self.points[plane * self.strides.plane..][..self.strides.plane].chunks_exact(self.strides.row)
    }

    /// Replaces the points by the spread charges. `simd` has eight lanes.
    #[inline(always)]
    pub fn spread<S: Simd>(&mut self, simd: S, layout: &Layout, splines: &Splines, bins: &[Bins]) {
        self.points.fill(0.0);
        with_order!(layout.order, self.spread_sites(simd, splines, bins));
        for row in self.points.chunks_exact_mut(self.strides.row) {
            let (row, beyond) = row.split_at_mut(layout.grid[2]);
            row.iter_mut().zip(beyond).for_each(|(point, wrapped)| *point += *wrapped);
        }
    }

    #[inline(always)]
    fn spread_sites<S: Simd, const ORDER: usize>(&mut self, simd: S, splines: &Splines, bins: &[Bins]) {
        let (strides, mut weights) = (self.strides, Factors::default());
        for bin in bins {
            for sites in bin.of_pencil(self.index).chunks(BATCH) {
                evaluate(simd, &splines.weights[..ORDER], sites, &mut weights);
                for (site, [along_a, along_b, along_c]) in sites.iter().zip(&weights) {
                    let mut plane = [simd.load(along_c) * simd.splat(site.charge); ORDER];
                    for b in 0..ORDER {
                        plane[b] = plane[b] * simd.splat(along_b[b]);
                    }
                    let mut points = strides.window::<ORDER>(&mut self.points, site);
                    for a in 0..ORDER {
                        for b in 0..ORDER {
                            let row = points.row(a, b);
                            plane[b].mul_add(simd.splat(along_a[a]), simd.load(row)).store(row);
                        }
                    }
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
        for (a, plane) in along_a.zip(self.points.chunks_exact_mut(self.strides.plane)) {
            for (b, row) in along_b.clone().zip(plane.chunks_exact_mut(self.strides.row)) {
                let (source, (row, beyond)) = (row_at(wrap(a, size_a), wrap(b, size_b)), row.split_at_mut(size_c));
                row.copy_from_slice(source);
                beyond.iter_mut().zip(source).for_each(|(wrapped, point)| *wrapped = *point);
            }
        }
        with_order!(layout.order, self.gather_sites(simd, splines, bins));
        Ok(())
    }

    #[inline(always)]
    fn gather_sites<S: Simd, const ORDER: usize>(&mut self, simd: S, splines: &Splines, bins: &[Bins]) {
        let (strides, zero) = (self.strides, simd.splat(0.0));
        let (mut weights, mut slopes) = (Factors::default(), Factors::default());
        for (bin, &start) in bins.iter().zip(&self.bin_starts) {
            for (sites, gradients) in
                bin.of_pencil(self.index).chunks(BATCH).zip(self.gradients[start..].chunks_mut(BATCH))
            {
                evaluate(simd, &splines.weights[..ORDER], sites, &mut weights);
                evaluate(simd, &splines.slopes[..ORDER - 1], sites, &mut slopes);
                for ((site, gradient), (weights, slopes)) in
                    sites.iter().zip(gradients).zip(weights.iter().zip(&slopes))
                {
                    let mut points = strides.window::<ORDER>(&mut self.points, site);
                    let (mut by_a, mut by_b, mut plain) = (zero, zero, zero);
                    for a in 0..ORDER {
                        let (mut weighted, mut sloped) = (zero, zero);
                        for b in 0..ORDER {
                            let row = simd.load(points.row(a, b));
                            weighted = row.mul_add(simd.splat(weights[1][b]), weighted);
                            sloped = row.mul_add(simd.splat(slopes[1][b]), sloped);
                        }
                        by_a = weighted.mul_add(simd.splat(slopes[0][a]), by_a);
                        by_b = sloped.mul_add(simd.splat(weights[0][a]), by_b);
                        plain = weighted.mul_add(simd.splat(weights[0][a]), plain);
                    }
                    let charge = simd.splat(site.charge);
                    let (weights_c, slopes_c) = (simd.load(&weights[2]) * charge, simd.load(&slopes[2]) * charge);
                    *gradient = [(by_a * weights_c).sum(), (by_b * weights_c).sum(), (plain * slopes_c).sum()];
                }
            }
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

/// Adds up the pencils' copies of the grid's plane at `a`.
#[inline(always)]
pub fn merge_plane(layout: &Layout, pencils: &[Pencil], a: usize, plane: &mut [f32]) {
    let [size_a, size_b, size_c] = layout.grid;
    plane.fill(0.0);
    for (along, pencils) in pencils.chunks(layout.cuts[1].pieces()).enumerate() {
        let reach = layout.cuts[0].reach(along, layout.order);
        for unwrapped in [a, a + size_a].into_iter().filter(|unwrapped| reach.contains(unwrapped)) {
            for (across, pencil) in pencils.iter().enumerate() {
                for (b, row) in layout.cuts[1].reach(across, layout.order).zip(pencil.rows(unwrapped - reach.start)) {
                    let sums = &mut plane[wrap(b, size_b) * size_c..][..size_c];
                    sums.iter_mut().zip(row).for_each(|(sum, charge)| *sum += charge);
                }
            }
        }
    }
}

#[inline(always)]
fn wrap(point: usize, size: usize) -> usize {
    if point < size { point } else { point - size }
}
