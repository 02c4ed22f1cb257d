//! AVX-512: sixteen lanes.

use std::arch::x86_64::{__m128, __m256, __m512, __m512i, _CMP_LT_OQ};

use pulp::cast;
use pulp::x86::{V3, V4};

use super::avx2::{Ymm, join_pairs, subtract_from_row, subtract_from_wide_row};
use super::{Floats, Ints, Quad, Simd, WideQuad, head, operators, refine_inverse_sqrt};

#[derive(Clone, Copy)]
pub struct Zmm(V4, __m512);

operators! { Zmm:
    Add add |a, b| Zmm(a.0, a.0.avx512f._mm512_add_ps(a.1, b.1));
    Sub sub |a, b| Zmm(a.0, a.0.avx512f._mm512_sub_ps(a.1, b.1));
    Mul mul |a, b| Zmm(a.0, a.0.avx512f._mm512_mul_ps(a.1, b.1));
}

#[inline(always)]
fn join(simd: V4, low: __m256, high: __m256) -> __m512 {
    simd.avx512dq._mm512_insertf32x8::<1>(simd.avx512f._mm512_castps256_ps512(low), high)
}

/// Transposes x, y and z into rows. That of lane 4q + k is at `[k][q]`.
#[inline(always)]
fn to_rows(simd: V4, [x, y, z]: [__m512; 3]) -> [[__m128; 4]; 4] {
    let f = simd.avx512f;
    let (xy01, xy23) = (f._mm512_unpacklo_ps(x, y), f._mm512_unpackhi_ps(x, y));
    [
        cast(f._mm512_shuffle_ps::<0x04>(xy01, z)),
        cast(f._mm512_shuffle_ps::<0x5e>(xy01, z)),
        cast(f._mm512_shuffle_ps::<0xa4>(xy23, z)),
        cast(f._mm512_shuffle_ps::<0xfe>(xy23, z)),
    ]
}

impl Simd for V4 {
    const LANES: usize = 16;
    type Floats = Zmm;
    type Fused = Self;
    type Eight = V3;

    #[inline(always)]
    fn eight(self) -> V3 {
        *self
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
    fn splat(self, value: f32) -> Zmm {
        Zmm(self, self.avx512f._mm512_set1_ps(value))
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> Zmm {
        Zmm(self, cast(head::<_, 16>(values)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> ZmmInts {
        ZmmInts(self, cast([value; 16]))
    }

    #[inline(always)]
    fn gather(self, table: &[Quad], row: impl Fn(usize) -> usize) -> [Zmm; 4] {
        let f = self.avx512f;
        let mut rows = [f._mm512_setzero_ps(); 4];
        for lane in 0..4 {
            let low = self.avx._mm256_set_m128(cast(table[row(lane + 4)]), cast(table[row(lane)]));
            let high = self.avx._mm256_set_m128(cast(table[row(lane + 12)]), cast(table[row(lane + 8)]));
            rows[lane] = join(self, low, high);
        }
        let (xy01, zw01) = (f._mm512_unpacklo_ps(rows[0], rows[1]), f._mm512_unpackhi_ps(rows[0], rows[1]));
        let (xy23, zw23) = (f._mm512_unpacklo_ps(rows[2], rows[3]), f._mm512_unpackhi_ps(rows[2], rows[3]));
        [
            Zmm(self, f._mm512_shuffle_ps::<0x44>(xy01, xy23)),
            Zmm(self, f._mm512_shuffle_ps::<0xee>(xy01, xy23)),
            Zmm(self, f._mm512_shuffle_ps::<0x44>(zw01, zw23)),
            Zmm(self, f._mm512_shuffle_ps::<0xee>(zw01, zw23)),
        ]
    }

    #[inline(always)]
    fn gather_pairs(self, table: &[[f32; 2]], row: impl Fn(usize) -> usize) -> [Zmm; 2] {
        let mut quarters = [self.avx._mm256_setzero_ps(); 4];
        for (quarter, lane) in [(0, 0), (1, 8), (2, 2), (3, 10)] {
            quarters[quarter] =
                cast(join_pairs(*self, table, [row(lane), row(lane + 1), row(lane + 4), row(lane + 5)]));
        }
        let (f, low, high) = (self.avx512f, join(self, quarters[0], quarters[1]), join(self, quarters[2], quarters[3]));
        [Zmm(self, f._mm512_shuffle_ps::<0x88>(low, high)), Zmm(self, f._mm512_shuffle_ps::<0xdd>(low, high))]
    }

    #[inline(always)]
    fn scatter_subtract(self, table: &mut [Quad], row: impl Fn(usize) -> usize, [x, y, z]: [Zmm; 3]) {
        let rows = to_rows(self, [x.1, y.1, z.1]);
        for lane in 0..4 {
            for quarter in 0..4 {
                subtract_from_row(*self, &mut table[row(4 * quarter + lane)], rows[lane][quarter]);
            }
        }
    }

    #[inline(always)]
    fn scatter_subtract_ints(self, table: &mut [WideQuad], row: impl Fn(usize) -> usize, [x, y, z]: [ZmmInts; 3]) {
        let rows = to_rows(self, [cast(x.1), cast(y.1), cast(z.1)]);
        for lane in 0..4 {
            for quarter in 0..4 {
                subtract_from_wide_row(*self, &mut table[row(4 * quarter + lane)], rows[lane][quarter]);
            }
        }
    }

    #[inline(always)]
    fn permute(self, table: &[f32], words: &[u32], shift: u32) -> Zmm {
        let indices = self.avx512f._mm512_srlv_epi32(cast(head::<_, 16>(words)), cast([shift; 16]));
        Zmm(self, self.avx512f._mm512_permutexvar_ps(indices, self.load(table).1))
    }

    #[inline(always)]
    fn lacks_bits(self, words: &[u32], bits: u32) -> u16 {
        self.avx512f._mm512_testn_epi32_mask(cast(head::<_, 16>(words)), cast([bits; 16]))
    }

    #[inline(always)]
    fn compress(self, bits: u32, words: &[u32], packed: &mut [u32]) {
        let moved: [u32; 16] = cast(self.avx512f._mm512_maskz_compress_epi32(bits as u16, cast(head::<_, 16>(words))));
        packed[..16].copy_from_slice(&moved);
    }
}

#[derive(Clone, Copy)]
pub struct ZmmInts(V4, __m512i);

operators! { ZmmInts:
    Add add |a, b| ZmmInts(a.0, a.0.avx512f._mm512_add_epi32(a.1, b.1));
    Sub sub |a, b| ZmmInts(a.0, a.0.avx512f._mm512_sub_epi32(a.1, b.1));
    BitOr bitor |a, b| ZmmInts(a.0, a.0.avx512f._mm512_or_si512(a.1, b.1));
}

impl Ints for ZmmInts {
    #[inline(always)]
    fn store(self, values: &mut [i32]) {
        values[..16].copy_from_slice(&cast::<_, [i32; 16]>(self.1));
    }

    #[inline(always)]
    fn halved_bits(self) -> Self {
        Self(self.0, self.0.avx512f._mm512_srli_epi32::<1>(self.1))
    }

    #[inline(always)]
    fn to_exponent(self) -> Self {
        Self(self.0, self.0.avx512f._mm512_slli_epi32::<23>(self.1))
    }
}

impl Floats for Zmm {
    type Ints = ZmmInts;
    type Mask = u16;

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        values[..16].copy_from_slice(&cast::<_, [f32; 16]>(self.1));
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.avx512f._mm512_fmadd_ps(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn fused_mul_sub(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.avx512f._mm512_fmsub_ps(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn rough_inverse_sqrt(self) -> Self {
        Self(self.0, self.0.avx512f._mm512_rsqrt14_ps(self.1))
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        refine_inverse_sqrt(self.0, self, self.rough_inverse_sqrt())
    }

    #[inline(always)]
    fn fused_neg_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.avx512f._mm512_fnmadd_ps(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn round_to_ints(self) -> ZmmInts {
        ZmmInts(self.0, self.0.avx512f._mm512_cvtps_epi32(self.1))
    }

    #[inline(always)]
    fn to_bits(self) -> ZmmInts {
        ZmmInts(self.0, cast(self.1))
    }

    #[inline(always)]
    fn from_bits(bits: ZmmInts) -> Self {
        Self(bits.0, cast(bits.1))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0, self.0.avx512f._mm512_min_ps(self.1, other.1))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0, self.0.avx512f._mm512_max_ps(self.1, other.1))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> u16 {
        self.0.avx512f._mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.1, other.1)
    }

    #[inline(always)]
    fn less_than_bits(self, other: Self) -> u32 {
        self.less_than(other).into()
    }

    #[inline(always)]
    fn keep(self, mask: u16) -> Self {
        Self(self.0, self.0.avx512f._mm512_maskz_mov_ps(mask, self.1))
    }

    #[inline(always)]
    fn or_else(self, mask: u16, other: Self) -> Self {
        Self(self.0, self.0.avx512f._mm512_mask_blend_ps(mask, other.1, self.1))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let [low, high]: [__m256; 2] = cast(self.1);
        (Ymm(*self.0, low) + Ymm(*self.0, high)).sum()
    }
}
