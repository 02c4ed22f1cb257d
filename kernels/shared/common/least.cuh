// Minima over a block. The including program defines THREADS.
#pragma once
#include "common/group.cuh"

// Writes the block's least of each of the threads' values, in the block's place of `minima`. Every thread calls it.
template <u32 COUNT> DEVICE void report_least(double (&values)[COUNT], double* minima) {
    SHARED double of_groups[THREADS / LANES][COUNT];
    UNROLL
    for (u32 k = 0; k < COUNT; k++) {
        UNROLL
        for (u32 distance = 1; distance < LANES; distance *= 2)
            values[k] = fmin(values[k], group_shuffle_xor(values[k], distance));
        if (lane_index() == 0) of_groups[thread_index() / LANES][k] = values[k];
    }
    block_sync();
    if (thread_index() >= COUNT) return;
    double minimum = float_of(0x7f800000);
    for (u32 group = 0; group < THREADS / LANES; group++) minimum = fmin(minimum, of_groups[group][thread_index()]);
    minima[COUNT * block_index() + thread_index()] = minimum;
}
