// Keeps the sorted positions current, and sorts the atoms anew when they have moved too far.
#pragma once
#include "clusters/build.cuh"

// Beyond this many Å from the origin, a difference of two positions and a shift might not fit 32 bits of steps.
constexpr double FAR_COORDINATE = 1000.0;

DEVICE u32 first_index() { return block_index() * SORT_THREADS + thread_index(); }
DEVICE u32 index_stride() { return block_count() * SORT_THREADS; }

// Whether an atom's move and the change of the cell since `then` have used up the atom's half of a skin.
DEVICE bool is_spent(double skin, double moved2, const Matrix& cell, const Matrix& then) {
    Vector a = cell.rows[0] - then.rows[0], b = cell.rows[1] - then.rows[1], c = cell.rows[2] - then.rows[2];
    // Of the 27 shifts, one of the diagonals has changed the most.
    auto changed2 = [=](float along_a, float along_b) {
        auto axis = [=](double u, double v, double w) { return along_a * (float)u + along_b * (float)v + (float)w; };
        return squared_distance(axis(a.x, b.x, c.x), axis(a.y, b.y, c.y), axis(a.z, b.z, c.z));
    };
    float most2 = fmaxf(fmaxf(changed2(1, 1), changed2(1, -1)), fmaxf(changed2(-1, 1), changed2(-1, -1)));
    double allowed = 0.5 * (skin - 1.00001f * sqrtf(most2));
    return allowed < 0.0 || moved2 > allowed * allowed;
}

KERNEL(refresh_positions, SORT_THREADS, BuildArguments) {
    const List& list = args.list;
    u32 slot = first_index();
    // Here the writes are in order. The kernel that takes the sums reads them by atom.
    NO_UNROLL
    for (u32 row = 0; row < args.sums_per_slot && slot < args.slot_capacity; row++) {
        args.sums[(u64)row * args.slot_capacity + slot] = 0;
    }
    if (args.force_rebuild) {
        if (slot == 0) list.status->rebuild = 1;
        return;
    }
    if (slot >= list.status->slots) return;
    u32 atom = list.atom_of[slot];
    if (atom == NO_ATOM) return;
    const Geometry& geometry = *args.frame.geometry;
    Vector reference = list.reference[slot];
    Vector position = follow(geometry, wrap_and_snap(geometry, args.frame.positions[atom]), reference);
    int4 now = list.sorted[slot] = sorted_record(position, args.charges[atom]);
    Vector moved = position - reference;
    const Ages& ages = *args.ages;
    if (is_spent(ages.built_skin, dot(moved, moved), geometry.snapped, ages.built_cell)) list.status->rebuild = 1;
    if (!args.inner.reference) return;
    int4 then = args.inner.reference[slot];
    moved = {offset_of(now.x, 0, then.x), offset_of(now.y, 0, then.y), offset_of(now.z, 0, then.z)};
    if (is_spent(ages.pruned_skin, dot(moved, moved), geometry.snapped, ages.pruned_cell)) list.status->prune = 1;
}

KERNEL(count_bins, SORT_THREADS, BuildArguments) {
    ListStatus& status = *args.list.status;
    if (!status.rebuild) return;
    if (first_index() == 0) {
        status.tiles = status.crowding = status.slots = status.has_wide = 0;
        args.ages->built_cell = args.frame.geometry->snapped, args.ages->built_skin = args.reach->skin;
    }
    for (u32 atom = first_index(); atom < args.atoms; atom += index_stride()) {
        Vector position = placed_position(args, atom);
        if (fmax(fmax(fabs(position.x), fabs(position.y)), fabs(position.z)) > FAR_COORDINATE) status.far_atoms = 1;
        Vector u = project(args.reach->axes, position);
        u32 column = bin_at(args, 0, u.x) * args.bins[1] + bin_at(args, 1, u.y);
        u32 bin = column * (args.bins[2] + 1) + bin_at(args, 2, u.z);
        args.binned[atom] = {bin, atomic_add(args.bin_counts + bin, 1u), (float)u.z};
    }
}

// A group per column claims its slots and divides them among its bins.
KERNEL(lay_out_columns, SORT_THREADS, BuildArguments) {
    const List& list = args.list;
    if (!list.status->rebuild) return;
    u32 lane = lane_index(), bins = args.bins[2];
    for (u32 column = first_index() / LANES; column < args.bins[0] * args.bins[1]; column += index_stride() / LANES) {
        u32* counts = args.bin_counts + column * (bins + 1);
        u32 atoms = 0;
        u64 crowding = 0;
        for (u32 bin = lane; bin < bins; bin += LANES) {
            atoms += counts[bin];
            crowding += (u64)counts[bin] * counts[bin];
        }
        atoms = group_sum(atoms);
        crowding = group_sum(crowding);
        u32 slots = (atoms + CLUSTER - 1) / CLUSTER * CLUSTER, first = 0;
        if (lane == 0 && atoms) {
            first = atomic_add(&list.status->slots, slots);
            atomic_add(&list.status->crowding, crowding);
        }
        first = group_shuffle(first, 0);
        if (atoms + lane < slots) args.arrivals[first + atoms + lane].atom = NO_ATOM;
        for (u32 cluster = lane; cluster < slots / CLUSTER; cluster += LANES) {
            args.column_of[first / CLUSTER + cluster] = column;
        }
        for (u32 base = 0; base <= bins; base += LANES) {
            u32 bin = base + lane, count = bin < bins ? counts[bin] : 0;
            u32 end = first + group_running_sum(count);
            if (bin <= bins) {
                args.bin_starts[column * (bins + 1) + bin] = end - count;
                counts[bin] = 0;
            }
            first = group_shuffle(end, LANES - 1);
        }
    }
}

KERNEL(fill_bins, SORT_THREADS, BuildArguments) {
    ListStatus& status = *args.list.status;
    if (!status.rebuild) return;
    if (first_index() == 0) status.chunks = status.slots / CLUSTER;
    for (u32 atom = first_index(); atom < args.atoms; atom += index_stride()) {
        auto [bin, order, height] = args.binned[atom];
        u32 first = args.bin_starts[bin];
        args.arrivals[first + order] = {height, atom, first, args.bin_starts[bin + 1]};
    }
}

// Each atom counts those of its bin that come before it, which removes the arbitrary order of arrival.
KERNEL(place_atoms, SORT_THREADS, BuildArguments) {
    const List& list = args.list;
    if (!list.status->rebuild) return;
    for (u32 arrived = first_index(), slots = list.status->slots; arrived < slots; arrived += index_stride()) {
        auto [height, atom, first, end] = args.arrivals[arrived];
        if (atom == NO_ATOM) {
            // The types decide the order of the pair kernel's sums, so none may be left from an earlier build.
            list.atom_of[arrived] = NO_ATOM, list.lj_type[arrived] = 0;
            continue;
        }
        float charge = args.charges[atom];
        u32 type = args.lj_types[atom], slot = first;
        Vector position = placed_position(args, atom);
        NO_UNROLL
        for (u32 at = first; at < end; at++) {
            Arrival other = args.arrivals[at];
            slot += other.height < height || (other.height == height && other.atom < atom);
        }
        args.slot_of[atom] = slot;
        list.atom_of[slot] = atom;
        list.reference[slot] = position;
        list.sorted[slot] = sorted_record(position, charge);
        list.lj_type[slot] = type;
    }
}
