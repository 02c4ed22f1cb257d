// Coulomb in direct space. Core's `nonbonded/coulomb.rs` has the same operations, and fits the polynomials.
#pragma once
#include "nonbonded/lj.cuh"

struct Screening {
    float scale, ends_at;
    float split_force, split_height;  // only for the slow part
    float force[MAX_DEGREE + 1], energy[MAX_DEGREE + 1];
};

template <u32 TOP> DEVICE float horner(const float* coefficients, float t) {
    float sum = coefficients[TOP];
    UNROLL
    for (u32 power = TOP; power > 0; power--) sum = fmaf(sum, t, coefficients[power - 1]);
    return sum;
}

// One pair of unit charges. A degree of zero stands for plain Coulomb.
template <u32 TOP, bool MAY_END> DEVICE PairTerm coulomb(const Screening& screening, float r2, float inv_r) {
    float inv_r2 = inv_r * inv_r;
    if constexpr (TOP == 0) {
        return {inv_r2 * inv_r, inv_r};
    } else {
        float t = fmaf(r2, screening.scale, -1.0f);
        PairTerm term = {fmaf(inv_r2, inv_r, -horner<TOP>(screening.force, t)),
                         inv_r - horner<TOP>(screening.energy, t)};
        return MAY_END && r2 >= screening.ends_at ? PairTerm{} : term;
    }
}

// The slow part of such a pair.
template <u32 TOP, bool MAY_END> DEVICE PairTerm slow_coulomb(const Screening& screening, float r2, float inv_r) {
    float t = fmaf(r2, screening.scale, -1.0f);
    PairTerm smooth = {horner<TOP>(screening.force, t), horner<TOP>(screening.energy, t)};
    if (MAY_END && r2 >= screening.ends_at) smooth = {inv_r * inv_r * inv_r, inv_r};
    return {screening.split_force - smooth.force_over_r,
            fmaf(r2, -0.5f * screening.split_force, screening.split_height) - smooth.energy};
}
