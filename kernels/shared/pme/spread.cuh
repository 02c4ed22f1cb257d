// Spreads charges onto the grid.
#pragma once
#include "pme/brick.cuh"

// Calls add(i, j, k, amount) for each point of the stencil, in the density's units.
template <bool SPILLED, class Add>
DEVICE void spread_atom(const MeshArguments& args, float charge, Stencil s, Add add) {
    charge *= args.units_per_charge;
    for_each_step<SPILLED>(s.x, [&](u32 i, float weight, float) {
        UNROLL
        for (u32 j = 0; j < ORDER; j++) {
            float row = charge * weight * s.y.weights[j];
            settle(row);
            UNROLL
            for (u32 k = 0; k < ORDER; k++) add(i, j, k, round_to_int(row * s.z.weights[k]));
        }
    });
}

KERNEL(spread_charges, THREADS, MeshArguments) {
    constexpr u32 CELL_WORDS = (BRICK * BRICK * BRICK + 3) / 4;
    // The tile, and then a byte of crowding for each cell.
    SHARED int4 words[(TILE_WORDS + CELL_WORDS + 3) / 4];
    int* tile = (int*)words;
    SHARED u32 offsets[3][TILE];
    if (block_index() >= brick_count(args)) {
        // The gather reads a copy of the count, so that it can also clear the original.
        u32 spilled = args.spill_counts[0];
        if (block_index() == brick_count(args) && thread_index() == 0) args.spill_counts[1] = spilled;
        for_each_spilled(args, spilled, [&](uint4 record) {
            Stencil s = stencil_of(args, record);
            spread_atom<true>(args, args.charges[atom_of(record)], s, [&](u32 i, u32 j, u32 k, int amount) {
                u64 point = points_before(args, layer_of(record)) + grid_index(args, s, i, j, k, args.grid[2]);
                if (args.wide_density) atomic_add(args.wide_density + point, (u64)(i64)amount);
                else atomic_add(args.density + point, amount);
            });
        });
        return;
    }
    uint4 record = binned_record(args, thread_index());
    u32 arrived = arrived_atoms(args), atoms = least(arrived, args.capacity);
    if (!atoms) return;
    auto prepare = [&] {
        for (u32 at = thread_index(); at < sizeof(words) / sizeof(int4); at += THREADS) words[at] = {};
        map_tile(args, args.grid[2], offsets);
    };
    for_each_binned(args, record, atoms, prepare, [&](BinnedAtom atom) {
        if (atom.charge == 0.0f) return;
        Cell cell = cell_of(args, atom.record);
        u32 spilled = arrived > atoms ? ((const u8*)args.crowding)[cell_index(args, atom.record)] : 0;
        u32 in_brick = (cell.x % BRICK * BRICK + cell.y % BRICK) * BRICK + cell.z % BRICK;
        watch_crowding(args, (u32*)tile + TILE_WORDS, in_brick, atom.charge, spilled);
        int* corner = tile + tile_corner(cell);
        spread_atom<false>(args, atom.charge, stencil_of(args, atom.record), [=](u32 i, u32 j, u32 k, int amount) {
            atomic_add(corner + i * TILE_PLANE + j * TILE_ROW + k, amount);
        });
    });
    block_sync();
    int* density = args.density + points_before(args, brick_layer(args));
    move_tile(
        offsets, [&](u32 in_tile, u32) { return tile[in_tile]; },
        [&](u32, u32 in_grid, int amount) {
            if (amount) atomic_add(density + in_grid, amount);
        });
}

// Hands a patch's density to the host, and leaves zeros.
KERNEL(export_density, THREADS, MeshArguments) {
    u64 points = points_before(args, args.layers.count);
    for (u64 at = block_index() * THREADS + thread_index(); at < points; at += block_count() * THREADS) {
        i64 sum = args.wide_density ? (i64)args.wide_density[at] : args.density[at];
        args.exported[at] = sum;
        if (args.wide_density) args.wide_density[at] = 0;
        else if (greatest(sum, -sum) > (i64)SUSPECT_DENSITY) raise_alarm(args.too_dense, args.sums.ledger);
        args.density[at] = 0;
    }
}
