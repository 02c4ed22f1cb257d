// Makes the vertices. The functions repeat those of core's `surface/vertices.rs` and `colors.rs` bit for bit.
#pragma once
#include "surface/marks.cuh"

// An edge that the surface crosses. If one end is on the border, the other stands for both.
struct Crossing {
    Point lower, upper;
    float lower_value, upper_value;
    bool has_lower, has_upper;
    u32 steps;

    DEVICE Crossing(const Extraction& job, Point from, u32 axis) {
        Point to = from.moved(axis, 1);
        has_lower = from.is_real(job.slab), has_upper = to.is_real(job.slab);
        lower = from.moved(axis, has_lower ? 0 : 1), upper = to.moved(axis, has_upper ? 0 : -1);
        lower_value = load_constant(job.slab.channels[0] + lower.index(job.slab));
        upper_value = load_constant(job.slab.channels[0] + upper.index(job.slab));
        float fraction = !has_lower   ? 1.0f
                         : !has_upper ? 0.0f
                                      : (job.isovalue - lower_value) / (upper_value - lower_value);
        steps = least(greatest((u32)round_to_int(fraction * EDGE_STEPS), EDGE_MARGIN), EDGE_STEPS - EDGE_MARGIN);
    }

    DEVICE float blend(float from, float to) const { return (to - from) * ((float)steps / EDGE_STEPS) + from; }
};

DEVICE float slope(const Slab& slab, Point point, u32 axis) {
    bool has_before = point.at[axis] > 1, has_after = point.at[axis] < slab.grid.shape[axis];
    float before = load_constant(slab.channels[0] + point.moved(axis, has_before ? -1 : 0).index(slab));
    float after = load_constant(slab.channels[0] + point.moved(axis, has_after ? 1 : 0).index(slab));
    return (after - before) * (has_before && has_after ? 0.5f : 1.0f);
}

DEVICE void write_normal(float* normal, const Slab& slab, const Crossing& edge, u32 axis) {
    if (!(edge.has_lower && edge.has_upper)) {
        UNROLL
        for (u32 k = 0; k < 3; k++) normal[k] = k != axis ? 0.0f : edge.has_lower ? 1.0f : -1.0f;
        return;
    }
    float gradient[3], rise = edge.upper_value - edge.lower_value;
    UNROLL
    for (u32 k = 0; k < 3; k++) {
        gradient[k] = edge.blend(slope(slab, edge.lower, k), slope(slab, edge.upper, k));
        if (k == axis && !(rise > 0 ? gradient[k] > 0 : gradient[k] < 0)) gradient[k] = rise;
    }
    float largest = fmaxf(fmaxf(fabsf(gradient[0]), fabsf(gradient[1])), fabsf(gradient[2]));
    float x = gradient[0] / largest, y = gradient[1] / largest, z = gradient[2] / largest;
    float scale = -1.0f / sqrtf(x * x + y * y + z * z);
    normal[0] = x * scale, normal[1] = y * scale, normal[2] = z * scale;
}

DEVICE void write_color(u8* color, const Extraction& job, const Crossing& edge) {
    float weight = job.is_weighted ? edge.blend(edge.lower_value, edge.upper_value) : 1.0f;
    UNROLL
    for (u32 k = 0; k < 3; k++) {
        const float* channel = job.slab.channels[1 + k];
        float sum = edge.blend(channel[edge.lower.index(job.slab)], channel[edge.upper.index(job.slab)]);
        u32 low = job.least_color >> 8 * k & 255, high = job.greatest_color >> 8 * k & 255;
        color[k] = low + round_to_int(fminf(weight > 0 ? sum / weight * 256.0f : 0.0f, (float)(high - low)));
    }
}

// Calls `work` with those indices of a slab that there is room for.
template <class Work> DEVICE void for_each_listed(u64 first, u64 end, u64 room, Work work) {
    for_each_index(greatest(least(end, room), first) - first, [&](u64 at) { work(first + at); });
}

KERNEL(make_vertices, THREADS, Extraction) {
    const Grid& grid = args.slab.grid;
    for_each_listed(args.first.vertices, args.status->end.vertices, args.room.vertices, [&](u64 vertex) {
        float* normal = args.normals + 3 * vertex;
        u32 note = bits_of(normal[1]), axis = note % 4;
        Point point = point_of(args.slab, bits_of(normal[0]), note / 4);
        Crossing edge(args, point, axis);
        double origin[3] = {grid.origin.x, grid.origin.y, grid.origin.z};
        UNROLL
        for (u32 k = 0; k < 3; k++) {
            double along = k == axis ? (double)edge.steps / EDGE_STEPS : 0.0;
            args.positions[3 * vertex + k] = (point.at[k] - 1.0 + along) * grid.spacing + origin[k];
        }
        write_normal(normal, args.slab, edge, axis);
        if (args.colors) write_color(args.colors + 3 * vertex, args, edge);
    });
}
