// What the pair kernels of both precisions share: their arguments, and how a group reads its chunk of the list.
//
// The cluster's eight atoms lie in shared memory. Each lane takes one neighbour, loops over the eight with no shuffle,
// and adds the neighbour's force with three atomics. The cluster's forces stay in registers until the chunk ends.
#pragma once
#include "neighbors/list.cuh"
#include "nonbonded/coulomb.cuh"
#include "nonbonded/table.cuh"

constexpr u32 GROUPS = THREADS / LANES;

struct PairArguments {
    List list;
    const Geometry* geometry;
    const float2* lj_table;
    const float4* tables;
    u64* forces;  // by slot: all x, then all y, then all z
    Ledger* ledger;
    u32 slot_capacity, lj_types;
    float cutoff2;
    LjConstants lj;
    Screening screening;
    u32 padding;
};

struct SharedCluster {
    float4 atoms[CLUSTER];  // the offset from the first atom, and the scaled charge
    const float2* lj_rows[CLUSTER];
    Vector positions[CLUSTER];  // only in wide chunks
};

// One lane's atom of a tile.
struct Neighbor {
    u32 slot, mask, lj_type;
    int steps[3];  // from the cluster's first atom; only in narrow chunks
    float x, y, z, charge;
    Vector position;  // only in wide chunks
};

// One atom of the cluster against a neighbour.
struct Pair {
    float dx, dy, dz, r2, charges;
    float2 lj;
    bool counts;  // if not, it may be an atom with itself, whose NaN must be selected away and not multiplied by zero
};

// Lennard-Jones or the tabulated potential. The slow part has neither.
DEVICE PairTerm short_range(const PairArguments& args, const Pair& pair, float inv_r) {
    if (HAS_TABLES && pair.counts && pair.lj.x == TABLE_MARK) return tabulated(args.tables, pair.lj.y, pair.r2, inv_r);
    return IS_SLOW ? PairTerm{} : lennard_jones<(LjForm)LJ_FORM>(args.lj, pair.lj, pair.r2, inv_r);
}

DEVICE PairTerm unit_coulomb(const PairArguments& args, float r2, float inv_r) {
    return IS_SLOW ? slow_coulomb<DEGREE, SCREENING_ENDS>(args.screening, r2, inv_r)
                   : coulomb<DEGREE, SCREENING_ENDS>(args.screening, r2, inv_r);
}

template <bool WIDE> struct ChunkReader {
    const PairArguments& args;
    SharedCluster& own;
    u32 tiles, first_slot;
    const u32* entries;
    const u8* masks;
    u32 next_entry, next_mask;
    int4 origin;

    // Fills `own`.
    DEVICE ChunkReader(const PairArguments& args, Chunk chunk, SharedCluster& own)
        : args(args), own(own), tiles(chunk.tiles), first_slot(chunk.cluster * CLUSTER) {
        const List& list = args.list;
        u32 lane = lane_index();
        entries = list.entries + ((u64)chunk.first_tile * LANES + lane);
        masks = list.masks + ((u64)chunk.first_tile * LANES + lane);
        next_entry = load_constant(entries), next_mask = load_constant(masks);
        origin = load_constant(list.sorted + first_slot);
        if (lane < CLUSTER) {
            int4 record = load_constant(list.sorted + first_slot + lane);
            own.atoms[lane] = {offset_of(record.x, 0, origin.x), offset_of(record.y, 0, origin.y),
                               offset_of(record.z, 0, origin.z), float_of(record.w)};
            own.lj_rows[lane] = args.lj_table + load_constant(list.lj_type + first_slot + lane) * args.lj_types;
            if constexpr (WIDE) own.positions[lane] = wide_position(list, first_slot + lane);
        }
        group_sync();
    }

    // The tiles must be taken in order, since each call starts to load the next.
    DEVICE Neighbor neighbor(u32 tile) {
        Neighbor other = {};
        other.slot = next_entry & SLOT_MASK, other.mask = next_mask;
        u32 shift = next_entry >> SLOT_BITS;
        int4 record = load_constant(args.list.sorted + other.slot);
        int4 steps = load_constant(args.geometry->shift_steps + shift);
        other.lj_type = load_constant(args.list.lj_type + other.slot);
        if (tile + 1 < tiles) {
            next_entry = load_constant(entries + (tile + 1) * LANES);
            next_mask = load_constant(masks + (tile + 1) * LANES);
        }
        other.steps[0] = steps_between(record.x, steps.x, origin.x);
        other.steps[1] = steps_between(record.y, steps.y, origin.y);
        other.steps[2] = steps_between(record.z, steps.z, origin.z);
        other.x = length_of(other.steps[0]), other.y = length_of(other.steps[1]), other.z = length_of(other.steps[2]);
        other.charge = float_of(record.w);
        if constexpr (WIDE) other.position = image_position(args.list, *args.geometry, other.slot, shift);
        // Holding the cluster in registers would cost more in occupancy than reading it again does.
        forget_loads();
        return other;
    }

    DEVICE Pair pair(u32 i, const Neighbor& other) const {
        float4 atom = own.atoms[i];
        float dx = atom.x - other.x, dy = atom.y - other.y, dz = atom.z - other.z;
        if constexpr (WIDE) {
            Vector d = own.positions[i] - other.position;
            dx = (float)d.x, dy = (float)d.y, dz = (float)d.z;
        }
        float r2 = squared_distance(dx, dy, dz);
        bool counts = r2 < args.cutoff2 && (other.mask >> i & 1);
        return {dx, dy, dz, r2, atom.w * other.charge, load_constant(own.lj_rows[i] + other.lj_type), counts};
    }
};

// Adds in the units of the sums.
DEVICE void add_to_slot(const PairArguments& args, u32 slot, u64 x, u64 y, u64 z) {
    atomic_add(args.forces + slot, x);
    atomic_add(args.forces + (slot + args.slot_capacity), y);
    atomic_add(args.forces + (slot + 2 * args.slot_capacity), z);
}

DEVICE u32 stored_chunks(const List& list) { return (u32)least(list.status->chunks, (u64)list.chunk_capacity); }

// Calls compute(args, chunk, own) for this group's chunk, unless that is wide.
template <auto compute> DEVICE void for_narrow_chunk(const PairArguments& args) {
    SHARED SharedCluster clusters[GROUPS];
    u32 group = thread_index() / LANES, index = block_index() * GROUPS + group;
    if (index >= stored_chunks(args.list)) return;
    Chunk chunk = args.list.chunks[index];
    if (chunk.tiles && !chunk.wide) compute(args, chunk, clusters[group]);
}

// Wide chunks have kernels of their own, so that their f64 arithmetic takes no registers from the common case.
template <auto compute> DEVICE void for_wide_chunks(const PairArguments& args) {
    SHARED SharedCluster clusters[GROUPS];
    u32 group = thread_index() / LANES, chunks = args.list.status->has_wide ? stored_chunks(args.list) : 0;
    for (u32 index = block_index() * GROUPS + group; index < chunks; index += block_count() * GROUPS) {
        Chunk chunk = args.list.chunks[index];
        if (chunk.tiles && chunk.wide) compute(args, chunk, clusters[group]);
        group_sync();
    }
}
