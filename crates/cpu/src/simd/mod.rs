//! The vector operations that the kernels are written in, and their choice at run time.
//!
//! A kernel gets its instructions only if all of it is inlined into [`dispatch`]. So every function and closure that
//! touches a vector is `#[inline(always)]`, and plain loops stand in for `array::map` and iterator adapters.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
pub mod streaming;
#[cfg(test)]
mod tests;
mod window;

use std::ops::{Add, BitOr, Mul, Sub};

pub use portable::Portable;
pub use window::Window;

/// The most lanes of any level.
pub const MAX_LANES: usize = 16;

/// Four numbers that travel together, such as a position and a charge.
pub type Quad = [f32; 4];
/// Three integer sums, padded to a vector.
pub type WideQuad = [i64; 4];

/// An instruction set. Having a value proves that the processor has it.
///
/// A slice that stands for a vector must hold at least [`Self::LANES`] elements.
pub trait Simd: Copy {
    const LANES: usize;
    type Floats: Floats;
    /// The same processor at eight lanes.
    type Eight: Simd;
    /// The same, but [`Floats::mul_add`] and [`Floats::mul_sub`] round once even where that is slow.
    type Fused: Simd;

    fn eight(self) -> Self::Eight;
    fn fused(self) -> Self::Fused;
    /// Runs `work` with these instructions enabled.
    fn enable<T>(self, work: impl FnOnce() -> T) -> T;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32]) -> Self::Floats;
    fn splat_int(self, value: i32) -> IntsOf<Self>;
    /// Fills lanes 4q to 4q + 3 from the start of `quad(q)`.
    #[inline(always)]
    fn load_quads<'a>(self, quad: impl Fn(usize) -> &'a [f32]) -> Self::Floats {
        let mut quads = [[0.0; 4]; MAX_LANES / 4];
        for at in 0..Self::LANES / 4 {
            quads[at] = head(quad(at));
        }
        self.load(quads.as_flattened())
    }
    /// Fills lanes 4q to 4q + 3 with lane 4q + `which`, which is below 4.
    #[inline(always)]
    fn repeat_in_quads(self, vector: Self::Floats, which: usize) -> Self::Floats {
        let mut quads = [[0.0; 4]; MAX_LANES / 4];
        vector.store(quads.as_flattened_mut());
        for quad in &mut quads[..Self::LANES / 4] {
            *quad = [quad[which]; 4];
        }
        self.load(quads.as_flattened())
    }
    /// Transposes the rows `table[row(lane)]` into four vectors.
    fn gather(self, table: &[Quad], row: impl Fn(usize) -> usize) -> [Self::Floats; 4];
    /// Transposes the rows `table[row(lane)]` into two vectors.
    fn gather_pairs(self, table: &[[f32; 2]], row: impl Fn(usize) -> usize) -> [Self::Floats; 2];
    /// Subtracts each lane from the first three elements of `table[row(lane)]`. The fourth becomes meaningless.
    fn scatter_subtract(self, table: &mut [Quad], row: impl Fn(usize) -> usize, values: [Self::Floats; 3]);
    /// The same for integers, which are widened. The sums wrap.
    #[inline(always)]
    fn scatter_subtract_ints(self, table: &mut [WideQuad], row: impl Fn(usize) -> usize, values: [IntsOf<Self>; 3]) {
        for axis in 0..3 {
            let mut lanes = [0; MAX_LANES];
            values[axis].store(&mut lanes);
            for lane in 0..Self::LANES {
                let sum = &mut table[row(lane)][axis];
                *sum = sum.wrapping_sub(lanes[lane].into());
            }
        }
    }
    /// `table[word >> shift]` for each word. Those indices must be below [`Self::LANES`].
    fn permute(self, table: &[f32], words: &[u32], shift: u32) -> Self::Floats;
    /// The lanes whose word has none of `bits`.
    fn lacks_bits(self, words: &[u32], bits: u32) -> Mask<Self>;
    /// Moves the words of the lanes in `bits` to the front of `packed`. The rest of that vector becomes meaningless.
    fn compress(self, bits: u32, words: &[u32], packed: &mut [u32]);
}

/// A truth value per lane.
pub type Mask<S> = <<S as Simd>::Floats as Floats>::Mask;

/// An i32 per lane.
pub type IntsOf<S> = <<S as Simd>::Floats as Floats>::Ints;

/// A vector of i32. Its arithmetic wraps.
pub trait Ints: Copy + Add<Output = Self> + Sub<Output = Self> + BitOr<Output = Self> {
    fn store(self, values: &mut [i32]);
    /// Shifts right by one bit, and fills with zero.
    fn halved_bits(self) -> Self;
    /// Shifts left by 23 bits, to where an f32 has its exponent.
    fn to_exponent(self) -> Self;
}

/// A vector of f32.
pub trait Floats: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    type Mask: Copy;
    type Ints: Ints;

    fn store(self, values: &mut [f32]);
    /// `self * factor + term`, rounded once.
    fn fused_mul_add(self, factor: Self, term: Self) -> Self;
    /// `self * factor - term`, rounded once.
    fn fused_mul_sub(self, factor: Self, term: Self) -> Self;
    /// `term - self * factor`, rounded once.
    fn fused_neg_mul_add(self, factor: Self, term: Self) -> Self;
    /// `self * factor + term`, rounded once if that is fast.
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.fused_mul_add(factor, term)
    }
    /// `self * factor - term`, likewise.
    #[inline(always)]
    fn mul_sub(self, factor: Self, term: Self) -> Self {
        self.fused_mul_sub(factor, term)
    }
    /// To nearest, ties to even. NaN and values out of range give something meaningless.
    fn round_to_ints(self) -> Self::Ints;
    fn to_bits(self) -> Self::Ints;
    fn from_bits(bits: Self::Ints) -> Self;
    /// 1/√x, to a relative error of 4e-4.
    fn rough_inverse_sqrt(self) -> Self;
    /// 1/√x, to a relative error of 3e-7. It is not finite for zero, and meaningless for infinity.
    fn inverse_sqrt(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// False where either is NaN.
    fn less_than(self, other: Self) -> Self::Mask;
    /// One bit per lane that is [`Self::less_than`].
    fn less_than_bits(self, other: Self) -> u32;
    /// Zero where the mask is false, even in place of NaN.
    fn keep(self, mask: Self::Mask) -> Self;
    /// `other` where the mask is false.
    fn or_else(self, mask: Self::Mask, other: Self) -> Self;
    /// The sum of the lanes, in a fixed order.
    fn sum(self) -> f32;
}

/// Implements binary operators on a vector type.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ty: $($name:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl std::ops::$name for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use operators;

/// The first `N` elements.
#[inline(always)]
fn head<T: Copy, const N: usize>(values: &[T]) -> [T; N] {
    *values.first_chunk().expect("a slice holds a whole vector")
}

/// One Newton step, which doubles the correct bits of an estimate of 1/√x.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
fn refine_inverse_sqrt<S: Simd>(simd: S, x: S::Floats, estimate: S::Floats) -> S::Floats {
    let excess = (x * estimate).mul_sub(estimate, simd.splat(1.0));
    (estimate * simd.splat(-0.5)).mul_add(excess, estimate)
}

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
pub enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Scalar(Portable<4>),
    /// Lets any processor test the list and the kernels at the width of AVX-512.
    #[cfg(test)]
    Scalar16(Portable<16>),
}

impl Level {
    /// The fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Scalar(Portable)),
            #[cfg(test)]
            Some(Self::Scalar16(Portable)),
        ];
        levels.into_iter().flatten()
    }

    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Scalar(Portable))
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Scalar(_) => "scalar",
            #[cfg(test)]
            Self::Scalar16(_) => "scalar16",
        }
    }

    /// For work on eight lanes. Given AVX-512, the compiler puts wider instructions among them, which slow them down.
    pub fn at_most_eight_lanes(self) -> Self {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(token) => Self::Avx2(token.eight()),
            narrower => narrower,
        }
    }

    pub fn lanes(self) -> usize {
        fn lanes_of<S: Simd>(_: S) -> usize {
            S::LANES
        }
        dispatch!(self, |simd| lanes_of(simd))
    }
}

/// Evaluates an expression with `simd` bound to a level's [`Simd`] and its instructions enabled.
macro_rules! dispatch {
    ($level:expr, |$simd:tt| $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(token) => dispatch!(@ token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(token) => dispatch!(@ token, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon(token) => dispatch!(@ token, $simd, $body),
            $crate::simd::Level::Scalar(token) => dispatch!(@ token, $simd, $body),
            #[cfg(test)]
            $crate::simd::Level::Scalar16(token) => dispatch!(@ token, $simd, $body),
        }
    };
    (@ $token:ident, $simd:tt, $body:expr) => {{
        let $simd = $token;
        $crate::simd::Simd::enable($token, #[inline(always)] || $body)
    }};
}
pub(crate) use dispatch;
