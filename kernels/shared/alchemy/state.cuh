// The weights of the two partitions at one λ, as in core's `alchemy/schedule.rs`.
#pragma once

struct Weights {
    double electrostatic, lj, shift;
};

struct State {
    Weights partitions[2];
};
