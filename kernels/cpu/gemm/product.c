/* The four families that do most of the library's arithmetic, one for each kind of word: a tile of rows times
 * a panel of the filter, with one word of x broadcast against each vector of the panel. */
#include "kernels/cpu/gemm/tile.h"
#include "kernels/cpu/readahead.h"
#include "kernels/cpu/rounding.h"
#include "kernels/cpu/storage.h"

enum { STEPS_PER_ROUND = 4 };

/* A run of tiles of one size against one panel. */
struct strip {
    const float *panel;
    int64_t column, row, tiles;
    int last_lanes;
    bool prefetches_y; /* which a short sum gives no time for */
    /* While this panel is in use the next is prefetched, a little in each round of every tile. */
    uintptr_t ahead, ahead_step;
    struct cursor cursor;
    struct bounds bounds; /* if the product requantizes */
};

ALWAYS_INLINE ptrdiff_t element_bytes(enum word word) { return (ptrdiff_t)sizeof(float) / word_terms(word); }

ALWAYS_INLINE void multiply_step(vector (*sums)[TILE_ROWS], const char *const *x, ptrdiff_t at,
                                 const float *w, int rows, int vectors, enum word word) {
    vector weights[MAX_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) weights[v] = vector_load(w + v * LANES);
    UNROLL for (int r = 0; r < rows; r++) {
        float bits = 0;
        memcpy(&bits, x[r] + at * element_bytes(word), sizeof bits);
        const vector input =
            (vector)((words)vector_broadcast(bits) ^ (word == WORD_BYTES ? BYTE_OFFSET * 0x01010101U : 0));
        UNROLL for (int v = 0; v < vectors; v++) sums[v][r] =
            vector_step(word, sums[v][r], input, weights[v]);
    }
}

ALWAYS_INLINE void store_bytes(const struct product *product, const struct strip *strip, int64_t column,
                               int lanes, const vector *sums, int rows, words bias) {
    const struct rounding rounding = rounding_at(product->requantize, column, lanes);
    const struct bounds bounds = strip->bounds;
    const int32_t zero = product->requantize->zero;
    const ptrdiff_t *y_rows = product->y_rows + strip->row;
    char *out = (char *)product->requantize->out + column;
    bias += rounding.integer_bias;
    UNROLL for (int r = 0; r < rows; r++)
        bytes_store(out + y_rows[r],
                    vector_round(bounded(scaled(&rounding, (words)sums[r] + bias), bounds)) + zero, lanes);
}

ALWAYS_INLINE void store_bf16(const struct product *product, int64_t row, int64_t column, int lanes,
                              vector *sums, int rows) {
    const ptrdiff_t *y_rows = product->y_rows + row;
    uint16_t *y = product->narrow_y + column;
    epilogue_begin(&product->epilogue, column, lanes, sums, rows);
    if (product->narrow_addend) {
        UNROLL for (int r = 0; r < rows; r++) sums[r] +=
            stored_load(CONVOY_BF16, product->narrow_addend, column + y_rows[r], lanes);
    }
    epilogue_end(&product->epilogue, sums, rows);
    UNROLL for (int r = 0; r < rows; r++)
        halves_store_some(y + y_rows[r], vector_to_normal_bf16(sums[r]), lanes);
}

ALWAYS_INLINE void store_sums(const struct product *product, const struct strip *strip, int64_t column,
                              int lanes, vector *sums, int rows, enum word word) {
    const int64_t row = strip->row;
    if (word == WORD_BF16 && product->narrow_y) {
        store_bf16(product, row, column, lanes, sums, rows);
        return;
    }
    if (word == WORD_F32 || word == WORD_BF16) {
        product_store(product, row, column, lanes, sums, rows);
        return;
    }
    const struct epilogue *epilogue = &product->epilogue;
    const words bias =
        (words)(epilogue->bias ? vector_load_some(epilogue->bias + column, lanes) : vector_zero());
    if (product->requantize) {
        store_bytes(product, strip, column, lanes, sums, rows, bias);
        return;
    }
    UNROLL for (int r = 0; r < rows; r++) {
        const ptrdiff_t at = product->y_rows[row + r] + column;
        words sum = (words)sums[r] + bias;
        if (epilogue->addend) sum += (words)vector_load_some(epilogue->addend + at, lanes);
        vector_store_some(product->y + at, (vector)sum, lanes);
    }
}

/* A dot product of bf16 takes half as long again as a multiply-add, which a narrow tile has too few sums to
 * hide. Its steps take turns on two sets of them. */
ALWAYS_INLINE int sets_of_sums(int vectors, enum word word) {
    return word == WORD_BF16 && 2 * vectors <= TILE_VECTORS ? 2 : 1;
}

ALWAYS_INLINE void multiply_tile(const struct product *product, struct strip *strip, int rows, int vectors,
                                 enum word word) {
    const int width = vectors * LANES;
    const int terms = word_terms(word);
    const char *x[TILE_ROWS];
    const int sets = sets_of_sums(vectors, word);
    vector sums[MAX_VECTORS][TILE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) {
        x[r] = (const char *)product->x + product->x_rows[strip->row + r] * element_bytes(word);
        UNROLL for (int v = 0; v < sets * vectors; v++) sums[v][r] = vector_zero();
    }

    if (strip->prefetches_y) {
        UNROLL for (int r = 0; r < rows; r++) {
            const float *y = product->y + product->y_rows[strip->row + r] + strip->column;
            UNROLL for (int i = 0; i < width; i += LINE_FLOATS) __builtin_prefetch(y + i, 1);
        }
    }

    uintptr_t ahead = strip->ahead;
    uintptr_t later = strip->cursor.span->begin;
    for (const struct tap *tap = product->taps; tap < product->taps + product->tap_count; tap++) {
        const float *w = strip->panel + tap->w * width;
        ptrdiff_t at = tap->x;
        const ptrdiff_t end = at + product->depth * terms;
        for (; at <= end - STEPS_PER_ROUND * terms;
             at = opaque(at + STEPS_PER_ROUND * terms), w += STEPS_PER_ROUND * width) {
            UNROLL for (int i = 0; i < width; i += LINE_FLOATS) prefetch(ahead + i * sizeof(float));
            ahead += strip->ahead_step;
            UNROLL for (int i = 0; i < STEPS_PER_ROUND; i++) {
                multiply_step(sums + i % sets * vectors, x, at + i * terms, w + i * width, rows, vectors,
                              word);
                if (i % steps_per_readahead(vectors) == 0) later = cursor_prefetch(&strip->cursor, later);
            }
        }
        for (; at < end; at = opaque(at + terms), w += width)
            multiply_step(sums, x, at, w, rows, vectors, word);
    }
    strip->ahead = ahead;
    cursor_settle(&strip->cursor, later);

    UNROLL for (int v = 0; v < vectors; v++) {
        const int64_t column = strip->column + v * LANES;
        if (sets > 1) {
            UNROLL for (int r = 0; r < rows; r++) sums[v][r] += sums[vectors + v][r];
        }
        if (v < vectors - 1 || strip->last_lanes == LANES)
            store_sums(product, strip, column, LANES, sums[v], rows, word);
        else
            store_sums(product, strip, column, strip->last_lanes, sums[v], rows, word);
    }
}

ALWAYS_INLINE void multiply_strip(const struct product *product, struct strip *strip, int rows, int vectors,
                                  enum word word) {
    if (vectors > TILE_VECTORS || !has_word(word)) return;
    for (int64_t tile = strip->tiles; tile > 0; tile--, strip->row += rows)
        multiply_tile(product, strip, rows, vectors, word);
}

#define WIDTHS(X, word) \
    ROW_COUNTS(X, 1, word) ROW_COUNTS(X, 2, word) ROW_COUNTS(X, 3, word) ROW_COUNTS(X, 4, word)
#define TILES(X) WIDTHS(X, F32) WIDTHS(X, BF16) WIDTHS(X, I16) WIDTHS(X, BYTES)

#define DEFINE(rows, vectors, word) \
    static void word##_##rows##x##vectors(const struct product *product, struct strip *strip) { \
        multiply_strip(product, strip, rows, vectors, WORD_##word); \
    }
TILES(DEFINE)

#define ENTRY(rows, vectors, word) [WORD_##word][(vectors)-1][(rows)-1] = word##_##rows##x##vectors,
static void (*const strips[WORD_KINDS][MAX_VECTORS][TILE_ROWS])(const struct product *,
                                                                struct strip *) = {TILES(ENTRY)};

static void multiply(const struct product *product, enum word word) {
    const struct row_tiles tiles = row_tiles_of(product->rows, TILE_ROWS);
    const int64_t first_step = product->tap_count > 0 ? product->taps[0].w : 0;
    const float *panel = product->w;
    struct strip strip;
    strip.prefetches_y = product->tap_count * product->depth >= 64 && product->y;
    if (product->requantize) strip.bounds = bounds_of(product->requantize);
    for (strip.column = 0; strip.column < product->columns; strip.column += TILE_VECTORS * LANES) {
        const int64_t left = product->columns - strip.column;
        const int vectors = left < TILE_VECTORS * LANES ? (int)(left + LANES - 1) / LANES : TILE_VECTORS;
        const size_t step_bytes = vectors * sizeof(vector);
        strip.panel = panel;
        strip.last_lanes = lanes_of(left - (vectors - 1) * LANES);
        strip.ahead = (uintptr_t)panel + first_step * step_bytes + product->lookahead * sizeof(float);
        strip.ahead_step = tiles.count <= STEPS_PER_ROUND
                               ? step_bytes
                               : (step_bytes * STEPS_PER_ROUND + tiles.count - 1) / tiles.count;
        cursor_open(&strip.cursor, product->readahead,
                    tiles.rows * vectors * LANES * steps_per_readahead(vectors), LINE_BYTES);

        strip.row = 0;
        strip.tiles = tiles.large;
        strips[word][vectors - 1][tiles.rows - 1](product, &strip);
        strip.tiles = tiles.count - tiles.large;
        if (strip.tiles > 0) strips[word][vectors - 1][tiles.rows - 2](product, &strip);
        if (left > TILE_VECTORS * LANES) panel += product->panel_stride;
    }
}

/* Of two multiply-add units a tile keeps 94% busy. For i16, a step takes an addition as well. */
#define FAMILY(kernel, terms, cost) \
    .product = (kernel), .tile_rows = TILE_ROWS, .tile_columns = TILE_VECTORS * LANES, .granule = LANES, \
    .group = (terms), .cycles = 0.53 * (cost)

static void multiply_f32(const struct product *product) { multiply(product, WORD_F32); }
const struct gemm_family KERNEL(family_f32) = {FAMILY(multiply_f32, 1, 1), .outer = KERNEL(f32_outer),
                                               .x_type = CONVOY_F32,       .w_type = CONVOY_F32,
                                               .sum_type = CONVOY_F32,     .roundings = 1};

static void multiply_i16(const struct product *product) { multiply(product, WORD_I16); }
const struct gemm_family KERNEL(family_i16) = {FAMILY(multiply_i16, 2, 1.35), .fold = KERNEL(fold_i16),
                                               .x_type = DTYPE_I16,           .w_type = DTYPE_I16,
                                               .sum_type = CONVOY_I32,        .narrows = true};

#if HAS_BYTE_DOTS
static void multiply_bytes(const struct product *product) { multiply(product, WORD_BYTES); }
const struct gemm_family KERNEL(family_bytes) = {FAMILY(multiply_bytes, 4, 1),
                                                 .fold = KERNEL(fold_bytes),
                                                 .feature = BYTE_DOTS,
                                                 .is_supported = processor_has_byte_dots,
                                                 .x_type = CONVOY_U8,
                                                 .w_type = CONVOY_I8,
                                                 .x_offset = BYTE_OFFSET,
                                                 .sum_type = CONVOY_I32,
                                                 .narrows = true};
#else
const struct gemm_family KERNEL(family_bytes) = {0};
#endif

#if HAS_BF16
static void multiply_bf16(const struct product *product) { multiply(product, WORD_BF16); }
const struct gemm_family KERNEL(family_bf16) = {FAMILY(multiply_bf16, 2, 1),
                                                .outer = KERNEL(bf16_outer),
                                                .fold = KERNEL(fold_bf16),
                                                .feature = "bf16",
                                                .is_supported = processor_has_bf16,
                                                .x_type = CONVOY_BF16,
                                                .w_type = CONVOY_BF16,
                                                .sum_type = CONVOY_F32,
                                                .narrows = true,
                                                .roundings = 2};
#else
const struct gemm_family KERNEL(family_bf16) = {0};
#endif
