//! NEON: four lanes.

use std::arch::aarch64::{float32x4_t, int32x4_t};

use pulp::aarch64::Neon;
use pulp::cast;

use super::{Floats, Ints, Portable, Quad, Simd, head, operators, refine_inverse_sqrt};

/// Four numbers, or a mask of all ones or all zeros in each lane.
#[derive(Clone, Copy)]
pub struct Four(Neon, float32x4_t);

operators! { Four:
    Add add |a, b| Four(a.0, a.0.neon.vaddq_f32(a.1, b.1));
    Sub sub |a, b| Four(a.0, a.0.neon.vsubq_f32(a.1, b.1));
    Mul mul |a, b| Four(a.0, a.0.neon.vmulq_f32(a.1, b.1));
    BitAnd bitand |a, b| Four(a.0, cast(a.0.neon.vandq_u32(cast(a.1), cast(b.1))));
}

#[inline(always)]
fn transpose(simd: Neon, rows: [float32x4_t; 4]) -> [float32x4_t; 4] {
    let neon = simd.neon;
    let (low02, high02) = (neon.vzip1q_f32(rows[0], rows[2]), neon.vzip2q_f32(rows[0], rows[2]));
    let (low13, high13) = (neon.vzip1q_f32(rows[1], rows[3]), neon.vzip2q_f32(rows[1], rows[3]));
    [
        neon.vzip1q_f32(low02, low13),
        neon.vzip2q_f32(low02, low13),
        neon.vzip1q_f32(high02, high13),
        neon.vzip2q_f32(high02, high13),
    ]
}

impl Simd for Neon {
    const LANES: usize = 4;
    type Floats = Four;
    type Fused = Self;
    type Eight = Portable<8>;

    #[inline(always)]
    fn eight(self) -> Portable<8> {
        Portable
    }

    #[inline(always)]
    fn fused(self) -> Self {
        self
    }

    #[inline(never)]
    fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Four {
        Four(self, cast([value; 4]))
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> Four {
        Four(self, cast(head::<_, 4>(values)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> FourInts {
        FourInts(self, cast([value; 4]))
    }

    #[inline(always)]
    fn gather(self, table: &[Quad], row: impl Fn(usize) -> usize) -> [Four; 4] {
        let [x, y, z, w] = transpose(self, cast([table[row(0)], table[row(1)], table[row(2)], table[row(3)]]));
        [Four(self, x), Four(self, y), Four(self, z), Four(self, w)]
    }

    #[inline(always)]
    fn gather_pairs(self, table: &[[f32; 2]], row: impl Fn(usize) -> usize) -> [Four; 2] {
        let (low, high) = (cast([table[row(0)], table[row(1)]]), cast([table[row(2)], table[row(3)]]));
        [Four(self, self.neon.vuzp1q_f32(low, high)), Four(self, self.neon.vuzp2q_f32(low, high))]
    }

    #[inline(always)]
    fn scatter_subtract(self, table: &mut [Quad], row: impl Fn(usize) -> usize, [x, y, z]: [Four; 3]) {
        let rows = transpose(self, [x.1, y.1, z.1, z.1]);
        for lane in 0..4 {
            let sums = &mut table[row(lane)];
            *sums = cast(self.neon.vsubq_f32(cast(*sums), rows[lane]));
        }
    }

    #[inline(always)]
    fn permute(self, table: &[f32], words: &[u32], shift: u32) -> Four {
        let table: Quad = head(table);
        Four(self, cast(head::<_, 4>(words).map(|word| table[(word >> shift) as usize % 4])))
    }

    #[inline(always)]
    fn lacks_bits(self, words: &[u32], bits: u32) -> Four {
        let common = self.neon.vandq_u32(cast(head::<_, 4>(words)), cast([bits; 4]));
        Four(self, cast(self.neon.vceqq_u32(common, cast([0u32; 4]))))
    }

    #[inline(always)]
    fn compress(self, bits: u32, words: &[u32], packed: &mut [u32]) {
        Portable::<4>.compress(bits, words, packed);
    }
}

#[derive(Clone, Copy)]
pub struct FourInts(Neon, int32x4_t);

operators! { FourInts:
    Add add |a, b| FourInts(a.0, a.0.neon.vaddq_s32(a.1, b.1));
    Sub sub |a, b| FourInts(a.0, a.0.neon.vsubq_s32(a.1, b.1));
    BitOr bitor |a, b| FourInts(a.0, a.0.neon.vorrq_s32(a.1, b.1));
}

impl Ints for FourInts {
    #[inline(always)]
    fn store(self, values: &mut [i32]) {
        values[..4].copy_from_slice(&cast::<_, [i32; 4]>(self.1));
    }

    #[inline(always)]
    fn halved_bits(self) -> Self {
        Self(self.0, cast(cast::<_, [u32; 4]>(self.1).map(|bits| bits >> 1)))
    }

    #[inline(always)]
    fn to_exponent(self) -> Self {
        Self(self.0, cast(cast::<_, [u32; 4]>(self.1).map(|bits| bits << 23)))
    }
}

impl Floats for Four {
    type Ints = FourInts;
    type Mask = Self;

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        values[..4].copy_from_slice(&cast::<_, Quad>(self.1));
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.neon.vfmaq_f32(term.1, self.1, factor.1))
    }

    #[inline(always)]
    fn fused_mul_sub(self, factor: Self, term: Self) -> Self {
        self.fused_mul_add(factor, Self(self.0, self.0.neon.vnegq_f32(term.1)))
    }

    #[inline(always)]
    fn rough_inverse_sqrt(self) -> Self {
        let eight_bits = Self(self.0, self.0.neon.vrsqrteq_f32(self.1));
        refine_inverse_sqrt(self.0, self, eight_bits)
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        refine_inverse_sqrt(self.0, self, self.rough_inverse_sqrt())
    }

    #[inline(always)]
    fn fused_neg_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.neon.vfmsq_f32(term.1, self.1, factor.1))
    }

    #[inline(always)]
    fn round_to_ints(self) -> FourInts {
        FourInts(self.0, cast(cast::<_, Quad>(self.1).map(|value| value.round_ties_even() as i32)))
    }

    #[inline(always)]
    fn to_bits(self) -> FourInts {
        FourInts(self.0, cast(self.1))
    }

    #[inline(always)]
    fn from_bits(bits: FourInts) -> Self {
        Self(bits.0, cast(bits.1))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0, self.0.neon.vminq_f32(self.1, other.1))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0, self.0.neon.vmaxq_f32(self.1, other.1))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> Self {
        Self(self.0, cast(self.0.neon.vcltq_f32(self.1, other.1)))
    }

    #[inline(always)]
    fn less_than_bits(self, other: Self) -> u32 {
        let neon = self.0.neon;
        neon.vaddvq_u32(neon.vandq_u32(neon.vcltq_f32(self.1, other.1), cast([1u32, 2, 4, 8])))
    }

    #[inline(always)]
    fn keep(self, mask: Self) -> Self {
        self & mask
    }

    #[inline(always)]
    fn or_else(self, mask: Self, other: Self) -> Self {
        Self(self.0, self.0.neon.vbslq_f32(cast(mask.1), self.1, other.1))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        self.0.neon.vaddvq_f32(self.1)
    }
}
