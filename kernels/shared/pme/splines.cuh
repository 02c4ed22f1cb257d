// B-spline weights along one axis.
#pragma once

struct Spline {
    u32 first;  // the first grid point touched
    float weights[ORDER];
    float slopes[ORDER];  // the weights' derivatives by the grid coordinate
};

DEVICE u32 first_point(u32 fraction, u32 size) { return (u32)((u64)fraction * size >> 32); }

// `fraction` is the fractional coordinate in units of 2⁻³², so it cannot round to 1.
DEVICE Spline spline_at(u32 fraction, u32 size) {
    Spline spline;
    spline.first = first_point(fraction, size);
    float t = (float)(fraction * size) * (1.0f / 4294967296.0f);
    float* w = spline.weights;
    w[0] = 1.0f - t;
    w[1] = t;
    UNROLL
    for (int order = 3; order <= (int)ORDER; order++) {
        if (order == (int)ORDER) {
            UNROLL
            for (int k = 0; k < order; k++)
                spline.slopes[k] = (k > 0 ? w[k - 1] : 0.0f) - (k < order - 1 ? w[k] : 0.0f);
        }
        float share = 1.0f / (float)(order - 1);
        w[order - 1] = share * t * w[order - 2];
        UNROLL
        for (int k = order - 2; k > 0; k--) {
            w[k] = share * fmaf(t + (float)(order - 1 - k), w[k - 1], ((float)(k + 1) - t) * w[k]);
        }
        w[0] *= share * (1.0f - t);
    }
    return spline;
}

// Calls visit(step, weight, slope) for each point. A rare path is ROLLED, or it would take most of the registers and of
// the time to compile.
template <bool ROLLED, class Visit> DEVICE void for_each_step(Spline spline, Visit visit) {
    if constexpr (ROLLED) {
        NO_UNROLL
        for (u32 step = 0; step < ORDER; step++) {
            visit(step, spline.weights[0], spline.slopes[0]);
            // Indexing by the step would move the arrays out of registers.
            UNROLL
            for (u32 k = 1; k < ORDER; k++)
                spline.weights[k - 1] = spline.weights[k], spline.slopes[k - 1] = spline.slopes[k];
        }
    } else {
        UNROLL
        for (u32 step = 0; step < ORDER; step++) visit(step, spline.weights[step], spline.slopes[step]);
    }
}
