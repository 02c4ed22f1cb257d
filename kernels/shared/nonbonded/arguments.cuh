// The arguments of every kernel that walks the list.
#pragma once
#include "clusters/list.cuh"
#include "nonbonded/coulomb.cuh"

struct PairArguments {
    List list;
    const Geometry* geometry;
    const float2* lj_table;
    const float4* tables;
    u64* forces;  // see `force_index`. A breakdown has two rows by slot for each source
    Ledger* ledger;
    uint2* perturbed_tiles;  // in a transformation: the cluster and the tile, for the status's number of them
    u32 slot_capacity, lj_types;
    u32 inert_type, padding;    // that of all atoms without Lennard-Jones
    u32 first_source, sources;  // of a breakdown
    Potential potential;
};

// Adds in the units of the sums.
DEVICE void add_to_slot(const PairArguments& args, u32 slot, u64 x, u64 y, u64 z) {
    u64* force = args.forces + opaque(force_index(slot));
    atomic_add(force, x);
    atomic_add(force + FORCE_RUN, y);
    atomic_add(force + 2 * FORCE_RUN, z);
}
