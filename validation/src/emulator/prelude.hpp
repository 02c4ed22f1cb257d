// The names of kernels/cuda/prelude.cuh, for the host. It follows fibers.hpp, wave.hpp and, in the namespace `amd`,
// kernels/hip/groups.cuh.
//
// It offers nothing beyond that contract, so a kernel that leans on more of CUDA fails to compile here.

#undef DEVICE
#undef __lane_id
#undef __ballot
#undef __builtin_amdgcn_ds_bpermute
#undef __builtin_amdgcn_wave_barrier
#undef __builtin_amdgcn_fence

#define EMULATOR_KERNEL(name, threads, Arguments)                                                    \
    static void name##_body(const Arguments& args);                                                  \
    static void name##_entry(const void* args) { name##_body(*(const Arguments*)args); }             \
    EMULATOR_EXPORT emulator::Declaration emulated_##name() {                                        \
        static_assert((threads) > 0 && (threads) % 32 == 0 && (threads) <= 1024, "bad block size"); \
        static_assert(sizeof(Arguments) <= 4096 && alignof(Arguments) <= 16, "bad arguments");       \
        return {name##_entry, (threads), sizeof(Arguments)};                                         \
    }                                                                                                \
    static void name##_body([[maybe_unused]] const Arguments& args)
#define KERNEL(name, threads, Arguments) EMULATOR_KERNEL(name, threads, Arguments)
#define BUDGETED_KERNEL(name, threads, resident, Arguments) KERNEL(name, threads, Arguments)
#define DEVICE inline
#define SHARED static
#define CONSTANT const
#define UNROLL
#define NO_UNROLL

#define EMULATOR_VECTORS(name, T)          \
    struct alignas(8) name##2 { T x, y; }; \
    struct alignas(16) name##4 { T x, y, z, w; };
EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, u32)
EMULATOR_VECTORS(float, float)

// In a namespace, so that they hide no function of the C library. As in CUDA, the plain names also take floats.
namespace emulator_math {
#define EMULATOR_MATH(T, suffix, builtin)                                                       \
    EMULATOR_INLINE T fma##suffix(T a, T b, T c) { return __builtin_fma##builtin(a, b, c); }    \
    EMULATOR_INLINE T fabs##suffix(T x) { return __builtin_fabs##builtin(x); }                  \
    EMULATOR_INLINE T sqrt##suffix(T x) { return __builtin_sqrt##builtin(x); }                  \
    EMULATOR_INLINE T floor##suffix(T x) { return __builtin_floor##builtin(x); }                \
    EMULATOR_INLINE T fmin##suffix(T a, T b) { return b != b ? a : a < b ? a : b; }             \
    EMULATOR_INLINE T fmax##suffix(T a, T b) { return b != b ? a : a > b ? a : b; }
EMULATOR_MATH(float, f, f)
EMULATOR_MATH(float, , f)
EMULATOR_MATH(double, , )
EMULATOR_INLINE float rint(float x) { return __builtin_rintf(x); }
EMULATOR_INLINE double rint(double x) { return __builtin_rint(x); }
}  // namespace emulator_math
using namespace emulator_math;

EMULATOR_INLINE u32 thread_index() { return emulator::state.current->stop.thread; }
EMULATOR_INLINE u32 block_index() { return emulator::state.block; }
EMULATOR_INLINE u32 block_count() { return emulator::state.blocks; }

// The caller's line tells two calls of one function apart.
#define EMULATOR_LINE u32 line = __builtin_LINE()

EMULATOR_INLINE void block_sync(EMULATOR_LINE) { emulator::stop_at(emulator::BLOCK_SYNC, line); }
EMULATOR_INLINE void group_sync(EMULATOR_LINE) { emulator::announce(emulator::GROUP_SYNC, line), amd::group_sync(); }

EMULATOR_INLINE u32 group_ballot(bool vote, EMULATOR_LINE) {
    return emulator::announce(emulator::BALLOT, line), amd::group_ballot(vote);
}

namespace emulator {
template <class T> constexpr bool is_atomic = false;
template <> constexpr bool is_atomic<int> = true;
template <> constexpr bool is_atomic<u32> = true;
template <> constexpr bool is_atomic<u64> = true;

template <class T> EMULATOR_INLINE T replace(T* target, T value, u32 line) {
    static_assert(is_atomic<T>, "atomics take int, u32 or u64");
    T old = *target;
    *target = value;
    if (old == value) note_poll(target, line);
    return old;
}
}  // namespace emulator

template <class T> EMULATOR_INLINE T group_shuffle(T value, u32 lane, EMULATOR_LINE) {
    static_assert(!__is_class(T), "groups exchange only numbers");
    return emulator::announce(emulator::SHUFFLE, line), amd::group_shuffle(value, lane);
}
template <class T> EMULATOR_INLINE T group_shuffle_xor(T value, u32 mask, EMULATOR_LINE) {
    static_assert(!__is_class(T), "groups exchange only numbers");
    return emulator::announce(emulator::SHUFFLE_XOR, line), amd::group_shuffle_xor(value, mask);
}

template <class T> EMULATOR_INLINE T atomic_add(T* target, T value, EMULATOR_LINE) {
    return emulator::replace(target, (T)((u64)*target + (u64)value), line);
}
template <class T> EMULATOR_INLINE T atomic_max(T* target, T value, EMULATOR_LINE) {
    return emulator::replace(target, *target > value ? *target : value, line);
}
template <class T> EMULATOR_INLINE T atomic_exchange(T* target, T value, EMULATOR_LINE) {
    return emulator::replace(target, value, line);
}
template <class T> EMULATOR_INLINE T atomic_or(T* target, T value, EMULATOR_LINE) {
    return emulator::replace(target, *target | value, line);
}

template <class T> EMULATOR_INLINE T load_constant(const T* source) { return *source; }
EMULATOR_INLINE void forget_loads() { asm volatile("" ::: "memory"); }
EMULATOR_INLINE void settle(float&) {}
template <class T> EMULATOR_INLINE T opaque(T value) { return value; }

EMULATOR_INLINE u32 count_bits(u32 bits) { return __builtin_popcount(bits); }
EMULATOR_INLINE u32 lowest_bit(u32 bits) { return __builtin_ctz(bits); }
EMULATOR_INLINE u32 highest_bit(u32 bits) { return 31 - __builtin_clz(bits); }
EMULATOR_INLINE float clamp_to_unit(float value) { return fminf(fmaxf(value, 0.0f), 1.0f); }
EMULATOR_INLINE u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }
EMULATOR_INLINE float float_of(u32 bits) { return __builtin_bit_cast(float, bits); }
EMULATOR_INLINE int round_to_int(float value) { return (int)__builtin_llrintf(value); }
EMULATOR_INLINE i64 round_to_i64(float value) { return __builtin_llrintf(value); }
EMULATOR_INLINE i64 round_to_i64(double value) { return __builtin_llrint(value); }

// The hardware flushes subnormal arguments to zero.
EMULATOR_INLINE float approximate_inverse_root(float x) { return 1.0f / sqrtf(fabsf(x) < 0x1p-126f ? 0.0f : x); }
EMULATOR_INLINE float approximate_power_of_two(float x) { return x < -126.0f ? 0.0f : __builtin_exp2f(x); }

#line 1 "kernel"
