// Everything vendor-specific that the shared kernels use, for HIP. kernels/cuda/prelude.cuh states the contract, and
// groups.cuh, which follows this file, has the functions of groups.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef __int128 i128;

// The body reads its arguments where the launch put them. From a parameter, the compiler would load them all at the
// start, and spill scalar registers.
#define KERNEL(name, threads, Arguments) \
    DEVICE void name##_body(const Arguments& args); \
    extern "C" __global__ void __launch_bounds__(threads) name(const Arguments parameter) { \
        name##_body(*(const Arguments*)__builtin_amdgcn_kernarg_segment_ptr()); \
    } \
    DEVICE void name##_body(const Arguments& args)
// The budgets count NVIDIA's registers. Left alone, AMD's compiler gives up resident waves before it spills.
#define BUDGETED_KERNEL(name, threads, resident, Arguments) KERNEL(name, threads, Arguments)
// `flatten` inlines lambdas too. A call would put what they capture in scratch memory.
#define DEVICE __device__ __forceinline__ __attribute__((flatten))
#define SHARED __shared__
#define CONSTANT __constant__ const
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 block_index() { return blockIdx.x; }
DEVICE u32 block_count() { return gridDim.x; }

DEVICE void block_sync() { __syncthreads(); }

template <class T> DEVICE T atomic_add(T* target, T value) { return atomicAdd(target, value); }
template <class T> DEVICE T atomic_max(T* target, T value) { return atomicMax(target, value); }
template <class T> DEVICE T atomic_exchange(T* target, T value) { return atomicExch(target, value); }
template <class T> DEVICE T atomic_or(T* target, T value) { return atomicOr(target, value); }

template <class T> DEVICE T load_constant(const T* source) { return *source; }
DEVICE void forget_loads() { asm volatile("" ::: "memory"); }
// HIP on NVIDIA has another letter for it.
#ifndef VECTOR_REGISTER
#define VECTOR_REGISTER "+v"
#endif
DEVICE void settle(float& value) { asm volatile("" : VECTOR_REGISTER(value)::"memory"); }
template <class T> DEVICE T opaque(T value) { return value; }

DEVICE u32 count_bits(u32 bits) { return __popc(bits); }
DEVICE u32 lowest_bit(u32 bits) { return __ffs(bits) - 1; }
DEVICE u32 highest_bit(u32 bits) { return 31 - __clz(bits); }
DEVICE float clamp_to_unit(float value) { return fminf(fmaxf(value, 0.0f), 1.0f); }
DEVICE u32 bits_of(float value) { return __float_as_uint(value); }
DEVICE float float_of(u32 bits) { return __uint_as_float(bits); }
DEVICE int round_to_int(float value) { return __float2int_rn(value); }
DEVICE i64 round_to_i64(float value) { return __float2ll_rn(value); }
DEVICE i64 round_to_i64(double value) { return __double2ll_rn(value); }

// One instruction, good to 1 ulp. It takes a subnormal for zero, as NVIDIA's does.
DEVICE float approximate_inverse_root(float x) { return __builtin_amdgcn_rsqf(x); }
DEVICE float approximate_power_of_two(float x) { return __builtin_amdgcn_exp2f(x); }
