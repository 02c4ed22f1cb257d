// Moves arrays between a caller's memory and a plan's, on the device.
#include "common/foreign.cuh"
#include "common/scan.cuh"

// Core's `Conversion`.
enum Conversion : u32 { BYTE, WORD, DOUBLE_WORD, WIDEN, NARROW };

struct Shipment {
    const void* from;
    void* to;
    u64 step, count, padded_count;
    u64 padding;  // the bits of the elements past `count`
    Conversion conversion;
    u32 unused;
};

template <class From, class To> DEVICE void convert(const Shipment& job, To padding) {
    for_each_index(job.padded_count, [&](u64 at) {
        ((To*)job.to)[at] = at < job.count ? (To)((const From*)job.from)[at * job.step] : padding;
    });
}

KERNEL(ship, THREADS, Shipment) {
    if (args.conversion == BYTE) convert<unsigned char>(args, (unsigned char)args.padding);
    if (args.conversion == WORD) convert<u32>(args, (u32)args.padding);
    if (args.conversion == DOUBLE_WORD) convert<u64>(args, args.padding);
    if (args.conversion == WIDEN) convert<u32>(args, args.padding);
    if (args.conversion == NARROW) convert<double>(args, float_of((u32)args.padding));
}

// A block's least coordinates, its greatest ones negated, and its first atom with an unusable one.
constexpr u32 FINDINGS = 7;

struct Gathering {
    ForeignVectors from;
    const u32* atoms;  // null for all, in order
    Vector* to;
    double* findings;  // on the host
    u64 count;
};

KERNEL(gather_positions, THREADS, Gathering) {
    SHARED double of_groups[THREADS / LANES][FINDINGS];
    const double INFINITE = float_of(0x7f800000);
    double found[FINDINGS] = {INFINITE, INFINITE, INFINITE, INFINITE, INFINITE, INFINITE, INFINITE};
    for_each_index(args.count, [&](u64 at) {
        Vector position = args.to[at] = args.from.get(args.atoms ? args.atoms[at] : (u32)at);
        double along[3] = {position.x, position.y, position.z};
        UNROLL
        for (u32 k = 0; k < 3; k++) {
            found[k] = fmin(found[k], along[k]), found[3 + k] = fmin(found[3 + k], -along[k]);
            if (!(fabs(along[k]) <= MAX_COORDINATE)) found[6] = fmin(found[6], (double)at);
        }
    });
    UNROLL
    for (u32 k = 0; k < FINDINGS; k++) {
        UNROLL
        for (u32 distance = 1; distance < LANES; distance *= 2)
            found[k] = fmin(found[k], group_shuffle_xor(found[k], distance));
        if (lane_index() == 0) of_groups[thread_index() / LANES][k] = found[k];
    }
    block_sync();
    if (thread_index() >= FINDINGS) return;
    double finding = INFINITE;
    for (u32 group = 0; group < THREADS / LANES; group++) finding = fmin(finding, of_groups[group][thread_index()]);
    args.findings[FINDINGS * block_index() + thread_index()] = finding;
}
