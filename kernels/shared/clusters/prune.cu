// What goes through a finished list: cutting the inner list from it, and counting its pairs.
//
// An inner chunk lies where its outer one does, in arrays of the same size. A cluster's kept entries fill its first
// chunks and leave the others empty, so pruning claims no storage and cannot run out of it.
#include "clusters/build.cuh"

constexpr u32 GROUPS = THREADS / LANES;

// A group's shared memory.
struct Scratch {
    float4 offsets[CLUSTER];  // from the cluster's first atom
    Vector positions[CLUSTER];
    u32 entries[2 * LANES], masks[2 * LANES];
};

// Tests entries against one cluster, at the current positions.
struct Ruler {
    const List& list;
    const Geometry& geometry;
    Scratch& scratch;
    int4 origin;
    bool wide;

    DEVICE Ruler(const List& list, const Geometry& geometry, Scratch& scratch, Chunk chunk)
        : list(list), geometry(geometry), scratch(scratch), origin(list.sorted[chunk.cluster * CLUSTER]),
          wide(chunk.wide) {
        group_sync();
        if (u32 lane = lane_index(); lane < CLUSTER) {
            int4 record = list.sorted[chunk.cluster * CLUSTER + lane];
            scratch.offsets[lane] = {offset_of(record.x, 0, origin.x), offset_of(record.y, 0, origin.y),
                                     offset_of(record.z, 0, origin.z), 0.0f};
            if (wide) scratch.positions[lane] = wide_position(list, chunk.cluster * CLUSTER + lane);
        }
        group_sync();
    }

    DEVICE u32 atoms_within(float reach2, u32 entry) const {
        u32 slot = entry & SLOT_MASK, shift = entry >> SLOT_BITS;
        if (wide) return wide_atoms_within(scratch.positions, image_position(list, geometry, slot, shift), reach2);
        int4 record = load_constant(list.sorted + slot), steps = load_constant(geometry.shift_steps + shift);
        return narrow_atoms_within(scratch.offsets, origin, record, steps, reach2);
    }
};

// Fills a cluster's inner chunks in order.
struct InnerWriter {
    const BuildArguments& args;
    u32 index;
    Chunk chunk;
    u32 tiles;

    // Ends the chunk in hand with the tiles that it has.
    DEVICE void advance() {
        if (lane_index() == 0) args.inner.chunks[index] = {chunk.cluster, chunk.first_tile, tiles, chunk.wide};
        index = args.inner.next_chunk[index], tiles = 0;
        if (index != NO_CHUNK) chunk = args.list.chunks[index];
    }

    DEVICE void write_tile(const Scratch& scratch, u32 count) {
        if (tiles == chunk.tiles) advance();
        u32 lane = lane_index();
        u64 at = (u64)(chunk.first_tile + tiles++) * LANES + lane;
        args.inner.entries[at] = lane < count ? scratch.entries[lane] : padding_entry(chunk.cluster);
        args.inner.masks[at] = lane < count ? (u8)scratch.masks[lane] : 0;
    }
};

DEVICE void prune_cluster(const BuildArguments& args, u32 first_chunk, Scratch& scratch) {
    const List& list = args.list;
    InnerWriter writer = {args, first_chunk, list.chunks[first_chunk], 0};
    Ruler ruler(list, *args.frame.geometry, scratch, writer.chunk);
    u32 lane = lane_index(), pending = 0;
    float reach2 = args.reach->inner_squared;
    for (u32 index = first_chunk; index != NO_CHUNK; index = args.inner.next_chunk[index]) {
        Chunk chunk = list.chunks[index];
        if (!chunk.tiles) break;
        const u32* entries = list.entries + ((u64)chunk.first_tile * LANES + lane);
        const u8* masks = list.masks + ((u64)chunk.first_tile * LANES + lane);
        u32 next_entry = load_constant(entries), next_mask = load_constant(masks);
        NO_UNROLL
        for (u32 tile = 1; tile <= chunk.tiles; tile++) {
            u32 entry = next_entry, mask = next_mask;
            if (tile < chunk.tiles) {
                next_entry = load_constant(entries + tile * LANES), next_mask = load_constant(masks + tile * LANES);
            }
            mask &= ruler.atoms_within(reach2, entry);
            u32 kept = group_ballot(mask != 0), at = pending + count_bits(kept & lanes_below());
            if (mask) scratch.entries[at] = entry, scratch.masks[at] = mask;
            pending += count_bits(kept);
            if (pending < LANES) continue;
            group_sync();
            writer.write_tile(scratch, LANES);
            pending -= LANES;
            if (lane < pending) {
                scratch.entries[lane] = scratch.entries[LANES + lane],
                scratch.masks[lane] = scratch.masks[LANES + lane];
            }
            group_sync();
        }
    }
    group_sync();
    if (pending) writer.write_tile(scratch, pending);
    while (writer.index != NO_CHUNK) writer.advance();
}

// A group per cluster. For sm_80, NVRTC spills if it is left to choose its registers.
BUDGETED_KERNEL(prune_list, THREADS, 1024, BuildArguments) {
    SHARED Scratch scratches[GROUPS];
    const List& list = args.list;
    if (!list.status->rebuild && !list.status->prune) return;
    u32 index = block_index() * THREADS + thread_index(), threads = block_count() * THREADS;
    if (!list_fits(list)) {
        for (u32 chunk = index; chunk < list.chunk_capacity; chunk += threads) args.inner.chunks[chunk].tiles = 0;
        return;
    }
    if (index == 0)
        args.ages->pruned_cell = args.frame.geometry->snapped, args.ages->pruned_skin = args.reach->inner_skin;
    for (u32 slot = index; slot < list.status->slots; slot += threads) args.inner.reference[slot] = list.sorted[slot];
    for (u32 cluster = index / LANES; cluster < list.status->slots / CLUSTER; cluster += threads / LANES) {
        prune_cluster(args, cluster, scratches[thread_index() / LANES]);
    }
}

struct CountArguments {
    List list;
    const Geometry* geometry;
    u64* counts;  // the tiles, and the pairs in range
    float cutoff2;
    u32 padding;
};

// A group per chunk.
KERNEL(count_list, THREADS, CountArguments) {
    SHARED Scratch scratches[GROUPS];
    const List& list = args.list;
    u32 index = block_index() * GROUPS + thread_index() / LANES, pairs = 0;
    if (index >= list.status->chunks) return;
    Chunk chunk = list.chunks[index];
    Ruler ruler(list, *args.geometry, scratches[thread_index() / LANES], chunk);
    NO_UNROLL
    for (u32 tile = 0; tile < chunk.tiles; tile++) {
        u64 at = (u64)(chunk.first_tile + tile) * LANES + lane_index();
        pairs += count_bits(list.masks[at] & ruler.atoms_within(args.cutoff2, list.entries[at]));
    }
    pairs = group_sum(pairs);
    if (lane_index() < 2) atomic_add(args.counts + lane_index(), (u64)(lane_index() ? pairs : chunk.tiles));
}
