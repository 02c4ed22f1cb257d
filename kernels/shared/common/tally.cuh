// Sums that cannot overflow. Core's `tally.rs` has the same operations.
#pragma once
#include "common/sums.cuh"

struct Tallies {
    u64* small;  // by copy and place: the upper and the lower half, with no carry between them
    u64* large;  // by place: TALLY_TIERS words
    u64 count;
};

// Adds a sum of `to_fixed` values.
DEVICE void tally_units(const Tallies& tallies, u32 place, u64 units) {
    if (units == 0) return;
    u64* halves = tallies.small + 2 * (block_index() % TALLY_COPIES * tallies.count + place);
    atomic_add(halves, (u64)((i64)units >> 32));
    atomic_add(halves + 1, (u64)(u32)units);
}

// Tallies a large value at once, and returns zero. A small one is only rounded, for the caller to sum.
template <class Real> DEVICE u64 small_units(const Tallies& tallies, u32 place, Real value) {
    if (!is_large(fabsf((float)value))) return to_fixed(value);
    u32 bits = bits_of((float)value), exponent = bits >> 23 & 0xff, step = exponent - (bits_of(LARGE) >> 23);
    u64 size = (u64)((bits & 0x7fffff) | 0x800000) << step % 8, *tiers = tallies.large + place * TALLY_TIERS;
    if (exponent == 0xff) atomic_add(tiers + TALLY_TIERS - 1, (u64)1);
    else atomic_add(tiers + step / 8, bits >> 31 ? -size : size);
    return 0;
}

// Writes a tally's upper and lower half, and then its tiers.
DEVICE void copy_tally(const Tallies& tallies, u32 place, u64* words) {
    NO_UNROLL
    for (u32 half = 0; half < 2; half++) {
        u64 sum = 0;
        NO_UNROLL
        for (u32 copy = 0; copy < TALLY_COPIES; copy++) sum += tallies.small[2 * (copy * tallies.count + place) + half];
        words[half] = sum;
    }
    NO_UNROLL
    for (u32 tier = 0; tier < TALLY_TIERS; tier++) words[2 + tier] = tallies.large[place * TALLY_TIERS + tier];
}

// Returns a tally's value, and leaves it zero.
DEVICE double take_tally(const Tallies& tallies, u32 place) {
    u64 upper = 0, lower = 0, *tiers = tallies.large + place * TALLY_TIERS;
    auto halves = [&](u32 copy) { return tallies.small + 2 * (copy * tallies.count + place); };
    // All loads come before the first store, so that they wait for memory together.
    UNROLL
    for (u32 copy = 0; copy < TALLY_COPIES; copy++) upper += halves(copy)[0], lower += halves(copy)[1];
    double value = (double)(i64)(upper + (lower >> 32)) + (double)(u32)lower / FIXED_SCALE, unit = LARGE / (1 << 23);
    UNROLL
    for (u32 tier = 0; tier < TALLY_TIERS - 1; tier++) value += (double)(i64)tiers[tier] * unit, unit *= 256.0;
    if (tiers[TALLY_TIERS - 1]) value = float_of(0x7f800000u);
    NO_UNROLL
    for (u32 copy = 0; copy < TALLY_COPIES; copy++) halves(copy)[0] = halves(copy)[1] = 0;
    NO_UNROLL
    for (u32 tier = 0; tier < TALLY_TIERS; tier++) tiers[tier] = 0;
    return value;
}
