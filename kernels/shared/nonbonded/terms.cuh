// The formulas of one pair, as the program's constants select them.
#pragma once
#include "nonbonded/arguments.cuh"
#include "nonbonded/table.cuh"

// One atom of a cluster against a neighbour.
struct Pair {
    float dx, dy, dz, r2, charges;
    float2 lj;
    bool counts;  // if not, it may be an atom with itself, whose NaN must be selected away and not multiplied by zero
};

// Lennard-Jones or the tabulated potential. The slow part has neither.
DEVICE PairTerm short_range(const PairArguments& args, const Pair& pair, float inv_r) {
    if (HAS_TABLES && pair.counts && pair.lj.x == TABLE_MARK) return tabulated(args.tables, pair.lj.y, pair.r2, inv_r);
    return IS_SLOW ? PairTerm{} : lennard_jones<(LjForm)LJ_FORM>(args.potential.lj, pair.lj, pair.r2, inv_r);
}

DEVICE PairTerm unit_coulomb(const Screening& screening, float r2, float inv_r) {
    return IS_SLOW ? slow_coulomb<DEGREE, SCREENING_ENDS>(screening, r2, inv_r)
                   : coulomb<DEGREE, SCREENING_ENDS>(screening, r2, inv_r);
}

// Keeps the highest coefficients in each lane's registers, which a shuffle does. An instruction takes one constant, and
// a polynomial's first step has two; and a long polynomial would use up AMD's scalar registers.
DEVICE Screening held_screening(const PairArguments& args) {
    constexpr u32 TOP = LOG_DEGREE ? LOG_DEGREE : DEGREE, HELD = TOP > 12 ? TOP - 11 : 1;
    Screening screening = args.potential.screening;
    float* coefficients = LOG_DEGREE ? screening.log_force : screening.force;
    UNROLL
    for (u32 k = 0; k < HELD; k++) coefficients[TOP - k] = group_shuffle(coefficients[TOP - k], lane_index());
    return screening;
}
