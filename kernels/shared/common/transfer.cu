// Moves arrays between a caller's memory and a plan's, on the device.
#include "common/foreign.cuh"
#include "common/group.cuh"
#include "common/indices.cuh"
#include "common/least.cuh"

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

// A launch costs the host more than a small list costs the device, so one takes several arrays.
struct Cargo {
    Shipment shipments[SHIPMENTS];
};

KERNEL(ship, THREADS, Cargo) {
    UNROLL
    for (u32 k = 0; k < SHIPMENTS; k++) {
        const Shipment job = args.shipments[k];
        if (job.conversion == BYTE) convert<unsigned char>(job, (unsigned char)job.padding);
        if (job.conversion == WORD) convert<u32>(job, (u32)job.padding);
        if (job.conversion == DOUBLE_WORD) convert<u64>(job, job.padding);
        if (job.conversion == WIDEN) convert<u32>(job, job.padding);
        if (job.conversion == NARROW) convert<double>(job, float_of((u32)job.padding));
    }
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
    report_least(found, args.findings);
}

// What one group has found of the charges.
struct ChargeFindings {
    // Core's `ChargeSum`: Σq and Σq² in units of 2⁻⁷⁰, each term cut towards zero and split into words of 30 bits.
    u64 words[2][3];
    double largest, first_unusable, unusable;
};

// A charge is the first component of its vector.
struct Charging {
    ForeignVectors from;
    void* to;  // the findings on the host, or else an array of the plan's
    double factor;
    u32 count, is_f64;
};

DEVICE void add_words(u64 (&words)[3], double value) {
    double rest = value * 0x1p10;
    UNROLL
    for (u32 k = 0; k < 3; k++) {
        i64 whole = (i64)rest;
        words[k] += whole, rest = (rest - (double)whole) * 0x1p30;
    }
}

KERNEL(survey_charges, THREADS, Charging) {
    ChargeFindings found = {{{0, 0, 0}, {0, 0, 0}}, 0.0, float_of(0x7f800000), 0.0};
    for_each_index(args.count, [&](u64 atom) {
        double charge = args.from.get((u32)atom, 0);
        if (fabs(charge) <= MAX_CHARGE) {
            add_words(found.words[0], charge), add_words(found.words[1], charge * charge);
            found.largest = fmax(found.largest, fabs(charge));
        } else {
            found.first_unusable = fmin(found.first_unusable, (double)atom);
        }
    });
    UNROLL
    for (u32 k = 0; k < 6; k++) found.words[k / 3][k % 3] = group_sum(found.words[k / 3][k % 3]);
    UNROLL
    for (u32 distance = 1; distance < LANES; distance *= 2) {
        found.largest = fmax(found.largest, group_shuffle_xor(found.largest, distance));
        found.first_unusable = fmin(found.first_unusable, group_shuffle_xor(found.first_unusable, distance));
    }
    if (lane_index() != 0) return;
    if (found.first_unusable < args.count) found.unusable = args.from.get((u32)found.first_unusable, 0);
    ((ChargeFindings*)args.to)[(block_index() * THREADS + thread_index()) / LANES] = found;
}

KERNEL(copy_charges, THREADS, Charging) {
    for_each_index(args.count, [&](u64 atom) {
        double charge = args.from.get((u32)atom, 0) * args.factor;
        if (args.is_f64) ((double*)args.to)[atom] = charge;
        if (!args.is_f64) ((float*)args.to)[atom] = (float)charge;
    });
}
