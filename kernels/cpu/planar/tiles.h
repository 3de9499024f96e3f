/* The source of the kernels that planar.h describes. The file that includes it has defined:
 *
 *   real, reals, REAL_LANES    an element, a vector of them, and their number
 *   reals_broadcast, reals_load, reals_store, reals_load_part, reals_store_part, reals_accumulate,
 *   reals_relu, reals_sum      as vector.h has them for floats
 *   activate_rows              applies a product's activation to a matrix, in place */
#ifndef CONVOY_KERNELS_CPU_PLANAR_TILES_H
#define CONVOY_KERNELS_CPU_PLANAR_TILES_H

#include "base/arithmetic.h"
#include "kernels/cpu/readahead.h"

enum { PLANAR_ROWS = 6, PLANAR_GRADIENT_ROWS = 4 };
enum { STEPS_PER_ROUND = 4, LEAST_PREFETCHING_STEPS = 16, MOST_PREFETCHED_LINES = 32 };

/* A tile is some rows by some columns, each of which is a vector of x: for the product those of different
 * runs, and for the gradient those of different steps. Every column needs a register for its address. */
enum { PRODUCT_COLUMNS = 8, GRADIENT_COLUMNS = 9, MAX_COLUMNS = 9, COLUMNS_BESIDE_ROWS = 6 };

ALWAYS_INLINE int tile_columns(int rows, int for_one_row) {
    return rows == 1 ? for_one_row : (int)min64(REGISTERS * 3 / 4 / rows, COLUMNS_BESIDE_ROWS);
}

/* Whether the last few columns go faster one at a time than in a whole tile whose others are wasted. */
ALWAYS_INLINE bool go_singly(int64_t left, int rows, int columns) {
    return left * (rows + 3) < (int64_t)rows * columns + 2;
}

/* As `opaque`, so that each address keeps a register and all share one index. */
ALWAYS_INLINE const real *hidden(const real *address) {
    __asm__("" : "+r"(address));
    return address;
}

ALWAYS_INLINE reals reals_load_some(const real *from, int count) {
    return count == REAL_LANES ? reals_load(from) : reals_load_part(from, count);
}

enum { BROADCAST = -1 }; /* in place of a number of lanes: one element, for all of them */

ALWAYS_INLINE reals operand(const real *from, int lanes) {
    return lanes == BROADCAST ? reals_broadcast(*from) : reals_load_some(from, lanes);
}

/* One side of a tile: where each of its rows or columns has its next operand. */
struct side {
    const real *const *starts;
    ptrdiff_t at;
    int count, lanes;
};

/* The shorter side is held in registers, and the other passes through one. */
ALWAYS_INLINE void multiply_step(reals sums[MAX_COLUMNS][PLANAR_ROWS], struct side rows,
                                 struct side columns) {
    const bool holds_rows = rows.count <= columns.count;
    const struct side held = holds_rows ? rows : columns;
    const struct side passing = holds_rows ? columns : rows;
    reals factors[PLANAR_ROWS];
    UNROLL for (int h = 0; h < held.count; h++) factors[h] = operand(held.starts[h] + held.at, held.lanes);
    UNROLL for (int p = 0; p < passing.count; p++) {
        const reals factor = operand(passing.starts[p] + passing.at, passing.lanes);
        UNROLL for (int h = 0; h < held.count; h++) {
            reals *sum = holds_rows ? &sums[p][h] : &sums[h][p];
            *sum = reals_accumulate(*sum, factor, factors[h]);
        }
    }
}

ALWAYS_INLINE void clear_tile(reals sums[MAX_COLUMNS][PLANAR_ROWS], int rows, int columns) {
    UNROLL for (int c = 0; c < columns; c++) {
        UNROLL for (int r = 0; r < rows; r++) sums[c][r] = reals_broadcast(0);
    }
}

/* For a run of a whole vector `lanes` is a literal. */
ALWAYS_INLINE void add_column(const real *addend, ptrdiff_t at, ptrdiff_t step, int lanes, reals *sums,
                              int rows) {
    UNROLL for (int r = 0; r < rows; r++, at = opaque(at + step)) sums[r] +=
        reals_load_some(addend + at, lanes);
}

ALWAYS_INLINE void store_column(real *y, ptrdiff_t at, ptrdiff_t step, int lanes, const reals *sums,
                                int rows) {
    UNROLL for (int r = 0; r < rows; r++, at = opaque(at + step)) {
        if (lanes == REAL_LANES)
            reals_store(y + at, sums[r]);
        else
            reals_store_part(y + at, sums[r], lanes);
    }
}

ALWAYS_INLINE void store_tile(const struct planar_product *product, const struct pixel_run *runs,
                              reals sums[MAX_COLUMNS][PLANAR_ROWS], int rows, int columns) {
    const real *scale = product->scale;
    const real *bias = product->bias;
    const ptrdiff_t step = product->planes.y_step;
    if (__builtin_expect(scale != NULL, 0)) {
        UNROLL for (int i = 0; i < rows * columns; i++) sums[i % columns][i / columns] *= scale[i / columns];
    }
    if (bias) {
        UNROLL for (int i = 0; i < rows * columns; i++) sums[i % columns][i / columns] += bias[i / columns];
    }
    if (product->addend) {
        UNROLL for (int c = 0; c < columns; c++) {
            if (__builtin_expect(runs[c].count == REAL_LANES, 1))
                add_column(product->addend, runs[c].y, step, REAL_LANES, sums[c], rows);
            else
                add_column(product->addend, runs[c].y, step, runs[c].count & (REAL_LANES - 1), sums[c], rows);
        }
    }
    if (product->activation == CONVOY_RELU) {
        UNROLL for (int i = 0; i < rows * columns; i++) sums[i / rows][i % rows] =
            reals_relu(sums[i / rows][i % rows]);
    }
    real *y = product->y;
    UNROLL for (int c = 0; c < columns; c++) {
        if (__builtin_expect(runs[c].count == REAL_LANES, 1))
            store_column(y, runs[c].y, step, REAL_LANES, sums[c], rows);
        else
            store_column(y, runs[c].y, step, runs[c].count & (REAL_LANES - 1), sums[c], rows);
    }
}

/* Each row's pieces are too short, and too far from the next row's, for the processor to foresee. */
ALWAYS_INLINE void prefetch_results(const struct planar_product *product, const struct pixel_run *runs,
                                    int rows, int columns) {
    const real *y = product->y;
    UNROLL for (int r = 0; r < rows; r++, y += product->planes.y_step) {
        UNROLL for (int c = 0; c < columns; c += LINE_BYTES / (int)sizeof(reals))
            __builtin_prefetch(y + runs[c].y, 1);
        __builtin_prefetch(y + runs[columns - 1].y + runs[columns - 1].count, 1);
    }
}

ALWAYS_INLINE void prefetch_weights(const struct planar_product *product, int row) {
    const uintptr_t first = (uintptr_t)product->w + (uintptr_t)(row * product->planes.w_step) * sizeof(real);
    for (uintptr_t at = 0; at < (uintptr_t)product->planes.steps * sizeof(real); at += LINE_BYTES)
        prefetch(first + at);
}

/* A tile's share all at once, which takes fewer instructions than a line with every few steps. */
ALWAYS_INLINE void prefetch_inputs(struct cursor *cursor) {
    for (ptrdiff_t share = (ptrdiff_t)cursor->step; share > 0 && cursor->step > 0;) {
        uintptr_t at = cursor->span->begin;
        const uintptr_t end = cursor->span->end;
        for (; share > 0 && at <= end; at += LINE_BYTES, share -= LINE_BYTES) prefetch(at);
        cursor_settle(cursor, at);
    }
}

/* Where a tile is in its sum. Three rows of the filter share an address, which is less to advance. */
struct progress {
    const real *w[PLANAR_ROWS / 3];
    ptrdiff_t w_step;
    const int32_t *offsets;
};

ALWAYS_INLINE void take_steps(reals sums[MAX_COLUMNS][PLANAR_ROWS], struct progress *at, int steps, int rows,
                              struct side columns) {
    const real *w[PLANAR_ROWS];
    UNROLL for (int r = 0; r < rows; r++) w[r] = at->w[r / 3] + r % 3 * at->w_step;
    UNROLL for (int i = 0; i < steps; i++) {
        columns.at = at->offsets[i];
        multiply_step(sums, (struct side){w, i, rows, BROADCAST}, columns);
    }
    UNROLL for (int r = 0; r < rows; r += 3) at->w[r / 3] = hidden(at->w[r / 3] + steps);
    at->offsets += steps;
}

/* With `lanes` under a vector, the tile has one column, and reads no more of x than its run has. */
ALWAYS_INLINE void product_tile(const struct planar_product *product, const struct pixel_run *runs, int rows,
                                int columns, int lanes) {
    const struct planes *planes = &product->planes;
    const real *x[MAX_COLUMNS];
    reals sums[MAX_COLUMNS][PLANAR_ROWS];
    struct progress at = {.w_step = planes->w_step, .offsets = planes->offsets};
    UNROLL for (int r = 0; r < rows; r += 3) at.w[r / 3] = (const real *)product->w + r * planes->w_step;
    UNROLL for (int c = 0; c < columns; c++) x[c] = hidden((const real *)planes->x + runs[c].x);
    clear_tile(sums, rows, columns);
    if (rows > 2 && planes->steps >= LEAST_PREFETCHING_STEPS) prefetch_results(product, runs, rows, columns);

    const struct side inputs = {x, 0, columns, lanes};
    const int32_t *end = at.offsets + planes->steps;
    while (columns > 1 && end - at.offsets >= STEPS_PER_ROUND)
        take_steps(sums, &at, STEPS_PER_ROUND, rows, inputs);
    while (at.offsets < end) take_steps(sums, &at, 1, rows, inputs);
    store_tile(product, runs, sums, rows, columns);
}

typedef void (*tile_function)(const struct planar_product *product, const struct pixel_run *runs);

/* Each tile is a function of its own, so that the loops around it take none of its registers. */
struct product_tiles {
    tile_function whole, half, single, part;
};

/* The rows of the filter stay in the nearest cache while all the pixels pass, and those of the next strip are
 * prefetched, one with each tile. */
ALWAYS_INLINE void product_strip(const struct planar_product *product, int rows, struct product_tiles tiles) {
    const int columns = tile_columns(rows, PRODUCT_COLUMNS);
    const struct pixel_run *runs = product->planes.runs;
    const struct pixel_run *end = runs + product->planes.run_count;
    const bool ends_in_part = product->ends_exactly && end[-1].count < REAL_LANES;
    end -= ends_in_part;
    struct cursor cursor;
    cursor_open(&cursor, product->readahead, rows * columns * REAL_LANES * (int)product->planes.steps,
                MOST_PREFETCHED_LINES * LINE_BYTES);
    for (int ahead = PLANAR_ROWS; end - runs >= columns; runs += columns) {
        if (rows == PLANAR_ROWS && ahead < 2 * PLANAR_ROWS) prefetch_weights(product, ahead++);
        if (cursor.step > 0) prefetch_inputs(&cursor);
        tiles.whole(product, runs);
    }
    for (; columns >= 4 && end - runs >= columns / 2; runs += columns / 2) tiles.half(product, runs);
    for (; runs < end; runs++) tiles.single(product, runs);
    if (ends_in_part) tiles.part(product, runs);
}

/* The columns past the first `used` repeat the first, and are dropped. */
ALWAYS_INLINE void gradient_tile(const struct planes *planes, const real *first_y, double *w, int64_t step,
                                 int64_t used, int rows, int columns) {
    const real *y[PLANAR_ROWS];
    const real *x[MAX_COLUMNS];
    reals sums[MAX_COLUMNS][PLANAR_ROWS];
    UNROLL for (int r = 0; r < rows; r++) y[r] = hidden(first_y + r * planes->y_step);
    UNROLL for (int c = 0; c < columns; c++) x[c] =
        hidden((const real *)planes->x + planes->offsets[step + (c < used ? c : 0)]);
    clear_tile(sums, rows, columns);

    for (const struct pixel_run *run = planes->runs; run < planes->runs + planes->run_count; run++) {
        ptrdiff_t x_at = run->x;
        ptrdiff_t y_at = run->y;
        for (const ptrdiff_t end = x_at + (run->count & -REAL_LANES); x_at < end;
             x_at = opaque(x_at + REAL_LANES), y_at = opaque(y_at + REAL_LANES))
            multiply_step(sums, (struct side){y, y_at, rows, REAL_LANES},
                          (struct side){x, x_at, columns, REAL_LANES});
        const int rest = run->count & (REAL_LANES - 1);
        if (rest > 0)
            multiply_step(sums, (struct side){y, y_at, rows, rest}, (struct side){x, x_at, columns, rest});
    }
    UNROLL for (int c = 0; c < columns; c++) {
        UNROLL for (int r = 0; r < rows; r++) if (c < used) w[r * planes->w_step + step + c] +=
            reals_sum(sums[c][r]);
    }
}

/* The rows of y stay in the nearest cache while all the steps pass. */
ALWAYS_INLINE void gradient_strip(const struct planes *planes, const real *y, double *w, int rows) {
    const int columns = tile_columns(rows, GRADIENT_COLUMNS);
    int64_t step = 0;
    for (; step + columns <= planes->steps || !go_singly(planes->steps - step, rows, columns);
         step += columns)
        gradient_tile(planes, y, w, step, planes->steps - step, rows, columns);
    for (; step < planes->steps; step++) gradient_tile(planes, y, w, step, 1, rows, 1);
}

#define DEFINE_TILE(name, rows, columns, lanes) \
    static __attribute__((noinline)) void name##_##rows(const struct planar_product *product, \
                                                        const struct pixel_run *runs) { \
        product_tile(product, runs, rows, columns, lanes); \
    }
#define DEFINE_PRODUCT(rows) \
    DEFINE_TILE(whole, rows, tile_columns(rows, PRODUCT_COLUMNS), REAL_LANES) \
    DEFINE_TILE(half, rows, tile_columns(rows, PRODUCT_COLUMNS) / 2, REAL_LANES) \
    DEFINE_TILE(single, rows, 1, REAL_LANES) \
    DEFINE_TILE(part, rows, 1, runs->count &(REAL_LANES - 1)) \
    static void product_##rows(const struct planar_product *product) { \
        product_strip(product, rows, \
                      (struct product_tiles){whole_##rows, half_##rows, single_##rows, part_##rows}); \
    }
#define DEFINE_GRADIENT(rows) \
    static void gradient_##rows(const struct planes *planes, const real *y, double *w) { \
        gradient_strip(planes, y, w, rows); \
    }
#define PRODUCT_ROWS(X) X(1) X(2) X(3) X(4) X(5) X(6)
#define GRADIENT_ROWS(X) X(1) X(2) X(3) X(4)
PRODUCT_ROWS(DEFINE_PRODUCT)
GRADIENT_ROWS(DEFINE_GRADIENT)

#define PRODUCT_ENTRY(rows) product_##rows,
#define GRADIENT_ENTRY(rows) gradient_##rows,
static void (*const product_strips[PLANAR_ROWS])(const struct planar_product *) = {
    PRODUCT_ROWS(PRODUCT_ENTRY)};
static void (*const gradient_strips[PLANAR_GRADIENT_ROWS])(const struct planes *, const real *,
                                                           double *) = {GRADIENT_ROWS(GRADIENT_ENTRY)};

/* For the activations whose code is too long to repeat in each tile. */
static void activate_strip(const struct planar_product *strip, int rows) {
    const struct pixel_run *end = strip->planes.runs + strip->planes.run_count;
    for (const struct pixel_run *run = strip->planes.runs; run < end;) {
        const ptrdiff_t first = run->y;
        int64_t count = 0;
        for (; run < end && run->y == first + count; run++) count += run->count;
        activate_rows(strip, (real *)strip->y + first, rows, count);
    }
}

static const real *advanced(const void *values, ptrdiff_t by) {
    return values ? (const real *)values + by : NULL;
}

static void planar_product(const struct planar_product *product) {
    const struct planes *planes = &product->planes;
    struct planar_product strip = *product;
    for (int64_t row = 0; row < planes->rows; row += PLANAR_ROWS) {
        const int rows = (int)min64(planes->rows - row, PLANAR_ROWS);
        strip.w = advanced(product->w, row * planes->w_step);
        strip.y = (real *)product->y + row * planes->y_step;
        strip.scale = advanced(product->scale, row);
        strip.bias = advanced(product->bias, row);
        strip.addend = advanced(product->addend, row * planes->y_step);
        product_strips[rows - 1](&strip);
        if (strip.activation != CONVOY_IDENTITY && strip.activation != CONVOY_RELU)
            activate_strip(&strip, rows);
    }
}

static void planar_gradient(const struct planes *planes, const void *y, double *w) {
    for (int64_t row = 0; row < planes->rows; row += PLANAR_GRADIENT_ROWS)
        gradient_strips[min64(planes->rows - row, PLANAR_GRADIENT_ROWS) - 1](
            planes, (const real *)y + row * planes->y_step, w + row * planes->w_step);
}

static double planar_total(const void *values, int64_t count) {
    enum { SUMS = 4 };
    const real *from = values;
    reals sums[SUMS] = {0};
    int64_t at = 0;
    for (; at <= count - SUMS * REAL_LANES; at += SUMS * REAL_LANES) {
        UNROLL for (int i = 0; i < SUMS; i++) sums[i] += reals_load(from + at + i * REAL_LANES);
    }
    for (; at < count; at += REAL_LANES)
        sums[0] += reals_load_some(from + at, (int)min64(count - at, REAL_LANES));
    return reals_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

#endif
