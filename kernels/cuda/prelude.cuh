// Everything vendor-specific that the shared kernels use, for CUDA.
//
// Another vendor's prelude defines the same names. Beside them, kernels rely only on C++17, on the vector types int2,
// uint2, float2, int4, uint4 and float4, and on these functions of C: fmaf, fabsf, fminf, fmaxf, sqrtf, floorf, fma,
// fabs, fmin, fmax, sqrt, floor and rint. The compiler must not fuse a multiplication and an addition on its own.
//
// A *group* is 32 consecutive threads of a block, whatever the hardware's width. All its lanes make the same group
// calls in the same order, and leave the kernel together if any such call follows.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef __int128 i128;

// Starts a kernel of `threads` threads per block. Its body sees its only parameter as `args`.
#define KERNEL(name, threads, Arguments) \
    extern "C" __global__ void __launch_bounds__(threads) name(const __grid_constant__ Arguments args)
// The same, with a hint to use as many registers as leave room for `resident` threads on a multiprocessor.
#define BUDGETED_KERNEL(name, threads, resident, Arguments) \
    extern "C" __global__ void __launch_bounds__(threads, (resident) / threads) \
        name(const __grid_constant__ Arguments args)
// For a long kernel that fits 64 registers only where the compiler can keep its groups converged.
#define TIGHT_BUDGET (__CUDA_ARCH__ >= 900 ? 1024 : 896)
#define DEVICE __device__ __forceinline__
// Declares a block's array of plain data, which starts undefined.
#define SHARED __shared__
// Declares a table at file scope, with a constant initialiser.
#define CONSTANT __constant__ const
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 block_index() { return blockIdx.x; }
DEVICE u32 block_count() { return gridDim.x; }

// Barriers, which also order memory accesses. Every thread of the block, or of the group, must reach them.
DEVICE void block_sync() { __syncthreads(); }
DEVICE void group_sync() { __syncwarp(); }

// Exchanges between the lanes of a group, for values of 4 or 8 bytes. They do not order memory accesses.
DEVICE u32 group_ballot(bool vote) { return __ballot_sync(~0u, vote); }
template <class T> DEVICE T group_shuffle(T value, u32 lane) { return __shfl_sync(~0u, value, lane & 31); }
template <class T> DEVICE T group_shuffle_xor(T value, u32 mask) { return __shfl_xor_sync(~0u, value, mask); }

// Integer atomics on global or shared memory, for int, u32 and u64. They wrap, and return the old value.
template <class T> DEVICE T atomic_add(T* target, T value) { return atomicAdd(target, value); }
template <class T> DEVICE T atomic_max(T* target, T value) { return atomicMax(target, value); }
template <class T> DEVICE T atomic_exchange(T* target, T value) { return atomicExch(target, value); }
template <class T> DEVICE T atomic_or(T* target, T value) { return atomicOr(target, value); }

// Reads global memory that nothing writes during this kernel.
template <class T> DEVICE T load_constant(const T* source) { return __ldg(source); }
// Keeps the compiler from carrying values that it read from memory across this point in registers.
DEVICE void forget_loads() { asm volatile("" ::: "memory"); }
// Marks a step of a long unrolled loop, for a compiler that would start all steps at once and spill. NVRTC does not.
DEVICE void settle(float&) {}
// Returns its argument, but hides how that was made. NVRTC would fold an index's mask into slower 64-bit arithmetic.
DEVICE u32 opaque(u32 value) {
    asm("" : "+r"(value));
    return value;
}
template <class T> DEVICE T* opaque(T* address) {
    asm("" : "+l"(address));
    return address;
}

DEVICE u32 count_bits(u32 bits) { return __popc(bits); }
// The index of the lowest or the highest set bit; there must be one.
DEVICE u32 lowest_bit(u32 bits) { return __ffs(bits) - 1; }
DEVICE u32 highest_bit(u32 bits) { return 31 - __clz(bits); }
// Clamps a number to the range from 0 to 1.
DEVICE float clamp_to_unit(float value) { return __saturatef(value); }
DEVICE u32 bits_of(float value) { return __float_as_uint(value); }
DEVICE float float_of(u32 bits) { return __uint_as_float(bits); }
// Round to nearest, ties to even. NaN and values out of range give an unspecified result, and do not trap.
DEVICE int round_to_int(float value) { return __float2int_rn(value); }
DEVICE i64 round_to_i64(float value) { return __float2ll_rn(value); }
DEVICE i64 round_to_i64(double value) { return __double2ll_rn(value); }

// 1/sqrt(x) to about 2 ulp; infinite for zero.
DEVICE float approximate_inverse_root(float x) {
    float y;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// 2ˣ to about 2 ulp; zero where it would be subnormal.
DEVICE float approximate_power_of_two(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}
