/* Backward data, which is also the forward pass of a transposed layer, as forward problems.
 *
 * Along an axis of stride s, a position of x is reached only by the taps that agree with it modulo s. So x
 * falls into phases, each a dense forward convolution of y with its own taps in reverse order, and no zeros
 * are multiplied. With a stride of 1 there is one phase. */
#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/memory.h"
#include "solvers/solver.h"

enum { MAX_PHASES = 4096 };

struct phase {
    int64_t x_offset, w_offset; /* in elements */
    size_t packed_offset;
    bool is_empty; /* x is too short to have this phase, though a packed filter has its taps */
};

struct phases_plan {
    struct plan base;
    void (*fill_gaps)(const struct plan *plan, const struct operands *operands); /* null if there are none */
    struct phase phases[];                                                       /* one for each child */
};

static int64_t axis_phases(const struct axis *axis) { return min64(axis_tap_step(axis), axis->taps); }

static int64_t phase_count(const struct problem *problem) {
    return axis_phases(&problem->axes[DEPTH]) * axis_phases(&problem->axes[HEIGHT]) *
           axis_phases(&problem->axes[WIDTH]);
}

/* The first position of x that a tap's phase has. */
static int64_t first_position(const struct axis *axis, int64_t tap) {
    const int64_t position = axis_input(axis, 0, tap);
    return position - floor_div(position, axis->stride) * axis->stride;
}

/* Gives a phase's place and its problem. Phases are numbered by their first taps, which no padding changes.
 * The first has the most. */
static struct phase phase_at(const struct problem *problem, int64_t index, struct problem *child) {
    struct phase phase = {0};
    *child = *problem;
    child->pass = CONVOY_FORWARD;
    child->bias = problem->bias == BIAS_NONE ? BIAS_NONE : BIAS_ON_Y;
    child->in_channels = problem->out_channels;
    child->out_channels = problem->in_channels;
    child->types[TENSOR_X] = problem->types[TENSOR_Y];
    child->types[TENSOR_Y] = problem->types[TENSOR_X];
    child->x = problem->y;
    child->y = problem->x;
    child->w.in = problem->w.out;
    child->w.out = problem->w.in;
    for (int a = AXES - 1; a >= 0; a--) {
        const struct axis *axis = &problem->axes[a];
        const int64_t first_tap = index % axis_phases(axis);
        index /= axis_phases(axis);
        const int64_t taps = ceil_div(axis->taps - first_tap, axis_tap_step(axis));
        const int64_t last_tap = first_tap + (taps - 1) * axis_tap_step(axis);
        const int64_t first = first_position(axis, first_tap);
        child->axes[a] = (struct axis){.in = axis->out,
                                       .out = max64(ceil_div(axis->in - first, axis->stride), 1),
                                       .taps = taps,
                                       .stride = 1,
                                       .dilation = axis_output_step(axis),
                                       .pad = (axis_input(axis, 0, last_tap) - first) / axis->stride};
        child->y.axis[a] *= axis->stride;
        child->w.axis[a] *= taps > 1 ? -axis_tap_step(axis) : 0;
        phase.x_offset += first * problem->x.axis[a];
        phase.w_offset += last_tap * problem->w.axis[a];
        phase.is_empty |= first >= axis->in;
    }
    problem_normalize(child);
    return phase;
}

static bool has_gaps(const struct problem *problem) {
    for (int a = 0; a < AXES; a++)
        if (axis_phases(&problem->axes[a]) < problem->axes[a].stride) return true;
    return false;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct phases_plan *plan = (const struct phases_plan *)base;
    const enum convoy_dtype *types = base->problem.types;
    if (plan->fill_gaps) plan->fill_gaps(base, operands);
    for (size_t i = 0; i < base->child_count; i++) {
        const struct phase *phase = &plan->phases[i];
        if (phase->is_empty) continue;
        struct operands child = operands_at(operands, types[TENSOR_X], phase->x_offset);
        child.x = operands->y;
        child.w = base->problem.constant_filter ? (const char *)operands->w + phase->packed_offset
                                                : element_at(types[TENSOR_W], operands->w, phase->w_offset);
        plan_run(base->children[i], &child);
    }
}

static void pack(const struct plan *base, const void *w, void *packed, const struct team *team) {
    const struct phase *phases = ((const struct phases_plan *)base)->phases;
    const enum convoy_dtype *types = base->problem.types;
    for (size_t i = 0; i < base->child_count; i++)
        base->children[i]->functions->pack(base->children[i],
                                           element_at(types[TENSOR_W], w, phases[i].w_offset),
                                           (char *)packed + phases[i].packed_offset, team);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (!services_of(context)) return "runs only on the CPU";
    if (problem->pass != CONVOY_BACKWARD_DATA) return "does only backward data and transposed layers";
    if (problem->batch == 0) return "the batch is empty";
    const char *reason = has_gaps(problem) ? services_of(context)->gaps_unsuited(context, problem) : NULL;
    if (reason) return reason;
    return phase_count(problem) > MAX_PHASES ? "there are too many phases" : NULL;
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    (void)configuration;
    (void)phase_at(problem, 0, child);
}

static convoy_status add_phase(const struct request *request, struct phases_plan *plan, int64_t index) {
    struct plan *base = &plan->base;
    struct phase *phase = &plan->phases[index];
    struct problem forward;
    *phase = phase_at(request->problem, index, &forward);
    const convoy_status status = plan_add_part(base, request, &forward, index == 0);
    if (status != CONVOY_OK) return status;

    const struct plan *child = base->children[index];
    phase->packed_offset = base->packed_size;
    if (base->problem.constant_filter) /* otherwise each child packs its own taps as it runs */
        base->packed_size += (size_t)round_up((int64_t)child->packed_size, CACHE_LINE);
    base->packed_id = hash_integer(base->packed_id, (int64_t)child->packed_id) | 1;
    base->run_seconds += phase->is_empty ? 0 : plan_seconds(child);
    return CONVOY_OK;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    const struct problem *problem = request->problem;
    const int64_t count = phase_count(problem);
    struct phases_plan *plan =
        plan_create(request, sizeof *plan + (size_t)count * sizeof *plan->phases, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct device_services *services = services_of(request->context);
    plan->fill_gaps = has_gaps(problem) ? services->fill_gaps : NULL;
    plan->base.packed_id = plan_packed_id(problem, "phases", 0);
    for (int a = 0; a < AXES; a++)
        plan->base.packed_id = hash_integer(plan->base.packed_id, axis_tap_step(&problem->axes[a]));
    /* Each child sees only its own share of x, which may fit the cache when the whole does not. */
    if (plan->fill_gaps || count > 1)
        plan->base.run_seconds = services->sweep_seconds(request->context, problem);

    convoy_status status = CONVOY_OK;
    for (int64_t i = 0; i < count && status == CONVOY_OK; i++) status = add_phase(request, plan, i);
    return status;
}

const struct solver phases_solver = {
    .name = "phases",
    .summary = "backward data, or a transposed layer, as one forward problem for each phase of the stride",
    .revision = 1,
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};
