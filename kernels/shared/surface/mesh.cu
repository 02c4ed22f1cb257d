// Marching cubes on one slab. This file makes the triangles, and measures them as core's `surface/measures.rs` does.
#include "surface/vertices.cuh"

DEVICE u32 vertex_number(const Extraction& job, u32 word, u32 bit, u32 axis) {
    uint4 crossed = job.crossed[word + bit / 32];
    u32 own = 1u << bit % 32, below = own - 1;
    return crossed.w + count_bits(crossed.x & (axis > 0 ? below | own : below)) +
           count_bits(crossed.y & (axis > 1 ? below | own : below)) + count_bits(crossed.z & below);
}

// Adds the values of a group's lanes, modulo 2¹²⁸.
DEVICE void add_wide(u64 (&parts)[4], i128 value) {
    UNROLL
    for (u32 k = 0; k < 4; k++) {
        u64 sum = group_sum((u64)(u32)(value >> 32 * k));
        if (lane_index() == 0 && sum) atomic_add(parts + k, sum);
    }
}

KERNEL(make_triangles, THREADS, Extraction) {
    const Slab& slab = args.slab;
    u64 area = 0;
    i128 volume = 0;
    for_each_listed(args.first.triangles, args.status->end.triangles, args.room.triangles, [&](u64 at) {
        u32* triangle = args.triangles + 3 * at;
        u32 word = triangle[0], note = triangle[1], bit = note % 32;
        Point cell = point_of(slab, word, bit);
        int corners[3][3];
        UNROLL
        for (u32 vertex = 0; vertex < 3; vertex++) {
            u32 edge = note >> 5 * (vertex + 1), axis = edge & 3, x = edge >> 2 & 1, y = edge >> 3 & 1,
                z = edge >> 4 & 1;
            triangle[vertex] = vertex_number(args, word + y * slab.row_words + z * slab.level_words, bit + x, axis);
            u32 steps = Crossing(args, {{cell.at[0] + x, cell.at[1] + y, cell.at[2] + z}}, axis).steps;
            Point corner = Point{{x * EDGE_STEPS, y * EDGE_STEPS, z * EDGE_STEPS}}.moved(axis, steps);
            UNROLL
            for (u32 k = 0; k < 3; k++) corners[vertex][k] = corner.at[k];
        }
        const int (&a)[3] = corners[0], (&b)[3] = corners[1], (&c)[3] = corners[2];
        auto cross = [&](u32 u, u32 v) {
            return (i64)(b[u] - a[u]) * (c[v] - a[v]) - (i64)(b[v] - a[v]) * (c[u] - a[u]);
        };
        double x = cross(1, 2), y = cross(2, 0), z = cross(0, 1);
        area += round_to_i64(sqrt(x * x + y * y + z * z));
        volume += (i128)cross(0, 1) * (a[2] + b[2] + c[2] + (i64)(3 * EDGE_STEPS) * cell.at[2]);
    });
    if (!group_ballot(area != 0)) return;
    add_wide(args.status->area, area), add_wide(args.status->volume, volume);
}

KERNEL(report_mesh, THREADS, Extraction) {
    if (thread_index() < sizeof(Status) / 8) ((u64*)args.report)[thread_index()] = ((u64*)args.status)[thread_index()];
}
