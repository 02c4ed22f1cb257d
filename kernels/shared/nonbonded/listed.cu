// 1-4 pairs and the exclusion correction, a thread per pair.
#include "nonbonded/listed.cuh"

struct ListedArguments {
    Frame frame;
    Sums sums;
    ListedPairs listed;
};

template <bool TOTALS> DEVICE void compute_listed_pair(const ListedArguments& args) {
    const ListedPairs& listed = args.listed;
    u32 pair = block_index() * THREADS + thread_index();
    ListedTerm lj = {}, coulomb = {};
    double exclusion = 0.0;
    Vector d = {}, force = {};
    uint2 atoms = {NO_ATOM, NO_ATOM};
    if (pair < listed.pairs) {
        atoms = listed.atoms[pair];
        d = displacement_of(args.frame, atoms);
        double r2 = dot(d, d), charges = listed.charges[atoms.x] * listed.charges[atoms.y];
        if (pair < listed.one_four_pairs) {
            Vector parameters = listed.one_four[pair];
            lj = one_four_lj(parameters, r2), coulomb = one_four_coulomb(parameters, charges, r2);
        }
        ListedTerm smooth = smooth_coulomb(listed.alpha, r2);
        exclusion = -charges * smooth.energy;
        force = (lj.force_over_r + coulomb.force_over_r - charges * smooth.force_over_r) * d;
    }
    SHARED ForceExchange exchanges[THREADS / LANES];
    ForceExchange& exchange = exchanges[thread_index() / LANES];
    add_group_forces<true>(args.sums, exchange, atoms.x, force.x, force.y, force.z);
    add_group_forces<true>(args.sums, exchange, atoms.y, -force.x, -force.y, -force.z);
    if constexpr (TOTALS) {
        add_listed_totals(args.sums.ledger, d, force, lj.energy, coulomb.energy);
        u64 total = group_sum(checked_total(args.sums.ledger, exclusion));
        if (lane_index() == 0) add_fixed_total(args.sums.ledger, EXCLUSION, total);
    }
}

KERNEL(listed_forces, THREADS, ListedArguments) { compute_listed_pair<false>(args); }
KERNEL(listed_totals, THREADS, ListedArguments) { compute_listed_pair<true>(args); }
