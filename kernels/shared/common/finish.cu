// The last kernel of an evaluation: hands over the sums, and leaves them zero for the next.
#include "clusters/collect.cuh"
#include "common/streaming.cuh"
#include "common/tally.cuh"

struct Report {
    u64 load, worst;
    u64 totals[TOTAL_WORDS][2];
};

struct FinishArguments {
    Sums sums;
    SlotForces pairs;  // all null if there are none
    double* forces;
    Report* report;
    Tallies tallies;
    double* tally_values;  // on the host
    u32 components;
    u32 has_totals;
    u32 keeps_integers;  // if set, the forces and the tallies are handed over as the words that they were summed in
    u32 padding;
};

// For each list but the last of an evaluation.
KERNEL(collect_pair_forces, THREADS, FinishArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at < args.components) args.sums.forces[at] += slot_force(args.pairs, at);
    if (at == 0) report_list(args.pairs.report);
}

KERNEL(finish_sums, THREADS, FinishArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at < args.components) {
        u64 force = args.sums.forces[at] + (args.pairs.forces ? slot_force(args.pairs, at) : 0);
        if (args.keeps_integers) ((u64*)args.forces)[at] = force;
        else args.forces[at] = (double)(i64)force * (1.0 / FIXED_SCALE);
        // This comes last. On an H100, a store behind a load of its address that is still under way is ten times
        // slower.
        args.sums.forces[at] = 0;
    }
    Ledger& ledger = *args.sums.ledger;
    if (at == 0) {
        if (args.pairs.forces) report_list(args.pairs.report);
        args.report->load = ledger.load;
        args.report->worst = ledger.worst;
        ledger.last_trouble = ledger.trouble | (ledger.load < MAX_LOAD ? 0 : (u32)OVERFLOWED);
        ledger.last_worst = ledger.worst;
        ledger.load = ledger.worst = ledger.trouble = 0;
    }
    if (!args.has_totals) return;
    // The first threads have the totals to do, so the last take the tallies.
    u32 threads = block_count() * THREADS;
    for (u32 place = threads - 1 - at; place < args.tallies.count; place += threads) {
        if (args.keeps_integers) copy_tally(args.tallies, place, (u64*)args.tally_values + place * (2 + TALLY_TIERS));
        double value = take_tally(args.tallies, place);
        if (!args.keeps_integers) args.tally_values[place] = value;
    }
    for (u32 word = at / LANES; word < TOTAL_WORDS; word += block_count() * (THREADS / LANES)) {
        u64 upper = 0, lower = 0;
        for (u32 copy = lane_index(); copy < TOTAL_COPIES; copy += LANES) {
            u64* halves = ledger.totals[copy][word];
            upper += halves[0];
            lower += halves[1];
            halves[0] = halves[1] = 0;
        }
        upper = group_sum(upper);
        lower = group_sum(lower);
        if (lane_index() == 0) {
            args.report->totals[word][0] = upper;
            args.report->totals[word][1] = lower;
        }
    }
}
