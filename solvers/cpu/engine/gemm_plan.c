/* Choosing a family, the blocks and the shares. */
#include "solvers/cpu/engine/gemm.h"

/* A shorter block of a forward pass does too little with each panel, and one of a gradient with each sum. */
enum { LEAST_CACHED_ROWS = 48, LEAST_SHARED_TILES = 4, LEAST_SUMMED_ROWS = 8 };

/* In one running sum of a gradient, unless the workspace is too small for so many parts. */
enum { BLOCKS_PER_PART = 256 };

const char no_such_family[] = "its family is not for these types, or not for this processor";
const char no_outer_kernel[] = "its family has no kernel for filter gradients";

static const struct gemm_family *family_if(const struct context *context, int number,
                                           enum convoy_dtype x_type) {
    const struct gemm_family *family = cpu_family(&context->cpu, number);
    return family && family->x_type == x_type ? family : NULL;
}

const struct gemm_family *gemm_family_for(const struct request *request, enum convoy_dtype x_type) {
    const int named = request->configuration->parameters[FAMILY_PARAMETER];
    const struct gemm_family *family = family_if(request->context, named, x_type);
    for (int i = 0; !named && !family && i < FIRST_OFFERED_FAMILY; i++)
        family = family_if(request->context, i, x_type);
    return family;
}

bool gemm_has_family(const struct context *context, enum convoy_dtype x_type) {
    for (int i = 0; i < MAX_FAMILIES; i++)
        if (family_if(context, i, x_type)) return true;
    return false;
}

void *gemm_start(const struct request *request, size_t bytes, const struct plan_functions *functions,
                 const struct gemm_method *method, const struct gemm_family *family, struct plan **result) {
    struct gemm_plan *plan = plan_create(request, bytes, functions, result);
    if (!plan) return NULL;
    plan->method = method;
    plan->family = family;
    plan->problem = &plan->base.problem;
    plan->panels = panels_of(&plan->base, family);
    plan->lines = plan->products = plan->chunk_parts = 1;
    plan->line_rows = problem_out_pixels(request->problem);
    plan->readahead_bytes = request->context->cpu.l2_bytes / 2;
    return plan;
}

int64_t gemm_chunk_roundings(const struct gemm_plan *plan) {
    const int64_t sums = plan->family->sums_across_lanes ? plan->base.microkernels->lanes : 1;
    const int64_t groups = ceil_div(plan->chunks.chunk_depth / family_steps(plan->family), sums);
    return plan->chunks.chunk_taps * groups * plan->family->roundings + sums - 1;
}

static void reserve_scratch(struct gemm_plan *plan, const struct context *context) {
    const size_t sums =
        gemm_shares_chunks(plan)
            ? cpu_scratch_size(saturating_multiply(plan->chunks.count, gemm_result_floats(plan)))
            : plan->sums.size;
    cpu_reserve_scratch(&plan->base, context, cpu_bias_size(&plan->base.problem) + sums,
                        plan->method->scratch_size ? plan->method->scratch_size(plan) : 0,
                        plan->parts * plan->slab_parts * plan->chunk_parts);
}

static int64_t most_block_rows(const struct gemm_plan *plan) {
    const int64_t tile = plan->family->tile_rows;
    const int64_t most =
        plan->keeps_sums ? min64(MAX_BLOCK_ROWS, KEPT_SUMS / gemm_kept_step(plan)) : MAX_BLOCK_ROWS;
    return max64(most / tile, 1) * tile;
}

/* Every block of rows reads the whole filter, so a large filter is shared out by slabs before rows are. */
static int64_t choose_rows(const struct gemm_plan *plan, const struct cpu *cpu, int64_t wanted) {
    const int64_t pixels = plan->line_rows;
    const int64_t tile = plan->family->tile_rows;
    const bool is_large =
        plan->problem->groups * plan->panels.group_stride * (int64_t)sizeof(float) > cpu->l2_bytes / 2;
    int64_t rows = plan->block_rows;
    if (!is_large) { /* this block and the next are in the cache together */
        const double row_bytes = cpu_tensor_bytes(plan->problem) / (double)pixels;
        rows = max64((int64_t)((double)cpu->l2_bytes / 6 / row_bytes), min64(LEAST_CACHED_ROWS, rows));
    }
    int64_t blocks = ceil_div(pixels, min64(rows, most_block_rows(plan)));
    const int64_t slab_parts = is_large ? min64(ceil_div(wanted, blocks), plan->slabs.count) : 1;
    blocks = max64(blocks, min64(ceil_div(wanted, slab_parts), pixels / (LEAST_SHARED_TILES * tile)));
    return round_up(ceil_div(pixels, blocks), tile);
}

/* As far as the workspace allows. */
static void balance(struct gemm_plan *plan, const struct request *request, double cycles, int64_t most_rows) {
    for (int shares_chunks = true; shares_chunks >= 0; shares_chunks--) {
        struct gemm_plan recut = *plan;
        gemm_balance(&recut, request->context, cycles, most_rows, shares_chunks);
        reserve_scratch(&recut, request->context);
        if (recut.base.scratch_size > plan->base.scratch_size &&
            plan_workspace_size(&recut.base) > request->workspace_limit)
            continue;
        *plan = recut;
        return;
    }
}

convoy_status gemm_share_rows(struct gemm_plan *plan, const struct request *request, double cycles) {
    const struct context *context = request->context;
    const struct problem *problem = plan->problem;
    const struct gemm_family *family = plan->family;
    plan->base.additions = gemm_chunk_roundings(plan) + family->mixing_roundings + plan->chunks.count;
    if (!problem_is_integer(problem) && plan->base.additions >= LONGEST_CHAIN)
        return decline(request, sums_too_long);
    if (problem->types[TENSOR_Y] == CONVOY_BF16 && (!family->narrows || plan->chunks.count > 1))
        return decline(request, "its sums cannot go straight to bf16");
    plan->requantizes = gemm_requantizes(problem);
    plan->keeps_sums = plan->requantizes &&
                       (!family->narrows || plan->chunks.count > 1 || !cpu_requantizes_plainly(problem));

    const int64_t wanted = cpu_items_wanted(context, cycles);
    const int64_t most_rows = min64(plan->block_rows, most_block_rows(plan));
    for (plan->block_rows = choose_rows(plan, &context->cpu, wanted);; plan->block_rows /= 2) {
        plan->parts = gemm_block_count(plan);
        plan->slab_parts =
            4 * plan->parts >= 3 * wanted ? 1 : min64(ceil_div(wanted, plan->parts), plan->slabs.count);
        reserve_scratch(plan, context);
        if (plan->block_rows == 1 || plan->base.worker_size == 0 ||
            plan_workspace_size(&plan->base) <= request->workspace_limit)
            break;
    }
    if (wanted > 1) balance(plan, request, cycles, most_rows);
    /* The next block is another worker's if slabs or chunks are shared out, and a copy of a narrow type is
     * still near.
     */
    if (plan->slab_parts * plan->chunk_parts > 1 || (context->is_one_worker && family->x_type != CONVOY_F32))
        plan->readahead_bytes = 0;
    return CONVOY_OK;
}

/* Each share of the slabs fetches the inputs anew, so there are only as many as keep the threads busy. */
void gemm_share_blocks(struct gemm_plan *plan, const struct context *context, int64_t least_slabs) {
    const int64_t threads = context_planning_threads(context);
    const int64_t blocks = gemm_block_count(plan);
    const int64_t balanced = blocks >= 4 * threads ? 1 : threads / gcd64(blocks, threads);
    plan->slab_parts = min64(min64(balanced, ceil_div(4 * threads, blocks)), plan->slabs.count);
    const int64_t runs = round_up(blocks / ceil_div(least_slabs, plan->slabs.count), threads);
    plan->parts = min64(max64(runs, threads == 1 ? 1 : 4 * threads), blocks);
    reserve_scratch(plan, context);
}

void gemm_cut_sum(struct gemm_plan *plan, const struct context *context, enum sum_order order,
                  int64_t parts) {
    plan->parts = parts;
    plan->slab_parts = plan->slabs.count;
    plan->chunk_parts = plan->chunks.count;
    plan->sums = partial_sums_of(context, &plan->base.problem, parts, order);
    reserve_scratch(plan, context);
}

static int64_t block_roundings(const struct gemm_plan *plan) {
    const struct gemm_family *family = plan->family;
    return ceil_div(plan->block_rows, family->group) * family->roundings + family->mixing_roundings;
}

convoy_status gemm_share_sum(struct gemm_plan *plan, const struct request *request, enum sum_order order,
                             double cycles) {
    const size_t limit = request->workspace_limit;
    int64_t parts =
        partial_sums_wanted(request->context, plan->problem, plan->slabs.count * plan->chunks.count, cycles);
    const int64_t room = PART_CHAIN - block_roundings(plan);
    parts *= ceil_div(gemm_block_count(plan), parts * clamp64(room, 1, BLOCKS_PER_PART));
    for (int64_t most = min64(plan->block_rows, plan->line_rows);;) {
        plan->block_rows =
            even_part(plan->lines > 1 ? plan->line_rows : ceil_div(plan->line_rows, parts), most);
        gemm_cut_sum(plan, request->context, order, min64(parts, gemm_block_count(plan)));
        if (plan->base.scratch_size <= limit || (parts == 1 && most <= LEAST_SUMMED_ROWS)) break;
        if (parts > 1 && (plan->sums.size > limit / 2 || most <= LEAST_SUMMED_ROWS))
            parts /= 2;
        else
            most /= 2;
    }
    return block_roundings(plan) + ceil_div(gemm_block_count(plan), plan->parts) > PART_CHAIN
               ? decline(request, lack_of_workspace)
               : CONVOY_OK;
}

/* A gradient's own problem leaves out the inputs that a stride skips. */
void gemm_estimate(struct gemm_plan *plan, const struct context *context, double cycles) {
    if (plan->problem->pass != CONVOY_BACKWARD_FILTER) {
        cpu_estimate(&plan->base, context, cycles);
        if (gemm_shares_chunks(plan)) plan->base.run_seconds += WAKING_CYCLES / CYCLES_PER_SECOND;
        return;
    }
    plan->base.run_seconds =
        cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(plan->problem), plan->base.items}) +
        partial_sums_seconds(&plan->sums, context, &plan->base.problem);
}
