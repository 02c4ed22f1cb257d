// What the pair kernels of both precisions share: how a group reads its chunk of the list.
//
// The cluster's eight atoms lie in shared memory. Each lane takes one neighbour, loops over the eight with no shuffle,
// and adds the neighbour's force with three atomics. The cluster's forces stay in registers until the chunk ends.
//
// The eight take *places* of their own, with those that have Lennard-Jones first, so that the others can skip it.
#pragma once
#include "nonbonded/terms.cuh"

constexpr u32 GROUPS = THREADS / LANES;

// What the labels mean. In a transformation, the kernel leaves out the pairs with a perturbed atom and notes their
// tiles.
enum class Labels { None, Partitions, Sources };
constexpr bool HAS_PARTITIONS = (Labels)LABELS == Labels::Partitions, HAS_SOURCES = (Labels)LABELS == Labels::Sources;

struct SharedCluster {
    float4 atoms[CLUSTER];  // the offset from the first atom, and the scaled charge
    u32 lj_types[CLUSTER];
    u32 slots[CLUSTER];
    u32 mask_halves[2][16];     // by the value of half a mask: the bits of those atoms' places
    Vector positions[CLUSTER];  // only in wide chunks
};

// One lane's atom of a tile.
struct Neighbor {
    u32 slot, label;
    u32 mask;  // by place
    const float2* lj_row;
    int steps[3];  // from the cluster's first atom; only in narrow chunks
    float charge;
    Vector position;  // only in wide chunks
};

template <bool WIDE> struct ChunkReader {
    // A breakdown has Lennard-Jones sums for every atom anyway, and keeps the order of the slots.
    static constexpr bool REORDERS = !HAS_SOURCES && !IS_SLOW;

    const PairArguments& args;
    SharedCluster& own;
    u32 tiles, first_tile, first_slot;
    const u32* entries;
    const u8* masks;
    u32 next_entry, next_mask;
    int4 origin;
    u32 lj_places;         // the places after these have no Lennard-Jones
    u32 own_label;         // that of this lane's atom of the cluster
    u32 unperturbed;       // a bit for each atom of the cluster
    float largest_charge;  // in size, of the cluster

    // Fills `own`.
    DEVICE ChunkReader(const PairArguments& args, Chunk chunk, SharedCluster& own)
        : args(args), own(own), tiles(chunk.tiles), first_tile(chunk.first_tile), first_slot(chunk.cluster * CLUSTER) {
        const List& list = args.list;
        u32 lane = lane_index(), member = lane % CLUSTER, slot = first_slot + member;
        entries = list.entries + ((u64)chunk.first_tile * LANES + lane);
        masks = list.masks + ((u64)chunk.first_tile * LANES + lane);
        rewind();
        origin = load_constant(list.sorted + first_slot);
        int4 record = load_constant(list.sorted + slot);
        u32 type = load_constant(list.lj_type + slot), place = member;
        own_label = LABELS ? label_of(type) : 0, type = LABELS ? type_of(type) : type;
        lj_places = 0;
        if constexpr (REORDERS) {
            u32 with_lj = group_ballot(type != args.inert_type) & 0xff;
            u32 before = count_bits(with_lj & ((1u << member) - 1));
            lj_places = count_bits(with_lj);
            place = type != args.inert_type ? before : lj_places + member - before;
            u32 bits = 0;
            UNROLL
            for (u32 k = 0; k < 4; k++) bits |= (lane >> k & 1) << group_shuffle(place, lane / 16 * 4 + k);
            own.mask_halves[lane / 16][lane % 16] = bits;
        }
        if (lane < CLUSTER) {
            own.atoms[place] = {offset_of(record.x, 0, origin.x), offset_of(record.y, 0, origin.y),
                                offset_of(record.z, 0, origin.z), float_of(record.w)};
            own.lj_types[place] = type, own.slots[place] = slot;
            if constexpr (WIDE) own.positions[place] = wide_position(list, slot);
        }
        group_sync();
        if constexpr (HAS_PARTITIONS) unperturbed = group_ballot(own_label == 0);
        if constexpr (HAS_SOURCES) {
            largest_charge = 0.0f;
            UNROLL
            for (u32 i = 0; i < CLUSTER; i++) largest_charge = fmaxf(largest_charge, fabsf(own.atoms[i].w));
        }
    }

    DEVICE void rewind() { next_entry = load_constant(entries), next_mask = load_constant(masks); }

    // The tiles must be taken in order, since each call starts to load the next.
    DEVICE Neighbor neighbor(u32 tile) {
        Neighbor other = {};
        other.slot = opaque(next_entry & SLOT_MASK), other.mask = next_mask;
        u32 shift = opaque(next_entry >> SLOT_BITS);
        int4 record = load_constant(args.list.sorted + other.slot);
        int4 steps = load_constant(args.geometry->shift_steps + shift);
        u32 type = load_constant(args.list.lj_type + other.slot);
        if (u32 next = opaque((tile + 1) * LANES); tile + 1 < tiles) {
            next_entry = load_constant(entries + next), next_mask = load_constant(masks + next);
        }
        other.steps[0] = steps_between(record.x, steps.x, origin.x);
        other.steps[1] = steps_between(record.y, steps.y, origin.y);
        other.steps[2] = steps_between(record.z, steps.z, origin.z);
        other.charge = float_of(record.w);
        if (LABELS) other.label = label_of(type), type = type_of(type);
        other.lj_row = opaque(args.lj_table + type * args.lj_types);
        if constexpr (HAS_PARTITIONS) {
            u32 kept = other.label ? 0 : other.mask & unperturbed;
            if (group_ballot(kept != other.mask) && lane_index() == 0) {
                u32 place = atomic_add(&args.list.status->perturbed_tiles, 1u);
                args.perturbed_tiles[place] = {first_slot / CLUSTER, first_tile + tile};
            }
            other.mask = kept;
        }
        if (REORDERS) other.mask = own.mask_halves[0][other.mask % 16] | own.mask_halves[1][other.mask / 16];
        if constexpr (WIDE) other.position = image_position(args.list, *args.geometry, other.slot, shift);
        // Holding the cluster in registers would cost more in occupancy than reading it again does.
        forget_loads();
        return other;
    }

    DEVICE Pair pair(u32 place, const Neighbor& other) const {
        float4 atom = own.atoms[place];
        // The product is exact, so fusing it changes nothing.
        auto from = [&](float offset, u32 axis) { return fmaf((float)other.steps[axis], -(float)STEP, offset); };
        float dx = from(atom.x, 0), dy = from(atom.y, 1), dz = from(atom.z, 2);
        if constexpr (WIDE) {
            Vector d = own.positions[place] - other.position;
            dx = (float)d.x, dy = (float)d.y, dz = (float)d.z;
        }
        float r2 = squared_distance(dx, dy, dz);
        bool counts = r2 < args.potential.cutoff2 && (other.mask & 1u << place);
        return {dx, dy, dz, r2, atom.w * other.charge, load_constant(other.lj_row + own.lj_types[place]), counts};
    }

    // Calls visit(place, has_lj) for each place in order. The flag is a constant in each copy of the code.
    template <class Visit> DEVICE void for_each_place(Visit visit) const {
        auto stretch = [&](u32 first, u32 end, bool has_lj) {
            UNROLL
            for (u32 place = first; place < end; place++) visit(place, has_lj);
        };
        // Clusters of water mostly have three or fewer. Each further branch is another copy to compile.
        if (WIDE || !REORDERS || lj_places > 5) stretch(0, CLUSTER, !IS_SLOW);
        else if (lj_places <= 3) stretch(0, 3, true), stretch(3, CLUSTER, false);
        else stretch(0, 5, true), stretch(5, CLUSTER, false);
    }
};

DEVICE u32 stored_chunks(const List& list) { return (u32)least(list.status->chunks, (u64)list.chunk_capacity); }

// Calls compute(args, chunk, own) for this group's chunk, unless that is wide.
template <auto compute> DEVICE void for_narrow_chunk(const PairArguments& args) {
    SHARED SharedCluster clusters[GROUPS];
    u32 group = uniform(thread_index() / LANES), index = block_index() * GROUPS + group;
    if (index >= stored_chunks(args.list)) return;
    Chunk chunk = args.list.chunks[index];
    if (chunk.tiles && !chunk.wide) compute(args, chunk, clusters[group]);
}

// Wide chunks have kernels of their own, so that their f64 arithmetic takes no registers from the common case.
template <auto compute> DEVICE void for_wide_chunks(const PairArguments& args) {
    SHARED SharedCluster clusters[GROUPS];
    u32 group = thread_index() / LANES, chunks = args.list.status->has_wide ? stored_chunks(args.list) : 0;
    u32 groups = block_count() * GROUPS;
    // Each lane looks at one chunk. Wide ones lie together, so a group's are far apart.
    for (u32 first = block_index() * GROUPS + group; first < chunks; first += LANES * groups) {
        u32 index = first + lane_index() * groups;
        u32 wide = group_ballot(index < chunks && args.list.chunks[index].wide && args.list.chunks[index].tiles);
        for (; wide; wide &= wide - 1) {
            compute(args, args.list.chunks[first + lowest_bit(wide) * groups], clusters[group]);
            group_sync();
        }
    }
}
