// `exact` pair forces, a group per chunk. The CPU crate's `reference/pairs.rs` defines every bit.
//
// Each pair's force is rounded to integers, which ordinary chunks add up in 32 bits. A chunk whose forces could
// overflow those starts again on a slow path. The virial is a sum of integer products, so it can be taken atom by atom.
#include "nonbonded/chunk.cuh"
#include "nonbonded/exact_sums.cuh"

// While a lane's squared forces add up to less than this, no 16 of them add up to 2³¹.
constexpr float SQUARED_FORCE_LIMIT = 511.0f * FORCE_SCALE * 511.0f * FORCE_SCALE;
static_assert(MAX_CHUNK_TILES <= 16 && FORCE_BITS == 20);

struct ExactTerm {
    float force_over_r;  // times FORCE_SCALE
    float lj, direct;
};

// Where 1/r¹² overflows, a pair without Lennard-Jones needs CAREFUL to stay finite.
template <bool CAREFUL>
DEVICE ExactTerm exact_term(const PairArguments& args, const Screening& screening, const Pair& pair, bool has_lj) {
    float inv_r = inverse_root(pair.r2);
    PairTerm lj = has_lj ? short_range(args, pair, inv_r) : PairTerm{};
    if (CAREFUL && pair.lj.x == 0.0f && pair.lj.y == 0.0f) lj = {};
    PairTerm unit = unit_coulomb(screening, pair.r2, inv_r);
    float force_over_r = fmaf(pair.charges, unit.force_over_r, lj.force_over_r) * FORCE_SCALE;
    float direct = pair.charges * unit.energy;
    return {pair.counts ? force_over_r : 0.0f, pair.counts ? lj.energy : 0.0f, pair.counts ? direct : 0.0f};
}

// Any chunk, pair by pair. The neighbours of the first `finished` tiles have had their forces already.
template <bool TOTALS> DEVICE void compute_chunk_slowly(const PairArguments& args, Chunk chunk, u32 finished) {
    const List& list = args.list;
    i128 totals[8] = {};
    NO_UNROLL
    for (u32 own = chunk.cluster * CLUSTER; own < (chunk.cluster + 1) * CLUSTER; own++) {
        u64 own_x = 0, own_y = 0, own_z = 0;
        NO_UNROLL
        for (u32 tile = 0; tile < chunk.tiles; tile++) {
            u64 at = (u64)(chunk.first_tile + tile) * LANES + lane_index();
            if (!(list.masks[at] >> own % CLUSTER & 1)) continue;
            u32 other = list.entries[at] & SLOT_MASK, shift = list.entries[at] >> SLOT_BITS;
            if (HAS_PARTITIONS && label_of(list.lj_type[own] | list.lj_type[other])) continue;
            Vector d = wide_position(list, own) - image_position(list, *args.geometry, other, shift);
            Pair pair;
            pair.dx = (float)d.x, pair.dy = (float)d.y, pair.dz = (float)d.z;
            pair.r2 = squared_distance(pair.dx, pair.dy, pair.dz);
            pair.counts = pair.r2 < args.potential.cutoff2;
            if (!pair.counts) continue;
            pair.charges = float_of(list.sorted[own].w) * float_of(list.sorted[other].w);
            pair.lj = args.lj_table[list.lj_type[own] * args.lj_types + list.lj_type[other]];
            ExactTerm term = exact_term<true>(args, args.potential.screening, pair, true);
            auto [force_x, force_y, force_z] = rounded_force(args, own, other, term.force_over_r, d);
            own_x += force_x, own_y += force_y, own_z += force_z;
            if (tile >= finished) add_slot_force(args, other, -force_x, -force_y, -force_z);
            if constexpr (TOTALS) {
                add_virial(totals, d, force_x, force_y, force_z);
                totals[6] += to_total(checked_total(args.ledger, term.lj));
                totals[7] += to_total(checked_total(args.ledger, term.direct));
            }
        }
        own_x = group_sum(own_x), own_y = group_sum(own_y), own_z = group_sum(own_z);
        if (lane_index() == 0) add_slot_force(args, own, own_x, own_y, own_z);
    }
    if constexpr (TOTALS) add_group_totals(args.ledger, totals);
}

// Lane l returns the group's sum of sums[l % 8], in 64 bits.
DEVICE i64 widened_group_sum(const u32 (&sums)[CLUSTER]) {
    i64 wide[CLUSTER];
    UNROLL
    for (u32 i = 0; i < CLUSTER; i++) wide[i] = (int)sums[i];
    return group_sum_eight(wide);
}

template <bool TOTALS, bool WIDE, class Total>
DEVICE void compute_chunk(const PairArguments& args, Chunk chunk, SharedCluster& own) {
    ChunkReader<WIDE> reader(args, chunk, own);
    Screening screening = held_screening(args);
    u32 own_x[CLUSTER] = {}, own_y[CLUSTER] = {}, own_z[CLUSTER] = {};
    float squared_forces = 0.0f;
    EnergySum lj, direct;
    Total totals[8] = {};
    NO_UNROLL
    for (u32 tile = 0; tile < chunk.tiles; tile++) {
        Neighbor other = reader.neighbor(tile);
        u32 other_x = 0, other_y = 0, other_z = 0;
        float squared_energies = 0.0f;
        reader.for_each_place([&](u32 i, bool has_lj) {
            Pair pair = reader.pair(i, other);
            ExactTerm term = exact_term<false>(args, screening, pair, has_lj);
            squared_forces = fmaf(term.force_over_r * term.force_over_r, pair.r2, squared_forces);
            u32 x = round_to_int(term.force_over_r * pair.dx), y = round_to_int(term.force_over_r * pair.dy);
            u32 z = round_to_int(term.force_over_r * pair.dz);
            own_x[i] += x, own_y[i] += y, own_z[i] += z;
            other_x -= x, other_y -= y, other_z -= z;
            if constexpr (TOTALS) {
                squared_energies = fmaf(term.lj, term.lj, fmaf(term.direct, term.direct, squared_energies));
                if (has_lj) lj.add(term.lj);
                direct.add(term.direct);
            }
        });
        // NaN fails too.
        bool fits = squared_forces < SQUARED_FORCE_LIMIT && squared_energies < EnergySum::LIMIT * EnergySum::LIMIT;
        if (group_ballot(!fits)) {
            // Reading a tile is what notes its perturbed pairs.
            for (u32 later = tile + 1; HAS_PARTITIONS && later < chunk.tiles; later++) reader.neighbor(later);
            return compute_chunk_slowly<TOTALS>(args, chunk, tile);
        }
        int x = other_x, y = other_y, z = other_z;
        if (other.mask) add_slot_force(args, other.slot, x, y, z);
        if constexpr (TOTALS && WIDE) add_virial(totals, other.position, x, y, z);
        if constexpr (TOTALS && !WIDE) add_virial(totals, other.steps, x, y, z);
    }
    i64 x = widened_group_sum(own_x), y = widened_group_sum(own_y), z = widened_group_sum(own_z);
    if (u32 lane = lane_index(); lane < CLUSTER) {
        add_slot_force(args, own.slots[lane], x, y, z);
        float4 atom = own.atoms[lane];
        if constexpr (TOTALS) add_virial(totals, WIDE ? own.positions[lane] : Vector{atom.x, atom.y, atom.z}, x, y, z);
    }
    if constexpr (TOTALS) {
        totals[6] = (Total)to_total(lj.fixed()), totals[7] = (Total)to_total(direct.fixed());
        add_group_totals(args.ledger, totals);
    }
}

// Offsets in a narrow chunk are under 2²⁴ steps, so its totals fit in 64 bits.
KERNEL(exact_pair_forces, THREADS, PairArguments) { for_narrow_chunk<compute_chunk<false, false, i64>>(args); }
KERNEL(exact_pair_totals, THREADS, PairArguments) { for_narrow_chunk<compute_chunk<true, false, i64>>(args); }
BUDGETED_KERNEL(wide_exact_pair_forces, THREADS, 512, PairArguments) {
    for_wide_chunks<compute_chunk<false, true, i128>>(args);
}
BUDGETED_KERNEL(wide_exact_pair_totals, THREADS, 256, PairArguments) {
    for_wide_chunks<compute_chunk<true, true, i128>>(args);
}
