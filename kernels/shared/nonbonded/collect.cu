// Ends the pair forces: moves them from slots to the caller's order, and tells the host what became of the list.
#include "neighbors/list.cuh"

struct CollectArguments {
    List list;
    Sums sums;
    u64* forces;  // by slot, as the pair kernel leaves them; zero afterwards
    ListStatus* report;
    u32 slot_capacity;
    u32 roomy_tiles, roomy_chunks;  // a list with more is near its capacity
    u32 padding;
};

KERNEL(collect_pair_forces, THREADS, CollectArguments) {
    ListStatus& status = *args.list.status;
    // Three neighbouring threads serve one slot, so that their atomics share a memory sector.
    u32 index = block_index() * THREADS + thread_index(), slot = index / 3, axis = index % 3;
    if (index == 0) {
        status.builds += status.rebuild, status.prunings += status.rebuild | status.prune;
        *args.report = status;
        status.rebuild = status.prune = status.far_atoms = 0;
        if (status.tiles > args.roomy_tiles || status.chunks > args.roomy_chunks) {
            atomic_or(&args.sums.ledger->trouble, (u32)(list_fits(args.list) ? STRAINED : INCOMPLETE));
        }
    }
    if (slot >= status.slots) return;
    u32 atom = args.list.atom_of[slot];
    u64& force = args.forces[axis * args.slot_capacity + slot];
    if (atom != NO_ATOM) atomic_add(args.sums.forces + (3 * atom + axis), force);
    force = 0;
}
