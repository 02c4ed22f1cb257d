// What `exact` pair forces add to the formulas. Core's `nonbonded/exact.rs` has the same operations.
#pragma once

constexpr float FORCE_SCALE = 1 << FORCE_BITS;

DEVICE float inverse_root(float x) {
    float guess = float_of(0x5f0b3892u - (bits_of(x) >> 1));
    float rough = guess * fmaf(-(x * guess), guess, 1.8909901f);
    float e = fmaf(-(x * rough), rough, 1.0f);
    return fmaf(rough * e, fmaf(e, 0.375f, 0.5f), rough);
}

// A sum of `to_fixed` energies in two 32-bit parts, since many GPUs convert to 64 bits slowly.
//
// In the sum with COARSE, a float's last bit is 2⁻¹². What that leaves is exact, and FINE rounds it to 2⁻³².
struct EnergySum {
    static constexpr float COARSE = 3072.0f, FINE = 3.0f / 1024.0f;
    // No energy may be larger. Then 500 of them fit.
    static constexpr float LIMIT = 1000.0f;

    u32 coarse = 0, fine = 0;

    DEVICE void add(float energy) {
        float rounded = energy + COARSE;
        coarse += bits_of(rounded) - bits_of(COARSE);
        fine += bits_of(energy - (rounded - COARSE) + FINE) - bits_of(FINE);
    }

    DEVICE void merge(EnergySum other) { coarse += other.coarse, fine += other.fine; }

    DEVICE u64 fixed() const { return ((u64)(int)coarse << 20) + (u64)(int)fine; }
};
