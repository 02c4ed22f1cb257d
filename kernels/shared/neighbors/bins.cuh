// Reads the positions, sorts the atoms into the slabs of columns, and cuts the sorted atoms into clusters.
#pragma once
#include "neighbors/search.cuh"

// Within its system's part of the table. The slabs of a column take consecutive slots, which wrap if they are hashed.
DEVICE u32 slot_of(const System& system, u32 x, u32 y, u32 slab) {
    if (!system.is_hashed) return (x * system.axes[1].cells + y) * system.axes[2].cells + slab;
    // The multipliers are powers of the plastic number, which spread any patch of columns evenly.
    u32 fraction = x * 0xc13fa9a9u + y * 0x91e10da5u;
    return ((u32)((u64)fraction * system.slots >> 32) + slab) & (system.slots - 1);
}

DEVICE u32* table_entry(const Search& search, const Binned& atom) {
    const System& system = search.systems[atom.system];
    u32 slot = slot_of(system, atom.place[0] / COLUMN_STEPS, atom.place[1] / COLUMN_STEPS, atom.place[2] / SLAB_STEPS);
    return search.table + system.first_slot + slot;
}

DEVICE u32 system_of(const Search& search, u32 atom) {
    u32 first = 0;
    NO_UNROLL
    for (u32 end = search.system_count; end - first > 1;) {
        u32 middle = first + (end - first) / 2;
        if (search.systems[middle].first_atom <= atom) first = middle;
        else end = middle;
    }
    return first;
}

// Core's `Boundary::home`, given the position in the compact cell's coordinates. False if the atom is too far out.
DEVICE bool find_home(const System& system, Vector fractional, Shift& home) {
    Vector cells = floor_each(fractional), sizes = {fabs(cells.x), fabs(cells.y), fabs(cells.z)};
    int multiples[3];
    bool fits = true;
    UNROLL
    for (u32 k = 0; k < 3; k++) {
        Vector column = {(double)system.multiples[0][k], (double)system.multiples[1][k],
                         (double)system.multiples[2][k]};
        fits &= dot(sizes, {fabs(column.x), fabs(column.y), fabs(column.z)}) <= MAX_MULTIPLE;
        multiples[k] = fits ? (int)dot(cells, column) : 0;
    }
    home = {multiples[0], multiples[1], multiples[2]};
    return fits;
}

DEVICE u32 place_along(const Axis& axis, double coordinate) {
    u32 place = (u32)round_to_i64(floor(axis.scale * (axis.period ? coordinate - floor(coordinate) : coordinate)));
    return least(place, axis.period - 1);
}

KERNEL(begin_search, THREADS, Search) {
    if (block_index() == 0 && thread_index() == 0) {
        Tally& tally = *args.tally;
        tally.pairs = tally.fault = tally.is_stale = 0;
        if (!args.is_reuse) tally.candidates = tally.clusters = 0;
    }
    if (args.is_reuse) return;
    u64 words = args.system_count * (sizeof(System) / sizeof(u64));
    for_each_index(words, [&](u64 at) { ((u64*)args.systems)[at] = args.staged_systems[at]; });
    for_each_index(args.table_room, [&](u64 at) { args.table[at] = 0; });
}

KERNEL(read_atoms, THREADS, Search) {
    u32 atom = block_index() * THREADS + thread_index();
    if (atom >= args.atoms) return;
    Vector at = args.given.get(atom);
    args.positions[atom] = {at, 0.0};
    if (!(fabs(at.x) <= MAX_COORDINATE && fabs(at.y) <= MAX_COORDINATE && fabs(at.z) <= MAX_COORDINATE)) {
        atomic_max(&args.tally->fault, ~atom);
        at = {};
    }
    Binned binned;
    binned.system = system_of(args, atom);
    const System& system = args.systems[binned.system];
    Vector fractional = project(system.reciprocal, at);
    if (!find_home(system, fractional, binned.home)) atomic_max(&args.tally->fault, ~(atom | FAR_OUT));
    if (args.is_reuse) {
        Vector moved = at - args.anchors[atom].at;
        if (dot(moved, moved) > args.squared_leeway) atomic_or(&args.tally->is_stale, 1u);
        return;
    }
    if (args.anchors) args.anchors[atom] = {at, 0.0};
    binned.place[0] = place_along(system.axes[0], fractional.x);
    binned.place[1] = place_along(system.axes[1], fractional.y);
    binned.place[2] = place_along(system.axes[2], fractional.z);
    binned.ticket = atomic_add(table_entry(args, binned), 1u);
    args.binned[atom] = binned;
}

KERNEL(sum_slots, THREADS, Search) { sum_section(args.table, args.table_room, block_index(), args.section_sums); }
KERNEL(scan_slots, THREADS, Search) { scan_section(args.table, args.table_room, block_index(), args.section_sums); }

KERNEL(sort_atoms, THREADS, Search) {
    u32 atom = block_index() * THREADS + thread_index();
    if (atom >= args.atoms) return;
    Binned binned = args.binned[atom];
    args.sorted[*table_entry(args, binned) + binned.ticket] = {{binned.place[0], binned.place[1], binned.place[2]},
                                                               atom};
}

DEVICE u32 least_of_members(u32 value, bool is_member) {
    value = is_member ? value : ~0u;
    UNROLL
    for (u32 distance = 1; distance < LANES; distance *= 2) value = least(value, group_shuffle_xor(value, distance));
    return value;
}

// A group takes 32 sorted atoms, and splits them where their system or column changes, or they stretch too far.
KERNEL(cut_clusters, THREADS, Search) {
    if (args.tally->fault) return;
    u32 at = block_index() * THREADS + thread_index();
    Sorted own = args.sorted[least(at, args.atoms - 1)];
    u32 system = system_of(args, least(at, args.atoms - 1)), slabs = args.systems[system].cluster_slabs;
    u32 x = own.place[0] / COLUMN_STEPS, y = own.place[1] / COLUMN_STEPS, slab = own.place[2] / SLAB_STEPS;
    NO_UNROLL
    for (u32 left = group_ballot(at < args.atoms); left;) {
        u32 leader = lowest_bit(left);
        bool joins = left >> lane_index() & 1;
        joins &= system == group_shuffle(system, leader);
        joins &= x == group_shuffle(x, leader);
        joins &= y == group_shuffle(y, leader);
        joins &= slab - group_shuffle(slab, leader) < slabs;
        Cluster cluster = {
            at - lane_index(), group_ballot(joins), system, least_of_members(own.atom, joins), {}, {}, 0, 0};
        UNROLL
        for (u32 k = 0; k < 3; k++) {
            cluster.low[k] = least_of_members(own.place[k], joins);
            cluster.high[k] = ~least_of_members(~own.place[k], joins);
        }
        if (lane_index() == leader) args.clusters[atomic_add(&args.tally->clusters, 1u)] = cluster;
        left &= ~cluster.members;
    }
}
