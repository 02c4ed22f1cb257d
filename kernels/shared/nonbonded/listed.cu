// 1-4 pairs and the exclusion correction, a thread per pair, in f64. Core's `nonbonded/listed.rs` has the same
// operations.
#include "common/frame.cuh"
#include "common/sums.cuh"

struct ListedArguments {
    Frame frame;
    Sums sums;
    const uint2* atoms;
    const Vector* one_four;  // the Coulomb scale, a and b of the first pairs
    const double* charges;   // times the root of the Coulomb constant
    double alpha;
    u32 pairs, one_four_pairs;
};

struct ListedTerm {
    double force_over_r, energy;
};

constexpr u32 MOST_TERMS = 80;

struct Series {
    double coefficients[MOST_TERMS];

    constexpr Series() : coefficients{1.0} {
        double factorial = 1.0;
        for (u32 n = 1; n < MOST_TERMS; n++) {
            factorial *= -(double)n;
            coefficients[n] = 1.0 / (factorial * (2 * n + 1));
        }
    }
};

CONSTANT Series SERIES = Series();

DEVICE ListedTerm smooth_coulomb(double alpha, double r2) {
    double x2 = alpha * alpha * r2;
    if (x2 > 20.0) {
        double inv_r = 1.0 / sqrt(r2);
        return {inv_r * inv_r * inv_r, inv_r};
    }
    double value = 0.0, slope = 0.0;
    for (u32 n = x2 < 0.5 ? 11 : x2 < 3.0 ? 22 : MOST_TERMS; n > 0; n--) {
        slope = slope * x2 + value;
        value = value * x2 + SERIES.coefficients[n - 1];
    }
    double height = 1.12837916709551257390 * alpha;
    return {-2.0 * alpha * alpha * height * slope, height * value};
}

DEVICE void one_four(Vector parameters, double charges, double r2, ListedTerm& lj, ListedTerm& coulomb) {
    double inv_r2 = 1.0 / r2, inv_r6 = inv_r2 * inv_r2 * inv_r2, a = parameters.y, b = parameters.z;
    double energy = parameters.x * charges * sqrt(inv_r2);
    lj = {(12.0 * a * inv_r6 - 6.0 * b) * inv_r6 * inv_r2, (a * inv_r6 - b) * inv_r6};
    coulomb = {energy * inv_r2, energy};
}

template <bool TOTALS> DEVICE void compute_listed_pair(const ListedArguments& args) {
    u32 pair = block_index() * THREADS + thread_index();
    ListedTerm lj = {}, coulomb = {};
    double exclusion = 0.0;
    Vector d = {}, force = {};
    if (pair < args.pairs) {
        uint2 atoms = args.atoms[pair];
        d = nearest_image(*args.frame.geometry, args.frame.positions[atoms.x] - args.frame.positions[atoms.y]);
        double r2 = dot(d, d), charges = args.charges[atoms.x] * args.charges[atoms.y];
        if (pair < args.one_four_pairs) one_four(args.one_four[pair], charges, r2, lj, coulomb);
        ListedTerm smooth = smooth_coulomb(args.alpha, r2);
        exclusion = -charges * smooth.energy;
        force = (lj.force_over_r + coulomb.force_over_r - charges * smooth.force_over_r) * d;
        add_force(args.sums, atoms.x, force.x, force.y, force.z);
        add_force(args.sums, atoms.y, -force.x, -force.y, -force.z);
    }
    if constexpr (TOTALS) {
        Ledger* ledger = args.sums.ledger;
        auto fixed = [=](double value) { return checked_total(ledger, value); };
        u64 totals[8] = {fixed(d.x * force.x), fixed(d.y * force.y), fixed(d.z * force.z), fixed(d.x * force.y),
                         fixed(d.x * force.z), fixed(d.y * force.z), fixed(lj.energy),     fixed(coulomb.energy)};
        u64 total = group_sum_eight(totals), exclusion_total = group_sum(fixed(exclusion));
        u32 lane = lane_index();
        if (lane <= 8) add_fixed_total(ledger, total_word(lane, LJ_ONE_FOUR), lane < 8 ? total : exclusion_total);
    }
}

KERNEL(listed_forces, THREADS, ListedArguments) { compute_listed_pair<false>(args); }
KERNEL(listed_totals, THREADS, ListedArguments) { compute_listed_pair<true>(args); }
