/* The family of paired products; paired.h has the method. */
#include <math.h>

#include "kernels/cpu/gemm/paired_lines.h"
#include "kernels/cpu/gemm/tile.h"
#include "kernels/cpu/readahead.h"

#if MAY_HAVE_SPARE_ADDERS

/* Beside the sums, the registers hold two steps of the panel, two terms of a row and their two factors. */
enum { VECTORS = TILE_VECTORS, ROWS = (REGISTERS - 2 * VECTORS - 4) / VECTORS };

/* The operands of a tile. Its first three members are literals, and so are the steps of a `product`. */
struct tile {
    bool is_outer;
    const float *x[ROWS], *w;
    const float *x_notes[ROWS], *w_notes;
    ptrdiff_t x_step, w_step; /* from term to term, and from note to note */
    uint64_t terms;
};

/* It goes by value, so that its literals bound the loops even where a tile stays in memory. */
struct size {
    int rows, vectors;
};

/* A run of tiles of one size against one panel. */
struct strip {
    const float *panel, *notes;
    int64_t column, row, tiles;
    int last_lanes;
    uintptr_t ahead, ahead_step; /* the next panel, which is prefetched a little in each round */
    struct cursor cursor;
};

typedef vector tile_sums[VECTORS][ROWS];

ALWAYS_INLINE float row_note(const struct tile *tile, int row, enum note note) {
    return tile->x_notes[row][note * tile->x_step];
}

ALWAYS_INLINE vector column_notes(const struct tile *tile, int v, enum note note) {
    return vector_load(tile->w_notes + note * tile->w_step + v * LANES);
}

ALWAYS_INLINE float extreme_of_rows(const struct tile *tile, struct size size, enum note note,
                                    bool is_largest) {
    float extreme = row_note(tile, 0, note);
    UNROLL for (int r = 1; r < size.rows; r++) {
        const float own = row_note(tile, r, note);
        extreme = (is_largest ? own > extreme : own < extreme) ? own : extreme;
    }
    return extreme;
}

ALWAYS_INLINE vector extreme_of_columns(const struct tile *tile, struct size size, enum note note,
                                        bool is_largest) {
    vector extreme = column_notes(tile, 0, note);
    UNROLL for (int v = 1; v < size.vectors; v++) extreme =
        (is_largest ? vector_max : vector_min)(extreme, column_notes(tile, v, note));
    return extreme;
}

ALWAYS_INLINE bool may_pair(const struct tile *tile, struct size size) {
    const vector offer = vector_broadcast(extreme_of_rows(tile, size, NOTE_OFFER, false));
    if (lanes_above(offer, extreme_of_columns(tile, size, NOTE_DEMAND, true)) == ALL_LANES) return true;
    return tile->is_outer &&
           lanes_above(extreme_of_columns(tile, size, NOTE_OFFER, false),
                       vector_broadcast(extreme_of_rows(tile, size, NOTE_DEMAND, true))) == ALL_LANES;
}

ALWAYS_INLINE bool has_large_line(const struct tile *tile, struct size size) {
    integers is_large = {0};
    UNROLL for (int r = 0; r < size.rows; r++) is_large |=
        vector_broadcast(row_note(tile, r, NOTE_CORRECTION)) == INFINITY;
    UNROLL for (int v = 0; v < size.vectors; v++) is_large |=
        column_notes(tile, v, NOTE_CORRECTION) == INFINITY;
    return lanes_above((vector)(is_large & (integers)vector_broadcast(1)), vector_zero()) != 0;
}

/* Offsets in the rows are in bytes, which spares the inner loop an instruction that it has no slot for. */
ALWAYS_INLINE ptrdiff_t term_bytes(const struct tile *tile, ptrdiff_t terms) {
    return terms * tile->x_step * (ptrdiff_t)sizeof(float);
}

ALWAYS_INLINE int runs_apart(const struct tile *tile) { return tile->is_outer ? 1 : LANES; }

ALWAYS_INLINE vector row_term(const struct tile *tile, int row, ptrdiff_t at) {
    return vector_spread((const float *)((const char *)tile->x[row] + at));
}

ALWAYS_INLINE void plain_step(const struct tile *tile, struct size size, tile_sums sums, ptrdiff_t at,
                              const float *w, bool undoes_scales) {
    vector weights[VECTORS];
    UNROLL for (int v = 0; v < size.vectors; v++) {
        weights[v] = vector_load(w + v * LANES);
        if (undoes_scales) weights[v] *= column_notes(tile, v, NOTE_UNIT);
    }
    UNROLL for (int r = 0; r < size.rows; r++) {
        vector input = row_term(tile, r, at);
        if (undoes_scales) input *= row_note(tile, r, NOTE_UNIT);
        UNROLL for (int v = 0; v < size.vectors; v++) sums[v][r] =
            vector_accumulate(sums[v][r], input, weights[v]);
    }
}

ALWAYS_INLINE void paired_step(const struct tile *tile, struct size size, tile_sums sums, ptrdiff_t at,
                               const float *w) {
    vector weights[2][VECTORS];
    UNROLL for (int i = 0; i < 2; i++) {
        UNROLL for (int v = 0; v < size.vectors; v++) weights[i][v] =
            vector_load(w + i * tile->w_step + v * LANES);
    }
    UNROLL for (int r = 0; r < size.rows; r++) {
        const vector first = row_term(tile, r, at);
        const vector second = row_term(tile, r, at + term_bytes(tile, runs_apart(tile)));
        UNROLL for (int v = 0; v < size.vectors; v++) sums[v][r] =
            vector_accumulate(sums[v][r], first + weights[1][v], second + weights[0][v]);
    }
}

/* One term of each run. */
ALWAYS_INLINE void multiply_round(const struct tile *tile, struct size size, tile_sums sums, ptrdiff_t at,
                                  const float *w, bool is_paired) {
    if (is_paired) paired_step(tile, size, sums, at, w);
    UNROLL for (int run = is_paired ? 2 : 0; run < RUNS; run++) plain_step(
        tile, size, sums, at + term_bytes(tile, run * runs_apart(tile)), w + run * tile->w_step, false);
}

ALWAYS_INLINE void multiply_groups(const struct tile *tile, struct size size, struct strip *strip,
                                   tile_sums sums, bool is_paired) {
    const int ahead_floats = tile->is_outer ? 0 : size.vectors * LANES;
    const int prefetches = 2 / steps_per_readahead(size.vectors);
    const int advance = tile->is_outer ? RUNS : 1; /* a row's terms from one round to the next */
    uintptr_t ahead = strip->ahead;
    uintptr_t later = strip->cursor.span->begin;
    const float *w = tile->w;
    ptrdiff_t at = 0;
    for (uint64_t groups = tile->terms / GROUP; groups > 0; groups--) {
        const ptrdiff_t end = at + term_bytes(tile, LANES * advance);
        do {
            UNROLL for (int i = 0; i < ahead_floats; i += LINE_FLOATS) prefetch(ahead + i * sizeof(float));
            ahead += strip->ahead_step;
            UNROLL for (int i = 0; i < prefetches; i++) later = cursor_prefetch(&strip->cursor, later);
            multiply_round(tile, size, sums, at, w, is_paired);
            w += RUNS * tile->w_step;
            at = opaque(at + term_bytes(tile, advance));
        } while (at != end);
        at += term_bytes(tile, GROUP - LANES * advance);
    }
    strip->ahead = ahead;
    cursor_settle(&strip->cursor, later);
}

/* What follows the groups; or, with the scales undone, everything. */
ALWAYS_INLINE void multiply_rest(const struct tile *tile, struct size size, tile_sums sums,
                                 bool undoes_scales) {
    const ptrdiff_t grouped = (ptrdiff_t)(tile->terms / GROUP * GROUP);
    for (ptrdiff_t i = undoes_scales ? 0 : grouped; i < (ptrdiff_t)tile->terms; i = opaque(i + 1)) {
        const ptrdiff_t term = undoes_scales && !tile->is_outer && i < grouped ? term_of_step(i) : i;
        plain_step(tile, size, sums, term_bytes(tile, term), tile->w + i * tile->w_step, undoes_scales);
    }
}

/* The rows' corrections come last, when their notes have had time to arrive. The units go one at a time,
 * since their product may underflow, and adding 0 leaves no sign on a line of zeros. */
ALWAYS_INLINE void multiply_scaled(const struct tile *tile, struct size size, struct strip *strip,
                                   tile_sums sums, bool is_paired) {
    UNROLL for (int v = 0; v < size.vectors; v++) {
        UNROLL for (int r = 0; r < size.rows; r++) sums[v][r] =
            is_paired ? column_notes(tile, v, NOTE_CORRECTION) : vector_zero();
    }
    multiply_groups(tile, size, strip, sums, is_paired);
    multiply_rest(tile, size, sums, false);
    UNROLL for (int r = 0; r < size.rows; r++) {
        const vector unit = vector_broadcast(row_note(tile, r, NOTE_UNIT));
        const vector correction = is_paired ? unit * row_note(tile, r, NOTE_CORRECTION) : vector_zero();
        UNROLL for (int v = 0; v < size.vectors; v++) sums[v][r] = vector_fma(
            vector_fma(sums[v][r], unit, correction), column_notes(tile, v, NOTE_UNIT), vector_zero());
    }
}

ALWAYS_INLINE void multiply_tile(const struct tile *tile, struct size size, struct strip *strip,
                                 tile_sums sums) {
    if (__builtin_expect(may_pair(tile, size), 1)) {
        multiply_scaled(tile, size, strip, sums, true);
    } else if (!has_large_line(tile, size)) {
        multiply_scaled(tile, size, strip, sums, false);
    } else {
        UNROLL for (int v = 0; v < size.vectors; v++) {
            UNROLL for (int r = 0; r < size.rows; r++) sums[v][r] = vector_zero();
        }
        multiply_rest(tile, size, sums, true);
    }
}

ALWAYS_INLINE void prefetch_results(const float *row, int vectors) {
    UNROLL for (int i = 0; i < vectors * LANES; i += LINE_FLOATS) __builtin_prefetch(row + i, 1);
}

ALWAYS_INLINE void product_tile(const struct product *product, struct strip *strip, int rows, int vectors) {
    const int width = vectors * LANES;
    struct tile tile = {.w = strip->panel + product->taps->w * width,
                        .w_notes = strip->notes,
                        .x_step = 1,
                        .w_step = width,
                        .terms = (uint64_t)product->depth};
    UNROLL for (int r = 0; r < rows; r++) {
        tile.x[r] = (const float *)product->x + (product->x_rows[strip->row + r] + product->taps->x);
        tile.x_notes[r] = product->x_notes + product->x_rows[strip->row + r];
        prefetch_results(product->y + product->y_rows[strip->row + r] + strip->column, vectors);
    }
    tile_sums sums;
    multiply_tile(&tile, (struct size){rows, vectors}, strip, sums);
    UNROLL for (int v = 0; v < vectors; v++) {
        if (v < vectors - 1 || strip->last_lanes == LANES)
            product_store(product, strip->row, strip->column + v * LANES, LANES, sums[v], rows);
        else
            product_store(product, strip->row, strip->column + v * LANES, strip->last_lanes, sums[v], rows);
    }
}

ALWAYS_INLINE void store_outer(const struct outer_product *product, float *c, int lanes, const vector *sums,
                               int rows) {
    const ptrdiff_t step = product->c_step;
    const bool accumulate = product->accumulate;
    UNROLL for (int r = 0; r < rows; r++, c += step)
        vector_store_some(c, accumulate ? sums[r] + vector_load_some(c, lanes) : sums[r], lanes);
}

ALWAYS_INLINE void outer_tile(const struct outer_product *product, struct strip *strip, int rows,
                              int vectors) {
    const float *b = product->b + strip->column;
    float *c = product->c + strip->row * product->c_step + strip->column;
    struct tile tile = {true,
                        .w = b,
                        .w_notes = b + product->steps * product->b_step,
                        .x_step = product->a_step,
                        .w_step = product->b_step,
                        .terms = (uint64_t)product->steps};
    UNROLL for (int r = 0; r < rows; r++) {
        tile.x[r] = product->a + strip->row + r;
        tile.x_notes[r] = tile.x[r] + product->steps * product->a_step;
        prefetch_results(c + r * product->c_step, vectors);
    }
    tile_sums sums;
    multiply_tile(&tile, (struct size){rows, vectors}, strip, sums);
    UNROLL for (int v = 0; v < vectors; v++) {
        if (v < vectors - 1 || strip->last_lanes == LANES)
            store_outer(product, c + v * LANES, LANES, sums[v], rows);
        else
            store_outer(product, c + v * LANES, strip->last_lanes, sums[v], rows);
    }
}

ALWAYS_INLINE void multiply_strip(const void *product, struct strip *strip, int rows, int vectors,
                                  bool is_outer) {
    if (rows > ROWS || vectors > VECTORS) return;
    for (int64_t tile = strip->tiles; tile > 0; tile--, strip->row += rows)
        if (is_outer)
            outer_tile(product, strip, rows, vectors);
        else
            product_tile(product, strip, rows, vectors);
}

#define WIDTHS(X, is_outer) \
    ROW_COUNTS(X, 1, is_outer) \
    ROW_COUNTS(X, 2, is_outer) ROW_COUNTS(X, 3, is_outer) ROW_COUNTS(X, 4, is_outer)
#define TILES(X) WIDTHS(X, 0) WIDTHS(X, 1)

#define DEFINE(rows, vectors, is_outer) \
    static void strip_##is_outer##_##rows##x##vectors(const void *product, struct strip *strip) { \
        multiply_strip(product, strip, rows, vectors, is_outer); \
    }
TILES(DEFINE)

typedef void (*strip_kernel)(const void *product, struct strip *strip);
#define ENTRY(rows, vectors, is_outer) \
    [is_outer][(vectors)-1][(rows)-1] = strip_##is_outer##_##rows##x##vectors,
static const strip_kernel strips[2][MAX_VECTORS][TILE_ROWS] = {TILES(ENTRY)};

/* Returns its vectors. */
static int open_panel(struct strip *strip, int64_t columns, struct row_tiles tiles,
                      struct readahead *readahead) {
    const int64_t left = columns - strip->column;
    const int vectors = left < VECTORS * LANES ? (int)(left + LANES - 1) / LANES : VECTORS;
    strip->last_lanes = lanes_of(left - (vectors - 1) * LANES);
    cursor_open(&strip->cursor, readahead,
                tiles.rows * vectors * LANES * RUNS * steps_per_readahead(vectors) / 2, LINE_BYTES);
    return vectors;
}

static void multiply_panel(const void *product, struct strip *strip, struct row_tiles tiles,
                           const strip_kernel *by_rows) {
    strip->row = 0;
    strip->tiles = tiles.large;
    by_rows[tiles.rows - 1](product, strip);
    strip->tiles = tiles.count - tiles.large;
    if (strip->tiles > 0) by_rows[tiles.rows - 2](product, strip);
}

static void multiply(const struct product *product) {
    const struct row_tiles tiles = row_tiles_of(product->rows, ROWS);
    struct strip strip;
    for (int64_t panel = 0; (strip.column = panel * VECTORS * LANES) < product->columns; panel++) {
        const int vectors = open_panel(&strip, product->columns, tiles, product->readahead);
        const size_t step_bytes = vectors * sizeof(vector);
        strip.panel = product->w + panel * product->panel_stride;
        strip.notes = product->w_notes + strip.column * LINE_NOTES;
        strip.ahead =
            (uintptr_t)strip.panel + product->taps->w * step_bytes + product->lookahead * sizeof(float);
        strip.ahead_step =
            tiles.count <= RUNS ? step_bytes : (step_bytes * RUNS + tiles.count - 1) / tiles.count;
        multiply_panel(product, &strip, tiles, strips[false][vectors - 1]);
    }
}

static void multiply_outer(const struct outer_product *product) {
    const struct row_tiles tiles = row_tiles_of(product->rows, ROWS);
    struct strip strip = {.column = 0};
    for (; strip.column < product->columns; strip.column += VECTORS * LANES) {
        const int vectors = open_panel(&strip, product->columns, tiles, product->readahead);
        multiply_panel(product, &strip, tiles, strips[true][vectors - 1]);
    }
}

const struct gemm_family KERNEL(family_paired) = {
    .product = multiply,
    .outer = multiply_outer,
    .prepare_rows = KERNEL(paired_prepare_rows),
    .prepare_columns = KERNEL(paired_prepare_columns),
    .x_type = CONVOY_F32,
    .w_type = CONVOY_F32,
    .sum_type = CONVOY_F32,
    .tile_rows = ROWS,
    .tile_columns = VECTORS * LANES,
    .group = 1,
    .granule = LANES,
    .cycles = RUNS == 3 ? 0.44 : 0.51,       /* fitted on a Zen 5, and on a Zen 3 */
    .outer_excess = RUNS == 3 ? 0.35 : 0.15, /* since its sides lie in no panels */
    .shared_cycles = RUNS == 3 ? 0.7 : 0.6,
    .roundings = 1,
    .mixing_roundings = PAIRING_ROUNDINGS,
};

#else
const struct gemm_family KERNEL(family_paired) = {0};
#endif
