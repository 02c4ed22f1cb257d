// Vectors in the caller's own memory. Core's `DeviceVectors` describes them.
#pragma once
#include "common/frame.cuh"

struct ForeignVectors {
    void* first;
    u64 atom_stride, axis_stride;
    u32 is_f64;
    u32 padding;

    DEVICE double get(u32 atom, u32 axis) const {
        u64 at = atom * atom_stride + axis * axis_stride;
        return is_f64 ? ((const double*)first)[at] : ((const float*)first)[at];
    }

    DEVICE Vector get(u32 atom) const { return {get(atom, 0), get(atom, 1), get(atom, 2)}; }

    DEVICE void set(u32 atom, u32 axis, double value) const {
        u64 at = atom * atom_stride + axis * axis_stride;
        if (is_f64) ((double*)first)[at] = value;
        if (!is_f64) ((float*)first)[at] = (float)value;
    }
};
