// Pair forces over the neighbour list, a group per chunk.
//
// The cluster's eight atoms lie in shared memory. Each lane takes one neighbour, loops over the eight with no shuffle,
// and adds the neighbour's force with three atomics. The cluster's forces stay in registers until the chunk ends.
#include "neighbors/list.cuh"
#include "nonbonded/coulomb.cuh"

constexpr u32 GROUPS = THREADS / LANES;

enum class Wanted { Forces, Energy, EnergyAndVirial };

struct PairArguments {
    List list;
    const Geometry* geometry;
    const float2* lj_table;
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

DEVICE void add_slot_force(const PairArguments& args, u32 slot, float x, float y, float z) {
    float magnitude = magnitude_of(x, y, z);
    if (is_large(magnitude)) add_to_load(args.ledger, magnitude, args.list.atom_of[slot]);
    atomic_add(args.forces + slot, to_fixed(x));
    atomic_add(args.forces + (slot + args.slot_capacity), to_fixed(y));
    atomic_add(args.forces + (slot + 2 * args.slot_capacity), to_fixed(z));
}

template <Wanted WANTED, bool WIDE>
DEVICE void compute_chunk(const PairArguments& args, Chunk chunk, SharedCluster& own) {
    const List& list = args.list;
    u32 lane = lane_index(), first_slot = chunk.cluster * CLUSTER;
    const u32* entries = list.entries + ((u64)chunk.first_tile * LANES + lane);
    const u8* masks = list.masks + ((u64)chunk.first_tile * LANES + lane);
    u32 next_entry = load_constant(entries), next_mask = load_constant(masks);
    int4 origin = load_constant(list.sorted + first_slot);
    if (lane < CLUSTER) {
        int4 record = load_constant(list.sorted + first_slot + lane);
        own.atoms[lane] = {offset_of(record.x, 0, origin.x), offset_of(record.y, 0, origin.y),
                           offset_of(record.z, 0, origin.z), float_of(record.w)};
        own.lj_rows[lane] = args.lj_table + load_constant(list.lj_type + first_slot + lane) * args.lj_types;
        if constexpr (WIDE) own.positions[lane] = wide_position(list, first_slot + lane);
    }
    group_sync();

    float own_x[CLUSTER] = {}, own_y[CLUSTER] = {}, own_z[CLUSTER] = {};
    float totals[8] = {};  // the virial, then the two energies
    NO_UNROLL
    for (u32 tile = 1; tile <= chunk.tiles; tile++) {
        u32 slot = next_entry & SLOT_MASK, shift = next_entry >> SLOT_BITS, mask = next_mask;
        int4 record = load_constant(list.sorted + slot), steps = load_constant(args.geometry->shift_steps + shift);
        u32 lj_type = load_constant(list.lj_type + slot);
        if (tile < chunk.tiles) {
            next_entry = load_constant(entries + tile * LANES);
            next_mask = load_constant(masks + tile * LANES);
        }
        float x = offset_of(record.x, steps.x, origin.x), y = offset_of(record.y, steps.y, origin.y);
        float z = offset_of(record.z, steps.z, origin.z), charge = float_of(record.w);
        Vector position = {};
        if constexpr (WIDE)
            position = wide_position(list, slot) + combine(shift_multiples(shift), args.geometry->snapped);
        float other_x = 0.0f, other_y = 0.0f, other_z = 0.0f;
        // Holding the cluster in registers would cost more in occupancy than reading it again does.
        forget_loads();
        UNROLL
        for (u32 i = 0; i < CLUSTER; i++) {
            float4 atom = own.atoms[i];
            float dx = atom.x - x, dy = atom.y - y, dz = atom.z - z;
            if constexpr (WIDE) {
                Vector d = own.positions[i] - position;
                dx = (float)d.x, dy = (float)d.y, dz = (float)d.z;
            }
            float r2 = squared_distance(dx, dy, dz), inv_r = approximate_inverse_root(r2), charges = atom.w * charge;
            PairTerm lj = lennard_jones<(LjForm)LJ_FORM>(args.lj, load_constant(own.lj_rows[i] + lj_type), r2, inv_r);
            PairTerm unit = coulomb<DEGREE, SCREENING_ENDS>(args.screening, r2, inv_r);
            // A masked pair may be an atom with itself, so its NaN must be selected away, not multiplied by zero.
            bool counts = r2 < args.cutoff2 && (mask >> i & 1);
            float force_over_r = counts ? fmaf(charges, unit.force_over_r, lj.force_over_r) : 0.0f;
            own_x[i] = fmaf(force_over_r, dx, own_x[i]);
            own_y[i] = fmaf(force_over_r, dy, own_y[i]);
            own_z[i] = fmaf(force_over_r, dz, own_z[i]);
            other_x = fmaf(-force_over_r, dx, other_x);
            other_y = fmaf(-force_over_r, dy, other_y);
            other_z = fmaf(-force_over_r, dz, other_z);
            if constexpr (WANTED != Wanted::Forces) {
                totals[6] = counts ? totals[6] + lj.energy : totals[6];
                totals[7] = counts ? fmaf(charges, unit.energy, totals[7]) : totals[7];
            }
            if constexpr (WANTED == Wanted::EnergyAndVirial) add_outer_product(totals, force_over_r, dx, dy, dz);
        }
        if (mask) add_slot_force(args, slot, other_x, other_y, other_z);
    }
    float x = group_sum_eight(own_x), y = group_sum_eight(own_y), z = group_sum_eight(own_z);
    if (lane < CLUSTER) add_slot_force(args, first_slot + lane, x, y, z);
    if constexpr (WANTED != Wanted::Forces) add_group_totals(args.ledger, totals, LJ_PAIRS);
}

DEVICE u32 stored_chunks(const List& list) { return (u32)least(list.status->chunks, (u64)list.chunk_capacity); }

template <Wanted WANTED> DEVICE void compute_narrow_chunk(const PairArguments& args) {
    SHARED SharedCluster clusters[GROUPS];
    u32 group = thread_index() / LANES, index = block_index() * GROUPS + group;
    if (index >= stored_chunks(args.list)) return;
    Chunk chunk = args.list.chunks[index];
    if (chunk.tiles && !chunk.wide) compute_chunk<WANTED, false>(args, chunk, clusters[group]);
}

// Wide chunks have kernels of their own, so that their f64 arithmetic takes no registers from the common case.
template <Wanted WANTED> DEVICE void compute_wide_chunks(const PairArguments& args) {
    SHARED SharedCluster clusters[GROUPS];
    u32 group = thread_index() / LANES, chunks = args.list.status->has_wide ? stored_chunks(args.list) : 0;
    for (u32 index = block_index() * GROUPS + group; index < chunks; index += block_count() * GROUPS) {
        Chunk chunk = args.list.chunks[index];
        if (chunk.tiles && chunk.wide) compute_chunk<WANTED, true>(args, chunk, clusters[group]);
        group_sync();
    }
}

KERNEL(pair_forces, THREADS, PairArguments) { compute_narrow_chunk<Wanted::Forces>(args); }
KERNEL(pair_energies, THREADS, PairArguments) { compute_narrow_chunk<Wanted::Energy>(args); }
KERNEL(pair_virials, THREADS, PairArguments) { compute_narrow_chunk<Wanted::EnergyAndVirial>(args); }
BUDGETED_KERNEL(wide_pair_forces, THREADS, 512, PairArguments) { compute_wide_chunks<Wanted::Forces>(args); }
BUDGETED_KERNEL(wide_pair_virials, THREADS, 512, PairArguments) { compute_wide_chunks<Wanted::EnergyAndVirial>(args); }
