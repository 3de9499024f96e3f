#include "solvers/cpu/direct/direct.h"

#include <stdalign.h>
#include <string.h>

#include "base/memory.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/readahead.h"

enum { PAGE_FLOATS = 1024, LEAST_STAGED_COLUMNS = 256 };

struct job {
    const struct direct_plan *plan;
    const struct operands *operands;
};

struct block {
    struct regions regions;
    struct readahead readahead;
    const void *x; /* the start of the chunk, which the regions' rows are offsets from */
    float *sums;   /* of one slab; null if they go to y */
    const ptrdiff_t *sum_rows;
};

/* The packed filter of one chunk of one slab. */
struct weights {
    const float *first_panel;
    ptrdiff_t panel_stride, group_stride;
    int64_t first_step; /* that the panels hold */
};

static struct weights packed_weights(const struct job *job, struct slab slab) {
    const struct problem *problem = &job->plan->base.problem;
    const struct panels *panels = &job->plan->method.panels;
    const int64_t offset = panels_offset(panels, problem, slab.groups.begin, slab.columns.begin);
    return (struct weights){(const float *)job->operands->w + offset, panels_stride(panels, problem),
                            panels_group_stride(panels, problem), 0};
}

bool direct_joins_taps(const struct problem *problem, enum word word) {
    return problem->groups == 1 && problem->axes[WIDTH].dilation * problem->x.axis[WIDTH] ==
                                       round_up(problem->in_channels, word_terms(word));
}

/* Makes one long tap of each line of the filter, if the chunk has whole lines and x has their inputs
 * together. */
static void join_taps(const struct direct_plan *plan, const struct region *region, struct chunk chunk,
                      struct tap *lines, struct product *product) {
    const struct problem *problem = &plan->base.problem;
    const int64_t width = problem->axes[WIDTH].taps;
    const int64_t run = range_count(region->taps[WIDTH]);
    if (run < 2 || !direct_joins_taps(problem, plan->method.panels.word) || chunk.taps.begin % width != 0 ||
        chunk.taps.end % width != 0)
        return;
    product->tap_count /= run;
    product->depth *= run;
    for (int64_t line = 0; line < product->tap_count; line++) lines[line] = product->taps[line * run];
    product->taps = lines;
}

/* Every chunk is scaled. The residual comes with the first, since it may lie where the sums are kept. */
static struct epilogue chunk_epilogue(struct epilogue epilogue, struct chunk chunk, const float *y) {
    if (!chunk.first) epilogue.addend = y;
    return chunk.last ? epilogue : (struct epilogue){.scale = epilogue.scale, .addend = epilogue.addend};
}

static struct requantize results_from(const struct job *job, int64_t channel) {
    const struct problem *problem = &job->plan->base.problem;
    struct requantize results = cpu_requantize(problem, job->operands, channel);
    results.out = writable_element_at(results.out_type, job->operands->out, channel);
    if (problem->has_residual)
        results.residual = element_at(results.out_type, job->operands->residual, channel);
    return results;
}

static void multiply(const struct job *job, struct block *block, struct chunk chunk, struct slab slab,
                     struct weights weights) {
    const struct direct_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const int64_t x_offset = plan->method.across_groups ? slab.columns.begin : 0;
    const bool cancels_zero =
        plan->method.cancel_zero_point && job->operands->source_zero != 0 && chunk.depth.begin == 0;
    uint32_t bias[DIRECT_MOST_BIASED];

    const struct regions *regions = &block->regions;
    for (const struct region *region = regions->regions; region < regions->regions + regions->count;
         region++) {
        struct tap taps[MAX_CHUNK_TAPS], lines[MAX_CHUNK_TAPS / 2];
        const int64_t tap_count = region_list_taps(problem, region, chunk.taps, plan->chunks.depth, taps);
        if (tap_count == 0 && !chunk.first && !chunk.last) continue;
        for (int64_t t = 0; t < tap_count; t++) taps[t].w += chunk.depth.begin - weights.first_step;

        struct product product = {.x_rows = regions->x_rows + region->first_row,
                                  .y_rows =
                                      (block->sums ? block->sum_rows : regions->y_rows) + region->first_row,
                                  .rows = region->rows,
                                  .columns = range_count(slab.columns),
                                  .taps = taps,
                                  .tap_count = tap_count,
                                  .depth = range_count(chunk.depth),
                                  .panel_stride = weights.panel_stride,
                                  .lookahead = min64(weights.panel_stride, weights.group_stride),
                                  .readahead = &block->readahead};
        join_taps(plan, region, chunk, lines, &product);
        for (int64_t group = slab.groups.begin; group < slab.groups.end; group++) {
            const int64_t channel = group * problem->out_channels + slab.columns.begin;
            product.x =
                element_at(problem->types[TENSOR_X], block->x, x_offset + group * problem->in_channels);
            product.w = weights.first_panel + (group - slab.groups.begin) * weights.group_stride;
            struct requantize results;
            if (block->sums) {
                product.y = block->sums + (group - slab.groups.begin) * problem->out_channels;
                product.epilogue = (struct epilogue){.addend = chunk.first ? NULL : product.y};
            } else if (plan->method.requantize) {
                results = results_from(job, channel);
                product.requantize = &results;
            } else if (problem->types[TENSOR_Y] == CONVOY_BF16) {
                product.narrow_y = (uint16_t *)job->operands->out + channel;
                if (problem->has_residual)
                    product.narrow_addend = (const uint16_t *)job->operands->residual + channel;
                product.epilogue = cpu_channel_epilogue(problem, job->operands, channel);
            } else {
                product.y = (float *)job->operands->out + channel;
                product.epilogue = chunk_epilogue(cpu_epilogue(problem, job->operands, channel, product.y),
                                                  chunk, product.y);
            }
            if (cancels_zero) {
                plan->method.cancel_zero_point(plan, job->operands, group, slab.columns, taps, tap_count,
                                               bias);
                product.epilogue.bias = (const float *)(const void *)bias;
            }
            plan->method.kernel(&product);
        }
    }
}

static __attribute__((noinline)) void pack_and_multiply(const struct job *job, struct block *block,
                                                        struct chunk chunk, struct slab slab) {
    const struct direct_plan *plan = job->plan;
    const struct panels *panels = &plan->method.panels;
    const struct range steps = chunk_steps(&plan->chunks, chunk);
    alignas(CACHE_LINE) float panel[LATE_PACK_FLOATS];
    for (int64_t group = slab.groups.begin; group < slab.groups.end; group++)
        for (int64_t column = slab.columns.begin; column < slab.columns.end; column += panels->width) {
            panels_pack_steps(panels, &plan->base.problem, job->operands->w, group, column, steps, panel);
            const struct slab one = {{group, group + 1},
                                     {column, min64(column + panels->width, slab.columns.end)}};
            multiply(job, block, chunk, one,
                     (struct weights){.first_panel = panel, .first_step = steps.begin});
        }
}

/* For the next block of rows, if one worker does all its slabs. */
static void read_ahead(const struct job *job, int64_t item, struct readahead *ahead) {
    const struct direct_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    readahead_clear(ahead);
    if (plan->slab_parts == 1 && plan->readahead_bytes > 0) {
        const struct range next = range_part(problem_out_pixels(problem), plan->block_rows, item + 1);
        readahead_add_inputs(ahead, problem,
                             (struct channels){job->operands->x, problem->groups * problem->in_channels,
                                               problem->types[TENSOR_X]},
                             next);
        readahead_add_outputs(ahead, problem,
                              (struct channels){job->operands->out, problem->groups * problem->out_channels,
                                                problem->types[TENSOR_Y]},
                              next);
    }
    const double steps = problem_products(problem) / word_terms(plan->method.panels.word);
    readahead_pace(ahead, steps / (double)plan->items, plan->readahead_bytes);
}

/* Copies a chunk of each row, and points the regions at the copies. `rows` keeps where they lie in x. */
static void stage_rows(const struct direct_plan *plan, struct block *block, struct chunk chunk, int64_t count,
                       ptrdiff_t *rows, float *stage) {
    const int64_t step = staggered(plan->chunks.chunk_depth);
    for (int64_t r = 0; r < count; r++) {
        if (chunk.first) rows[r] = block->regions.x_rows[r];
        memcpy(stage + r * step, (const float *)block->x + rows[r],
               (size_t)range_count(chunk.depth) * sizeof *stage);
        block->regions.x_rows[r] = r * step;
    }
    block->x = stage;
}

static const void *chunk_inputs(const struct job *job, struct chunk chunk) {
    return element_at(job->plan->base.problem.types[TENSOR_X], job->operands->x,
                      chunk.depth.begin * word_terms(job->plan->method.panels.word));
}

static int64_t sum_step(const struct direct_plan *plan) {
    return round_up(plan->slabs.slab_groups * plan->slabs.slab_columns, LINE_FLOATS);
}

/* A slab's sums stay in the nearest cache through all chunks, and until they become results. */
static __attribute__((noinline)) void sum_and_requantize(const struct job *job, struct block *block,
                                                         int64_t rows, struct range slabs) {
    const struct direct_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    alignas(CACHE_LINE) float sums[DIRECT_WAITING_SUMS];
    ptrdiff_t sum_rows[MAX_BLOCK_ROWS];
    for (int64_t r = 0; r < rows; r++) sum_rows[r] = r * sum_step(plan);
    block->sums = sums;
    block->sum_rows = sum_rows;
    for (int64_t s = slabs.begin; s < slabs.end; s++) {
        const struct slab slab = slab_at(&plan->slabs, s);
        for (int64_t c = 0; c < plan->chunks.count; c++) {
            const struct chunk chunk = chunk_at(&plan->chunks, c);
            block->x = chunk_inputs(job, chunk);
            multiply(job, block, chunk, slab, packed_weights(job, slab));
        }
        struct requantize results =
            results_from(job, slab.groups.begin * problem->out_channels + slab.columns.begin);
        results.rows = rows;
        results.columns = range_count(slab.groups) * range_count(slab.columns);
        results.sums = sums;
        results.sum_step = sum_step(plan);
        results.out_rows = block->regions.y_rows;
        plan->method.requantize(&results);
    }
    block->sums = NULL;
    block->sum_rows = NULL;
}

/* A chunk of the block's inputs stays in the cache while the slabs of the filter stream past it. */
static void run_item(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct direct_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct range pixels =
        range_part(problem_out_pixels(problem), plan->block_rows, item / plan->slab_parts);
    struct block block;
    ptrdiff_t unstaged_rows[MAX_BLOCK_ROWS];
    regions_find(problem, pixels, &block.regions);
    read_ahead(job, item, &block.readahead);

    const struct range slabs = range_share(plan->slabs.count, plan->slab_parts, item % plan->slab_parts);
    if (plan->keeps_sums) {
        sum_and_requantize(job, &block, range_count(pixels), slabs);
        return;
    }
    block.sums = NULL;
    for (int64_t c = 0; c < plan->chunks.count; c++) {
        const struct chunk chunk = chunk_at(&plan->chunks, c);
        block.x = chunk_inputs(job, chunk);
        if (plan->base.worker_size > 0)
            stage_rows(plan, &block, chunk, range_count(pixels), unstaged_rows,
                       cpu_scratch(job->operands, plan->base.worker_size, worker));
        for (int64_t s = slabs.begin; s < slabs.end; s++) {
            const struct slab slab = slab_at(&plan->slabs, s);
            if (plan->method.packs_late)
                pack_and_multiply(job, &block, chunk, slab);
            else
                multiply(job, &block, chunk, slab, packed_weights(job, slab));
        }
    }
}

void direct_run(const struct plan *plan, const struct operands *operands) {
    const struct job job = {(const struct direct_plan *)plan, operands};
    team_run(&operands->team, job.plan->items, run_item, &job);
}

void direct_run_lines(const struct direct_plan *plan, const struct operands *operands, struct out_lines lines,
                      struct range slabs) {
    const struct job job = {plan, operands};
    struct block block;
    regions_of_lines(&plan->base.problem, lines, &block.regions);
    readahead_clear(&block.readahead);
    block.sums = NULL;
    for (int64_t c = 0; c < plan->chunks.count; c++) {
        const struct chunk chunk = chunk_at(&plan->chunks, c);
        block.x = chunk_inputs(&job, chunk);
        for (int64_t s = slabs.begin; s < slabs.end; s++) {
            const struct slab slab = slab_at(&plan->slabs, s);
            multiply(&job, &block, chunk, slab, packed_weights(&job, slab));
        }
    }
}

void direct_pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    panels_pack(&((const struct direct_plan *)plan)->method.panels, &plan->problem, w, packed, team);
}

/* Every block of rows reads the whole filter, so a large filter is shared out by slabs before rows are. */
static void share_out(struct direct_plan *plan, const struct context *context, int64_t wanted) {
    const struct problem *problem = &plan->base.problem;
    const int64_t pixels = problem_out_pixels(problem);
    const int64_t weights = problem->groups * panels_group_stride(&plan->method.panels, problem);
    const bool large_filter = weights * (int64_t)sizeof(float) > context->cpu.l2_bytes / 2;
    int64_t rows = min64(plan->method.block_rows, MAX_BLOCK_ROWS);
    plan->readahead_bytes =
        context->is_one_worker && plan->method.panels.word != WORD_F32 ? 0 : context->cpu.l2_bytes / 2;
    if (!large_filter) { /* this block and the next are in the cache together */
        const double row_bytes = cpu_tensor_bytes(problem) / (double)pixels;
        rows = clamp64((int64_t)((double)context->cpu.l2_bytes / 6 / row_bytes), min64(48, rows),
                       MAX_BLOCK_ROWS);
    }
    if (plan->keeps_sums) rows = min64(rows, DIRECT_WAITING_SUMS / sum_step(plan) / TILE_ROWS * TILE_ROWS);
    int64_t blocks = ceil_div(pixels, rows);
    const int64_t slab_parts = large_filter ? min64(ceil_div(wanted, blocks), plan->slabs.count) : 1;
    blocks = max64(blocks, min64(ceil_div(wanted, slab_parts), pixels / (4 * TILE_ROWS)));

    plan->block_rows = round_up(ceil_div(pixels, blocks), TILE_ROWS);
    blocks = ceil_div(pixels, plan->block_rows);
    plan->slab_parts = 4 * blocks >= 3 * wanted ? 1 : min64(ceil_div(wanted, blocks), plan->slabs.count);
    plan->items = blocks * plan->slab_parts;
}

/* Rows that lie whole pages apart all fall in one set of the cache, where a tile's leave little room for
 * anything else. With enough columns to pay for it, they are copied apart, if the workspace allows. */
static void stage_if_crowded(struct direct_plan *plan, const struct request *request) {
    const struct problem *problem = request->problem;
    const int64_t step = problem->x.axis[WIDTH] * problem->axes[WIDTH].stride;
    if (step == 0 || step % PAGE_FLOATS != 0 || problem_taps(problem) > 1 || problem->groups > 1 ||
        plan->method.panels.word != WORD_F32 ||
        problem->out_channels / plan->slab_parts < LEAST_STAGED_COLUMNS)
        return;
    const size_t size = cpu_scratch_size(plan->block_rows * staggered(plan->chunks.chunk_depth));
    const size_t packing =
        problem->constant_filter ? 0 : cpu_scratch_size(panels_group_stride(&plan->method.panels, problem));
    if (packing + size * (size_t)cpu_workers(request->context, plan->items) <= request->workspace_limit)
        cpu_reserve_scratch(&plan->base, request->context, 0, size, plan->items);
}

/* The additions that a term goes through: in its chunk, and then from chunk to chunk. */
static int64_t chain_of(const struct direct_method *method, const struct chunking *chunks) {
    const int64_t lanes = method->sums_in_lanes ? method->panels.kernels->lanes : 1;
    return chunks->chunk_taps * ceil_div(chunks->chunk_depth, lanes) * word_terms(method->panels.word) +
           lanes + chunks->count;
}

convoy_status direct_plan_create(const struct request *request, const struct plan_functions *functions,
                                 const struct direct_method *method, struct plan **result) {
    const struct problem *problem = request->problem;
    const struct chunking chunks =
        chunking_of(problem_taps(problem), panels_depth(&method->panels, problem), method->chunk_steps);
    if (!dtype_is_integer(problem->types[TENSOR_X]) && chain_of(method, &chunks) > LONGEST_CHAIN)
        return decline(request, sums_too_long);
    struct direct_plan *plan = plan_create(sizeof *plan, functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->method = *method;
    plan->chunks = chunks;
    plan->slabs = method->across_groups
                      ? slabbing_of(1, problem->groups * problem->out_channels, method->slab_width)
                      : slabbing_of(problem->groups, problem->out_channels, method->slab_width);

    plan->keeps_sums = method->requantize && (plan->chunks.count > 1 || !cpu_requantizes_plainly(problem));

    double steps = (double)(problem_taps(problem) * plan->chunks.depth);
    for (int a = 0; a < AXES; a++) steps *= axis_share_inside(&problem->axes[a]);
    const double pixels = (double)problem_out_pixels(problem);
    double cycles =
        pixels * (steps * method->cycles_per_step + (double)plan->chunks.count * method->cycles_per_sum);
    share_out(plan, request->context, cpu_items_wanted(request->context, cycles));
    stage_if_crowded(plan, request);
    if (method->packs_late)
        cycles += problem_products(problem) / (double)min64(plan->block_rows, problem_out_pixels(problem)) *
                  panels_cycles_per_weight(problem);
    plan->base.run_seconds =
        cpu_seconds(request->context, (struct cost){cycles, cpu_tensor_bytes(problem), plan->items});
    *result = &plan->base;
    return CONVOY_OK;
}
