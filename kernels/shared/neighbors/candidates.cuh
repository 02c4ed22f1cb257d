// Lists each cluster's candidates, in the order of the result.
#pragma once
#include "neighbors/nearby.cuh"

// Makes the candidate that is an atom's `rank`th image. False if that is out of the cluster's reach.
//
// A cluster sees the images in a box of whole periods about its centre. Their order by shift is the same for each atom.
DEVICE bool make_candidate(const Search& search, const System& system, const Surroundings& around, u32 atom, u32 rank,
                           Candidate& candidate) {
    Binned binned = search.binned[atom];
    u32 image_index = system.first_order == NATURAL_ORDER ? rank : search.orders[system.first_order + rank];
    Shift shift = -binned.home;
    float gaps[3];
    UNROLL
    for (u32 k = 3; k-- > 0;) {
        const Extent& extent = around.extents[k];
        int image, offset = extent.offset_to(binned.place[k], image), further = 0;
        if (u32 images = system.axes[k].images; images > 1) {
            further = (int)(image_index % images) - (int)(images - (offset < 0)) / 2;
            image_index /= images;
        }
        gaps[k] = extent.gap(fmaf((float)further, (float)extent.period, (float)offset));
        const int* row = system.multiples[k];
        u32 times = image + further;
        shift = shift + Shift{(int)(times * row[0]), (int)(times * row[1]), (int)(times * row[2])};
    }
    candidate = {atom, shift};
    return around.reaches(gaps[0], gaps[1], gaps[2]);
}

// The same, where a cluster can reach only one image of each atom.
DEVICE Candidate only_candidate(const Search& search, const System& system, const Surroundings& around, u32 atom) {
    Binned binned = search.binned[atom];
    Shift shift = -binned.home;
    UNROLL
    for (u32 k = 0; k < 3; k++) {
        int image;
        around.extents[k].offset_to(binned.place[k], image);
        const int* row = system.multiples[k];
        if (image) shift = shift + Shift{image * row[0], image * row[1], image * row[2]};
    }
    return {atom, shift};
}

DEVICE u32 images_of(const System& system) {
    return system.axes[0].images * system.axes[1].images * system.axes[2].images;
}

// Writes the candidates of these sorted atoms, and returns their number.
DEVICE u32 write_candidates(const Search& search, const System& system, const Surroundings& around, const u32* atoms,
                            u32 count, Candidate* list) {
    u32 images = images_of(system), written = 0;
    if (images == 1) {
        for_each_in_block(count, [&](u32 at) { list[at] = only_candidate(search, system, around, atoms[at]); });
        return count;
    }
    NO_UNROLL
    for (u32 first = 0; first < count * images; first += THREADS) {
        u32 at = first + thread_index();
        Candidate candidate;
        bool is_near =
            at < count * images && make_candidate(search, system, around, atoms[at / images], at % images, candidate);
        uint2 sums = block_sums(is_near);
        if (is_near) list[written + sums.x] = candidate;
        written += sums.y;
    }
    return written;
}

// Reserves room for all images of so many atoms, and returns where it starts. The host grows a room that is too small.
DEVICE bool reserve(const Search& search, const System& system, u32 atoms, u32& start) {
    SHARED u64 reserved;
    u64 room = least(((u64)atoms * images_of(system) + LANES - 1) / LANES * LANES, (u64)MAX_CANDIDATES + LANES);
    if (thread_index() == 0) reserved = atomic_add(&search.tally->candidates, room);
    block_sync();
    start = reserved;
    return reserved + room <= search.candidate_room;
}

BUDGETED_KERNEL(list_candidates, THREADS, 1152, Search) {
    SHARED Ranking ranking;
    SHARED Surroundings around;
    for_each_cluster(args, [&](Cluster& cluster) {
        // For gfx942, the arguments would otherwise stay in scalar registers throughout, and spill.
        forget_loads();
        const System& system = args.systems[cluster.system];
        block_sync();
        if (thread_index() < LANES) survey(args, system, cluster, around);
        block_sync();
        u32 first = args.is_full ? system.first_atom : cluster.least_atom, end = system.first_atom + system.atoms;
        u32 start = 0, length = 0;
        // If shared memory cannot hold all the atoms, it takes a span of their indices at a time.
        bool is_reserved = false;
        NO_UNROLL
        for (u32 span = end - first; first < end;) {
            u32 count = gather(args, system, around, first, span, ranking.atoms);
            if (!is_reserved && !reserve(args, system, count, start)) return;
            is_reserved = true;
            if (count <= RANK_ROOM) {
                u32 distinct = sort_distinct(ranking, count, first, span);
                length +=
                    write_candidates(args, system, around, ranking.words, distinct, args.candidates + start + length);
                first += span;
            }
            // An index comes at most once in each run, so a span that is too full has over a hundred, and shrinks.
            float fitting = (float)span * 0.85f * RANK_ROOM / greatest(count, RANK_ROOM / 4);
            span = least((u32)fitting + 1, end - first);
        }
        if (thread_index() == 0) cluster.start = start, cluster.length = length;
    });
}
