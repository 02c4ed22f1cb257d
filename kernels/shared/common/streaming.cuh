// The ends of a step on a caller's memory: positions come in, and forces go out.
//
// No host may be watching. So the first failure is kept on the device, and turns all forces to NaN until the host has
// taken it. The frame then keeps its positions, from which the host can name the pair at fault.
#pragma once
#include "alchemy/state.cuh"
#include "common/foreign.cuh"
#include "common/sums.cuh"

struct Watch {
    u64 failure;       // the `Trouble` of the first step that failed
    u64 worst;         // that step's, as in the ledger
    u64 bad_position;  // the complement of the first unusable component's index, then its bits as a float
    Matrix cell;       // the failed step's, reduced
    State state;       // its weights, in a transformation
};

struct TransferArguments {
    ForeignVectors foreign;
    double* own;  // the frame's positions, or the sums' forces
    const Ledger* ledger;
    const Geometry* geometry;
    const State* state;  // null but in a transformation
    Watch* watch;
    u32* attention;  // on the host
    u32 components;
    u32 padding;
};

KERNEL(import_positions, THREADS, TransferArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at >= args.components || args.watch->failure) return;
    double value = args.foreign.get(at / 3, at % 3);
    if (fabs(value) <= MAX_COORDINATE) {
        args.own[at] = value;
    } else {
        atomic_max(&args.watch->bad_position, (u64)~at << 32 | bits_of((float)value));
        *args.attention = 1;
    }
}

KERNEL(export_forces, THREADS, TransferArguments) {
    u32 at = block_index() * THREADS + thread_index(), trouble = args.ledger->last_trouble;
    Watch& watch = *args.watch;
    if (watch.bad_position) trouble |= BAD_POSITION;
    // The first thread may have written the failure by now, but then `trouble` says the same.
    bool fails = trouble & ~STRAINED, has_failed = watch.failure;
    if (at == 0 && trouble) *args.attention = 1;
    if (at == 0 && fails && !has_failed) {
        watch.failure = trouble, watch.worst = args.ledger->last_worst, watch.cell = args.geometry->cell;
        if (args.state) watch.state = *args.state;
    }
    if (at >= args.components) return;
    args.foreign.set(at / 3, at % 3, fails || has_failed ? (double)float_of(0x7fc00000u) : args.own[at]);
}

// Carries a small struct in its arguments, so that the host need not wait for a copy.
struct StoreArguments {
    u64* target;
    u64 count;
    u64 words[STORED_WORDS];
};

KERNEL(store_words, THREADS, StoreArguments) {
    if (thread_index() < args.count) args.target[thread_index()] = args.words[thread_index()];
}
