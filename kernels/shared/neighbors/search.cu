// Finds each cluster's neighbours, a group per cluster.
#include "neighbors/ranges.cuh"
#include "neighbors/sort.cuh"

constexpr u32 FILTER_WORDS = 256;
constexpr u32 MAX_PENDING = (MAX_CHUNK_TILES + 1) * LANES;

// A group's shared memory.
struct Scratch {
    float4 offsets[CLUSTER];  // from the cluster's first atom
    Vector positions[CLUSTER];
    Surroundings around;
    // The ranges laid end to end: where each ends, and what to add to a place in it to get an entry.
    u32 range_ends[LANES], range_entries[LANES];
    // A bit per slot, modulo the size. Only a neighbour whose bit is set can be excluded from the cluster.
    u32 filter[FILTER_WORDS];
    u32 entries[MAX_PENDING];
    u8 masks[MAX_PENDING];
    u8 blind[CLASSES];  // by class: the cluster's atoms that do not see it
    u32* link;          // under pruning, what is to name the cluster's next chunk
};

struct Cluster {
    u32 index;
    u32 real_atoms;    // a bit for each slot that is not padding
    u32 choosy_atoms;  // and for each that does not see some class
    int4 origin;
    bool wide;
};

DEVICE void fill_filter(const BuildArguments& args, u32 atom, Scratch& scratch) {
    for (u32 word = lane_index(); word < FILTER_WORDS; word += LANES) scratch.filter[word] = 0;
    group_sync();
    if (atom == NO_ATOM) return;
    u32 end = args.exclusion_starts[atom + 1];
    for (u32 at = args.exclusion_starts[atom] + lane_index() / CLUSTER; at < end; at += LANES / CLUSTER) {
        u32 slot = args.slot_of[args.exclusion_partners[at]];
        atomic_or(&scratch.filter[slot / 32 % FILTER_WORDS], 1u << slot % 32);
    }
}

// The cluster's atoms that the atom in `slot` is excluded from.
DEVICE u32 excluded_atoms(const BuildArguments& args, u32 cluster, u32 slot) {
    u32 atom = args.list.atom_of[slot], end = args.exclusion_starts[atom + 1], excluded = 0;
    for (u32 at = args.exclusion_starts[atom]; at < end; at++) {
        u32 partner = load_constant(args.slot_of + load_constant(args.exclusion_partners + at));
        if (partner / CLUSTER == cluster) excluded |= 1u << partner % CLUSTER;
    }
    return excluded;
}

// The cluster's atoms within reach of an entry's atom, unless they do not see its class.
template <bool WIDE>
DEVICE u32 atoms_in_reach(const BuildArguments& args, const Cluster& cluster, const Scratch& scratch, u32 entry,
                          float reach2) {
    const Geometry& geometry = *args.frame.geometry;
    u32 slot = entry & SLOT_MASK, shift = entry >> SLOT_BITS, near;
    if constexpr (WIDE) {
        Vector position = args.list.reference[slot] + combine(shift_multiples(shift), geometry.snapped);
        near = wide_atoms_within(scratch.positions, position, reach2);
    } else {
        int4 record = load_constant(args.list.sorted + slot), steps = load_constant(geometry.shift_steps + shift);
        near = narrow_atoms_within(scratch.offsets, cluster.origin, record, steps, reach2);
    }
    if (near & cluster.choosy_atoms) near &= ~(u32)scratch.blind[args.classes[args.list.atom_of[slot]]];
    return near & cluster.real_atoms;
}

// Moves the first `count` pending entries into a new chunk. What does not fit is only counted.
DEVICE void write_chunk(const BuildArguments& args, const Cluster& cluster, Scratch& scratch, u32 count) {
    const List& list = args.list;
    u32 lane = lane_index(), tiles = (count + LANES - 1) / LANES;
    u64 claimed = lane < 2 ? atomic_add(lane ? &list.status->chunks : &list.status->tiles, (u64)(lane ? 1 : tiles)) : 0;
    u64 first_tile = group_shuffle(claimed, 0), chunk = group_shuffle(claimed, 1);
    if (first_tile + tiles > list.tile_capacity) tiles = 0;
    if (lane == 0 && chunk < list.chunk_capacity) {
        list.chunks[chunk] = {cluster.index, (u32)first_tile, tiles, cluster.wide};
        if (args.inner.chunks) *scratch.link = (u32)chunk, scratch.link = args.inner.next_chunk + chunk;
    }
    for (u32 at = lane; at < tiles * LANES; at += LANES) {
        list.entries[first_tile * LANES + at] = at < count ? scratch.entries[at] : padding_entry(cluster.index);
        list.masks[first_tile * LANES + at] = at < count ? scratch.masks[at] : 0;
    }
}

// Tests the `candidates` atoms of the ranges in `scratch`. Returns the number of entries left pending.
template <bool WIDE>
DEVICE u32 search_ranges(const BuildArguments& args, const Cluster& cluster, Scratch& scratch, u32 candidates,
                         u32 pending) {
    u32 lane = lane_index(), range = 0, chunk_entries = args.chunk_tiles * LANES;
    float reach2 = args.reach->squared;
    for (u32 base = 0; base < candidates; base += LANES) {
        u32 entry = 0, mask = 0;
        if (base + lane < candidates) {
            while (base + lane >= scratch.range_ends[range]) range++;
            entry = scratch.range_entries[range] + base + lane;
            mask = atoms_in_reach<WIDE>(args, cluster, scratch, entry, reach2);
            u32 slot = entry & SLOT_MASK, within = entry - padding_entry(cluster.index);
            if (within < CLUSTER) mask &= (1u << within) - 1;
            if (mask && scratch.filter[slot / 32 % FILTER_WORDS] >> slot % 32 & 1) {
                mask &= ~excluded_atoms(args, cluster.index, slot);
            }
        }
        u32 kept = group_ballot(mask != 0);
        if (mask) {
            u32 at = pending + count_bits(kept & lanes_below());
            scratch.entries[at] = entry;
            scratch.masks[at] = (u8)mask;
        }
        pending += count_bits(kept);
        if (pending < chunk_entries) continue;
        group_sync();
        write_chunk(args, cluster, scratch, chunk_entries);
        pending -= chunk_entries;
        if (lane < pending) {
            scratch.entries[lane] = scratch.entries[chunk_entries + lane];
            scratch.masks[lane] = scratch.masks[chunk_entries + lane];
        }
        group_sync();
    }
    return pending;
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
    u32 lane = lane_index(), first = index * CLUSTER, atom = list.atom_of[first + lane % CLUSTER];
    Vector position = list.reference[atom == NO_ATOM ? first : first + lane % CLUSTER];
    Vector offset = position - list.reference[first];
    if (lane < CLUSTER) {
        scratch.positions[lane] = position;
        scratch.offsets[lane] = {(float)offset.x, (float)offset.y, (float)offset.z, 0.0f};
    }
    bool wide = group_ballot(fmax(fmax(fabs(offset.x), fabs(offset.y)), fabs(offset.z)) > args.reach->narrow_extent);
    if (wide && lane == 0) list.status->has_wide = 1;
    survey(args, index, position, scratch.around);
    u32 choosy = find_blind(args, atom, scratch);
    fill_filter(args, atom, scratch);
    if (lane == 0 && args.inner.chunks) scratch.link = args.inner.first_chunk + index;
    group_sync();
    u32 real = group_ballot(atom != NO_ATOM) & 0xff;
    return {index, real, choosy, list.sorted[first], wide};
}

BUDGETED_KERNEL(search_neighbors, SEARCH_THREADS, 1024, BuildArguments) {
    constexpr u32 GROUPS = SEARCH_THREADS / LANES;
    SHARED Scratch scratches[GROUPS];
    const ListStatus& status = *args.list.status;
    if (!status.rebuild) return;
    Scratch& scratch = scratches[thread_index() / LANES];
    u32 lane = lane_index(), clusters = status.slots / CLUSTER;
    bool steps_may_wrap = status.far_atoms || args.reach->long_shifts;
    for (u32 index = block_index() * GROUPS + thread_index() / LANES; index < clusters;
         index += block_count() * GROUPS) {
        Cluster cluster = load_cluster(args, index, scratch);
        const Surroundings& around = scratch.around;
        u32 ranges = around.count[0] * around.count[1] * around.count[2], pending = 0;
        for (u32 base = 0; base < ranges; base += LANES) {
            Range range = base + lane < ranges ? range_at(args, around, index, base + lane) : Range{};
            u32 end = group_running_sum(range.count), candidates = group_shuffle(end, LANES - 1);
            scratch.range_ends[lane] = end;
            scratch.range_entries[lane] = (range.shift << SLOT_BITS | range.first) - (end - range.count);
            group_sync();
            pending = steps_may_wrap || cluster.wide
                          ? search_ranges<true>(args, cluster, scratch, candidates, pending)
                          : search_ranges<false>(args, cluster, scratch, candidates, pending);
            group_sync();
        }
        if (pending) write_chunk(args, cluster, scratch, pending);
        if (lane == 0 && args.inner.chunks) *scratch.link = NO_CHUNK;
        group_sync();
    }
}
