/* The kernels of what stands between a graph's convolutions. Their arithmetic is in f32. Their tensors are in
 * f32, f16, bf16 or 8 bits, and may be in i32 if they are only read. */
#ifndef CONVOY_KERNELS_CPU_GRAPH_GRAPH_H
#define CONVOY_KERNELS_CPU_GRAPH_GRAPH_H

#include <convoy.h>
#include <stdbool.h>

/* Rows of contiguous columns. Without `values` it is absent. */
struct rows {
    void *values;
    enum convoy_dtype type;
    bool is_spread; /* a row has one value, for all its columns */
    ptrdiff_t step;
};

/* These continue enum convoy_activation. */
enum {
    FUNCTION_SIGMOID = 64,
    FUNCTION_TANH,
    FUNCTION_HARD_SIGMOID, /* of alpha * x + beta */
    FUNCTION_CLIP,         /* within alpha and beta */
    FUNCTION_INVERSE_ROOT  /* of x + alpha */
};

struct map_function {
    int kind;
    bool is_derivative; /* of an activation; where that is 0, so is its product with any gate */
    float alpha, beta;
    float unit; /* an 8-bit result is the number of these, rounded to even, plus `zero` */
    int32_t zero;
};

/* out = function((x - center) * scale + shift + (addend - offset) * weight) * gate, without the terms that
 * are absent. `out` may be the same as any of them. */
enum term {
    TERM_X,
    TERM_CENTER,
    TERM_SCALE,
    TERM_SHIFT,
    TERM_ADDEND,
    TERM_OFFSET,
    TERM_WEIGHT,
    TERM_GATE,
    MAP_TERMS
};

struct map {
    int64_t rows, columns;
    struct rows terms[MAP_TERMS], out;
    struct map_function function;
};

/* The taps of a window along one axis. */
struct window_taps {
    int64_t count;
    ptrdiff_t step;
    float weights[2]; /* under COMBINE_BLEND, which has at most two */
};

enum combination { COMBINE_MAX, COMBINE_MEAN, COMBINE_BLEND };

/* Each row of `out` combines the taps of the window that starts at that row of x. A maximum keeps NaN. */
struct pooling {
    int64_t rows, columns;
    struct rows x, out;
    struct window_taps taps[3]; /* at least one each */
    enum combination combination;
    float divisor; /* of a mean */
};

/* For each column, over at most MOST_REDUCED_ROWS. With d = x - centers and e = other - other_centers, `sums`
 * gets the sum of d, and `products` that of d * e. Absent centers are 0, and an absent `other` makes e d. */
struct column_sums {
    int64_t rows, columns;
    struct rows x, other;
    const float *centers, *other_centers;
    float *sums, *products; /* the latter is optional */
};

enum { MOST_REDUCED_ROWS = 1024 };

/* out = (x - mean) / sqrt(variance + epsilon) * scale + shift, with the moments of each row. */
struct row_norm {
    int64_t rows, columns;
    struct rows x, out;
    const float *scale, *shift; /* optional, and one for each column */
    float epsilon;
};

struct graph_kernels {
    void (*map)(const struct map *map);
    void (*pool)(const struct pooling *pooling);
    void (*sum_columns)(const struct column_sums *sums);
    void (*normalize_rows)(const struct row_norm *norm);
};

#endif
