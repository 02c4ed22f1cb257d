// `fast` pair forces, a group per chunk. Partial sums are floats, in an order that the list fixes.
#include "nonbonded/chunk.cuh"

enum class Wanted { Forces, Energy, EnergyAndVirial };

DEVICE void add_slot_force(const PairArguments& args, u32 slot, float x, float y, float z) {
    float magnitude = magnitude_of(x, y, z);
    if (magnitude == 0.0f) return;
    add_to_slot(args, slot, to_fixed(x), to_fixed(y), to_fixed(z));
    if (is_large(magnitude)) add_to_load(args.ledger, magnitude, args.list.atom_of[slot]);
}

// A narrow chunk sums its virial atom by atom, as offset ⊗ force. In a wide one that would cancel badly.
template <Wanted WANTED, bool WIDE>
DEVICE void compute_chunk(const PairArguments& args, Chunk chunk, SharedCluster& own) {
    constexpr bool HAS_VIRIAL = WANTED == Wanted::EnergyAndVirial;
    ChunkReader<WIDE> reader(args, chunk, own);
    Screening screening = held_screening(args);
    float own_x[CLUSTER] = {}, own_y[CLUSTER] = {}, own_z[CLUSTER] = {};
    float totals[8] = {};  // the virial, then the two energies
    NO_UNROLL
    for (u32 tile = 0; tile < chunk.tiles; tile++) {
        Neighbor other = reader.neighbor(tile);
        float other_x = 0.0f, other_y = 0.0f, other_z = 0.0f;
        reader.for_each_place([&](u32 i, bool has_lj) {
            Pair pair = reader.pair(i, other);
            float inv_r = approximate_inverse_root(pair.r2);
            PairTerm lj = has_lj ? short_range(args, pair, inv_r) : PairTerm{};
            PairTerm unit = unit_coulomb(screening, pair.r2, inv_r);
            if (LOG_DEGREE) unit.force_over_r = approximate_coulomb_force<LOG_DEGREE>(screening, pair.r2, inv_r);
            float force_over_r =
                has_lj ? fmaf(pair.charges, unit.force_over_r, lj.force_over_r) : pair.charges * unit.force_over_r;
            if (!pair.counts) force_over_r = 0.0f;
            own_x[i] = fmaf(force_over_r, pair.dx, own_x[i]);
            own_y[i] = fmaf(force_over_r, pair.dy, own_y[i]);
            own_z[i] = fmaf(force_over_r, pair.dz, own_z[i]);
            other_x = fmaf(-force_over_r, pair.dx, other_x);
            other_y = fmaf(-force_over_r, pair.dy, other_y);
            other_z = fmaf(-force_over_r, pair.dz, other_z);
            if constexpr (WANTED != Wanted::Forces) {
                if (has_lj) totals[6] = pair.counts ? totals[6] + lj.energy : totals[6];
                totals[7] = pair.counts ? fmaf(pair.charges, unit.energy, totals[7]) : totals[7];
            }
            if constexpr (HAS_VIRIAL && WIDE) add_outer_product(totals, force_over_r, pair.dx, pair.dy, pair.dz);
        });
        add_slot_force(args, other.slot, other_x, other_y, other_z);
        if constexpr (HAS_VIRIAL && !WIDE) {
            add_tensor(totals, {length_of(other.steps[0]), length_of(other.steps[1]), length_of(other.steps[2]), 0.0f},
                       other_x, other_y, other_z);
        }
    }
    float x = group_sum_eight(own_x), y = group_sum_eight(own_y), z = group_sum_eight(own_z);
    u32 lane = lane_index();
    if (lane < CLUSTER) add_slot_force(args, own.slots[lane], x, y, z);
    if (HAS_VIRIAL && !WIDE && lane < CLUSTER) add_tensor(totals, own.atoms[lane], x, y, z);
    if constexpr (WANTED != Wanted::Forces) {
        float total = group_sum_eight(totals);
        if (lane < 8) add_fixed_total(args.ledger, total_word(lane, LJ_PAIRS), checked_total(args.ledger, total));
    }
}

BUDGETED_KERNEL(pair_forces, THREADS, 896, PairArguments) {
    for_narrow_chunk<compute_chunk<Wanted::Forces, false>>(args);
}
BUDGETED_KERNEL(pair_energies, THREADS, 768, PairArguments) {
    for_narrow_chunk<compute_chunk<Wanted::Energy, false>>(args);
}
BUDGETED_KERNEL(pair_virials, THREADS, LABELS ? 640 : 768, PairArguments) {
    for_narrow_chunk<compute_chunk<Wanted::EnergyAndVirial, false>>(args);
}
BUDGETED_KERNEL(wide_pair_forces, THREADS, 512, PairArguments) {
    for_wide_chunks<compute_chunk<Wanted::Forces, true>>(args);
}
BUDGETED_KERNEL(wide_pair_virials, THREADS, 512, PairArguments) {
    for_wide_chunks<compute_chunk<Wanted::EnergyAndVirial, true>>(args);
}
