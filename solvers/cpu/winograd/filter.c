#include "solvers/cpu/winograd/filter.h"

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
    return tiles * tiling_transform_cycles(tiling) / filter->panels.kernels->lanes;
}

/* A piece's taps are one tile, whose "channels" are all the floats that a panel has for the chunk's depth. */
static void transform_piece(const struct winograd_filter *filter, const float *plane, int64_t width,
                            struct piece piece, struct range depth, struct points points) {
    const struct tiling *tiling = &filter->tiling;
    const ptrdiff_t column_step = filter->chunks.depth * width;
    const ptrdiff_t row_step = filter->problem->axes[WIDTH].taps * column_step;
    tiling->kernels->filter(&(struct transform){
        .from = plane,
        .to = points.first,
        .origin = piece.first_tap[0] * row_step + piece.first_tap[1] * column_step + depth.begin * width,
        .rows = {tiling->height.tap_step * row_step, 0, piece.taps[0], tiling->height.taps},
        .columns = {tiling->width.tap_step * column_step, 0, piece.taps[1], tiling->width.taps},
        .tiles = 1,
        .point_step = points.point_step,
        .channels = range_count(depth) * width});
}

void filter_block_transform(const struct winograd_filter *filter, const float *plain,
                            struct filter_block block, float *to) {
    const struct problem *problem = filter->problem;
    const int64_t depth_taps = problem->axes[DEPTH].taps;
    const int64_t plane_steps = problem_taps(problem) / depth_taps * filter->chunks.depth;
    const int64_t matrix = filter_block_matrix(filter, block);
    const int64_t steps = range_count(chunk_steps(&filter->chunks, block.chunk));
    for (int64_t column = block.columns.begin; column < block.columns.end; column += filter->panels.width) {
        const int64_t width = panels_width_at(&filter->panels, problem, column);
        const float *panel = plain + panels_offset(&filter->panels, problem, block.group, column);
        for (int64_t tap = 0; tap < depth_taps; tap++) {
            float *first = to + tap * matrix + (column - block.columns.begin) * steps;
            struct points next = {first, range_count(block.chunk.depth) * width,
                                  filter_block_point_step(filter, block)};
            for (int64_t piece = block.chunk.taps.begin; piece < block.chunk.taps.end; piece++) {
                transform_piece(filter, panel + tap * plane_steps * width, width,
                                tiling_piece(&filter->tiling, problem, piece), block.chunk.depth, next);
                next = points_from(next, 1);
            }
        }
    }
}

struct packing {
    const struct winograd_filter *filter;
    const float *plain;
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
        filter_block_transform(filter, job->plain, block, job->packed + filter_block_offset(filter, block));
    }
}

void winograd_filter_pack(const struct winograd_filter *filter, const float *plain, float *packed,
                          const struct team *team) {
    team_run(team, filter->slabs.count * filter->chunks.count, pack_chunk,
             &(struct packing){filter, plain, packed});
}
