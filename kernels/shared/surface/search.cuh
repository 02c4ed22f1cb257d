// Finds the atoms that reach a brick of the grid, in their sorted order.
#pragma once
#include "surface/atoms.cuh"

// The points along each side of a brick.
constexpr u32 BRICK = 8;

// A group's way through the rows of bins near its brick, and then the last bin. A row's atoms are consecutive.
struct Search {
    const Atoms& atoms;
    float middle[3], half;
    u32 first_bin, row_bins, rows_along_y, rows;
    u32 next_row = 0;
    // Each lane holds the slots of one row, and `waiting` has a bit for each such row that is still to be searched.
    uint2 own_row = {0, 0};
    u32 waiting = 0;
    // What is left of the current row.
    u32 at = 0, end = 0;

    DEVICE Search(const Atoms& atoms, const u32 (&corner)[3]) : atoms(atoms) {
        const Bins& bins = atoms.bins;
        half = 0.5f * (BRICK - 1) + SLACK * (greatest(greatest(corner[0], corner[1]), corner[2]) + BRICK);
        float reach = fmaf(bins.reach, 1 + SLACK, half);
        u32 low[3], count[3];
        UNROLL
        for (u32 k = 0; k < 3; k++) {
            middle[k] = corner[k] + 0.5f * (BRICK - 1);
            low[k] = bins.at(k, middle[k] - reach), count[k] = bins.at(k, middle[k] + reach) + 1 - low[k];
        }
        first_bin = (low[2] * bins.counts[1] + low[1]) * bins.counts[0] + low[0];
        row_bins = count[0], rows_along_y = count[1], rows = count[1] * count[2];
    }

    DEVICE uint2 slots_of(u32 row) const {
        if (row > rows) return {0, 0};
        const Bins& bins = atoms.bins;
        u32 first = first_bin + (row / rows_along_y * bins.counts[1] + row % rows_along_y) * bins.counts[0];
        if (row == rows) first = bins.last;
        return {load_constant(atoms.table + first), load_constant(atoms.table + first + (row == rows ? 1 : row_bins))};
    }

    // Moves to the next row with atoms, if there is one.
    DEVICE bool turn() {
        while (!waiting) {
            if (next_row > rows) return false;
            own_row = slots_of(next_row + lane_index()), next_row += LANES;
            waiting = group_ballot(own_row.x < own_row.y);
        }
        at = group_shuffle(own_row.x, lowest_bit(waiting)), end = group_shuffle(own_row.y, lowest_bit(waiting));
        waiting &= waiting - 1;
        return true;
    }

    DEVICE bool reaches(float4 rough) const {
        float x = fabsf(rough.x - middle[0]), y = fabsf(rough.y - middle[1]), z = fabsf(rough.z - middle[2]);
        bool is_in_box = fmaxf(fmaxf(x, y), z) < fmaf(rough.w, 1 + SLACK, half);
        if (!EXACT) return is_in_box;
        // Towards the corners of its box, all of an atom's terms round to zero.
        float radius = rough.w * (VANISHING_WIDTHS / atoms.cutoff);
        x = fmaxf(x - half, 0.0f), y = fmaxf(y - half, 0.0f), z = fmaxf(z - half, 0.0f);
        return is_in_box & (fmaf(x, x, fmaf(y, y, z * z)) <= radius * radius);
    }

    // Adds slots to the `held` ones of `found`, until there is one for each lane or none is left. Returns their number.
    DEVICE u32 fill(u32 (&found)[2 * LANES], u32 held) {
        while (held < LANES && (at < end || turn())) {
            u32 slot = at + lane_index();
            float4 rough = load_constant(&atoms.sorted[least(slot, end - 1)].rough);
            bool is_near = slot < end && reaches(rough);
            u32 near = group_ballot(is_near);
            if (is_near) found[held + count_bits(near & lanes_below())] = slot;
            held += count_bits(near), at += LANES;
        }
        return held;
    }
};
