// Adding the rounded forces of `exact` pairs, and their virial.
#pragma once
#include "nonbonded/arguments.cuh"
#include "nonbonded/exact.cuh"

struct PairForce {
    u64 x, y, z;
};

// Weighs and rounds one pair's force. `force_over_r` is times FORCE_SCALE.
DEVICE PairForce rounded_force(const PairArguments& args, u32 own, u32 other, float force_over_r, Vector d) {
    float x = force_over_r * (float)d.x, y = force_over_r * (float)d.y, z = force_over_r * (float)d.z;
    if (float magnitude = magnitude_of(x, y, z) * (1.0f / FORCE_SCALE); is_large(magnitude)) {
        add_to_load(args.ledger, magnitude, args.list.atom_of[own]);
        add_to_load(args.ledger, magnitude, args.list.atom_of[other]);
    }
    return {(u64)round_to_i64(x), (u64)round_to_i64(y), (u64)round_to_i64(z)};
}

DEVICE void add_slot_force(const PairArguments& args, u32 slot, i64 x, i64 y, i64 z) {
    constexpr u32 SHIFT = 32 - FORCE_BITS;
    add_to_slot(args, slot, (u64)x << SHIFT, (u64)y << SHIFT, (u64)z << SHIFT);
}

// Adds steps ⊗ force to the first six values.
template <class Sum, class Integer>
DEVICE void add_virial(Sum (&totals)[8], const Integer (&steps)[3], Integer x, Integer y, Integer z) {
    totals[0] += (Sum)steps[0] * x;
    totals[1] += (Sum)steps[1] * y;
    totals[2] += (Sum)steps[2] * z;
    totals[3] += (Sum)steps[0] * y;
    totals[4] += (Sum)steps[0] * z;
    totals[5] += (Sum)steps[1] * z;
}

template <class Sum> DEVICE void add_virial(Sum (&totals)[8], Vector offset, i64 x, i64 y, i64 z) {
    Vector steps = STEPS_PER_ANGSTROM * offset;
    add_virial(totals, {round_to_i64(steps.x), round_to_i64(steps.y), round_to_i64(steps.z)}, x, y, z);
}

// Adds a whole group's virial and two energies, all in the totals' units.
DEVICE void add_group_totals(Ledger* ledger, i64 (&totals)[8]) {
    i64 total = group_sum_eight(totals);
    if (lane_index() < 8) add_total(ledger, total_word(lane_index(), LJ_PAIRS), total);
}

DEVICE void add_group_totals(Ledger* ledger, i128 (&totals)[8]) {
    u64 upper[8], lower[8];
    UNROLL
    for (u32 k = 0; k < 8; k++) upper[k] = (u64)(totals[k] >> 32), lower[k] = (u32)totals[k];
    i64 upper_sum = group_sum_eight(upper), lower_sum = group_sum_eight(lower);
    if (lane_index() < 8)
        add_total(ledger, total_word(lane_index(), LJ_PAIRS), (i128)upper_sum * (1ll << 32) + lower_sum);
}
