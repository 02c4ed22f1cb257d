// The part of a grid that is in memory. Core's `surface/mod.rs` explains the border, levels, and who owns what.
#pragma once
#include "common/frame.cuh"
#include "common/scan.cuh"

struct Grid {
    Vector origin;
    double spacing;
    u32 shape[3];
    u32 unused;
};

struct Slab {
    Grid grid;
    float* channels[4];  // the values of its planes, and with colours the red, green and blue sums
    // A bit for each point that is inside, border included, for its levels and two more. Bit b of word w of a row is
    // point 32·w + b. Every row starts with a zero and every level with a row of zeros, so a neighbour needs no test.
    u32* marks;
    u32 first_plane, planes;
    u32 first_level, levels;
    u32 row_words, level_words;
};

// A point, counted from the border.
struct Point {
    u32 at[3];

    DEVICE Point moved(u32 axis, int by) const {
        return {{at[0] + (axis == 0 ? by : 0), at[1] + (axis == 1 ? by : 0), at[2] + (axis == 2 ? by : 0)}};
    }
    DEVICE bool is_real(const Slab& slab) const {
        return at[0] - 1 < slab.grid.shape[0] && at[1] - 1 < slab.grid.shape[1] && at[2] - 1 < slab.grid.shape[2];
    }
    // Where a real point lies in a channel.
    DEVICE u64 index(const Slab& slab) const {
        return ((u64)(at[2] - 1 - slab.first_plane) * slab.grid.shape[1] + (at[1] - 1)) * slab.grid.shape[0] +
               (at[0] - 1);
    }
};

DEVICE Point point_of(const Slab& slab, u32 word, u32 bit) {
    u32 level = word / slab.level_words, within = word % slab.level_words;
    return {{within % slab.row_words * 32 + bit, within / slab.row_words, slab.first_level + level}};
}

// The marks of a word's points and of the next word's.
DEVICE u64 two_words(const Slab& slab, u32 word) { return slab.marks[word] | (u64)slab.marks[word + 1] << 32; }
