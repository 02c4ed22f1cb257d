// The formulas of 1-4 pairs and of the exclusion correction, in f64. Core's `nonbonded/listed.rs` has the same
// operations.
#pragma once
#include "common/frame.cuh"
#include "common/sums.cuh"

struct ListedPairs {
    const uint2* atoms;
    const Vector* one_four;  // the Coulomb scale, a and b of the first pairs
    const double* charges;   // times the root of the Coulomb constant
    double alpha;
    u32 pairs, one_four_pairs;
};

struct ListedTerm {
    double force_over_r, energy;
};

constexpr u32 MOST_TERMS = 80;

struct Series {
    double coefficients[MOST_TERMS];

    constexpr Series() : coefficients{1.0} {
        double factorial = 1.0;
        for (u32 n = 1; n < MOST_TERMS; n++) {
            factorial *= -(double)n;
            coefficients[n] = 1.0 / (factorial * (2 * n + 1));
        }
    }
};

CONSTANT Series SERIES = Series();

DEVICE ListedTerm smooth_coulomb(double alpha, double r2) {
    double x2 = alpha * alpha * r2;
    if (x2 > 20.0) {
        double inv_r = 1.0 / sqrt(r2);
        return {inv_r * inv_r * inv_r, inv_r};
    }
    double value = 0.0, slope = 0.0;
    for (u32 n = x2 < 0.5 ? 11 : x2 < 3.0 ? 22 : MOST_TERMS; n > 0; n--) {
        slope = slope * x2 + value;
        value = value * x2 + SERIES.coefficients[n - 1];
    }
    double height = 1.12837916709551257390 * alpha;
    return {-2.0 * alpha * alpha * height * slope, height * value};
}

DEVICE ListedTerm one_four_lj(Vector parameters, double r2) {
    double inv_r2 = 1.0 / r2, inv_r6 = inv_r2 * inv_r2 * inv_r2, a = parameters.y, b = parameters.z;
    return {(12.0 * a * inv_r6 - 6.0 * b) * inv_r6 * inv_r2, (a * inv_r6 - b) * inv_r6};
}

DEVICE ListedTerm one_four_coulomb(Vector parameters, double charges, double r2) {
    double inv_r2 = 1.0 / r2, energy = parameters.x * charges * sqrt(inv_r2);
    return {energy * inv_r2, energy};
}

DEVICE Vector displacement_of(const Frame& frame, uint2 atoms) {
    return nearest_image(*frame.geometry, frame.positions[atoms.x] - frame.positions[atoms.y]);
}

// Adds the virial and the 1-4 energies of a whole group's pairs.
DEVICE void add_listed_totals(Ledger* ledger, Vector d, Vector force, double lj, double coulomb) {
    auto fixed = [=](double value) { return checked_total(ledger, value); };
    u64 totals[8] = {fixed(d.x * force.x),
                     fixed(d.y * force.y),
                     fixed(d.z * force.z),
                     fixed(d.x * force.y),
                     fixed(d.x * force.z),
                     fixed(d.y * force.z),
                     fixed(lj),
                     fixed(coulomb)};
    u64 total = group_sum_eight(totals);
    if (lane_index() < 8) add_fixed_total(ledger, total_word(lane_index(), LJ_ONE_FOUR), total);
}
