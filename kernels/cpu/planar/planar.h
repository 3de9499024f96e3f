/* The kernels whose vectors run along the pixels, and their contracts. They come in f32 and in f64, and every
 * `void` pointer is to the one of those that they compute in. Offsets and steps count elements. */
#ifndef CONVOY_KERNELS_CPU_PLANAR_PLANAR_H
#define CONVOY_KERNELS_CPU_PLANAR_PLANAR_H

#include <convoy.h>
#include <stdbool.h>

struct readahead;

/* Pixels that are neighbours both in x and in y. */
struct pixel_run {
    ptrdiff_t y;
    int32_t x, count;
};

/* What both products go over. Step s of the filter meets pixel i of a run at x[offsets[s] + run.x + i], and
 * row r of y has that pixel at r * y_step + run.y + i. The filter has the step at r * w_step + s. */
struct planes {
    const void *x;
    const int32_t *offsets;
    const struct pixel_run *runs;
    int64_t rows, steps, run_count;
    ptrdiff_t y_step, w_step;
};

/* y = activation((sum over steps of x * w) * scale + bias + addend). A run is one vector at most, and a whole
 * vector of x is read for it. */
struct planar_product {
    struct planes planes;
    const void *w;
    void *y;
    const void *scale, *bias; /* one for each row, or null */
    const void *addend;       /* null, or at the same offsets as y, and perhaps y itself */
    enum convoy_activation activation;
    double slope;
    bool ends_exactly;           /* only the last run is short, and nothing is read past its end */
    struct readahead *readahead; /* optional */
};

struct planar_kernels {
    int lanes;
    int rows, gradient_rows; /* of the tiles: row counts that are multiples of these run best */
    void (*product)(const struct planar_product *product);

    /* w += sum over pixels of x * y. Runs have any length. Each lane keeps one running sum for the call. */
    void (*gradient)(const struct planes *planes, const void *y, double *w);

    /* Of contiguous values, in a few running sums for each lane. */
    double (*total)(const void *values, int64_t count);
};

#endif
