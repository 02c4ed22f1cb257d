//! AVX2 with FMA: eight lanes.

use std::arch::x86_64::{__m128, __m256, __m256d, __m256i, _CMP_LT_OQ};

use pulp::cast;
use pulp::x86::V3;

use super::{Floats, Ints, Quad, Simd, WideQuad, head, operators, refine_inverse_sqrt};

/// Eight numbers, or a mask of all ones or all zeros in each lane.
#[derive(Clone, Copy)]
pub struct Ymm(pub(super) V3, pub(super) __m256);

operators! { Ymm:
    Add add |a, b| Ymm(a.0, a.0.avx._mm256_add_ps(a.1, b.1));
    Sub sub |a, b| Ymm(a.0, a.0.avx._mm256_sub_ps(a.1, b.1));
    Mul mul |a, b| Ymm(a.0, a.0.avx._mm256_mul_ps(a.1, b.1));
    BitAnd bitand |a, b| Ymm(a.0, a.0.avx._mm256_and_ps(a.1, b.1));
}

/// For each set of lanes, their numbers in ascending order.
static PACKED_LANES: [[u8; 8]; 256] = {
    let (mut table, mut bits) = ([[0; 8]; 256], 0);
    while bits < 256 {
        let (mut rest, mut count) = (bits as u32, 0);
        while rest != 0 {
            table[bits][count] = rest.trailing_zeros() as u8;
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        bits += 1;
    }
    table
};

#[inline(always)]
pub(super) fn subtract_from_row(simd: V3, row: &mut Quad, value: __m128) {
    *row = cast(simd.sse._mm_sub_ps(cast(*row), value));
}

#[inline(always)]
pub(super) fn subtract_from_wide_row(simd: V3, row: &mut WideQuad, bits: __m128) {
    *row = cast(simd.avx2._mm256_sub_epi64(cast(*row), simd.avx2._mm256_cvtepi32_epi64(cast(bits))));
}

/// Transposes x, y and z into rows. Vector k holds those of lanes k and k + 4.
#[inline(always)]
fn to_rows(simd: V3, [x, y, z]: [__m256; 3]) -> [__m256; 4] {
    let avx = simd.avx;
    let (xy01, xy23) = (avx._mm256_unpacklo_ps(x, y), avx._mm256_unpackhi_ps(x, y));
    [
        avx._mm256_shuffle_ps::<0x04>(xy01, z),
        avx._mm256_shuffle_ps::<0x5e>(xy01, z),
        avx._mm256_shuffle_ps::<0xa4>(xy23, z),
        avx._mm256_shuffle_ps::<0xfe>(xy23, z),
    ]
}

/// Four rows side by side. A broadcast is a plain load and a blend runs on any unit, so this needs no shuffle.
#[inline(always)]
pub(super) fn join_pairs(simd: V3, table: &[[f32; 2]], rows: [usize; 4]) -> __m256d {
    let avx = simd.avx;
    let mut all = [avx._mm256_setzero_pd(); 4];
    for at in 0..4 {
        all[at] = avx._mm256_set1_pd(cast(table[rows[at]]));
    }
    let (low, high) = (avx._mm256_blend_pd::<0b0010>(all[0], all[1]), avx._mm256_blend_pd::<0b1000>(all[2], all[3]));
    avx._mm256_blend_pd::<0b1100>(low, high)
}

impl Simd for V3 {
    const LANES: usize = 8;
    type Floats = Ymm;
    type Fused = Self;
    type Eight = Self;

    #[inline(always)]
    fn eight(self) -> Self {
        self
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
    fn splat(self, value: f32) -> Ymm {
        Ymm(self, self.avx._mm256_set1_ps(value))
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> Ymm {
        Ymm(self, cast(head::<_, 8>(values)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> YmmInts {
        YmmInts(self, cast([value; 8]))
    }

    #[inline(always)]
    fn load_quads<'a>(self, quad: impl Fn(usize) -> &'a [f32]) -> Ymm {
        Ymm(self, self.avx._mm256_set_m128(cast(head::<_, 4>(quad(1))), cast(head::<_, 4>(quad(0)))))
    }

    #[inline(always)]
    fn repeat_in_quads(self, vector: Ymm, which: usize) -> Ymm {
        Ymm(self, self.avx._mm256_permutevar_ps(vector.1, cast([which as u32; 8])))
    }

    #[inline(always)]
    fn gather(self, table: &[Quad], row: impl Fn(usize) -> usize) -> [Ymm; 4] {
        let avx = self.avx;
        let mut rows = [avx._mm256_setzero_ps(); 4];
        for lane in 0..4 {
            rows[lane] = avx._mm256_set_m128(cast(table[row(lane + 4)]), cast(table[row(lane)]));
        }
        let (xy01, zw01) = (avx._mm256_unpacklo_ps(rows[0], rows[1]), avx._mm256_unpackhi_ps(rows[0], rows[1]));
        let (xy23, zw23) = (avx._mm256_unpacklo_ps(rows[2], rows[3]), avx._mm256_unpackhi_ps(rows[2], rows[3]));
        [
            Ymm(self, avx._mm256_shuffle_ps::<0x44>(xy01, xy23)),
            Ymm(self, avx._mm256_shuffle_ps::<0xee>(xy01, xy23)),
            Ymm(self, avx._mm256_shuffle_ps::<0x44>(zw01, zw23)),
            Ymm(self, avx._mm256_shuffle_ps::<0xee>(zw01, zw23)),
        ]
    }

    #[inline(always)]
    fn gather_pairs(self, table: &[[f32; 2]], row: impl Fn(usize) -> usize) -> [Ymm; 2] {
        let low = cast(join_pairs(self, table, [row(0), row(1), row(4), row(5)]));
        let high = cast(join_pairs(self, table, [row(2), row(3), row(6), row(7)]));
        [
            Ymm(self, self.avx._mm256_shuffle_ps::<0x88>(low, high)),
            Ymm(self, self.avx._mm256_shuffle_ps::<0xdd>(low, high)),
        ]
    }

    #[inline(always)]
    fn scatter_subtract(self, table: &mut [Quad], row: impl Fn(usize) -> usize, [x, y, z]: [Ymm; 3]) {
        let (avx, rows) = (self.avx, to_rows(self, [x.1, y.1, z.1]));
        for lane in 0..4 {
            subtract_from_row(self, &mut table[row(lane)], avx._mm256_castps256_ps128(rows[lane]));
            subtract_from_row(self, &mut table[row(lane + 4)], avx._mm256_extractf128_ps::<1>(rows[lane]));
        }
    }

    #[inline(always)]
    fn scatter_subtract_ints(self, table: &mut [WideQuad], row: impl Fn(usize) -> usize, [x, y, z]: [YmmInts; 3]) {
        let (avx, rows) = (self.avx, to_rows(self, [cast(x.1), cast(y.1), cast(z.1)]));
        for lane in 0..4 {
            subtract_from_wide_row(self, &mut table[row(lane)], avx._mm256_castps256_ps128(rows[lane]));
            subtract_from_wide_row(self, &mut table[row(lane + 4)], avx._mm256_extractf128_ps::<1>(rows[lane]));
        }
    }

    #[inline(always)]
    fn permute(self, table: &[f32], words: &[u32], shift: u32) -> Ymm {
        let indices = self.avx2._mm256_srlv_epi32(cast(head::<_, 8>(words)), cast([shift; 8]));
        Ymm(self, self.avx2._mm256_permutevar8x32_ps(self.load(table).1, indices))
    }

    #[inline(always)]
    fn lacks_bits(self, words: &[u32], bits: u32) -> Ymm {
        let common = self.avx2._mm256_and_si256(cast(head::<_, 8>(words)), cast([bits; 8]));
        Ymm(self, cast(self.avx2._mm256_cmpeq_epi32(common, cast([0u32; 8]))))
    }

    #[inline(always)]
    fn compress(self, bits: u32, words: &[u32], packed: &mut [u32]) {
        let lanes =
            self.avx2._mm256_cvtepu8_epi32(self.sse2._mm_set_epi64x(0, cast(PACKED_LANES[bits as usize % 256])));
        let moved: [u32; 8] = cast(self.avx2._mm256_permutevar8x32_epi32(cast(head::<_, 8>(words)), lanes));
        packed[..8].copy_from_slice(&moved);
    }
}

#[derive(Clone, Copy)]
pub struct YmmInts(V3, __m256i);

operators! { YmmInts:
    Add add |a, b| YmmInts(a.0, a.0.avx2._mm256_add_epi32(a.1, b.1));
    Sub sub |a, b| YmmInts(a.0, a.0.avx2._mm256_sub_epi32(a.1, b.1));
    BitOr bitor |a, b| YmmInts(a.0, a.0.avx2._mm256_or_si256(a.1, b.1));
}

impl Ints for YmmInts {
    #[inline(always)]
    fn store(self, values: &mut [i32]) {
        values[..8].copy_from_slice(&cast::<_, [i32; 8]>(self.1));
    }

    #[inline(always)]
    fn halved_bits(self) -> Self {
        Self(self.0, self.0.avx2._mm256_srli_epi32::<1>(self.1))
    }

    #[inline(always)]
    fn to_exponent(self) -> Self {
        Self(self.0, self.0.avx2._mm256_slli_epi32::<23>(self.1))
    }
}

impl Floats for Ymm {
    type Ints = YmmInts;
    type Mask = Self;

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        values[..8].copy_from_slice(&cast::<_, [f32; 8]>(self.1));
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.fma._mm256_fmadd_ps(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn fused_mul_sub(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.fma._mm256_fmsub_ps(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn rough_inverse_sqrt(self) -> Self {
        Self(self.0, self.0.avx._mm256_rsqrt_ps(self.1))
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        refine_inverse_sqrt(self.0, self, self.rough_inverse_sqrt())
    }

    #[inline(always)]
    fn fused_neg_mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.fma._mm256_fnmadd_ps(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn round_to_ints(self) -> YmmInts {
        YmmInts(self.0, self.0.avx._mm256_cvtps_epi32(self.1))
    }

    #[inline(always)]
    fn to_bits(self) -> YmmInts {
        YmmInts(self.0, cast(self.1))
    }

    #[inline(always)]
    fn from_bits(bits: YmmInts) -> Self {
        Self(bits.0, cast(bits.1))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0, self.0.avx._mm256_min_ps(self.1, other.1))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0, self.0.avx._mm256_max_ps(self.1, other.1))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> Self {
        Self(self.0, self.0.avx._mm256_cmp_ps::<_CMP_LT_OQ>(self.1, other.1))
    }

    #[inline(always)]
    fn less_than_bits(self, other: Self) -> u32 {
        self.0.avx._mm256_movemask_ps(self.less_than(other).1) as u32
    }

    #[inline(always)]
    fn keep(self, mask: Self) -> Self {
        self & mask
    }

    #[inline(always)]
    fn or_else(self, mask: Self, other: Self) -> Self {
        Self(self.0, self.0.avx._mm256_blendv_ps(other.1, self.1, mask.1))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let (sse, [low, high]) = (self.0.sse, cast::<_, [__m128; 2]>(self.1));
        let four = sse._mm_add_ps(low, high);
        let two = sse._mm_add_ps(four, sse._mm_movehl_ps(four, four));
        sse._mm_cvtss_f32(sse._mm_add_ss(two, sse._mm_shuffle_ps::<1>(two, two)))
    }
}
