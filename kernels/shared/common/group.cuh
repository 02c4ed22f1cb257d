// Sums and scans over the 32 lanes of a group.
#pragma once

constexpr u32 LANES = 32;

DEVICE u32 lane_index() { return thread_index() % LANES; }
DEVICE u32 lanes_below() { return (1u << lane_index()) - 1; }
// Tells the compiler that all lanes have the same value, which saves registers and makes branches on it cheaper.
DEVICE u32 uniform(u32 value) { return group_shuffle(value, 0); }
template <class T> DEVICE T least(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T greatest(T a, T b) { return a < b ? b : a; }

template <class T> DEVICE T group_sum(T value) {
    UNROLL
    for (u32 distance = 1; distance < LANES; distance *= 2) value += group_shuffle_xor(value, distance);
    return value;
}

DEVICE u32 group_or(u32 bits) {
    UNROLL
    for (u32 distance = 1; distance < LANES; distance *= 2) bits |= group_shuffle_xor(bits, distance);
    return bits;
}

// The sum over this lane and those below it.
DEVICE u32 group_running_sum(u32 value) {
    UNROLL
    for (u32 distance = 1; distance < LANES; distance *= 2) {
        u32 below = group_shuffle(value, lane_index() - distance);
        if (lane_index() >= distance) value += below;
    }
    return value;
}

// Sums eight values at once: lane l returns the group's sum of values[l % 8].
// Each round halves the values that a lane is responsible for, so this takes 9 shuffles and not 40.
template <class T> DEVICE T group_sum_eight(T (&values)[8]) {
    UNROLL
    for (u32 half = 4; half > 0; half /= 2) {
        bool upper = lane_index() & half;
        UNROLL
        for (u32 k = 0; k < 4; k++) {
            if (k >= half) continue;
            // Clang would turn a choice between two elements into an index, which spills.
            T low = values[k], high = values[k + half];
            T kept = upper ? high : low, given = upper ? low : high;
            values[k] = kept + group_shuffle_xor(given, half);
        }
    }
    T sum = values[0] + group_shuffle_xor(values[0], 8);
    return sum + group_shuffle_xor(sum, 16);
}
