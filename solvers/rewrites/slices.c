/* A filter gradient in slices of its output channels. The solvers below keep whole copies of the filter in
 * the workspace, which a very large filter or a tight limit does not allow. */
#include "base/arithmetic.h"
#include "problem/view.h"
#include "solvers/solver.h"

/* A slice's copies are two partial sums and a residual, and they leave half of the workspace for the rest. */
enum { LIMIT_PER_SLICE = 6, LEAST_FILTER_BYTES = 16 << 10 };

/* With several groups, a slice is whole groups. */
struct slices_plan {
    struct plan base;
    int64_t size, count; /* the last slice has a child of its own */
};

static int64_t filter_bytes(const struct problem *problem) {
    const struct view filter = view_of(problem, TENSOR_W);
    return view_elements(&filter) * (int64_t)dtype_size(problem_sum_type(problem));
}

static int64_t sliced_extent(const struct problem *problem) {
    return problem->groups > 1 ? problem->groups : problem->out_channels;
}

/* Slices of one group share all of x, and so its bias gradient, which the last of them writes. */
static struct problem slice_of(const struct problem *problem, int64_t size, bool is_last) {
    struct problem child = *problem;
    *(problem->groups > 1 ? &child.groups : &child.out_channels) = size;
    if (problem->groups == 1 && problem->bias == BIAS_ON_X && !is_last) {
        child.bias = BIAS_NONE;
        child.bias_type = CONVOY_F32;
    }
    problem_normalize(&child);
    return child;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct slices_plan *plan = (const struct slices_plan *)base;
    const struct problem *problem = &base->problem;
    const bool by_groups = problem->groups > 1;
    for (int64_t slice = 0; slice < plan->count; slice++) {
        const int64_t first = slice * plan->size;
        const int64_t input = by_groups ? first * problem->in_channels : 0;
        const int64_t output = by_groups ? first * problem->out_channels : first;
        struct operands child = operands_at(operands, problem->types[TENSOR_W],
                                            first * (by_groups ? problem->w.group : problem->w.out));
        child.x = element_at(problem->types[TENSOR_X], operands->x, input * problem->x.channel);
        child.y = element_at(problem->types[TENSOR_Y], operands->y, output * problem->y.channel);
        if (problem->bias != BIAS_NONE)
            child.bias_gradient = writable_element_at(problem->bias_type, operands->bias_gradient,
                                                      problem->bias == BIAS_ON_X ? input : output);
        plan_run(base->children[slice == plan->count - 1], &child);
    }
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (!services_of(context)) return "runs only on the CPU";
    if (problem->pass != CONVOY_BACKWARD_FILTER) return "does only the filter gradient";
    return filter_bytes(problem) < LEAST_FILTER_BYTES || sliced_extent(problem) == 1 ? "the filter is small"
                                                                                     : NULL;
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    (void)configuration;
    *child = *problem;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct problem *problem = request->problem;
    const int64_t most_bytes = (int64_t)(request->workspace_limit / LIMIT_PER_SLICE);
    if (filter_bytes(problem) <= most_bytes) return decline(request, "the whole filter fits the workspace");
    struct slices_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;

    const int64_t extent = sliced_extent(problem);
    plan->size = even_part(extent, most_bytes / (filter_bytes(problem) / extent));
    plan->count = ceil_div(extent, plan->size);
    for (int is_last = 0; is_last <= 1; is_last++) {
        const int64_t size = is_last ? extent - (plan->count - 1) * plan->size : plan->size;
        const struct problem slice = slice_of(problem, size, is_last);
        const convoy_status status = plan_add_part(&plan->base, request, &slice, !is_last);
        if (status != CONVOY_OK) return status;
    }
    plan->base.run_seconds = (double)(plan->count - 1) * plan_seconds(plan->base.children[0]) +
                             plan_seconds(plan->base.children[1]);
    return CONVOY_OK;
}

const struct solver slices_solver = {
    .name = "slices",
    .summary = "a filter gradient too large for the workspace, in slices of its output channels",
    .revision = 1,
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};
