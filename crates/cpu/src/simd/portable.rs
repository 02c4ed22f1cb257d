//! Vectors as plain arrays, for any processor. The compiler vectorises them as far as it can.

use std::array::from_fn;
use std::ops::{Add, BitOr, Mul, Sub};

use super::{Floats, Ints, Quad, Simd, head};

/// Elsewhere a fused multiply-add is a library call.
const HAS_FMA: bool = cfg!(any(target_feature = "fma", target_arch = "aarch64"));

/// `FUSED` says whether `mul_add` rounds once.
#[derive(Clone, Copy)]
pub struct Portable<const N: usize, const FUSED: bool = HAS_FMA>;

#[derive(Clone, Copy)]
pub struct Array<T, const N: usize, const FUSED: bool = HAS_FMA>([T; N]);

macro_rules! lane_by_lane {
    ($($element:ty: $name:ident $method:ident $operation:ident),*) => {$(
        impl<const N: usize, const FUSED: bool> $name for Array<$element, N, FUSED> {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$operation(other.0[lane])))
            }
        }
    )*};
}
lane_by_lane!(f32: Add add add, f32: Sub sub sub, f32: Mul mul mul);
lane_by_lane!(i32: Add add wrapping_add, i32: Sub sub wrapping_sub, i32: BitOr bitor bitor);

#[inline]
fn mask<const N: usize>(holds: impl Fn(usize) -> bool) -> Array<u32, N> {
    Array(from_fn(|lane| if holds(lane) { u32::MAX } else { 0 }))
}

impl<const N: usize, const FUSED: bool> Simd for Portable<N, FUSED> {
    const LANES: usize = N;
    type Floats = Array<f32, N, FUSED>;
    type Fused = Portable<N, true>;
    type Eight = Portable<8>;

    fn eight(self) -> Portable<8> {
        Portable
    }

    fn fused(self) -> Self::Fused {
        Portable
    }

    #[inline(never)]
    fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline]
    fn splat(self, value: f32) -> Self::Floats {
        Array([value; N])
    }

    #[inline]
    fn load(self, values: &[f32]) -> Self::Floats {
        Array(head(values))
    }

    #[inline]
    fn splat_int(self, value: i32) -> Array<i32, N> {
        Array([value; N])
    }

    #[inline]
    fn gather(self, table: &[Quad], row: impl Fn(usize) -> usize) -> [Self::Floats; 4] {
        let rows: [Quad; N] = from_fn(|lane| table[row(lane)]);
        from_fn(|column| Array(from_fn(|lane| rows[lane][column])))
    }

    #[inline]
    fn gather_pairs(self, table: &[[f32; 2]], row: impl Fn(usize) -> usize) -> [Self::Floats; 2] {
        from_fn(|column| Array(from_fn(|lane| table[row(lane)][column])))
    }

    #[inline]
    fn scatter_subtract(self, table: &mut [Quad], row: impl Fn(usize) -> usize, values: [Self::Floats; 3]) {
        for lane in 0..N {
            table[row(lane)].iter_mut().zip(&values).for_each(|(sum, value)| *sum -= value.0[lane]);
        }
    }

    #[inline]
    fn permute(self, table: &[f32], words: &[u32], shift: u32) -> Self::Floats {
        Array(head::<_, N>(words).map(|word| table[..N][(word >> shift) as usize % N]))
    }

    #[inline]
    fn lacks_bits(self, words: &[u32], bits: u32) -> Array<u32, N> {
        mask(|lane| words[..N][lane] & bits == 0)
    }

    #[inline]
    fn compress(self, bits: u32, words: &[u32], packed: &mut [u32]) {
        let mut count = 0;
        for lane in 0..N {
            packed[count] = words[lane];
            count += (bits >> lane & 1) as usize;
        }
    }
}

impl<const N: usize> Ints for Array<i32, N> {
    #[inline]
    fn store(self, values: &mut [i32]) {
        values[..N].copy_from_slice(&self.0);
    }

    #[inline]
    fn halved_bits(self) -> Self {
        Self(self.0.map(|bits| (bits as u32 >> 1) as i32))
    }

    #[inline]
    fn to_exponent(self) -> Self {
        Self(self.0.map(|bits| bits << 23))
    }
}

impl<const N: usize, const FUSED: bool> Floats for Array<f32, N, FUSED> {
    type Ints = Array<i32, N>;
    type Mask = Array<u32, N>;

    #[inline]
    fn store(self, values: &mut [f32]) {
        values[..N].copy_from_slice(&self.0);
    }

    #[inline]
    fn fused_mul_add(self, factor: Self, term: Self) -> Self {
        Self(from_fn(|lane| self.0[lane].mul_add(factor.0[lane], term.0[lane])))
    }

    #[inline]
    fn fused_mul_sub(self, factor: Self, term: Self) -> Self {
        self.fused_mul_add(factor, Self(term.0.map(|value| -value)))
    }

    #[inline]
    fn fused_neg_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.map(|value| -value)).fused_mul_add(factor, term)
    }

    #[inline]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        if FUSED { self.fused_mul_add(factor, term) } else { self * factor + term }
    }

    #[inline]
    fn mul_sub(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, Self(term.0.map(|value| -value)))
    }

    #[inline]
    fn round_to_ints(self) -> Self::Ints {
        if cfg!(target_arch = "aarch64") {
            return Array(self.0.map(|value| value.round_ties_even() as i32));
        }
        // Elsewhere that may be a library call. In the sum with this number, the last bit of an f64 is 1.
        Array(self.0.map(|value| (f64::from(value) + (3u64 << 51) as f64).to_bits() as i32))
    }

    #[inline]
    fn to_bits(self) -> Self::Ints {
        Array(self.0.map(|value| value.to_bits() as i32))
    }

    #[inline]
    fn from_bits(bits: Self::Ints) -> Self {
        Self(bits.0.map(|bits| f32::from_bits(bits as u32)))
    }

    #[inline]
    fn rough_inverse_sqrt(self) -> Self {
        self.inverse_sqrt()
    }

    #[inline]
    fn inverse_sqrt(self) -> Self {
        Self(self.0.map(|value| 1.0 / value.sqrt()))
    }

    #[inline]
    fn min(self, other: Self) -> Self {
        self.or_else(self.less_than(other), other)
    }

    #[inline]
    fn max(self, other: Self) -> Self {
        self.or_else(other.less_than(self), other)
    }

    #[inline]
    fn less_than(self, other: Self) -> Self::Mask {
        mask(|lane| self.0[lane] < other.0[lane])
    }

    #[inline]
    fn less_than_bits(self, other: Self) -> u32 {
        (0..N).map(|lane| u32::from(self.0[lane] < other.0[lane]) << lane).sum()
    }

    #[inline]
    fn keep(self, mask: Self::Mask) -> Self {
        Self(from_fn(|lane| f32::from_bits(self.0[lane].to_bits() & mask.0[lane])))
    }

    #[inline]
    fn or_else(self, mask: Self::Mask, other: Self) -> Self {
        Self(from_fn(|lane| if mask.0[lane] != 0 { self.0[lane] } else { other.0[lane] }))
    }

    #[inline]
    fn sum(self) -> f32 {
        self.0.iter().sum()
    }
}
