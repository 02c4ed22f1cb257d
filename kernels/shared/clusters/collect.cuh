// Takes the pair forces from their slots.
#pragma once
#include "clusters/report.cuh"

struct SlotForces {
    ListReport report;
    const u32* slot_of;
    const u64* forces;
};

// One component of the forces in the caller's order.
DEVICE u64 slot_force(const SlotForces& pairs, u32 component) {
    u32 slot = load_constant(pairs.slot_of + component / 3);
    return load_constant(pairs.forces + (force_index(slot) + component % 3 * FORCE_RUN));
}
