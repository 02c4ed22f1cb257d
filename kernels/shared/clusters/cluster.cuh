// What a group knows of the cluster that it searches for, and how it stores what it finds.
#pragma once
#include "clusters/ranges.cuh"

constexpr u32 FILTER_WORDS = 256;
// The search tests this many groups' worth of atoms at once.
constexpr u32 TESTS_AT_ONCE = 2;
constexpr u32 MAX_PENDING = (MAX_CHUNK_TILES + TESTS_AT_ONCE) * LANES;
// A cluster that stretches further than this many Å is searched in f64.
constexpr double FLOAT_EXTENT = 200.0;

// A group's shared memory.
struct Scratch {
    int4 origin;              // the cluster's first atom
    float4 offsets[CLUSTER];  // from there
    // With s the steps from that atom, an atom's squared distance less the reach's is |s·STEP|² + (s, 1)·expanded.
    float4 expanded[CLUSTER];
    // The ranges that hold atoms, laid end to end: the steps from the cluster's first atom to the origin of each one's
    // image, and what to add to a place in it to get an entry.
    int4 ranges[LANES];
    u32 range_ends[LANES];  // a bit for each of some consecutive places, set if the next is in another range
    Vector positions[CLUSTER];
    Surroundings around;
    // A bit per slot, modulo the size. Only a neighbour whose bit is set can be in the cluster, or excluded from it.
    u32 filter[FILTER_WORDS];
    u32 entries[MAX_PENDING];
    unsigned short suspects[MAX_CHUNK_TILES * LANES];  // the places of a chunk's entries that may need a mask
    u8 blind[CLASSES];                                 // by class: the cluster's atoms that do not see it
};

struct Cluster {
    u32 index;
    u32 real_atoms;    // a bit for each slot that is not padding
    u32 choosy_atoms;  // and for each that does not see some class
    bool wide, needs_f64;
    u32 last_chunk;  // that has been written
};

DEVICE void fill_filter(const BuildArguments& args, u32 own_slot, u32 atom, Scratch& scratch) {
    auto add = [&](u32 slot) { atomic_or(&scratch.filter[slot / 32 % FILTER_WORDS], 1u << slot % 32); };
    UNROLL
    for (u32 word = 0; word < FILTER_WORDS; word += LANES) scratch.filter[word + lane_index()] = 0;
    group_sync();
    if (lane_index() < CLUSTER) add(own_slot);
    u32 at = 0, end = 0;
    if (atom != NO_ATOM)
        at = args.exclusion_starts[atom] + lane_index() / CLUSTER, end = args.exclusion_starts[atom + 1];
    // If lanes left this loop one by one, NVRTC would take the whole kernel for divergent.
    NO_UNROLL
    for (; group_ballot(at < end); at += LANES / CLUSTER) {
        if (at < end) add(args.slot_of[args.exclusion_partners[at]]);
    }
}

DEVICE u32 is_filtered(const Scratch& scratch, u32 entry) {
    return scratch.filter[entry / 32 % FILTER_WORDS] >> entry % 32 & 1;
}

// Returns the atoms that do not see some class.
DEVICE u32 find_blind(const BuildArguments& args, u32 atom, Scratch& scratch) {
    if (!args.classes) return 0;
    u32 barred = atom == NO_ATOM ? 0 : args.reach->barred[args.classes[atom]], lane = lane_index();
    // The group holds the cluster four times, so one vote serves four classes.
    for (u32 first = 0; first < CLASSES; first += LANES / CLUSTER) {
        u32 own = first + lane / CLUSTER, votes = group_ballot(barred >> own & 1);
        if (lane % CLUSTER == 0) scratch.blind[own] = (u8)(votes >> lane);
    }
    return group_ballot(barred != 0);
}

DEVICE Cluster load_cluster(const BuildArguments& args, u32 index, Scratch& scratch) {
    const List& list = args.list;
    u32 lane = lane_index(), first = index * CLUSTER, slot = first + lane % CLUSTER, atom = list.atom_of[slot];
    Vector position = list.reference[atom == NO_ATOM ? first : slot];
    Vector offset = position - list.reference[first];
    double extent = fmax(fmax(fabs(offset.x), fabs(offset.y)), fabs(offset.z));
    if (lane < CLUSTER) {
        float x = (float)offset.x, y = (float)offset.y, z = (float)offset.z, factor = -2.0f * (float)STEP;
        // For an atom near the edge of the reach, no term of the expansion is much larger than these two together.
        float length2 = squared_distance(x, y, z), reach2 = args.reach->squared, rounding = 4e-6f * (length2 + reach2);
        scratch.positions[lane] = position;
        scratch.offsets[lane] = {x, y, z, 0.0f};
        scratch.expanded[lane] = {factor * x, factor * y, factor * z, length2 - (reach2 + rounding)};
    }
    bool wide = group_ballot(extent > args.reach->narrow_extent);
    bool steps_may_wrap = list.status->far_atoms | args.reach->long_shifts;
    bool is_vast = extent > FLOAT_EXTENT || args.reach->squared > FLOAT_EXTENT * FLOAT_EXTENT;
    bool needs_f64 = group_ballot(steps_may_wrap || is_vast || (wide && args.classes));
    if (lane == 0) scratch.origin = list.sorted[first];
    if (wide && lane == 0) list.status->has_wide = 1;
    survey(args, index, position, scratch.around);
    u32 choosy = find_blind(args, atom, scratch);
    fill_filter(args, slot, atom, scratch);
    group_sync();
    u32 real = group_ballot(atom != NO_ATOM) & 0xff;
    return {index, real, choosy, wide, needs_f64, NO_CHUNK};
}

// The cluster's atoms that see the class of the atom in `slot`.
DEVICE u32 seeing_atoms(const BuildArguments& args, const Cluster& cluster, const Scratch& scratch, u32 slot) {
    return cluster.real_atoms & ~(cluster.choosy_atoms ? scratch.blind[args.classes[args.list.atom_of[slot]]] : 0u);
}

// The cluster's atoms that an entry's atom is excluded from, or that have it in their own part of the cluster's pairs.
DEVICE u32 excluded_atoms(const BuildArguments& args, u32 cluster, u32 entry) {
    u32 atom = args.list.atom_of[entry & SLOT_MASK], end = args.exclusion_starts[atom + 1];
    u32 within = entry - padding_entry(cluster), excluded = within < CLUSTER ? ~0u << within : 0;
    NO_UNROLL
    for (u32 at = args.exclusion_starts[atom]; at < end; at += 4) {
        // Several loads wait for memory together.
        UNROLL
        for (u32 k = 0; k < 4; k++) {
            u32 partner = load_constant(args.slot_of + load_constant(args.exclusion_partners + least(at + k, end - 1)));
            if (partner / CLUSTER == cluster) excluded |= 1u << partner % CLUSTER;
        }
    }
    return excluded;
}

// Moves the first `count` pending entries into a new chunk, with their masks. What does not fit is only counted.
DEVICE void write_chunk(const BuildArguments& args, Cluster& cluster, Scratch& scratch, u32 count) {
    const List& list = args.list;
    u32 lane = lane_index(), tiles = (count + LANES - 1) / LANES;
    bool is_first = cluster.last_chunk == NO_CHUNK;
    u64 claimed = cluster.index;
    if (lane < 2u - is_first)
        claimed = atomic_add(lane ? &list.status->chunks : &list.status->tiles, (u64)(lane ? 1 : tiles));
    u64 first_tile = group_shuffle(claimed, 0);
    u32 chunk = group_shuffle((u32)least(claimed, (u64)list.chunk_capacity), 1);
    if (first_tile + tiles > list.tile_capacity) tiles = 0;
    if (lane == 0 && chunk < list.chunk_capacity) {
        list.chunks[chunk] = {cluster.index, (u32)first_tile, tiles, cluster.wide};
        if (args.inner.chunks) args.inner.next_chunk[chunk] = NO_CHUNK;
        if (args.inner.chunks && !is_first) args.inner.next_chunk[cluster.last_chunk] = chunk;
    }
    cluster.last_chunk = chunk;
    if (!tiles) return;
    u32 *entries = list.entries + first_tile * LANES, suspects = 0;
    u8* masks = list.masks + first_tile * LANES;
    NO_UNROLL
    for (u32 tile = 0; tile < tiles; tile++) {
        u32 at = tile * LANES + lane;
        u32 entry = entries[at] = at < count ? scratch.entries[at] : padding_entry(cluster.index);
        bool may_be_masked = is_filtered(scratch, entry) | (cluster.choosy_atoms != 0);
        bool is_suspect = may_be_masked && at < count;
        u32 votes = group_ballot(is_suspect);
        masks[at] = (u8)(at < count ? cluster.real_atoms : 0);
        if (is_suspect) scratch.suspects[suspects + count_bits(votes & lanes_below())] = (unsigned short)at;
        suspects += count_bits(votes);
    }
    group_sync();
    // Looking up exclusions is slow, so the few entries that need it go together.
    NO_UNROLL
    for (u32 suspect = lane; suspect < suspects; suspect += LANES) {
        u32 at = scratch.suspects[suspect], entry = scratch.entries[at];
        u32 excluded = is_filtered(scratch, entry) ? excluded_atoms(args, cluster.index, entry) : 0;
        masks[at] = (u8)(seeing_atoms(args, cluster, scratch, entry & SLOT_MASK) & ~excluded);
    }
}
