// Atoms as Gaussians on a grid. With EXACT, the functions repeat those of core's `surface/gaussians.rs` bit for bit.
#pragma once
#include "surface/slab.cuh"

constexpr float UNIT = 0x1p-20f;
constexpr float ROUNDER = 8.0f;
// This far from its atom, a term is well under half a unit.
constexpr float VANISHING_WIDTHS = 5.41f;
// The terms that one chain of FMAs from ROUNDER can take.
constexpr u32 CHAIN = 8;

// Lengths are in spacings.
struct alignas(16) Placed {
    float4 rough;  // the centre, and the reach: all that a search needs
    float4 fine;   // what rounding took from the centre, and the falloff
};

DEVICE Placed place(Vector position, float width, float cutoff, const Grid& grid, double inverse_spacing) {
    Vector centre = inverse_spacing * (position - grid.origin);
    float4 rough = {(float)centre.x, (float)centre.y, (float)centre.z, cutoff * width};
    float falloff = fmaxf(-0.5f * 1.44269504f / (width * width), -1e30f);
    return {rough, {(float)(centre.x - rough.x), (float)(centre.y - rough.y), (float)(centre.z - rough.z), falloff}};
}

DEVICE float power_of_two(float x) {
    if (!EXACT) return approximate_power_of_two(x);
    constexpr float TO_INTEGER = 3 << 22;
    float shifted = x + TO_INTEGER, fraction = x - (shifted - TO_INTEGER);
    float power = fmaf(0.0013264727f, fraction, 0.009671513f);
    power = fmaf(fmaf(fmaf(fmaf(power, fraction, 0.055507336f), fraction, 0.24022242f), fraction, 0.693147f), fraction,
                 1.0f);
    return float_of(bits_of(power) + (bits_of(shifted) << 23));
}

DEVICE float odd(float value) { return float_of((bits_of(value) - 1) | 1); }

// `is_odd` asks for the form that the factor along x takes in an exact term.
DEVICE float factor(float index, float centre, float residue, float reach, float falloff, bool is_odd) {
    float distance = (index - centre) - residue;
    float value = power_of_two(distance * distance * falloff);
    return fabsf(distance) < reach ? (is_odd ? odd(value) : value) : 0.0f;
}
