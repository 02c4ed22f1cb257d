// One operation to a kernel, so that its instructions can be told from the others'.

template <class T> struct Values {
    T* at;
};

#define PROBE(name, T, result) \
    KERNEL(name, 64, Values<T>) { \
        T* at = args.at + 4 * thread_index(); \
        [[maybe_unused]] T a = at[0], b = at[1], c = at[2]; \
        at[3] = result; \
    }

PROBE(unfused_f32, float, a * b + c)
PROBE(unfused_f64, double, a * b + c)
PROBE(fused_f32, float, fmaf(a, b, c))
PROBE(fused_f64, double, fma(a, b, c))
PROBE(divide_f32, float, a / b)
PROBE(divide_f64, double, a / b)
PROBE(invert_f32, float, 1.0f / a)
PROBE(root_f32, float, sqrtf(a))
PROBE(root_f64, double, sqrt(a))
PROBE(round_f32, u32, round_to_int(float_of(a)))
PROBE(round_f32_wide, i64, round_to_i64(float_of(a)))
PROBE(round_f64, i64, round_to_i64(__builtin_bit_cast(double, a)))
