// Loops over more work than a launch has threads. The including program defines THREADS.
#pragma once

// Shares the indices below `count` among all threads of a launch.
template <class Work> DEVICE void for_each_index(u64 count, Work work) {
    NO_UNROLL
    for (u64 at = block_index() * THREADS + thread_index(); at < count; at += block_count() * THREADS) work(at);
}
