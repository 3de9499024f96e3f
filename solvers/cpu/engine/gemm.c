/* The driver's loops. */
#include "solvers/cpu/engine/gemm.h"

#include <stdalign.h>

#include "base/memory.h"

enum { ADDED_FLOATS = 512 }; /* in an item that adds up the chunks */

struct range gemm_block_rows(const struct gemm_plan *plan, int64_t block) {
    const int64_t index = take_digit(&block, ceil_div(plan->line_rows, plan->block_rows));
    const struct range rows = range_part(plan->line_rows, plan->block_rows, index);
    return (struct range){block * plan->line_rows + rows.begin, block * plan->line_rows + rows.end};
}

/* Lists the next block's pixels, in the channels from one cell to another. */
static void list_next_pixels(struct gemm_task *task, const struct slab slabs[2],
                             const struct chunk chunks[2]) {
    const struct gemm_plan *plan = task->plan;
    const struct problem *problem = task->problem;
    if (task->block + 1 == gemm_block_count(plan)) return;
    const struct range next = gemm_block_rows(plan, task->block + 1);
    struct range x = {0, problem->groups * problem->in_channels};
    if (!plan->family->spans_groups)
        x = (struct range){
            slabs[0].groups.begin * problem->in_channels + chunks[0].depth.begin,
            (slabs[1].groups.end - 1) * problem->in_channels +
                (chunks[1].depth.end == plan->chunks.depth ? problem->in_channels : chunks[1].depth.end)};
    const struct range y = {slab_channel(&plan->slabs, slabs[0]),
                            slab_channel(&plan->slabs, slabs[1]) + slab_channels(slabs[1])};
    const void *y_tensor = problem->pass == CONVOY_FORWARD ? task->operands->out : task->operands->y;
    readahead_add_inputs(&task->readahead, problem, channels_of(problem, TENSOR_X, task->operands->x, x),
                         next);
    readahead_add_outputs(&task->readahead, problem, channels_of(problem, TENSOR_Y, y_tensor, y), next);
    if (problem->has_residual && task->operands->residual != y_tensor)
        readahead_add_outputs(&task->readahead, problem,
                              channels_of(problem, TENSOR_Y, task->operands->residual, y), next);
}

/* Spreads the readahead over the products of this block with some slabs. */
static void read_ahead(struct gemm_task *task, struct range indices) {
    const struct gemm_plan *plan = task->plan;
    readahead_clear(&task->readahead);
    if (plan->readahead_bytes == 0) return;
    const struct slab slabs[] = {slab_at(&plan->slabs, indices.begin),
                                 slab_at(&plan->slabs, indices.end - 1)};
    const struct chunk chunks[] = {chunk_at(&plan->chunks, task->chunks.begin),
                                   chunk_at(&plan->chunks, task->chunks.end - 1)};
    if (plan->method->read_ahead)
        plan->method->read_ahead(task);
    else
        list_next_pixels(task, slabs, chunks);
    const int64_t columns =
        slab_channel(&plan->slabs, slabs[1]) + slab_channels(slabs[1]) - slab_channel(&plan->slabs, slabs[0]);
    const int64_t steps =
        chunk_steps(&plan->chunks, chunks[1]).end - chunk_steps(&plan->chunks, chunks[0]).begin;
    readahead_pace(&task->readahead,
                   (double)(plan->products * plan->block_rows) * (double)columns * (double)steps,
                   plan->readahead_bytes);
}

/* The method sees each panel as a slab of its own. */
static __attribute__((noinline)) void pack_and_multiply(struct gemm_task *task) {
    const struct gemm_plan *plan = task->plan;
    const struct slab slab = task->slab;
    const int64_t width = plan->family->tile_columns;
    alignas(CACHE_LINE) float panel[LATE_PACK_WORDS];
    task->late_panel = panel;
    for (int64_t group = slab.groups.begin; group < slab.groups.end; group++)
        for (int64_t column = slab.columns.begin; column < slab.columns.end; column += width) {
            panels_pack_steps(&plan->panels, task->operands->w, group, column,
                              chunk_steps(&plan->chunks, task->chunk), panel);
            task->slab = (struct slab){{group, group + 1}, {column, min64(column + width, slab.columns.end)}};
            plan->method->multiply(task);
        }
    task->late_panel = NULL;
}

static void enter_slab(struct gemm_task *task, int64_t index) {
    task->slab_index = index;
    task->slab = slab_at(&task->plan->slabs, index);
    task->slab.columns.begin = max64(task->slab.columns.begin, task->columns.begin);
    task->slab.columns.end = min64(task->slab.columns.end, task->columns.end);
    task->opens_groups = index == task->slabs.begin || task->slab.columns.begin == 0;
}

static void visit_cell(struct gemm_task *task, bool has_new_inputs) {
    const struct gemm_method *method = task->plan->method;
    if (method->fetch && has_new_inputs) method->fetch(task);
    (task->plan->packs_late ? pack_and_multiply : method->multiply)(task);
}

/* A chunk of the block's inputs stays in the cache while the slabs of the filter stream past it. */
void gemm_sweep_block(struct gemm_task *task) {
    for (int64_t c = task->chunks.begin; c < task->chunks.end; c++) {
        task->chunk = chunk_at(&task->plan->chunks, c);
        for (int64_t s = task->slabs.begin; s < task->slabs.end; s++) {
            enter_slab(task, s);
            visit_cell(task, task->opens_groups);
        }
    }
}

/* Or else a slab's sums stay there through all the chunks, and until they become results. */
static void sweep_slab(struct gemm_task *task) {
    for (int64_t c = task->chunks.begin; c < task->chunks.end; c++) {
        task->chunk = chunk_at(&task->plan->chunks, c);
        visit_cell(task, task->opens_groups || range_count(task->chunks) > 1);
    }
}

static __attribute__((noinline)) void sweep_with_kept_sums(struct gemm_task *task) {
    const struct gemm_plan *plan = task->plan;
    const int64_t rows = range_count(gemm_block_rows(plan, task->block));
    alignas(CACHE_LINE) float sums[KEPT_SUMS];
    ptrdiff_t sum_rows[MAX_BLOCK_ROWS];
    for (int64_t r = 0; r < rows; r++) sum_rows[r] = r * gemm_kept_step(plan);
    task->kept_sums = sums;
    task->kept_rows = sum_rows;
    for (int64_t s = task->slabs.begin; s < task->slabs.end; s++) {
        enter_slab(task, s);
        sweep_slab(task);
        gemm_requantize(task, rows);
    }
    task->kept_sums = NULL;
    task->kept_rows = NULL;
}

bool gemm_sweep(struct gemm_task *task) {
    const struct gemm_method *method = task->plan->method;
    bool goes_on = true;
    for (task->block = task->blocks.begin; task->block < task->blocks.end && (goes_on || method->fall_back);
         task->block++) {
        if (method->open_block) method->open_block(task);
        if (!method->finish) {
            read_ahead(task, task->slabs);
            (task->plan->keeps_sums ? sweep_with_kept_sums : gemm_sweep_block)(task);
            continue;
        }
        struct range left = task->slabs;
        for (; left.begin < left.end && goes_on; left.begin++) {
            enter_slab(task, left.begin);
            read_ahead(task, (struct range){left.begin, left.begin + 1});
            sweep_slab(task);
            goes_on = method->finish(task);
        }
        if (left.begin < left.end) method->fall_back(task, left);
    }
    return goes_on;
}

/* Field by field, since the task's arrays are too long to clear. */
void gemm_open(struct gemm_task *task, const struct gemm_plan *plan, const struct operands *operands,
               struct range slabs) {
    task->plan = plan;
    task->problem = plan->problem;
    task->operands = operands;
    task->slabs = slabs;
    task->chunks = (struct range){0, plan->chunks.count};
    task->columns = (struct range){0, plan->slabs.columns};
    task->late_panel = task->kept_sums = task->chunk_sums = NULL;
    readahead_clear(&task->readahead);
}

static void open_share(struct gemm_task *task, const struct gemm_plan *plan, const struct operands *operands,
                       int64_t share) {
    const struct slabbing *slabs = &plan->slabs;
    if (!plan->splits_slabs) {
        gemm_open(task, plan, operands, range_share(slabs->count, plan->slab_parts, share));
        return;
    }
    const int64_t width = plan->family->tile_columns;
    const struct range panels = range_share(ceil_div(slabs->columns, width), plan->slab_parts, share);
    const struct range columns = {panels.begin * width, min64(panels.end * width, slabs->columns)};
    gemm_open(
        task, plan, operands,
        (struct range){columns.begin / slabs->slab_columns, ceil_div(columns.end, slabs->slab_columns)});
    task->columns = columns;
}

static float *chunk_sums(const struct gemm_plan *plan, const struct operands *operands) {
    return (float *)((char *)operands->workspace + cpu_bias_size(plan->problem));
}

void gemm_run_item(const struct work *work, int64_t item) {
    const struct gemm_plan *plan = (const struct gemm_plan *)work->plan;
    const struct range chunks =
        range_share(plan->chunks.count, plan->chunk_parts, take_digit(&item, plan->chunk_parts));
    struct gemm_task task;
    open_share(&task, plan, work->operands, take_digit(&item, plan->slab_parts));
    if (gemm_shares_chunks(plan)) task.chunk_sums = chunk_sums(plan, work->operands);
    task.chunks = chunks;
    task.part = item;
    task.blocks = range_share(gemm_block_count(plan), plan->parts, item);
    task.scratch = work->scratch;
    task.data = work->data;
    if (plan->method->run)
        plan->method->run(&task);
    else
        (void)gemm_sweep(&task);
}

/* In the order in which one thread would have, so the bits are the same. */
static void add_chunks(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct work *work = data;
    const struct gemm_plan *plan = (const struct gemm_plan *)work->plan;
    const struct problem *problem = plan->problem;
    const int64_t floats = gemm_result_floats(plan);
    const struct range part = range_part(floats, ADDED_FLOATS, item);
    float *out = (float *)work->operands->out + part.begin;
    plan->base.microkernels->add_rows(&(struct row_sum){chunk_sums(plan, work->operands) + part.begin, out,
                                                        plan->chunks.count, range_count(part), floats,
                                                        false});
    if (problem->activation != CONVOY_IDENTITY)
        plan->base.microkernels->finish(&(struct finish){
            out, .rows = 1, .columns = range_count(part),
            .epilogue = {.activation = problem->activation, .slope = (float)problem->leaky_slope}});
}

void gemm_run(const struct plan *plan, const struct operands *operands) {
    const struct gemm_plan *gemm = (const struct gemm_plan *)plan;
    const struct partial_sums *sums = &gemm->sums;
    cpu_run(plan, operands, gemm_run_item, NULL);
    if (gemm_shares_chunks(gemm))
        team_run(&operands->team, ceil_div(gemm_result_floats(gemm), ADDED_FLOATS), add_chunks,
                 &(struct work){plan, .operands = operands});
    if (plan->problem.pass == CONVOY_BACKWARD_FILTER)
        partial_sums_finish(sums, &plan->problem, operands, sums->parts);
}

void gemm_pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    panels_pack(&((const struct gemm_plan *)plan)->panels, w, packed, team);
}
