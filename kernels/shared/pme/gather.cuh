// Gathers forces from the grid, and empties the bins.
#pragma once
#include "pme/brick.cuh"

DEVICE bool has_force(const MeshArguments& args, BinnedAtom atom) {
    return atom.charge != 0.0f && !(IS_LAYERED && args.layers.weights[layer_of(atom.record)] == 0.0);
}

// An atom's force, from potential(i, j, k) at each point of its stencil.
template <bool SPILLED, class Potential>
DEVICE Vector gather_atom(const MeshArguments& args, BinnedAtom atom, Stencil s, Potential potential) {
    float along_x = 0.0f, along_y = 0.0f, along_z = 0.0f;
    for_each_step<SPILLED>(s.z, [&](u32 k, float weight, float slope) {
        float plane = 0.0f, plane_x = 0.0f, plane_y = 0.0f;
        for_each_step<SPILLED>(s.x, [&](u32 i, float weight_x, float slope_x) {
            float row = 0.0f, row_y = 0.0f;
            UNROLL
            for (u32 j = 0; j < ORDER; j++) {
                float value = potential(i, j, k);
                row = fmaf(s.y.weights[j], value, row);
                row_y = fmaf(s.y.slopes[j], value, row_y);
            }
            settle(row), settle(row_y);
            plane = fmaf(weight_x, row, plane);
            plane_x = fmaf(slope_x, row, plane_x);
            plane_y = fmaf(weight_x, row_y, plane_y);
        });
        along_x = fmaf(weight, plane_x, along_x);
        along_y = fmaf(weight, plane_y, along_y);
        along_z = fmaf(slope, plane, along_z);
    });
    Vector by_fraction = {along_x * (float)whole_size(args, 0), along_y * (float)whole_size(args, 1),
                          along_z * (float)whole_size(args, 2)};
    double weight = IS_LAYERED ? args.layers.weights[layer_of(atom.record)] : 1.0;
    return -(weight * atom.charge) * combine(by_fraction, args.frame.geometry->grid_reciprocal);
}

DEVICE void gather_spilled(const MeshArguments& args, uint4 record) {
    args.crowding[cell_index(args, record) / 4] = 0;
    BinnedAtom atom = {record, args.charges[atom_of(record)]};
    if (!has_force(args, atom)) return;
    Stencil s = stencil_of(args, record);
    const float* potential = potential_of(args, layer_of(record));
    Vector force = gather_atom<true>(args, atom, s, [&](u32 i, u32 j, u32 k) {
        return load_constant(potential + grid_index(args, s, i, j, k, args.potential_pitch));
    });
    add_force(args.sums, atom_of(record), force.x, force.y, force.z);
}

BUDGETED_KERNEL(gather_forces, THREADS, ORDER > 5 || IS_LAYERED ? 512 : 768, MeshArguments) {
    SHARED float tile[TILE_WORDS];
    SHARED u32 offsets[3][TILE];
    SHARED ForceExchange exchanges[THREADS / LANES];
    if (block_index() >= brick_count(args)) {
        if (block_index() == brick_count(args) && thread_index() == 0) args.spill_counts[0] = 0;
        return for_each_spilled(args, args.spill_counts[1], [&](uint4 record) { gather_spilled(args, record); });
    }
    uint4 record = binned_record(args, thread_index());
    u32 atoms = least(arrived_atoms(args), args.capacity);
    map_tile(args, args.potential_pitch, offsets);
    if (!atoms) return;
    block_sync();
    if (thread_index() == 0) args.counts[block_index() * COUNT_STRIDE] = 0;
    const float* potential = opaque(potential_of(args, brick_layer(args)));
    auto prepare = [&] {
        move_tile(
            offsets, [&](u32, u32 in_grid) { return load_constant(potential + in_grid); },
            [&](u32 in_tile, u32, float value) { tile[in_tile] = value; });
    };
    for_each_binned(args, record, atoms, prepare, [&](BinnedAtom atom) {
        bool is_live = has_force(args, atom);
        if (!group_ballot(is_live)) return;
        const float* corner = tile + tile_corner(cell_of(args, atom.record));
        Vector force = {};
        if (is_live)
            force = gather_atom<false>(args, atom, stencil_of(args, atom.record),
                                       [=](u32 i, u32 j, u32 k) { return corner[i * TILE_PLANE + j * TILE_ROW + k]; });
        add_group_forces<false>(args.sums, exchanges[thread_index() / LANES], is_live ? atom_of(atom.record) : NO_ATOM,
                                force.x, force.y, force.z);
    });
}
