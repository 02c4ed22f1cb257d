// What the pair kernels of both precisions share: how a group reads its chunk of the list.
//
// The cluster's eight atoms lie in shared memory. Each lane takes one neighbour, loops over the eight with no shuffle,
// and adds the neighbour's force with three atomics. The cluster's forces stay in registers until the chunk ends.
#pragma once
#include "nonbonded/arguments.cuh"
#include "nonbonded/table.cuh"

constexpr u32 GROUPS = THREADS / LANES;

// What the labels mean. In a transformation, the kernel leaves out the pairs with a perturbed atom and notes their
// tiles.
enum class Labels { None, Partitions, Sources };
constexpr bool HAS_PARTITIONS = (Labels)LABELS == Labels::Partitions, HAS_SOURCES = (Labels)LABELS == Labels::Sources;

struct SharedCluster {
    float4 atoms[CLUSTER];  // the offset from the first atom, and the scaled charge
    const float2* lj_rows[CLUSTER];
    Vector positions[CLUSTER];  // only in wide chunks
};

// One lane's atom of a tile.
struct Neighbor {
    u32 slot, mask, lj_type, label;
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
    return IS_SLOW ? PairTerm{} : lennard_jones<(LjForm)LJ_FORM>(args.potential.lj, pair.lj, pair.r2, inv_r);
}

DEVICE PairTerm unit_coulomb(const PairArguments& args, float r2, float inv_r) {
    return IS_SLOW ? slow_coulomb<DEGREE, SCREENING_ENDS>(args.potential.screening, r2, inv_r)
                   : coulomb<DEGREE, SCREENING_ENDS>(args.potential.screening, r2, inv_r);
}

template <bool WIDE> struct ChunkReader {
    const PairArguments& args;
    SharedCluster& own;
    u32 tiles, first_tile, first_slot;
    const u32* entries;
    const u8* masks;
    u32 next_entry, next_mask;
    int4 origin;
    u32 own_label;         // that of this lane's atom of the cluster
    u32 unperturbed;       // a bit for each atom of the cluster
    float largest_charge;  // in size, of the cluster

    // Fills `own`.
    DEVICE ChunkReader(const PairArguments& args, Chunk chunk, SharedCluster& own)
        : args(args), own(own), tiles(chunk.tiles), first_tile(chunk.first_tile), first_slot(chunk.cluster * CLUSTER) {
        const List& list = args.list;
        u32 lane = lane_index();
        entries = list.entries + ((u64)chunk.first_tile * LANES + lane);
        masks = list.masks + ((u64)chunk.first_tile * LANES + lane);
        rewind();
        origin = load_constant(list.sorted + first_slot);
        own_label = 0, largest_charge = 0.0f;
        if (lane < CLUSTER) {
            u32 type = load_constant(list.lj_type + first_slot + lane);
            if (LABELS) own_label = label_of(type), type = type_of(type);
            int4 record = load_constant(list.sorted + first_slot + lane);
            own.atoms[lane] = {offset_of(record.x, 0, origin.x), offset_of(record.y, 0, origin.y),
                               offset_of(record.z, 0, origin.z), float_of(record.w)};
            own.lj_rows[lane] = args.lj_table + type * args.lj_types;
            if constexpr (WIDE) own.positions[lane] = wide_position(list, first_slot + lane);
        }
        group_sync();
        if constexpr (HAS_PARTITIONS) unperturbed = group_ballot(own_label == 0);
        if constexpr (HAS_SOURCES) {
            own_label = group_shuffle(own_label, lane % CLUSTER);
            UNROLL
            for (u32 i = 0; i < CLUSTER; i++) largest_charge = fmaxf(largest_charge, fabsf(own.atoms[i].w));
        }
    }

    DEVICE void rewind() { next_entry = load_constant(entries), next_mask = load_constant(masks); }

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
        if (LABELS) other.label = label_of(other.lj_type), other.lj_type = type_of(other.lj_type);
        if constexpr (HAS_PARTITIONS) {
            u32 kept = other.label ? 0 : other.mask & unperturbed;
            if (group_ballot(kept != other.mask) && lane_index() == 0) {
                u32 place = atomic_add(&args.list.status->perturbed_tiles, 1u);
                args.perturbed_tiles[place] = {first_slot / CLUSTER, first_tile + tile};
            }
            other.mask = kept;
        }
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
        bool counts = r2 < args.potential.cutoff2 && (other.mask >> i & 1);
        return {dx, dy, dz, r2, atom.w * other.charge, load_constant(own.lj_rows[i] + other.lj_type), counts};
    }
};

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
