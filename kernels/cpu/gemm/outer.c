/* The product behind a filter gradient, whose sum runs over pixels: both operands have their channels
 * contiguous, so a tile is a sum of outer products. */
#include "kernels/cpu/gemm/tile.h"
#include "kernels/cpu/readahead.h"

struct place {
    int64_t row, column;
    struct cursor cursor;
};

ALWAYS_INLINE void multiply_step(vector sums[TILE_ROWS][MAX_VECTORS], const float *a, const float *b,
                                 int rows, int vectors, int lanes, enum word word) {
    vector factors[MAX_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) factors[v] = vector_load_some(b + v * LANES, lanes);
    UNROLL for (int r = 0; r < rows; r++) {
        const vector factor = vector_broadcast(a[r]);
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] =
            vector_step(word, sums[r][v], factor, factors[v]);
    }
}

/* Only a tile of one vector may be short of lanes. */
ALWAYS_INLINE void multiply_tile(const struct outer_product *product, struct place *place, int rows,
                                 int vectors, int lanes, enum word word) {
    if (vectors > TILE_VECTORS || !has_word(word)) return;
    float *c = product->c + place->row * product->c_step + place->column;
    const ptrdiff_t c_step = product->c_step;
    vector sums[TILE_ROWS][MAX_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int i = 0; i < vectors * LANES; i += LINE_FLOATS)
            __builtin_prefetch(c + r * c_step + i, 1);
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = vector_zero();
    }

    const float *a = product->a + place->row;
    const float *b = product->b + place->column;
    const ptrdiff_t a_step = product->a_step;
    const ptrdiff_t b_step = product->b_step;
    ptrdiff_t a_at = 0;
    ptrdiff_t b_at = 0;
    uintptr_t later = place->cursor.span->begin;
    for (int64_t pairs = product->steps / 2; pairs > 0; pairs--, a_at += 2 * a_step, b_at += 2 * b_step) {
        multiply_step(sums, a + a_at, b + b_at, rows, vectors, lanes, word);
        later = cursor_prefetch(&place->cursor, later);
        multiply_step(sums, a + a_at + a_step, b + b_at + b_step, rows, vectors, lanes, word);
        if (steps_per_readahead(vectors) == 1) later = cursor_prefetch(&place->cursor, later);
    }
    if (product->steps % 2) multiply_step(sums, a + a_at, b + b_at, rows, vectors, lanes, word);
    cursor_settle(&place->cursor, later);

    const bool accumulate = product->accumulate;
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            float *to = c + r * c_step + v * LANES;
            vector_store_some(to, accumulate ? sums[r][v] + vector_load_some(to, lanes) : sums[r][v], lanes);
        }
    }
}

/* No vectors stands for the columns that are left after the last whole one. */
#define WIDTHS(X, word) \
    ROW_COUNTS(X, 0, word) \
    ROW_COUNTS(X, 1, word) ROW_COUNTS(X, 2, word) ROW_COUNTS(X, 3, word) ROW_COUNTS(X, 4, word)
#define TILES(X) WIDTHS(X, F32) WIDTHS(X, BF16)

ALWAYS_INLINE void multiply_place(const struct outer_product *product, struct place *place, int rows,
                                  int vectors, enum word word) {
    if (vectors > 0)
        multiply_tile(product, place, rows, vectors, LANES, word);
    else
        multiply_tile(product, place, rows, 1, (int)((uint64_t)product->columns % LANES), word);
}

#define DEFINE(rows, vectors, word) \
    static void word##_##rows##x##vectors(const struct outer_product *product, struct place *place) { \
        multiply_place(product, place, rows, vectors, WORD_##word); \
    }
TILES(DEFINE)

#define ENTRY(rows, vectors, word) [WORD_##word][vectors][(rows)-1] = word##_##rows##x##vectors,
static void (*const tiles[][MAX_VECTORS + 1][TILE_ROWS])(const struct outer_product *,
                                                         struct place *) = {TILES(ENTRY)};

static void multiply(const struct outer_product *product, enum word word) {
    const struct row_tiles split = row_tiles_of(product->rows, TILE_ROWS);
    struct place place;
    for (place.column = 0; place.column < product->columns;) {
        const int64_t whole = (product->columns - place.column) / LANES;
        /* Five vectors go better as three and two than as four and one. */
        const int vectors = whole == 5 && TILE_VECTORS == 4 ? 3
                            : whole < TILE_VECTORS          ? (int)whole
                                                            : TILE_VECTORS;
        const int width = (vectors > 0 ? vectors : 1) * LANES;
        cursor_open(&place.cursor, product->readahead, split.rows * width * steps_per_readahead(vectors),
                    LINE_BYTES);
        place.row = 0;
        for (int64_t tile = 0; tile < split.count; tile++) {
            const int rows = split.rows - (tile >= split.large);
            tiles[word][vectors][rows - 1](product, &place);
            place.row += rows;
        }
        place.column += width;
    }
}

void KERNEL(f32_outer)(const struct outer_product *product) { multiply(product, WORD_F32); }
void KERNEL(bf16_outer)(const struct outer_product *product) { multiply(product, WORD_BF16); }
