/* Cutting a forward pass for more threads than it has blocks and slabs, as at batch 1. Rows alone would not
 * do: each thread would then stream a whole slab of the filter for a few of them. */
#include "solvers/cpu/engine/gemm.h"

/* Fewer rows have too few sums to hide the latency of a multiply-add. */
enum { LEAST_ROWS = 4 };

/* Threads even out so many items each by themselves. */
enum { AMPLE_ITEMS_PER_THREAD = 4 };

struct cut {
    int64_t rows;         /* of a block */
    int64_t column_parts; /* the shares of the panels or slabs */
    int64_t chunk_parts;
};

struct load {
    const struct gemm_plan *plan;
    int64_t threads, column_units;
    double cycles, x_bytes, w_bytes;
};

static double largest_share(int64_t units, int64_t parts) {
    return (double)ceil_div(units, parts) / (double)units;
}

/* Until the last thread is done. */
static double path_cycles(const struct load *load, struct cut cut) {
    const struct gemm_plan *plan = load->plan;
    const double rows = (double)min64(cut.rows, plan->line_rows) / (double)plan->line_rows;
    const double columns = largest_share(load->column_units, cut.column_parts);
    const double chunks = largest_share(plan->chunks.count, cut.chunk_parts);
    const double bytes = load->w_bytes * columns * chunks +
                         load->x_bytes * rows * fmax(columns, 1 / (double)plan->problem->groups) *
                             fmax(chunks, 1 / (double)plan->chunks.slices);
    const double item =
        cpu_overlapped(load->cycles * rows * columns * chunks, bytes / CACHE_BYTES_PER_CYCLE) + ITEM_CYCLES;
    const int64_t items = ceil_div(plan->line_rows, cut.rows) * cut.column_parts * cut.chunk_parts;
    const double sum_bytes = sizeof(float) * (double)plan->chunks.count * (double)gemm_result_floats(plan);
    const double adding = WAKING_CYCLES + 2 * sum_bytes / CACHE_BYTES_PER_CYCLE / (double)load->threads;
    return (double)ceil_div(items, load->threads) * item + (cut.chunk_parts > 1 ? adding : 0);
}

/* The next number of parts at which the largest gets smaller. */
static int64_t next_parts(int64_t units, int64_t parts) {
    const int64_t size = ceil_div(units, parts);
    return size > 1 ? ceil_div(units, size - 1) : INT64_MAX;
}

/* The shortest blocks that fill the fewest rounds. */
static int64_t rows_for(const struct load *load, int64_t parts, int64_t most_rows) {
    const int64_t pixels = load->plan->line_rows;
    const int64_t items = round_up(ceil_div(pixels, most_rows) * parts, load->threads);
    return min64(max64(ceil_div(pixels, items / parts), LEAST_ROWS), most_rows);
}

/* Each chunk's sums then go to a tensor of their own, with the offsets of y. */
static bool can_share_chunks(const struct gemm_plan *plan) {
    return plan->family->sum_type == CONVOY_F32 && plan->problem->types[TENSOR_Y] == CONVOY_F32 &&
           problem_layout(plan->problem, TENSOR_Y) == CONVOY_CHANNELS_LAST;
}

void gemm_balance(struct gemm_plan *plan, const struct context *context, double cycles, int64_t most_rows,
                  bool may_share_chunks) {
    const struct problem *problem = plan->problem;
    const struct slabbing *slabs = &plan->slabs;
    struct load load = {plan,
                        min64(cpu_items_wanted(context, cycles), context_planning_threads(context)),
                        slabs->count,
                        cycles,
                        (double)(problem_in_pixels(problem) * problem->groups * problem->in_channels) *
                            (double)dtype_size(problem->types[TENSOR_X]),
                        sizeof(float) * (double)(problem->groups * plan->panels.group_stride)};
    if (plan->parts * plan->slab_parts >= AMPLE_ITEMS_PER_THREAD * load.threads) return;
    double least = path_cycles(&load, (struct cut){plan->block_rows, plan->slab_parts, 1}) / LEAST_RECUT_GAIN;

    const int64_t width = plan->family->tile_columns;
    const bool splits_slabs = slabs->groups == 1 && (slabs->count == 1 || slabs->slab_columns % width == 0);
    if (splits_slabs) load.column_units = ceil_div(slabs->columns, width);
    const int64_t chunks = may_share_chunks && can_share_chunks(plan) ? plan->chunks.count : 1;
    struct cut cut;
    for (cut.chunk_parts = 1; cut.chunk_parts <= load.threads;
         cut.chunk_parts = next_parts(chunks, cut.chunk_parts))
        for (cut.column_parts = 1; cut.column_parts <= load.threads / cut.chunk_parts;
             cut.column_parts = next_parts(load.column_units, cut.column_parts)) {
            cut.rows = rows_for(&load, cut.column_parts * cut.chunk_parts, most_rows);
            const double path = path_cycles(&load, cut);
            if (path >= least) continue;
            least = path;
            plan->block_rows = cut.rows;
            plan->parts = gemm_block_count(plan);
            plan->slab_parts = cut.column_parts;
            plan->chunk_parts = cut.chunk_parts;
            plan->splits_slabs = splits_slabs;
        }
}
