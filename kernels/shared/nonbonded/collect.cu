// Ends the pair forces: moves them from slots to the caller's order, and reports on the list.
#include "neighbors/report.cuh"

struct CollectArguments {
    ListReport report;
    u64* sums;    // by atom
    u64* forces;  // by slot, as the pair kernel leaves them; zero afterwards
    u32 slot_capacity, padding;
};

KERNEL(collect_pair_forces, THREADS, CollectArguments) {
    const List& list = args.report.list;
    // Three neighbouring threads serve one slot, so that their atomics share a memory sector.
    u32 index = block_index() * THREADS + thread_index(), slot = index / 3, axis = index % 3;
    if (index == 0) report_list(args.report);
    if (slot >= list.status->slots) return;
    u32 atom = list.atom_of[slot];
    u64& force = args.forces[axis * args.slot_capacity + slot];
    if (atom != NO_ATOM) atomic_add(args.sums + (3 * atom + axis), force);
    force = 0;
}
