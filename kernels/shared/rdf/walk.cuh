// Finds the sorted atoms that a box may reach.
#pragma once
#include "rdf/batch.cuh"

// In shared memory, where it takes no registers from the tiles.
struct Box {
    Vector centre, half;
    Vector origin;  // the centre, less the translation of the image in hand
};

// Yields them 32 at a time: image by image, and within an image 32 runs at once.
// It is written as a state, and not as nested loops, so that the tile's code is needed in one place only.
struct Walk {
    const BlockFrame& frame;
    const Layout& layout;
    Box& box;
    u32 part, least_atom;
    u32 next_images = 0, images = 0;  // the first image not yet tested, and which of the last 32 are left
    u32 image = 0;
    u32 next_run = 0, run_count = 0;
    u32 own_start = 0,
        own_end = 0;  // where this lane's run starts, less its place in the sequence; where it ends there
    u32 turn = 0, total = 0;

    DEVICE Vector origin_of(u32 image) const {
        return box.centre - project(layout.axes, exact_translation(layout, image));
    }
    DEVICE Rows along_y() const { return rows_near(layout.y, box.origin.y, box.half.y + layout.reach.y); }
    DEVICE Rows along_z() const { return rows_near(layout.z, box.origin.z, box.half.z + layout.reach.z); }
    DEVICE u32 pieces() const { return layout.x.size < layout.x.count ? 2 : 1; }

    DEVICE bool next_image() {
        NO_UNROLL
        while (!images) {
            if (next_images >= layout.image_count) return false;
            u32 own = next_images + lane_index();
            images = group_ballot(own < layout.image_count &&
                                  is_within_reach(layout, origin_of(layout.images[own]), box.half));
            next_images += LANES;
        }
        u32 index = next_images - LANES + lowest_bit(images);
        images &= images - 1;
        image = layout.images[index];
        group_sync();
        if (lane_index() == 0) box.origin = origin_of(image);
        group_sync();
        next_run = (part + index) % frame.batch.parts, run_count = along_y().count * along_z().count * pieces();
        return true;
    }

    DEVICE void next_runs() {
        u32 run = next_run + lane_index() * frame.batch.parts, columns = run_count / pieces();
        next_run += LANES * frame.batch.parts;
        Run atoms = {0, 0};
        if (run < run_count) {
            u32 piece = run >= columns;
            Run entries =
                entries_near(layout, box.origin, box.half, along_y(), along_z(), run - piece * columns, piece);
            const u32* starts = frame.table() + (layout.split < layout.atoms ? layout.entries : 0);
            atoms = {starts[entries.start], starts[entries.end]};
            if (image == 0) atoms.start = least(greatest(atoms.start, least_atom), atoms.end);
        }
        own_end = group_running_sum(atoms.end - atoms.start);
        own_start = atoms.end - own_end;
        turn = 0, total = group_shuffle(own_end, LANES - 1);
    }

    // Gives each lane an atom, or none near the end of some runs. Returns false when all are done.
    DEVICE bool next(bool& exists, u32& atom) {
        NO_UNROLL
        while (turn >= total) {
            if (next_run >= run_count && !next_image()) return false;
            next_runs();
        }
        u32 own = turn + lane_index(), run = 0;
        UNROLL
        for (u32 step = LANES / 2; step > 0; step /= 2) run += group_shuffle(own_end, run + step - 1) <= own ? step : 0;
        exists = own < total, atom = group_shuffle(own_start, run) + own;
        turn += LANES;
        return true;
    }
};
