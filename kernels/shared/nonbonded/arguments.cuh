// The arguments of every kernel that walks the list.
#pragma once
#include "neighbors/list.cuh"
#include "nonbonded/coulomb.cuh"

struct PairArguments {
    List list;
    const Geometry* geometry;
    const float2* lj_table;
    const float4* tables;
    u64* forces;  // by slot: all x, then all y, then all z. A breakdown has two such rows for each source
    Ledger* ledger;
    uint2* perturbed_tiles;  // in a transformation: the cluster and the tile, for the status's number of them
    u32 slot_capacity, lj_types;
    u32 first_source, sources;  // of a breakdown
    Potential potential;
};

// Adds in the units of the sums.
DEVICE void add_to_slot(const PairArguments& args, u32 slot, u64 x, u64 y, u64 z) {
    atomic_add(args.forces + slot, x);
    atomic_add(args.forces + (slot + args.slot_capacity), y);
    atomic_add(args.forces + (slot + 2 * args.slot_capacity), z);
}
