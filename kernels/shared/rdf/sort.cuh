// A counting sort of each frame's atoms. The order within an entry varies from run to run, and no count depends on it.
#pragma once
#include "rdf/batch.cuh"

KERNEL(count_entries, THREADS, Batch) {
    BlockFrame frame(args);
    const Layout& layout = frame.layout();
    u32 atom = frame.block * THREADS + thread_index();
    if (atom >= layout.atoms) return;
    Vector exact = frame.positions()[atom] = exact_position(layout, frame.positions()[atom]);
    u32 entry = entry_of(layout, place_of(layout, exact)) + (atom < layout.split ? 0 : layout.entries);
    frame.tickets()[atom] = {entry, atomic_add(frame.table() + entry, 1u)};
}

KERNEL(sum_sections, THREADS, Batch) {
    BlockFrame frame(args);
    sum_section(frame.table(), args.table_room, frame.block, args.section_sums);
}

KERNEL(scan_sections, THREADS, Batch) {
    BlockFrame frame(args);
    scan_section(frame.table(), args.table_room, frame.block, args.section_sums);
}

KERNEL(place_selected, THREADS, Batch) {
    BlockFrame frame(args);
    const Layout& layout = frame.layout();
    u32 atom = frame.block * THREADS + thread_index();
    if (atom >= layout.atoms) return;
    uint2 ticket = frame.tickets()[atom];
    Placed placed = {place_of(layout, frame.positions()[atom]), atom, layout.has_groups ? frame.groups()[atom] : 0};
    frame.sorted()[frame.table()[ticket.x] + ticket.y] = placed;
}
