// What the kernels of a search for explicit pairs share. `crates/gpu/src/pairs` has the same structs.
//
// Up to 32 atoms that lie together form a *cluster*. Its *candidates* are the images of atoms near its box, in the
// order of the result, and 32 of them make a *tile*. For each tile, each member has a word of *marks*, whose bits name
// its pairs. So a member's pairs are its marked candidates, in the order that they stand in.
#pragma once
#include "common/foreign.cuh"
#include "common/scan.cuh"

// One direction of a system's grid. A column is COLUMN_STEPS wide along the first two, and is cut into slabs of
// SLAB_STEPS along the third.
struct Axis {
    double scale;  // steps per unit of the compact cell's coordinate
    u32 period;    // in steps; zero if it is open, and then places wrap at 2³²
    u32 cells;     // columns or slabs
    u32 images;    // the most images of one atom that a cluster can reach
    float step;    // in units of the reach, rounded down
};

struct System {
    Matrix cell;        // the caller's
    Matrix reciprocal;  // of the compact cell
    Axis axes[3];
    int multiples[3][3];  // the compact vectors in the caller's
    u32 first_atom, atoms;
    u32 first_slot, slots;  // its part of the table
    u32 is_hashed;          // whether its slabs share slots
    u32 first_order;        // where the order of its images starts, or NATURAL_ORDER
    u32 cluster_slabs;      // the most that a cluster may span
    u32 reach_steps;        // along the third axis
    float skew;             // bounds the sum of a vector's squared components along the axes' normals, by its length²
    float rounding;         // bounds what f64 does to a squared distance near the cutoff
    u32 padding;
};

struct alignas(16) Position {
    Vector at;
    double padding;
};

struct Shift {
    int a, b, c;
};

// Sums wrap on their way, but each that is used fits.
DEVICE Shift operator+(Shift s, Shift t) {
    return {(int)((u32)s.a + (u32)t.a), (int)((u32)s.b + (u32)t.b), (int)((u32)s.c + (u32)t.c)};
}
DEVICE Shift operator-(Shift s) { return {-s.a, -s.b, -s.c}; }

// An atom as it was at the last search. Its `home` leads from the compact cell at the origin to the one it lay in.
struct alignas(16) Binned {
    u32 place[3];
    u32 system;
    Shift home;
    u32 ticket;  // its rank in its slot
};

struct alignas(16) Sorted {
    u32 place[3];
    u32 atom;
};

struct alignas(16) Cluster {
    u32 first, members;  // bit n stands for the sorted atom first + n
    u32 system;
    u32 least_atom;
    u32 low[3], high[3];  // the box of their places
    u32 start, length;    // of its candidates. The start is that of a tile
};

// The shift leads to the image beside the cluster, when that is in the compact cell. A pair's adds the member's home.
struct alignas(16) Candidate {
    u32 atom;
    Shift shift;
};

struct Tally {
    u64 candidates, pairs;  // both count on when their room is full
    u32 clusters;
    u32 fault;  // the complement of the first unusable atom's index, with FAR_OUT if only its home is to blame
    u32 is_stale;
    u32 padding;
};

struct Report {
    Tally tally;
    Vector faulty;
};

struct Search {
    ForeignVectors given;
    const u64* staged_systems;  // on the host
    System* systems;
    const u32* orders;
    const u32 *exclusion_starts, *excluded;  // null without exclusions
    Position* positions;
    Position* anchors;  // the positions at the last search; null without a skin
    Binned* binned;
    Sorted* sorted;
    u32* table;  // each slot's count of atoms, then its first sorted atom
    u32* rows;   // each atom's count of pairs, then its first pair
    u32* section_sums;
    Cluster* clusters;
    Candidate* candidates;
    u32* marks;
    Tally* tally;
    uint2* indices;
    int* shifts;  // these three are null unless asked for
    double *distances, *vectors;
    Report* report;      // on the host
    u32* system_starts;  // likewise
    u64 candidate_room, pair_room;
    double squared_cutoff, squared_leeway;
    u32 atoms, system_count;
    u32 table_room, row_room;
    u32 is_full, is_reuse;
    u32 has_many_clusters;  // enough to fill the device with a group for each
    u32 padding;
};

DEVICE bool has_candidates(const Search& search) {
    const Tally& tally = *search.tally;
    return !tally.fault && !tally.is_stale && tally.candidates <= search.candidate_room;
}

// Shares the clusters among the blocks of a launch.
template <class Work> DEVICE void for_each_cluster(const Search& search, Work work) {
    u32 clusters = search.tally->clusters;
    NO_UNROLL
    for (u32 cluster = block_index(); cluster < clusters; cluster += block_count()) work(search.clusters[cluster]);
}

DEVICE Vector position_of(const Search& search, u32 atom) {
    Position position = search.positions[atom];
    return position.at;
}

DEVICE Vector translation(Shift shift, const Matrix& cell) {
    return combine({(double)shift.a, (double)shift.b, (double)shift.c}, cell);
}

// Core's `displacement`, bit for bit.
DEVICE Vector displacement(Vector x_i, Vector x_j, Shift shift, const Matrix& cell) {
    return (x_j - x_i) + translation(shift, cell);
}

// This lane's member of a cluster. The lanes that have none get the first.
struct Member {
    u32 atom;
    Shift home;
};

DEVICE bool is_member(const Cluster& cluster) { return cluster.members >> lane_index() & 1; }

DEVICE Member own_member(const Search& search, const Cluster& cluster) {
    u32 atom = search.sorted[cluster.first + (is_member(cluster) ? lane_index() : lowest_bit(cluster.members))].atom;
    return {atom, search.binned[atom].home};
}

// The first lane whose value is at least `bound`, or else the last. The values ascend.
DEVICE u32 first_lane_from(u32 value, u32 bound) {
    u32 lane = 0;
    UNROLL
    for (u32 step = LANES / 2; step > 0; step /= 2) lane += group_shuffle(value, lane + step - 1) < bound ? step : 0;
    return lane;
}
