/* The CPU microkernels of one instruction set, and their contracts. Those of the GEMM are in gemm/family.h.
 *
 * Offsets and steps count elements. No kernel needs any alignment, or touches memory outside what its
 * arguments describe. */
#ifndef CONVOY_KERNELS_CPU_KERNELS_H
#define CONVOY_KERNELS_CPU_KERNELS_H

#include <convoy.h>
#include <stdbool.h>

#include "kernels/cpu/fft.h"
#include "kernels/cpu/graph/graph.h"
#include "kernels/cpu/guard/guard.h"
#include "kernels/cpu/guard/sparse.h"
#include "kernels/cpu/planar/planar.h"

enum { LINE_FLOATS = 16 }; /* of the cache */

/* What happens to a sum before it is stored: activation(sum * scale + bias + addend). Any part may be null.
 */
struct epilogue {
    const float *scale, *bias; /* one for each column or channel of the call */
    const float *addend;       /* at the same offsets as the call's results, and perhaps they themselves */
    enum convoy_activation activation;
    float slope;
};

/* The epilogue alone, in place. Row r of `values` starts at offsets[r], or at r * step if there are none. */
struct finish {
    float *values;
    const ptrdiff_t *offsets;
    int64_t rows, columns;
    ptrdiff_t step;
    bool starts_from_zero; /* in place of the old values */
    struct epilogue epilogue;
};

/* One term of a sum over taps. */
struct tap {
    ptrdiff_t x; /* added to the offset of a row of x */
    int64_t w;   /* the step of the packed filter that it starts at */
};

enum { MAX_SPANS = 48 };

/* Addresses to prefetch, a few with each step of the arithmetic. The kernel moves through them from call to
 * call. Without it, layers with few channels wait on memory for half their time. */
struct readahead {
    int next, count;
    float bytes_per_product;
    struct span {
        uintptr_t begin, end;
        uintptr_t length, pitch; /* it recurs, `length` long and `pitch` further on, `repeats` times */
        int64_t repeats;
    } spans[MAX_SPANS];
};

/* Part of one output row of a depthwise convolution. For each output o and channel c,
 *
 *     y[o * y_step + c] = sum over lines l and t < taps of
 *                         x[l.x + (first + o * stride + t) * x_step + c] * W(l.w + t, c)
 *
 * without the terms whose column is outside [0, width). W is in whole panels of one vector of channels.
 * `factors` is W and `out` is y. For the gradient `factors` is y, and each term is added to `out`, which is
 * W.
 *
 * x and y are both f32, f16 or bf16. Or, but for the gradient, x is bytes, each less by `x_zero`, whose sums
 * f32 must hold exactly; y is then i32 with no epilogue, or is what `requantize` makes of the sums. */
struct depthwise_row {
    const void *x, *factors;
    void *out;
    enum convoy_dtype type; /* of x */
    int32_t x_zero;
    const struct tap *lines;
    int64_t line_count, taps, stride; /* the stride is 1 or 2 */
    int64_t first, width, outputs, channels;
    ptrdiff_t x_step, y_step, panel_stride;
    struct readahead *readahead;         /* optional */
    struct epilogue epilogue;            /* without an addend */
    const void *residual;                /* optional, like y, and perhaps y itself */
    const struct requantize *requantize; /* optional, and plain; its `out` is not used */
};

/* to[k] = sum over r < rows of from[r * step + k]. `to` may be one of the rows. */
struct row_sum {
    const float *from;
    float *to;
    int64_t rows, columns;
    ptrdiff_t step;
    bool accumulate; /* adds the old `to` */
};

/* Rows of runs, each run `advance` further along its row than the last. For r < rows and i < count,
 *
 *     to[r * count + i] = sum over n < runs, and then over lines l, of
 *                         from[r * row_step + l + n * run_step + j]
 *
 * where j = first + i - n * advance, without the terms whose j is outside [0, length). It may read, and
 * ignores, up to a vector before and after each run. `length` fits in 30 bits. */
struct run_sum {
    const float *from;
    float *to;
    const ptrdiff_t *lines;
    int64_t line_count, rows, runs;
    ptrdiff_t row_step, run_step;
    int64_t length, advance, first, count;
};

/* The samples that a tile has along one axis. Sample i is `step` after sample i - 1, and exists if it is in
 * [begin, end): one that does not reads as zero, and is not written. A transform back needs `begin` to be 0.
 */
struct tile_axis {
    ptrdiff_t step;
    int64_t begin, end;
    int count; /* of a tile */
};

/* A Winograd transform between a row of tiles and their points, for `channels` contiguous floats of each.
 * Point (i, j) of tile t is at t * tile_step + (i * points along the width + j) * point_step. */
struct transform {
    const float *from;
    float *to;
    ptrdiff_t origin; /* the offset of sample (0, 0) of the first tile, whether or not it exists */
    struct tile_axis rows, columns;
    int64_t tiles, advance; /* each tile starts `advance` columns after the last */
    ptrdiff_t tile_step, point_step;
    int64_t channels;
    struct epilogue epilogue; /* of `output`; `filter_gradient` takes only the addend */
    struct tile_guard guard;  /* of those two, unless they are exact */
};

/* The transforms on a grid of points. Along an axis with n points, a tile of x has n samples, and a filter of
 * r taps, from 2 to n - 1, gives n + 1 - r outputs: y = output(input(x) * filter(w)). One point means no
 * transform. The last two are the adjoints of the two before: dw = filter_gradient(gradient_input(x) *
 * output_gradient(dy)).
 *
 * Those two operands have one more point after the others. Its product, summed over the tiles, is the
 * variance that the guard of `filter_gradient` takes. */
struct winograd_kernels {
    int points[2]; /* along the height and the width */
    void (*input)(const struct transform *transform);
    void (*filter)(const struct transform *transform);
    void (*output)(const struct transform *transform);
    void (*gradient_input)(const struct transform *transform);
    void (*output_gradient)(const struct transform *transform);
    void (*filter_gradient)(const struct transform *transform);
};

/* to[r * to_steps[0] + c * to_steps[1]] = from[r * from_steps[0] + c * from_steps[1]] - zero
 *
 * The types are the same; or f32, for which 0 may stand, and f16 or bf16; or bytes, and then f32, i16 or
 * bytes. In a copy for a child, the byte after a row of three may be written too. */
struct copy {
    const void *from;
    void *to;
    int64_t rows, columns;
    ptrdiff_t from_steps[2], to_steps[2];
    enum convoy_dtype from_type, to_type;
    int32_t zero; /* 0 unless `from` is bytes */
};

/* The epilogue of an integer problem. With s = sums[r][c] - w_zero[c] * windows[r][c] + integer_bias[c],
 *
 *     out[r][c] = round(activation(s * scale[c] + bias[c] + (residual[r][c] - zero))) + zero
 *
 * with ties to even, and saturated to its type; f32 is not rounded. Any part but the sums may be null, though
 * the windows and w_zero go together. */
struct requantize {
    int64_t rows, columns;
    const void *sums, *windows;
    ptrdiff_t sum_step, window_step;
    bool sums_are_floats;    /* and the windows; otherwise both are i32 */
    bool row_has_one_window; /* for all its columns */
    const void *w_zero;
    enum convoy_dtype w_type;
    const int32_t *integer_bias;
    struct epilogue epilogue; /* without an addend */
    bool stays_integer;   /* to i32, with no scale, f32 bias or activation but the ReLUs: nothing goes through
                             f32 */
    const void *residual; /* of out's type and step, and perhaps out itself */
    void *out;
    ptrdiff_t out_step;
    const ptrdiff_t *out_rows; /* where each row starts, in place of the step */
    enum convoy_dtype out_type;
    int32_t zero;
};

/* Whether its results are bytes, with no windows, residual or costly activation. */
static inline bool requantize_is_plain(const struct requantize *given) {
    return (given->out_type == CONVOY_I8 || given->out_type == CONVOY_U8) && !given->windows &&
           !given->residual && given->epilogue.activation <= CONVOY_RELU6;
}

enum { MAX_FAMILIES = 32 };

struct cpu_kernels {
    const char *name;
    int lanes; /* floats in a vector */

    const struct gemm_family
        *families[MAX_FAMILIES]; /* by their numbers in gemm/families.h, whether supported or not */

    void (*depthwise)(const struct depthwise_row *row);
    void (*depthwise_gradient)(const struct depthwise_row *row);

    void (*add_rows)(const struct row_sum *sum);
    void (*add_runs)(const struct run_sum *sum);

    const struct winograd_kernels *winograd; /* ends with zero points */

    /* The first three transforms, exact: x and the filter are in words of i16, and y and its addend in i32.
     * kernels/cpu/winograd/toom_cook_exact.h says how large they may be. */
    const struct winograd_kernels *exact_winograd;

    const struct planar_kernels *planar_f32, *planar_f64;

    const struct fft_kernels *fft;

    const struct guard_kernels *guard;
    const struct sparse_kernels *sparse;

    struct graph_kernels graph;

    void (*finish)(const struct finish *finish);

    void (*requantize)(const struct requantize *requantize);

    /* Fast if each side has a step of 1, or `from` has one of 0 or 2 where `to` has 1. With a step of 2 it
     * also reads what lies between the elements. */
    void (*copy)(const struct copy *copy);

    /* Runs `rounds` rounds of independent multiply-adds on registers, and returns how many floating-point
     * operations that was. For measuring the peak. */
    double (*peak)(int64_t rounds);
};

extern const struct cpu_kernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512, cpu_kernels_neon;

#endif
