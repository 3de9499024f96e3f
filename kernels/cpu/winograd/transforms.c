/* Winograd's transforms of two-dimensional tiles, with vectors across channels: each applies a map of
 * toom_cook.h along one axis and then along the other. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/guard/noise.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/winograd/toom_cook.h"
#include "kernels/cpu/winograd/toom_cook_exact.h"

enum kind { INPUT, FILTER, OUTPUT, GRADIENT_INPUT, OUTPUT_GRADIENT, FILTER_GRADIENT };

/* An instance, in literals. */
struct form {
    enum kind kind;
    int high, wide; /* points */
    bool is_exact;
};

ALWAYS_INLINE bool takes_x(struct form form) { return form.kind == INPUT || form.kind == GRADIENT_INPUT; }

ALWAYS_INLINE void spread(struct form form, const vector *samples, int count, vector *values, int points) {
    if (takes_x(form) && form.is_exact) exact_input(samples, values, points);
    if (takes_x(form) && !form.is_exact) toom_input(samples, values, points);
    if (!takes_x(form) && form.is_exact) exact_evaluate(samples, count, values, points);
    if (!takes_x(form) && !form.is_exact) toom_evaluate(samples, count, values, points);
}

ALWAYS_INLINE vector gather(struct form form, const vector *values, int index, int count, int points) {
    return form.is_exact ? exact_gather(values, index, count, points)
                         : toom_gather(values, index, count, points);
}

/* One vector of channels of one tile. */
struct tile {
    ptrdiff_t origin, points; /* offsets, the channel included */
    unsigned rows, columns;   /* a bit for each sample that exists */
    int64_t channel;
    int lanes;
    /* For the guard. */
    float outer_powers[2]; /* along the height and the width */
    const struct transform *given;
    uint64_t *doubts;
    ptrdiff_t window;              /* of its first result */
    float least_sum, largest_norm; /* of its windows */
};

/* The most samples that a tile of the filter or of y has along an axis. */
ALWAYS_INLINE int most_samples(int points) { return points == 1 ? 1 : points - 1; }

ALWAYS_INLINE unsigned samples_present(struct tile_axis samples, int64_t shift) {
    const int64_t begin = samples.begin > shift ? samples.begin - shift : 0;
    const int64_t end = samples.end - shift < samples.count ? samples.end - shift : samples.count;
    return begin < end ? (1U << end) - (1U << begin) : 0;
}

ALWAYS_INLINE void load_row(const struct transform *transform, struct tile tile, int row, vector *samples,
                            int count) {
    const unsigned present = (unsigned)opaque(tile.rows >> row & 1 ? tile.columns : 0);
    ptrdiff_t at = tile.origin + row * transform->rows.step;
    UNROLL for (int j = 0; j < count; j++, at = opaque(at + transform->columns.step)) samples[j] =
        __builtin_expect(present >> j & 1, 1) ? vector_load_some(transform->from + at, tile.lanes)
                                              : vector_zero();
}

/* The sum of the squares of column j of the points, each times `scale` and the most that the transform back
 * multiplies it by. */
ALWAYS_INLINE vector column_energy(const vector *values, int j, vector scale, struct tile tile,
                                   struct form form) {
    vector energy = vector_zero();
    UNROLL for (int i = 0; i < form.high; i++) {
        const vector value =
            values[i] * (point_is_outer(form.high, i) ? scale * tile.outer_powers[0] : scale);
        energy = i == 0 ? value * value : vector_fma(value, value, energy);
    }
    return point_is_outer(form.wide, j) ? energy * (tile.outer_powers[1] * tile.outer_powers[1]) : energy;
}

ALWAYS_INLINE vector largest_magnitude(const vector *values, int count) {
    vector largest = vector_abs(values[0]);
    UNROLL for (int i = 1; i < count; i++) largest = vector_max(largest, vector_abs(values[i]));
    return largest;
}

ALWAYS_INLINE void to_points(const struct transform *transform, struct tile tile, struct form form) {
    const int high = form.high;
    const int wide = form.wide;
    vector halfway[MAX_POINTS][MAX_POINTS]; /* by point along the width, then by row */
    const int rows = takes_x(form) ? high : most_samples(high);
    UNROLL for (int i = 0; i < rows; i++) {
        if (!takes_x(form) && i >= 2 && i >= transform->rows.count) break;
        vector samples[MAX_POINTS];
        vector values[MAX_POINTS];
        load_row(transform, tile, i, samples, takes_x(form) ? wide : most_samples(wide));
        spread(form, samples, transform->columns.count, values, wide);
        UNROLL for (int j = 0; j < wide; j++) halfway[j][i] = values[j];
    }
    vector largest = vector_zero();
    vector energy = vector_zero();
    UNROLL for (int j = 0; j < wide; j++) {
        vector values[MAX_POINTS];
        spread(form, halfway[j], transform->rows.count, values, high);
        UNROLL for (int i = 0; i < high; i++) {
            if (!takes_x(form) && !form.is_exact) values[i] *= point_weight(high, i) * point_weight(wide, j);
        }
        if (form.kind == GRADIENT_INPUT) largest = vector_max(largest, largest_magnitude(values, high));
        if (form.kind == OUTPUT_GRADIENT) energy += column_energy(values, j, vector_broadcast(1), tile, form);
        ptrdiff_t at = tile.points + j * transform->point_step;
        UNROLL for (int i = 0; i < high; i++, at = opaque(at + wide * transform->point_step))
            vector_store_some(transform->to + at, values[i], tile.lanes);
    }
    if (form.kind == GRADIENT_INPUT || form.kind == OUTPUT_GRADIENT)
        vector_store_some(transform->to + tile.points + high * wide * transform->point_step,
                          form.kind == GRADIENT_INPUT ? largest * largest : energy, tile.lanes);
}

/* The first half of a transform back, by row and then by point along the width. Returns the energy of the
 * points in units of `noise`, if they are not exact. */
ALWAYS_INLINE vector gather_columns(const struct transform *transform, struct tile tile, struct form form,
                                    vector noise, vector halfway[MAX_POINTS][MAX_POINTS]) {
    const vector scale = 1.0F / noise_unit(noise);
    vector energy = vector_zero();
    UNROLL for (int j = 0; j < form.wide; j++) {
        vector values[MAX_POINTS];
        ptrdiff_t at = tile.points + j * transform->point_step;
        UNROLL for (int i = 0; i < form.high; i++, at = opaque(at + form.wide * transform->point_step))
            values[i] = vector_load_some(transform->from + at, tile.lanes);
        if (!form.is_exact) energy += column_energy(values, j, scale, tile, form);
        UNROLL for (int i = 0; i < most_samples(form.high); i++) {
            if (i >= 2 && i >= transform->rows.count) break;
            halfway[i][j] = gather(form, values, i, transform->rows.count, form.high);
        }
    }
    return energy;
}

/* The noise that the operands of a tile let one expect. */
ALWAYS_INLINE vector expected_noise(const struct transform *transform, struct tile tile, struct form form) {
    const struct tile_guard *guard = &transform->guard;
    if (form.is_exact) return vector_zero();
    if (form.kind == FILTER_GRADIENT)
        return vector_sqrt(vector_load_some(
            transform->from + tile.points + form.high * form.wide * transform->point_step, tile.lanes));
    return vector_load_some(guard->filter.rms + tile.channel, tile.lanes) *
           (tile.largest_norm * (TOOM_GAIN(form.high) * TOOM_GAIN(form.wide)));
}

/* What the outermost results of a tile need. */
ALWAYS_INLINE vector tile_need(const struct transform *transform, struct tile tile, struct form form,
                               vector noise, vector energy) {
    const struct tile_guard *guard = &transform->guard;
    vector excess = noise_excess(noise, energy);
    if (form.kind == OUTPUT)
        return noise_need((noise + excess) *
                              vector_load_some(guard->filter.caution + tile.channel, tile.lanes),
                          guard->tolerance);
    if (transform->epilogue.addend) excess += vector_load_some(guard->excess + tile.channel, tile.lanes);
    if (!guard->is_last) vector_store_some(guard->excess + tile.channel, excess, tile.lanes);
    return noise_need(noise + excess, guard->tolerance);
}

/* The bare results of one vector of channels of a tile, by row and column. */
struct bare_tile {
    vector level, shortfall, need;
    vector results[MAX_POINTS][MAX_POINTS];
};

static void judge_results(const struct transform *transform, const struct tile *tile,
                          const struct bare_tile *bare, float inner_high, float inner_wide) {
    const struct tile_guard *guard = &transform->guard;
    const int rows = __builtin_popcount(tile->rows);
    const int columns = __builtin_popcount(tile->columns);
    const int last_column = transform->columns.count - 1;
    const unsigned lanes = (1U << tile->lanes) - 1;
    const int64_t first_bit = guard->first_bit + tile->channel;
    for (int i = 0; i < rows; i++) {
        const struct windows windows =
            windows_from(guard->windows, tile->window + i * guard->windows.row_step);
        const float row_share = i > 0 && i < transform->rows.count - 1 ? inner_high : 1;
        uint64_t *doubts = tile->doubts + i * transform->columns.count;
        float *shares = guard->shares + (doubts - guard->doubts);
        UNROLL for (int j = 0; j < MAX_POINTS - 1; j++) {
            if (j >= columns) continue;
            const float share = (j == 0 || j == last_column ? row_share : row_share * inner_wide) *
                                need_for_contrast(tile->largest_norm, windows.norms[j]);
            const vector least =
                least_magnitudes(bare->level, bare->shortfall, windows.sums[j], windows.norms[j]);
            const unsigned met =
                lanes_above(vector_max(least, vector_abs(bare->results[i][j])), bare->need * share);
            doubts[j] |= (uint64_t)(lanes & ~met) << first_bit;
            shares[j] = share > shares[j] ? share : shares[j];
        }
    }
}

/* On even data, one bound for all its windows meets a tile's need. */
ALWAYS_INLINE void judge_tile(const struct transform *transform, struct tile tile, struct form form,
                              struct bare_tile *bare) {
    bare->level = vector_load_some(transform->guard.filter.level + tile.channel, tile.lanes);
    bare->shortfall = vector_load_some(transform->guard.filter.shortfall + tile.channel, tile.lanes);
    const vector least = least_magnitudes(bare->level, bare->shortfall, tile.least_sum, tile.largest_norm);
    if (lanes_in_doubt(least, bare->need, tile.lanes) == 0) return;
    vector_store_some(transform->guard.notes + tile.points +
                          (form.high * form.wide - 1) * transform->point_step,
                      bare->need, tile.lanes);
    const struct tile copy = tile; /* so that the tile itself stays in registers */
    judge_results(tile.given, &copy, bare, TOOM_INNER(form.high), TOOM_INNER(form.wide));
}

static void judge_taps(const struct transform *transform, const struct tile *tile,
                       const struct bare_tile *bare, float inner_high, float inner_wide) {
    const struct tile_guard *guard = &transform->guard;
    for (int i = 0; tile->rows >> i & 1; i++)
        for (int j = 0; tile->columns >> j & 1; j++) {
            const ptrdiff_t tap = i * guard->tap_steps[0] + j * guard->tap_steps[1];
            float *sizes = guard->evidence + tap * transform->channels + tile->channel;
            vector evidence = vector_abs(bare->results[i][j]);
            if (transform->epilogue.addend) evidence += vector_load_some(sizes, tile->lanes);
            const float share = (i > 0 && i < transform->rows.count - 1 ? inner_high : 1) *
                                (j > 0 && j < transform->columns.count - 1 ? inner_wide : 1);
            vector_store_some(sizes, guard->is_last ? bare->need * (HIDDEN_GROWTH * share) : evidence,
                              tile->lanes);
            guard->doubts[tap * words_for(transform->channels) + tile->channel / DOUBT_BITS] |=
                (uint64_t)lanes_in_doubt(vector_max(bare->level, evidence), bare->need * share, tile->lanes)
                << tile->channel % DOUBT_BITS;
        }
}

/* Likewise the floor. */
ALWAYS_INLINE void judge_filter(const struct transform *transform, struct tile tile, struct form form,
                                struct bare_tile *bare) {
    bare->level =
        vector_load_some(transform->guard.levels + tile.channel, tile.lanes) * transform->guard.floor;
    if (transform->guard.is_last && lanes_in_doubt(bare->level, bare->need, tile.lanes) == 0) return;
    const struct tile copy = tile;
    judge_taps(tile.given, &copy, bare, TOOM_INNER(form.high), TOOM_INNER(form.wide));
}

ALWAYS_INLINE void store_exactly(const struct transform *transform, ptrdiff_t at, words result, int lanes) {
    if (transform->epilogue.addend) result += (words)vector_load_some(transform->epilogue.addend + at, lanes);
    vector_store_some(transform->to + at, (vector)result, lanes);
}

ALWAYS_INLINE void from_points(const struct transform *transform, struct tile tile, struct form form) {
    const int high = form.high;
    const int wide = form.wide;
    vector halfway[MAX_POINTS][MAX_POINTS];
    struct bare_tile bare;
    const vector noise = expected_noise(transform, tile, form);
    const vector energy = gather_columns(transform, tile, form, noise, halfway);
    if (!form.is_exact) bare.need = tile_need(transform, tile, form, noise, energy);

    const struct epilogue *epilogue = &transform->epilogue;
    const vector scale =
        epilogue->scale ? vector_load_some(epilogue->scale + tile.channel, tile.lanes) : vector_broadcast(1);
    const vector bias =
        epilogue->bias ? vector_load_some(epilogue->bias + tile.channel, tile.lanes) : vector_zero();
    ptrdiff_t note = tile.points;
    UNROLL for (int i = 0; i < most_samples(high); i++) {
        if ((i >= 2 && i >= transform->rows.count) || !(tile.rows >> i & 1)) break;
        ptrdiff_t at = tile.origin + i * transform->rows.step;
        UNROLL for (int j = 0; j < most_samples(wide); j++, at = opaque(at + transform->columns.step)) {
            if (!(tile.columns >> j & 1)) break;
            vector result = gather(form, halfway[i], j, transform->columns.count, wide);
            if (form.is_exact) {
                store_exactly(transform, at, exact_result(result, (high > 1) + (wide > 1)), tile.lanes);
                continue;
            }
            bare.results[i][j] = result;
            if (form.kind == OUTPUT) result = vector_fma(result, scale, bias);
            if (__builtin_expect(epilogue->addend != NULL, 0)) {
                const vector addend = vector_load_some(epilogue->addend + at, tile.lanes);
                if (form.kind == OUTPUT) vector_store_some(transform->guard.notes + note, addend, tile.lanes);
                note = opaque(note + transform->point_step);
                result += addend;
            }
            if (form.kind == OUTPUT) epilogue_end(epilogue, &result, 1);
            vector_store_some(transform->to + at, result, tile.lanes);
        }
    }
    if (form.kind == OUTPUT && !form.is_exact) judge_tile(transform, tile, form, &bare);
    if (form.kind == FILTER_GRADIENT) judge_filter(transform, tile, form, &bare);
}

ALWAYS_INLINE void transform_vector(const struct transform *transform, struct tile tile, int64_t channel,
                                    int lanes, struct form form) {
    tile.origin += channel;
    tile.points += channel;
    tile.channel = channel;
    tile.lanes = lanes;
    if (form.kind == OUTPUT || form.kind == FILTER_GRADIENT)
        from_points(transform, tile, form);
    else
        to_points(transform, tile, form);
}

ALWAYS_INLINE void activate_tile(const struct transform *transform, struct tile tile) {
    for (int i = 0; tile.rows >> i & 1 && tile.columns; i++)
        epilogue_activate(&transform->epilogue,
                          (struct finish){.values = transform->to + tile.origin + i * transform->rows.step,
                                          .rows = __builtin_popcount(tile.columns),
                                          .columns = transform->channels,
                                          .step = transform->columns.step});
}

ALWAYS_INLINE void place_windows(const struct transform *transform, int64_t number, struct tile *tile) {
    const struct tile_guard *guard = &transform->guard;
    tile->doubts = guard->doubts + number * transform->rows.count * transform->columns.count;
    tile->window = number * transform->advance;
    const struct windows extremes =
        windows_from(guard->windows, tile->window + transform->rows.count * guard->windows.row_step);
    tile->least_sum = extremes.sums[0];
    tile->largest_norm = extremes.norms[0];
}

/* Of a form's transform back, or of the one that it is the adjoint of, which gives the taps. */
ALWAYS_INLINE float outer_power_of(struct form form, int points, int count) {
    return outer_power(points, form.kind == OUTPUT_GRADIENT ? points + 1 - count : count);
}

ALWAYS_INLINE void transform_tiles(const struct transform *given, struct form form) {
    const struct transform transform = *given; /* a copy, which the compiler knows that no store changes */
    struct tile tile = {.rows = samples_present(transform.rows, 0),
                        .outer_powers = {outer_power_of(form, form.high, transform.rows.count),
                                         outer_power_of(form, form.wide, transform.columns.count)},
                        .given = given};
    for (int64_t t = 0; t < transform.tiles; t++) {
        tile.origin = transform.origin + t * transform.advance * transform.columns.step;
        tile.points = t * transform.tile_step;
        tile.columns = samples_present(transform.columns, t * transform.advance);
        if (form.kind == OUTPUT && !form.is_exact) place_windows(&transform, t, &tile);
        int64_t channel = 0;
        for (; channel <= transform.channels - LANES; channel += LANES)
            transform_vector(&transform, tile, channel, LANES, form);
        if (channel < transform.channels)
            transform_vector(&transform, tile, channel, (int)(transform.channels - channel) % LANES, form);
        if (form.kind == OUTPUT && transform.epilogue.activation > CONVOY_RELU6)
            activate_tile(&transform, tile);
    }
}

/* Eight points along both axes would exceed the library's bound on the error. */
#define GRIDS(X) X(1, 6) X(1, 8) X(6, 1) X(8, 1) X(4, 4) X(6, 6)

#define DEFINE_ONE(name, kind, high, wide, is_exact) \
    static void name##_##high##x##wide(const struct transform *t) { \
        transform_tiles(t, (struct form){kind, high, wide, is_exact}); \
    }
#define DEFINE(high, wide) \
    DEFINE_ONE(input, INPUT, high, wide, false) \
    DEFINE_ONE(filter, FILTER, high, wide, false) \
    DEFINE_ONE(output, OUTPUT, high, wide, false) \
    DEFINE_ONE(gradient_input, GRADIENT_INPUT, high, wide, false) \
    DEFINE_ONE(output_gradient, OUTPUT_GRADIENT, high, wide, false) \
    DEFINE_ONE(filter_gradient, FILTER_GRADIENT, high, wide, false)
GRIDS(DEFINE)

#define ENTRY(high, wide) \
    {{high, wide}, \
     input_##high##x##wide, \
     filter_##high##x##wide, \
     output_##high##x##wide, \
     gradient_input_##high##x##wide, \
     output_gradient_##high##x##wide, \
     filter_gradient_##high##x##wide},
const struct winograd_kernels KERNEL(winograd)[] = {GRIDS(ENTRY){.points = {0, 0}}};

#define EXACT_GRIDS(X) X(1, 6) X(6, 1) X(6, 6)

#define DEFINE_EXACT(high, wide) \
    DEFINE_ONE(exact_input, INPUT, high, wide, true) \
    DEFINE_ONE(exact_filter, FILTER, high, wide, true) \
    DEFINE_ONE(exact_output, OUTPUT, high, wide, true)
EXACT_GRIDS(DEFINE_EXACT)

#define EXACT_ENTRY(high, wide) \
    {{high, wide}, \
     .input = exact_input_##high##x##wide, \
     .filter = exact_filter_##high##x##wide, \
     .output = exact_output_##high##x##wide},
const struct winograd_kernels KERNEL(exact_winograd)[] = {EXACT_GRIDS(EXACT_ENTRY){.points = {0, 0}}};
