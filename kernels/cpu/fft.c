/* Fast Fourier transforms in f64. The forward one splits by frequency and the inverse undoes it stage by
 * stage, so neither sorts its numbers. Stages go two at a time, and the last few lie within a vector. */
#include <math.h>

#include "kernels/cpu/instances.h"

enum { RUN = LANES / 2 };

/* A block of so many runs stays in the nearest cache through all its stages. */
enum { CACHED_RUNS = 1024 / RUN };

typedef float run_floats __attribute__((vector_size(RUN * sizeof(float))));
typedef int64_t run_bits __attribute__((vector_size(sizeof(doubles))));

struct run {
    doubles real, imaginary;
};

ALWAYS_INLINE doubles doubles_load(const double *from) {
    doubles values;
    memcpy(&values, from, sizeof values);
    return values;
}

ALWAYS_INLINE struct run run_load(const double *signal, int64_t index) {
    return (struct run){doubles_load(signal + 2 * RUN * index), doubles_load(signal + 2 * RUN * index + RUN)};
}

ALWAYS_INLINE void run_store(double *signal, int64_t index, struct run run) {
    memcpy(signal + 2 * RUN * index, &run.real, sizeof run.real);
    memcpy(signal + 2 * RUN * index + RUN, &run.imaginary, sizeof run.imaginary);
}

ALWAYS_INLINE struct run plus(struct run a, struct run b) {
    return (struct run){a.real + b.real, a.imaginary + b.imaginary};
}

ALWAYS_INLINE struct run minus(struct run a, struct run b) {
    return (struct run){a.real - b.real, a.imaginary - b.imaginary};
}

ALWAYS_INLINE struct run times(struct run a, struct run b) {
    return (struct run){a.real * b.real - a.imaginary * b.imaginary,
                        a.imaginary * b.real + a.real * b.imaginary};
}

ALWAYS_INLINE struct run times_conjugate(struct run a, struct run b) {
    return (struct run){a.real * b.real + a.imaginary * b.imaginary,
                        a.imaginary * b.real - a.real * b.imaginary};
}

ALWAYS_INLINE void butterfly(struct run *a, struct run *b, struct run root, bool is_inverse) {
    const struct run first = *a, second = is_inverse ? times_conjugate(*b, root) : *b;
    *a = plus(first, second);
    *b = is_inverse ? minus(first, second) : times(minus(first, second), root);
}

/* The stage that pairs runs `half` apart. */
ALWAYS_INLINE void one_stage(const double *roots, double *block, int64_t half, bool is_inverse) {
    for (int64_t j = 0; j < half; j++) {
        struct run a = run_load(block, j), b = run_load(block, half + j);
        butterfly(&a, &b, run_load(roots, half + j), is_inverse);
        run_store(block, j, a);
        run_store(block, half + j, b);
    }
}

/* The stage within each vector that pairs lanes `half` apart. */
ALWAYS_INLINE struct run lane_stage(struct run run, int half, bool is_inverse) {
    static const double eighths[][2] = {{1, 0}, {M_SQRT1_2, -M_SQRT1_2}, {0, -1}, {-M_SQRT1_2, -M_SQRT1_2}};
    double signs[RUN], roots[2 * RUN];
    UNROLL for (int i = 0; i < RUN; i++) {
        const int eighth = i & half ? i % half * 4 / half : 0;
        signs[i] = i & half ? -1 : 1;
        roots[i] = eighths[eighth][0];
        roots[RUN + i] = eighths[eighth][1];
    }
    const doubles sign = doubles_load(signs);
    const struct run root = run_load(roots, 0);
    if (half > 1 && is_inverse) run = times_conjugate(run, root);
    run = (struct run){(doubles)vector_exchange((vector)run.real, 2 * half) + sign * run.real,
                       (doubles)vector_exchange((vector)run.imaginary, 2 * half) + sign * run.imaginary};
    return half > 1 && !is_inverse ? times(run, root) : run;
}

ALWAYS_INLINE void lane_stages(double *block, int64_t runs, bool is_inverse) {
    for (int64_t j = 0; j < runs; j++) {
        struct run run = run_load(block, j);
        UNROLL for (int half = 1; half < RUN; half *= 2) run =
            lane_stage(run, is_inverse ? half : RUN / 2 / half, is_inverse);
        run_store(block, j, run);
    }
}

/* The two stages of each part of `size` runs in a block. */
ALWAYS_INLINE void two_stages(const double *roots, double *block, int64_t runs, int64_t size,
                              bool is_inverse) {
    const int64_t quarter = size / 4;
    for (double *part = block; part < block + 2 * RUN * runs; part += 2 * RUN * size)
        for (int64_t j = 0; j < quarter; j++) {
            struct run v[4];
            UNROLL for (int i = 0; i < 4; i++) v[i] = run_load(part, i * quarter + j);
            UNROLL for (int stage = 0; stage < 2; stage++) {
                const bool is_wide = stage == is_inverse;
                UNROLL for (int i = 0; i < 2; i++)
                    butterfly(&v[is_wide ? i : 2 * i], &v[is_wide ? i + 2 : 2 * i + 1],
                              run_load(roots, (is_wide ? 2 + i : 1) * quarter + j), is_inverse);
            }
            UNROLL for (int i = 0; i < 4; i++) run_store(part, i * quarter + j, v[i]);
        }
}

/* The largest power of four that is no more than a power of two. */
ALWAYS_INLINE int64_t power_of_four(int64_t count) {
    return __builtin_ctzll((uint64_t)count) % 2 ? count / 2 : count;
}

/* Depth first: before each cached block come the stages of the larger parts that start with it. */
static void forward(struct fft fft, double *signal) {
    const int64_t runs = fft.length / RUN, largest = power_of_four(runs);
    const int64_t cached = power_of_four(largest < CACHED_RUNS ? largest : CACHED_RUNS);
    if (largest < runs) one_stage(fft.roots, signal, largest, false);
    for (int64_t first = 0; first < runs; first += cached) {
        double *block = signal + 2 * RUN * first;
        for (int64_t size = largest; size > 1; size /= 4)
            if (first % size == 0) two_stages(fft.roots, block, size > cached ? size : cached, size, false);
        lane_stages(block, cached, false);
    }
}

static void inverse(struct fft fft, double *signal) {
    const int64_t runs = fft.length / RUN, largest = power_of_four(runs);
    const int64_t cached = power_of_four(largest < CACHED_RUNS ? largest : CACHED_RUNS);
    for (int64_t end = cached; end <= runs; end += cached) {
        lane_stages(signal + 2 * RUN * (end - cached), cached, true);
        for (int64_t size = 4; size <= largest && end % size == 0; size *= 4) {
            const int64_t count = size > cached ? size : cached;
            two_stages(fft.roots, signal + 2 * RUN * (end - count), count, size, true);
        }
    }
    if (largest < runs) one_stage(fft.roots, signal, largest, true);
}

ALWAYS_INLINE doubles widened(const float *from) {
    run_floats floats;
    memcpy(&floats, from, sizeof floats);
    return __builtin_convertvector(floats, doubles);
}

ALWAYS_INLINE double lane_sum(doubles values) {
    double sum = 0;
    UNROLL for (int i = 0; i < RUN; i++) sum += values[i];
    return sum;
}

static void transform(struct fft fft, const float *const parts[2], double *spectrum, double squares[2]) {
    const float *real = parts[0], *imaginary = parts[1];
    struct run sums = {{0}, {0}};
    for (int64_t j = 0; j < fft.length / RUN; j++) {
        const struct run run = {widened(real + j * RUN),
                                imaginary ? widened(imaginary + j * RUN) : (doubles){0}};
        sums = plus(sums, (struct run){run.real * run.real, run.imaginary * run.imaginary});
        run_store(spectrum, j, run);
    }
    squares[0] = lane_sum(sums.real);
    squares[1] = lane_sum(sums.imaginary);
    forward(fft, spectrum);
}

static void correlate(const double *a, const double *b, double *sum, int64_t length, bool starts) {
    for (int64_t j = 0; j < length / RUN; j++) {
        const struct run product = times_conjugate(run_load(a, j), run_load(b, j));
        run_store(sum, j, starts ? product : plus(run_load(sum, j), product));
    }
}

ALWAYS_INLINE doubles doubles_abs(doubles values) { return (doubles)((run_bits)values & INT64_MAX); }

/* Adding the rounder leaves no fraction of a number under 2^51, and a larger one is hardly changed. */
ALWAYS_INLINE void settle(doubles values, struct fft_trust trust, float *to) {
    const double rounder = 0x1.8p52;
    const doubles whole = (values + rounder) - rounder;
    const run_bits is_near = doubles_abs(values - whole) <= trust.noise;
    const run_bits stands = doubles_abs(values) >= trust.least;
    const run_bits bits = (is_near & (run_bits)whole) | (~is_near & (run_bits)values) | ~stands;
    const run_floats floats = __builtin_convertvector((doubles)bits, run_floats);
    memcpy(to, &floats, sizeof floats);
}

static void invert(struct fft fft, double *spectrum, struct fft_trust trust, float *const parts[2]) {
    float *real = parts[0], *imaginary = parts[1];
    const double unit = 1 / (double)fft.length;
    inverse(fft, spectrum);
    for (int64_t j = 0; j < fft.length / RUN; j++) {
        const struct run run = run_load(spectrum, j);
        settle(run.real * unit, trust, real + j * RUN);
        if (imaginary) settle(run.imaginary * unit, trust, imaginary + j * RUN);
    }
}

static double dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int64_t count) {
    enum { SUMS = 4 };
    doubles sums[SUMS] = {{0}};
    int64_t i = 0;
    for (; a_step == 1 && b_step == 1 && i + SUMS * RUN <= count; i += SUMS * RUN) {
        UNROLL for (int s = 0; s < SUMS; s++) sums[s] += widened(a + i + s * RUN) * widened(b + i + s * RUN);
    }
    double sum = lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; i < count; i++) sum += (double)a[i * a_step] * b[i * b_step];
    return sum;
}

const struct fft_kernels KERNEL(fft) = {transform, correlate, invert, dot};
