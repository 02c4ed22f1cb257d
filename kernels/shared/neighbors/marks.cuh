// Decides which candidates pair with which members. Every rule of core's `pairs/mod.rs` is applied here.
#pragma once
#include "neighbors/search.cuh"

// Bounds the error of `excess`, relative to 2·cutoff² + 4·|member|². Its roundings add up to 12 of 2⁻²⁴ on terms of
// at most (distance + 2·|member|)².
constexpr float RELATIVE_DOUBT = 2e-6f;

// A group's tile. The offsets are from the cluster's first member, with their squared lengths.
struct Tile {
    float4 offsets[LANES];
    Candidate candidates[LANES];
};

// A member, as the f32 test needs it.
struct Probe {
    float x, y, z;   // −2 times its offset
    float constant;  // the offset's squared length, less the cutoff's
    float doubt;

    // The squared distance less the cutoff's. Its sign is right unless its size is below the doubt.
    DEVICE float excess(float4 other) const {
        return fmaf(other.z, z, fmaf(other.y, y, fmaf(other.x, x, other.w))) + constant;
    }
};

DEVICE float4 offset_from(Vector origin, Vector at) {
    float x = at.x - origin.x, y = at.y - origin.y, z = at.z - origin.z;
    return {x, y, z, squared_distance(x, y, z)};
}

DEVICE double squared_length(const Search& search, const System& system, Member member, Candidate other) {
    Vector x_i = position_of(search, member.atom), x_j = position_of(search, other.atom);
    Vector d = displacement(x_i, x_j, other.shift + member.home, system.cell);
    return dot(d, d);
}

// The marks of the first `count` candidates that pass the cutoff test.
DEVICE u32 mark_in_range(const Search& search, const System& system, const Tile& tile, u32 count, Member member,
                         Probe probe) {
    u32 marks = 0;
    float closest = probe.doubt;
    UNROLL
    for (u32 at = LANES; at-- > 0;) {
        float excess = probe.excess(tile.offsets[at]);
        marks = marks << 1 | bits_of(excess) >> 31;
        closest = fminf(closest, fabsf(excess));
    }
    NO_UNROLL
    for (u32 at = 0; closest < probe.doubt && at < count; at++) {
        if (fabsf(probe.excess(tile.offsets[at])) >= probe.doubt) continue;
        bool in_range = squared_length(search, system, member, tile.candidates[at]) < search.squared_cutoff;
        marks = (marks & ~(1u << at)) | (u32)in_range << at;
    }
    return marks & ~0u >> (LANES - count);
}

// The marks that the kind of list allows. `own_atom` is that of this lane's candidate.
DEVICE u32 mark_listed(const Search& search, const Tile& tile, u32 own_atom, Member member) {
    u32 at = first_lane_from(own_atom, member.atom), found = group_shuffle(own_atom, at);
    u32 marks = search.is_full ? ~0u : found < member.atom ? 0 : ~0u << at;
    NO_UNROLL
    for (; found == member.atom && at < LANES && tile.candidates[at].atom == member.atom; at++) {
        Shift shift = tile.candidates[at].shift + member.home;
        int sum = shift.a + shift.b + shift.c, leading = sum ? sum : shift.c ? shift.c : shift.b;
        if (search.is_full ? leading == 0 : leading <= 0) marks &= ~(1u << at);
    }
    return marks;
}

// Core's `is_nearest_image`. An atom's images stand together, and going outwards soon meets a nearer one if there is
// any.
DEVICE bool is_nearest_image(const Search& search, const Cluster& cluster, Member member, u32 at) {
    const Candidate* list = search.candidates + cluster.start;
    u32 atom = list[at].atom, misses = 0;
    double own = 0.0;
    NO_UNROLL
    for (u32 turn = 0; misses < 2; turn++) {
        bool is_earlier = turn % 2;
        u32 rival = is_earlier ? at - (turn + 1) / 2 : at + turn / 2;
        misses = rival < cluster.length && list[rival].atom == atom ? 0 : misses + 1;
        if (misses) continue;
        double squared = squared_length(search, search.systems[cluster.system], member, list[rival]);
        if (turn == 0) own = squared;
        else if (squared < own || (squared == own && is_earlier == (member.atom < atom))) return false;
    }
    return true;
}

// Takes the excluded images off the marks of the tile that starts with the cluster's `first`th candidate.
DEVICE u32 without_excluded(const Search& search, const Cluster& cluster, const Tile& tile, u32 first, Member member,
                            u32 marks) {
    u32 partner = search.exclusion_starts[member.atom], end = search.exclusion_starts[member.atom + 1];
    NO_UNROLL
    for (u32 left = marks; left && partner < end; left &= left - 1) {
        u32 at = lowest_bit(left), atom = tile.candidates[at].atom;
        NO_UNROLL
        for (u32 beyond = end; partner < beyond;) {
            u32 middle = partner + (beyond - partner) / 2;
            if (search.excluded[middle] < atom) partner = middle + 1;
            else beyond = middle;
        }
        bool is_excluded = partner < end && search.excluded[partner] == atom;
        if (is_excluded && is_nearest_image(search, cluster, member, first + at)) marks &= ~(1u << at);
    }
    return marks;
}

// A lane holds a member, and a team of groups takes turns at the tiles. For sm_80, NVRTC spills if it is left to choose
// its registers.
BUDGETED_KERNEL(mark_pairs, THREADS, 896, Search) {
    SHARED Tile tiles[GROUPS];
    SHARED u32 counts[GROUPS][LANES];
    if (!has_candidates(args)) return;
    u32 lane = lane_index(), group = thread_index() / LANES, clusters = args.tally->clusters;
    u32 team = args.has_many_clusters ? 1 : GROUPS, teams = GROUPS / team;
    Tile& tile = tiles[group];
    NO_UNROLL
    for (u32 index = block_index() * teams + group / team; index < clusters; index += block_count() * teams) {
        const Cluster& cluster = args.clusters[index];
        const System& system = args.systems[cluster.system];
        Member member = own_member(args, cluster);
        Vector wrapped = position_of(args, member.atom) - translation(member.home, system.cell);
        Vector origin = {group_shuffle(wrapped.x, 0), group_shuffle(wrapped.y, 0), group_shuffle(wrapped.z, 0)};
        float4 own = offset_from(origin, wrapped);
        float cutoff = args.squared_cutoff, doubt = RELATIVE_DOUBT * (2.0f * cutoff + 4.0f * own.w) + system.rounding;
        Probe probe = {-2.0f * own.x, -2.0f * own.y, -2.0f * own.z, own.w - cutoff, doubt};
        u32 pairs = 0, start = cluster.start, length = cluster.length, allowed = is_member(cluster) ? ~0u : 0;
        NO_UNROLL
        for (u32 first = group % team * LANES; first < length; first += team * LANES) {
            Candidate other = args.candidates[start + least(first + lane, length - 1)];
            Vector at = position_of(args, other.atom);
            if (other.shift.a | other.shift.b | other.shift.c) at = at + translation(other.shift, system.cell);
            group_sync();
            tile.candidates[lane] = other;
            tile.offsets[lane] = offset_from(origin, at);
            group_sync();
            u32 marks = allowed & mark_listed(args, tile, other.atom, member);
            marks &= mark_in_range(args, system, tile, least(length - first, LANES), member, probe);
            if (args.excluded) marks = without_excluded(args, cluster, tile, first, member, marks);
            args.marks[start + first + lane] = marks;
            pairs += count_bits(marks);
        }
        if (team > 1) {
            block_sync();
            counts[group][lane] = pairs;
            block_sync();
            if (group > 0) continue;
            UNROLL
            for (u32 other = 1; other < GROUPS; other++) pairs += counts[other][lane];
        }
        if (allowed) args.rows[member.atom] = pairs;
        u64 total = group_sum((u64)pairs);
        if (lane == 0 && total) atomic_add(&args.tally->pairs, total);
    }
}

KERNEL(sum_rows, THREADS, Search) { sum_section(args.rows, args.row_room, block_index(), args.section_sums); }
KERNEL(scan_rows, THREADS, Search) { scan_section(args.rows, args.row_room, block_index(), args.section_sums); }
