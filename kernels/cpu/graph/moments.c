/* The sums that norms need: down columns, and along rows. A variance is always summed about a mean that is
 * already known, so a large mean cancels nothing. */
#include <math.h>

#include "kernels/cpu/graph/instances.h"

/* ---- Down columns: a few rows at a time, so that memory is read in order ---- */

enum { TILE_ROWS = 8 };

struct tile {
    int rows, lanes;
    bool is_f32;
};

ALWAYS_INLINE vector center_at(const float *centers, int64_t column, int lanes) {
    return centers ? vector_load_some(centers + column, lanes) : vector_zero();
}

ALWAYS_INLINE void add_to(float *to, const vector parts[2], int lanes) {
    vector_store_some(to, vector_load_some(to, lanes) + (parts[0] + parts[1]), lanes);
}

ALWAYS_INLINE void sum_tile(const struct column_sums *job, struct tile tile, int64_t row, int64_t column) {
    const vector center = center_at(job->centers, column, tile.lanes);
    const vector other_center = center_at(job->other_centers, column, tile.lanes);
    vector sums[2] = {vector_zero(), vector_zero()}, products[2] = {vector_zero(), vector_zero()};
    vector deviations[TILE_ROWS];
    UNROLL for (int r = 0; r < tile.rows; r++) {
        deviations[r] =
            rows_load(&job->x, tile.is_f32, (row + r) * job->x.step + column, tile.lanes) - center;
        sums[r % 2] += deviations[r];
    }
    add_to(job->sums + column, sums, tile.lanes);
    if (!job->products) return;
    if (job->other.values) {
        UNROLL for (int r = 0; r < tile.rows; r++) {
            const vector other =
                rows_load(&job->other, tile.is_f32, (row + r) * job->other.step + column, tile.lanes);
            products[r % 2] = vector_fma(deviations[r], other - other_center, products[r % 2]);
        }
    } else {
        UNROLL for (int r = 0; r < tile.rows; r++) products[r % 2] =
            vector_fma(deviations[r], deviations[r], products[r % 2]);
    }
    add_to(job->products + column, products, tile.lanes);
}

ALWAYS_INLINE void sum_rows(const struct column_sums *job, int rows, int64_t row) {
    const bool is_f32 = job->x.type == CONVOY_F32 && (!job->other.values || job->other.type == CONVOY_F32);
    int64_t column = 0;
    for (; is_f32 && column <= job->columns - LANES; column += LANES)
        sum_tile(job, (struct tile){rows, LANES, true}, row, column);
    for (; column < job->columns; column += LANES)
        sum_tile(job, (struct tile){rows, lanes_of(job->columns - column), false}, row, column);
}

void KERNEL(sum_columns)(const struct column_sums *given) {
    const struct column_sums job = *given; /* a copy, which the compiler knows that no store changes */
    memset(job.sums, 0, (size_t)job.columns * sizeof(float));
    if (job.products) memset(job.products, 0, (size_t)job.columns * sizeof(float));
    int64_t row = 0;
    for (; row <= job.rows - TILE_ROWS; row += TILE_ROWS) sum_rows(&job, TILE_ROWS, row);
    for (; row < job.rows; row++) sum_rows(&job, 1, row);
}

/* ---- Along rows ---- */

enum { COLUMNS_IN_A_SUM = 256 * LANES }; /* a longer row is summed in parts */

struct deviations {
    double sum, squares;
};

/* The lanes past the row's end are 0. */
ALWAYS_INLINE vector deviation_at(const struct row_norm *norm, bool is_f32, ptrdiff_t at, int lanes,
                                  float center) {
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vector deviation = rows_load(&norm->x, is_f32, at, lanes) - center;
    return lanes == LANES ? deviation
                          : vector_choose(vector_load(numbers) < (float)lanes, deviation, vector_zero());
}

ALWAYS_INLINE struct deviations sum_row(const struct row_norm *norm, bool is_f32, int64_t row, float center) {
    struct deviations total = {0, 0};
    for (int64_t begin = 0; begin < norm->columns; begin += COLUMNS_IN_A_SUM) {
        ptrdiff_t at = row * norm->x.step + begin;
        int64_t left = norm->columns - begin < COLUMNS_IN_A_SUM ? norm->columns - begin : COLUMNS_IN_A_SUM;
        vector sum = vector_zero(), squares = vector_zero();
        for (; left >= 2 * LANES; left -= 2 * LANES, at += 2 * LANES) {
            const vector a = deviation_at(norm, is_f32, at, LANES, center);
            const vector b = deviation_at(norm, is_f32, at + LANES, LANES, center);
            sum += a + b;
            squares += vector_fma(a, a, b * b);
        }
        for (; left > 0; left -= LANES, at += LANES) {
            const vector a = deviation_at(norm, is_f32, at, lanes_of(left), center);
            sum += a;
            squares += a * a;
        }
        total.sum += vector_sum(sum);
        total.squares += vector_sum(squares);
    }
    return total;
}

struct moments {
    float center, rest; /* the mean is their sum */
    float factor;
};

ALWAYS_INLINE void normalize_vector(const struct row_norm *norm, bool is_f32, int64_t row, int64_t column,
                                    int lanes, struct moments moments) {
    const vector x = rows_load(&norm->x, is_f32, row * norm->x.step + column, lanes);
    vector result = (x - moments.center - moments.rest) * moments.factor;
    if (norm->scale) result *= vector_load_some(norm->scale + column, lanes);
    if (norm->shift) result += vector_load_some(norm->shift + column, lanes);
    rows_store(&norm->out, is_f32, row * norm->out.step + column, result, lanes);
}

/* Each pass over a row waits for the last, so several rows go together. */
ALWAYS_INLINE void normalize_rows(const struct row_norm *given, bool is_f32) {
    const struct row_norm norm = *given;
    const double share = 1 / (double)norm.columns;
    for (int64_t first = 0; first < norm.rows; first += TILE_ROWS) {
        const int64_t count = norm.rows - first < TILE_ROWS ? norm.rows - first : TILE_ROWS;
        struct moments moments[TILE_ROWS];
        for (int64_t r = 0; r < count; r++)
            moments[r].center = (float)(sum_row(&norm, is_f32, first + r, 0).sum * share);
        for (int64_t r = 0; r < count; r++) {
            const struct deviations sums = sum_row(&norm, is_f32, first + r, moments[r].center);
            const double rest = sums.sum * share, variance = sums.squares * share - rest * rest;
            moments[r].rest = (float)rest;
            moments[r].factor = 1 / sqrtf((variance < 0 ? 0 : (float)variance) + norm.epsilon);
        }
        for (int64_t r = 0; r < count; r++) {
            int64_t column = 0;
            for (; column <= norm.columns - LANES; column += LANES)
                normalize_vector(&norm, is_f32, first + r, column, LANES, moments[r]);
            if (column < norm.columns)
                normalize_vector(&norm, is_f32, first + r, column, (int)(norm.columns - column), moments[r]);
        }
    }
}

void KERNEL(normalize_rows)(const struct row_norm *given) {
    if (given->x.type == CONVOY_F32 && given->out.type == CONVOY_F32)
        normalize_rows(given, true);
    else
        normalize_rows(given, false);
}
