// What the transforms of a whole grid and of a pencil share: real rows in complex lines, and the waves' totals.
#pragma once
#include "common/tally.cuh"
#include "pme/fft.cuh"
#include "pme/waves.cuh"

constexpr u32 HALF_Z = NZ / 2 + 1;

using LinesX = Lines<NX, LINES_X, THREADS_X>;
using LinesY = Lines<NY, LINES_Y, THREADS_Y>;
using LinesZ = Lines<NZ, LINES_Z, THREADS_Z>;

// Transforms buffer 1, and returns the buffer of the result.
template <class Lines> DEVICE u32 transform_loaded(Lines& lines, const Complex* twiddles) {
    constexpr u32 RESULT = Lines::last_buffer(0);
    block_sync();
    lines.template transform<0>(twiddles, typename Lines::Reader{&lines, 1}, typename Lines::Writer{&lines, RESULT});
    block_sync();
    return RESULT;
}

// Twice the spectrum of the first or the second of the two real rows that a transformed line carries.
DEVICE Complex row_spectrum(LinesZ& lines, u32 buffer, u32 line, u32 z, bool is_second) {
    Complex both = lines.at(buffer, line, z), mirrored = conjugate(lines.at(buffer, line, z ? NZ - z : 0));
    return is_second ? times_minus_i(both - mirrored) : both + mirrored;
}

// Puts one wave of two real rows, and its opposite, into a line of buffer 1.
DEVICE void load_spectra(LinesZ& lines, u32 line, u32 z, Complex first, Complex second) {
    if (z == 0 || 2 * z == NZ) {
        // These waves are their own opposites. An imaginary part would leak into the other row.
        lines.at(1, line, z) = {first.re, second.re};
    } else {
        lines.at(1, line, z) = first - times_minus_i(second);
        lines.at(1, line, NZ - z) = conjugate(first) - times_minus_i(conjugate(second));
    }
}

// Adds a wave's virial and energy, from its value before the influence is applied.
DEVICE void add_wave(const Wave& wave, float influence, Complex value, Ledger* ledger, u64 (&totals)[8]) {
    if (influence == 0.0f) return;
    float terms[8];
    wave.totals(influence, value.re, value.im, terms);
    UNROLL
    for (u32 k = 0; k < 7; k++) totals[k] += checked_total(ledger, terms[k]);
}

// Adds a group's totals to the tallies of their layer if there are any, and otherwise to the ledger.
DEVICE void deliver_totals(u64 (&totals)[8], Ledger* ledger, const Tallies& tallies, u32 layer) {
    u64 total = group_sum_eight(totals);
    if (u32 lane = lane_index(); lane < 7) {
        if (IS_LAYERED && tallies.count) tally_units(tallies, 7 * layer + lane, total);
        else add_fixed_total(ledger, total_word(lane, RECIPROCAL), total);
    }
}
