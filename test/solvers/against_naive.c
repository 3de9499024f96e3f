#include "test/solvers/against_naive.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

struct problem dense_problem(struct problem extents, enum convoy_layout layout) {
    extents.dtype = CONVOY_F32;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) problem_set_layout(&extents, tensor, layout);
    problem_normalize(&extents);
    return extents;
}

void open_context(struct context *context) {
    assert_ok(context_open(&(convoy_context_options){.size = sizeof(convoy_context_options), .threads = 3},
                           context));
}

struct plan *try_plan(const char *solver, const struct context *context, const struct problem *problem,
                      size_t workspace_limit, const char **reason) {
    const struct solver *found = solver_named(solver);
    const struct recipe recipe = {1, {{found, found->configurations}}};
    struct plan *plan = NULL;
    assert_int_not_equal(recipe_plan(&recipe, context, problem, workspace_limit, &plan, reason),
                         CONVOY_OUT_OF_MEMORY);
    return plan;
}

void expect_decline(const char *solver, const struct context *context, const struct problem *problem,
                    const char *words) {
    const char *reason = "";
    assert_null(try_plan(solver, context, problem, SIZE_MAX, &reason));
    if (!strstr(reason, words)) fail_msg("expected \"%s\" in \"%s\"", words, reason);
}

/* The problems here have no negative stride. */
static int64_t span_of(const struct problem *problem, enum tensor tensor) {
    const struct view view = view_of(problem, tensor);
    return view_span(&view).end;
}

static float *small_integers(int64_t count, uint32_t seed) {
    float *values = memory_allocate((size_t)count, sizeof(float));
    for (int64_t i = 0; i < count; i++) {
        seed = seed * 1664525U + 1013904223U;
        values[i] = (float)(seed >> 29) - 3;
    }
    return values;
}

static void *poisoned(size_t bytes) { return memset(memory_allocate_buffer(bytes), 0xFF, bytes); }

/* Returns y, for the caller to free. */
static float *run_solver(const char *solver, const struct context *context, const struct problem *problem,
                         size_t workspace_limit, struct operands operands) {
    const char *reason = NULL;
    struct plan *plan = try_plan(solver, context, problem, workspace_limit, &reason);
    if (!plan) {
        fail_msg("%s declined: %s", solver, reason);
        return NULL;
    }
    assert_ok(plan_load(plan, context));
    operands.team = (struct team){.threads = context->threads};
    operands.out = poisoned((size_t)span_of(problem, TENSOR_Y) * sizeof(float));
    operands.workspace = poisoned(plan_workspace_size(plan));
    void *packed = poisoned(plan->packed_size);
    if (problem->constant_filter) {
        plan->functions->pack(plan, operands.w, packed, &operands.team);
        operands.w = packed;
    }
    plan_run(plan, &operands);
    memory_free(packed);
    memory_free(operands.workspace);
    plan_destroy(plan);
    return operands.out;
}

void expect_same_as_naive(const char *solver, const struct context *context, const struct problem *problem,
                          size_t workspace_limit) {
    const struct view x_view = view_of(problem, TENSOR_X);
    float *x = small_integers(span_of(problem, TENSOR_X), 1);
    float *w = small_integers(span_of(problem, TENSOR_W), 2);
    float *bias = small_integers(problem->groups * problem->out_channels, 3);
    x[view_offset(&x_view, view_elements(&x_view) / 2)] = NAN;
    const struct operands inputs = {.x = x, .w = w, .bias = problem->bias == BIAS_NONE ? NULL : bias};
    float *expected = run_solver("cpu.naive", context, problem, SIZE_MAX, inputs);
    float *actual = run_solver(solver, context, problem, workspace_limit, inputs);
    const int64_t count = expected && actual ? span_of(problem, TENSOR_Y) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isnan(expected[i]) ? !isnan(actual[i]) : actual[i] != expected[i])
            fail_msg("y[%lld] is %g, but should be %g", (long long)i, actual[i], expected[i]);
    float *const buffers[] = {x, w, bias, expected, actual};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) memory_free(buffers[i]);
}
