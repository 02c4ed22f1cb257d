// A counting sort of each frame's atoms. The order within an entry varies from run to run, and no count depends on it.
#pragma once
#include "rdf/batch.cuh"

constexpr u32 GROUPS = THREADS / LANES;
constexpr u32 ENTRIES_PER_THREAD = SECTION / THREADS;

KERNEL(count_entries, THREADS, Batch) {
    BlockFrame frame(args);
    const Layout& layout = frame.layout();
    u32 atom = frame.block * THREADS + thread_index();
    if (atom >= layout.atoms) return;
    Vector exact = frame.positions()[atom] = exact_position(layout, frame.positions()[atom]);
    u32 entry = entry_of(layout, place_of(layout, exact)) + (atom < layout.split ? 0 : layout.entries);
    frame.tickets()[atom] = {entry, atomic_add(frame.table() + entry, 1u)};
}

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

// A thread's entries. The table's room is a multiple of their number.
struct alignas(16) Entries {
    u32 values[ENTRIES_PER_THREAD];

    DEVICE u32 sum() const {
        u32 sum = 0;
        UNROLL
        for (u32 value : values) sum += value;
        return sum;
    }
};

DEVICE Entries* own_entries(const BlockFrame& frame) {
    u32 first = frame.block * SECTION + thread_index() * ENTRIES_PER_THREAD;
    return first < frame.batch.table_room ? (Entries*)(frame.table() + first) : nullptr;
}

KERNEL(sum_sections, THREADS, Batch) {
    const Entries* own = own_entries(BlockFrame(args));
    u32 sum = block_sums(own ? own->sum() : 0).y;
    if (thread_index() == 0) args.section_sums[block_index()] = sum;
}

KERNEL(scan_sections, THREADS, Batch) {
    BlockFrame frame(args);
    u32 earlier = 0;
    NO_UNROLL
    for (u32 at = thread_index(); at < frame.block; at += THREADS) earlier += args.section_sums[block_index() - 1 - at];
    Entries *own = own_entries(frame), entries = {};
    if (own) entries = *own;
    u32 start = block_sums(earlier).y;
    start += block_sums(entries.sum()).x;
    UNROLL
    for (u32& value : entries.values) start += value, value = start - value;
    if (own) *own = entries;
}

KERNEL(place_atoms, THREADS, Batch) {
    BlockFrame frame(args);
    const Layout& layout = frame.layout();
    u32 atom = frame.block * THREADS + thread_index();
    if (atom >= layout.atoms) return;
    uint2 ticket = frame.tickets()[atom];
    Placed placed = {place_of(layout, frame.positions()[atom]), atom, layout.has_groups ? frame.groups()[atom] : 0};
    frame.sorted()[frame.table()[ticket.x] + ticket.y] = placed;
}
