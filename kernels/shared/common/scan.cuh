// Loops, sums and scans for blocks of THREADS threads. A block scans one SECTION of a table.
#pragma once
#include "common/group.cuh"
#include "common/indices.cuh"

constexpr u32 GROUPS = THREADS / LANES;
constexpr u32 ENTRIES_PER_THREAD = SECTION / THREADS;

// The sum over the threads before this one, and over all.
DEVICE uint2 block_sums(u32 value) {
    SHARED u32 totals[GROUPS];
    u32 running = group_running_sum(value), group = thread_index() / LANES;
    block_sync();
    if (lane_index() == LANES - 1) totals[group] = running;
    block_sync();
    uint2 sums = {running - value, 0};
    UNROLL
    for (u32 other = 0; other < GROUPS; other++) sums.x += other < group ? totals[other] : 0, sums.y += totals[other];
    return sums;
}

// A thread's entries. A table's room is a multiple of their number.
struct alignas(16) Entries {
    u32 values[ENTRIES_PER_THREAD];

    DEVICE u32 sum() const {
        u32 sum = 0;
        UNROLL
        for (u32 value : values) sum += value;
        return sum;
    }
};

DEVICE Entries* own_entries(u32* table, u32 room, u32 section) {
    u32 first = section * SECTION + thread_index() * ENTRIES_PER_THREAD;
    return first < room ? (Entries*)(table + first) : nullptr;
}

// The first step of a scan. `sums` has a word for each block of the launch.
DEVICE void sum_section(u32* table, u32 room, u32 section, u32* sums) {
    const Entries* own = own_entries(table, room, section);
    u32 sum = block_sums(own ? own->sum() : 0).y;
    if (thread_index() == 0) sums[block_index()] = sum;
}

// The second, in a later launch: replaces each entry by the sum of those before it. A table's blocks are consecutive.
DEVICE void scan_section(u32* table, u32 room, u32 section, const u32* sums) {
    u32 earlier = 0;
    NO_UNROLL
    for (u32 at = thread_index(); at < section; at += THREADS) earlier += sums[block_index() - 1 - at];
    Entries *own = own_entries(table, room, section), entries = {};
    if (own) entries = *own;
    u32 start = block_sums(earlier).y;
    start += block_sums(entries.sum()).x;
    UNROLL
    for (u32& value : entries.values) start += value, value = start - value;
    if (own) *own = entries;
}
