// Sorts the atoms by brick.
//
// Atoms drop into their brick's bin in any order: the grid is summed in integers, so the order changes no bit. Atoms
// that find their bin full *spill*. Their crowding is counted here, and that of the others by their brick's block.
#pragma once
#include "pme/cells.cuh"

constexpr u32 NO_BRICK = ~0u;

DEVICE bool is_in_layer(const MeshArguments& args, u32 atom, u32 layer) {
    u32 label = args.layers.labels[atom] - args.layers.first_label;
    return label < 32 && args.layers.members[layer] >> label & 1;
}

// Returns this lane's place in the bin. A molecule's atoms mostly share a brick, so a run of lanes takes one atomic.
DEVICE u32 claim_place(const MeshArguments& args, u32 brick) {
    u32 lane = lane_index(), lasts = group_ballot(group_shuffle(brick, lane + 1) != brick) | 1u << (LANES - 1);
    u32 after = lowest_bit(lasts >> lane), first = 0;
    bool leads = (lasts << 1 | 1) >> lane & 1;
    if (leads && brick != NO_BRICK) first = atomic_add(args.counts + brick * COUNT_STRIDE, after + 1);
    u32 leader = highest_bit((lasts & lanes_below()) << 1 | 1);
    return group_shuffle(first, leader) + (lane - leader);
}

KERNEL(bin_charges, THREADS, MeshArguments) {
    u32 at = block_index() * THREADS + thread_index(), brick = NO_BRICK;
    uint4 record = {};
    if (at < args.layers.count * args.atoms) {
        u32 layer = IS_LAYERED ? at / args.atoms : 0, atom = at - layer * args.atoms;
        record = record_of(args, atom, layer);
        auto [x, y, z] = cell_of(args, record);
        if (args.charges[atom] != 0.0f && (!IS_LAYERED || is_in_layer(args, atom, layer)))
            brick = ((layer * args.bricks[0] + x / BRICK) * args.bricks[1] + y / BRICK) * args.bricks[2] + z / BRICK;
    }
    u32 place = claim_place(args, brick);
    if (brick == NO_BRICK) return;
    if (place < args.capacity) {
        bin_of(args, brick)[place] = record;
    } else {
        spilled_atoms(args)[atomic_add(args.spill_counts, 1u)] = record;
        if (!args.wide_density)
            watch_crowding(args, args.crowding, cell_index(args, record), args.charges[atom_of(record)], 0);
    }
}
