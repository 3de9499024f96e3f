/* From a cell's operands to calls of its family's kernels: the filter, where the sums go, and the epilogue.
 */
#include <string.h>

#include "solvers/cpu/engine/prepared.h"

/* Makes one long tap of each run of taps that follow one another in both x and the filter, if all runs are as
 * long. */
static void join_taps(const struct gemm_family *family, struct tap *taps, struct product *product) {
    const int64_t terms = product->depth * family_terms(family);
    int64_t run = product->tap_count;
    for (int64_t t = 1; t < product->tap_count && run > 1; t++)
        if (taps[t].x != taps[t - 1].x + terms || taps[t].w != taps[t - 1].w + product->depth)
            run = gcd64(run, t);
    if (run < 2 || family->spans_groups) return;
    product->tap_count /= run;
    product->depth *= run;
    for (int64_t t = 0; t < product->tap_count; t++) taps[t] = taps[t * run];
}

/* What the kernel's view of x has for 0. */
static int32_t zero_point(const struct gemm_task *task) {
    const struct gemm_family *family = task->plan->family;
    return family->x_type == CONVOY_U8 ? task->operands->source_zero - family->x_offset : 0;
}

/* Gives the i32 bias that cancels what that adds over some taps. */
static void cancel_zero_point(const struct gemm_task *task, const struct gemm_rows *rows, uint32_t *bias) {
    const struct panels *panels = &task->plan->panels;
    const struct slab slab = task->slab;
    const int64_t columns = range_count(slab.columns);
    memset(bias, 0, (size_t)slab_channels(slab) * sizeof *bias);
    for (int64_t group = slab.groups.begin; group < slab.groups.end; group++, bias += columns) {
        for (const struct tap *tap = rows->taps; tap < rows->taps + rows->tap_count; tap++) {
            uint32_t sums[SLAB_WIDTH];
            memcpy(sums,
                   (const float *)task->operands->w + panels_tap_sums(panels, group, tap->w / panels->depth) +
                       slab.columns.begin,
                   (size_t)columns * sizeof *sums);
            for (int64_t k = 0; k < columns; k++) bias[k] -= sums[k];
        }
        for (int64_t k = 0; k < columns; k++) bias[k] *= (uint32_t)zero_point(task);
    }
}

static struct requantize results_from(const struct gemm_task *task, int64_t channel) {
    struct requantize results = cpu_requantize(task->problem, task->operands, channel);
    results.out = writable_element_at(results.out_type, task->operands->out, channel);
    if (task->problem->has_residual)
        results.residual = element_at(results.out_type, task->operands->residual, channel);
    return results;
}

void gemm_requantize(const struct gemm_task *task, int64_t rows) {
    struct requantize results = results_from(task, slab_channel(&task->plan->slabs, task->slab));
    results.rows = rows;
    results.columns = slab_channels(task->slab);
    results.sums = task->kept_sums;
    results.sum_step = gemm_kept_step(task->plan);
    results.out_rows = task->y_rows;
    task->plan->base.microkernels->requantize(&results);
}

/* Points a product at its results, from the slab's channel `first` on. Every chunk is scaled. The residual
 * comes with the first, since it may lie where the sums are kept. */
static void aim(const struct gemm_task *task, int64_t first, struct product *product,
                struct requantize *results) {
    const struct problem *problem = task->problem;
    const struct operands *operands = task->operands;
    const int64_t channel = slab_channel(&task->plan->slabs, task->slab) + first;
    if (task->kept_sums) {
        product->y = task->kept_sums + first;
        product->epilogue.addend = task->chunk.first ? NULL : product->y;
    } else if (task->plan->requantizes) {
        *results = results_from(task, channel);
        product->requantize = results;
    } else if (problem->types[TENSOR_Y] == CONVOY_BF16) {
        product->narrow_y = (uint16_t *)operands->out + channel;
        if (problem->has_residual) product->narrow_addend = (const uint16_t *)operands->residual + channel;
        product->epilogue = cpu_channel_epilogue(problem, operands, channel);
    } else {
        product->y = (float *)operands->out + channel;
        const struct epilogue whole = cpu_epilogue(problem, operands, channel, product->y);
        product->epilogue = task->chunk.last ? whole : (struct epilogue){.scale = whole.scale};
        product->epilogue.addend = task->chunk.first ? whole.addend : task->chunk_sums ? NULL : product->y;
        if (!task->chunk_sums) return;
        product->y = task->chunk_sums + task->chunk.index * gemm_result_floats(task->plan) + channel;
        product->epilogue.activation = CONVOY_IDENTITY;
    }
}

/* The activations but the ReLUs would be too much code in every tile, so they follow while the results are in
 * the nearest cache. */
static void activate(const struct gemm_task *task, const struct product *product) {
    const struct epilogue *epilogue = &product->epilogue;
    if (epilogue->activation <= CONVOY_RELU6) return;
    task->plan->base.microkernels->finish(
        &(struct finish){product->y, product->y_rows, product->rows, product->columns,
                         .epilogue = {.activation = epilogue->activation, .slope = epilogue->slope}});
}

void gemm_multiply(struct gemm_task *task, struct gemm_rows rows) {
    const struct gemm_plan *plan = task->plan;
    const struct panels *panels = &plan->panels;
    const struct slab slab = task->slab;
    if (rows.tap_count == 0 && !task->chunk.first && !task->chunk.last && !task->chunk_sums) return;
    struct product product = {.x_rows = task->x_rows + rows.rows.begin,
                              .y_rows = (task->kept_sums ? task->kept_rows : task->y_rows) + rows.rows.begin,
                              .rows = range_count(rows.rows),
                              .columns = range_count(slab.columns),
                              .taps = rows.taps,
                              .tap_count = rows.tap_count,
                              .depth = range_count(task->chunk.depth),
                              .panel_stride = panels->stride,
                              .lookahead =
                                  task->late_panel ? 0 : min64(panels->stride, panels->group_stride)};
    uint32_t bias[SLAB_WIDTH];
    const bool cancels_zero = zero_point(task) != 0 && task->chunk.depth.begin == 0;
    if (cancels_zero) cancel_zero_point(task, &rows, bias);
    join_taps(plan->family, rows.taps, &product);
    for (int64_t t = 0; task->late_panel && t < product.tap_count; t++)
        rows.taps[t].w -= chunk_steps(&plan->chunks, task->chunk).begin;

    for (int64_t member = 0; member < range_count(slab.groups); member++) {
        struct requantize results;
        product.x = element_at(plan->family->x_type, rows.x, member * rows.group_step);
        product.w = task->late_panel
                        ? task->late_panel
                        : (const float *)task->operands->w +
                              panels_offset(panels, slab.groups.begin + member, slab.columns.begin);
        if (plan->family->prepare_rows) {
            product.x_notes = (const float *)product.x + product.depth;
            product.w_notes =
                (const float *)task->operands->w +
                prepared_notes(plan, slab.groups.begin + member, task->chunk.index, slab.columns.begin);
        }
        aim(task, member * product.columns, &product, &results);
        if (cancels_zero)
            product.epilogue.bias = (const float *)(const void *)(bias + member * product.columns);
        gemm_product(task, &product);
        activate(task, &product);
    }
}

struct gemm_side gemm_make_side(const struct gemm_family *family, float *rows, ptrdiff_t step, int64_t count,
                                int64_t channels) {
    const int64_t padded = family->group > 1 ? round_up(count, family->group) : count;
    for (int64_t r = count; r < padded; r++) memset(rows + r * step, 0, (size_t)channels * sizeof *rows);
    if (family->fold) family->fold(&(struct fold){rows, rows, padded / family_terms(family), channels, step});
    if (family->prepare_columns)
        family->prepare_columns(
            &(struct column_preparation){rows, rows + count * step, channels, count, step, true});
    return (struct gemm_side){rows, step};
}

/* Vectors run along whichever channels the partial sum has side by side. */
void gemm_accumulate(struct gemm_task *task, int64_t group, struct gemm_side x, struct gemm_side y,
                     int64_t pixels) {
    const struct filter_strides *order = &task->plan->sums.order;
    const struct range steps = chunk_steps(&task->plan->chunks, task->chunk);
    const int64_t inputs = range_count(steps);
    const int64_t outputs = range_count(task->slab.columns);
    float *sums = partial_sums_part(&task->plan->sums, task->operands, task->part) + group * order->group +
                  task->slab.columns.begin * order->out + steps.begin * order->in;
    const bool adds = task->block > task->blocks.begin;
    if (order->in == 1)
        gemm_outer(task, (struct outer_product){y.rows, x.rows, sums, outputs, inputs, pixels, y.step, x.step,
                                                order->out, NULL, adds});
    else
        gemm_outer(task, (struct outer_product){x.rows, y.rows, sums, inputs, outputs, pixels, x.step, y.step,
                                                order->in, NULL, adds});
}
