#include "test/solvers/support/plans.h"

#include <math.h>
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "problem/driver/write.h"
#include "test/solvers/support/layers.h"
#include "test/support/accuracy.h"

/* An element of a filter gradient is a sum over the whole batch, so fewer of them are affordable. */
enum { IMAGE_SAMPLES = 256, FILTER_SAMPLES = 24 };

convoy_context *estimating_context(int threads) {
    return new_context(CONTEXT_OPTIONS(.device = device_name(), .threads = threads,
                                       .find_mode = CONVOY_FIND_FAST, .skip_slow_narrow_solvers = CONVOY_ON));
}

static struct {
    convoy_context **context;
    int threads;
} shared;

void share_context(convoy_context **context, int threads) {
    shared.context = context;
    shared.threads = threads;
}

int open_shared_context(void **state) {
    const int status = sandbox_enter(state);
    *shared.context = estimating_context(shared.threads);
    return status;
}

int close_shared_context(void **state) {
    convoy_context_destroy(*shared.context);
    return sandbox_leave(state);
}

static void report(const convoy_plan *plan, const convoy_problem *layer) {
    const struct driver_line line = driver_write(layer, convoy_plan_packed_filter_size(plan) > 0, 1);
    print_error("%s in %s:\n%s\n", convoy_plan_solver(plan), candidate_of(plan, 0).configuration, line.text);
}

/* Every second sample lies near the end of each axis, where the offsets are largest in any dense layout. */
static int64_t sample_index(const struct shape *shape, int sample, uint64_t *seed) {
    if (sample < 2) return sample * (shape_elements(shape) - 1);
    int64_t index = 0;
    for (int i = 0; i < 5; i++) {
        const int64_t last = shape->extent[i] - 1;
        index = index * shape->extent[i] + draw(seed, sample % 2 ? max64(last - 1 - last / 32, 0) : 0, last);
    }
    return index;
}

static void compare(const convoy_plan *plan, const convoy_problem *layer, struct accuracy accuracy,
                    const double *results, const struct exact *exact, int count) {
    accuracy.transforms = strstr(convoy_plan_solver(plan), "winograd");
    accuracy.error_bound = plan->choice->plan->error_bound;
    accuracy.is_noise = true;
    for (int i = 0; i < count; i++) accuracy.largest = fmax(accuracy.largest, exact[i].magnitude);
    for (int i = 0; i < count; i++)
        if (!accuracy_add(&accuracy, results[i], exact[i])) {
            report(plan, layer);
            fail_msg("sample %d is %.9g, not %.9g", i, results[i], exact[i].value);
        }
    if (accuracy_holds(&accuracy)) return;
    report(plan, layer);
    fail_msg("the relative error is %.3g", accuracy_error(&accuracy));
}

void assert_run_is_right(const convoy_plan *plan, const convoy_problem *layer, const struct call *call) {
    const convoy_args *args = &call->args;
    run_call(plan, call);
    const struct inputs inputs = {{args->x, call->trial.operands.w, args->dy},
                                  args->scale,
                                  args->bias,
                                  args->residual,
                                  args->w_zero,
                                  args->x_zero,
                                  args->y_zero};
    const enum convoy_dtype dtype = reference_dtype(layer, reference_result(layer));
    const struct shape shape = reference_shape(layer, reference_result(layer));
    const int64_t elements = shape_elements(&shape);
    const bool is_filter = layer->pass == CONVOY_BACKWARD_FILTER;
    const int count = (int)min64(elements, is_filter ? FILTER_SAMPLES : IMAGE_SAMPLES);
    double results[IMAGE_SAMPLES] = {0};
    struct exact exact[IMAGE_SAMPLES] = {0};
    uint64_t seed = 1;
    for (int i = 0; i < count; i++) {
        const int64_t index = count == elements ? i : sample_index(&shape, i, &seed);
        results[i] = element_load(dtype, args->out, shape_offset(&shape, index));
        exact[i] = reference_element(layer, &inputs, index);
    }
    compare(plan, layer, (struct accuracy){dtype, .zero = args->y_zero}, results, exact, count);

    for (int i = 0; i < 2 && is_filter && layer->has_bias; i++) {
        const int64_t channel = i * (layer->out_channels - 1);
        const struct exact sum = reference_element(layer, &inputs, elements + channel);
        const double result = element_load(reference_bias_dtype(layer), args->bias_gradient, channel);
        compare(plan, layer, (struct accuracy){.dtype = reference_bias_dtype(layer)}, &result, &sum, 1);
    }
}

void assert_plan_is_right(const convoy_plan *plan, const convoy_problem *layer) {
    struct call call = new_call(plan, layer);
    assert_run_is_right(plan, layer, &call);
    call_destroy(&call);
}

void assert_gets_fast_plan(convoy_context *context, const convoy_problem *layer, bool constant_filter) {
    constant_filter &= layer->pass != CONVOY_BACKWARD_FILTER;
    convoy_plan *plan = new_plan(context, layer, PLAN_OPTIONS(.constant_filter = constant_filter));
    size_t workspace = convoy_plan_workspace_size(plan);
    for (size_t i = 0; i < convoy_plan_candidate_count(plan); i++)
        if (candidate_of(plan, i).workspace_size > workspace)
            workspace = candidate_of(plan, i).workspace_size;
    if (strstr(convoy_plan_solver(plan), NAIVE) || workspace > DEFAULT_WORKSPACE_LIMIT) {
        report(plan, layer);
        fail_msg("the choice is naive, or a workspace of %zu bytes is over the limit", workspace);
    }
    convoy_plan_destroy(plan);
}

convoy_plan *pinned_plan(convoy_context *context, const convoy_problem *layer,
                         const convoy_plan_options *options) {
    convoy_plan *plan = NULL;
    const convoy_status status = convoy_plan_create(context, layer, options, &plan);
    if (status != CONVOY_UNSUPPORTED || !strstr(convoy_last_error(), "OpenBLAS")) assert_ok(status);
    return plan;
}

void each_solver_plan(convoy_context *context, const convoy_problem *layer, bool constant_filter,
                      void (*visit)(const convoy_plan *plan, const convoy_problem *layer)) {
    constant_filter &= layer->pass != CONVOY_BACKWARD_FILTER;
    convoy_plan *ranked = new_plan(context, layer, PLAN_OPTIONS(.constant_filter = constant_filter));
    for (size_t i = 0; i < convoy_plan_candidate_count(ranked); i++) {
        const char *solver = candidate_of(ranked, i).solver;
        size_t first = 0;
        while (strcmp(candidate_of(ranked, first).solver, solver) != 0) first++;
        if (first < i) continue;
        convoy_plan *plan =
            pinned_plan(context, layer, PLAN_OPTIONS(.constant_filter = constant_filter, .solver = solver));
        if (plan) visit(plan, layer);
        convoy_plan_destroy(plan);
    }
    convoy_plan_destroy(ranked);
}
