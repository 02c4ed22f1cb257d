// From the charge density to the potential in five passes: z, y, then x there and back with the convolution between,
// then y and z again. The spectrum is [x][y][z] with z up to NZ/2, and the potential ends up in its place.
// Each pass serves all layers (see `layers.cuh`), with whole blocks for each.
// The CPU crate's `reference/solve.rs` has the same operations.
#include "pme/rows.cuh"

// Two real rows of a plane go through one complex transform.
constexpr u32 ROW_PAIRS = (NY + 1) / 2;

struct SolveArguments {
    const Geometry* geometry;
    Ledger* ledger;
    int* density;
    i64* wide_density;  // if not null, it takes the place of `density`
    Complex* spectrum;
    float* influence;  // laid out like the spectrum
    const Complex* twiddles[3];
    const double* deconvolution[3];
    u32* too_dense;   // on the host
    Tallies tallies;  // if there are any, each layer's totals go there and not to the ledger
    double alpha, coulomb_constant;
    float density_unit;  // e per unit of the density
    u32 padding;
};

// This block's share of a pass over so many lines.
template <u32 ALL, u32 PER_BLOCK> struct Share {
    static constexpr u32 BLOCKS = (ALL + PER_BLOCK - 1) / PER_BLOCK;

    DEVICE static u32 layer() { return IS_LAYERED ? block_index() / BLOCKS : 0; }
    DEVICE static u32 first_line() { return (block_index() - layer() * BLOCKS) * PER_BLOCK; }
    DEVICE static Complex* spectrum(const SolveArguments& args) {
        return args.spectrum + (u64)layer() * (NX * NY * HALF_Z);
    }
};

using ShareX = Share<NY * HALF_Z, LINES_X>;
using ShareY = Share<NX * HALF_Z, LINES_Y>;
using ShareZ = Share<NX * ROW_PAIRS, LINES_Z>;

KERNEL(fill_influence, FILL_THREADS, SolveArguments) {
    u32 at = block_index() * FILL_THREADS + thread_index();
    if (at >= NX * NY * HALF_Z) return;
    Wave wave = {*args.geometry, args.alpha, at / (NY * HALF_Z), at / HALF_Z % NY, at % HALF_Z};
    args.influence[at] = wave.influence(args.coulomb_constant, args.deconvolution);
}

// The rows that a line of a z pass carries.
struct RowPair {
    u32 first;
    bool exists, has_second;
};

DEVICE RowPair row_pair(u32 line) {
    u32 pair = ShareZ::first_line() + line, y = pair % ROW_PAIRS * 2;
    bool exists = pair < NX * ROW_PAIRS;
    return {pair / ROW_PAIRS * NY + y, exists, exists && y + 1 < NY};
}

// Calls visit(rows, line, point) with neighbouring threads on neighbouring points, as global memory wants it.
template <u32 POINTS, class Visit> DEVICE void along_rows(Visit visit) {
    UNROLL
    for (u32 base = 0; base < LINES_Z * POINTS; base += THREADS_Z) {
        u32 at = base + thread_index();
        if (at < LINES_Z * POINTS) visit(row_pair(at / POINTS), at / POINTS, at % POINTS);
    }
}

// The same for visit(line, point, first, second), with the values of two rows of `source`. It loads them all before the
// first visit, so that they wait for memory together.
template <u32 POINTS, class Value, class Visit> DEVICE void load_rows(const Value* source, Visit visit) {
    constexpr u32 ROUNDS = (LINES_Z * POINTS + THREADS_Z - 1) / THREADS_Z;
    Value values[ROUNDS][2];
    UNROLL
    for (u32 round = 0; round < ROUNDS; round++) {
        u32 at = round * THREADS_Z + thread_index();
        RowPair rows = row_pair(at / POINTS);
        const Value* point = source + (rows.first * POINTS + at % POINTS);
        values[round][0] = at < LINES_Z * POINTS && rows.exists ? point[0] : Value{};
        values[round][1] = at < LINES_Z * POINTS && rows.has_second ? point[POINTS] : Value{};
    }
    UNROLL
    for (u32 round = 0; round < ROUNDS; round++) {
        u32 at = round * THREADS_Z + thread_index();
        if (at < LINES_Z * POINTS) visit(at / POINTS, at % POINTS, values[round][0], values[round][1]);
    }
}

// Moves the density into buffer 1, and leaves zeros. Returns whether any value is suspect.
template <class Integer> DEVICE bool take_density(const SolveArguments& args, Integer* density, LinesZ& lines) {
    bool suspect = false;
    density += (u64)ShareZ::layer() * (NX * NY * NZ);
    load_rows<NZ>(density, [&](u32 line, u32 z, Integer first, Integer second) {
        suspect |= greatest(first, second) > (int)SUSPECT_DENSITY || least(first, second) < -(int)SUSPECT_DENSITY;
        // The half belongs to the separation of the two rows after the transform.
        lines.at(1, line, z) = 0.5f * args.density_unit * Complex{(float)first, (float)second};
    });
    along_rows<NZ>([&](RowPair rows, u32, u32 z) {
        if (rows.exists) density[rows.first * NZ + z] = 0;
        if (rows.has_second) density[(rows.first + 1) * NZ + z] = 0;
    });
    return suspect;
}

KERNEL(transform_z_forward, THREADS_Z, SolveArguments) {
    SHARED LinesZ lines;
    if (args.wide_density) take_density(args, args.wide_density, lines);
    else if (take_density(args, args.density, lines)) raise_alarm(args.too_dense, args.ledger);
    u32 result = transform_loaded(lines, args.twiddles[2]);
    Complex* spectrum = ShareZ::spectrum(args);
    along_rows<HALF_Z>([&](RowPair rows, u32 line, u32 z) {
        if (rows.exists) spectrum[rows.first * HALF_Z + z] = row_spectrum(lines, result, line, z, false);
        if (rows.has_second) spectrum[(rows.first + 1) * HALF_Z + z] = row_spectrum(lines, result, line, z, true);
    });
}

KERNEL(transform_y, THREADS_Y, SolveArguments) {
    SHARED LinesY lines;
    u32 line = ShareY::first_line() + thread_index() % LINES_Y;
    bool exists = line < NX * HALF_Z;
    Complex* points = ShareY::spectrum(args) + (exists ? line / HALF_Z * (NY * HALF_Z) + line % HALF_Z : 0);
    lines.transform<0>(
        args.twiddles[1], [=](u32, u32 y) { return exists ? points[y * HALF_Z] : Complex{}; },
        [=](u32, u32 y, Complex value) {
            if (exists) points[y * HALF_Z] = value;
        });
}

template <bool TOTALS> DEVICE void convolve_lines(const SolveArguments& args) {
    SHARED LinesX lines;
    constexpr u32 PLANE = NY * HALF_Z, MIDDLE = LinesX::last_buffer(0);
    u32 line = ShareX::first_line() + thread_index() % LINES_X;
    bool exists = line < PLANE;
    Complex* points = ShareX::spectrum(args) + (exists ? line : 0);
    const float* influence = args.influence + (exists ? line : 0);

    // The totals need the values before the influence, so then it is applied in a pass of its own.
    lines.transform<0>(
        args.twiddles[0], [=](u32, u32 x) { return exists ? points[x * PLANE] : Complex{}; },
        [&](u32 own_line, u32 x, Complex value) {
            lines.at(MIDDLE, own_line, x) = TOTALS ? value : conjugate(load_constant(influence + x * PLANE) * value);
        });
    block_sync();
    if constexpr (TOTALS) {
        u64 totals[8] = {};
        NO_UNROLL
        for (u32 x = thread_index() / LINES_X; exists && x < NX; x += THREADS_X / LINES_X) {
            Complex& value = lines.at(MIDDLE, thread_index() % LINES_X, x);
            float factor = load_constant(influence + x * PLANE);
            add_wave({*args.geometry, args.alpha, x, line / HALF_Z, line % HALF_Z}, factor, value, args.ledger, totals);
            value = conjugate(factor * value);
        }
        deliver_totals(totals, args.ledger, args.tallies, ShareX::layer());
        block_sync();
    }
    lines.transform<1 - MIDDLE>(args.twiddles[0], LinesX::Reader{&lines, MIDDLE}, [=](u32, u32 x, Complex value) {
        if (exists) points[x * PLANE] = value;
    });
}

KERNEL(convolve_x, THREADS_X, SolveArguments) { convolve_lines<false>(args); }
KERNEL(convolve_x_totals, THREADS_X, SolveArguments) { convolve_lines<true>(args); }

KERNEL(transform_z_backward, THREADS_Z, SolveArguments) {
    SHARED LinesZ lines;
    load_rows<HALF_Z>(ShareZ::spectrum(args), [&](u32 line, u32 z, Complex first, Complex second) {
        load_spectra(lines, line, z, first, second);
    });
    u32 result = transform_loaded(lines, args.twiddles[2]);
    along_rows<NZ>([&](RowPair rows, u32 line, u32 z) {
        float* potential = (float*)(ShareZ::spectrum(args) + rows.first * HALF_Z) + z;
        if (rows.exists) potential[0] = lines.at(result, line, z).re;
        if (rows.has_second) potential[2 * HALF_Z] = lines.at(result, line, z).im;
    });
}
