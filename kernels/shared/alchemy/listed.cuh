// The scaled 1-4 pairs and exclusions, a thread per pair, in f64. Core's `alchemy/listed.rs` has the same operations.
#pragma once
#include "alchemy/weights.cuh"
#include "nonbonded/listed.cuh"

struct PerturbedListedArguments {
    Frame frame;
    Sums sums;
    ListedPairs listed;
    const u32* types;  // by atom, with its label
    Path path;
    u32 has_totals, padding;
};

DEVICE ListedTerm bare_one_four(Vector parameters, double r2, const Weights& weights) {
    return parameters.y == 0.0 && parameters.z == 0.0 ? ListedTerm{} : one_four_lj(parameters, r2 + weights.shift);
}

KERNEL(perturbed_listed, THREADS, PerturbedListedArguments) {
    const Path& path = args.path;
    u32 pair = block_index() * THREADS + thread_index(), partition = 0;
    Vector parameters = {}, d = {}, force = {};
    double r2 = 0.0, lj_slope = 0.0, one_four = 0.0, exclusion = 0.0;
    if (pair < args.listed.pairs) {
        uint2 atoms = args.listed.atoms[pair];
        partition = label_of(args.types[atoms.x] | args.types[atoms.y]) - 1;
        if (pair < args.listed.one_four_pairs) parameters = args.listed.one_four[pair];
        d = displacement_of(args.frame, atoms), r2 = dot(d, d);
        Weights weights = path.own->partitions[partition];
        double product = args.listed.charges[atoms.x] * args.listed.charges[atoms.y];
        ListedTerm lj = bare_one_four(parameters, r2, weights), smooth = smooth_coulomb(args.listed.alpha, r2);
        ListedTerm coulomb = parameters.x * product == 0.0 ? ListedTerm{} : one_four_coulomb(parameters, product, r2);
        force = (weighted(weights.lj, lj.force_over_r) +
                 weighted(weights.electrostatic, coulomb.force_over_r - product * smooth.force_over_r)) *
                d;
        lj_slope = lj.energy + 0.5 * path.soft_core * weights.lj * lj.force_over_r;
        one_four = coulomb.energy, exclusion = -product * smooth.energy;
        add_force(args.sums, atoms.x, force.x, force.y, force.z);
        add_force(args.sums, atoms.y, -force.x, -force.y, -force.z);
    }
    if (!args.has_totals) return;
    add_listed_totals(args.sums.ledger, d, force, 0.0, 0.0);
    tally_by_partition(path, COULOMB_ONE_FOUR_PLACE, partition, one_four);
    tally_by_partition(path, EXCLUSION_PLACE, partition, exclusion);
    tally_by_partition(path, LJ_SLOPE_PLACE, partition, lj_slope);
    if (pair - lane_index() >= args.listed.one_four_pairs) return;
    // Eight states share their shuffles, and wait for their divisions together.
    for (u32 first = 0; first <= path.foreign_states; first += 8) {
        u64 units[8];
        UNROLL
        for (u32 k = 0; k < 8; k++) {
            units[k] = 0;
            if (first + k > path.foreign_states) continue;
            const Weights& weights = (first + k ? path.foreign + (first + k - 1) : path.own)->partitions[partition];
            double energy = weighted(weights.lj, bare_one_four(parameters, r2, weights).energy);
            units[k] = small_units(path.tallies, lj_place(first + k) + 1, energy);
        }
        u64 sum = group_sum_eight(units);
        if (lane_index() < 8) tally_units(path.tallies, lj_place(first + lane_index()) + 1, sum);
    }
}
