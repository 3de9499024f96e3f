/* The kernels of a product in which one factor is mostly zeros, and their contracts. */
#ifndef CONVOY_KERNELS_CPU_GUARD_SPARSE_H
#define CONVOY_KERNELS_CPU_GUARD_SPARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tap;

enum { MAX_SPARSE_ROWS = 64, MAX_SPARSE_RUNS = 9 };

/* A factor that is not zero, and where in the stage its partners lie. */
struct sparse_term {
    int32_t offset;
    float factor;
};

/* Some channels of a rectangle of pixels. Pixel (i, j) is at from + i * steps[0] + j * steps[1], and its
 * place in the stage is likewise `at`, moved by `at_steps`. */
struct pixel_rectangle {
    const float *from;
    int64_t lines, pixels, channels;
    ptrdiff_t steps[2];
    ptrdiff_t at, at_steps[2];
};

/* For each row r, each run and each k below the kernels' width:
 *
 *     sums[r * sums_step + run.w + k] += sum over the row's terms of factor * stage[offset + run.x + k]
 *
 * The terms of row r are those from terms + r * terms_step up to ends[r]. */
struct sparse_product {
    const struct sparse_term *terms;
    struct sparse_term *const *ends;
    const float *stage;
    const struct tap *runs;
    float *sums;
    ptrdiff_t terms_step, sums_step;
    int rows, run_count;
};

/* Skipping a zero is right only if its partner is finite, so the first two return whether all they read is.
 */
struct sparse_kernels {
    int width; /* of a run, in floats */

    /* Each of up to MAX_SPARSE_ROWS channels is a row, and gets a term for each pixel where it is not zero.
     */
    bool (*list_terms)(const struct pixel_rectangle *rectangle, struct sparse_term **ends);

    /* Copies the pixels to their places, in whole vectors. */
    bool (*stage)(const struct pixel_rectangle *rectangle, float *stage);

    void (*multiply)(const struct sparse_product *product);
};

#endif
