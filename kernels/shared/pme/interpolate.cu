// Takes the place of the gather in a breakdown: each layer's potential at every atom, a thread for each.
// The CPU crate's `reference/mesh.rs` has the same operations.
#include "pme/cells.cuh"

BUDGETED_KERNEL(interpolate_potentials, THREADS, 512, MeshArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at == 0) args.spill_counts[0] = 0;
    for (u32 brick = at; brick < brick_count(args); brick += block_count() * THREADS) {
        args.counts[brick * COUNT_STRIDE] = 0;
    }
    for (u32 spilled = at; spilled < args.spill_counts[1]; spilled += block_count() * THREADS) {
        args.crowding[cell_index(args, spilled_atoms(args)[spilled]) / 4] = 0;
    }
    if (at >= args.layers.count * args.atoms) return;
    uint4 record = record_of(args, at % args.atoms, at / args.atoms);
    Spline x = spline_at(record.x, args.grid[0]), y = spline_at(record.y, args.grid[1]);
    Spline z = spline_at(record.z, args.grid[2]);
    const float* potential = potential_of(args, at / args.atoms);
    // Neighbouring points of a row are read together, and each has sums of its own.
    float planes[ORDER] = {};
    for_each_step<true>(x, [&](u32 i, float weight, float) {
        float rows[ORDER] = {};
        UNROLL
        for (u32 j = 0; j < ORDER; j++) {
            u32 row = wrap_point(x.first + i, args.grid[0]) * args.grid[1] + wrap_point(y.first + j, args.grid[1]);
            UNROLL
            for (u32 k = 0; k < ORDER; k++) {
                u32 point = row * args.potential_pitch + wrap_point(z.first + k, args.grid[2]);
                rows[k] = fmaf(y.weights[j], load_constant(potential + point), rows[k]);
            }
        }
        UNROLL
        for (u32 k = 0; k < ORDER; k++) planes[k] = fmaf(weight, rows[k], planes[k]);
    });
    float value = 0.0f;
    UNROLL
    for (u32 k = 0; k < ORDER; k++) value = fmaf(z.weights[k], planes[k], value);
    args.layers.atom_potentials[at] = value;
}
