// Kernels for the emulator's own tests, most of them wrong on purpose. Each gets one word per thread.

struct Arguments {
    u32* words;
};
#define PLANTED(name) KERNEL(name, 96, Arguments)
#define WORD args.words[block_index() * 96 + thread_index()]

PLANTED(exchanges) {
    SHARED u32 totals[3];
    u32 thread = thread_index();
    double sum = thread;
    for (u32 mask = 1; mask < 32; mask *= 2) sum += group_shuffle_xor(sum, mask);
    // The groups of a wave need not make the same calls.
    if (thread >= 32) group_sync();
    if (thread % 32 == 0) totals[thread / 32] = (u32)round_to_i64(sum);
    block_sync();
    WORD = totals[(thread / 32 + 1) % 3] + group_ballot(thread % 3 == 0) + group_shuffle(thread, thread + 1);
}

PLANTED(tickets) {
    u32 ticket = atomic_add(args.words + block_count() * 96 - 1, 1u);
    if (ticket == 0) args.words[0] = block_index() * 96 + thread_index();
}

PLANTED(unfused) {
    float x = float_of(WORD + bits_of(1.0f) + 1), square = x * x;
    WORD = (x * x - square == 0.0f) + 2 * (fmaf(x, x, -square) != 0.0f);
}

template <class T> DEVICE T swap_with_next(T value) {
    SHARED T values[96];
    values[thread_index()] = value;
    return values[(thread_index() + 1) % 96];
}

PLANTED(missing_barrier) { WORD = swap_with_next(thread_index()); }

PLANTED(divergent_ballot) {
    if (thread_index() != 40) WORD = group_ballot(true);
}

PLANTED(divergent_barrier) {
    if (thread_index() < 32) {
        block_sync();
    } else {
        block_sync();
    }
}

PLANTED(spin) {
    while (atomic_or(args.words, 0u) == 0) {}
}

PLANTED(global_overrun) { (&WORD)[1] = 1; }

PLANTED(shared_overrun) {
    SHARED u32 values[96];
    u32* volatile start = values;
    start[thread_index() + 1] = 1;
}
