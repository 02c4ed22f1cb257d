// The layout of the neighbour list.
//
// Atoms are sorted into *slots*: by column, then along the column. Eight consecutive slots are a *cluster*, and each
// column is padded to whole clusters. A cluster's neighbours are single atoms, 32 to a *tile*:
//
//     entry: | shift (5 bits) | slot (27 bits) |      mask: bit i is set if atom i of the cluster interacts with it
//
// A *chunk* is a run of one cluster's tiles, and is what one group computes. A cluster's first chunk has the cluster's
// index, so that a block's groups read the same atoms, and the shorter rests come last. Columns, tiles and further
// chunks claim their storage with atomics, so where they lie varies from run to run. What they hold does not, and so
// neither do the forces.
#pragma once
#include "common/frame.cuh"
#include "common/sums.cuh"

constexpr u32 CLUSTER = 8;
constexpr u32 SLOT_BITS = 27;
constexpr u32 SLOT_MASK = (1u << SLOT_BITS) - 1;

struct alignas(16) Chunk {
    u32 cluster, first_tile, tiles;
    u32 wide;  // whether offsets from the cluster's first atom could be inexact in f32
};

struct ListStatus {
    u64 tiles, chunks;  // as many as the last build needed, even if they did not fit
    u64 crowding;       // the sum of the bins' squared atom counts
    u32 slots;
    u32 rebuild;    // set by `refresh_positions`; the build's kernels do nothing without it
    u32 has_wide;   // some chunk is wide
    u32 far_atoms;  // some atom lies so far out that differences of steps could wrap around
    u32 prune;      // set by `refresh_positions`; a rebuild prunes too
    u32 builds, prunings;
    u32 perturbed_tiles;  // as many as the pair kernel of a transformation has noted
};

struct List {
    ListStatus* status;
    u32* atom_of;       // by slot; NO_ATOM for padding
    int4* sorted;       // by slot: the position now, in steps, and the bits of the scaled charge
    Vector* reference;  // by slot: the snapped position at the build
    u32* lj_type;       // by slot, with the label
    Chunk* chunks;
    u32* entries;
    u8* masks;
    u32 chunk_capacity, tile_capacity;
};

// Forces by slot lie in runs of x, of y and of z, a cache line each. So one address serves a slot's three atomics, and
// those of neighbouring slots travel together.
constexpr u32 FORCE_RUN = 16;
DEVICE u32 force_index(u32 slot) { return slot + 2 * (slot & -FORCE_RUN); }

DEVICE int4 sorted_record(Vector snapped, float charge) {
    return {steps_of(snapped.x), steps_of(snapped.y), steps_of(snapped.z), (int)bits_of(charge)};
}

// A slot's position now, in full. It is within the skin of its reference, so the steps tell the difference.
DEVICE Vector wide_position(const List& list, u32 slot) {
    Vector reference = list.reference[slot];
    int4 now = list.sorted[slot];
    auto moved = [](int steps, double from) { return (double)(int)((u32)steps - (u32)steps_of(from)); };
    return reference + STEP * Vector{moved(now.x, reference.x), moved(now.y, reference.y), moved(now.z, reference.z)};
}

DEVICE Vector image_position(const List& list, const Geometry& geometry, u32 slot, u32 shift) {
    return wide_position(list, slot) + combine(shift_multiples(shift), geometry.snapped);
}

// Whether the last build had room for all that it found.
DEVICE bool list_fits(const List& list) {
    return list.status->tiles <= list.tile_capacity && list.status->chunks <= list.chunk_capacity;
}

// What fills a cluster's last tile, with a mask of zero.
DEVICE u32 padding_entry(u32 cluster) { return NO_SHIFT << SLOT_BITS | cluster * CLUSTER; }

// A bit for each of a cluster's atoms, at `offsets` from `origin`, that is within reach of `record` moved by `shift`.
DEVICE u32 narrow_atoms_within(const float4 (&offsets)[CLUSTER], int4 origin, int4 record, int4 shift, float reach2) {
    float x = offset_of(record.x, shift.x, origin.x), y = offset_of(record.y, shift.y, origin.y);
    float z = offset_of(record.z, shift.z, origin.z);
    u32 near = 0;
    UNROLL
    for (u32 i = 0; i < CLUSTER; i++) {
        float4 own = offsets[i];
        if (squared_distance(own.x - x, own.y - y, own.z - z) < reach2) near |= 1u << i;
    }
    return near;
}

DEVICE u32 wide_atoms_within(const Vector (&positions)[CLUSTER], Vector position, float reach2) {
    u32 near = 0;
    NO_UNROLL
    for (u32 i = 0; i < CLUSTER; i++) {
        Vector d = positions[i] - position;
        near |= (u32)(squared_distance((float)d.x, (float)d.y, (float)d.z) < reach2) << i;
    }
    return near;
}
