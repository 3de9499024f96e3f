/* A family of GEMM microkernels: its contract, and the row of data that describes it to the engine.
 *
 * A *word* is 32 bits of an operand: one f32, two bf16 or i16, or four bytes. Each of those is a *term*, and
 * a *step* of a sum is one word of each operand. Offsets count the elements of the tensor that they are in.
 * No kernel needs any alignment, or touches memory outside what its arguments describe. */
#ifndef CONVOY_KERNELS_CPU_GEMM_FAMILY_H
#define CONVOY_KERNELS_CPU_GEMM_FAMILY_H

#include "base/element.h"
#include "kernels/cpu/kernels.h"

/* A product whose rows lie anywhere: output pixels are rows, output channels are columns, and taps times
 * input channels are the steps of the sum. For each row r and column k,
 *
 *     y[y_rows[r] + k] = epilogue(sum over taps t and steps i < depth of X(r, t, i) * W(t.w + i, k))
 *
 * X(r, t, i) is the ith word from x[x_rows[r] + t.x] on. There is at least one row and one column, and any
 * number of each. `depth` is whole groups. There may be no taps.
 *
 * W is packed in panels of `tile_columns` columns, `panel_stride` words apart. The last panel has the columns
 * that are left, padded with zeros to a multiple of `granule`. Step s of a panel that is so `width` wide has
 * its column k at word s * width + k.
 *
 * Of the activations a kernel applies only the ReLUs, and ignores the rest. If the sums are i32, which wrap
 * round, so are y, the bias and the addend, and the epilogue has no other part. */
struct product {
    const void *x;
    const ptrdiff_t *x_rows;
    float *y;
    const ptrdiff_t *y_rows;
    int64_t rows, columns;
    const struct tap *taps;
    int64_t tap_count, depth;
    const float *w;
    ptrdiff_t panel_stride;
    struct epilogue epilogue;

    /* For a family that prepares its operands. There is then one tap. Row r has its notes at x_notes +
     * x_rows[r], and the panel from column k on has its own at w_notes + k * LINE_NOTES. */
    const float *x_notes, *w_notes;

    /* Hints, which a kernel may ignore. */
    ptrdiff_t lookahead;         /* from a panel's first step to what will be read after it */
    struct readahead *readahead; /* may be null */

    /* For a family that `narrows`, these may take the place of y and of the addend. The bias is still added.
     */
    const struct requantize
        *requantize;    /* of i32 sums, and plain. The results are at y_rows from its `out` */
    uint16_t *narrow_y; /* of f32 sums, in bf16, with no activation but the ReLUs */
    const uint16_t *narrow_addend;
};

/* The product behind a filter gradient, in words: c[r * c_step + k] = sum over s < steps of
 * a[s * a_step + r] * b[s * b_step + k]. `steps` is whole groups, and may be 0. If the family prepares its
 * operands, both are prepared as columns, and their notes follow their last step. */
struct outer_product {
    const float *a, *b;
    float *c;
    int64_t rows, columns, steps;
    ptrdiff_t a_step, b_step, c_step;
    struct readahead *readahead; /* a hint, and may be null */
    bool accumulate;             /* adds the old c */
};

/* Makes words of rows of f32 that the word's type holds exactly: to[r][c] gets the terms from[r * terms +
 * i][c]. Both have `step` between rows, and they may be the same. */
struct fold {
    const float *from;
    float *to;
    int64_t rows, columns; /* of `to`; the columns are rounded up to whole vectors */
    ptrdiff_t step;
};

/* A family may have each *line* of its operands, a row of x or a column of W, prepared for the one sum that
 * it is in. That changes its terms, and adds this many floats of *notes*. */
enum { LINE_NOTES = 4 };

/* Row r goes to to + r * step, and its notes to notes + r * step. It comes from from + from_rows[r], or with
 * no such offsets from from + r * step, which may be the same place. */
struct row_preparation {
    const float *from;
    const ptrdiff_t *from_rows;
    float *to, *notes;
    int64_t count, terms;
    ptrdiff_t step;
};

/* In place. Column k has its terms, and its notes, `step` apart from k on. Both are written to whole vectors.
 */
struct column_preparation {
    float *values, *notes;
    int64_t count, terms;
    ptrdiff_t step;
    bool is_side; /* of an outer product, and not a panel */
};

/* What the engine has room for. The columns are four of AVX-512's vectors. */
enum { MAX_TILE_ROWS = 48, MAX_TILE_COLUMNS = 64, MAX_GROUP = 64 };

struct gemm_family {
    /* The kernels. A family with no `product` does not exist in this instruction set, and one with no `outer`
     * is not offered for filter gradients. */
    void (*product)(const struct product *product);
    void (*outer)(const struct outer_product *product);

    /* Optional, for a family in f32: both of these prepare its operands. */
    void (*prepare_rows)(const struct row_preparation *rows);
    void (*prepare_columns)(const struct column_preparation *columns);

    /* Optional: an extension that not every processor with this instruction set has, and the test for it. */
    const char *feature;
    bool (*is_supported)(void);

    /* Its types: f32 by f32, bf16 by bf16 into f32, u8 by i8 or DTYPE_I16 by DTYPE_I16 into i32. */
    enum convoy_dtype x_type, w_type, sum_type;
    int x_offset; /* what it takes off each byte of x, and the engine makes up for */
    bool narrows; /* it can also round its sums in registers, as `struct product` says */

    /* Its tile. Blocks get a multiple of the rows where they can. */
    int tile_rows, tile_columns;

    /* The terms that it sums at once, a whole number of words. The engine pads each sum to whole groups. */
    int group;

    /* Its packing: a multiple of the lanes that divides tile_columns, and for a type of several terms a word,
     * the kernel that makes words. */
    int granule;
    void (*fold)(const struct fold *fold);

    /* Its rate: the cycles of one step, for one row and one granule of columns. */
    double cycles;
    double shared_cycles; /* if it differs: on a processor whose adders are its multiply-add units */
    double outer_excess;  /* the share of that which a step of `outer` takes on top */

    /* Its error bound: each group takes a term through so many roundings at most, and through none if the
     * sums are exact. The engine keeps running sums short enough for the promise. */
    int roundings;

    /* If it mixes terms that the definition keeps apart, that adds so many roundings' worth to a whole sum.
     */
    int mixing_roundings;

    /* Two standard families bend the contract; their files say how. */
    bool sums_across_lanes, spans_groups;
};

/* The terms of a step. */
static inline int64_t family_terms(const struct gemm_family *family) {
    const size_t size = dtype_size(family->w_type);
    return size == 1 ? 4 : size == 2 ? 2 : 1;
}

static inline int64_t family_notes(const struct gemm_family *family) {
    return family->prepare_rows ? LINE_NOTES : 0;
}

/* The steps of a group. */
static inline int64_t family_steps(const struct gemm_family *family) {
    return family->group / family_terms(family);
}

#endif
