// Ends an evaluation's use of the list, and tells the host what became of it.
#pragma once
#include "clusters/list.cuh"

struct ListReport {
    List list;
    Ledger* ledger;
    ListStatus* on_host;
    u32 roomy_tiles, roomy_chunks;  // a list with more is near its capacity
};

// One thread calls it.
DEVICE void report_list(const ListReport& report) {
    ListStatus& status = *report.list.status;
    status.builds += status.rebuild, status.prunings += status.rebuild | status.prune;
    *report.on_host = status;
    status.rebuild = status.prune = status.far_atoms = status.perturbed_tiles = 0;
    if (status.tiles > report.roomy_tiles || status.chunks > report.roomy_chunks) {
        atomic_or(&report.ledger->trouble, (u32)(list_fits(report.list) ? STRAINED : INCOMPLETE));
    }
}
