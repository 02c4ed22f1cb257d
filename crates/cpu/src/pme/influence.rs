//! The influence function, the energy and the virial: what [`Waves`] defines wave by wave, for a column at a time.

use std::f64::consts::PI;

use molkern_core::fixed::{LARGE, Ledger, SCALE, TENSOR_ELEMENTS, TOTAL_EXTRA_BITS, Term};
use molkern_core::pme::PmeSpec;
use molkern_core::pme::splines::{deconvolution_factors, wave_number};
use molkern_core::pme::waves::{LEAST_INFLUENCE, Waves};
use molkern_core::vector::{combine, dot};
use molkern_core::{Cell, Want};

use super::fft::Point;
use super::lanes::{LANES, Lanes, to_lanes};
use crate::simd::{Floats, Ints, IntsOf, Simd};

/// No element of a wave's virial exceeds its energy by this factor, because waves end at an exponent of 128.
const MOST_VIRIAL_PER_ENERGY: f32 = 512.0;
/// The waves along a whose influence is computed together. That takes long chains of operations, which must overlap.
const RUN: usize = 32;
/// The most vectors that a [`FixedSum`] holds.
const MOST_TERMS: usize = 128;

/// The waves that share their wave number along b, and whose wave numbers along c lie in one band of eight.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub cell: &'a Cell,
    pub b: usize,
    pub band: usize,
}

pub struct Influence {
    spec: PmeSpec,
    waves: Waves,
    deconvolution: [Vec<f64>; 3],
    /// The signed wave numbers along a, padded to whole runs.
    numbers: Vec<f64>,
}

impl Influence {
    pub fn new(spec: &PmeSpec) -> Self {
        let grid = spec.mesh.grid;
        Self {
            spec: *spec,
            waves: Waves::new(spec),
            deconvolution: grid.map(|size| deconvolution_factors(spec.mesh.order, size)),
            numbers: (0..grid[0].next_multiple_of(RUN)).map(|a| wave_number(a % grid[0], grid[0])).collect(),
        }
    }

    /// Tabulates a column. Lanes that hold no wave are left alone.
    #[inline(always)]
    pub fn fill(&self, Column { cell, b, band }: Column, table: &mut [Lanes]) {
        let ([size_a, size_b, size_c], [along_a, along_b, along_c]) = (self.spec.mesh.grid, &self.deconvolution);
        let factor = self.spec.coulomb_constant / (PI * cell.volume());
        let mut influences = [0.0; RUN];
        for (lane, c) in (0..LANES).zip(band * LANES..size_c / 2 + 1) {
            let own = [wave_number(b, size_b), wave_number(c, size_c)];
            let mirror = [if 2 * b == size_b { -own[0] } else { own[0] }, own[1].abs()];
            for ((rows, numbers), along_a) in
                table.chunks_mut(RUN).zip(self.numbers.as_chunks().0).zip(along_a.chunks(RUN))
            {
                let mut means = self.screened(cell, numbers, own);
                if mirror != own {
                    let mirrors = self.screened(cell, numbers, mirror);
                    means.iter_mut().zip(&mirrors).for_each(|(mean, mirror)| *mean = 0.5 * (*mean + mirror));
                }
                for ((influence, mean), along_a) in influences.iter_mut().zip(&means).zip(along_a) {
                    let value = factor * (along_a * along_b[b] * along_c[c]) * mean;
                    *influence = if value < LEAST_INFLUENCE { 0.0 } else { value as f32 };
                }
                rows.iter_mut().zip(&influences).for_each(|(row, &influence)| row[lane] = influence);
            }
            if size_a.is_multiple_of(2) {
                table[size_a / 2][lane] = self.waves.influence(cell, [size_a / 2, b, c]);
            }
        }
        if b == 0 && band == 0 {
            table[0][0] = 0.0;
        }
    }

    /// exp(−π²m²/α²)/m² for each wave number along a, by the steps of [`molkern_core::pme::waves::decay`].
    #[inline(always)]
    fn screened(&self, cell: &Cell, numbers: &[f64; RUN], [b, c]: [f64; 2]) -> [f64; RUN] {
        const INVERSES: [f64; 12] = {
            let (mut inverses, mut at) = ([0.0; 12], 0);
            while at < 12 {
                (inverses[at], at) = (1.0 / (12 - at) as f64, at + 1);
            }
            inverses
        };
        let (alpha, reciprocal) = (self.spec.mesh.alpha, *cell.reciprocal());
        let (mut squares, mut smalls, mut values) = ([0.0; RUN], [0.0; RUN], [1.0; RUN]);
        for at in 0..RUN {
            let wave = combine([numbers[at], b, c], &reciprocal);
            squares[at] = dot(wave, wave);
            smalls[at] = PI * PI / (alpha * alpha) * squares[at] * (-1.0 / 256.0);
        }
        for inverse in INVERSES {
            for at in 0..RUN {
                values[at] = 1.0 + smalls[at] * inverse * values[at];
            }
        }
        for _ in 0..8 {
            for value in &mut values {
                *value *= *value;
            }
        }
        for at in 0..RUN {
            values[at] = if smalls[at] > -0.5 { values[at] } else { 0.0 } / squares[at];
        }
        values
    }

    /// Adds the energy and the virial of a column. Waves with a mirror or a large energy go one by one.
    #[inline(always)]
    pub fn add_totals<S: Simd>(
        &self,
        simd: S,
        column: Column,
        table: &[Lanes],
        spectrum: &[Point],
        want: Want,
        ledger: &mut Ledger,
    ) {
        let (Column { cell, b, band }, [size_a, size_b, size_c]) = (column, self.spec.mesh.grid);
        let [per_a, per_b, per_c] = *cell.reciprocal();
        let (zero, pi_over_alpha) = (simd.splat(0.0), simd.splat((PI / self.spec.mesh.alpha) as f32));
        let (mut shares, mut limits, mut from_c) = ([1.0; LANES], [0.0; LANES], [[0.0; LANES]; 3]);
        for lane in 0..LANES {
            let c = band * LANES + lane;
            shares[lane] = if c == 0 || 2 * c == size_c { 0.5 } else { 1.0 };
            limits[lane] = if 2 * b == size_b || 2 * c == size_c { 0.0 } else { LARGE / MOST_VIRIAL_PER_ENERGY };
            for axis in 0..3 {
                from_c[axis][lane] = c as f64 * per_c[axis];
            }
        }
        let from_b = per_b.map(|per_b| wave_number(b, size_b) * per_b);
        let negligible = simd.splat((0.5 / SCALE) as f32 / MOST_VIRIAL_PER_ENERGY);
        for first in (0..size_a).step_by(MOST_TERMS) {
            let mut sums = [FixedSum::new(simd); 7];
            let mut singles = [0u8; MOST_TERMS];
            for (a, singles) in (first..size_a).zip(&mut singles) {
                let value = spectrum[a].load(simd);
                let energy =
                    simd.load(&shares) * simd.load(&table[a]) * value.re.mul_add(value.re, value.im * value.im);
                let (limits, ignored) =
                    (if 2 * a == size_a { zero } else { simd.load(&limits) }, energy.less_than_bits(negligible));
                if ignored == u32::from(u8::MAX) {
                    continue;
                }
                *singles = !(energy.less_than_bits(limits) | ignored) as u8;
                let energy = energy.keep(energy.less_than(limits));
                sums[6].add(energy);
                if !want.virial() {
                    continue;
                }

                let mut m = [zero; 3];
                for axis in 0..3 {
                    let (from_a_and_b, mut lanes) = (self.numbers[a] * per_a[axis] + from_b[axis], Lanes::default());
                    for lane in 0..LANES {
                        lanes[lane] = (from_a_and_b + from_c[axis][lane]) as f32;
                    }
                    m[axis] = simd.load(&lanes);
                }
                let mut inverses = to_lanes(m[2].mul_add(m[2], m[1].mul_add(m[1], m[0] * m[0])));
                for inverse in &mut inverses {
                    *inverse = 1.0 / *inverse;
                }
                let weight = simd.splat(-2.0) * energy * pi_over_alpha.mul_add(pi_over_alpha, simd.load(&inverses));
                // The wave of length zero has no energy, but its weight is NaN.
                let weight = weight.keep(zero.less_than(energy));
                for word in 0..6 {
                    let (row, column) = TENSOR_ELEMENTS[word];
                    sums[word].add((weight * m[row]).mul_add(m[column], if row == column { energy } else { zero }));
                }
            }
            for (sum, word) in sums.into_iter().zip([0, 1, 2, 3, 4, 5, Term::Reciprocal as usize]) {
                ledger.totals[word] = ledger.totals[word].wrapping_add(i128::from(sum.units()) << TOTAL_EXTRA_BITS);
            }
            for (a, mut lanes) in (first..size_a).zip(singles) {
                while lanes != 0 {
                    let lane = lanes.trailing_zeros() as usize;
                    let value = [spectrum[a].re[lane], spectrum[a].im[lane]];
                    self.waves.add_totals(cell, [a, b, band * LANES + lane], table[a][lane], value, ledger);
                    lanes &= lanes - 1;
                }
            }
        }
    }
}

/// Sums vectors of values below [`LARGE`], each rounded to the fixed-point unit as a [`Ledger`] does it.
#[derive(Clone, Copy)]
struct FixedSum<S: Simd> {
    simd: S,
    /// In units of 2⁻⁸.
    coarse: IntsOf<S>,
    /// What that leaves, in units of 2⁻³².
    fine: IntsOf<S>,
}

impl<S: Simd> FixedSum<S> {
    const COARSE_BITS: u32 = 8;
    const FINE_BITS: u32 = 24;

    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { simd, coarse: simd.splat_int(0), fine: simd.splat_int(0) }
    }

    #[inline(always)]
    fn add(&mut self, values: S::Floats) {
        // In the sum with this number, the last bit is one coarse unit. What that rounds off is exact in f32.
        let rounder = self.simd.splat((3 << (22 - Self::COARSE_BITS)) as f32);
        let rounded = values + rounder;
        self.coarse = self.coarse + (rounded.to_bits() - rounder.to_bits());
        self.fine = self.fine + ((values - (rounded - rounder)) * self.simd.splat(SCALE as f32)).round_to_ints();
    }

    #[inline(always)]
    fn units(self) -> i64 {
        let (mut coarse, mut fine) = ([0; LANES], [0; LANES]);
        self.coarse.store(&mut coarse);
        self.fine.store(&mut fine);
        (0..LANES).map(|lane| (i64::from(coarse[lane]) << Self::FINE_BITS) + i64::from(fine[lane])).sum()
    }
}
