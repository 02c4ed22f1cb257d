// Coulomb in direct space. Core's `nonbonded/coulomb.rs` has the same operations, and fits the polynomials.
#pragma once
#include "nonbonded/lj.cuh"

struct Screening {
    float scale, ends_at;
    float split_force, split_height;  // only for the slow part
    float force[MAX_DEGREE + 1], energy[MAX_DEGREE + 1];
    float log_force[MAX_LOG_DEGREE + 1];  // in r² itself
};

// The constants of the pair formulas.
struct Potential {
    float cutoff2;
    LjConstants lj;
    Screening screening;
};

template <u32 TOP> DEVICE float horner(const float* coefficients, float t) {
    float sum = coefficients[TOP];
    UNROLL
    for (u32 power = TOP; power > 0; power--) sum = fmaf(sum, t, coefficients[power - 1]);
    return sum;
}

template <u32 TOP> DEVICE PairTerm polynomials(const Screening& screening, float r2) {
    float t = fmaf(r2, screening.scale, -1.0f);
    return {horner<TOP>(screening.force, t), horner<TOP>(screening.energy, t)};
}

// One pair of unit charges, and its slow part, from the polynomials' values.
DEVICE PairTerm whole_from(PairTerm smooth, bool has_ended, float inv_r) {
    PairTerm term = {fmaf(inv_r * inv_r, inv_r, -smooth.force_over_r), inv_r - smooth.energy};
    return has_ended ? PairTerm{} : term;
}

DEVICE PairTerm slow_from(const Screening& screening, PairTerm smooth, bool has_ended, float r2, float inv_r) {
    if (has_ended) smooth = {inv_r * inv_r * inv_r, inv_r};
    return {screening.split_force - smooth.force_over_r,
            fmaf(r2, -0.5f * screening.split_force, screening.split_height) - smooth.energy};
}

// A degree of zero stands for plain Coulomb.
template <u32 TOP, bool MAY_END> DEVICE PairTerm coulomb(const Screening& screening, float r2, float inv_r) {
    if constexpr (TOP == 0) return {inv_r * inv_r * inv_r, inv_r};
    else return whole_from(polynomials<TOP>(screening, r2), MAY_END && r2 >= screening.ends_at, inv_r);
}

template <u32 TOP, bool MAY_END> DEVICE PairTerm slow_coulomb(const Screening& screening, float r2, float inv_r) {
    return slow_from(screening, polynomials<TOP>(screening, r2), MAY_END && r2 >= screening.ends_at, r2, inv_r);
}

// The force in fewer operations, with the hardware's power of two.
template <u32 TOP> DEVICE float approximate_coulomb_force(const Screening& screening, float r2, float inv_r) {
    return fmaf(inv_r * inv_r, inv_r, -approximate_power_of_two(horner<TOP>(screening.log_force, r2)));
}
