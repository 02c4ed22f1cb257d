// A Stockham FFT of several lines at once, in a block's shared memory.
//
// The factors and the order of operations depend on the length alone, and the twiddles come from the host, so every
// device gives the same bits. There is only the forward direction: transforming the conjugate gives the inverse's.
#pragma once

struct alignas(8) Complex {
    float re, im;
};

DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
DEVICE Complex operator*(float factor, Complex a) { return {factor * a.re, factor * a.im}; }
DEVICE Complex operator*(Complex a, Complex b) {
    return {fmaf(a.re, b.re, -(a.im * b.im)), fmaf(a.re, b.im, a.im * b.re)};
}
DEVICE Complex conjugate(Complex a) { return {a.re, -a.im}; }
DEVICE Complex times_minus_i(Complex a) { return {a.im, -a.re}; }
DEVICE Complex add_scaled(Complex sum, float factor, Complex a) {
    return {fmaf(factor, a.re, sum.re), fmaf(factor, a.im, sum.im)};
}

// The cosine and the sine of 2π·step/radix, for the odd primes.
DEVICE constexpr Complex unit_root(u32 radix, u32 step) {
    u32 folded = 2 * step > radix ? radix - step : step;
    Complex root = radix == 3    ? Complex{-0.5f, 0.866025403784438647f}
                   : radix == 5  ? (folded == 1 ? Complex{0.309016994374947424f, 0.951056516295153572f}
                                                : Complex{-0.809016994374947424f, 0.587785252292473129f})
                   : folded == 1 ? Complex{0.623489801858733531f, 0.781831482468029809f}
                   : folded == 2 ? Complex{-0.222520933956314404f, 0.974927912181823607f}
                                 : Complex{-0.900968867902419126f, 0.433883739117558120f};
    return {root.re, folded == step ? root.im : -root.im};
}

// The discrete Fourier transform of RADIX values, in place.
template <u32 RADIX> DEVICE void butterfly(Complex (&v)[RADIX]) {
    constexpr u32 HALF = RADIX / 2;
    if constexpr (RADIX % 2 == 0) {
        Complex even[HALF], odd[HALF];
        UNROLL
        for (u32 k = 0; k < HALF; k++) even[k] = v[2 * k], odd[k] = v[2 * k + 1];
        butterfly(even);
        butterfly(odd);
        UNROLL
        for (u32 k = 0; k < HALF; k++) {
            u32 eighths = k * 8 / RADIX;
            Complex turned = eighths >= 2 ? times_minus_i(odd[k]) : odd[k];
            if (eighths % 2) turned = 0.707106781186547524f * (turned + times_minus_i(turned));
            v[k] = even[k] + turned;
            v[k + HALF] = even[k] - turned;
        }
    } else if constexpr (RADIX > 1) {
        Complex first = v[0], sums[HALF], differences[HALF];
        UNROLL
        for (u32 k = 0; k < HALF; k++) {
            sums[k] = v[k + 1] + v[RADIX - 1 - k];
            differences[k] = v[k + 1] - v[RADIX - 1 - k];
            v[0] = v[0] + sums[k];
        }
        UNROLL
        for (u32 m = 1; m <= HALF; m++) {
            Complex cosines = add_scaled(first, unit_root(RADIX, m).re, sums[0]);
            Complex sines = unit_root(RADIX, m).im * differences[0];
            UNROLL
            for (u32 k = 1; k < HALF; k++) {
                Complex root = unit_root(RADIX, m * (k + 1) % RADIX);
                cosines = add_scaled(cosines, root.re, sums[k]);
                sines = add_scaled(sines, root.im, differences[k]);
            }
            v[m] = cosines + times_minus_i(sines);
            v[RADIX - m] = cosines - times_minus_i(sines);
        }
    }
}

// LINES lines of LENGTH points, worked on by THREADS threads. Neighbouring threads take neighbouring lines.
template <u32 LENGTH_, u32 LINES_, u32 THREADS_> struct Lines {
    static constexpr u32 LENGTH = LENGTH_, LINES = LINES_, THREADS = THREADS_;
    // The padding lets neighbouring threads also walk along one line without bank conflicts.
    static constexpr u32 PITCH = LINES | 1;

    Complex buffers[2][LENGTH * PITCH];

    DEVICE Complex& at(u32 buffer, u32 line, u32 point) { return buffers[buffer][point * PITCH + line]; }

    // Transforms load(line, point) into store(line, point, value). Stages in between alternate between the buffers,
    // starting with BUFFER; so `load` may read the other one, and `store` may write `last_buffer(BUFFER)`.
    template <u32 BUFFER, u32 DONE = 1, class Load, class Store>
    DEVICE void transform(const Complex* twiddles, Load load, Store store) {
        constexpr u32 RADIX = radix_for(LENGTH / DONE);
        if constexpr (DONE * RADIX == LENGTH) {
            stage<RADIX, DONE>(twiddles, load, store);
        } else {
            stage<RADIX, DONE>(twiddles, load, Writer{this, BUFFER});
            block_sync();
            transform<1 - BUFFER, DONE * RADIX>(twiddles, Reader{this, BUFFER}, store);
        }
    }

    struct Reader {
        Lines* lines;
        u32 buffer;
        DEVICE Complex operator()(u32 line, u32 point) const { return lines->at(buffer, line, point); }
    };

    struct Writer {
        Lines* lines;
        u32 buffer;
        DEVICE void operator()(u32 line, u32 point, Complex value) const { lines->at(buffer, line, point) = value; }
    };

    DEVICE static constexpr u32 radix_for(u32 rest) {
        return rest % 8 == 0 ? 8 : rest % 7 == 0 ? 7 : rest % 5 == 0 ? 5 : rest % 4 == 0 ? 4 : rest % 3 == 0 ? 3 : 2;
    }

    DEVICE static constexpr u32 last_buffer(u32 buffer) {
        for (u32 rest = LENGTH; rest != radix_for(rest); rest /= radix_for(rest)) buffer = 1 - buffer;
        return buffer;
    }

    // Merges RADIX transforms of DONE points each.
    template <u32 RADIX, u32 DONE, class Load, class Store>
    DEVICE static void stage(const Complex* twiddles, Load load, Store store) {
        constexpr u32 APART = LENGTH / RADIX;
        u32 line = thread_index() % LINES;
        for (u32 j = thread_index() / LINES; j < APART; j += THREADS / LINES) {
            u32 k = j % DONE;
            Complex v[RADIX];
            UNROLL
            for (u32 r = 0; r < RADIX; r++) {
                v[r] = load(line, j + r * APART);
                if (DONE > 1 && r > 0) {
                    float2 twiddle = load_constant((const float2*)twiddles + k * r * (APART / DONE));
                    v[r] = v[r] * Complex{twiddle.x, twiddle.y};
                }
            }
            butterfly(v);
            UNROLL
            for (u32 r = 0; r < RADIX; r++) store(line, (j - k) * RADIX + k + r * DONE, v[r]);
        }
    }
};
