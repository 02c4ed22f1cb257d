// Lennard-Jones in its four cutoff forms. Core's `nonbonded/lj.rs` has the same operations, and defines the constants.
#pragma once

enum class LjForm { Truncated, Charmm, Quintic, Force };

struct PairTerm {
    float force_over_r, energy;
};

// The potential switches use scale[0] and offset[0]. For the force switch, offset is `at_cutoff`.
struct LjConstants {
    float scale[2], offset[2], shift[2];
};

struct Switching {
    float factor, fall;
};

template <LjForm FORM> DEVICE Switching potential_switch(const LjConstants& form, float r2, float inv_r) {
    float t = fmaxf(fmaf(FORM == LjForm::Charmm ? r2 : r2 * inv_r, form.scale[0], form.offset[0]), 0.0f);
    float rest = 1.0f - t, both = t * rest;
    if constexpr (FORM == LjForm::Charmm) return {rest * rest * fmaf(t, 2.0f, 1.0f), both * (12.0f * form.scale[0])};
    else
        return {rest * rest * rest * fmaf(fmaf(t, 6.0f, 3.0f), t, 1.0f), both * both * (30.0f * form.scale[0]) * inv_r};
}

// `pair` is the table's entry, (12a, 6b).
template <LjForm FORM> DEVICE PairTerm lennard_jones(const LjConstants& form, float2 pair, float r2, float inv_r) {
    float a = pair.x, b = pair.y;
    float inv_r2 = inv_r * inv_r, inv_r4 = inv_r2 * inv_r2, inv_r6 = inv_r4 * inv_r2;
    if constexpr (FORM == LjForm::Force) {
        float inv_r3 = inv_r2 * inv_r;
        float gap6 = inv_r6 - form.offset[0], gap3 = inv_r3 - form.offset[1];
        float far6 = gap6 * form.scale[0], far3 = gap3 * form.scale[1];
        float repulsion = far3 < inv_r3 ? far6 * gap6 : fmaf(inv_r6, inv_r6, -form.shift[0]);
        float attraction = far3 < inv_r3 ? far3 * gap3 : inv_r6 - form.shift[1];
        return {fmaf(a * fminf(far6, inv_r6), inv_r3, -(b * fminf(far3, inv_r3))) * (inv_r3 * inv_r2),
                fmaf(a * (1.0f / 12.0f), repulsion, b * (-1.0f / 6.0f) * attraction)};
    } else {
        float force_over_r = fmaf(a, inv_r6, -b) * (inv_r4 * inv_r4);
        float energy = fmaf(a * (1.0f / 12.0f), inv_r6, b * (-1.0f / 6.0f)) * inv_r6;
        if constexpr (FORM == LjForm::Truncated) {
            return {force_over_r, energy};
        } else {
            auto [factor, fall] = potential_switch<FORM>(form, r2, inv_r);
            return {fmaf(force_over_r, factor, energy * fall), energy * factor};
        }
    }
}
