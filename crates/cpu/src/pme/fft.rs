//! Batches of 1-D transforms, and the real 2-D transform of one plane that is made of them.

use std::sync::Arc;

pub use rustfft::num_complex::Complex32 as Complex;
use rustfft::{Fft, FftPlanner};

pub const ZERO: Complex = Complex::new(0.0, 0.0);

/// The transforms along one axis. Neither is normalised.
pub struct Axis {
    pub forward: Lines,
    pub backward: Lines,
}

pub struct Lines(Arc<dyn Fft<f32>>);

impl Axis {
    pub fn new(planner: &mut FftPlanner<f32>, size: usize) -> Self {
        Self { forward: Lines(planner.plan_fft_forward(size)), backward: Lines(planner.plan_fft_inverse(size)) }
    }
}

impl Lines {
    /// Transforms lines that lie end to end.
    pub fn run(&self, lines: &mut [Complex], scratch: &mut Vec<Complex>) {
        scratch.resize(scratch.len().max(self.0.get_inplace_scratch_len()), ZERO);
        self.0.process_with_scratch(lines, scratch);
    }
}

/// Writes `row(r)[c]` to `transposed[c * rows + r]`. Four rows at a time fill half a cache line with each visit.
#[inline(always)]
pub fn transpose<'a>(rows: usize, row: impl Fn(usize) -> &'a [Complex], transposed: &mut [Complex]) {
    let columns = transposed.len() / rows;
    // A grid has at least four points per axis. The last rows may be written twice.
    for first in (0..rows).step_by(4).map(|first| first.min(rows - 4)) {
        let sources = [
            &row(first)[..columns],
            &row(first + 1)[..columns],
            &row(first + 2)[..columns],
            &row(first + 3)[..columns],
        ];
        for (column, target) in (0..columns).zip(transposed.chunks_exact_mut(rows)) {
            let values = [sources[0][column], sources[1][column], sources[2][column], sources[3][column]];
            target[first..first + 4].copy_from_slice(&values);
        }
    }
}

/// The real transform over b and c. Along c, two real rows travel as the two parts of one complex line.
pub struct PlaneFft {
    b: Axis,
    c: Axis,
    size_b: usize,
    size_c: usize,
}

impl PlaneFft {
    pub fn new(planner: &mut FftPlanner<f32>, size_b: usize, size_c: usize) -> Self {
        Self { b: Axis::new(planner, size_b), c: Axis::new(planner, size_c), size_b, size_c }
    }

    /// The real numbers of a plane, by b and c. They share their storage with its spectrum.
    #[inline(always)]
    pub fn reals<'a>(&self, plane: &'a mut [Complex]) -> &'a mut [f32] {
        &mut bytemuck::cast_slice_mut(plane)[..self.size_b * self.size_c]
    }

    /// Replaces a plane's reals by their spectrum: by the wave numbers along c, up to half its size, and along b.
    #[inline(always)]
    pub fn forward(&self, plane: &mut [Complex], lines: &mut Vec<Complex>, scratch: &mut Vec<Complex>) {
        let Self { size_b, size_c, .. } = *self;
        lines.resize(size_b.div_ceil(2) * size_c, ZERO);
        for (line, rows) in lines.chunks_exact_mut(size_c).zip(self.reals(plane).chunks(2 * size_c)) {
            match rows.split_at(size_c) {
                (last, []) => line.iter_mut().zip(last).for_each(|(z, &re)| *z = Complex::new(re, 0.0)),
                (even, odd) => line.iter_mut().zip(even).zip(odd).for_each(|((z, &re), &im)| *z = Complex::new(re, im)),
            }
        }
        self.c.forward.run(lines, scratch);
        for (k, spectra) in plane.chunks_exact_mut(size_b).enumerate() {
            let opposite = if k == 0 { 0 } else { size_c - k };
            let (pairs, last) = spectra.as_chunks_mut();
            for (pair, line) in pairs.iter_mut().zip(lines.chunks_exact(size_c)) {
                let (z, w) = (line[k], line[opposite]);
                *pair = [Complex::new(z.re + w.re, z.im - w.im) * 0.5, Complex::new(z.im + w.im, w.re - z.re) * 0.5];
            }
            if let [last] = last {
                *last = lines[size_b / 2 * size_c + k];
            }
        }
        self.b.forward.run(plane, scratch);
    }

    /// Undoes [`Self::forward`], but for a factor of the number of reals.
    #[inline(always)]
    pub fn backward(&self, plane: &mut [Complex], lines: &mut Vec<Complex>, scratch: &mut Vec<Complex>) {
        let Self { size_b, size_c, .. } = *self;
        self.b.backward.run(plane, scratch);
        lines.resize(size_b.div_ceil(2) * size_c, ZERO);
        for (k, spectra) in plane.chunks_exact(size_b).enumerate() {
            let opposite = if k == 0 { 0 } else { size_c - k };
            let (pairs, last) = spectra.as_chunks();
            for ([u, v], line) in pairs.iter().zip(lines.chunks_exact_mut(size_c)) {
                line[opposite] = Complex::new(u.re + v.im, v.re - u.im);
                line[k] = Complex::new(u.re - v.im, u.im + v.re);
            }
            if let [last] = last {
                let line = &mut lines[size_b / 2 * size_c..];
                (line[opposite], line[k]) = (last.conj(), *last);
            }
        }
        self.c.backward.run(lines, scratch);
        for (line, rows) in lines.chunks_exact(size_c).zip(self.reals(plane).chunks_mut(2 * size_c)) {
            match rows.split_at_mut(size_c) {
                (last, []) => line.iter().zip(last).for_each(|(z, re)| *re = z.re),
                (even, odd) => line.iter().zip(even).zip(odd).for_each(|((z, re), im)| (*re, *im) = (z.re, z.im)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;

    #[test]
    fn a_plane_transforms_like_the_plain_sum_and_back() {
        for (size_b, size_c) in [(4, 4), (5, 6), (6, 7), (9, 5)] {
            let fft = PlaneFft::new(&mut FftPlanner::new(), size_b, size_c);
            let reals: Vec<f32> = (0..size_b * size_c).map(|at| (at * at % 11) as f32 - 5.0).collect();
            let mut plane = vec![ZERO; size_b * (size_c / 2 + 1)];
            fft.reals(&mut plane).copy_from_slice(&reals);
            fft.forward(&mut plane, &mut Vec::new(), &mut Vec::new());
            for (index, got) in plane.iter().enumerate() {
                let turns = |at: usize| {
                    (at / size_c * (index % size_b)) as f32 / size_b as f32
                        + (at % size_c * (index / size_b)) as f32 / size_c as f32
                };
                let terms = reals.iter().enumerate().map(|(at, &real)| Complex::from_polar(real, -TAU * turns(at)));
                assert!((got - terms.sum::<Complex>()).norm() < 1e-3, "{size_b} × {size_c}, index {index}");
            }
            fft.backward(&mut plane, &mut Vec::new(), &mut Vec::new());
            let scale = reals.len() as f32;
            assert!(fft.reals(&mut plane).iter().zip(&reals).all(|(got, real)| (got / scale - real).abs() < 1e-5));
        }
    }
}
