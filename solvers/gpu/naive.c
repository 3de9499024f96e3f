/* The definition on a GPU, for the problems that no other solver takes. It needs no workspace. */
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/gpu/engine/plan.h"

KERNEL_SOURCE(naive);

enum { MOST_BLOCKS = 1 << 16 };

struct naive_plan {
    struct gpu_plan gpu;
    struct launch launch;
    struct naive_arguments arguments;
};

static void launch(const struct plan *base, const struct operands *operands) {
    const struct naive_plan *plan = (const struct naive_plan *)base;
    struct naive_arguments arguments = plan->arguments;
    arguments.x.data = operands->x;
    arguments.w.data = operands->w;
    arguments.y.data = operands->y;
    arguments.summed.data = operand_of(operands, summed_tensor(&base->problem));
    arguments.bias_gradient = operands->bias_gradient;
    arguments.epilogue = epilogue_of(&base->problem, false, operands);
    launch_run(&plan->launch, operands->team.stream, &arguments, sizeof arguments);
}

static struct naive_tensor describe_tensor(const struct problem *problem, enum tensor tensor) {
    const struct view view = view_of(problem, tensor);
    struct naive_tensor described = {.type = (int)problem->types[tensor]};
    memcpy(described.extents, view.extent, sizeof view.extent);
    memcpy(described.strides, view.stride, sizeof view.stride);
    return described;
}

static struct naive_arguments describe(const struct problem *problem) {
    const struct view result = view_of(problem, problem_result(problem));
    struct naive_arguments arguments = {.x = describe_tensor(problem, TENSOR_X),
                                        .w = describe_tensor(problem, TENSOR_W),
                                        .y = describe_tensor(problem, TENSOR_Y),
                                        .result = describe_tensor(problem, problem_result(problem)),
                                        .summed = describe_tensor(problem, summed_tensor(problem)),
                                        .elements = view_elements(&result),
                                        .pass = (int)problem->pass};
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        arguments.axes[a] =
            (struct naive_axis){axis->in, axis->out, axis->taps, axis->stride, axis->dilation, axis->pad};
    }
    if (problem->pass == CONVOY_BACKWARD_FILTER && problem->bias != BIAS_NONE)
        arguments.bias_channels = problem_epilogue_channels(problem);
    return arguments;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (context->device.backend == BACKEND_CPU) return "runs only on a GPU";
    return problem_is_integer(problem) ? "needs floating types" : NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    const struct gpu *gpu = &request->context->gpu;
    struct naive_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct problem problem = gpu_plan_packing(&plan->gpu, gpu, false);
    plan->arguments = describe(&problem);
    const int64_t blocks = min64(ceil_div(plan->arguments.elements, BLOCK_THREADS), MOST_BLOCKS);
    plan->arguments.threads = blocks * BLOCK_THREADS;
    plan->launch =
        (struct launch){.kernel = kernels_add(&plan->gpu.kernels, &naive_source, "-DELEMENT=%d", TYPE_F64),
                        .blocks = blocks,
                        .threads = BLOCK_THREADS};

    const double products = problem_products(&problem);
    const struct launch_cost cost = {
        .instructions = products * NAIVE_PRODUCT_INSTRUCTIONS +
                        (double)plan->arguments.elements * NAIVE_RESULT_INSTRUCTIONS,
        .unit_seconds = NAIVE_PRODUCT_F64_OPERATIONS * products / gpu_peaks_of(gpu).f64,
        .bytes = problem_bytes(&problem),
        .trips = products / (double)max64(plan->arguments.threads, 1)};
    plan->gpu.base.run_seconds = launch_seconds(gpu, cost);
    return CONVOY_OK; /* with no gpu_plan_finish, since the kernel sums the bias gradient itself */
}

const struct solver gpu_naive_solver = {
    .name = "gpu.naive",
    .summary = "the definition, one element for each thread",
    .revision = 2,
    .traits = TRAIT_LAST_RESORT,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};
