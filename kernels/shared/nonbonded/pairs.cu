// `fast` pair forces, a group per chunk. Partial sums are floats, in an order that the list fixes.
#include "nonbonded/chunk.cuh"

enum class Wanted { Forces, Energy, EnergyAndVirial };

DEVICE void add_slot_force(const PairArguments& args, u32 slot, float x, float y, float z) {
    float magnitude = magnitude_of(x, y, z);
    if (is_large(magnitude)) add_to_load(args.ledger, magnitude, args.list.atom_of[slot]);
    add_to_slot(args, slot, to_fixed(x), to_fixed(y), to_fixed(z));
}

template <Wanted WANTED, bool WIDE>
DEVICE void compute_chunk(const PairArguments& args, Chunk chunk, SharedCluster& own) {
    ChunkReader<WIDE> reader(args, chunk, own);
    float own_x[CLUSTER] = {}, own_y[CLUSTER] = {}, own_z[CLUSTER] = {};
    float totals[8] = {};  // the virial, then the two energies
    NO_UNROLL
    for (u32 tile = 0; tile < chunk.tiles; tile++) {
        Neighbor other = reader.neighbor(tile);
        float other_x = 0.0f, other_y = 0.0f, other_z = 0.0f;
        UNROLL
        for (u32 i = 0; i < CLUSTER; i++) {
            Pair pair = reader.pair(i, other);
            auto [dx, dy, dz, r2, charges, coefficients, counts] = pair;
            float inv_r = approximate_inverse_root(r2);
            PairTerm lj = short_range(args, pair, inv_r), unit = unit_coulomb(args, r2, inv_r);
            float force_over_r = counts ? fmaf(charges, unit.force_over_r, lj.force_over_r) : 0.0f;
            own_x[i] = fmaf(force_over_r, dx, own_x[i]);
            own_y[i] = fmaf(force_over_r, dy, own_y[i]);
            own_z[i] = fmaf(force_over_r, dz, own_z[i]);
            other_x = fmaf(-force_over_r, dx, other_x);
            other_y = fmaf(-force_over_r, dy, other_y);
            other_z = fmaf(-force_over_r, dz, other_z);
            if constexpr (WANTED != Wanted::Forces) {
                totals[6] = counts ? totals[6] + lj.energy : totals[6];
                totals[7] = counts ? fmaf(charges, unit.energy, totals[7]) : totals[7];
            }
            if constexpr (WANTED == Wanted::EnergyAndVirial) add_outer_product(totals, force_over_r, dx, dy, dz);
        }
        if (other.mask) add_slot_force(args, other.slot, other_x, other_y, other_z);
    }
    float x = group_sum_eight(own_x), y = group_sum_eight(own_y), z = group_sum_eight(own_z);
    u32 lane = lane_index();
    if (lane < CLUSTER) add_slot_force(args, reader.first_slot + lane, x, y, z);
    if constexpr (WANTED != Wanted::Forces) {
        float total = group_sum_eight(totals);
        if (lane < 8) add_fixed_total(args.ledger, total_word(lane, LJ_PAIRS), checked_total(args.ledger, total));
    }
}

KERNEL(pair_forces, THREADS, PairArguments) { for_narrow_chunk<compute_chunk<Wanted::Forces, false>>(args); }
BUDGETED_KERNEL(pair_energies, THREADS, 640, PairArguments) {
    for_narrow_chunk<compute_chunk<Wanted::Energy, false>>(args);
}
KERNEL(pair_virials, THREADS, PairArguments) { for_narrow_chunk<compute_chunk<Wanted::EnergyAndVirial, false>>(args); }
BUDGETED_KERNEL(wide_pair_forces, THREADS, 512, PairArguments) {
    for_wide_chunks<compute_chunk<Wanted::Forces, true>>(args);
}
BUDGETED_KERNEL(wide_pair_virials, THREADS, 512, PairArguments) {
    for_wide_chunks<compute_chunk<Wanted::EnergyAndVirial, true>>(args);
}
