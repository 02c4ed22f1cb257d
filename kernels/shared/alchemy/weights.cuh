// What the kernels of a transformation share. Core's `alchemy` has the same rules, and the places of the tallies.
#pragma once
#include "alchemy/state.cuh"
#include "common/tally.cuh"

// They lie in memory and not in the kernels' arguments, so that not every λ needs a graph of its own.
struct Path {
    const State* own;
    const State* foreign;
    Tallies tallies;
    double soft_core;
    u32 foreign_states;  // as many as are wanted
    u32 decouple;
};

// The first of a state's two tallies. That of the λ in hand comes before the foreign ones.
DEVICE u32 lj_place(u32 state) { return LJ_PLACE + 2 * state; }

template <class Real> DEVICE Real weighted(Real weight, Real value) { return weight == 0 ? 0 : weight * value; }

// Adds the units of one place, or of the next for the vanishing partition, over a group.
template <class Real> DEVICE void tally_by_partition(const Path& path, u32 place, u32 partition, Real value) {
    u64 units = small_units(path.tallies, place + partition, value);
    u64 both = group_sum(units), vanishing = group_sum(partition ? units : 0);
    if (lane_index() < 2) tally_units(path.tallies, place + lane_index(), lane_index() ? vanishing : both - vanishing);
}
