// The atoms of a plan: their way to the device, their bounds, and their sort into bins.
#pragma once
#include "common/least.cuh"
#include "surface/gaussians.cuh"

constexpr u32 NO_BIN = ~0u;
// Times a coordinate or a reach, this covers every rounding of a rough centre and of the searches for it.
constexpr float SLACK = 0x1p-20f;

// Bins divide the grid, with x fastest. Those at its faces also take what lies beyond. One more bin, the last, takes
// the atoms that reach further than the rest, and every search looks through it.
struct Bins {
    float per_spacing[3];
    float reach;  // the most of any atom outside the last bin; negative for the direct sum, where all atoms are in it
    u32 counts[3];
    u32 last;

    DEVICE u32 at(u32 axis, float coordinate) const {
        return least((u32)fminf(fmaxf(coordinate * per_spacing[axis], 0.0f), 0x1p31f), counts[axis] - 1);
    }
};

struct Atoms {
    const Vector* positions;
    const float* widths;
    const u8* colors;  // or null
    u32* table;        // the atoms in each bin, and then where each bin starts
    u32* section_sums;
    uint2* tickets;  // each atom's bin, and its turn there
    u32* arrivals;   // the atoms of each bin, in the order of their turns
    Placed* sorted;
    u32* sorted_weights;  // a byte each for red, green and blue
    double inverse_spacing;
    Bins bins;
    u32 count, table_room;
    float cutoff;
    u32 least_color;
};

struct Spread {
    Atoms atoms;
    Slab slab;
    u32 bricks[3];
    u32 is_near_surface_only;
};

struct Delivery {
    const double* from;
    double* to;
    u64 count;
};

KERNEL(fetch_positions, THREADS, Delivery) {
    for_each_index(args.count, [&](u64 at) { args.to[at] = args.from[at]; });
}

struct Survey {
    const Vector* positions;
    const float* widths;
    double* boxes;  // on the host: for each block, its least coordinates and its greatest ones, negated
    double padding, limit;
    u64 count;
};

// A bad coordinate makes a box infinite.
KERNEL(bound_atoms, THREADS, Survey) {
    const double INFINITE = float_of(0x7f800000);
    double box[6] = {INFINITE, INFINITE, INFINITE, INFINITE, INFINITE, INFINITE};
    for_each_index(args.count, [&](u64 atom) {
        Vector position = args.positions[atom];
        double room = args.padding * args.widths[atom], at[3] = {position.x, position.y, position.z};
        UNROLL
        for (u32 k = 0; k < 3; k++) {
            if (args.widths[atom] > 0)
                box[k] = least(box[k], at[k] - room), box[3 + k] = least(box[3 + k], -(at[k] + room));
            if (!(fabs(at[k]) <= args.limit)) box[k] = -INFINITE;
        }
    });
    report_least(box, args.boxes);
}

DEVICE Placed place(const Spread& job, u32 atom) {
    const Atoms& atoms = job.atoms;
    return place(atoms.positions[atom], atoms.widths[atom], atoms.cutoff, job.slab.grid, atoms.inverse_spacing);
}

DEVICE u32 bin_of(const Spread& job, float4 rough) {
    const Bins& bins = job.atoms.bins;
    if (bins.reach < 0) return bins.last;
    float centre[3] = {rough.x, rough.y, rough.z};
    bool adds = rough.w > 0;
    UNROLL
    for (u32 k = 0; k < 3; k++) {
        float half = 0.5f * job.slab.grid.shape[k];
        adds &= fabsf(centre[k] - half) < (half + rough.w) * (1 + SLACK);
    }
    if (!adds) return NO_BIN;
    if (rough.w > bins.reach) return bins.last;
    return (bins.at(2, rough.z) * bins.counts[1] + bins.at(1, rough.y)) * bins.counts[0] + bins.at(0, rough.x);
}

KERNEL(clear_bins, THREADS, Spread) {
    for_each_index(args.atoms.table_room, [&](u64 at) { args.atoms.table[at] = 0; });
}

KERNEL(count_atoms, THREADS, Spread) {
    u32 atom = block_index() * THREADS + thread_index();
    if (atom >= args.atoms.count) return;
    u32 bin = bin_of(args, place(args, atom).rough);
    args.atoms.tickets[atom] = {bin, bin == NO_BIN ? 0 : atomic_add(args.atoms.table + bin, 1u)};
}

KERNEL(sum_bins, THREADS, Spread) {
    sum_section(args.atoms.table, args.atoms.table_room, block_index(), args.atoms.section_sums);
}

KERNEL(scan_bins, THREADS, Spread) {
    scan_section(args.atoms.table, args.atoms.table_room, block_index(), args.atoms.section_sums);
}

// Turns vary from run to run. Float sums need a fixed order, so without EXACT each bin is put in the order of the
// atoms.
KERNEL(note_arrivals, THREADS, Spread) {
    u32 atom = block_index() * THREADS + thread_index();
    if (atom >= args.atoms.count) return;
    uint2 ticket = args.atoms.tickets[atom];
    if (ticket.x != NO_BIN) args.atoms.arrivals[args.atoms.table[ticket.x] + ticket.y] = atom;
}

DEVICE u32 slot_of(const Atoms& atoms, u32 atom, uint2 ticket) {
    if (atoms.bins.reach < 0) return atom;
    u32 slot = atoms.table[ticket.x];
    if constexpr (EXACT) {
        slot += ticket.y;
    } else {
        for (u32 at = slot, end = atoms.table[ticket.x + 1]; at < end; at++) slot += atoms.arrivals[at] < atom;
    }
    return slot;
}

// Neighbouring lanes swap halves, so that each store writes whole 32-byte sectors, which scatter faster.
DEVICE void store_in_pairs(Placed* sorted, u32 slot, const Placed& own) {
    bool is_odd = lane_index() % 2;
    auto swap = [&](float rough, float fine) { return group_shuffle_xor(is_odd ? rough : fine, 1); };
    float4 taken = {swap(own.rough.x, own.fine.x), swap(own.rough.y, own.fine.y), swap(own.rough.z, own.fine.z),
                    swap(own.rough.w, own.fine.w)};
    u32 other = group_shuffle_xor(slot, 1), even_slot = is_odd ? other : slot, odd_slot = is_odd ? slot : other;
    auto pick = [&](float4 even, float4 odd) {
        return float4{is_odd ? odd.x : even.x, is_odd ? odd.y : even.y, is_odd ? odd.z : even.z,
                      is_odd ? odd.w : even.w};
    };
    if (even_slot != NO_BIN) ((float4*)(sorted + even_slot))[is_odd] = pick(own.rough, taken);
    if (odd_slot != NO_BIN) ((float4*)(sorted + odd_slot))[is_odd] = pick(taken, own.fine);
}

KERNEL(place_gaussians, THREADS, Spread) {
    const Atoms& atoms = args.atoms;
    u32 atom = block_index() * THREADS + thread_index(), slot = NO_BIN;
    Placed placed = {};
    if (atom < atoms.count && atoms.tickets[atom].x != NO_BIN) {
        placed = place(args, atom), slot = slot_of(atoms, atom, atoms.tickets[atom]);
    }
    store_in_pairs(atoms.sorted, slot, placed);
    if (!atoms.colors || slot == NO_BIN) return;
    const u8* color = atoms.colors + 3 * atom;
    atoms.sorted_weights[slot] = (color[0] | color[1] << 8 | color[2] << 16) - atoms.least_color;
}
