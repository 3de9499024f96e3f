#include "solvers/cpu/winograd_filter.h"

#include <stdalign.h>

#include "base/memory.h"

enum { STAGE_FLOATS = 6 << 10 };

/* A block has a matrix of steps by columns for each point and depth tap. */
static int64_t matrix_count(const struct winograd_filter *filter) {
    return filter->tiling.points * filter->problem->axes[DEPTH].taps;
}

static int64_t padded_columns(const struct winograd_filter *filter, struct range columns) {
    return round_up(range_count(columns), filter->panels.granule);
}

int64_t filter_block_matrix(const struct winograd_filter *filter, struct filter_block block) {
    return range_count(chunk_steps(&filter->chunks, block.chunk)) * padded_columns(filter, block.columns);
}

int64_t filter_block_point_step(const struct winograd_filter *filter, struct filter_block block) {
    return filter->problem->axes[DEPTH].taps * filter_block_matrix(filter, block) + LINE_FLOATS;
}

/* A slab has several groups only if it has all their columns, so slabs and groups need no telling apart. */
int64_t filter_block_offset(const struct winograd_filter *filter, struct filter_block block) {
    const int64_t steps = filter->chunks.taps * filter->chunks.depth;
    const int64_t group_columns = padded_columns(filter, (struct range){0, filter->slabs.columns});
    const int64_t slab = block.group * filter->slabs.parts + block.columns.begin / filter->slabs.slab_columns;
    const int64_t gaps = (slab * filter->chunks.count + block.chunk.index) * filter->tiling.points;
    return gaps * LINE_FLOATS +
           matrix_count(filter) *
               ((block.group * group_columns + block.columns.begin) * steps +
                chunk_steps(&filter->chunks, block.chunk).begin * padded_columns(filter, block.columns));
}

int64_t winograd_filter_floats(const struct winograd_filter *filter) {
    const int64_t columns =
        filter->slabs.groups * padded_columns(filter, (struct range){0, filter->slabs.columns});
    const int64_t blocks = filter->slabs.groups * filter->slabs.parts * filter->chunks.count;
    return saturating_add(
        saturating_multiply(matrix_count(filter) * filter->chunks.taps * filter->chunks.depth, columns),
        blocks * filter->tiling.points * LINE_FLOATS);
}

double winograd_filter_cycles(const struct winograd_filter *filter) {
    const struct tiling *tiling = &filter->tiling;
    const double tiles = (double)winograd_filter_floats(filter) / (double)tiling->points;
    return tiles * (tiling->height.taps * tiling->width.taps * panels_cycles_per_weight(filter->problem) +
                    tiling_transform_cycles(tiling) / filter->panels.kernels->lanes);
}

/* Some channels of one piece, at one depth tap, for one panel. */
struct part {
    int64_t group, column, depth_tap;
    struct piece piece;
    struct range channels;
};

/* Packs the part's taps side by side, which makes them one tile whose "channels" are the panel's floats. */
static void transform_part(const struct winograd_filter *filter, const void *w, const struct part *part,
                           struct points points) {
    const struct problem *problem = filter->problem;
    const struct tiling *tiling = &filter->tiling;
    const int64_t floats =
        range_count(part->channels) * panels_width_at(&filter->panels, problem, part->column);
    alignas(CACHE_LINE) float stage[STAGE_FLOATS];
    for (int64_t i = 0; i < part->piece.taps[0]; i++)
        for (int64_t j = 0; j < part->piece.taps[1]; j++) {
            const int64_t row = part->piece.first_tap[0] + i * tiling->height.tap_step;
            const int64_t tap =
                (part->depth_tap * problem->axes[HEIGHT].taps + row) * problem->axes[WIDTH].taps +
                part->piece.first_tap[1] + j * tiling->width.tap_step;
            const int64_t step = tap * filter->chunks.depth;
            panels_pack_steps(&filter->panels, problem, w, part->group, part->column,
                              (struct range){step + part->channels.begin, step + part->channels.end},
                              stage + (i * tiling->width.taps + j) * floats);
        }
    tiling->kernels->filter(&(struct transform){
        .from = stage,
        .to = points.first,
        .rows = {tiling->width.taps * floats, 0, part->piece.taps[0], tiling->height.taps},
        .columns = {floats, 0, part->piece.taps[1], tiling->width.taps},
        .tiles = 1,
        .point_step = points.point_step,
        .channels = floats});
}

void filter_block_transform(const struct winograd_filter *filter, const void *w, struct filter_block block,
                            float *to) {
    const struct tiling *tiling = &filter->tiling;
    const int64_t depth_taps = filter->problem->axes[DEPTH].taps;
    const int64_t matrix = filter_block_matrix(filter, block);
    const int64_t steps = range_count(chunk_steps(&filter->chunks, block.chunk));
    const int64_t fitting = STAGE_FLOATS / (tiling->height.taps * tiling->width.taps * filter->panels.width);
    const int64_t most_channels = fitting < 8 ? fitting : fitting / 8 * 8;

    struct part part = {.group = block.group};
    for (part.column = block.columns.begin; part.column < block.columns.end;
         part.column += filter->panels.width) {
        const int64_t width = panels_width_at(&filter->panels, filter->problem, part.column);
        for (part.depth_tap = 0; part.depth_tap < depth_taps; part.depth_tap++) {
            float *next = to + part.depth_tap * matrix + (part.column - block.columns.begin) * steps;
            for (int64_t piece = block.chunk.taps.begin; piece < block.chunk.taps.end; piece++) {
                part.piece = tiling_piece(tiling, filter->problem, piece);
                for (int64_t c = block.chunk.depth.begin; c < block.chunk.depth.end; c += most_channels) {
                    part.channels = (struct range){c, min64(c + most_channels, block.chunk.depth.end)};
                    transform_part(filter, w, &part,
                                   (struct points){next, 0, filter_block_point_step(filter, block)});
                    next += range_count(part.channels) * width;
                }
            }
        }
    }
}

struct packing {
    const struct winograd_filter *filter;
    const void *w;
    float *packed;
};

static void pack_chunk(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct winograd_filter *filter = job->filter;
    const struct slab slab = slab_at(&filter->slabs, item / filter->chunks.count);
    for (int64_t group = slab.groups.begin; group < slab.groups.end; group++) {
        const struct filter_block block = {group, slab.columns,
                                           chunk_at(&filter->chunks, item % filter->chunks.count)};
        filter_block_transform(filter, job->w, block, job->packed + filter_block_offset(filter, block));
    }
}

void winograd_filter_pack(const struct winograd_filter *filter, const void *w, float *packed,
                          const struct team *team) {
    team_run(team, filter->slabs.count * filter->chunks.count, pack_chunk,
             &(struct packing){filter, w, packed});
}
