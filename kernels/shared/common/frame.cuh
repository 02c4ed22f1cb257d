// Positions, periodic images and the integer lattice. The functions repeat those of core's `lattice.rs` bit for bit.
#pragma once

struct Vector {
    double x, y, z;
};

struct Matrix {
    Vector rows[3];
};

DEVICE Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
DEVICE Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE Vector operator*(double factor, Vector v) { return {factor * v.x, factor * v.y, factor * v.z}; }
DEVICE double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEVICE Vector floor_each(Vector v) { return {floor(v.x), floor(v.y), floor(v.z)}; }
DEVICE Vector round_each(Vector v) { return {rint(v.x), rint(v.y), rint(v.z)}; }
DEVICE Vector project(const Matrix& m, Vector v) { return {dot(m.rows[0], v), dot(m.rows[1], v), dot(m.rows[2], v)}; }
DEVICE Vector combine(Vector w, const Matrix& m) { return w.x * m.rows[0] + w.y * m.rows[1] + w.z * m.rows[2]; }

// What a frame's cell implies. In an open system the matrices are zero, which makes wrapping do nothing.
struct Geometry {
    int4 shift_steps[SHIFTS];  // each shift's translation in lattice steps, modulo 2³²
    Matrix cell, reciprocal;   // of the reduced cell
    Matrix snapped;            // the reduced cell's vectors on the lattice
    Matrix grid_reciprocal;    // of the caller's cell, which the PME grid follows
    double unique_below;       // below this squared length, a displacement is its own nearest image
    double volume;
};

struct Frame {
    const Vector* positions;
    const Geometry* geometry;
};

// An atom's Lennard-Jones type shares a word with its label: its partition, or its source in a breakdown.
DEVICE u32 type_of(u32 word) { return word & ((1u << TYPE_BITS) - 1); }
DEVICE u32 label_of(u32 word) { return word >> TYPE_BITS; }

DEVICE Vector shift_multiples(u32 shift) { return {shift / 9 - 1.0, shift / 3 % 3 - 1.0, shift % 3 - 1.0}; }

DEVICE Vector wrap_and_snap(const Geometry& geometry, Vector position) {
    Vector wrapped = position - combine(floor_each(project(geometry.reciprocal, position)), geometry.cell);
    return STEP * round_each(STEPS_PER_ANGSTROM * wrapped);
}

DEVICE Vector follow(const Geometry& geometry, Vector snapped, Vector reference) {
    return snapped - combine(round_each(project(geometry.reciprocal, snapped - reference)), geometry.snapped);
}

DEVICE Vector nearest_image(const Geometry& geometry, Vector displacement) {
    if (dot(displacement, displacement) < geometry.unique_below) return displacement;
    double leading = displacement.x != 0.0 ? displacement.x : displacement.y != 0.0 ? displacement.y : displacement.z;
    double sign = leading < 0.0 ? -1.0 : 1.0;
    Vector start = sign * displacement;
    Vector nearest = start - combine(round_each(project(geometry.reciprocal, start)), geometry.cell);
    for (bool improved = dot(nearest, nearest) >= geometry.unique_below; improved;) {
        improved = false;
        NO_UNROLL
        for (u32 shift = 0; shift < SHIFTS; shift++) {
            Vector candidate = nearest - combine(shift_multiples(shift), geometry.cell);
            if (dot(candidate, candidate) < dot(nearest, nearest)) {
                nearest = candidate;
                improved = true;
            }
        }
    }
    return sign * nearest;
}

// A snapped coordinate in steps, modulo 2³². Differences of these are right up to 4,096 Å.
DEVICE int steps_of(double snapped) { return (int)(u32)round_to_i64(snapped * STEPS_PER_ANGSTROM); }

// `coordinate + shift - origin`, all in steps.
DEVICE int steps_between(int coordinate, int shift, int origin) { return (u32)coordinate + (u32)shift - (u32)origin; }
DEVICE float length_of(int steps) { return (float)steps * (float)STEP; }
DEVICE float offset_of(int coordinate, int shift, int origin) {
    return length_of(steps_between(coordinate, shift, origin));
}

DEVICE float squared_distance(float x, float y, float z) { return fmaf(z, z, fmaf(y, y, x * x)); }
