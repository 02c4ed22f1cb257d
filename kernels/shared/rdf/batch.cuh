// The frames that are counted together, and their way to the device and back.
#pragma once
#include "common/scan.cuh"
#include "rdf/layout.cuh"

// An atom in the grid's order: the first selection's, then the second's.
struct alignas(16) Placed {
    Vector place;
    u32 source;  // its index among the frame's positions
    u32 group;
};

// Every frame has the same room in each array, and the same number of blocks.
struct Batch {
    const uint4* staged;  // on the host: for each frame its layout, its positions and its groups
    uint4* frames;        // the same on the device; `staged` is this too, if they came from there
    u32* table;           // the atoms in each entry of the grids, and then where each entry starts
    u32* section_sums;    // of each block's section of the table
    uint2* tickets;       // each atom's entry, and its turn there
    Placed* sorted;
    u64* slots;
    u64* delivered;     // on the host
    const i128* edges;  // squared, in steps
    double r_min, inverse_width;
    u32 frame_count, frame_quads, atom_room, table_room, slot_count;
    u32 blocks_per_frame;
    u32 parts;  // that a cluster's work is split into: a power of two
    u32 unused;
};

// The frame that a block works on.
struct BlockFrame {
    const Batch& batch;
    u32 index, block;

    DEVICE BlockFrame(const Batch& batch)
        : batch(batch), index(block_index() / batch.blocks_per_frame), block(block_index() % batch.blocks_per_frame) {}
    DEVICE Layout& layout() const { return *(Layout*)(batch.frames + (u64)index * batch.frame_quads); }
    // As they were given, and from `count_entries` on as exact positions.
    DEVICE Vector* positions() const { return (Vector*)(&layout() + 1); }
    DEVICE const u32* groups() const { return (const u32*)(positions() + layout().atoms); }
    DEVICE u32* table() const { return batch.table + (u64)index * batch.table_room; }
    DEVICE uint2* tickets() const { return batch.tickets + (u64)index * batch.atom_room; }
    DEVICE Placed* sorted() const { return batch.sorted + (u64)index * batch.atom_room; }
    DEVICE u64* slots() const { return batch.slots + (u64)index * batch.slot_count; }
};

KERNEL(fetch_frames, THREADS, Batch) {
    u64 frames = args.frame_count;
    for_each_index(frames * args.frame_quads, [&](u64 at) { args.frames[at] = args.staged[at]; });
    for_each_index(frames * args.table_room, [&](u64 at) { args.table[at] = 0; });
    for_each_index(frames * args.slot_count, [&](u64 at) { args.slots[at] = 0; });
}

KERNEL(deliver_slots, THREADS, Batch) {
    for_each_index((u64)args.frame_count * args.slot_count, [&](u64 at) { args.delivered[at] = args.slots[at]; });
}
