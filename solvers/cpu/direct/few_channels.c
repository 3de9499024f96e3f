/* Direct convolution for a handful of input channels, as in a network's first layer. The sum over one tap
 * would be too short to run well, so each output's whole patch is made one contiguous sum. x may have any
 * layout. */
#include "solvers/cpu/direct/patches.h"

enum parameter { BLOCK_ROWS };

static const struct configuration configurations[] = {
    {"default", false, {MAX_BLOCK_ROWS}}, {"short-blocks", true, {96}}, {NULL, false, {0}}};

static void multiply(struct gemm_task *task) {
    const struct problem *problem = task->problem;
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    const int64_t x_step = patch_step(problem), y_step = problem->y.axis[WIDTH];
    struct pixel pixel = problem_out_pixel(problem, pixels.begin);
    for (int64_t row = 0, used = 0; row < range_count(pixels);) {
        const int64_t count = min64(problem->axes[WIDTH].out - pixel.at[WIDTH], range_count(pixels) - row);
        const int64_t first = pixel_offset(&problem->y, pixel);
        for (int64_t i = 0; i < count; i++, row++) {
            task->x_rows[row] = used + i * x_step;
            task->y_rows[row] = first + i * y_step;
        }
        used += patches_copy_line(task, pixel, count, (float *)(void *)task->scratch + used);
        problem_next_out_pixel(problem, &pixel, count);
    }
    gemm_multiply(task,
                  (struct gemm_rows){{0, range_count(pixels)}, task->scratch, 0, &(struct tap){0, 0}, 1});
}

/* The filter's axes go in the order of a patch. */
static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    struct problem ordered = plan->problem;
    for (int a = 0; a < AXES; a++) {
        ordered.axes[(a + 1) % AXES] = plan->problem.axes[a];
        ordered.w.axis[(a + 1) % AXES] = plan->problem.w.axis[a];
    }
    struct panels panels = ((const struct gemm_plan *)plan)->panels;
    panels.problem = &ordered;
    panels_pack(&panels, w, packed, team);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return patches_unsuited(context, problem, CONVOY_FORWARD);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = gemm_run};
    static const struct gemm_method method = {.scratch_size = patches_size, .multiply = multiply};
    const struct problem *problem = request->problem;
    struct gemm_plan *plan = patches_start(request, &functions, &method, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    panels_describe(&plan->panels, request->context, &plan->base);
    plan->base.packed_id = plan_packed_id(problem, "patch panels", plan->family->tile_columns);
    plan->block_rows = request->configuration->parameters[BLOCK_ROWS];

    const double steps = (double)patch_length(problem) + PATCH_STEPS;
    const double cycles =
        (double)plan->line_rows *
        (steps * cpu_product_cycles(plan->family, problem->out_channels) + patch_cycles(problem));
    const convoy_status status = gemm_share_rows(plan, request, cycles, plan->block_rows);
    gemm_estimate(plan, request->context, cycles);
    return status;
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
