// The arguments of the kernels between atoms and grids.
//
// A *layer* is a grid of some of the atoms. Plain PME has one, and alchemy and breakdowns have several. Each kernel
// serves all layers at once, and each array holds one layer after another. Being able to do that would slow a plain
// gather by a third on an H100, so without IS_LAYERED there is one layer with all atoms.
#pragma once
#include "common/frame.cuh"
#include "common/sums.cuh"

constexpr u32 ATOM_BITS = 27;

struct Layers {
    const u32* labels;        // by atom
    const double* weights;    // of each layer's forces
    float* atom_potentials;   // of a breakdown
    u32 members[MAX_LAYERS];  // a bit for each label that a layer has, from `first_label` on
    u32 first_label, count;
};

struct MeshArguments {
    Frame frame;
    Sums sums;
    Layers layers;
    const float* charges;
    u32* counts;        // by brick, COUNT_STRIDE apart. Zero between evaluations
    u32* spill_counts;  // of the spilled atoms, twice. The first is zero between evaluations
    uint4* binned;      // by brick, `capacity` each; then the spilled
    u32* crowding;      // a byte for each cell, of the spilled atoms. Zero between evaluations
    int* density;       // zero between evaluations
    u64* wide_density;  // if not null, it takes the place of `density`, and every atom spills
    u32* too_dense;     // on the host
    const float* potential;
    i64* exported;  // a patch's density, on the host
    u32 grid[3], bricks[3];
    u32 whole[3], start[3];  // with IS_PATCH, `grid` is only a box of the whole grid, which holds every atom's points
    u32 potential_pitch;     // floats per row
    u32 capacity, atoms;
    float units_per_charge;  // of the density
};

DEVICE u32 bricks_per_layer(const MeshArguments& args) { return args.bricks[0] * args.bricks[1] * args.bricks[2]; }
DEVICE u32 brick_count(const MeshArguments& args) { return args.layers.count * bricks_per_layer(args); }
DEVICE u64 points_before(const MeshArguments& args, u32 layer) {
    return (u64)layer * (args.grid[0] * args.grid[1] * args.grid[2]);
}
DEVICE const float* potential_of(const MeshArguments& args, u32 layer) {
    return args.potential + (u64)layer * (args.grid[0] * args.grid[1] * args.potential_pitch);
}
DEVICE u32 wrap_point(u32 point, u32 size) { return point >= size ? point - size : point; }

// Three fractional coordinates in units of 2⁻³², then the layer and the atom.
DEVICE uint4 record_of(const MeshArguments& args, u32 atom, u32 layer) {
    Vector s = project(args.frame.geometry->grid_reciprocal, args.frame.positions[atom]);
    s = 4294967296.0 * (s - floor_each(s));
    return {(u32)round_to_i64(s.x), (u32)round_to_i64(s.y), (u32)round_to_i64(s.z), layer << ATOM_BITS | atom};
}

DEVICE u32 atom_of(uint4 record) { return IS_LAYERED ? record.w & ((1u << ATOM_BITS) - 1) : record.w; }
DEVICE u32 layer_of(uint4 record) { return IS_LAYERED ? record.w >> ATOM_BITS : 0; }
