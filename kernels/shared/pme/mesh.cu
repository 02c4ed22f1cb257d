// Spreads charges onto the grid and gathers forces from it, a block per *brick* of BRICK³ grid points.
//
// Atoms drop into their brick's bin in any order: the grid is summed in integers, so the order changes no bit. A block
// works on a *tile* in shared memory, which is its brick and the points beyond that its atoms touch. Atoms that find
// their bin full *spill*, and the blocks after the last brick serve those straight from global memory.
// The CPU crate's `reference/mesh.rs` has the same operations.
#include "pme/layers.cuh"
#include "pme/splines.cuh"

constexpr u32 TILE = BRICK + ORDER - 1;
// Odd strides spread a group's accesses over the banks.
constexpr u32 TILE_ROW = TILE | 1, TILE_PLANE = (TILE * TILE_ROW) | 1, TILE_WORDS = TILE * TILE_PLANE;

// The *crowding* of a grid cell is the absolute charge of its atoms, in sixteenths of the largest charge. With no more
// than this in any, the splines put under 28 such charges on a point: too few to wrap past SUSPECT_DENSITY.
constexpr u32 MOST_CROWDING = 6 * 16;

DEVICE u32 whole_size(const MeshArguments& args, u32 axis) { return IS_PATCH ? args.whole[axis] : args.grid[axis]; }

// Where a point of the whole grid lies among those that are held.
DEVICE u32 held_point(const MeshArguments& args, u32 axis, u32 point) {
    return IS_PATCH ? wrap_point(point + args.whole[axis] - args.start[axis], args.whole[axis]) : point;
}

DEVICE uint4* bin_of(const MeshArguments& args, u32 brick) { return args.binned + (u64)brick * args.capacity; }

DEVICE u64 cell_index(const MeshArguments& args, u32 layer, u32 x, u32 y, u32 z) {
    return points_before(args, layer) + ((x * args.grid[1] + y) * args.grid[2] + z);
}

// A byte can carry into the next only after it has raised the alarm.
DEVICE void watch_crowding(const MeshArguments& args, u64 cell, float charge) {
    u32 sixteenths = (u32)(fabsf(charge) * args.units_per_charge * (1.0f / (1 << 23))) + 1, shift = cell % 4 * 8;
    u32 before = atomic_add(args.crowding + cell / 4, sixteenths << shift) >> shift & 0xff;
    if (before + sixteenths > MOST_CROWDING) raise_alarm(args.too_dense, args.sums.ledger);
}

KERNEL(bin_charges, THREADS, MeshArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at >= args.layers.count * args.atoms) return;
    u32 layer = IS_LAYERED ? at / args.atoms : 0, atom = at - layer * args.atoms;
    uint4 record = record_of(args, atom, layer);
    if (args.charges[atom] == 0.0f) return;
    if constexpr (IS_LAYERED) {
        u32 label = args.layers.labels[atom] - args.layers.first_label;
        if (label >= 32 || !(args.layers.members[layer] >> label & 1)) return;
    }
    auto first = [&](u32 axis, u32 along) {
        return held_point(args, axis, first_point(along, whole_size(args, axis)));
    };
    u32 x = first(0, record.x), y = first(1, record.y), z = first(2, record.z);
    u32 brick = ((layer * args.bricks[0] + x / BRICK) * args.bricks[1] + y / BRICK) * args.bricks[2] + z / BRICK;
    u32 place = atomic_add(args.counts + brick * COUNT_STRIDE, 1u);
    if (!args.wide_density) watch_crowding(args, cell_index(args, layer, x, y, z), args.charges[atom]);
    if (place < args.capacity) bin_of(args, brick)[place] = record;
    else bin_of(args, brick_count(args))[atomic_add(args.spill_counts, 1u)] = record;
}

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

// Where a stencil starts in its brick's tile.
DEVICE u32 tile_corner(const Stencil& s) {
    return s.x.first % BRICK * TILE_PLANE + s.y.first % BRICK * TILE_ROW + s.z.first % BRICK;
}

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

// Calls visit(index in the tile, index in the grid) for all points. A thread keeps its row and point for all planes.
template <class Visit> DEVICE void for_each_tile_point(const u32 (&offsets)[3][TILE], Visit visit) {
    for (u32 at = thread_index(); at < TILE * TILE; at += THREADS) {
        u32 row = at / TILE, point = at % TILE, in_plane = offsets[1][row] + offsets[2][point];
        UNROLL
        for (u32 plane = 0; plane < TILE; plane++) {
            visit(plane * TILE_PLANE + row * TILE_ROW + point, offsets[0][plane] + in_plane);
        }
    }
}

DEVICE u32 brick_layer(const MeshArguments& args) { return IS_LAYERED ? block_index() / bricks_per_layer(args) : 0; }

DEVICE u32 binned_atoms(const MeshArguments& args) {
    return least(args.counts[block_index() * COUNT_STRIDE], args.capacity);
}

// Calls visit(record) for this thread's share of the block's `atoms`.
template <class Visit> DEVICE void for_each_binned(const MeshArguments& args, u32 atoms, Visit visit) {
    for (u32 at = thread_index(); at < atoms; at += THREADS) visit(bin_of(args, block_index())[at]);
}

// Calls visit(record) for this thread's share of the spilled atoms.
template <class Visit> DEVICE void for_each_spilled(const MeshArguments& args, u32 spilled, Visit visit) {
    u32 bricks = brick_count(args);
    for (u32 at = (block_index() - bricks) * THREADS + thread_index(); at < spilled;
         at += (block_count() - bricks) * THREADS) {
        visit(bin_of(args, bricks)[at]);
    }
}

// Calls add(i, j, k, amount) for each point of the stencil, in the density's units.
template <bool SPILLED, class Add>
DEVICE void spread_atom(const MeshArguments& args, uint4 record, Stencil s, Add add) {
    float charge = args.charges[atom_of(record)] * args.units_per_charge;
    args.crowding[cell_index(args, layer_of(record), s.x.first, s.y.first, s.z.first) / 4] = 0;
    auto spread_plane = [&](u32 i, float weight) {
        UNROLL
        for (u32 j = 0; j < ORDER; j++) {
            float row = charge * weight * s.y.weights[j];
            settle(row);
            UNROLL
            for (u32 k = 0; k < ORDER; k++) add(i, j, k, round_to_int(row * s.z.weights[k]));
        }
    };
    if constexpr (SPILLED) {
        // Unrolled, this rare path would take most of the time to compile.
        NO_UNROLL
        for (u32 i = 0; i < ORDER; i++) {
            spread_plane(i, s.x.weights[0]);
            // Indexing by i would move the array out of registers.
            UNROLL
            for (u32 k = 1; k < ORDER; k++) s.x.weights[k - 1] = s.x.weights[k];
        }
    } else {
        UNROLL
        for (u32 i = 0; i < ORDER; i++) spread_plane(i, s.x.weights[i]);
    }
}

KERNEL(spread_charges, THREADS, MeshArguments) {
    SHARED int tile[TILE_WORDS];
    SHARED u32 offsets[3][TILE];
    if (block_index() >= brick_count(args)) {
        // The gather reads a copy of the count, so that it can also clear the original.
        u32 spilled = args.spill_counts[0];
        if (block_index() == brick_count(args) && thread_index() == 0) args.spill_counts[1] = spilled;
        for_each_spilled(args, spilled, [&](uint4 record) {
            Stencil s = stencil_of(args, record);
            spread_atom<true>(args, record, s, [&](u32 i, u32 j, u32 k, int amount) {
                u64 point = points_before(args, layer_of(record)) + grid_index(args, s, i, j, k, args.grid[2]);
                if (args.wide_density) atomic_add(args.wide_density + point, (u64)(i64)amount);
                else atomic_add(args.density + point, amount);
            });
        });
        return;
    }
    u32 atoms = binned_atoms(args);
    if (!atoms) return;
    for (u32 at = thread_index(); at < TILE_WORDS; at += THREADS) tile[at] = 0;
    map_tile(args, args.grid[2], offsets);
    block_sync();
    for_each_binned(args, atoms, [&](uint4 record) {
        Stencil s = stencil_of(args, record);
        int* corner = tile + tile_corner(s);
        spread_atom<false>(args, record, s, [=](u32 i, u32 j, u32 k, int amount) {
            atomic_add(corner + i * TILE_PLANE + j * TILE_ROW + k, amount);
        });
    });
    block_sync();
    int* density = args.density + points_before(args, brick_layer(args));
    for_each_tile_point(offsets, [&](u32 in_tile, u32 in_grid) {
        if (int amount = tile[in_tile]) atomic_add(density + in_grid, amount);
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

// Adds an atom's force, from potential(i, j, k) at each point of its stencil.
template <class Potential>
DEVICE void gather_atom(const MeshArguments& args, uint4 record, const Stencil& s, Potential potential) {
    if (IS_LAYERED && args.layers.weights[layer_of(record)] == 0.0) return;
    u32 atom = atom_of(record);
    float charge = args.charges[atom], along_x = 0.0f, along_y = 0.0f, along_z = 0.0f;
    UNROLL
    for (u32 k = 0; k < ORDER; k++) {
        float plane = 0.0f, plane_x = 0.0f, plane_y = 0.0f;
        UNROLL
        for (u32 i = 0; i < ORDER; i++) {
            float row = 0.0f, row_y = 0.0f;
            UNROLL
            for (u32 j = 0; j < ORDER; j++) {
                float value = potential(i, j, k);
                row = fmaf(s.y.weights[j], value, row);
                row_y = fmaf(s.y.slopes[j], value, row_y);
            }
            settle(row), settle(row_y);
            plane = fmaf(s.x.weights[i], row, plane);
            plane_x = fmaf(s.x.slopes[i], row, plane_x);
            plane_y = fmaf(s.x.weights[i], row_y, plane_y);
        }
        along_x = fmaf(s.z.weights[k], plane_x, along_x);
        along_y = fmaf(s.z.weights[k], plane_y, along_y);
        along_z = fmaf(s.z.slopes[k], plane, along_z);
    }
    Vector by_fraction = {along_x * (float)whole_size(args, 0), along_y * (float)whole_size(args, 1),
                          along_z * (float)whole_size(args, 2)};
    double weight = IS_LAYERED ? args.layers.weights[layer_of(record)] : 1.0;
    Vector force = -(weight * charge) * combine(by_fraction, args.frame.geometry->grid_reciprocal);
    add_force(args.sums, atom, force.x, force.y, force.z);
}

KERNEL(gather_forces, THREADS, MeshArguments) {
    SHARED float tile[TILE_WORDS];
    SHARED u32 offsets[3][TILE];
    if (block_index() >= brick_count(args)) {
        if (block_index() == brick_count(args) && thread_index() == 0) args.spill_counts[0] = 0;
        for_each_spilled(args, args.spill_counts[1], [&](uint4 record) {
            Stencil s = stencil_of(args, record);
            const float* potential = potential_of(args, layer_of(record));
            gather_atom(args, record, s, [&](u32 i, u32 j, u32 k) {
                return load_constant(potential + grid_index(args, s, i, j, k, args.potential_pitch));
            });
        });
        return;
    }
    u32 atoms = binned_atoms(args);
    if (!atoms) return;
    map_tile(args, args.potential_pitch, offsets);
    block_sync();
    if (thread_index() == 0) args.counts[block_index() * COUNT_STRIDE] = 0;
    const float* potential = potential_of(args, brick_layer(args));
    for_each_tile_point(offsets, [&](u32 in_tile, u32 in_grid) { tile[in_tile] = load_constant(potential + in_grid); });
    block_sync();
    for_each_binned(args, atoms, [&](uint4 record) {
        Stencil s = stencil_of(args, record);
        const float* corner = tile + tile_corner(s);
        gather_atom(args, record, s, [=](u32 i, u32 j, u32 k) { return corner[i * TILE_PLANE + j * TILE_ROW + k]; });
    });
}
