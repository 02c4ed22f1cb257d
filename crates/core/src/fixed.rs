//! The fixed-point sums that make results independent of the order of addition.
//!
//! No range survives clashing atoms, and a wrapped sum looks like any other. So a contribution of [`LARGE`] or more,
//! which is rare, also adds its size to a running *load*. While the load stays under [`MAX_LOAD`], no sum can have
//! wrapped; past it, the evaluation fails. That holds while one atom takes under 65,536 contributions just short of
//! `LARGE`, which for 1-4 pairs the topology checks, and which no ordinary pairs reach without pushing each other harder.

use crate::backend::{Overflow, RawTotals};
use crate::vector::Vector;

/// Units of a force sum per kcal/mol/Å. Energies are rounded to the same units of kcal/mol.
pub const SCALE: f64 = (1u64 << 32) as f64;
/// The totals have this many bits more, so that they hold the product of a displacement and an `exact` pair force.
pub const TOTAL_EXTRA_BITS: u32 = 7;
/// The size from which a contribution counts towards the load.
pub const LARGE: f32 = 16384.0;
/// The load at which an evaluation fails: half the range of a force sum.
pub const MAX_LOAD: u64 = 1 << 30;

/// The row and the column of each element of a virial.
pub const TENSOR_ELEMENTS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

/// Converts a force sum to kcal/mol/Å.
#[inline]
pub fn from_fixed(sum: i64) -> f64 {
    sum as f64 / SCALE
}

/// Splits a total into upper·2³² + lower, so that many such add up with no carry between them.
pub fn to_halves(total: i128) -> [i64; 2] {
    [(total >> 32) as i64, i64::from(total as u32)]
}

/// The reverse, for any sum of such halves.
pub fn from_halves([upper, lower]: [i64; 2]) -> i128 {
    (i128::from(upper) << 32) + i128::from(lower)
}

/// Rounds to the nearest unit, ties to even. A value that is too large for that has filled the load.
#[inline(always)]
fn to_fixed(value: f64, large: bool) -> i64 {
    if large { (value * SCALE).round_ties_even() as i64 } else { small_to_fixed(value) }
}

/// The same for a value below [`LARGE`].
#[inline(always)]
pub(crate) fn small_to_fixed(value: f64) -> i64 {
    // In the sum with this number, the last bit of an f64 is one unit.
    const ROUNDER: f64 = (3u64 << 51) as f64 / SCALE;
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// The size by which a force counts towards the load.
#[inline(always)]
pub fn magnitude_of([x, y, z]: [f32; 3]) -> f32 {
    x.abs() + y.abs() + z.abs()
}

/// True for NaN as well.
#[inline(always)]
fn is_large(magnitude: f32) -> bool {
    magnitude >= LARGE || magnitude.is_nan()
}

/// The energies that a device sums. Their values are places in [`Ledger::totals`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the fields of `Energy`")]
pub enum Term {
    LjPairs = 6,
    Direct,
    LjOneFour,
    CoulombOneFour,
    Exclusion,
    Reciprocal,
}

/// The energies, the virial and the load, all as integers. `kernels/shared/common/sums.cuh` has the same operations.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ledger {
    /// The virial as [`TENSOR_ELEMENTS`] orders it, then each [`Term`], in units of 2⁻³⁹ kcal/mol.
    pub totals: [i128; 12],
    /// The sum of the large contributions' sizes.
    pub load: u64,
    /// The bits of the largest force's magnitude, then its atom's index plus one; zero if no force was large.
    pub worst: u64,
}

impl Ledger {
    /// Counts a contribution towards the load if it is large, and returns whether it is. A force names its atom.
    #[inline(always)]
    pub fn weigh(&mut self, magnitude: f32, atom: Option<usize>) -> bool {
        let large = is_large(magnitude);
        if large {
            self.add_to_load(magnitude, atom);
        }
        large
    }

    #[cold]
    fn add_to_load(&mut self, magnitude: f32, atom: Option<usize>) {
        // NaN becomes infinity, because its bits differ between processors.
        let magnitude = if magnitude.is_nan() { f32::INFINITY } else { magnitude };
        self.load = self.load.saturating_add((magnitude as u64).min(MAX_LOAD));
        if let Some(atom) = atom {
            self.worst = self.worst.max(u64::from(magnitude.to_bits()) << 32 | (atom as u64 + 1));
        }
    }

    /// Weighs one contribution to an atom's force, rounds it and adds it to `sum`.
    #[inline(always)]
    pub fn add_force(&mut self, sum: &mut [i64; 3], atom: usize, [x, y, z]: Vector) {
        // The first test only saves the conversions.
        let small = x.abs() + y.abs() + z.abs() < 0.5 * f64::from(LARGE);
        let large = !small && self.weigh(magnitude_of([x as f32, y as f32, z as f32]), Some(atom));
        add_units(sum, [to_fixed(x, large), to_fixed(y, large), to_fixed(z, large)]);
    }

    /// The same for a Lennard-Jones energy and a potential that an atom gets.
    #[inline(always)]
    pub fn add_shares(&mut self, sums: &mut [i64; 2], atom: usize, values: [f64; 2]) {
        for k in 0..2 {
            let large = self.weigh((values[k] as f32).abs(), Some(atom));
            sums[k] = sums[k].wrapping_add(to_fixed(values[k], large));
        }
    }

    /// Weighs one contribution to an energy, rounds it and adds it.
    #[inline(always)]
    pub fn add_energy(&mut self, term: Term, energy: f64) {
        self.add_total(term as usize, energy);
    }

    /// The same for each element of the virial.
    #[inline(always)]
    pub fn add_virial(&mut self, virial: [f64; 6]) {
        for (word, element) in virial.into_iter().enumerate() {
            self.add_total(word, element);
        }
    }

    #[inline(always)]
    fn add_total(&mut self, word: usize, value: f64) {
        let large = self.weigh((value as f32).abs(), None);
        self.totals[word] = self.totals[word].wrapping_add(i128::from(to_fixed(value, large)) << TOTAL_EXTRA_BITS);
    }

    /// Adds what another ledger holds.
    pub fn merge(&mut self, other: &Self) {
        self.totals.iter_mut().zip(other.totals).for_each(|(sum, part)| *sum = sum.wrapping_add(part));
        self.load = self.load.saturating_add(other.load);
        self.worst = self.worst.max(other.worst);
    }

    /// The sum of two.
    pub fn merged(mut self, other: Self) -> Self {
        self.merge(&other);
        self
    }

    /// The atom that took the largest force, if any was large.
    pub fn worst_atom(&self) -> Option<usize> {
        (self.worst as u32).checked_sub(1).map(|atom| atom as usize)
    }

    /// Rounds each total once to f64.
    pub fn raw_totals(&self) -> RawTotals {
        let total = |word: usize| self.totals[word] as f64 / (SCALE * f64::from(1 << TOTAL_EXTRA_BITS));
        let mut totals = RawTotals { virial: std::array::from_fn(total), ..Default::default() };
        let energy = &mut totals.energy;
        energy.lj_pairs = total(Term::LjPairs as usize);
        energy.direct = total(Term::Direct as usize);
        energy.lj_one_four = total(Term::LjOneFour as usize);
        energy.coulomb_one_four = total(Term::CoulombOneFour as usize);
        energy.exclusion = total(Term::Exclusion as usize);
        energy.reciprocal = total(Term::Reciprocal as usize);
        totals.overflow = (self.load >= MAX_LOAD).then_some(Overflow { atom: self.worst_atom() });
        totals
    }
}

/// Adds to a force sum. It may wrap only once the load is full.
#[inline(always)]
pub fn add_units(sum: &mut [i64; 3], units: [i64; 3]) {
    for axis in 0..3 {
        sum[axis] = sum[axis].wrapping_add(units[axis]);
    }
}
