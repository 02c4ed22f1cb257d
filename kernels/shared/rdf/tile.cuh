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

// The bits of `t` in core's `Guess`.
DEVICE u32 guess_bits(const Guess& guess, Offset from, Offset to) {
    float x = to.x - from.x, y = to.y - from.y, z = to.z - from.z;
    float squared = fmaf(z, z, fmaf(y, y, fmaf(x, x, TINY)));
    float shifted = fmaf(squared, approximate_inverse_root(squared), guess.offset);
    return bits_of(fmaf(clamp_to_unit(shifted), guess.slope, guess.bias));
}

// Adds guesses to a histogram in shared memory. A branch around the atomic would cost five instructions, so a pair
// that does not count goes to the slot that is ignored.
struct SharedSlots {
    u32* slots;
    u32 shift, byte_mask, ignored_byte;

    // A histogram that fits in shared memory leaves more than two bits of fraction.
    DEVICE SharedSlots(const Histogram& histogram, const Guess& guess)
        : slots(histogram.shared), shift(guess.fraction_bits - 2), byte_mask(0x7fffff >> shift & ~3u),
          ignored_byte(4 * histogram.beyond) {}
    DEVICE void operator()(u32 bits, bool counts) const {
        atomic_add((u32*)((u8*)slots + (counts ? bits >> shift & byte_mask : ignored_byte)), 1u);
    }
};

// Counts every pair, and marks those in doubt. Nearly all the time is spent here.
DEVICE void count_all(const Members& members, const Guess& guess, SharedSlots add, const Offset (&candidates)[DEPTH],
                      u32 (&doubts)[DEPTH]) {
    UNROLL
    for (u32 four = 0; four < LANES / 4; four++) {
        Four x = members.x[four], y = members.y[four], z = members.z[four];
        UNROLL
        for (u32 k = 0; k < 4; k++) {
            UNROLL
            for (u32 d = 0; d < DEPTH; d++) {
                u32 bits = guess_bits(guess, {x.of[k], y.of[k], z.of[k]}, candidates[d]);
                add(bits, bits & guess.sure_bits);
                if (!(bits & guess.sure_bits)) doubts[d] |= 1u << (4 * four + k);
            }
        }
    }
}

// Counts the pairs with the `wanted` members, and returns those in doubt.
template <class Add>
DEVICE u32 count_some(const Members& members, const Guess& guess, Add add, Offset candidate, u32 wanted) {
    u32 doubts = 0;
    NO_UNROLL
    for (u32 four = 0; four < LANES / 4; four++) {
        Four x = members.x[four], y = members.y[four], z = members.z[four];
        u32 unsure = 0, these = wanted >> 4 * four;
        UNROLL
        for (u32 k = 0; k < 4; k++) {
            u32 bits = guess_bits(guess, {x.of[k], y.of[k], z.of[k]}, candidate);
            add(bits, (bits & guess.sure_bits) && (these >> k & 1));
            if (!(bits & guess.sure_bits)) unsure |= 1u << k;
        }
        doubts |= unsure << 4 * four;
    }
    return doubts & wanted;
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
