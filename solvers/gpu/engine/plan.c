#include "solvers/gpu/engine/plan.h"

#include "base/arithmetic.h"
#include "solvers/gpu/engine/walk.h"

const char *gpu_unsuited(const struct context *context, const struct problem *problem) {
    if (context->device.backend == BACKEND_CPU) return "runs only on a GPU";
    if (problem_is_integer(problem)) return "needs floating types";
    if (problem->batch == 0) return "the batch is empty";
    const int64_t channels = problem->groups * max64(problem->in_channels, problem->out_channels);
    if (saturating_multiply(channels, problem_taps(problem)) > MAX_COUNT) return "the filter is too large";
    return max64(problem_in_pixels(problem), problem_out_pixels(problem)) > MAX_COUNT
               ? "the batch has over 2^30 pixels"
               : NULL;
}

const char *gpu_unsuited_walk(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited(context, problem);
    if (reason) return reason;
    if (problem->pass == CONVOY_BACKWARD_FILTER && problem->types[TENSOR_X] != problem->types[TENSOR_Y])
        return "needs x and y in one type";
    return walk_unsuited(problem);
}

static convoy_status load(struct plan *plan, const struct context *context) {
    return kernels_load(plan->kernels, context);
}

struct gpu_epilogue gpu_plan_epilogue(const struct gpu_plan *plan, bool has_runs,
                                      const struct operands *operands) {
    const struct problem *problem = &plan->base.problem;
    if (!plan->reduction.launch.kernel) return epilogue_of(problem, has_runs, operands);
    return (struct gpu_epilogue){
        .out = operands->workspace, .type = (int)problem_sum_type(problem), .is_vector = has_runs};
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct gpu_plan *plan = (const struct gpu_plan *)base;
    plan->launch(base, operands);
    reduction_run(&plan->reduction, operands->team.stream, operands->workspace,
                  epilogue_of(&base->problem, true, operands));
    gpu_bias_gradient_run(&plan->bias_gradient, &base->problem, operands);
}

void *gpu_plan_create(const struct request *request, size_t bytes, gpu_launcher launch,
                      struct plan **result) {
    struct gpu_plan *plan = plan_create(request, bytes, NULL, result);
    if (!plan) return NULL;
    plan->functions = (struct plan_functions){.load = load, .run = run};
    plan->launch = launch;
    plan->base.functions = &plan->functions;
    plan->base.kernels = &plan->kernels;
    return plan;
}

struct problem with_packed_filter(const struct problem *problem) {
    struct problem packed = *problem;
    packed.types[TENSOR_W] = element_type(problem);
    problem_set_layout(&packed, TENSOR_W, CONVOY_CHANNELS_LAST);
    return packed;
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    copy_run(&((const struct gpu_plan *)plan)->packing, team->stream, w, packed);
}

struct problem gpu_plan_packing(struct gpu_plan *plan, const struct gpu *gpu, bool is_wanted) {
    const struct problem *problem = &plan->base.problem;
    if (!problem->constant_filter && !is_wanted) return *problem;
    const struct problem packed = with_packed_filter(problem);
    plan->packing =
        copy_plan(&plan->kernels, gpu, typed_view_of(problem, TENSOR_W), typed_view_of(&packed, TENSOR_W));
    plan->functions.pack = pack;
    plan->base.pack_seconds = plan->packing.launch.seconds;
    plan->base.packed_size = (size_t)tensor_bytes(&packed, TENSOR_W);
    plan->base.packed_id = plan_packed_id(problem, "gpu-channels-last", packed.types[TENSOR_W]);
    return packed;
}

size_t gpu_plan_room(const struct gpu_plan *plan, const struct request *request) {
    const size_t taken = plan_workspace_size(&plan->base) - plan->base.scratch_size;
    return request->workspace_limit > taken ? request->workspace_limit - taken : 0;
}

/* The bias gradient comes last, so it takes over the scratch. */
convoy_status gpu_plan_finish(struct gpu_plan *plan, const struct request *request, const char *reason) {
    struct plan *base = &plan->base;
    if (reason) return decline(request, reason);
    base->run_seconds += plan->reduction.launch.seconds;
    base->scratch_size += plan->reduction.parts_size;
    struct gpu_bias_gradient *bias = &plan->bias_gradient;
    *bias = gpu_bias_gradient_plan(&plan->kernels, &request->context->gpu, request->problem,
                                   request->workspace_limit);
    base->run_seconds += bias->launch.seconds + bias->reduction.launch.seconds;
    if (bias->reduction.parts_size > base->scratch_size) base->scratch_size = bias->reduction.parts_size;
    return CONVOY_OK;
}
