//! Stockham's transform of eight lines at once, one in each lane. It goes forward only: transforming the conjugate gives
//! the inverse's conjugate.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable};
use molkern_core::pme::fft::{radix_for, twiddles};

use super::lanes::{Engine, Lanes, at_eight_lanes, to_lanes};
use crate::simd::{Floats, Simd};

const MAX_RADIX: usize = 8;

/// One point of each of eight lines, in one cache line.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Point {
    pub re: Lanes,
    pub im: Lanes,
}

impl Point {
    /// The real parts for 0, and the imaginary parts for 1.
    #[inline(always)]
    pub fn part_mut(&mut self, part: usize) -> &mut Lanes {
        if part == 0 { &mut self.re } else { &mut self.im }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Complex<S::Floats> {
        Complex { re: simd.load(&self.re), im: simd.load(&self.im) }
    }
}

/// A [`Point`] in registers.
#[derive(Clone, Copy)]
pub struct Complex<F> {
    pub re: F,
    pub im: F,
}

impl<F: Floats> Add for Complex<F> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<F: Floats> Sub for Complex<F> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<F: Floats> Complex<F> {
    #[inline(always)]
    pub fn to_point(self) -> Point {
        Point { re: to_lanes(self.re), im: to_lanes(self.im) }
    }

    #[inline(always)]
    fn times(self, re: F, im: F) -> Self {
        Self { re: self.re.mul_sub(re, self.im * im), im: self.re.mul_add(im, self.im * re) }
    }

    #[inline(always)]
    fn scaled(self, factor: F) -> Self {
        Self { re: factor * self.re, im: factor * self.im }
    }

    #[inline(always)]
    fn add_scaled(self, factor: F, other: Self) -> Self {
        Self { re: factor.mul_add(other.re, self.re), im: factor.mul_add(other.im, self.im) }
    }

    #[inline(always)]
    fn plus_and_minus(self, other: Self) -> (Self, Self) {
        (self + other, self - other)
    }

    /// The same, with `other` times −i.
    #[inline(always)]
    fn plus_and_minus_turned(self, other: Self) -> (Self, Self) {
        (
            Self { re: self.re + other.im, im: self.im - other.re },
            Self { re: self.re - other.im, im: self.im + other.re },
        )
    }
}

/// Merges `radix` transforms of `done` points.
struct Stage {
    radix: usize,
    done: usize,
    /// For each of those points, the factor of each transform.
    twiddles: Vec<[[f32; 2]; MAX_RADIX]>,
    /// exp(2πik/radix) for each k.
    roots: [[f32; 2]; MAX_RADIX],
}

/// The transform of one length.
pub struct Fft {
    engine: Engine,
    stages: Vec<Stage>,
}

impl Fft {
    pub fn new(engine: Engine, length: usize) -> Self {
        let (all, mut stages, mut done) = (twiddles(length), Vec::new(), 1);
        while done < length {
            let radix = radix_for(length / done);
            let (step, roots) = (length / (radix * done), twiddles(radix));
            stages.push(Stage {
                radix,
                done,
                twiddles: (0..done).map(|k| std::array::from_fn(|r| all[k * (r % radix) * step])).collect(),
                roots: std::array::from_fn(|k| [roots[k % radix][0], -roots[k % radix][1]]),
            });
            done *= radix;
        }
        Self { engine, stages }
    }

    /// Writes the transform of `line` to `result`. `spare` must be at least as long.
    #[inline(never)]
    pub fn run(&self, line: &[Point], result: &mut [Point], spare: &mut [Point]) {
        let spare = &mut spare[..result.len()];
        let (mut to, mut other) = if self.stages.len() % 2 == 1 { (result, spare) } else { (spare, result) };
        at_eight_lanes!(self.engine, |simd| {
            self.stages[0].run::<_, false>(simd, line, to);
            for stage in &self.stages[1..] {
                std::mem::swap(&mut to, &mut other);
                stage.run::<_, true>(simd, other, to);
            }
        });
    }
}

impl Stage {
    #[inline(always)]
    fn run<S: Simd, const TWIDDLED: bool>(&self, simd: S, from: &[Point], to: &mut [Point]) {
        match self.radix {
            2 => self.merge::<S, 2, TWIDDLED>(simd, from, to),
            3 => self.merge::<S, 3, TWIDDLED>(simd, from, to),
            4 => self.merge::<S, 4, TWIDDLED>(simd, from, to),
            5 => self.merge::<S, 5, TWIDDLED>(simd, from, to),
            7 => self.merge::<S, 7, TWIDDLED>(simd, from, to),
            _ => self.merge::<S, 8, TWIDDLED>(simd, from, to),
        }
    }

    #[inline(always)]
    fn merge<S: Simd, const RADIX: usize, const TWIDDLED: bool>(&self, simd: S, from: &[Point], to: &mut [Point]) {
        let (done, apart, roots) = (if TWIDDLED { self.done } else { 1 }, to.len() / RADIX, self.roots);
        // With slices of the loops' own lengths, the loops need few bounds checks.
        let mut sources = [&from[..apart]; RADIX];
        for r in 1..RADIX {
            sources[r] = &from[r * apart..][..apart];
        }
        let (mut first, mut rest) = (0, to);
        while first < apart {
            let mut targets: [&mut [Point]; RADIX] = std::array::from_fn(|_| Default::default());
            for target in &mut targets {
                (*target, rest) = std::mem::take(&mut rest).split_at_mut(done);
            }
            for (k, twiddles) in self.twiddles[..done].iter().enumerate() {
                let mut v = [sources[0][first + k].load(simd); RADIX];
                for r in 1..RADIX {
                    v[r] = sources[r][first + k].load(simd);
                    if TWIDDLED {
                        v[r] = v[r].times(simd.splat(twiddles[r][0]), simd.splat(twiddles[r][1]));
                    }
                }
                match RADIX {
                    2 => (v[0], v[1]) = v[0].plus_and_minus(v[1]),
                    4 => (v[0], v[1], v[2], v[3]) = butterfly_of_four(v[0], v[1], v[2], v[3]),
                    8 => butterfly_of_eight(simd, &mut v),
                    _ => odd_butterfly(simd, &roots, &mut v),
                }
                for r in 0..RADIX {
                    targets[r][k] = v[r].to_point();
                }
            }
            first += done;
        }
    }
}

type Four<T> = (T, T, T, T);

#[inline(always)]
fn butterfly_of_four<F: Floats>(a: Complex<F>, b: Complex<F>, c: Complex<F>, d: Complex<F>) -> Four<Complex<F>> {
    let (even, odd) = (a.plus_and_minus(c), b.plus_and_minus(d));
    let (straight, turned) = (even.0.plus_and_minus(odd.0), even.1.plus_and_minus_turned(odd.1));
    (straight.0, turned.0, straight.1, turned.1)
}

#[inline(always)]
fn butterfly_of_eight<S: Simd>(simd: S, v: &mut [Complex<S::Floats>]) {
    let (even, odd) = (butterfly_of_four(v[0], v[2], v[4], v[6]), butterfly_of_four(v[1], v[3], v[5], v[7]));
    let diagonal = simd.splat(FRAC_1_SQRT_2);
    (v[0], v[4]) = even.0.plus_and_minus(odd.0);
    (v[1], v[5]) = even.1.plus_and_minus(odd.1.plus_and_minus_turned(odd.1).0.scaled(diagonal));
    (v[2], v[6]) = even.2.plus_and_minus_turned(odd.2);
    (v[3], v[7]) = even.3.plus_and_minus_turned(odd.3.plus_and_minus_turned(odd.3).0.scaled(diagonal));
}

#[inline(always)]
fn odd_butterfly<S: Simd, const RADIX: usize>(
    simd: S,
    roots: &[[f32; 2]; MAX_RADIX],
    v: &mut [Complex<S::Floats>; RADIX],
) {
    let first = v[0];
    let (mut sums, mut differences) = ([first; MAX_RADIX / 2], [first; MAX_RADIX / 2]);
    for k in 0..RADIX / 2 {
        (sums[k], differences[k]) = v[k + 1].plus_and_minus(v[RADIX - 1 - k]);
        v[0] = v[0] + sums[k];
    }
    for m in 1..RADIX / 2 + 1 {
        let mut cosines = first.add_scaled(simd.splat(roots[m][0]), sums[0]);
        let mut sines = differences[0].scaled(simd.splat(roots[m][1]));
        for k in 1..RADIX / 2 {
            let [cosine, sine] = roots[m * (k + 1) % RADIX];
            cosines = cosines.add_scaled(simd.splat(cosine), sums[k]);
            sines = sines.add_scaled(simd.splat(sine), differences[k]);
        }
        (v[m], v[RADIX - m]) = cosines.plus_and_minus_turned(sines);
    }
}
