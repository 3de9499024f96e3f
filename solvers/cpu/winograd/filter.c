#include "solvers/cpu/winograd/filter.h"

/* A block has a matrix of steps by columns for each point and depth tap. */
static int64_t matrix_count(const struct tiled_plan *plan) {
    return plan->tiling.points * plan->gemm.problem->axes[DEPTH].taps;
}

static int64_t padded_columns(const struct tiled_plan *plan, struct range columns) {
    return round_up(range_count(columns), plan->gemm.family->granule);
}

static int64_t tap_notes(const struct tiled_plan *plan) {
    return family_notes(plan->gemm.family) *
           padded_columns(plan, (struct range){0, plan->gemm.slabs.slab_columns});
}

/* What follows the matrices of each point. */
static int64_t gap_floats(const struct tiled_plan *plan) {
    return plan->gemm.problem->axes[DEPTH].taps * tap_notes(plan) + LINE_FLOATS;
}

/* A slab has several groups only if it has all their columns, so slabs and groups need no telling apart. */
struct filter_block filter_block_of(const struct tiled_plan *plan, int64_t group, struct range columns,
                                    struct chunk chunk) {
    const struct gemm_plan *gemm = &plan->gemm;
    const struct range steps = chunk_steps(&gemm->chunks, chunk);
    const int64_t width = padded_columns(plan, columns);
    const int64_t matrix = range_count(steps) * width;
    const int64_t column =
        group * padded_columns(plan, (struct range){0, gemm->slabs.columns}) + columns.begin;
    const int64_t slab = group * gemm->slabs.parts + columns.begin / gemm->slabs.slab_columns;
    const int64_t gaps = (slab * gemm->chunks.count + chunk.index) * plan->tiling.points;
    const int64_t weights = column * gemm->chunks.taps * gemm->chunks.depth + steps.begin * width;
    const int64_t matrices = gemm->problem->axes[DEPTH].taps * matrix;
    return (struct filter_block){group,
                                 columns,
                                 chunk,
                                 matrix,
                                 matrices,
                                 tap_notes(plan),
                                 matrices + gap_floats(plan),
                                 gaps * gap_floats(plan) + matrix_count(plan) * weights};
}

int64_t winograd_filter_floats(const struct tiled_plan *plan) {
    const int64_t columns =
        plan->gemm.slabs.groups * padded_columns(plan, (struct range){0, plan->gemm.slabs.columns});
    const int64_t blocks = plan->gemm.slabs.groups * plan->gemm.slabs.parts * plan->gemm.chunks.count;
    return saturating_add(
        saturating_multiply(matrix_count(plan) * plan->gemm.chunks.taps * plan->gemm.chunks.depth, columns),
        blocks * plan->tiling.points * gap_floats(plan));
}

double winograd_filter_cycles(const struct tiled_plan *plan) {
    const struct tiling *tiling = &plan->tiling;
    const double floats = (double)winograd_filter_floats(plan);
    return floats / (double)tiling->points * tiling_transform_cycles(tiling) /
               plan->gemm.panels.kernels->lanes +
           cpu_preparing_cycles(plan->gemm.family, floats);
}

static void prepare_panel(const struct tiled_plan *plan, const struct filter_block *block, int64_t column,
                          float *to) {
    const int64_t width = panels_width_at(&plan->gemm.panels, column);
    const int64_t steps = range_count(chunk_steps(&plan->gemm.chunks, block->chunk));
    const int64_t first = column - block->columns.begin;
    for (int64_t point = 0; point < plan->tiling.points; point++, to += block->point_step)
        for (int64_t tap = 0; tap < plan->gemm.problem->axes[DEPTH].taps; tap++)
            plan->gemm.family->prepare_columns(&(struct column_preparation){
                to + tap * block->matrix + first * steps,
                to + block->notes + tap * block->tap_notes + first * LINE_NOTES, width, steps, width, false});
}

/* A piece's taps are one tile, whose "channels" are all the floats that a panel has for the chunk's depth. */
void filter_block_transform(const struct tiled_plan *plan, const float *plain,
                            const struct filter_block *block, float *to) {
    const struct problem *problem = plan->gemm.problem;
    const int64_t depth_taps = problem->axes[DEPTH].taps;
    const int64_t plane_taps = problem_taps(problem) / depth_taps;
    const int64_t steps = range_count(chunk_steps(&plan->gemm.chunks, block->chunk));
    for (int64_t column = block->columns.begin; column < block->columns.end;
         column += plan->gemm.family->tile_columns) {
        const int64_t width = panels_width_at(&plan->gemm.panels, column);
        const float *panel = plain + panels_offset(&plan->gemm.panels, block->group, column);
        const ptrdiff_t tap_step = plan->gemm.chunks.depth * width;
        for (int64_t tap = 0; tap < depth_taps; tap++)
            for (int64_t i = 0; i < range_count(block->chunk.taps); i++) {
                struct transform piece =
                    tiling_piece(&plan->tiling, problem, block->chunk.taps.begin + i, tap_step);
                piece.channels = range_count(block->chunk.depth) * width;
                piece.from = panel + tap * plane_taps * tap_step + block->chunk.depth.begin * width;
                piece.to =
                    to + tap * block->matrix + (column - block->columns.begin) * steps + i * piece.channels;
                piece.point_step = block->point_step;
                plan->tiling.kernels->filter(&piece);
            }
        if (plan->gemm.family->prepare_columns) prepare_panel(plan, block, column, to);
    }
}

struct packing {
    const struct tiled_plan *plan;
    const float *plain;
    float *packed;
};

static void pack_chunk(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct tiled_plan *plan = job->plan;
    const struct slab slab = slab_at(&plan->gemm.slabs, item / plan->gemm.chunks.count);
    for (int64_t group = slab.groups.begin; group < slab.groups.end; group++) {
        const struct filter_block block = filter_block_of(
            plan, group, slab.columns, chunk_at(&plan->gemm.chunks, item % plan->gemm.chunks.count));
        filter_block_transform(plan, job->plain, &block, job->packed + block.offset);
    }
}

void winograd_filter_pack(const struct tiled_plan *plan, const float *plain, float *packed,
                          const struct team *team) {
    team_run(team, plan->gemm.slabs.count * plan->gemm.chunks.count, pack_chunk,
             &(struct packing){plan, plain, packed});
}
