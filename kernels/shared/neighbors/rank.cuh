// Sorts a block's atom indices in shared memory, in a time that is linear in their number however they are spread.
//
// The indices are put into a tree with 32 branches to a node, a level at a time. A node is a word with a bit for each
// branch that is taken, so the count of bits before a branch is its node on the next level, and on the last its rank.
#pragma once
#include "neighbors/search.cuh"

constexpr u32 LEVEL_BITS = 5;
// The most nodes on the first level, all of which are there whether or not a branch of theirs is taken.
constexpr u32 ROOT_WORDS = RANK_ROOM;

struct Ranking {
    u32 atoms[RANK_ROOM];
    u32 words[RANK_ROOM];
    unsigned short nodes[RANK_ROOM];        // of each atom
    unsigned short bits_before[RANK_ROOM];  // each word
};

template <class Work> DEVICE void for_each_in_block(u32 count, Work work) {
    NO_UNROLL
    for (u32 at = thread_index(); at < count; at += THREADS) work(at);
}

// Fills `bits_before`, and returns the total.
DEVICE u32 count_branches(Ranking& ranking, u32 words) {
    // An odd stride keeps the threads in different banks.
    u32 share = (words + THREADS - 1) / THREADS | 1, first = thread_index() * share, end = least(first + share, words);
    u32 own = 0;
    NO_UNROLL
    for (u32 at = first; at < end; at++) own += count_bits(ranking.words[at]);
    uint2 sums = block_sums(own);
    NO_UNROLL
    for (u32 at = first; at < end; at++) ranking.bits_before[at] = sums.x, sums.x += count_bits(ranking.words[at]);
    return sums.y;
}

// Takes `count` atoms, of indices from `first` and below `first + span`. Leaves the distinct ones in `words`, in
// ascending order, and returns their number.
DEVICE u32 sort_distinct(Ranking& ranking, u32 count, u32 first, u32 span) {
    u32 shift = LEVEL_BITS;
    while ((span - 1) >> shift >= ROOT_WORDS) shift += LEVEL_BITS;
    u32 words = ((span - 1) >> shift) + 1;
    for_each_in_block(count, [&](u32 at) { ranking.nodes[at] = (ranking.atoms[at] - first) >> shift; });
    NO_UNROLL
    while (shift > 0) {
        shift -= LEVEL_BITS;
        auto branch = [&](u32 at) { return 1u << ((ranking.atoms[at] - first) >> shift) % LANES; };
        for_each_in_block(words, [&](u32 at) { ranking.words[at] = 0; });
        block_sync();
        for_each_in_block(count, [&](u32 at) { atomic_or(&ranking.words[ranking.nodes[at]], branch(at)); });
        block_sync();
        words = count_branches(ranking, words);
        block_sync();
        for_each_in_block(count, [&](u32 at) {
            u32 node = ranking.nodes[at];
            ranking.nodes[at] = ranking.bits_before[node] + count_bits(ranking.words[node] & (branch(at) - 1));
        });
        block_sync();
    }
    // Repeats of an atom have one rank.
    for_each_in_block(count, [&](u32 at) { atomic_exchange(&ranking.words[ranking.nodes[at]], ranking.atoms[at]); });
    block_sync();
    return words;
}
