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
// A foreign energy is one long chain of operations, so this many go together. Each partition's pairs are padded to
// that.
constexpr u32 AT_ONCE = 8, SOFT_PAIRS = TILE_PAIRS + 2 * AT_ONCE;

struct TileAtom {
    Vector position;
    u32 slot, type;  // with its label
    float charge;
    u32 padding;
};

// A group's shared memory.
struct PackedTile {
    TileAtom atoms[LANES + CLUSTER];  // the tile's, then the cluster's
    SoftPair soft[SOFT_PAIRS];        // those of the appearing partition from the front, and the others from the back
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

// Returns how many pairs of each partition it has left for the foreign λ.
DEVICE uint2 compute_pairs(const PerturbedArguments& args, u32 count, PackedTile& tile) {
    const PairArguments& pairs = args.pairs;
    const Path& path = args.path;
    SoftFormula formula = {pairs.potential, args.forms};
    i128 totals[8] = {};
    u64 units[8] = {};  // the direct energy and the slope of each partition, then Lennard-Jones
    uint2 soft_pairs = {};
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
        bool is_soft = is_scaled && term.has_lj;
        u32 vanishing = group_ballot(is_soft && partition), appearing = group_ballot(is_soft) & ~vanishing;
        u32 place =
            (partition ? soft_pairs.y : soft_pairs.x) + count_bits((partition ? vanishing : appearing) & lanes_below());
        if (is_soft) tile.soft[partition ? SOFT_PAIRS - 1 - place : place] = term.soft;
        soft_pairs.x += count_bits(appearing), soft_pairs.y += count_bits(vanishing);
    }
    if (args.has_totals) {
        add_group_totals(pairs.ledger, totals);
        u64 sum = group_sum_eight(units);
        u32 lane = lane_index(), place = lane < 2 ? DIRECT_PLACE + lane : LJ_SLOPE_PLACE + lane - 2;
        if (lane < 5) tally_units(path.tallies, lane < 4 ? place : lj_place(0), sum);
    }
    if (u32 lane = lane_index(); lane < AT_ONCE) {
        tile.soft[soft_pairs.x + lane] = tile.soft[SOFT_PAIRS - 1 - soft_pairs.y - lane] = {1.0f, 0.0f, 0.0f, 0.0f};
    }
    group_sync();
    return soft_pairs;
}

// One state's energy of the pairs from `first` to `end`, in the units of its tally at `place`.
template <LjForm FORM>
DEVICE u64 foreign_units(const PerturbedArguments& args, const SoftPair* first, const SoftPair* end,
                         const Weights& weights, u32 place) {
    SoftFormula formula = {args.pairs.potential, args.forms};
    float weight = (float)weights.lj, shift = (float)weights.shift;
    if (weight == 0.0f) return 0;
    auto energy_of = [&](SoftPair pair) { return weight * (formula.bare_as<FORM>(pair, shift).energy * pair.factor); };
    EnergySum sum;
    u64 units = 0;
    NO_UNROLL
    for (const SoftPair* pairs = first; pairs < end; pairs += AT_ONCE) {
        EnergySum batch;
        float squares = 0.0f;
        UNROLL
        for (u32 k = 0; k < AT_ONCE; k++) {
            float energy = energy_of(pairs[k]);
            batch.add(energy), squares = fmaf(energy, energy, squares);
        }
        if (squares < EnergySum::LIMIT * EnergySum::LIMIT) {
            sum.merge(batch);
        } else {
            NO_UNROLL
            for (u32 k = 0; k < AT_ONCE; k++) units += small_units(args.path.tallies, place, energy_of(pairs[k]));
        }
    }
    return units + sum.fixed();
}

DEVICE void add_foreign(const PerturbedArguments& args, uint2 counts, const PackedTile& tile) {
    for (u32 state = lane_index(); state < args.path.foreign_states; state += LANES) {
        u32 place = lj_place(1 + state);
        u64 units = 0;
        NO_UNROLL
        for (u32 partition = 0; partition < 2; partition++) {
            u32 count = ((partition ? counts.y : counts.x) + AT_ONCE - 1) / AT_ONCE * AT_ONCE;
            if (!count) continue;
            const SoftPair* first = tile.soft + (partition ? SOFT_PAIRS - count : 0);
            const Weights& weights = args.path.foreign[state].partitions[partition];
            units += args.forms.lj_form == (u32)LjForm::Force
                         ? foreign_units<LjForm::Force>(args, first, first + count, weights, place)
                         : foreign_units<LjForm::Truncated>(args, first, first + count, weights, place);
        }
        tally_units(args.path.tallies, place, units);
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
