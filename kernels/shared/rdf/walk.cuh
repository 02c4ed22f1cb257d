// Finds the sorted atoms that a box may reach, 32 at a time: image by image, and within an image 32 runs at once.
// It is written as a state, and not as nested loops, so that the tile's code is needed in one place only.
#pragma once
#include "rdf/batch.cuh"

// Runs of atoms are laid end to end into one sequence.
struct alignas(8) Stretch {
    u32 end;    // in the sequence
    u32 shift;  // from a place in the sequence to its atom
};

// What is seldom needed lies in shared memory, where it takes no registers from the tiles.
struct Course {
    Vector centre, half;
    Vector origin;  // the centre, less the translation of the image in hand
    u32 part, least_atom;
    u32 next_images, images;  // the first image not yet tested, and which of the 32 before it are left
    u32 next_run, run_count;
    u32 image;
    Stretch stretches[LANES];  // the runs that are not empty
};

struct Walk {
    const BlockFrame& frame;
    Course& course;
    u32 turn = 0, total = 0;  // how far the sequence is done, and its length
    u32 own_stretch = 0;

    DEVICE Vector origin_of(u32 image) const {
        const Layout& layout = frame.layout();
        return course.centre - layout.scale * project(layout.axes, exact_translation(layout, image));
    }

    // Lays out the next runs. Returns false if there are none.
    DEVICE bool next_runs() {
        forget_loads();
        const Layout& layout = frame.layout();
        u32 next_images = course.next_images, images = course.images, image = course.image;
        u32 next_run = course.next_run, parts = frame.batch.parts;
        Vector origin = course.origin, half = course.half;
        if (next_run >= course.run_count) {
            NO_UNROLL
            while (!images) {
                if (next_images >= layout.image_count) return false;
                u32 own = next_images + lane_index();
                images = group_ballot(own < layout.image_count &&
                                      is_within_reach(layout, origin_of(layout.images[own]), half));
                next_images += LANES;
            }
            u32 index = next_images - LANES + lowest_bit(images);
            images &= images - 1;
            image = layout.images[index], origin = origin_of(image), next_run = (course.part + index) & (parts - 1);
        }
        Rows along_y = rows_near(layout.y, origin.y, half.y + layout.reach.y);
        Rows along_z = rows_near(layout.z, origin.z, half.z + layout.reach.z);
        u32 columns = along_y.count * along_z.count, run_count = layout.x.size < layout.x.count ? 2 * columns : columns;
        u32 run = next_run + lane_index() * parts;
        Run atoms = {0, 0};
        if (run < run_count) {
            u32 piece = run >= columns;
            Run entries = entries_near(layout, origin, half, along_y, along_z, run - piece * columns, piece);
            const u32* starts = frame.table() + (layout.split < layout.atoms ? layout.entries : 0);
            atoms = {starts[entries.start], starts[entries.end]};
            if (image == 0) atoms.start = least(greatest(atoms.start, course.least_atom), atoms.end);
        }
        u32 end = group_running_sum(atoms.end - atoms.start), filled = group_ballot(atoms.start < atoms.end);
        turn = 0, total = group_shuffle(end, LANES - 1), own_stretch = 0;
        group_sync();
        if (atoms.start < atoms.end) course.stretches[count_bits(filled & lanes_below())] = {end, atoms.end - end};
        if (lane_index() == 0) {
            course.next_images = next_images, course.images = images, course.image = image, course.origin = origin;
            course.next_run = next_run + LANES * parts, course.run_count = run_count;
        }
        group_sync();
        return true;
    }

    // Whether there are more atoms.
    DEVICE bool has_more() {
        NO_UNROLL
        while (turn >= total) {
            if (!next_runs()) return false;
        }
        return true;
    }

    // Gives each lane an atom. Lanes past the end of the sequence repeat its last, and return false.
    DEVICE bool next(u32& atom) {
        u32 own = turn + lane_index(), place = least(own, total - 1);
        Stretch stretch = course.stretches[own_stretch];
        NO_UNROLL
        while (place >= stretch.end) stretch = course.stretches[++own_stretch];
        atom = place + stretch.shift, turn += LANES;
        return own < total;
    }
};
