//! The one-dimensional transform: Stockham's, forward only. Transforming the conjugate gives the inverse's conjugate.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Mul, Sub};

use molkern_core::pme::fft::{radix_for, twiddles};

#[derive(Debug, Clone, Copy, Default)]
pub struct Complex {
    pub re: f32,
    pub im: f32,
}

impl Add for Complex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Complex {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Complex {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { re: self.re.mul_add(other.re, -(self.im * other.im)), im: self.re.mul_add(other.im, self.im * other.re) }
    }
}

impl Complex {
    pub fn conjugate(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    pub fn times_minus_i(self) -> Self {
        Self { re: self.im, im: -self.re }
    }

    pub fn scaled(self, factor: f32) -> Self {
        Self { re: factor * self.re, im: factor * self.im }
    }

    fn add_scaled(self, factor: f32, other: Self) -> Self {
        Self { re: factor.mul_add(other.re, self.re), im: factor.mul_add(other.im, self.im) }
    }
}

const MAX_RADIX: usize = 8;

/// The transform of one length.
pub struct Fft {
    twiddles: Vec<Complex>,
    /// By radix, exp(2πik/radix) for each k.
    unit_roots: [Vec<Complex>; MAX_RADIX],
}

impl Fft {
    /// The length must have no prime factor above 7.
    pub fn new(length: usize) -> Self {
        let table = |length: usize| twiddles(length).into_iter().map(|[re, im]| Complex { re, im });
        let unit_roots = std::array::from_fn(|radix| table(radix).map(Complex::conjugate).collect());
        Self { twiddles: table(length).collect(), unit_roots }
    }

    /// Transforms a line of (real, imaginary) pairs.
    pub fn of_pairs(&self, line: &[[f32; 2]]) -> Vec<[f32; 2]> {
        let line = self.transform(line.iter().map(|&[re, im]| Complex { re, im }).collect());
        line.into_iter().map(|value| [value.re, value.im]).collect()
    }

    pub(super) fn transform(&self, mut line: Vec<Complex>) -> Vec<Complex> {
        let (length, mut merged, mut done) = (line.len(), line.clone(), 1);
        // Each stage merges `radix` transforms of `done` points.
        while done < length {
            let radix = radix_for(length / done);
            let apart = length / radix;
            for j in 0..apart {
                let (k, mut v) = (j % done, [Complex::default(); MAX_RADIX]);
                for r in 0..radix {
                    v[r] = line[j + r * apart];
                    if done > 1 && r > 0 {
                        v[r] = v[r] * self.twiddles[k * r * (apart / done)];
                    }
                }
                self.butterfly(&mut v[..radix]);
                for r in 0..radix {
                    merged[(j - k) * radix + k + r * done] = v[r];
                }
            }
            std::mem::swap(&mut line, &mut merged);
            done *= radix;
        }
        line
    }

    /// The discrete Fourier transform of up to eight values, in place.
    fn butterfly(&self, v: &mut [Complex]) {
        match v.len() {
            1 => {}
            2 | 4 | 8 => self.even_butterfly(v),
            _ => self.odd_butterfly(v),
        }
    }

    fn even_butterfly(&self, v: &mut [Complex]) {
        let (radix, half) = (v.len(), v.len() / 2);
        let [mut even, mut odd] = [[Complex::default(); MAX_RADIX / 2]; 2];
        for k in 0..half {
            (even[k], odd[k]) = (v[2 * k], v[2 * k + 1]);
        }
        self.butterfly(&mut even[..half]);
        self.butterfly(&mut odd[..half]);
        for k in 0..half {
            let eighths = k * 8 / radix;
            let mut turned = if eighths >= 2 { odd[k].times_minus_i() } else { odd[k] };
            if eighths % 2 == 1 {
                turned = (turned + turned.times_minus_i()).scaled(FRAC_1_SQRT_2);
            }
            (v[k], v[k + half]) = (even[k] + turned, even[k] - turned);
        }
    }

    fn odd_butterfly(&self, v: &mut [Complex]) {
        let (radix, half, first) = (v.len(), v.len() / 2, v[0]);
        let roots = &self.unit_roots[radix];
        let [mut sums, mut differences] = [[Complex::default(); MAX_RADIX / 2]; 2];
        for k in 0..half {
            (sums[k], differences[k]) = (v[k + 1] + v[radix - 1 - k], v[k + 1] - v[radix - 1 - k]);
            v[0] = v[0] + sums[k];
        }
        for m in 1..=half {
            let mut cosines = first.add_scaled(roots[m].re, sums[0]);
            let mut sines = differences[0].scaled(roots[m].im);
            for k in 1..half {
                let root = roots[m * (k + 1) % radix];
                cosines = cosines.add_scaled(root.re, sums[k]);
                sines = sines.add_scaled(root.im, differences[k]);
            }
            (v[m], v[radix - m]) = (cosines + sines.times_minus_i(), cosines - sines.times_minus_i());
        }
    }
}
