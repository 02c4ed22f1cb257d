// The influence function, and each wave's energy and virial. Core's `pme/waves.rs` has the same operations.
#pragma once
#include "common/frame.cuh"
#include "common/sums.cuh"

constexpr double PI = 3.14159265358979323846;

// exp(-x) for x >= 0. The vendors' exponentials differ in their last bits.
DEVICE double decay(double x) {
    double small = x * (-1.0 / 256.0), value = 1.0;
    UNROLL
    for (int n = 12; n > 0; n--) value = 1.0 + small * (1.0 / n) * value;
    UNROLL
    for (int n = 0; n < 8; n++) value *= value;
    return x < 128.0 ? value : 0.0;
}

// An index of the stored half of the spectrum.
struct Wave {
    const Geometry& geometry;
    double alpha;
    u32 x, y, z;

    // In 1/Å. An index of half its size is as much the wave with the opposite sign along that axis: the mirrored one.
    DEVICE Vector vector(bool mirrored) const {
        auto number = [=](u32 m, u32 size) { return 2 * m < size + mirrored ? (double)m : (double)m - size; };
        return combine({number(x, NX), number(y, NY), number(z, NZ)}, geometry.grid_reciprocal);
    }

    DEVICE bool has_mirror() const { return 2 * x == NX || 2 * y == NY || 2 * z == NZ; }
    DEVICE double screened(Vector m) const { return decay(PI * PI / (alpha * alpha) * dot(m, m)) / dot(m, m); }

    DEVICE float influence(double coulomb_constant, const double* const (&deconvolution)[3]) const {
        double mean = screened(vector(false));
        if (has_mirror()) mean = 0.5 * (mean + screened(vector(true)));
        double splines = deconvolution[0][x] * deconvolution[1][y] * deconvolution[2][z];
        double value = coulomb_constant / (PI * geometry.volume) * splines * mean;
        return (x | y | z) == 0 || value < LEAST_INFLUENCE ? 0.0f : (float)value;
    }

    // Sets the virial and, after it, the energy, from the spectrum's value before the influence is applied.
    DEVICE void totals(float influence, float re, float im, float (&values)[8]) const {
        float share = z == 0 || 2 * z == NZ ? 0.5f : 1.0f, energy = share * influence * fmaf(re, re, im * im);
        UNROLL
        for (u32 k = 0; k < 8; k++) values[k] = k < 3 || k == 6 ? energy : 0.0f;
        Vector m = vector(false);
        if (has_mirror()) {
            Vector mirror = vector(true);
            double own = screened(m), other = screened(mirror);
            add_strain(values, mirror, energy * (float)(other / (own + other)));
            energy *= (float)(own / (own + other));
        }
        add_strain(values, m, energy);
    }

    DEVICE void add_strain(float (&values)[8], Vector m, float energy) const {
        float mx = (float)m.x, my = (float)m.y, mz = (float)m.z, pi_over_alpha = (float)(PI / alpha);
        float weight = -2.0f * energy * fmaf(pi_over_alpha, pi_over_alpha, 1.0f / squared_distance(mx, my, mz));
        add_outer_product(values, weight, mx, my, mz);
    }
};
