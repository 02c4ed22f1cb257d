// The pairs whose guess could be wrong. They wait until every lane has some, and are then counted in integers.
#pragma once
#include "rdf/batch.cuh"

// A histogram that does not fit in shared memory is counted in the frame's own.
constexpr bool IS_DIRECT = SHARED_SLOTS == 1;

// Counts one pair. `slots` are the block's.
DEVICE void count_pair(const BlockFrame& frame, u32* slots, u32 slot) {
    if (!IS_DIRECT) atomic_add(slots + slot, 1u);
    else if (slot < frame.batch.slot_count - 1) atomic_add(frame.slots() + slot, (u64)1);
}

// An image of a sorted atom.
struct Partner {
    u32 atom, image;
};

struct Doubt {
    Partner partner;
    u32 members;  // a bit for each atom of the cluster whose pair with it is in doubt
};

DEVICE i128 exact_dot(const i64 (&a)[3], const i64 (&b)[3]) {
    return (i128)a[0] * b[0] + (i128)a[1] * b[1] + (i128)a[2] * b[2];
}

// As in `Layout::exact_slot`, but the last slot stands for none.
DEVICE u32 exact_slot(const Batch& batch, const Layout& layout, Vector displacement) {
    Vector in_steps = STEPS_PER_ANGSTROM * displacement;
    const i64 steps[3] = {round_to_i64(in_steps.x), round_to_i64(in_steps.y), round_to_i64(in_steps.z)};
    u32 beyond = batch.slot_count - 1;
    NO_UNROLL
    for (u32 face = 0; face < layout.face_count; face++) {
        i128 twice = 2 * exact_dot(steps, layout.faces[face]),
             limit = exact_dot(layout.faces[face], layout.faces[face]);
        if (twice <= -limit || twice > limit) return beyond;
    }
    i128 squared = exact_dot(steps, steps);
    double estimate = (sqrt(dot(displacement, displacement)) - batch.r_min) * batch.inverse_width + 1.0;
    u32 slot = (u32)fmin(fmax(estimate, 0.0), (double)beyond);
    NO_UNROLL
    while (slot > 0 && squared < batch.edges[slot - 1]) slot--;
    NO_UNROLL
    while (slot < beyond && squared >= batch.edges[slot]) slot++;
    return slot;
}

// Counts a lane's doubt. The cluster starts at the sorted atom `first`.
DEVICE void resolve(const BlockFrame& frame, u32* slots, u32 first, Doubt doubt) {
    forget_loads();
    const Layout& layout = frame.layout();
    u32 to = frame.sorted()[doubt.partner.atom].source;
    Vector end = frame.positions()[to] + exact_translation(layout, doubt.partner.image);
    NO_UNROLL
    for (u32 members = doubt.members; members; members &= members - 1) {
        forget_loads();
        u32 from = frame.sorted()[first + lowest_bit(members)].source;
        Vector displacement = end - frame.positions()[from];
        count_pair(frame, slots, exact_slot(frame.batch, layout, (from < to ? 1.0 : -1.0) * displacement));
    }
}
