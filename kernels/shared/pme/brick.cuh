// How a block goes through its brick's atoms and grid points.
//
// It works on a *tile* in shared memory, which is its brick and the points beyond that its atoms touch. The blocks
// after the last brick serve the spilled atoms straight from global memory.
#pragma once
#include "pme/cells.cuh"

constexpr u32 TILE = BRICK + ORDER - 1;
// Odd strides spread a group's accesses over the banks.
constexpr u32 TILE_ROW = TILE | 1, TILE_PLANE = (TILE * TILE_ROW) | 1, TILE_WORDS = (TILE * TILE_PLANE + 3) / 4 * 4;

struct Stencil {
    Spline x, y, z;
};

DEVICE Stencil stencil_of(const MeshArguments& args, uint4 record) {
    auto along = [&](u32 axis, u32 fraction) {
        Spline spline = spline_at(fraction, whole_size(args, axis));
        spline.first = held_point(args, axis, spline.first);
        return spline;
    };
    return {along(0, record.x), along(1, record.y), along(2, record.z)};
}

// Where an atom's stencil starts in its brick's tile.
DEVICE u32 tile_corner(Cell cell) { return cell.x % BRICK * TILE_PLANE + cell.y % BRICK * TILE_ROW + cell.z % BRICK; }

// The index of a stencil's point in a whole grid with `pitch` values per row.
DEVICE u32 grid_index(const MeshArguments& args, const Stencil& s, u32 i, u32 j, u32 k, u32 pitch) {
    u32 row = wrap_point(s.x.first + i, args.grid[0]) * args.grid[1] + wrap_point(s.y.first + j, args.grid[1]);
    return row * pitch + wrap_point(s.z.first + k, args.grid[2]);
}

// Fills what each of the tile's planes, rows and points adds to an index in a whole grid.
DEVICE void map_tile(const MeshArguments& args, u32 pitch, u32 (&offsets)[3][TILE]) {
    if (thread_index() >= 3 * TILE) return;
    u32 axis = thread_index() / TILE, step = thread_index() % TILE;
    u32 bricks_apart = axis == 0 ? args.bricks[1] * args.bricks[2] : axis == 1 ? args.bricks[2] : 1;
    u32 stride = axis == 0 ? args.grid[1] * pitch : axis == 1 ? pitch : 1;
    u32 corner = block_index() / bricks_apart % args.bricks[axis] * BRICK;
    offsets[axis][step] = (corner + step) % args.grid[axis] * stride;
}

// Calls put(index in the tile, index in the grid, get(the same)) for all points. A thread keeps its row and point for
// all planes, and gets them all before it puts any, so that they wait for memory together.
template <class Get, class Put> DEVICE void move_tile(const u32 (&offsets)[3][TILE], Get get, Put put) {
    NO_UNROLL
    for (u32 at = thread_index(); at < TILE * TILE; at += THREADS) {
        u32 row = at / TILE, point = at % TILE;
        u32 in_tile = row * TILE_ROW + point, in_grid = offsets[1][row] + offsets[2][point];
        decltype(get(0, 0)) values[TILE];
        UNROLL
        for (u32 plane = 0; plane < TILE; plane++)
            values[plane] = get(plane * TILE_PLANE + in_tile, offsets[0][plane] + in_grid);
        forget_loads();
        UNROLL
        for (u32 plane = 0; plane < TILE; plane++)
            put(plane * TILE_PLANE + in_tile, offsets[0][plane] + in_grid, values[plane]);
    }
}

DEVICE u32 brick_layer(const MeshArguments& args) { return IS_LAYERED ? block_index() / bricks_per_layer(args) : 0; }

// The atoms that fell into the block's brick, the spilled ones too.
DEVICE u32 arrived_atoms(const MeshArguments& args) { return args.counts[block_index() * COUNT_STRIDE]; }

// One of a brick's atoms, or else a charge of zero.
struct BinnedAtom {
    uint4 record;
    float charge;
};

// It need not wait for the count, since whatever lies in a bin can be read.
DEVICE uint4 binned_record(const MeshArguments& args, u32 at) {
    return at < args.capacity ? bin_of(args, block_index())[at] : uint4{};
}

// Deals the first `atoms` threads' atoms out again, so that those of a group share few banks of shared memory. All of
// an atom's points lie at the same distances from its corner, so every access has about two conflicting lanes and not
// three or four.
DEVICE BinnedAtom deal_by_bank(const MeshArguments& args, BinnedAtom own, u32 atoms) {
    SHARED u32 counts[LANES];
    SHARED uint4 records[THREADS];
    SHARED float charges[THREADS];
    u32 bank = tile_corner(cell_of(args, own.record)) % LANES, groups = (atoms + LANES - 1) / LANES;
    if (thread_index() < LANES) counts[thread_index()] = 0;
    block_sync();
    u32 rank = thread_index() < atoms ? atomic_add(counts + bank, 1u) : 0;
    block_sync();
    u32 count = counts[lane_index()];
    rank += group_shuffle(group_running_sum(count) - count, bank);
    if (thread_index() < atoms) records[rank] = own.record, charges[rank] = own.charge;
    block_sync();
    u32 group = thread_index() / LANES, taken = lane_index() * groups + group;
    if (group >= groups || taken >= atoms) return {};
    return {records[taken], charges[taken]};
}

// Calls prepare(), and then visit(atom) in every thread until all the block's `atoms` have had their turn.
template <class Prepare, class Visit>
DEVICE void for_each_binned(const MeshArguments& args, uint4 record, u32 atoms, Prepare prepare, Visit visit) {
    auto charge_at = [&](u32 at) { return at < atoms ? args.charges[atom_of(record)] : 0.0f; };
    float charge = charge_at(thread_index());
    prepare();
    NO_UNROLL
    for (u32 first = 0; first < atoms; first += THREADS) {
        if (first) record = binned_record(args, first + thread_index()), charge = charge_at(first + thread_index());
        visit(deal_by_bank(args, {record, charge}, least(atoms - first, THREADS)));
    }
}

// Calls visit(record) for this thread's share of the spilled atoms.
template <class Visit> DEVICE void for_each_spilled(const MeshArguments& args, u32 spilled, Visit visit) {
    u32 bricks = brick_count(args);
    for (u32 at = (block_index() - bricks) * THREADS + thread_index(); at < spilled;
         at += (block_count() - bricks) * THREADS) {
        visit(spilled_atoms(args)[at]);
    }
}
