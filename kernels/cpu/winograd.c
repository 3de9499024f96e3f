/* Winograd's transforms of two-dimensional tiles, with vectors across channels: each applies a map of
 * toom_cook.h along one axis and then along the other. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/toom_cook.h"

enum kind { INPUT, FILTER, OUTPUT, OUTPUT_GRADIENT, FILTER_GRADIENT };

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

ALWAYS_INLINE void to_points(const struct transform *transform, struct tile tile, enum kind kind, int high,
                             int wide) {
    vector halfway[MAX_POINTS][MAX_POINTS]; /* by point along the width, then by row */
    const int rows = kind == INPUT ? high : most_samples(high);
    UNROLL for (int i = 0; i < rows; i++) {
        if (kind != INPUT && i >= 2 && i >= transform->rows.count) break;
        vector samples[MAX_POINTS];
        vector values[MAX_POINTS];
        load_row(transform, tile, i, samples, kind == INPUT ? wide : most_samples(wide));
        if (kind == INPUT)
            toom_input(samples, values, wide);
        else
            toom_evaluate(samples, transform->columns.count, values, wide);
        UNROLL for (int j = 0; j < wide; j++) halfway[j][i] = values[j];
    }
    UNROLL for (int j = 0; j < wide; j++) {
        vector values[MAX_POINTS];
        if (kind == INPUT)
            toom_input(halfway[j], values, high);
        else
            toom_evaluate(halfway[j], transform->rows.count, values, high);
        ptrdiff_t at = tile.points + j * transform->point_step;
        UNROLL for (int i = 0; i < high; i++, at = opaque(at + wide * transform->point_step)) {
            if (kind == FILTER) values[i] *= vector_broadcast(point_weight(high, i) * point_weight(wide, j));
            vector_store_some(transform->to + at, values[i], tile.lanes);
        }
    }
}

ALWAYS_INLINE void from_points(const struct transform *transform, struct tile tile, enum kind kind, int high,
                               int wide) {
    vector halfway[MAX_POINTS][MAX_POINTS]; /* by row, then by point along the width */
    UNROLL for (int j = 0; j < wide; j++) {
        vector values[MAX_POINTS];
        ptrdiff_t at = tile.points + j * transform->point_step;
        UNROLL for (int i = 0; i < high; i++, at = opaque(at + wide * transform->point_step)) {
            values[i] = vector_load_some(transform->from + at, tile.lanes);
            if (kind == FILTER_GRADIENT)
                values[i] *= vector_broadcast(point_weight(high, i) * point_weight(wide, j));
        }
        UNROLL for (int i = 0; i < most_samples(high); i++) {
            if (i >= 2 && i >= transform->rows.count) break;
            halfway[i][j] = toom_gather(values, i, transform->rows.count, high);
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
            vector result = toom_gather(halfway[i], j, transform->columns.count, wide);
            if (kind == OUTPUT) result = vector_fma(result, scale, bias);
            if (__builtin_expect(epilogue->addend != NULL, 0))
                result += vector_load_some(epilogue->addend + at, tile.lanes);
            if (kind == OUTPUT) epilogue_end(epilogue, &result, 1);
            vector_store_some(transform->to + at, result, tile.lanes);
        }
    }
}

ALWAYS_INLINE void transform_vector(const struct transform *transform, struct tile tile, int64_t channel,
                                    int lanes, enum kind kind, int high, int wide) {
    tile.origin += channel;
    tile.points += channel;
    tile.channel = channel;
    tile.lanes = lanes;
    if (kind == OUTPUT || kind == FILTER_GRADIENT)
        from_points(transform, tile, kind, high, wide);
    else
        to_points(transform, tile, kind, high, wide);
}

ALWAYS_INLINE void activate_tile(const struct transform *transform, struct tile tile) {
    for (int i = 0; tile.rows >> i & 1 && tile.columns; i++)
        epilogue_activate(&transform->epilogue,
                          (struct finish){.values = transform->to + tile.origin + i * transform->rows.step,
                                          .rows = __builtin_popcount(tile.columns),
                                          .columns = transform->channels,
                                          .step = transform->columns.step});
}

ALWAYS_INLINE void transform_tiles(const struct transform *given, enum kind kind, int high, int wide) {
    const struct transform transform = *given; /* a copy, which the compiler knows that no store changes */
    for (int64_t t = 0; t < transform.tiles; t++) {
        const struct tile tile = {.origin = transform.origin + t * transform.advance * transform.columns.step,
                                  .points = t * transform.tile_step,
                                  .rows = samples_present(transform.rows, 0),
                                  .columns = samples_present(transform.columns, t * transform.advance)};
        int64_t channel = 0;
        for (; channel <= transform.channels - LANES; channel += LANES)
            transform_vector(&transform, tile, channel, LANES, kind, high, wide);
        if (channel < transform.channels)
            transform_vector(&transform, tile, channel, (int)(transform.channels - channel) % LANES, kind,
                             high, wide);
        if (kind == OUTPUT && transform.epilogue.activation > CONVOY_RELU) activate_tile(&transform, tile);
    }
}

/* Eight points along both axes would exceed the library's bound on the error. */
#define GRIDS(X) X(1, 6) X(1, 8) X(6, 1) X(8, 1) X(4, 4) X(6, 6)

#define DEFINE_ONE(name, kind, high, wide) \
    static void name##_##high##x##wide(const struct transform *t) { transform_tiles(t, kind, high, wide); }
#define DEFINE(high, wide) \
    DEFINE_ONE(input, INPUT, high, wide) \
    DEFINE_ONE(filter, FILTER, high, wide) \
    DEFINE_ONE(output, OUTPUT, high, wide) \
    DEFINE_ONE(output_gradient, OUTPUT_GRADIENT, high, wide) \
    DEFINE_ONE(filter_gradient, FILTER_GRADIENT, high, wide)
GRIDS(DEFINE)

#define ENTRY(high, wide) \
    {{high, wide},           input_##high##x##wide,           filter_##high##x##wide, \
     output_##high##x##wide, output_gradient_##high##x##wide, filter_gradient_##high##x##wide},
const struct winograd_kernels KERNEL(winograd)[] = {GRIDS(ENTRY){.points = {0, 0}}};
