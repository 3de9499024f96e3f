/* The definition, one element of the result at a time: any pass, type and strides, and no workspace. It sums
 * in double, since one running sum in f32 would lose too much over a large image. */
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"

enum { ELEMENTS_PER_ITEM = 64, SHORT_SUM = 64 };

struct job {
    struct problem problem;       /* with the strides of the filter that the run reads */
    enum convoy_dtype w_type;     /* of that filter */
    const void *factors[TENSORS]; /* of each term; null for a tensor that is none */
    struct view result;
    const struct operands *operands;
};

/* A position in one axis of each tensor, as offsets. */
struct offsets {
    int64_t x, w, y;
};

/* The terms that one axis gives to the sum of one element: `count` of them, evenly spaced. */
struct terms {
    int64_t count;
    struct offsets first, step;
};

static struct terms forward_terms(const struct problem *problem, int a, int64_t output) {
    const struct axis *axis = &problem->axes[a];
    const struct range taps = axis_taps_inside(axis, output);
    const int64_t input = axis_input(axis, output, taps.begin);
    return (struct terms){range_count(taps),
                          {.x = input * problem->x.axis[a], .w = taps.begin * problem->w.axis[a]},
                          {.x = axis->dilation * problem->x.axis[a], .w = problem->w.axis[a]}};
}

static struct terms data_terms(const struct problem *problem, int a, int64_t input) {
    const struct axis *axis = &problem->axes[a];
    struct terms terms = {.step = {.w = axis_tap_step(axis) * problem->w.axis[a],
                                   .y = -axis_output_step(axis) * problem->y.axis[a]}};
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        const int64_t start = input + axis->pad - tap * axis->dilation;
        if (start < 0 || start % axis->stride != 0 || start / axis->stride >= axis->out) continue;
        if (terms.count++ == 0)
            terms.first = (struct offsets){.w = tap * problem->w.axis[a],
                                           .y = start / axis->stride * problem->y.axis[a]};
    }
    return terms;
}

static struct terms filter_terms(const struct problem *problem, int a, int64_t tap) {
    const struct axis *axis = &problem->axes[a];
    const struct range outputs = axis_outputs_inside(axis, tap);
    const int64_t input = axis_input(axis, outputs.begin, tap);
    return (struct terms){range_count(outputs),
                          {.x = input * problem->x.axis[a], .y = outputs.begin * problem->y.axis[a]},
                          {.x = axis->stride * problem->x.axis[a], .y = problem->y.axis[a]}};
}

/* The terms of the one axis that is not spatial, for the element at `at`. */
static struct terms outer_terms(const struct problem *problem, const int64_t at[VIEW_RANK]) {
    const struct strides *x = &problem->x;
    const struct strides *y = &problem->y;
    const struct filter_strides *w = &problem->w;
    const int64_t group = problem->pass == CONVOY_BACKWARD_FILTER ? at[0] : at[1];
    const int64_t x_group = group * problem->in_channels * x->channel;
    const int64_t y_group = group * problem->out_channels * y->channel;
    if (problem->pass == CONVOY_FORWARD)
        return (struct terms){problem->in_channels,
                              {.x = at[0] * x->batch + x_group, .w = group * w->group + at[2] * w->out},
                              {.x = x->channel, .w = w->in}};
    if (problem->pass == CONVOY_BACKWARD_DATA)
        return (struct terms){problem->out_channels,
                              {.y = at[0] * y->batch + y_group, .w = group * w->group + at[2] * w->in},
                              {.y = y->channel, .w = w->out}};
    return (struct terms){problem->batch,
                          {.x = x_group + at[2] * x->channel, .y = y_group + at[1] * y->channel},
                          {.x = x->batch, .y = y->batch}};
}

static double factor_at(const struct job *job, enum tensor tensor, int64_t offset, double zero) {
    const enum convoy_dtype type = tensor == TENSOR_W ? job->w_type : job->problem.types[tensor];
    return job->factors[tensor] ? element_load(type, job->factors[tensor], offset) - zero : 1;
}

static double product_at(const struct job *job, struct offsets at, double w_zero) {
    const double zero = job->operands->source_zero;
    return factor_at(job, TENSOR_X, at.x, zero) * factor_at(job, TENSOR_W, at.w, w_zero) *
           factor_at(job, TENSOR_Y, at.y, zero);
}

/* A range of the terms of the first level. A long one is halved, which keeps a result in f64 accurate too. */
static double sum_terms(const struct job *job, const struct terms *terms, int levels, struct range range,
                        struct offsets start, double w_zero) {
    if (range_count(range) > SHORT_SUM) {
        const int64_t middle = range.begin + range_count(range) / 2;
        return sum_terms(job, terms, levels, (struct range){range.begin, middle}, start, w_zero) +
               sum_terms(job, terms, levels, (struct range){middle, range.end}, start, w_zero);
    }
    double sum = 0;
    for (int64_t i = range.begin; i < range.end; i++) {
        const struct offsets at = {start.x + terms->first.x + i * terms->step.x,
                                   start.w + terms->first.w + i * terms->step.w,
                                   start.y + terms->first.y + i * terms->step.y};
        sum += levels == 1
                   ? product_at(job, at, w_zero)
                   : sum_terms(job, terms + 1, levels - 1, (struct range){0, terms[1].count}, at, w_zero);
    }
    return sum;
}

static void write_element(const struct job *job, int64_t index) {
    static struct terms (*const axis_terms[])(const struct problem *, int,
                                              int64_t) = {[CONVOY_FORWARD] = forward_terms,
                                                          [CONVOY_BACKWARD_DATA] = data_terms,
                                                          [CONVOY_BACKWARD_FILTER] = filter_terms};
    const struct problem *problem = &job->problem;
    const int64_t offset = view_offset(&job->result, index);
    int64_t at[VIEW_RANK];
    for (int i = VIEW_RANK - 1; i >= 0; i--) at[i] = take_digit(&index, job->result.extent[i]);
    struct terms terms[AXES + 1];
    for (int a = 0; a < AXES; a++) terms[a] = axis_terms[problem->pass](problem, a, at[VIEW_RANK - AXES + a]);
    terms[AXES] = outer_terms(problem, at);

    const struct operands *operands = job->operands;
    const int64_t channel = at[1] * job->result.extent[2] + at[2];
    const double w_zero =
        problem->has_w_zero ? element_load(problem->types[TENSOR_W], operands->w_zero, channel) : 0;
    const double sum =
        sum_terms(job, terms, AXES + 1, (struct range){0, terms->count}, (struct offsets){0}, w_zero);
    element_store(problem->types[problem_result(problem)], operands->out, offset,
                  cpu_finished(problem, operands, channel, offset, sum));
}

static void write_elements(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const int64_t end = min64((item + 1) * ELEMENTS_PER_ITEM, view_elements(&job->result));
    for (int64_t i = item * ELEMENTS_PER_ITEM; i < end; i++) write_element(job, i);
}

/* The job has one factor. */
static void write_bias_gradient(const void *data, int64_t channel, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct problem *problem = &job->problem;
    const struct strides *x = &problem->x, *y = &problem->y;
    struct terms terms[AXES + 1] = {{problem->batch,
                                     {.x = channel * x->channel, .y = channel * y->channel},
                                     {.x = x->batch, .y = y->batch}}};
    for (int a = 0; a < AXES; a++)
        terms[1 + a] = (struct terms){problem->bias == BIAS_ON_X ? problem->axes[a].in : problem->axes[a].out,
                                      .step = {.x = x->axis[a], .y = y->axis[a]}};
    const double sum =
        sum_terms(job, terms, AXES + 1, (struct range){0, terms->count}, (struct offsets){0}, 0);
    element_store(problem->bias_type, job->operands->bias_gradient, channel, sum);
}

static void run(const struct plan *plan, const struct operands *operands) {
    const struct problem *problem = &plan->problem;
    struct job job = {*problem,
                      problem->constant_filter ? problem_sum_type(problem) : problem->types[TENSOR_W],
                      {operands->x, operands->w, operands->y},
                      view_of(problem, problem_result(problem)),
                      operands};
    if (problem->constant_filter) problem_set_layout(&job.problem, TENSOR_W, CONVOY_CHANNELS_FIRST);
    job.factors[problem_result(problem)] = NULL;
    team_run(&operands->team, plan->items, write_elements, &job);
    if (problem->pass != CONVOY_BACKWARD_FILTER || problem->bias == BIAS_NONE) return;
    const bool on_x = problem->bias == BIAS_ON_X;
    job.factors[on_x ? TENSOR_Y : TENSOR_X] = NULL;
    team_run(&operands->team, problem->groups * (on_x ? problem->in_channels : problem->out_channels),
             write_bias_gradient, &job);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    (void)problem;
    return context->device.backend == BACKEND_CPU ? NULL : "runs only on the CPU";
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = plain_filter_pack, .run = run};
    const struct problem *problem = request->problem;
    struct plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;

    const struct view out = view_of(problem, problem_result(problem));
    if (problem->constant_filter) plain_filter_describe(request->context, plan);
    plan->items = ceil_div(view_elements(&out), ELEMENTS_PER_ITEM);
    cpu_estimate(plan, request->context, NAIVE_PRODUCT * problem_products(problem));
    return CONVOY_OK;
}

const struct solver cpu_naive_solver = {
    .name = "cpu.naive",
    .summary = "the definition, one element at a time",
    .revision = 1,
    .traits = TRAIT_LAST_RESORT,
    .error_bound = DIRECT_BOUND(SHORT_SUM),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};
