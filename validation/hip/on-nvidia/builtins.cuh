// What kernels/hip uses of AMD's compiler, for NVRTC. It goes before that prelude, which then runs on waves of 32 lanes.

#define flatten
#define __lane_id() (threadIdx.x % 32)
#define __ballot(vote) ((unsigned long long)__ballot_sync(~0u, vote))
#define __builtin_amdgcn_ds_bpermute(address, word) __shfl_sync(~0u, word, (address) / 4)
#define __builtin_amdgcn_wave_barrier() __syncwarp()
// The barrier orders memory by itself.
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_kernarg_segment_ptr() (&parameter)
#define VECTOR_REGISTER "+f"

__device__ inline float __builtin_amdgcn_rsqf(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline float __builtin_amdgcn_exp2f(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
