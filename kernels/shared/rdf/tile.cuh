// The guesses for a cluster's members against one candidate per lane, or several.
#pragma once
#include "rdf/doubts.cuh"

// Keeps the root of two atoms on one point finite.
constexpr float TINY = 1e-30f;

// Scaled, from the centre of the members.
struct Offset {
    float x, y, z;
};

struct alignas(16) Four {
    float of[4];
};

// A cluster's atoms in shared memory, so laid out that one load serves four.
struct Members {
    Four x[LANES / 4], y[LANES / 4], z[LANES / 4];
    u32 groups[LANES];

    DEVICE Offset offset(u32 at) const { return {x[at / 4].of[at % 4], y[at / 4].of[at % 4], z[at / 4].of[at % 4]}; }
};

DEVICE float dot(const float (&normal)[3], Offset v) {
    return fmaf(normal[2], v.z, fmaf(normal[1], v.y, normal[0] * v.x));
}

// How far a box's corners lie from its centre, along a face's normal.
DEVICE float spread_along(const float (&normal)[3], Offset half) {
    return fmaf(fabsf(normal[2]), half.z, fmaf(fabsf(normal[1]), half.y, fabsf(normal[0]) * half.x));
}

// The low 23 bits of `t` in core's `Guess`.
DEVICE u32 guess_bits(const Guess& guess, Offset from, Offset to) {
    float x = to.x - from.x, y = to.y - from.y, z = to.z - from.z;
    float squared = fmaf(z, z, fmaf(y, y, fmaf(x, x, TINY)));
    float shifted = fmaf(squared, approximate_inverse_root(squared), guess.offset);
    return bits_of(fmaf(clamp_to_unit(shifted), guess.slope, guess.bias));
}

// Counts guesses. A branch around a shared atomic would cost five instructions, so there a pair that does not count
// goes to the slot that is ignored.
struct Guesses {
    const BlockFrame& frame;
    u32* slots;
    Guess guess;
    u32 ignored;

    DEVICE void add(u32 bits, bool counts) const {
        u32 slot = bits >> guess.fraction_bits;
        if (!IS_DIRECT) count_pair(frame, slots, counts ? slot : ignored);
        else if (counts) count_pair(frame, slots, slot);
    }
};

// Counts the pairs with all members, or with the `wanted` ones, and adds those in doubt to `doubted`. Nearly all the
// time is spent here. Unrolled in full, the loop would not stay in the instruction cache.
template <bool ALL>
DEVICE void count_guesses(const Members& members, const Guesses& guesses, const Offset (&candidates)[DEPTH],
                          const u32 (&wanted)[DEPTH], u32 (&doubted)[DEPTH]) {
    constexpr u32 TURN = ALL ? 16 : 4;
    // These turn with the members, so that each pair sets a constant bit.
    u32 unsure[DEPTH] = {};
    NO_UNROLL
    for (u32 first = 0; first < LANES; first += TURN) {
        UNROLL
        for (u32 four = 0; four < TURN / 4; four++) {
            Four x = members.x[first / 4 + four], y = members.y[first / 4 + four], z = members.z[first / 4 + four];
            UNROLL
            for (u32 pair = 0; pair < 4 * DEPTH; pair++) {
                u32 k = pair / DEPTH, d = pair % DEPTH, bit = 1u << (4 * four + k);
                u32 bits = guess_bits(guesses.guess, {x.of[k], y.of[k], z.of[k]}, candidates[d]);
                bool is_sure = bits & guesses.guess.sure_bits;
                guesses.add(bits, is_sure && (ALL || wanted[d] >> first & bit));
                if (!is_sure) unsure[d] |= bit;
            }
        }
        UNROLL
        for (u32 d = 0; d < DEPTH; d++) unsure[d] = unsure[d] >> TURN | unsure[d] << (LANES - TURN);
    }
    UNROLL
    for (u32 d = 0; d < DEPTH; d++) doubted[d] |= unsure[d] & wanted[d];
}

DEVICE u32 members_in_group(const Members& members, u32 group) {
    u32 found = 0;
    UNROLL
    for (u32 at = 0; at < LANES; at++) found |= members.groups[at] == group ? 1u << at : 0;
    return found;
}

// Drops the members for which a candidate may not be the nearest image, and returns those for which it also may be.
DEVICE u32 screen_faces(const Layout& layout, const Members& members, Offset half, Offset candidate, u32& wanted) {
    u32 near = 0, past = 0;
    NO_UNROLL
    for (u32 face = 0; face < layout.face_count; face++) {
        const float normal[3] = {layout.normals[face][0], layout.normals[face][1], layout.normals[face][2]};
        float height = dot(normal, candidate), low = 1.0f - layout.face_margin, high = 1.0f + layout.face_margin;
        if (!group_ballot(wanted && fabsf(height) + spread_along(normal, half) >= low)) continue;
        float own = dot(normal, members.offset(lane_index()));
        UNROLL
        for (u32 at = 0; at < LANES; at++) {
            float apart = fabsf(height - group_shuffle(own, at));
            near |= apart >= low ? 1u << at : 0;
            past |= apart > high ? 1u << at : 0;
        }
    }
    u32 doubts = wanted & near & ~past;
    wanted &= ~near;
    return doubts;
}
