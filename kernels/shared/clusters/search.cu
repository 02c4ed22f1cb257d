// Finds each cluster's neighbours, a group per cluster.
#include "clusters/cluster.cuh"
#include "clusters/sort.cuh"

// Whether any atom of the cluster that sees an entry's atom is within reach of it.
template <bool WIDE>
DEVICE bool is_seen(const BuildArguments& args, const Cluster& cluster, const Scratch& scratch, u32 entry) {
    const Geometry& geometry = *args.frame.geometry;
    u32 slot = entry & SLOT_MASK, shift = entry >> SLOT_BITS, near;
    if constexpr (WIDE) {
        Vector position = args.list.reference[slot] + combine(shift_multiples(shift), geometry.snapped);
        near = wide_atoms_within(scratch.positions, position, args.reach->squared);
    } else {
        int4 record = load_constant(args.list.sorted + slot), steps = load_constant(geometry.shift_steps + shift);
        near = narrow_atoms_within(scratch.offsets, scratch.origin, record, steps, args.reach->squared);
    }
    return near && (near & seeing_atoms(args, cluster, scratch, slot));
}

// The same for a cluster that sees every class, in four operations per pair. It may accept a little more.
DEVICE void find_near(const BuildArguments& args, const Scratch& scratch, const int4 (&candidates)[TESTS_AT_ONCE],
                      bool (&near)[TESTS_AT_ONCE]) {
    float x[TESTS_AT_ONCE], y[TESTS_AT_ONCE], z[TESTS_AT_ONCE], nearest[TESTS_AT_ONCE];
    UNROLL
    for (u32 k = 0; k < TESTS_AT_ONCE; k++) {
        int4 image = candidates[k], record = load_constant(args.list.sorted + opaque(image.w & SLOT_MASK));
        x[k] = (float)steps_between(record.x, image.x, 0), y[k] = (float)steps_between(record.y, image.y, 0);
        z[k] = (float)steps_between(record.z, image.z, 0);
    }
    UNROLL
    for (u32 i = 0; i < CLUSTER; i++) {
        float4 own = scratch.expanded[i];
        UNROLL
        for (u32 k = 0; k < TESTS_AT_ONCE; k++) {
            float rest = fmaf(own.x, x[k], fmaf(own.y, y[k], fmaf(own.z, z[k], own.w)));
            nearest[k] = i ? fminf(nearest[k], rest) : rest;
        }
    }
    UNROLL
    for (u32 k = 0; k < TESTS_AT_ONCE; k++) {
        near[k] = fmaf(squared_distance(x[k], y[k], z[k]), (float)(STEP * STEP), nearest[k]) < 0.0f;
    }
}

// Writes a chunk if the pending entries fill one, and returns how many are left.
DEVICE u32 write_if_full(const BuildArguments& args, Cluster& cluster, Scratch& scratch, u32 pending) {
    u32 full = args.chunk_tiles * LANES;
    if (pending < full) return pending;
    group_sync();
    write_chunk(args, cluster, scratch, full);
    group_sync();
    NO_UNROLL
    for (u32 at = lane_index(); at < pending - full; at += LANES) scratch.entries[at] = scratch.entries[full + at];
    group_sync();
    return pending - full;
}

// Tests the atoms of each lane's range. Returns the number of entries left pending.
DEVICE u32 search_ranges(const BuildArguments& args, Cluster& cluster, Scratch& scratch, Range own, u32 pending) {
    u32 lane = lane_index(), end = group_running_sum(own.count), places = group_shuffle(end, LANES - 1);
    u32 rank = count_bits(group_ballot(own.count != 0) & lanes_below()), passed = 0;
    if (own.count) {
        int4 steps = load_constant(args.frame.geometry->shift_steps + own.shift), origin = scratch.origin;
        scratch.ranges[rank] = {steps_between(0, steps.x, origin.x), steps_between(0, steps.y, origin.y),
                                steps_between(0, steps.z, origin.z),
                                (int)((own.shift << SLOT_BITS | own.first) - (end - own.count))};
    }
    constexpr u32 WINDOW = 32 * LANES;
    NO_UNROLL
    for (u32 window = 0; window < places; window += WINDOW) {
        scratch.range_ends[lane] = 0;
        group_sync();
        if (u32 last = end - 1 - window; own.count && end < places && last < WINDOW)
            atomic_or(scratch.range_ends + last / 32, 1u << last % 32);
        group_sync();
        const u32* ends = scratch.range_ends;
        NO_UNROLL
        for (u32 base = window; base < least(places, window + WINDOW); base += TESTS_AT_ONCE * LANES) {
            int4 candidates[TESTS_AT_ONCE];
            bool near[TESTS_AT_ONCE];
            UNROLL
            for (u32 k = 0; k < TESTS_AT_ONCE; k++) {
                u32 bits = *ends++;
                candidates[k] = scratch.ranges[passed + count_bits(bits & lanes_below())];
                candidates[k].w = (u32)candidates[k].w + least(base + k * LANES + lane, places - 1);
                passed += count_bits(bits);
            }
            if (!cluster.needs_f64 && !cluster.choosy_atoms) {
                find_near(args, scratch, candidates, near);
            } else {
                UNROLL
                for (u32 k = 0; k < TESTS_AT_ONCE; k++) {
                    near[k] = cluster.needs_f64 ? is_seen<true>(args, cluster, scratch, candidates[k].w)
                                                : is_seen<false>(args, cluster, scratch, candidates[k].w);
                }
            }
            UNROLL
            for (u32 k = 0; k < TESTS_AT_ONCE; k++) {
                bool is_kept = near[k] && base + k * LANES + lane < places;
                u32 kept = group_ballot(is_kept);
                if (is_kept) scratch.entries[pending + count_bits(kept & lanes_below())] = candidates[k].w;
                pending += count_bits(kept);
            }
            pending = write_if_full(args, cluster, scratch, pending);
        }
        group_sync();
    }
    return pending;
}

BUDGETED_KERNEL(search_neighbors, SEARCH_THREADS, TIGHT_BUDGET, BuildArguments) {
    constexpr u32 GROUPS = SEARCH_THREADS / LANES;
    SHARED Scratch scratches[GROUPS];
    const ListStatus& status = *args.list.status;
    if (!status.rebuild) return;
    u32 group = uniform(thread_index() / LANES), lane = lane_index(), clusters = status.slots / CLUSTER;
    Scratch& scratch = scratches[group];
    for (u32 index = block_index() * GROUPS + group; index < clusters; index += block_count() * GROUPS) {
        Cluster cluster = load_cluster(args, index, scratch);
        const Surroundings& around = scratch.around;
        u32 ranges = uniform(around.count[0] * around.count[1] * around.count[2]), pending = 0;
        // The columns before its own in its row have taken their pairs with it.
        for (u32 base = uniform((around.own[1] - around.first[1]) * around.count[2]); base < ranges; base += LANES) {
            Range range = base + lane < ranges ? range_at(args, around, index, base + lane) : Range{};
            pending = search_ranges(args, cluster, scratch, range, pending);
        }
        group_sync();
        if (pending || cluster.last_chunk == NO_CHUNK) write_chunk(args, cluster, scratch, pending);
        group_sync();
    }
}
