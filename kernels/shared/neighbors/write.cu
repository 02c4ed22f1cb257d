// The last kernel of a search for explicit pairs: turns the marks into the result, and reports to the host.
#include "neighbors/candidates.cuh"
#include "neighbors/marks.cuh"

// A block takes a *chunk* of a cluster's candidates at a time. It lays the members' pairs with those end to end, and
// then gives each thread one *place* after another. It holds a WINDOW of places at a time.
constexpr u32 CHUNK = CHUNK_TILES * LANES, GROUP_TILES = CHUNK_TILES / GROUPS;
constexpr u32 CANDIDATE_BITS = 11, LOADS = 3;
static_assert(CHUNK < 1 << CANDIDATE_BITS && CHUNK % (LOADS * THREADS) == 0);
// Each member's places are padded to start and end at a multiple of this many pairs, so that stores fill whole sectors.
constexpr u32 ALIGNMENT = 8;
constexpr u32 NO_PAIR = ~0u;
constexpr unsigned short VACANT = 0xffff;

// A candidate in half the room. A shift that does not fit ten bits for each axis is UNPACKED.
struct alignas(8) Packed {
    static constexpr u32 UNPACKED = ~0u, BIAS = 512;
    u32 atom, shift;

    static DEVICE Packed of(Candidate candidate) {
        u32 a = candidate.shift.a + BIAS, b = candidate.shift.b + BIAS, c = candidate.shift.c + BIAS;
        return {candidate.atom, (a | b | c) < 2 * BIAS ? a << 20 | b << 10 | c : UNPACKED};
    }

    DEVICE Shift shift_or(const Candidate* whole) const {
        if (shift == UNPACKED) return whole->shift;
        return {(int)((shift >> 20) - BIAS), (int)((shift >> 10) % 1024 - BIAS), (int)(shift % 1024 - BIAS)};
    }
};

struct Chunk {
    Packed candidates[CHUNK];
    Candidate members[LANES];       // each with its home
    u32 origins[LANES];             // by member: what turns a place into the number of its pair
    u32 counts[GROUPS][LANES];      // of each member's pairs in each group's tiles
    unsigned short places[WINDOW];  // the member, and then the candidate
    double staged[GROUPS][3 * LANES];
};

// Stores each lane's triple for its pair. They pass through shared memory, so that each store is contiguous.
template <class T> DEVICE void store_triples(T* target, T* staged, u32 pair, T x, T y, T z) {
    u32 lane = lane_index();
    group_sync();
    staged[3 * lane] = x, staged[3 * lane + 1] = y, staged[3 * lane + 2] = z;
    group_sync();
    UNROLL
    for (u32 part = 0; part < 3; part++) {
        u32 at = part * LANES + lane, owner = group_shuffle(pair, at / 3);
        if (owner != NO_PAIR) target[3 * (u64)owner + at % 3] = staged[at];
    }
}

// Writes the pairs of the first `count` places, which follow `window` others. `first` is the chunk's first candidate.
template <bool GEOMETRY>
DEVICE void write_window(const Search& search, const System& system, Chunk& chunk, u32 first, u32 window, u32 count) {
    double* staged = chunk.staged[thread_index() / LANES];
    NO_UNROLL
    for (u32 at = thread_index(); at - lane_index() < count; at += THREADS) {
        u32 place = at < count ? chunk.places[at] : VACANT, row = place >> CANDIDATE_BITS;
        u32 index = place == VACANT ? 0 : place % (1 << CANDIDATE_BITS);
        Candidate member = chunk.members[row];
        Packed other = chunk.candidates[index];
        Shift shift = other.shift_or(search.candidates + first + index) + member.shift;
        u32 pair = place == VACANT ? NO_PAIR : chunk.origins[row] + window + at;
        if (pair != NO_PAIR) search.indices[pair] = {member.atom, other.atom};
        if (search.shifts) store_triples(search.shifts, (int*)staged, pair, shift.a, shift.b, shift.c);
        if constexpr (GEOMETRY) {
            Vector x_i = position_of(search, member.atom), x_j = position_of(search, other.atom);
            Vector d = displacement(x_i, x_j, shift, system.cell);
            if (search.distances && pair != NO_PAIR) search.distances[pair] = sqrt(dot(d, d));
            if (search.vectors) store_triples(search.vectors, staged, pair, d.x, d.y, d.z);
        }
    }
}

// Writes the pairs with `length` candidates. A lane holds a member, and moves its `next_pair` past those written.
template <bool GEOMETRY>
DEVICE void write_chunk(const Search& search, const System& system, Chunk& chunk, u32 first, u32 length,
                        u32& next_pair) {
    u32 lane = lane_index(), group = thread_index() / LANES, marks[GROUP_TILES], own = 0;
    // Groups share even a short chunk evenly.
    u32 tiles = (length + THREADS - 1) / THREADS;
    UNROLL
    for (u32 tile = 0; tile < GROUP_TILES; tile++) {
        u32 at = (group * tiles + tile) * LANES + lane;
        marks[tile] = tile < tiles && at - lane < length ? search.marks[first + at] : 0;
    }
    // Several loads are under way at once.
    NO_UNROLL
    for (u32 base = thread_index(); base < length; base += LOADS * THREADS) {
        Candidate loaded[LOADS];
        UNROLL
        for (u32 k = 0; k < LOADS; k++) loaded[k] = search.candidates[first + least(base + k * THREADS, length - 1)];
        UNROLL
        for (u32 k = 0; k < LOADS; k++) chunk.candidates[base + k * THREADS] = Packed::of(loaded[k]);
    }
    UNROLL
    for (u32 bits : marks) own += count_bits(bits);
    chunk.counts[group][lane] = own;
    block_sync();
    u32 earlier = 0, count = 0;
    UNROLL
    for (u32 other = 0; other < GROUPS; other++) {
        earlier += other < group ? chunk.counts[other][lane] : 0, count += chunk.counts[other][lane];
    }
    u32 lead = count ? next_pair % ALIGNMENT : 0, trail = -(lead + count) % ALIGNMENT;
    u32 end = group_running_sum(lead + count + trail), total = group_shuffle(end, LANES - 1);
    u32 start = end - trail - count;
    if (group == 0) chunk.origins[lane] = next_pair - start;
    next_pair += count;
    NO_UNROLL
    for (u32 window = 0; window == 0 || window < total; window += WINDOW) {
        auto fill = [&](u32 place, u32 value) {
            if (place - window < WINDOW) chunk.places[place - window] = value;
        };
        UNROLL
        for (u32 turn = 0; turn < ALIGNMENT / GROUPS; turn++) {
            u32 gap = turn * GROUPS + group;
            if (gap < lead) fill(start - 1 - gap, VACANT);
            if (gap < trail) fill(start + count + gap, VACANT);
        }
        u32 place = start + earlier;
        bool is_in_window = place < window + WINDOW && place + own > window;
        UNROLL
        for (u32 tile = 0; tile < GROUP_TILES; tile++) {
            if (!is_in_window) break;
            u32 value = lane << CANDIDATE_BITS | (group * tiles + tile) * LANES;
            NO_UNROLL
            for (u32 left = marks[tile]; left; left &= left - 1) fill(place++, value + lowest_bit(left));
        }
        block_sync();
        write_window<GEOMETRY>(search, system, chunk, first, window, least(total - window, WINDOW));
        block_sync();
    }
}

DEVICE void report(const Search& search) {
    for_each_index(search.system_count,
                   [&](u64 system) { search.system_starts[system] = search.rows[search.systems[system].first_atom]; });
    if (block_index() > 0 || thread_index() > 0) return;
    Tally tally = *search.tally;
    *search.report = {tally, tally.fault ? position_of(search, ~tally.fault & ~FAR_OUT) : Vector{}};
}

template <bool GEOMETRY> DEVICE void write_all(const Search& args) {
    SHARED Chunk chunk;
    report(args);
    if (!has_candidates(args) || args.tally->pairs > args.pair_room) return;
    for_each_cluster(args, [&](const Cluster& cluster) {
        Member own = own_member(args, cluster);
        u32 next_pair = args.rows[own.atom], start = cluster.start, length = cluster.length;
        const System& system = args.systems[cluster.system];
        if (thread_index() < LANES) chunk.members[thread_index()] = {own.atom, own.home};
        NO_UNROLL
        for (u32 first = 0; first < length; first += CHUNK) {
            write_chunk<GEOMETRY>(args, system, chunk, start + first, least(length - first, CHUNK), next_pair);
        }
    });
}

// Distances and vectors have a kernel of their own, so that their f64 arithmetic takes no registers from the common
// case.
BUDGETED_KERNEL(write_pairs, THREADS, WRITE_RESIDENTS, Search) { write_all<false>(args); }
BUDGETED_KERNEL(write_pairs_with_geometry, THREADS, 640, Search) { write_all<true>(args); }
