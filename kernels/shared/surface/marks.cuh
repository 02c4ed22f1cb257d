// Marks the points that are inside, and numbers the vertices and triangles that follow from the marks.
#pragma once
#include "surface/slab.cuh"

struct Case {
    u32 count;
    u32 packed[5];  // three edges each, lowest bits first, as 4·corner + axis
};

struct Counts {
    u64 vertices, triangles;
};

// Counts run from the start of the whole mesh.
struct Status {
    Counts end;              // of this slab
    u64 numbered;            // the vertices up to the end of the next level
    u64 area[4], volume[4];  // sums of 32 bits at a time, lowest first
};

struct Extraction {
    Slab slab;
    const Case* cases;
    uint4* crossed;  // for each word with a vertex: its points' crossed edges along x, y and z, and its first vertex
    Counts* starts;  // what each block of words holds, and then where it starts
    Status* status;
    Status* report;  // on the host
    float* positions;
    float* normals;  // until it is made, a vertex has its word here, and then 4·bit + axis
    u8* colors;      // or null
    u32* triangles;  // until it is made, a triangle has its word here, and then 32·(its packed edges) + bit
    Counts first, room;
    float isovalue;
    u32 is_weighted;  // whether the colour channels are sums that the values divide
    u32 least_color, greatest_color;
};

// The words whose vertices get numbers. A slab's last triangles need those of the next slab's first level.
DEVICE u32 numbered_words(const Slab& slab) { return (slab.levels + 1) * slab.level_words; }

KERNEL(mark_points, THREADS, Extraction) {
    const Slab& slab = args.slab;
    u32 lane = lane_index(), word = block_index() * THREADS + thread_index(), marks = 0;
    bool exists = word < numbered_words(slab) + slab.level_words;
    Point start = point_of(slab, word, 0), row = {{1, start.at[1], start.at[2]}};
    // A row of the border gets an x that no point has.
    u32 x = exists && row.is_real(slab) ? start.at[0] - 1 : 1u << 31;
    u64 row_index = row.index(slab);
    constexpr u32 AT_ONCE = 8;
    NO_UNROLL
    for (u32 first = 0; first < LANES; first += AT_ONCE) {
        float values[AT_ONCE];
        UNROLL
        for (u32 k = 0; k < AT_ONCE; k++) {
            u32 own_x = group_shuffle(x, first + k) + lane;
            u64 index = group_shuffle(row_index, first + k) + own_x;
            values[k] = own_x < slab.grid.shape[0] ? load_constant(slab.channels[0] + index) : args.isovalue;
        }
        UNROLL
        for (u32 k = 0; k < AT_ONCE; k++) {
            u32 inside = group_ballot(values[k] > args.isovalue);
            if (lane == first + k) marks = inside;
        }
    }
    if (exists) slab.marks[word] = marks;
}

// What the points of one word own.
struct Owned {
    u64 rows[4] = {};  // the marks of the word's row, and of those after it along y, z and both
    u32 crossed[3] = {}, cut_cells = 0;

    DEVICE Owned(const Slab& slab, u32 word) {
        if (word >= numbered_words(slab)) return;
        rows[0] = two_words(slab, word), rows[1] = two_words(slab, word + slab.row_words);
        rows[2] = slab.marks[word + slab.level_words];
        crossed[0] = rows[0] ^ rows[0] >> 1, crossed[1] = rows[0] ^ rows[1], crossed[2] = rows[0] ^ rows[2];
        if (word >= slab.levels * slab.level_words) return;
        rows[2] = two_words(slab, word + slab.level_words);
        rows[3] = two_words(slab, word + slab.level_words + slab.row_words);
        u64 any = rows[0] | rows[1] | rows[2] | rows[3], all = rows[0] & rows[1] & rows[2] & rows[3];
        cut_cells = (any | any >> 1) & ~(all & all >> 1);
    }

    DEVICE u32 case_of(u32 bit) const {
        return (rows[0] >> bit & 3) | (rows[1] >> bit & 3) << 2 | (rows[2] >> bit & 3) << 4 | (rows[3] >> bit & 3) << 6;
    }

    // The vertices, and from bit 16 on the triangles. A block's sums of both fit too.
    DEVICE u32 counts(const Case* cases) const {
        static_assert(THREADS * 32 * 5 < 1 << 16);
        u32 triangles = 0;
        for (u32 left = cut_cells; left; left &= left - 1)
            triangles += load_constant(&cases[case_of(lowest_bit(left))].count);
        return count_bits(crossed[0]) + count_bits(crossed[1]) + count_bits(crossed[2]) + (triangles << 16);
    }
};

KERNEL(count_mesh, THREADS, Extraction) {
    u32 sums = block_sums(Owned(args.slab, block_index() * THREADS + thread_index()).counts(args.cases)).y;
    if (thread_index() == 0) args.starts[block_index()] = {sums & 0xffff, sums >> 16};
}

// One block.
KERNEL(scan_mesh, THREADS, Extraction) {
    u32 blocks = (numbered_words(args.slab) + THREADS - 1) / THREADS;
    Counts start = args.first;
    NO_UNROLL
    for (u32 section = 0; section < blocks; section += SECTION) {
        u32 first = section + thread_index() * ENTRIES_PER_THREAD;
        Entries vertices, triangles;
        UNROLL
        for (u32 k = 0; k < ENTRIES_PER_THREAD; k++) {
            Counts held = first + k < blocks ? args.starts[first + k] : Counts{0, 0};
            vertices.values[k] = held.vertices, triangles.values[k] = held.triangles;
        }
        uint2 vertex_sums = block_sums(vertices.sum()), triangle_sums = block_sums(triangles.sum());
        Counts own = {start.vertices + vertex_sums.x, start.triangles + triangle_sums.x};
        UNROLL
        for (u32 k = 0; k < ENTRIES_PER_THREAD; k++) {
            if (first + k < blocks) args.starts[first + k] = own;
            own.vertices += vertices.values[k], own.triangles += triangles.values[k];
        }
        start.vertices += vertex_sums.y, start.triangles += triangle_sums.y;
    }
    if (thread_index() == 0) *args.status = {{0, start.triangles}, start.vertices, {}, {}};
}

// Leaves a note in the place of each vertex and triangle of a word that there is room for, with a lane for each point.
DEVICE void list_word(const Extraction& job, u32 word, Counts start) {
    Owned owned(job.slab, word);
    u32 bit = lane_index();
    const Case& found = job.cases[owned.case_of(bit)];
    u32 triangles = load_constant(&found.count);
    u64 triangle = start.triangles + (group_running_sum(triangles) - triangles), vertex = start.vertices;
    UNROLL
    for (u32 crossed : owned.crossed) vertex += count_bits(crossed & lanes_below());
    UNROLL
    for (u32 axis = 0; axis < 3; axis++) {
        if (!(owned.crossed[axis] >> bit & 1) || vertex >= job.room.vertices) continue;
        u32* note = (u32*)job.normals + 3 * vertex++;
        note[0] = word, note[1] = 4 * bit + axis;
    }
    NO_UNROLL
    for (u32 k = 0; k < triangles && triangle < job.room.triangles; k++) {
        u32* note = job.triangles + 3 * triangle++;
        note[0] = word, note[1] = load_constant(found.packed + k) << 5 | bit;
    }
}

// Numbers the vertices and triangles, and lists them so that each can have a thread of its own.
KERNEL(list_mesh, THREADS, Extraction) {
    SHARED uint2 cut_words[THREADS];
    u32 word = block_index() * THREADS + thread_index();
    Owned owned(args.slab, word);
    u32 before = block_sums(owned.counts(args.cases)).x;
    Counts start = args.starts[block_index()];
    u64 vertex = start.vertices + (before & 0xffff);
    if (word == args.slab.levels * args.slab.level_words) args.status->end.vertices = vertex;
    if (owned.crossed[0] | owned.crossed[1] | owned.crossed[2]) {
        args.crossed[word] = {owned.crossed[0], owned.crossed[1], owned.crossed[2], (u32)vertex};
    }
    // A point with a crossed edge has a cut cell.
    uint2 turns = block_sums(owned.cut_cells != 0);
    if (owned.cut_cells) cut_words[turns.x] = {word, before};
    block_sync();
    NO_UNROLL
    for (u32 turn = thread_index() / LANES; turn < turns.y; turn += GROUPS) {
        uint2 cut = cut_words[turn];
        list_word(args, cut.x, {start.vertices + (cut.y & 0xffff), start.triangles + (cut.y >> 16)});
    }
}
