//! The real transform of one plane, over b and c. Along c, two real rows travel as the two parts of one complex line.
//!
//! A plane's spectrum has the wave numbers along c, up to half its size, across the lanes. It is ordered by those
//! *bands* of eight, then by the wave number along b. Lanes beyond the last wave number hold zero.

use super::fft::{Complex, Fft, Point};
use super::lanes::{Engine, LANES, Lanes, at_eight_lanes, to_lanes, transpose};
use super::pencil::Density;
use crate::memory::held;
use crate::simd::Simd;

/// The rows that are transformed together.
const ROWS: usize = 2 * LANES;

/// What one thread needs for a plane or a few lines.
#[derive(Default)]
pub struct Workspace {
    /// A plane that is transformed along c alone, with each band padded to a multiple of [`ROWS`].
    halfway: Vec<Point>,
    lines: Vec<Point>,
}

impl Workspace {
    /// Room for lines of these lengths.
    pub fn lines<const N: usize>(&mut self, lengths: [usize; N]) -> [&mut [Point]; N] {
        split_up(&mut self.lines, lengths)
    }

    pub fn bytes(&self) -> usize {
        held(&self.halfway) + held(&self.lines)
    }
}

fn split_up<const N: usize>(points: &mut Vec<Point>, lengths: [usize; N]) -> [&mut [Point]; N] {
    points.resize(points.len().max(lengths.iter().sum()), Point::default());
    let mut rest = &mut points[..];
    lengths.map(|length| rest.split_off_mut(..length).expect("there is room for all"))
}

pub struct PlaneFft {
    engine: Engine,
    along_b: Fft,
    along_c: Fft,
    size_b: usize,
    size_c: usize,
}

impl PlaneFft {
    pub fn new(engine: Engine, size_b: usize, size_c: usize) -> Self {
        Self { engine, along_b: Fft::new(engine, size_b), along_c: Fft::new(engine, size_c), size_b, size_c }
    }

    pub fn bands(size_c: usize) -> usize {
        (size_c / 2 + 1).div_ceil(LANES)
    }

    /// The vectors in a row of real numbers. Those rows share their storage with the spectrum.
    #[inline(always)]
    fn row_vectors(&self) -> usize {
        self.size_c.div_ceil(LANES)
    }

    /// The real numbers at `b`, after [`Self::backward`].
    #[inline(always)]
    pub fn row<'a>(&self, plane: &'a [Point], b: usize) -> &'a [f32] {
        &bytemuck::cast_slice(plane)[b * self.row_vectors() * LANES..][..self.size_c]
    }

    /// The halfway plane, two lines along c that are padded to whole vectors, and a spare line for either axis.
    fn room_in<'a>(&self, workspace: &'a mut Workspace) -> (&'a mut [Point], [&'a mut [Point]; 3]) {
        let [halfway] =
            split_up(&mut workspace.halfway, [Self::bands(self.size_c) * self.size_b.next_multiple_of(ROWS)]);
        let padded = self.row_vectors() * LANES;
        (halfway, split_up(&mut workspace.lines, [padded, padded, padded.max(self.size_b)]))
    }

    /// Fills `plane` with the spectrum of the density's plane at `a`.
    pub fn forward(&self, density: &Density, a: usize, plane: &mut [Point], workspace: &mut Workspace) {
        let (Self { size_b, size_c, .. }, width) = (self, self.row_vectors());
        let (halfway, [line, result, spare]) = self.room_in(workspace);
        let band_len = size_b.next_multiple_of(ROWS);
        at_eight_lanes!(self.engine, |simd| {
            let reals = &mut bytemuck::cast_slice_mut::<_, Lanes>(plane)[..size_b * width];
            read_density(density, a, reals.as_flattened_mut(), width * LANES);
            for (batch, rows) in reals.chunks(ROWS * width).enumerate() {
                rows_to_line(simd, rows, width, line);
                self.along_c.run(&line[..*size_c], &mut result[..*size_c], spare);
                for (band, points) in halfway.chunks_exact_mut(band_len).enumerate() {
                    separate(simd, &result[..*size_c], band, &mut points.as_chunks_mut().0[batch]);
                }
            }
        });
        for (from, to) in halfway.chunks_exact(band_len).zip(plane.chunks_exact_mut(*size_b)) {
            self.along_b.run(&from[..*size_b], to, spare);
        }
    }

    /// Replaces the conjugate of a spectrum by its real rows, times their number of points.
    pub fn backward(&self, plane: &mut [Point], workspace: &mut Workspace) {
        let (Self { size_b, size_c, .. }, width) = (self, self.row_vectors());
        let (halfway, [line, result, spare]) = self.room_in(workspace);
        let band_len = size_b.next_multiple_of(ROWS);
        for (from, to) in plane.chunks_exact(*size_b).zip(halfway.chunks_exact_mut(band_len)) {
            let (to, padding) = to.split_at_mut(*size_b);
            self.along_b.run(from, to, spare);
            padding.fill(Point::default());
        }
        at_eight_lanes!(self.engine, |simd| {
            let reals = &mut bytemuck::cast_slice_mut::<_, Lanes>(plane)[..size_b * width];
            for (batch, rows) in reals.chunks_mut(ROWS * width).enumerate() {
                for (band, points) in halfway.chunks_exact(band_len).enumerate() {
                    join(simd, &points.as_chunks().0[batch], band, &mut line[..*size_c]);
                }
                self.along_c.run(&line[..*size_c], &mut result[..*size_c], spare);
                line_to_rows(simd, result, rows, width);
            }
        });
    }
}

/// Fills rows that start `stride` apart with half of the density, in e. The half belongs to [`separate`].
#[inline(always)]
fn read_density(density: &Density, a: usize, plane: &mut [f32], stride: usize) {
    let (factor, sums) = (0.5 * (1.0 / density.units), bytemuck::cast_slice_mut(plane));
    density.merge_plane(a, sums, stride);
    let spilled = density.spilled_points(a, sums, stride);
    for point in plane.iter_mut() {
        *point = factor * point.to_bits() as i32 as f32;
    }
    for (at, sum) in spilled {
        plane[at] = factor * sum as f32;
    }
}

/// Puts even rows into the real parts of the lanes, and odd rows into the imaginary parts. Missing rows are zero.
#[inline(always)]
fn rows_to_line<S: Simd>(simd: S, rows: &[Lanes], width: usize, line: &mut [Point]) {
    for (column, points) in line.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        for part in 0..2 {
            let mut block = [Lanes::default(); LANES];
            for lane in 0..LANES {
                block[lane] = *rows.get((2 * lane + part) * width + column).unwrap_or(&[0.0; LANES]);
            }
            let values = transpose(simd, &block);
            for at in 0..LANES {
                *points[at].part_mut(part) = to_lanes(values[at]);
            }
        }
    }
}

/// Undoes [`rows_to_line`].
#[inline(always)]
fn line_to_rows<S: Simd>(simd: S, line: &[Point], rows: &mut [Lanes], width: usize) {
    for (column, points) in line.as_chunks::<LANES>().0.iter().enumerate() {
        for part in 0..2 {
            let values = transpose_part(simd, points, 1, part);
            for lane in 0..LANES {
                if let Some(row) = rows.get_mut((2 * lane + part) * width + column) {
                    *row = to_lanes(values[lane]);
                }
            }
        }
    }
}

/// Transposes the real or the imaginary parts of eight points that lie `step` apart.
#[inline(always)]
fn transpose_part<S: Simd>(simd: S, points: &[Point], step: usize, part: usize) -> [S::Floats; LANES] {
    let mut block = [Lanes::default(); LANES];
    for at in 0..LANES {
        block[at] = if part == 0 { points[at * step].re } else { points[at * step].im };
    }
    transpose(simd, &block)
}

/// Takes one band of each row's own spectrum out of the transformed line.
#[inline(always)]
fn separate<S: Simd>(simd: S, line: &[Point], band: usize, rows: &mut [Point; ROWS]) {
    // The real and the imaginary parts of the even rows, then of the odd rows.
    let mut blocks = [[Lanes::default(); LANES]; 4];
    for at in 0..LANES {
        let k = band * LANES + at;
        if 2 * k <= line.len() {
            let (own, opposite) = (line[k].load(simd), line[if k == 0 { 0 } else { line.len() - k }].load(simd));
            (blocks[0][at], blocks[1][at]) = (to_lanes(own.re + opposite.re), to_lanes(own.im - opposite.im));
            (blocks[2][at], blocks[3][at]) = (to_lanes(own.im + opposite.im), to_lanes(opposite.re - own.re));
        }
    }
    for block in 0..4 {
        let values = transpose(simd, &blocks[block]);
        for lane in 0..LANES {
            *rows[2 * lane + block / 2].part_mut(block % 2) = to_lanes(values[lane]);
        }
    }
}

/// Undoes [`separate`], but for its factor of two.
#[inline(always)]
fn join<S: Simd>(simd: S, rows: &[Point; ROWS], band: usize, line: &mut [Point]) {
    let (even_re, even_im) = (transpose_part(simd, rows, 2, 0), transpose_part(simd, rows, 2, 1));
    let (odd_re, odd_im) = (transpose_part(simd, &rows[1..], 2, 0), transpose_part(simd, &rows[1..], 2, 1));
    for at in 0..LANES {
        let k = band * LANES + at;
        if k == 0 || 2 * k == line.len() {
            // These waves are their own opposites. An imaginary part would leak into the other row.
            line[k] = Complex { re: even_re[at], im: odd_re[at] }.to_point();
        } else if 2 * k < line.len() {
            line[k] = Complex { re: even_re[at] - odd_im[at], im: even_im[at] + odd_re[at] }.to_point();
            line[line.len() - k] = Complex { re: even_re[at] + odd_im[at], im: odd_re[at] - even_im[at] }.to_point();
        }
    }
}
