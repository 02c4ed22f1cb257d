// Finds the atoms that have an image within reach of a cluster's box.
#pragma once
#include "neighbors/bins.cuh"
#include "neighbors/rank.cuh"

// Nine columns, each of which may be cut in two by the cell's face.
constexpr u32 RUNS = 18;

// A cluster's box along one axis, in steps.
struct Extent {
    u32 centre, period;
    float half, step;

    // From the centre to a place's nearest image, which is the `image`th.
    DEVICE int offset_to(u32 place, int& image) const {
        int offset = place - centre, half_period = period / 2;
        image = period == 0 ? 0 : offset >= half_period ? -1 : offset < -half_period ? 1 : 0;
        return offset + image * (int)period;
    }

    DEVICE float gap(float offset) const { return fmaxf(fabsf(offset) - half, 0.0f) * step; }
};

// What a block knows of its cluster's surroundings. One group writes it.
struct Surroundings {
    Extent extents[3];
    float skew;
    // The runs of sorted atoms, laid end to end: the `at`th atom of all lies at `at + origins[run]`, or a system's
    // length before that.
    u32 ends[LANES], origins[LANES];
    u32 gathered;

    DEVICE bool reaches(float x, float y, float z) const {
        return fmaxf(fmaxf(x, y), z) <= 1.0f && squared_distance(x, y, z) <= skew;
    }
};

// The first and the count of the sorted atoms that a run holds. Hashed slots may add others, and so repeats.
DEVICE uint2 find_run(const Search& search, const System& system, const Cluster& cluster, u32 run) {
    u32 columns[2], sides[2] = {run % 3, run / 3 % 3};
    UNROLL
    for (u32 k = 0; k < 2; k++) {
        u32 cells = system.axes[k].cells;
        if (sides[k] >= cells) return {};
        columns[k] = (cluster.low[k] / COLUMN_STEPS + (sides[k] == 2 ? cells - 1 : sides[k])) % cells;
    }
    u32 slabs = system.axes[2].cells, reach = system.reach_steps;
    u32 bottom = cluster.low[2] - reach + (cluster.low[2] < reach ? system.axes[2].period : 0);
    u32 first = bottom / SLAB_STEPS % slabs;
    u32 count = least((bottom % SLAB_STEPS + cluster.high[2] - cluster.low[2] + 2 * reach) / SLAB_STEPS + 1, slabs);
    u32 before_face = least(count, slabs - first);
    if (run < RUNS / 2) count = before_face;
    else first = 0, count -= before_face;
    if (count >= system.slots) return {system.first_atom, system.atoms};
    const u32* table = search.table + system.first_slot;
    u32 slot = slot_of(system, columns[0], columns[1], first), end = slot + count;
    return {table[slot], (end > system.slots ? table[end - system.slots] + system.atoms : table[end]) - table[slot]};
}

DEVICE void survey(const Search& search, const System& system, const Cluster& cluster, Surroundings& around) {
    u32 lane = lane_index();
    uint2 run = lane < RUNS ? find_run(search, system, cluster, lane) : uint2{};
    u32 end = group_running_sum(run.y), total = group_shuffle(end, LANES - 1);
    if (total >= system.atoms) run = {system.first_atom, system.atoms}, end = system.atoms;
    // Once the search is bound to fail, long walks would only delay the error.
    bool is_futile =
        lane == 0 && total > 32 * RANK_ROOM && atomic_add(&search.tally->candidates, 0ull) > MAX_CANDIDATES;
    around.ends[lane] = group_ballot(is_futile) ? 0 : end;
    around.origins[lane] = run.x - (end - run.y);
    if (lane < 3) {
        u32 width = cluster.high[lane] - cluster.low[lane];
        // Places are rounded down, which can move two of them apart by a step.
        float half = (width + 1) / 2 + 1;
        around.extents[lane] = {cluster.low[lane] + width / 2, system.axes[lane].period, half, system.axes[lane].step};
    }
    if (lane == 0) around.skew = system.skew, around.gathered = 0;
}

// Counts the nearby atoms of indices from `first` and below `first + span`, and keeps as many as there is room for.
DEVICE u32 gather(const Search& search, const System& system, Surroundings& around, u32 first, u32 span, u32* kept) {
    u32 before = around.gathered, total = around.ends[LANES - 1], run = 0;
    u32 atoms = system.atoms, end = system.first_atom + atoms;
    Extent extents[3] = {around.extents[0], around.extents[1], around.extents[2]};
    block_sync();
    NO_UNROLL
    for (u32 at = thread_index(); at - lane_index() < total; at += THREADS) {
        u32 own = least(at, total - 1);
        while (own >= around.ends[run]) run++;
        own += around.origins[run];
        Sorted other = search.sorted[own < end ? own : own - atoms];
        float gaps[3];
        int image;
        UNROLL
        for (u32 k = 0; k < 3; k++) gaps[k] = extents[k].gap(extents[k].offset_to(other.place[k], image));
        bool is_near = at < total && other.atom - first < span && around.reaches(gaps[0], gaps[1], gaps[2]);
        u32 near = group_ballot(is_near), start = 0;
        if (lane_index() == 0 && near) start = atomic_add(&around.gathered, count_bits(near)) - before;
        u32 slot = group_shuffle(start, 0) + count_bits(near & lanes_below());
        if (is_near && slot < RANK_ROOM) kept[slot] = other.atom;
    }
    block_sync();
    return around.gathered - before;
}
