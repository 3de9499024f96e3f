/* The implicit GEMM, for all three passes: on matrix units, in TF32, in plain arithmetic, and compiled for
 * the exact shape. */
#include "solvers/gpu/engine/plan.h"
#include "solvers/gpu/engine/product.h"

struct gemm_plan {
    struct gpu_plan gpu;
    struct gpu_product product;
};

static void launch(const struct plan *base, const struct operands *operands) {
    const struct gemm_plan *plan = (const struct gemm_plan *)base;
    product_launch(&plan->product, operands->team.stream,
                   operand_of(operands, problem_source(&base->problem)),
                   operand_of(operands, problem_other(&base->problem)),
                   gpu_plan_epilogue(&plan->gpu, plan->product.has_runs, operands));
}

/* On every run, if the filter has another type, or if that gives it runs and there is room. */
static bool wants_packing(const struct request *request) {
    const struct problem *problem = request->problem;
    if (problem->pass == CONVOY_BACKWARD_FILTER) return false;
    const struct problem packed = with_packed_filter(problem);
    if (packed.types[TENSOR_W] != problem->types[TENSOR_W]) return true;
    return !tensor_has_runs(problem, TENSOR_W, FILTER_IN_AXIS) &&
           tensor_has_runs(&packed, TENSOR_W, FILTER_IN_AXIS) &&
           tensor_has_runs(problem, problem_source(problem), CHANNEL_AXIS) &&
           workspace_part((int64_t)tensor_bytes(&packed, TENSOR_W), CONVOY_U8) <= request->workspace_limit;
}

static convoy_status plan_with(const struct request *request, struct product_method method,
                               struct plan **result) {
    const struct context *context = request->context;
    struct gemm_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct problem problem = gpu_plan_packing(&plan->gpu, &context->gpu, wants_packing(request));
    method.workspace_limit = gpu_plan_room(&plan->gpu, request);
    const char *reason = product_plan(&plan->product, &plan->gpu, context, &problem, method);
    plan->gpu.base.run_seconds = plan->product.usual.launch.seconds;
    return gpu_plan_finish(&plan->gpu, request, reason);
}

static bool has_halves_for_matrix_units(const struct context *context, const struct problem *problem) {
    return dtype_size(element_type(problem)) == 2 && has_matrix_units(context, element_type(problem));
}

/* ---- Matrix units ---- */

static const char *matrix_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (dtype_size(element_type(problem)) != 2) return "needs both inputs in f16 or bf16";
    return has_matrix_units(context, element_type(problem)) ? NULL
                                                            : "the device has no matrix units that it knows";
}

static convoy_status plan_matrix(const struct request *request, struct plan **result) {
    return plan_with(request, (struct product_method){request->configuration, .uses_matrix = true}, result);
}

const struct solver gpu_matrix_gemm_solver = {
    .name = "gpu.matrix_gemm",
    .summary = "implicit GEMM on the matrix units, in f16 or bf16",
    .revision = 2,
    .error_bound = PROMISED_BOUND,
    .configurations = matrix_tiles,
    .applicable = matrix_applicable,
    .plan = plan_matrix,
};

static const char *tf32_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (!context->flags.allow_tf32) return "rounds its inputs, and allow_tf32 is off";
    if (element_type(problem) != CONVOY_F32) return "needs an input in f32";
    return has_matrix_units(context, CONVOY_F32) ? NULL : "the device has no TF32";
}

const struct solver gpu_tf32_gemm_solver = {
    .name = "gpu.tf32_gemm",
    .summary = "implicit GEMM on the matrix units, with f32 rounded to TF32",
    .revision = 2,
    .traits = TRAIT_TF32,
    .error_bound = 0x1p-10 + PROMISED_BOUND, /* each factor is rounded to 11 bits */
    .configurations = matrix_tiles,
    .applicable = tf32_applicable,
    .plan = plan_matrix,
};

/* ---- Plain arithmetic ---- */

static const char *plain_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    return has_halves_for_matrix_units(context, problem) ? "leaves f16 and bf16 to the matrix units" : NULL;
}

static convoy_status plan_plain(const struct request *request, struct plan **result) {
    return plan_with(request, (struct product_method){.tile = request->configuration}, result);
}

const struct solver gpu_gemm_solver = {
    .name = "gpu.gemm",
    .summary = "implicit GEMM in plain f32 or f64, for any GPU",
    .revision = 2,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = plain_tiles,
    .applicable = plain_applicable,
    .plan = plan_plain,
};

/* ---- The exact shape ---- */

static const char *compiled_applicable(const struct context *context, const struct problem *problem) {
    if (context->flags.skip_slow_narrow_solvers) return "slow to build, and serves one shape";
    if (context->flags.dynamic_solvers_only) return "needs a build for each shape";
    return gpu_unsuited_walk(context, problem);
}

static convoy_status plan_compiled(const struct request *request, struct plan **result) {
    const bool uses_matrix = has_halves_for_matrix_units(request->context, request->problem);
    return plan_with(request, (struct product_method){request->configuration, uses_matrix, .is_exact = true},
                     result);
}

const struct solver gpu_compiled_solver = {
    .name = "gpu.compiled",
    .summary = "implicit GEMM compiled for the exact shape",
    .revision = 2,
    .traits = TRAIT_SLOW_NARROW | TRAIT_BUILT_PER_SHAPE,
    .error_bound = PROMISED_BOUND,
    .configurations = ranked_tiles,
    .applicable = compiled_applicable,
    .plan = plan_compiled,
};
