// What the kernels that build the list share: their arguments, and the bins.
//
// Bins divide each of three coordinates u at edges that the host chooses. u is fractional in a periodic system and
// Cartesian in an open one. The bins with the same first two indices form a column.
#pragma once
#include "clusters/list.cuh"

// What depends on both the plan and the cell.
struct Reach {
    Matrix axes;       // u = axes · position
    double along[3];   // the reach as a difference of each u
    double margin[3];  // how far rounding can move each u
    double skin, inner_skin;
    double centres[3][2];  // of the zones along each divided axis
    u32 barred[CLASSES];   // by class: a bit for each class that it does not see
    // The squared length of a difference of u is (m₀u₀)² + (m₁u₀ + m₂u₁)² + (m₃u₀ + m₄u₁ + m₅u₂)².
    float metric[6];
    float squared;          // pairs closer than this are listed
    float inner_squared;    // and those closer than this survive pruning
    float narrow_extent;    // a cluster that stretches further from its first atom is wide
    u32 periodic, divided;  // a bit for each axis that has images, and for each that is cut into domains
    u32 long_shifts;        // the cell is so large that differences of steps could wrap around
};

// What the list was last built and pruned for. The device keeps it, since the host need not learn when that was.
struct Ages {
    Matrix built_cell, pruned_cell;
    double built_skin, pruned_skin;
};

constexpr u32 NO_CHUNK = ~0u;

// The list that pruning leaves, which `prune.cu` explains. Without pruning all of it is null.
struct InnerList {
    Chunk* chunks;
    u32* entries;
    u8* masks;
    u32* next_chunk;  // by chunk: the next of the same cluster
    int4* reference;  // by slot: the position at the last pruning, in steps
};

struct Binned {
    u32 bin;    // its index in `bin_starts`
    u32 order;  // of arrival there
    float height;
};

struct alignas(16) Arrival {
    float height;
    u32 atom;        // NO_ATOM for padding
    u32 first, end;  // the slots of its bin
};

struct BuildArguments {
    Frame frame;
    List list;
    InnerList inner;
    const Reach* reach;
    Ages* ages;
    const u8* classes;  // by atom; null if none is barred from another
    const float* charges;
    const u32* lj_types;
    const u32* exclusion_starts;
    const u32* exclusion_partners;
    const double* edges[3];  // bins + 1 each; the outer two bound all atoms
    double guesses[3][2];    // the offset and the slope that give the bin of u if the edges are even
    double seam;             // where periodic columns start: the u₂ of atoms lies between this and one more
    u32* bin_counts;         // zero between builds
    u32* bin_starts;         // by column, bins + 1 each
    Binned* binned;          // by atom
    Arrival* arrivals;       // by slot, unsorted within a bin
    u32* slot_of;            // by atom
    u64* sums;               // the pair kernel's, to be zeroed
    u32* column_of;          // by cluster
    u32 bins[3];
    u32 atoms, slot_capacity, sums_per_slot;
    u32 chunk_tiles;
    u32 force_rebuild;
};

DEVICE bool is_periodic(const Reach& reach, u32 axis) { return reach.periodic >> axis & 1; }

// An atom's snapped position, above the seam and in the image that its zone asks for, as in core's `zones.rs`.
DEVICE Vector placed_position(const BuildArguments& args, u32 atom) {
    const Geometry& geometry = *args.frame.geometry;
    const Reach& reach = *args.reach;
    Vector snapped = wrap_and_snap(geometry, args.frame.positions[atom]);
    if (is_periodic(reach, 2) && args.seam != 0.0) {
        snapped = snapped - floor(dot(geometry.reciprocal.rows[2], snapped) - args.seam) * geometry.snapped.rows[2];
    }
    if (!reach.divided) return snapped;
    u32 zone = args.classes ? args.classes[atom] : 0;
    auto multiple = [&](u32 axis) {
        double u = dot(geometry.reciprocal.rows[axis], snapped);
        return reach.divided >> axis & 1 ? rint(u - reach.centres[axis][zone >> axis & 1]) : 0.0;
    };
    return snapped - combine({multiple(0), multiple(1), multiple(2)}, geometry.snapped);
}

// The bin that holds u, or the nearest one.
DEVICE u32 bin_at(const BuildArguments& args, u32 axis, double u) {
    const double* edges = args.edges[axis];
    double even = fma(u, args.guesses[axis][1], args.guesses[axis][0]);
    u32 last = args.bins[axis] - 1, guess = (u32)fmin(fmax(even, 0.0), (double)last), first = 0;
    double low = load_constant(edges + guess), high = load_constant(edges + guess + 1);
    if ((low <= u || guess == 0) && (u < high || guess == last)) return guess;
    NO_UNROLL
    for (u32 count = args.bins[axis]; count > 1;) {
        u32 half = count / 2;
        if (load_constant(edges + first + half) <= u) first += half;
        count -= half;
    }
    return first;
}
