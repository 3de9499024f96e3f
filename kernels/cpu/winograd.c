/* Winograd's transforms of two-dimensional tiles, with vectors across channels: each applies a map of
 * toom_cook.h along one axis and then along the other. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/toom_cook.h"
#include "kernels/cpu/toom_cook_exact.h"

enum kind { INPUT, FILTER, OUTPUT, OUTPUT_GRADIENT, FILTER_GRADIENT };

/* An instance, in literals. */
struct form {
    enum kind kind;
    int high, wide; /* points */
    bool is_exact;
};

ALWAYS_INLINE void spread(struct form form, const vector *samples, int count, vector *values, int points) {
    if (form.kind == INPUT && form.is_exact) exact_input(samples, values, points);
    if (form.kind == INPUT && !form.is_exact) toom_input(samples, values, points);
    if (form.kind != INPUT && form.is_exact) exact_evaluate(samples, count, values, points);
    if (form.kind != INPUT && !form.is_exact) toom_evaluate(samples, count, values, points);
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

ALWAYS_INLINE void to_points(const struct transform *transform, struct tile tile, struct form form) {
    const int high = form.high;
    const int wide = form.wide;
    vector halfway[MAX_POINTS][MAX_POINTS]; /* by point along the width, then by row */
    const int rows = form.kind == INPUT ? high : most_samples(high);
    UNROLL for (int i = 0; i < rows; i++) {
        if (form.kind != INPUT && i >= 2 && i >= transform->rows.count) break;
        vector samples[MAX_POINTS];
        vector values[MAX_POINTS];
        load_row(transform, tile, i, samples, form.kind == INPUT ? wide : most_samples(wide));
        spread(form, samples, transform->columns.count, values, wide);
        UNROLL for (int j = 0; j < wide; j++) halfway[j][i] = values[j];
    }
    UNROLL for (int j = 0; j < wide; j++) {
        vector values[MAX_POINTS];
        spread(form, halfway[j], transform->rows.count, values, high);
        ptrdiff_t at = tile.points + j * transform->point_step;
        UNROLL for (int i = 0; i < high; i++, at = opaque(at + wide * transform->point_step)) {
            if (form.kind == FILTER && !form.is_exact)
                values[i] *= vector_broadcast(point_weight(high, i) * point_weight(wide, j));
            vector_store_some(transform->to + at, values[i], tile.lanes);
        }
    }
}

ALWAYS_INLINE void store_exactly(const struct transform *transform, ptrdiff_t at, words result, int lanes) {
    if (transform->epilogue.addend) result += (words)vector_load_some(transform->epilogue.addend + at, lanes);
    vector_store_some(transform->to + at, (vector)result, lanes);
}

ALWAYS_INLINE void from_points(const struct transform *transform, struct tile tile, struct form form) {
    const int high = form.high;
    const int wide = form.wide;
    vector halfway[MAX_POINTS][MAX_POINTS]; /* by row, then by point along the width */
    UNROLL for (int j = 0; j < wide; j++) {
        vector values[MAX_POINTS];
        ptrdiff_t at = tile.points + j * transform->point_step;
        UNROLL for (int i = 0; i < high; i++, at = opaque(at + wide * transform->point_step)) {
            values[i] = vector_load_some(transform->from + at, tile.lanes);
            if (form.kind == FILTER_GRADIENT)
                values[i] *= vector_broadcast(point_weight(high, i) * point_weight(wide, j));
        }
        UNROLL for (int i = 0; i < most_samples(high); i++) {
            if (i >= 2 && i >= transform->rows.count) break;
            halfway[i][j] = gather(form, values, i, transform->rows.count, high);
        }
    }
    const struct epilogue *epilogue = &transform->epilogue;
    const vector scale =
        epilogue->scale ? vector_load_some(epilogue->scale + tile.channel, tile.lanes) : vector_broadcast(1);
    const vector bias =
        epilogue->bias ? vector_load_some(epilogue->bias + tile.channel, tile.lanes) : vector_zero();
    UNROLL for (int i = 0; i < most_samples(high); i++) {
        if ((i >= 2 && i >= transform->rows.count) || !(tile.rows >> i & 1)) return;
        ptrdiff_t at = tile.origin + i * transform->rows.step;
        UNROLL for (int j = 0; j < most_samples(wide); j++, at = opaque(at + transform->columns.step)) {
            if (!(tile.columns >> j & 1)) break;
            vector result = gather(form, halfway[i], j, transform->columns.count, wide);
            if (form.is_exact) {
                store_exactly(transform, at, exact_result(result, (high > 1) + (wide > 1)), tile.lanes);
                continue;
            }
            if (form.kind == OUTPUT) result = vector_fma(result, scale, bias);
            if (__builtin_expect(epilogue->addend != NULL, 0))
                result += vector_load_some(epilogue->addend + at, tile.lanes);
            if (form.kind == OUTPUT) epilogue_end(epilogue, &result, 1);
            vector_store_some(transform->to + at, result, tile.lanes);
        }
    }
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

ALWAYS_INLINE void transform_tiles(const struct transform *given, struct form form) {
    const struct transform transform = *given; /* a copy, which the compiler knows that no store changes */
    for (int64_t t = 0; t < transform.tiles; t++) {
        const struct tile tile = {.origin = transform.origin + t * transform.advance * transform.columns.step,
                                  .points = t * transform.tile_step,
                                  .rows = samples_present(transform.rows, 0),
                                  .columns = samples_present(transform.columns, t * transform.advance)};
        int64_t channel = 0;
        for (; channel <= transform.channels - LANES; channel += LANES)
            transform_vector(&transform, tile, channel, LANES, form);
        if (channel < transform.channels)
            transform_vector(&transform, tile, channel, (int)(transform.channels - channel) % LANES, form);
        if (form.kind == OUTPUT && transform.epilogue.activation > CONVOY_RELU)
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
    DEFINE_ONE(output_gradient, OUTPUT_GRADIENT, high, wide, false) \
    DEFINE_ONE(filter_gradient, FILTER_GRADIENT, high, wide, false)
GRIDS(DEFINE)

#define ENTRY(high, wide) \
    {{high, wide},           input_##high##x##wide,           filter_##high##x##wide, \
     output_##high##x##wide, output_gradient_##high##x##wide, filter_gradient_##high##x##wide},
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
