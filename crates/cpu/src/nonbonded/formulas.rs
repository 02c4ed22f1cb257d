//! The formulas of [`molkern_core::nonbonded`], on vectors. At a fused level they give the same bits.

use molkern_core::nonbonded::PairTerm;
use molkern_core::nonbonded::coulomb::{Screening, Split};
use molkern_core::nonbonded::exact::{ROOT_GUESS, ROOT_STEP};
use molkern_core::nonbonded::lj::LjForm;
use molkern_core::nonbonded::table::{MARK, ROUNDER, Row};

use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// The lattice's `squared_distance`.
#[inline(always)]
pub fn squared_distance<F: Floats>([x, y, z]: [F; 3]) -> F {
    z.fused_mul_add(z, y.fused_mul_add(y, x * x))
}

/// The `inverse_root` of `exact`.
#[inline(always)]
pub fn inverse_root<S: Simd, const N: usize>(simd: S, x: &[S::Floats; N]) -> [S::Floats; N] {
    let mut roots = *x;
    for i in 0..N {
        let guess = S::Floats::from_bits(simd.splat_int(ROOT_GUESS as i32) - x[i].to_bits().halved_bits());
        roots[i] = guess * (x[i] * guess).fused_neg_mul_add(guess, simd.splat(ROOT_STEP));
    }
    for i in 0..N {
        let e = (x[i] * roots[i]).fused_neg_mul_add(roots[i], simd.splat(1.0));
        roots[i] = (roots[i] * e).fused_mul_add(e.fused_mul_add(simd.splat(0.375), simd.splat(0.5)), roots[i]);
    }
    roots
}

/// Evaluates `N` vectors in step, because each alone would wait for its own last result.
#[inline(always)]
pub fn horner<S: Simd, const N: usize>(simd: S, coefficients: &[f32], t: &[S::Floats; N]) -> [S::Floats; N] {
    let [lower @ .., highest] = coefficients else { return [simd.splat(0.0); N] };
    let mut sums = [simd.splat(*highest); N];
    for &[even, odd] in lower.as_chunks().0.iter().rev() {
        for i in 0..N {
            sums[i] = sums[i].mul_add(t[i], simd.splat(odd));
        }
        for i in 0..N {
            sums[i] = sums[i].mul_add(t[i], simd.splat(even));
        }
    }
    sums
}

/// Pairs of unit charges inside the cutoff, or their `slow` part. The energies are meaningful if `ENERGY` is set.
#[inline(always)]
pub fn coulomb<S: Simd, const N: usize, const ENERGY: bool>(
    simd: S,
    slow: Option<Split>,
    screening: Option<&Screening>,
    r2: &[S::Floats; N],
    inv_r: &[S::Floats; N],
) -> PairTerm<[S::Floats; N]> {
    let zeros = [simd.splat(0.0); N];
    let (mut force_over_r, mut energy) = (zeros, zeros);
    if let Some(screening) = screening {
        let mut t = zeros;
        for i in 0..N {
            t[i] = r2[i].mul_sub(simd.splat(screening.scale), simd.splat(1.0));
        }
        force_over_r = horner(simd, &screening.force, &t);
        if ENERGY {
            energy = horner(simd, &screening.energy, &t);
        }
    }
    if let Some(split) = slow {
        let end = simd.splat(screening.and_then(|screening| screening.ends_at).unwrap_or(f32::INFINITY));
        for i in 0..N {
            let before_end = r2[i].less_than(end);
            let height = r2[i].mul_add(simd.splat(-0.5 * split.force), simd.splat(split.height));
            force_over_r[i] =
                simd.splat(split.force) - force_over_r[i].or_else(before_end, inv_r[i] * inv_r[i] * inv_r[i]);
            energy[i] = height - energy[i].or_else(before_end, inv_r[i]);
        }
        return PairTerm { force_over_r, energy };
    }
    for i in 0..N {
        force_over_r[i] = (inv_r[i] * inv_r[i]).mul_sub(inv_r[i], force_over_r[i]);
        energy[i] = inv_r[i] - energy[i];
    }
    if let Some(Screening { ends_at: Some(end), .. }) = screening {
        for i in 0..N {
            let before_end = r2[i].less_than(simd.splat(*end));
            (force_over_r[i], energy[i]) = (force_over_r[i].keep(before_end), energy[i].keep(before_end));
        }
    }
    PairTerm { force_over_r, energy }
}

/// Pairs inside the cutoff; `[a, b]` are their entries of the table, (12a, 6b).
#[inline(always)]
pub fn lennard_jones<S: Simd>(
    simd: S,
    form: &LjForm,
    [a, b]: [S::Floats; 2],
    r2: S::Floats,
    inv_r: S::Floats,
) -> PairTerm<S::Floats> {
    let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
    let inv_r2 = inv_r * inv_r;
    let inv_r4 = inv_r2 * inv_r2;
    let inv_r6 = inv_r4 * inv_r2;
    let (plain_a, minus_plain_b) = (a * simd.splat(1.0 / 12.0), b * simd.splat(-1.0 / 6.0));
    let force_over_r = a.mul_sub(inv_r6, b) * (inv_r4 * inv_r4);
    // Ahead of the others, this form does not compute an energy that is not used.
    if let LjForm::Truncated = form {
        return PairTerm { force_over_r, energy: plain_a.mul_add(inv_r6, minus_plain_b) * inv_r6 };
    }
    let energy = plain_a.mul_add(inv_r6, minus_plain_b) * inv_r6;
    // `fall` is −(d factor/dr)/r.
    let (factor, fall) = match *form {
        LjForm::Truncated => (one, zero),
        LjForm::Charmm { scale, offset } => {
            let t = r2.mul_add(simd.splat(scale), simd.splat(offset)).max(zero);
            let rest = one - t;
            (rest * rest * t.mul_add(simd.splat(2.0), one), t * rest * simd.splat(12.0 * scale))
        }
        LjForm::Quintic { scale, offset } => {
            let t = (r2 * inv_r).mul_add(simd.splat(scale), simd.splat(offset)).max(zero);
            let rest = one - t;
            let (both, rising) = (t * rest, t.mul_add(simd.splat(6.0), simd.splat(3.0)).mul_add(t, one));
            (rest * rest * rest * rising, both * both * simd.splat(30.0 * scale) * inv_r)
        }
        LjForm::Force { scale, at_cutoff, shift } => {
            let inv_r3 = inv_r2 * inv_r;
            let (gap6, gap3) = (inv_r6 - simd.splat(at_cutoff[0]), inv_r3 - simd.splat(at_cutoff[1]));
            let (far6, far3) = (gap6 * simd.splat(scale[0]), gap3 * simd.splat(scale[1]));
            let repulsion = (far6 * gap6).or_else(far3.less_than(inv_r3), inv_r6.mul_sub(inv_r6, simd.splat(shift[0])));
            let attraction = (far3 * gap3).or_else(far3.less_than(inv_r3), inv_r6 - simd.splat(shift[1]));
            return PairTerm {
                force_over_r: (a * far6.min(inv_r6)).mul_sub(inv_r3, b * far3.min(inv_r3)) * (inv_r3 * inv_r2),
                energy: plain_a.mul_add(repulsion, minus_plain_b * attraction),
            };
        }
    };
    PairTerm { force_over_r: force_over_r.mul_add(factor, energy * fall), energy: energy * factor }
}

/// Replaces `term` in the lanes whose entry `[a, b]` stands for a tabulated potential.
///
/// It is a call, so that kernels without tables keep their registers.
#[cold]
#[inline(never)]
pub fn with_tables<S: Simd>(
    simd: S,
    rows: &[Row],
    [a, b]: [S::Floats; 2],
    r2: S::Floats,
    inv_r: S::Floats,
    term: PairTerm<S::Floats>,
) -> PairTerm<S::Floats> {
    simd.enable(
        #[inline(always)]
        || {
            let (zero, is_tabulated) = (simd.splat(0.0), simd.splat(MARK.next_down()).less_than(a));
            let first = b.keep(is_tabulated);
            let [scale, offset, last, start2] = gather_rows(simd, rows, first);
            let t = (r2 * inv_r).mul_add(scale, offset);
            let interval = (t + simd.splat(ROUNDER) - simd.splat(ROUNDER)).max(zero).min(last);
            let ([c0, c1, c2, c3], u) = (gather_rows(simd, rows, first + simd.splat(1.0) + interval), t - interval);
            let fall = (c3 * simd.splat(-3.0)).mul_add(u, c2 * simd.splat(-2.0)).mul_sub(u, c1);
            let force_over_r = simd.splat(f32::INFINITY).or_else(r2.less_than(start2), fall * (scale * inv_r));
            PairTerm {
                force_over_r: force_over_r.or_else(is_tabulated, term.force_over_r),
                energy: c3.mul_add(u, c2).mul_add(u, c1).mul_add(u, c0).or_else(is_tabulated, term.energy),
            }
        },
    )
}

/// A masked pair's number may be NaN, and gets any row.
#[inline(always)]
fn gather_rows<S: Simd>(simd: S, rows: &[Row], numbers: S::Floats) -> [S::Floats; 4] {
    let mut lanes = [0; MAX_LANES];
    numbers.round_to_ints().store(&mut lanes);
    simd.gather(rows, |lane| (lanes[lane] as usize).min(rows.len() - 1))
}
