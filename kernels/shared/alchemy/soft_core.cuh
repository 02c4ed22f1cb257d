// A pair within the cutoff that has a perturbed atom. Core's `alchemy/pairs.rs` has the same operations.
//
// Such pairs are few, so the form of the potential is an argument here, and one program serves all.
#pragma once
#include "alchemy/weights.cuh"
#include "nonbonded/coulomb.cuh"
#include "nonbonded/exact.cuh"

struct Forms {
    u32 lj_form, degree, is_slow, padding;
};

// What the Lennard-Jones energy of a pair at any λ depends on.
struct alignas(16) SoftPair {
    float r2, a, b, factor;
};

struct PerturbedTerm {
    float force_over_r, lj, lj_slope, direct;
    bool has_lj;
    SoftPair soft;
};

struct SoftFormula {
    const Potential& potential;
    const Forms& forms;

    // At the shifted distance, with no weight and no factor.
    template <LjForm FORM> DEVICE PairTerm bare_as(SoftPair pair, float shift) const {
        float r2 = pair.r2 + shift;
        PairTerm term = lennard_jones<FORM>(potential.lj, {pair.a, pair.b}, r2, inverse_root(r2));
        return FORM != LjForm::Force || r2 < potential.cutoff2 ? term : PairTerm{};
    }

    DEVICE PairTerm bare(SoftPair pair, float shift) const {
        return forms.lj_form == (u32)LjForm::Force ? bare_as<LjForm::Force>(pair, shift)
                                                   : bare_as<LjForm::Truncated>(pair, shift);
    }

    DEVICE PairTerm unit_coulomb(float r2, float inv_r) const {
        const Screening& screening = potential.screening;
        if (!forms.degree && !forms.is_slow) return coulomb<0, false>(screening, r2, inv_r);
        float t = fmaf(r2, screening.scale, -1.0f);
        PairTerm smooth = {screening.force[forms.degree], screening.energy[forms.degree]};
        NO_UNROLL
        for (u32 power = forms.degree; power > 0; power--) {
            smooth.force_over_r = fmaf(smooth.force_over_r, t, screening.force[power - 1]);
            smooth.energy = fmaf(smooth.energy, t, screening.energy[power - 1]);
        }
        bool has_ended = forms.degree && r2 >= screening.ends_at;
        return forms.is_slow ? slow_from(screening, smooth, has_ended, r2, inv_r)
                             : whole_from(smooth, has_ended, inv_r);
    }

    DEVICE PerturbedTerm term(float2 lj, float product, float r2, Weights weights, float soft_core) const {
        float inv_r = inverse_root(r2), v = (float)weights.lj;
        PerturbedTerm term = {};
        term.has_lj = !forms.is_slow && (lj.x != 0.0f || lj.y != 0.0f);
        if (term.has_lj) {
            Switching switching = {1.0f, 0.0f};
            if (forms.lj_form == (u32)LjForm::Charmm) {
                switching = potential_switch<LjForm::Charmm>(potential.lj, r2, inv_r);
            } else if (forms.lj_form == (u32)LjForm::Quintic) {
                switching = potential_switch<LjForm::Quintic>(potential.lj, r2, inv_r);
            }
            term.soft = {r2, lj.x, lj.y, switching.factor};
            auto [force_over_r, energy] = bare(term.soft, (float)weights.shift);
            term.force_over_r = weighted(v, fmaf(force_over_r, switching.factor, energy * switching.fall));
            term.lj = weighted(v, energy * switching.factor);
            term.lj_slope = fmaf(0.5f * soft_core * v, force_over_r, energy) * switching.factor;
        }
        PairTerm unit = unit_coulomb(r2, inv_r);
        term.direct = weighted(product, r2 == 0.0f && !forms.is_slow ? float_of(0x7f800000u) : unit.energy);
        float charges = (float)weights.electrostatic * product;
        if (charges != 0.0f) term.force_over_r = fmaf(charges, unit.force_over_r, term.force_over_r);
        return term;
    }
};
