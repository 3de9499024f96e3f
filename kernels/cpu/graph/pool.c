/* Maxima, means and blends over windows, with vectors across channels. */
#include <math.h>

#include "kernels/cpu/graph/instances.h"

enum { TILE_VECTORS = 4 };
enum { LONGEST_SUM = 1024 }; /* of the additions that a term goes through in f32 */

struct tile {
    enum combination combination;
    int vectors, lanes;
    bool is_f32;
};

/* A maximum drops a NaN of x, so `others` notes those. Otherwise it holds the sum of a line. */
ALWAYS_INLINE void add_line(const struct pooling *pooling, struct tile tile, ptrdiff_t at, float weight,
                            vector *results, vector *others) {
    const struct window_taps *line = &pooling->taps[2];
    for (int64_t t = 0; t < line->count; t++, at += line->step) {
        UNROLL for (int v = 0; v < tile.vectors; v++) {
            const vector x = rows_load(&pooling->x, tile.is_f32, at + v * LANES, tile.lanes);
            if (tile.combination == COMBINE_MAX) {
                results[v] = vector_max(x, results[v]);
                others[v] = (vector)((integers)others[v] | (x != x)); /* NOLINT(misc-redundant-expression) */
            } else if (tile.combination == COMBINE_BLEND) {
                results[v] = vector_fma(x, vector_broadcast(weight * line->weights[t]), results[v]);
            } else {
                others[v] += x;
            }
        }
    }
    if (tile.combination != COMBINE_MEAN) return;
    UNROLL for (int v = 0; v < tile.vectors; v++) {
        results[v] += others[v];
        others[v] = vector_zero();
    }
}

ALWAYS_INLINE void pool_tile(const struct pooling *pooling, struct tile tile, int64_t row, int64_t column) {
    const struct window_taps *taps = pooling->taps;
    vector results[TILE_VECTORS], others[TILE_VECTORS];
    UNROLL for (int v = 0; v < tile.vectors; v++) {
        results[v] = vector_broadcast(tile.combination == COMBINE_MAX ? -INFINITY : 0);
        others[v] = vector_zero();
    }
    for (int64_t i = 0; i < taps[0].count; i++)
        for (int64_t j = 0; j < taps[1].count; j++)
            add_line(pooling, tile, row * pooling->x.step + i * taps[0].step + j * taps[1].step + column,
                     tile.combination == COMBINE_BLEND ? taps[0].weights[i] * taps[1].weights[j] : 1, results,
                     others);
    UNROLL for (int v = 0; v < tile.vectors; v++) {
        if (tile.combination == COMBINE_MAX)
            results[v] = (vector)((integers)results[v] | (integers)others[v]);
        if (tile.combination == COMBINE_MEAN) results[v] /= pooling->divisor;
        rows_store(&pooling->out, tile.is_f32, row * pooling->out.step + column + v * LANES, results[v],
                   tile.lanes);
    }
}

ALWAYS_INLINE void pool_rows(const struct pooling *given, enum combination combination) {
    const struct pooling pooling = *given; /* a copy, which the compiler knows that no store changes */
    const bool is_f32 = pooling.x.type == CONVOY_F32 && pooling.out.type == CONVOY_F32;
    for (int64_t row = 0; row < pooling.rows; row++) {
        int64_t column = 0;
        for (; is_f32 && column <= pooling.columns - TILE_VECTORS * LANES; column += TILE_VECTORS * LANES)
            pool_tile(&pooling, (struct tile){combination, TILE_VECTORS, LANES, true}, row, column);
        for (; column <= pooling.columns - 2 * LANES; column += 2 * LANES)
            pool_tile(&pooling, (struct tile){combination, 2, LANES, false}, row, column);
        for (; column < pooling.columns; column += LANES)
            pool_tile(&pooling, (struct tile){combination, 1, lanes_of(pooling.columns - column), false}, row,
                      column);
    }
}

static void average_in_f64(const struct pooling *pooling, int64_t row, int64_t column) {
    const struct window_taps *taps = pooling->taps;
    const int lanes = lanes_of(pooling->columns - column);
    double sums[LANES] = {0};
    for (int64_t line = 0; line < taps[0].count * taps[1].count; line++) {
        ptrdiff_t at = row * pooling->x.step + line / taps[1].count * taps[0].step +
                       line % taps[1].count * taps[1].step + column;
        for (int64_t t = 0; t < taps[2].count; t++, at += taps[2].step) {
            const vector x = rows_load(&pooling->x, false, at, lanes);
            for (int i = 0; i < LANES; i++) sums[i] += x[i];
        }
    }
    vector means = vector_zero();
    for (int i = 0; i < LANES; i++) means[i] = (float)(sums[i] / pooling->divisor);
    rows_store(&pooling->out, false, row * pooling->out.step + column, means, lanes);
}

void KERNEL(pool)(const struct pooling *given) {
    const struct window_taps *taps = given->taps;
    if (given->combination == COMBINE_MEAN && taps[0].count * taps[1].count + taps[2].count > LONGEST_SUM) {
        for (int64_t row = 0; row < given->rows; row++)
            for (int64_t column = 0; column < given->columns; column += LANES)
                average_in_f64(given, row, column);
        return;
    }
    switch (given->combination) {
    case COMBINE_MAX: pool_rows(given, COMBINE_MAX); break;
    case COMBINE_MEAN: pool_rows(given, COMBINE_MEAN); break;
    case COMBINE_BLEND: pool_rows(given, COMBINE_BLEND); break;
    }
}
