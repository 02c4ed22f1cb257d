// AMD's instructions across a wave, so that the emulator's groups are the real ones of kernels/hip/groups.cuh.
//
// They see the whole wave. A group that strays into the other half gets whatever that last offered, even if it has left.

namespace emulator {

EMULATOR_INLINE u32 lane_in_wave() { return state.current->stop.thread & (state.job->lanes - 1); }

// Names the kernel's call that the next instructions belong to.
EMULATOR_INLINE void announce(Call call, u32 line) { state.current->stop.call = call, state.current->stop.line = line; }

EMULATOR_INLINE void offer(u64 value) { stop_at((Call)state.current->stop.call, state.current->stop.line, value); }

EMULATOR_INLINE u64 wave_ballot(bool vote) {
    offer(vote);
    return state.votes[state.current->stop.thread / state.job->lanes];
}

EMULATOR_INLINE int wave_permute(int address, int word) {
    offer((u32)word);
    return (int)state.exchanged[state.current->stop.thread - lane_in_wave() + (address / 4 & (state.job->lanes - 1))];
}

}  // namespace emulator

#define DEVICE EMULATOR_INLINE
#define __lane_id emulator::lane_in_wave
#define __ballot emulator::wave_ballot
#define __builtin_amdgcn_ds_bpermute emulator::wave_permute
#define __builtin_amdgcn_wave_barrier() emulator::offer(0)
#define __builtin_amdgcn_fence(order, scope)
