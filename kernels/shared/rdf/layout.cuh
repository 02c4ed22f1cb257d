// How to search one frame. Core's `rdf/layout.rs` and `rdf/grid.rs` explain the fields, and have the same functions.
// Here places, and the lengths that go with them, are multiplied by the guess's scale already.
#pragma once
#include "common/frame.cuh"
#include "common/group.cuh"

struct Axis {
    double length, density;
    u32 count, size, mask, unused;
};

// The slope and the bias are subnormal, which costs a GPU nothing and leaves no exponent to mask off.
struct Guess {
    float offset, slope, bias;
    u32 fraction_bits, sure_bits;
};

struct Layout {
    Matrix cell, reciprocal, basis, axes;
    Vector inverse_brick, origin;
    Axis x, y, z;
    Vector reach;
    double radius, span, scale;
    i64 faces[FACES][3];
    float normals[FACES][3];
    float face_margin;
    Guess guess;
    u32 face_count, image_count;
    u32 atoms, split;  // those of both selections, and of the first
    u32 entries;       // of one selection's table
    u32 has_groups;
    u32 next_task;           // zero, until `count_pairs` hands out its work
    u32 images[MAX_IMAGES];  // each has its multiples of the basis in three signed bytes
};

// An exact position, as in `Placing::exact`.
DEVICE Vector exact_position(const Layout& layout, Vector position) {
    Vector wrapped = position - combine(floor_each(project(layout.reciprocal, position)), layout.cell);
    Vector exact = STEP * round_each(STEPS_PER_ANGSTROM * wrapped);
    exact = exact - floor(dot(layout.axes.rows[2], exact) * layout.inverse_brick.z) * layout.basis.rows[2];
    exact = exact - floor(dot(layout.axes.rows[1], exact) * layout.inverse_brick.y) * layout.basis.rows[1];
    return exact - floor(dot(layout.axes.rows[0], exact) * layout.inverse_brick.x) * layout.basis.rows[0];
}

DEVICE Vector place_of(const Layout& layout, Vector exact) {
    return layout.scale * (project(layout.axes, exact) - layout.origin);
}

DEVICE Vector exact_translation(const Layout& layout, u32 image) {
    auto multiple = [&](u32 byte) { return (double)(signed char)(image >> 8 * byte); };
    return combine({multiple(0), multiple(1), multiple(2)}, layout.basis);
}

DEVICE u32 cell_index(const Axis& axis, double coordinate) {
    return (u32)fmin(fmax(coordinate * axis.density, 0.0), axis.count - 1.0);
}

struct Run {
    u32 start, end;
};

// The entries of some slices of a column. The slices are folded already.
DEVICE Run entries_of(const Layout& layout, u32 y, u32 z, Run slices) {
    u32 length = layout.x.size, rows = layout.y.size;
    y &= layout.y.mask, z &= layout.z.mask;
    u32 column = z * rows + (z % 2 == 0 ? y : rows - 1 - y);
    if (column % 2 == 1) slices = {length - slices.end, length - slices.start};
    return {column * length + slices.start, column * length + slices.end};
}

DEVICE u32 entry_of(const Layout& layout, Vector place) {
    u32 x = cell_index(layout.x, place.x) & layout.x.mask;
    return entries_of(layout, cell_index(layout.y, place.y), cell_index(layout.z, place.z), {x, x + 1}).start;
}

DEVICE bool is_within_reach(const Layout& layout, Vector centre, Vector half) {
    auto along = [](const Axis& axis, double centre, double reach) {
        return fabs(centre - 0.5 * axis.length) <= 0.5 * axis.length + reach;
    };
    Vector reach = half + layout.reach;
    return along(layout.x, centre.x, reach.x) && along(layout.y, centre.y, reach.y) &&
           along(layout.z, centre.z, reach.z);
}

// The rows of cells along y or z that a box reaches, each row of the table once.
struct Rows {
    u32 first, count;
    bool lapped;
};

DEVICE Rows rows_near(const Axis& axis, double centre, double reach) {
    u32 first = cell_index(axis, centre - reach), count = cell_index(axis, centre + reach) + 1 - first;
    return {first, least(count, axis.size), count > axis.size};
}

DEVICE float gap_to_row(const Axis& axis, const Rows& rows, u32 row, double centre, double half) {
    double cells = fabs(row + 0.5 - centre * axis.density) - 0.5 - half * axis.density;
    return rows.lapped ? 0.0f : fmaxf((float)cells / (float)axis.density, 0.0f);
}

// The entries of a column that a box reaches. Where the slices wrap around a folded table, piece 1 has the rest.
DEVICE Run entries_near(const Layout& layout, Vector centre, Vector half, const Rows& along_y, const Rows& along_z,
                        u32 column, u32 piece) {
    u32 y = along_y.first + column % along_y.count, z = along_z.first + column / along_y.count;
    float gap_y = gap_to_row(layout.y, along_y, y, centre.y, half.y);
    float gap_z = gap_to_row(layout.z, along_z, z, centre.z, half.z);
    float radius = layout.radius, left = radius * radius - gap_y * gap_y - gap_z * gap_z;
    if (left < 0.0f) return {0, 0};
    Rows slices = rows_near(layout.x, centre.x, half.x + fmin((double)sqrtf(left), layout.reach.x));
    u32 length = layout.x.size, first = slices.first & layout.x.mask, end = first + slices.count;
    return entries_of(layout, y, z, piece == 0 ? Run{first, least(end, length)} : Run{0, end - least(end, length)});
}
