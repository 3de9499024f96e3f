/* How Winograd's method covers the height and width of a problem.
 *
 * A transform takes a short, dense filter, so each axis is reduced to that. Under dilation a tile's outputs
 * are interleaved with those of other tiles. Under a stride the taps fall into phases, and a long phase is
 * cut up further. Each such piece of the filter has its own transform of x, and the pieces join the input
 * channels in the sum, as the taps along the depth do. */
#ifndef CONVOY_SOLVERS_CPU_WINOGRAD_TILING_H
#define CONVOY_SOLVERS_CPU_WINOGRAD_TILING_H

#include "solvers/cpu/direct/regions.h"

enum { MAX_TILE_OUTPUTS = 7 }; /* along an axis */

struct tiled_axis {
    int points, taps, outputs; /* of one piece and one tile: points = taps + outputs - 1 */
    int64_t tap_step;          /* between the taps of a piece */
    int64_t output_step;       /* between the outputs of a tile */
    int64_t pieces;
    int64_t run; /* of tiles that follow one another; there are output_step runs, or one for each output */
    int64_t tiles;
};

struct tiling {
    const struct winograd_kernels *kernels;
    struct tiled_axis height, width;
    int64_t points, pieces;
    int64_t tiles; /* of one depth, through the whole batch */
};

/* The first member of both solvers' plans. */
struct tiled_plan {
    struct gemm_plan gemm;
    struct tiling tiling;
};

enum { POINTS, TILED_AXES }; /* their first parameters: 1 or 2 axes have so many points each */

/* Chooses the family and the tiling, and starts a plan of so many bytes. */
convoy_status tiling_start(const struct request *request, size_t bytes,
                           const struct plan_functions *functions, const struct gemm_method *method,
                           struct plan **result);

/* For integers: the most steps, each two channels of one piece at every depth, that are sure to be exact when
 * their sum is transformed back. It is 0 if the filter would outgrow its 16 bits. */
int64_t tiling_exact_steps(const struct tiling *tiling, const struct problem *problem);

/* One piece of the filter at one depth, as the only tile of a transform. The filter's taps lie `step` apart,
 * with the width running fastest. The last pieces may be short. */
struct transform tiling_piece(const struct tiling *tiling, const struct problem *problem, int64_t index,
                              ptrdiff_t step);

/* A piece that lacks its last tap along an axis is zero at the last point along it. These give a bit for each
 * such axis, and a piece adds nothing at a point with which it shares one. */
enum { LAST_BITS = 4 };
unsigned tiling_piece_lacks(const struct tiling *tiling, const struct problem *problem, int64_t piece);

static inline unsigned tiling_point_is_last(const struct tiling *tiling, int64_t point) {
    return (unsigned)(point >= tiling->points - tiling->width.points) << 1 |
           ((point + 1) % tiling->width.points == 0);
}

/* The products of a tile that are left, of points times pieces. */
int64_t tiling_products(const struct tiling *tiling, const struct problem *problem);

static inline int64_t tiling_results(const struct tiling *tiling) {
    return tiling->height.outputs * tiling->width.outputs;
}

/* The share of the direct way's products that the method saves. */
double tiling_saving(const struct tiling *tiling, const struct problem *problem);

/* Tiles that follow one another along the width, and the first output of the first. */
struct tile_run {
    struct pixel first;
    int64_t tiles;
};

/* The longest that some tiles start with, at a depth. */
struct tile_run tiling_run(const struct tiling *tiling, struct range tiles, int64_t depth);

/* Gives a line, perhaps empty, for each row of that run's outputs, which lie width.output_step apart. Returns
 * the run's tiles. */
int64_t tiling_lines(const struct tiling *tiling, const struct problem *problem, struct range tiles,
                     int64_t depth, struct out_line *lines);

/* The inputs that follow the one at `first` in a piece's tiles, along the height or the width. */
struct tile_axis tiling_inputs_along(const struct tiled_axis *tiled, const struct problem *problem, int axis,
                                     int64_t first);

/* Transformed tiles: tile t has its point p at `first + t * tile_step + p * point_step`. */
struct points {
    float *first;
    ptrdiff_t tile_step, point_step;
};

static inline struct points points_take(struct arena *arena, int64_t points, int64_t tiles, int64_t step) {
    const int64_t point_step = staggered(tiles * step);
    return (struct points){arena_take(arena, points * point_step, sizeof(float)), step, point_step};
}

static inline struct points points_from(struct points points, int64_t tile) {
    points.first += tile * points.tile_step;
    return points;
}

/* Transforms some tiles of a plane of x. The `channels` of piece p go to offset p * channels. */
void tiling_transform_inputs(const struct tiling *tiling, const struct problem *problem, const float *plane,
                             struct range tiles, int64_t channels, struct points points);

/* Transforms some tiles back into a plane of y, or in a filter gradient from one. `transform` comes with that
 * plane, the channels, and any epilogue and guard of the first tile, and is used up. */
void tiling_transform_y(const struct tiling *tiling, const struct problem *problem, struct range tiles,
                        struct points points, struct transform *transform);

/* Adds what some tiles cover of a plane of x, or of y. */
void tiling_read_ahead(const struct tiling *tiling, const struct problem *problem, enum tensor tensor,
                       struct channels plane, struct range tiles, struct readahead *ahead);

/* Why a problem is not one for Winograd's method in a pass, or null. */
const char *tiling_unsuited(const struct context *context, const struct problem *problem,
                            enum convoy_pass pass);

/* The cycles that any of the transforms takes for one vector of one tile. */
double tiling_transform_cycles(const struct tiling *tiling);

#endif
