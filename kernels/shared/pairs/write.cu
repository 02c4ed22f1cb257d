// The last kernel of a search for explicit pairs: turns the marks into the result, and reports to the host.
#include "pairs/candidates.cuh"
#include "pairs/marks.cuh"

// A block holds this many candidates at a time, so that each lane has one tile's marks.
constexpr u32 CHUNK = LANES * LANES;

struct Chunk {
    Candidate candidates[CHUNK];
    u32 marks[LANES][LANES + 1];  // by tile and member; the spare word keeps a member's in different banks
};

// The place of the set bit that has `below` others under it.
DEVICE u32 select_bit(u32 bits, u32 below) {
    u32 place = 0;
    UNROLL
    for (u32 width = LANES / 2; width > 0; width /= 2) {
        u32 lower = count_bits(bits >> place & ((1u << width) - 1));
        if (lower <= below) below -= lower, place += width;
    }
    return place;
}

// Stores the triples of the first `count` lanes. They pass through shared memory, so that each store is contiguous.
template <class T> DEVICE void store_triples(T* target, u32 count, T x, T y, T z) {
    SHARED T all_staged[GROUPS][3 * LANES];
    T* staged = all_staged[thread_index() / LANES];
    u32 lane = lane_index();
    group_sync();
    staged[3 * lane] = x, staged[3 * lane + 1] = y, staged[3 * lane + 2] = z;
    group_sync();
    UNROLL
    for (u32 part = 0; part < 3; part++)
        if (u32 at = part * LANES + lane; at < 3 * count) target[at] = staged[at];
}

// A group writes one member's pairs in a chunk, from the pair `row` on, and returns their number.
DEVICE u32 write_row(const Search& search, const System& system, const Chunk& chunk, Member member, u32 marks,
                     u32 row) {
    u32 lane = lane_index(), end = group_running_sum(count_bits(marks)), total = group_shuffle(end, LANES - 1);
    u32 start = end - count_bits(marks);
    NO_UNROLL
    for (u32 first = 0; first < total; first += LANES) {
        u32 own = least(first + lane, total - 1), count = total - first, tile = first_lane_from(end, own + 1);
        u32 tile_marks = group_shuffle(marks, tile), tile_start = group_shuffle(start, tile);
        Candidate other = chunk.candidates[tile * LANES + select_bit(tile_marks, own - tile_start)];
        Shift shift = other.shift + member.home;
        u64 pair = row + first;
        if (lane < count) search.indices[pair + lane] = {member.atom, other.atom};
        if (search.shifts) store_triples(search.shifts + 3 * pair, count, shift.a, shift.b, shift.c);
        if (!search.distances && !search.vectors) continue;
        Vector d = displacement(position_of(search, member.atom), position_of(search, other.atom), shift, system.cell);
        if (search.distances && lane < count) search.distances[pair + lane] = sqrt(dot(d, d));
        if (search.vectors) store_triples(search.vectors + 3 * pair, count, d.x, d.y, d.z);
    }
    return total;
}

DEVICE void report(const Search& search) {
    for_each_index(search.system_count,
                   [&](u64 system) { search.system_starts[system] = search.rows[search.systems[system].first_atom]; });
    if (block_index() > 0 || thread_index() > 0) return;
    Tally tally = *search.tally;
    *search.report = {tally, tally.fault ? position_of(search, ~tally.fault & ~FAR_OUT) : Vector{}};
}

KERNEL(write_pairs, THREADS, Search) {
    SHARED Chunk chunk;
    SHARED Candidate members[LANES];
    report(args);
    if (!has_candidates(args) || args.tally->pairs > args.pair_room) return;
    u32 lane = lane_index(), group = thread_index() / LANES;
    for_each_cluster(args, [&](const Cluster& cluster) {
        Member own = own_member(args, cluster);
        u32 next_pair = args.rows[own.atom], start = cluster.start, length = cluster.length, present = cluster.members;
        const System& system = args.systems[cluster.system];
        NO_UNROLL
        for (u32 first = 0; first < length; first += CHUNK) {
            u32 count = least(length - first, CHUNK), tiles = (count + LANES - 1) / LANES;
            block_sync();
            if (group == 0) members[lane] = {own.atom, own.home};
            UNROLL
            for (u32 turn = 0; turn < CHUNK / THREADS; turn++) {
                u32 at = turn * THREADS + thread_index();
                if (at < count) chunk.candidates[at] = args.candidates[start + first + at];
                if (at / LANES < tiles) chunk.marks[at / LANES][lane] = args.marks[start + first + at];
            }
            block_sync();
            NO_UNROLL
            for (u32 row = group; row < LANES; row += GROUPS) {
                if (!(present >> row & 1)) continue;
                Member member = {members[row].atom, members[row].shift};
                u32 marks = lane < tiles ? chunk.marks[lane][row] : 0;
                u32 written = write_row(args, system, chunk, member, marks, group_shuffle(next_pair, row));
                if (lane == row) next_pair += written;
            }
        }
    });
}
