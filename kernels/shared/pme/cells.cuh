// The grid cell of an atom, and the watch on how much charge a cell holds.
#pragma once
#include "pme/layers.cuh"
#include "pme/splines.cuh"

// The *crowding* of a grid cell is the absolute charge of its atoms, in sixteenths of the largest charge. With no more
// than this in any, the splines put under 28 such charges on a point: too few to wrap past SUSPECT_DENSITY.
constexpr u32 MOST_CROWDING = 6 * 16;

DEVICE u32 whole_size(const MeshArguments& args, u32 axis) { return IS_PATCH ? args.whole[axis] : args.grid[axis]; }

// Where a point of the whole grid lies among those that are held.
DEVICE u32 held_point(const MeshArguments& args, u32 axis, u32 point) {
    return IS_PATCH ? wrap_point(point + args.whole[axis] - args.start[axis], args.whole[axis]) : point;
}

// The first point that an atom touches.
struct Cell {
    u32 x, y, z;
};

DEVICE Cell cell_of(const MeshArguments& args, uint4 record) {
    auto first = [&](u32 axis, u32 along) {
        return held_point(args, axis, first_point(along, whole_size(args, axis)));
    };
    return {first(0, record.x), first(1, record.y), first(2, record.z)};
}

// The index of its byte of `args.crowding`.
DEVICE u64 cell_index(const MeshArguments& args, uint4 record) {
    auto [x, y, z] = cell_of(args, record);
    return points_before(args, layer_of(record)) + ((x * args.grid[1] + y) * args.grid[2] + z);
}

// Adds to one of the bytes of `cells`. A byte can carry into the next only after it has raised the alarm.
DEVICE void watch_crowding(const MeshArguments& args, u32* cells, u64 cell, float charge, u32 counted_elsewhere) {
    u32 sixteenths = (u32)(fabsf(charge) * args.units_per_charge * (1.0f / (1 << 23))) + 1, shift = cell % 4 * 8;
    u32 before = atomic_add(cells + cell / 4, sixteenths << shift) >> shift & 0xff;
    if (counted_elsewhere + before + sixteenths > MOST_CROWDING) raise_alarm(args.too_dense, args.sums.ledger);
}

DEVICE uint4* bin_of(const MeshArguments& args, u32 brick) { return args.binned + (u64)brick * args.capacity; }
DEVICE uint4* spilled_atoms(const MeshArguments& args) { return bin_of(args, brick_count(args)); }
