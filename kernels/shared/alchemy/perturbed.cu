// The pairs that have an appearing or a vanishing atom, in both precisions, a group per tile that the pair kernel
// noted. The CPU crate's `reference/perturbed.rs` defines every bit.
//
// Most such tiles have few of these pairs, so a group first packs them, and then takes a pair per lane. For the foreign
// λ it takes a state per lane, which needs no sum over the group.
#include "alchemy/listed.cuh"
#include "alchemy/soft_core.cuh"
#include "nonbonded/arguments.cuh"
#include "nonbonded/exact_sums.cuh"

struct PerturbedArguments {
    PairArguments pairs;
    Path path;
    Forms forms;
    u32 has_totals, padding;
};

constexpr u32 TILE_PAIRS = CLUSTER * LANES;

struct TileAtom {
    Vector position;
    u32 slot, type;  // with its label
    float charge;
    u32 padding;
};

// A group's shared memory.
struct PackedTile {
    TileAtom atoms[LANES + CLUSTER];  // the tile's, then the cluster's
    SoftPair soft[TILE_PAIRS];        // the sign of r² marks the vanishing partition
    u8 pairs[TILE_PAIRS];             // the cluster's atom times LANES, plus the tile's
};

DEVICE TileAtom tile_atom(const PairArguments& args, u32 slot, u32 shift) {
    const List& list = args.list;
    return {image_position(list, *args.geometry, slot, shift), slot, list.lj_type[slot], float_of(list.sorted[slot].w),
            0};
}

// Fills the atoms and the pairs that count, and returns how many those are.
DEVICE u32 pack_tile(const PairArguments& args, uint2 noted, PackedTile& tile) {
    u32 lane = lane_index(), count = 0;
    u64 at = (u64)noted.y * LANES + lane;
    u32 entry = args.list.entries[at], mask = args.list.masks[at];
    TileAtom own = tile_atom(args, noted.x * CLUSTER + lane % CLUSTER, NO_SHIFT);
    TileAtom other = tile.atoms[lane] = tile_atom(args, entry & SLOT_MASK, entry >> SLOT_BITS);
    if (lane < CLUSTER) tile.atoms[LANES + lane] = own;
    group_sync();
    UNROLL
    for (u32 i = 0; i < CLUSTER; i++) {
        Vector d = tile.atoms[LANES + i].position - other.position;
        u32 labels = label_of(tile.atoms[LANES + i].type | other.type);
        bool counts = (mask >> i & 1) && (labels == 1 || labels == 2) &&
                      squared_distance((float)d.x, (float)d.y, (float)d.z) < args.potential.cutoff2;
        u32 counting = group_ballot(counts);
        if (counts) tile.pairs[count + count_bits(counting & lanes_below())] = (u8)(i * LANES + lane);
        count += count_bits(counting);
    }
    group_sync();
    return count;
}

// Returns how many pairs it has left for the foreign λ.
DEVICE u32 compute_pairs(const PerturbedArguments& args, u32 count, PackedTile& tile) {
    const PairArguments& pairs = args.pairs;
    const Path& path = args.path;
    SoftFormula formula = {pairs.potential, args.forms};
    i128 totals[8] = {};
    u64 units[8] = {};  // the direct energy and the slope of each partition, then Lennard-Jones
    u32 soft_pairs = 0;
    NO_UNROLL
    for (u32 at = lane_index(); at - lane_index() < count; at += LANES) {
        PerturbedTerm term = {};
        u32 partition = 0;
        bool is_scaled = false;
        if (at < count) {
            const TileAtom &own = tile.atoms[LANES + tile.pairs[at] / LANES],
                           &other = tile.atoms[tile.pairs[at] % LANES];
            partition = label_of(own.type | other.type) - 1;
            is_scaled = !path.decouple || label_of(own.type ^ other.type);
            Vector d = own.position - other.position;
            float2 lj = pairs.lj_table[type_of(own.type) * pairs.lj_types + type_of(other.type)];
            Weights weights = is_scaled ? path.own->partitions[partition] : Weights{1.0, 1.0, 0.0};
            term = formula.term(lj, own.charge * other.charge, squared_distance((float)d.x, (float)d.y, (float)d.z),
                                weights, (float)path.soft_core);
            PairForce force = rounded_force(pairs, own.slot, other.slot, term.force_over_r * FORCE_SCALE, d);
            add_slot_force(pairs, own.slot, force.x, force.y, force.z);
            add_slot_force(pairs, other.slot, -force.x, -force.y, -force.z);
            if (args.has_totals) add_virial(totals, d, force.x, force.y, force.z);
        }
        if (!args.has_totals) continue;
        if (is_scaled) {
            u64 direct = small_units(path.tallies, DIRECT_PLACE + partition, term.direct);
            u64 slope = small_units(path.tallies, LJ_SLOPE_PLACE + partition, term.lj_slope);
            units[0] += partition ? 0 : direct, units[1] += partition ? direct : 0;
            units[2] += partition ? 0 : slope, units[3] += partition ? slope : 0;
            units[4] += small_units(path.tallies, lj_place(0), term.lj);
        } else {
            totals[6] += to_total(checked_total(pairs.ledger, term.lj));
            totals[7] += to_total(checked_total(pairs.ledger, term.direct));
        }
        u32 kept = group_ballot(is_scaled && term.has_lj);
        if (partition) term.soft.r2 = -term.soft.r2;
        if (is_scaled && term.has_lj) tile.soft[soft_pairs + count_bits(kept & lanes_below())] = term.soft;
        soft_pairs += count_bits(kept);
    }
    if (args.has_totals) {
        add_group_totals(pairs.ledger, totals);
        u64 sum = group_sum_eight(units);
        u32 lane = lane_index(), place = lane < 2 ? DIRECT_PLACE + lane : LJ_SLOPE_PLACE + lane - 2;
        if (lane < 5) tally_units(path.tallies, lane < 4 ? place : lj_place(0), sum);
    }
    group_sync();
    return soft_pairs;
}

DEVICE void add_foreign(const PerturbedArguments& args, u32 count, const PackedTile& tile) {
    const Path& path = args.path;
    SoftFormula formula = {args.pairs.potential, args.forms};
    for (u32 state = lane_index(); state < path.foreign_states; state += LANES) {
        const Weights* weights = path.foreign[state].partitions;
        float2 appearing = {(float)weights[0].lj, (float)weights[0].shift};
        float2 vanishing = {(float)weights[1].lj, (float)weights[1].shift};
        u64 units = 0;
        // Each energy is one long chain of operations, so several go together.
        constexpr u32 AT_ONCE = 4;
        NO_UNROLL
        for (u32 first = 0; first < count; first += AT_ONCE) {
            float energies[AT_ONCE];
            UNROLL
            for (u32 k = 0; k < AT_ONCE; k++) {
                SoftPair pair = tile.soft[least(first + k, count - 1)];
                float2 chosen = bits_of(pair.r2) >> 31 ? vanishing : appearing;
                pair.r2 = fabsf(pair.r2);
                energies[k] = formula.energy(pair, first + k < count ? chosen.x : 0.0f, chosen.y);
            }
            UNROLL
            for (u32 k = 0; k < AT_ONCE; k++) units += small_units(path.tallies, lj_place(1 + state), energies[k]);
        }
        tally_units(path.tallies, lj_place(1 + state), units);
    }
}

BUDGETED_KERNEL(perturbed_pairs, THREADS, 512, PerturbedArguments) {
    constexpr u32 GROUPS = THREADS / LANES;
    SHARED PackedTile tiles[GROUPS];
    PackedTile& tile = tiles[thread_index() / LANES];
    // The tiles of one cluster are noted together and can be long, so they go to different blocks.
    u32 first = thread_index() / LANES * block_count() + block_index();
    for (u32 at = first; at < args.pairs.list.status->perturbed_tiles; at += block_count() * GROUPS) {
        if (u32 count = pack_tile(args.pairs, args.pairs.perturbed_tiles[at], tile)) {
            add_foreign(args, compute_pairs(args, count, tile), tile);
        }
        group_sync();
    }
}
