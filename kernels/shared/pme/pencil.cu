// The five passes of one pencil of a distributed grid, with the arithmetic of `solve.cu`. Core's `pme/parts.rs`
// explains the orders and the batches.
//
// The input and the output lie on the host, where they are sent from and received. So a block reads and writes in the
// order of those arrays, whatever that of its lines, and each transpose costs no pass of its own.
#include "pme/rows.cuh"

struct PassArguments {
    const Geometry* geometry;
    Ledger* ledger;
    const Complex* input;     // the density is i64
    Complex* output;          // the potential is float
    const uint2* batches[2];  // for each point of the input's and the output's lines: its batch's first, and its length
    float* influence;         // by the lines of the convolution, then by x
    const Complex* twiddles;
    const double* deconvolution[3];
    Tallies tallies;  // if there are any, each layer's totals go there and not to the ledger
    double alpha, coulomb_constant;
    u32 first[2], count[2];  // of the lines along a and b
    u32 layers, blocks_per_layer;
    u32 is_forward, has_totals;
    float density_unit;  // e per unit of the density
    u32 padding;
};

struct Line {
    u32 layer, a, b;
    bool exists;
};

DEVICE u32 own_layer(const PassArguments& args) { return IS_LAYERED ? block_index() / args.blocks_per_layer : 0; }

// The number within its layer of one of the block's lines.
DEVICE u32 line_number(const PassArguments& args, u32 per_block, u32 line) {
    return (block_index() - own_layer(args) * args.blocks_per_layer) * per_block + line;
}

// Lines follow each other as they do in the output.
DEVICE Line line_at(const PassArguments& args, u32 per_block, u32 line) {
    u32 number = line_number(args, per_block, line), run = args.count[args.is_forward ? 1 : 0];
    u32 near = number % run, far = number / run;
    bool exists = number < args.count[0] * args.count[1];
    return {own_layer(args), args.is_forward ? far : near, args.is_forward ? near : far, exists};
}

// One of the two rows of a line along z.
DEVICE Line row_at(const PassArguments& args, u32 line, u32 part) {
    u32 number = line_number(args, LINES_Z, line), pairs = (args.count[1] + 1) / 2;
    u32 a = number / pairs, b = number % pairs * 2 + part;
    return {own_layer(args), a, b, a < args.count[0] && b < args.count[1]};
}

DEVICE u64 line_index(const PassArguments& args, Line line) {
    return ((u64)line.layer * args.count[0] + line.a) * args.count[1] + line.b;
}

DEVICE u64 batch_offset(const PassArguments& args, uint2 batch) {
    return (u64)args.layers * (args.count[0] * args.count[1]) * batch.x;
}

DEVICE Complex read_point(const PassArguments& args, Line line, u32 c) {
    if (!line.exists) return {};
    uint2 batch = load_constant(args.batches[0] + c);
    return args.input[batch_offset(args, batch) + line_index(args, line) * batch.y + (c - batch.x)];
}

DEVICE void write_point(const PassArguments& args, Line line, u32 c, Complex value) {
    if (!line.exists) return;
    uint2 batch = load_constant(args.batches[1] + c);
    u32 along_a = args.count[0], along_b = args.count[1], within = c - batch.x;
    u32 at = args.is_forward ? (within * along_a + line.a) * along_b + line.b
                             : (line.b * batch.y + within) * along_a + line.a;
    args.output[batch_offset(args, batch) + (u64)line.layer * (along_a * along_b * batch.y) + at] = value;
}

// Calls visit(outer, inner) for all pairs, with neighbouring threads on neighbouring inner indices.
template <u32 OUTER, u32 INNER, u32 THREADS, class Visit> DEVICE void for_each_pair(Visit visit) {
    NO_UNROLL
    for (u32 at = thread_index(); at < OUTER * INNER; at += THREADS) visit(at / INNER, at % INNER);
}

template <class Lines> DEVICE void read_lines(const PassArguments& args, Lines& lines) {
    for_each_pair<Lines::LINES, Lines::LENGTH, Lines::THREADS>(
        [&](u32 line, u32 c) { lines.at(1, line, c) = read_point(args, line_at(args, Lines::LINES, line), c); });
}

template <class Lines> DEVICE void write_lines(const PassArguments& args, Lines& lines, u32 buffer) {
    u32 own = thread_index() % Lines::LINES;
    Line line = line_at(args, Lines::LINES, own);
    for_each_pair<Lines::LENGTH, Lines::LINES, Lines::THREADS>(
        [&](u32 c, u32) { write_point(args, line, c, lines.at(buffer, own, c)); });
}

KERNEL(pencil_z_forward, THREADS_Z, PassArguments) {
    SHARED LinesZ lines;
    for_each_pair<LINES_Z, NZ, THREADS_Z>([&](u32 line, u32 z) {
        auto density = [&](Line row) {
            return row.exists ? ((const i64*)args.input)[line_index(args, row) * NZ + z] : 0;
        };
        Complex both = {(float)density(row_at(args, line, 0)), (float)density(row_at(args, line, 1))};
        // The half belongs to the separation of the two rows after the transform.
        lines.at(1, line, z) = 0.5f * args.density_unit * both;
    });
    u32 result = transform_loaded(lines, args.twiddles);
    for_each_pair<HALF_Z, 2 * LINES_Z, THREADS_Z>([&](u32 z, u32 row) {
        write_point(args, row_at(args, row / 2, row % 2), z, row_spectrum(lines, result, row / 2, z, row % 2));
    });
}

KERNEL(pencil_y, THREADS_Y, PassArguments) {
    SHARED LinesY lines;
    read_lines(args, lines);
    write_lines(args, lines, transform_loaded(lines, args.twiddles));
}

DEVICE Wave wave_at(const PassArguments& args, u32 number, u32 x) {
    return {*args.geometry, args.alpha, x, args.first[0] + number % args.count[0],
            args.first[1] + number / args.count[0]};
}

KERNEL(pencil_influence, FILL_THREADS, PassArguments) {
    u32 at = block_index() * FILL_THREADS + thread_index();
    if (at >= args.count[0] * args.count[1] * NX) return;
    args.influence[at] = wave_at(args, at / NX, at % NX).influence(args.coulomb_constant, args.deconvolution);
}

KERNEL(pencil_convolve, THREADS_X, PassArguments) {
    SHARED LinesX lines;
    read_lines(args, lines);
    u32 middle = transform_loaded(lines, args.twiddles);
    u64 totals[8] = {};
    for_each_pair<LINES_X, NX, THREADS_X>([&](u32 line, u32 x) {
        u32 number = line_number(args, LINES_X, line);
        float factor = number < args.count[0] * args.count[1] ? load_constant(args.influence + number * NX + x) : 0.0f;
        Complex value = lines.at(middle, line, x);
        if (args.has_totals) add_wave(wave_at(args, number, x), factor, value, args.ledger, totals);
        lines.at(1, line, x) = conjugate(factor * value);
    });
    if (args.has_totals) deliver_totals(totals, args.ledger, args.tallies, own_layer(args));
    write_lines(args, lines, transform_loaded(lines, args.twiddles));
}

KERNEL(pencil_z_backward, THREADS_Z, PassArguments) {
    SHARED LinesZ lines;
    for_each_pair<LINES_Z, HALF_Z, THREADS_Z>([&](u32 line, u32 z) {
        Complex first = read_point(args, row_at(args, line, 0), z), second = read_point(args, row_at(args, line, 1), z);
        load_spectra(lines, line, z, first, second);
    });
    u32 result = transform_loaded(lines, args.twiddles);
    for_each_pair<2 * LINES_Z, NZ, THREADS_Z>([&](u32 place, u32 z) {
        Line row = row_at(args, place / 2, place % 2);
        Complex both = lines.at(result, place / 2, z);
        if (row.exists) ((float*)args.output)[line_index(args, row) * NZ + z] = place % 2 ? both.im : both.re;
    });
}
