// Turns a cluster's bounding box into ranges of slots that hold all of its neighbours.
//
// Columns are numbered through the neighbouring images too. A cluster takes the columns after its own, and in its own
// the atoms after each of its atoms, so every pair of images is met once.
#pragma once
#include "clusters/build.cuh"

struct Interval {
    float low, high;
};

DEVICE Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }
DEVICE Interval operator*(float factor, Interval a) {
    return {fminf(factor * a.low, factor * a.high), fmaxf(factor * a.low, factor * a.high)};
}
DEVICE float distance_from_zero(Interval a) { return fmaxf(fmaxf(a.low, -a.high), 0.0f); }

// A cluster's box in u, and the columns and images around it that could hold neighbours.
struct Surroundings {
    double low[3], high[3];
    int own[2];    // its column
    int first[3];  // the first column along u₀ and u₁, and the first image along u₂
    u32 count[3];
};

struct Range {
    u32 first, count, shift;
};

// The column that holds u, counted through the images on either side.
DEVICE int extended_column(const BuildArguments& args, u32 axis, double u) {
    int image = !is_periodic(*args.reach, axis) ? 0 : u < 0.0 ? -1 : u >= 1.0 ? 1 : 0;
    return image * (int)args.bins[axis] + (int)bin_at(args, axis, u - image);
}

// Lane l brings the position of the cluster's atom l % 8; padding repeats a real one. One lane works on each axis.
DEVICE void survey(const BuildArguments& args, u32 cluster, Vector position, Surroundings& around) {
    const Reach& reach = *args.reach;
    u32 axis = least(lane_index() / CLUSTER, 2u);
    double low = dot(reach.axes.rows[axis], position), high = low;
    UNROLL
    for (u32 distance = 1; distance < CLUSTER; distance *= 2) {
        low = fmin(low, group_shuffle_xor(low, distance));
        high = fmax(high, group_shuffle_xor(high, distance));
    }
    if (lane_index() != axis * CLUSTER) return;
    around.low[axis] = low -= reach.margin[axis];
    around.high[axis] = high += reach.margin[axis];
    low -= reach.along[axis];
    high += reach.along[axis];
    int first, last;
    if (axis == 2) {
        first = is_periodic(reach, 2) && low < args.seam ? -1 : 0;
        last = is_periodic(reach, 2) && high >= args.seam + 1.0 ? 1 : 0;
    } else {
        u32 column = args.column_of[cluster];
        int own = around.own[axis] = axis == 0 ? column / args.bins[1] : column % args.bins[1];
        first = axis == 0 ? own : extended_column(args, axis, low);
        last = extended_column(args, axis, high);
    }
    around.first[axis] = first;
    around.count[axis] = last - first + 1;
}

// The slots to search in one image of one column; `index` runs over the product of the three counts.
DEVICE Range range_at(const BuildArguments& args, const Surroundings& around, u32 cluster, u32 index) {
    const Reach& reach = *args.reach;
    int image_z = around.first[2] + (int)(index % around.count[2]);
    index /= around.count[2];
    int extended[2] = {around.first[0] + (int)(index / around.count[1]),
                       around.first[1] + (int)(index % around.count[1])};
    bool own_column = extended[0] == around.own[0] && extended[1] == around.own[1];
    if (own_column && image_z < 0) return {};

    u32 column = 0, shift = 0;
    Interval apart[2];  // from any atom of the cluster to any of the column, as far as the reach allows
    UNROLL
    for (u32 axis = 0; axis < 2; axis++) {
        int bins = (int)args.bins[axis], image = extended[axis] < 0 ? -1 : extended[axis] >= bins ? 1 : 0;
        u32 bin = extended[axis] - image * bins;
        const double* edge = args.edges[axis] + bin;
        apart[axis] = {(float)fmax(load_constant(edge) + image - around.high[axis], -reach.along[axis]),
                       (float)fmin(load_constant(edge + 1) + image - around.low[axis], reach.along[axis])};
        column = column * bins + bin;
        shift = shift * 3 + image + 1;
    }
    const float* metric = reach.metric;
    float x = distance_from_zero(metric[0] * apart[0]);
    float y = distance_from_zero(metric[1] * apart[0] + metric[2] * apart[1]);
    float left = reach.squared * 1.001f - x * x - y * y;
    if (left < 0.0f) return {};
    Interval height =
        (1.0f / metric[5]) * (Interval{-sqrtf(left), sqrtf(left)} + -metric[3] * apart[0] + -metric[4] * apart[1]);
    double low = around.low[2] + height.low - image_z, high = around.high[2] + height.high - image_z;
    if (is_periodic(reach, 2) && (low > args.seam + 1.0 || high < args.seam)) return {};

    const u32* starts = args.bin_starts + column * (args.bins[2] + 1);
    u32 first = own_column && image_z == 0 ? cluster * CLUSTER : starts[bin_at(args, 2, low)];
    u32 end = starts[bin_at(args, 2, high) + 1];
    return {first, end > first ? end - first : 0, shift * 3 + image_z + 1};
}
