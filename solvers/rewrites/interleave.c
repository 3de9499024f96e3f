/* A dilated forward problem as interleaved dense ones. Outputs that lie a dilation apart read inputs that do
 * too, so each such lattice is a problem without dilation, and all of them share the filter. */

#include "base/arithmetic.h"
#include "solvers/solver.h"

enum { MAX_LATTICES = 256 };

struct lattice {
    int64_t x_offset, y_offset; /* in elements */
    const struct plan *child;   /* which lattices of one size and padding share */
};

struct interleave_plan {
    struct plan base;
    int64_t count;
    struct lattice lattices[];
};

static int64_t axis_lattices(const struct axis *axis) { return min64(axis_output_step(axis), axis->out); }

/* Gives a lattice's place and its problem. The first lattice is the largest. */
static struct lattice lattice_at(const struct problem *problem, int64_t index, struct problem *child) {
    struct lattice lattice = {0};
    *child = *problem;
    child->constant_filter = true;
    for (int a = AXES - 1; a >= 0; a--) {
        const struct axis *axis = &problem->axes[a];
        const int64_t output = index % axis_lattices(axis);
        index /= axis_lattices(axis);
        const int64_t pad = -floor_div(axis_input(axis, output, 0), axis->dilation);
        const int64_t input = axis_input(axis, output, 0) + pad * axis->dilation;
        struct axis dense = {.in = ceil_div(axis->in - input, axis->dilation),
                             .out = ceil_div(axis->out - output, axis_output_step(axis)),
                             .taps = axis->taps,
                             .stride = axis_tap_step(axis),
                             .dilation = 1,
                             .pad = pad};
        if (input < axis->in) {
            lattice.x_offset += input * problem->x.axis[a];
        } else { /* x has no point on this lattice, so every tap is made to miss the one position */
            dense.in = 1;
            dense.pad = -1;
        }
        lattice.y_offset += output * problem->y.axis[a];
        child->axes[a] = dense;
        child->x.axis[a] *= axis->dilation;
        child->y.axis[a] *= axis_output_step(axis);
    }
    problem_normalize(child);
    return lattice;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct interleave_plan *plan = (const struct interleave_plan *)base;
    const enum convoy_dtype *types = base->problem.types;
    for (const struct lattice *each = plan->lattices; each < plan->lattices + plan->count; each++) {
        struct operands child = operands_at(operands, types[TENSOR_Y], each->y_offset);
        child.x = element_at(types[TENSOR_X], operands->x, each->x_offset);
        plan_run(each->child, &child);
    }
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (!services_of(context)) return "runs only on the CPU";
    if (problem->pass != CONVOY_FORWARD) return "does only the forward pass of a plain layer";
    if (problem->batch == 0) return "the batch is empty";
    int64_t dilations = 1;
    for (int a = 0; a < AXES; a++) dilations = saturating_multiply(dilations, problem->axes[a].dilation);
    if (dilations == 1) return "needs a dilation";
    return dilations > MAX_LATTICES ? "the dilation is too large" : NULL;
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    (void)configuration;
    (void)lattice_at(problem, 0, child);
}

static convoy_status add_lattice(const struct request *request, struct interleave_plan *plan, int64_t index) {
    struct plan *base = &plan->base;
    struct problem dense;
    plan->lattices[index] = lattice_at(request->problem, index, &dense);
    size_t found = 0;
    while (found < base->child_count && !problem_equals(&base->children[found]->problem, &dense)) found++;
    const convoy_status status =
        found < base->child_count ? CONVOY_OK : plan_add_part(base, request, &dense, true);
    if (status != CONVOY_OK) return status;
    const struct plan *child = plan->lattices[index].child = base->children[found];
    if (child->packed_id != base->children[0]->packed_id)
        return decline(request, "its child problems would pack the filter differently");
    base->run_seconds += plan_seconds(child);
    return CONVOY_OK;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = plan_pack_as_child, .run = run};
    const struct axis *axes = request->problem->axes;
    const int64_t count =
        axis_lattices(&axes[DEPTH]) * axis_lattices(&axes[HEIGHT]) * axis_lattices(&axes[WIDTH]);
    struct interleave_plan *plan =
        plan_create(request, sizeof *plan + (size_t)count * sizeof *plan->lattices, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->count = count;

    convoy_status status = CONVOY_OK;
    for (int64_t i = 0; i < count && status == CONVOY_OK; i++) status = add_lattice(request, plan, i);
    if (status == CONVOY_OK) plan_share_packing(&plan->base);
    return status;
}

const struct solver interleave_solver = {
    .name = "interleave",
    .summary = "a dilated problem as interleaved dense ones",
    .revision = 1,
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};
