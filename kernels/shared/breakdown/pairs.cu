// What the pairs with each source give to each atom, in both precisions, a group per chunk. The CPU crate's
// `reference/breakdown.rs` defines every bit.
//
// A chunk is walked once for each source that it meets, which for most is one. Each walk finds out about the others.
#include "nonbonded/chunk.cuh"
#include "nonbonded/exact.cuh"

struct PairEnergies {
    float lj, unit;
};

// Where 1/r¹² overflows, a pair without Lennard-Jones needs CAREFUL to stay finite.
template <bool CAREFUL> DEVICE PairEnergies pair_energies(const PairArguments& args, const Pair& pair) {
    float inv_r = inverse_root(pair.r2);
    PairTerm lj = short_range(args, pair, inv_r);
    if (HAS_TABLES && pair.lj.x == TABLE_MARK) lj.energy = fmaf(lj.force_over_r, 0.0f, lj.energy);
    if (CAREFUL && pair.lj.x == 0.0f && pair.lj.y == 0.0f) lj = {};
    float unit = unit_coulomb(args.potential.screening, pair.r2, inv_r).energy;
    return {pair.counts ? lj.energy : 0.0f, pair.counts ? unit : 0.0f};
}

// The sums of one source, by slot.
struct SourceSums {
    u64 *lj, *potential;

    DEVICE void add(u32 slot, u64 lj_units, u64 potential_units) const {
        if (lj_units) atomic_add(lj + slot, lj_units);
        if (potential_units) atomic_add(potential + slot, potential_units);
    }

    DEVICE void add_checked(const PairArguments& args, u32 slot, float lj, float potential) const {
        u32 atom = args.list.atom_of[slot];
        add(slot, checked_share(args.ledger, lj, atom), checked_share(args.ledger, potential, atom));
    }
};

// A bit for the label, if it is one of this evaluation's sources.
DEVICE u32 source_bit(const PairArguments& args, u32 label) {
    return label - args.first_source < args.sources ? 1u << (label - args.first_source) : 0;
}

// Returns the sources of this lane's neighbours. `givers` are the cluster's atoms that are in the source.
template <bool WIDE> DEVICE u32 walk_chunk(ChunkReader<WIDE>& reader, u32 source, u32 givers) {
    const PairArguments& args = reader.args;
    u64* first = args.forces + (u64)(2 * source) * args.slot_capacity;
    SourceSums sums = {first, first + args.slot_capacity};
    EnergySum own_lj[CLUSTER], own_potential[CLUSTER];
    u32 met = 0;
    NO_UNROLL
    for (u32 tile = 0; tile < reader.tiles; tile++) {
        Neighbor other = reader.neighbor(tile);
        u32 bit = other.mask ? source_bit(args, other.label) : 0;
        bool gives = bit >> source & 1;
        met |= bit;
        if (!gives) other.mask &= givers;
        if (!group_ballot(other.mask)) continue;

        PairEnergies energies[CLUSTER];
        float squared_lj = 0.0f, largest_unit = 0.0f;
        UNROLL
        for (u32 i = 0; i < CLUSTER; i++) {
            energies[i] = pair_energies<false>(args, reader.pair(i, other));
            squared_lj = fmaf(energies[i].lj, energies[i].lj, squared_lj);
            largest_unit = fmaxf(largest_unit, fabsf(energies[i].unit));
        }
        // NaN fails too. Only Lennard-Jones can be that.
        bool fits = squared_lj < EnergySum::LIMIT * EnergySum::LIMIT &&
                    largest_unit * fmaxf(reader.largest_charge, fabsf(other.charge)) < EnergySum::LIMIT;
        if (group_ballot(!fits)) {
            NO_UNROLL
            for (u32 i = 0; i < CLUSTER; i++) {
                Pair pair = reader.pair(i, other);
                if (!pair.counts) continue;
                auto [lj, unit] = pair_energies<true>(args, pair);
                if (gives) sums.add_checked(args, reader.first_slot + i, lj, other.charge * unit);
                if (givers >> i & 1) sums.add_checked(args, other.slot, lj, reader.own.atoms[i].w * unit);
            }
            continue;
        }

        EnergySum lj, potential;
        float charge = gives ? other.charge : 0.0f;
        UNROLL
        for (u32 i = 0; i < CLUSTER; i++) {
            EnergySum rounded;
            rounded.add(energies[i].lj);
            if (gives) own_lj[i].merge(rounded);
            own_potential[i].add(charge * energies[i].unit);
            if (givers >> i & 1) lj.merge(rounded), potential.add(reader.own.atoms[i].w * energies[i].unit);
        }
        sums.add(other.slot, lj.fixed(), potential.fixed());
    }
    u64 lj[CLUSTER], potential[CLUSTER];
    UNROLL
    for (u32 i = 0; i < CLUSTER; i++) lj[i] = own_lj[i].fixed(), potential[i] = own_potential[i].fixed();
    u64 lj_sum = group_sum_eight(lj), potential_sum = group_sum_eight(potential);
    if (lane_index() < CLUSTER) sums.add(reader.first_slot + lane_index(), lj_sum, potential_sum);
    return met;
}

template <bool WIDE> DEVICE void share_chunk(const PairArguments& args, Chunk chunk, SharedCluster& own) {
    ChunkReader<WIDE> reader(args, chunk, own);
    u32 own_bit = source_bit(args, reader.own_label), met = group_or(own_bit), done = 0;
    do {
        u32 source = met ? lowest_bit(met & ~done) : 0;
        if (done) reader.rewind();
        met |= group_or(walk_chunk(reader, source, group_ballot(own_bit >> source & 1) & 0xff));
        done |= 1u << source;
    } while (met & ~done);
}

BUDGETED_KERNEL(share_pairs, THREADS, 640, PairArguments) { for_narrow_chunk<share_chunk<false>>(args); }
BUDGETED_KERNEL(wide_share_pairs, THREADS, 384, PairArguments) { for_wide_chunks<share_chunk<true>>(args); }
