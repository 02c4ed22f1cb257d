// Tabulated potentials. Core's `nonbonded/table.rs` has the same operations, and explains the rows.
#pragma once
#include "nonbonded/lj.cuh"

constexpr float TABLE_MARK = 0x1.fffffep127f;

DEVICE PairTerm tabulated(const float4* rows, float first, float r2, float inv_r) {
    constexpr float ROUNDER = 3 << 22;
    float4 header = load_constant(rows + (u32)first);
    float scale = header.x, t = fmaf(r2 * inv_r, scale, header.y);
    float interval = fminf(fmaxf(t + ROUNDER - ROUNDER, 0.0f), header.z), u = t - interval;
    float4 cubic = load_constant(rows + (u32)(first + 1.0f + interval));
    float fall = fmaf(fmaf(cubic.w * -3.0f, u, cubic.z * -2.0f), u, -cubic.y);
    return {r2 < header.w ? float_of(0x7f800000u) : fall * (scale * inv_r),
            fmaf(fmaf(fmaf(cubic.w, u, cubic.z), u, cubic.y), u, cubic.x)};
}
