/* Direct convolution for a handful of input channels, as in a network's first layer. The sum over one tap
 * would be too short to run well, so each output's whole patch is made one contiguous sum. x may have any
 * layout. */
#include "solvers/cpu/direct/patches.h"
#include "solvers/cpu/engine/blocking.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/panels.h"
#include "solvers/cpu/engine/readahead.h"

enum parameter { BLOCK_ROWS };
enum { MAX_ROWS = 240, MAX_READAHEAD_BYTES = 256 << 10 };

static const struct configuration configurations[] = {
    {"default", false, {MAX_ROWS}}, {"short-blocks", true, {96}}, {NULL, false, {0}}};

struct few_channels_plan {
    struct plan base;
    struct panels panels;
    int64_t block_rows;
};

struct job {
    const struct few_channels_plan *plan;
    const struct operands *operands;
};

static void run_block(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct few_channels_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct range pixels = range_part(problem_out_pixels(problem), plan->block_rows, item);
    float *stage = cpu_scratch(job->operands, plan->base.worker_size, worker);
    ptrdiff_t patch_rows[MAX_ROWS];
    ptrdiff_t y_rows[MAX_ROWS];
    patches_copy(plan->panels.kernels, problem, job->operands->x, pixels, stage, patch_rows, y_rows);
    struct readahead readahead;
    readahead_clear(&readahead);
    const struct range next = range_part(problem_out_pixels(problem), plan->block_rows, item + 1);
    readahead_add_inputs(&readahead, problem,
                         (struct channels){job->operands->x, problem->in_channels, CONVOY_F32}, next);
    readahead_add_outputs(&readahead, problem,
                          (struct channels){job->operands->out, problem->out_channels, CONVOY_F32}, next);
    readahead_pace(&readahead, (double)(plan->block_rows * patch_length(problem) * problem->out_channels),
                   MAX_READAHEAD_BYTES);
    plan->panels.kernels->gemm(
        &(struct product){.x = stage,
                          .x_rows = patch_rows,
                          .y = job->operands->out,
                          .y_rows = y_rows,
                          .rows = range_count(pixels),
                          .columns = problem->out_channels,
                          .taps = &(struct tap){0, 0},
                          .tap_count = 1,
                          .depth = patch_length(problem),
                          .w = job->operands->w,
                          .panel_stride = panels_stride(&plan->panels, problem),
                          .lookahead = panels_stride(&plan->panels, problem),
                          .readahead = &readahead,
                          .epilogue = cpu_epilogue(problem, job->operands, 0, job->operands->out)});
}

static void run(const struct plan *plan, const struct operands *operands) {
    const struct job job = {(const struct few_channels_plan *)plan, operands};
    team_run(&operands->team, ceil_div(problem_out_pixels(&plan->problem), job.plan->block_rows), run_block,
             &job);
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    const struct problem ordered = patches_filter_order(&plan->problem);
    panels_pack(&((const struct few_channels_plan *)plan)->panels, &ordered, w, packed, team);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    return problem->y.channel == 1 ? patches_unsuited(problem) : "needs channels-last y";
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const struct cpu_kernels *kernels = context->cpu.kernels;
    struct few_channels_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->panels = panels_for_gemm(kernels);
    panels_describe(&plan->panels, context, &plan->base);
    plan->base.packed_id = plan_packed_id(problem, "patch panels", plan->panels.width);

    const int64_t pixels = problem_out_pixels(problem);
    const double cycles = (double)pixels * ((double)(patch_length(problem) + 3) *
                                                cpu_gemm_cycles(kernels, problem->out_channels) +
                                            patch_cycles(problem));
    plan->block_rows = min64(request->configuration->parameters[BLOCK_ROWS],
                             round_up(ceil_div(pixels, cpu_items_wanted(context, cycles)), TILE_ROWS));
    int64_t items = 0;
    for (;; plan->block_rows /= 2) {
        items = ceil_div(pixels, plan->block_rows);
        cpu_reserve_scratch(&plan->base, context, 0,
                            cpu_scratch_size(patches_capacity(problem, plan->block_rows)), items);
        if (plan->block_rows == 1 || plan_workspace_size(&plan->base) <= request->workspace_limit) break;
    }
    plan->base.run_seconds = cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(problem), items});
    *result = &plan->base;
    return CONVOY_OK;
}

const struct solver cpu_few_channels_solver = {
    .name = "cpu.few_channels",
    .summary = "whole patches as one sum, for up to 8 input channels",
    .revision = 1,
    .error_bound = DIRECT_BOUND(MAX_PATCH_LENGTH),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};
