/* Bad input to every function: the error names the argument, and nothing is written. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "problem/view.h"
#include "test/support/fixtures.h"

struct bench {
    convoy_problem layer;
    convoy_context *context;
    convoy_plan *plan;
    struct call call;
};

static struct bench bench_create(convoy_problem layer, const convoy_plan_options *options) {
    struct bench bench = {.layer = layer};
    bench.context = new_context(CONTEXT_OPTIONS(.threads = 1, .find_mode = CONVOY_FIND_FAST));
    bench.plan = new_plan(bench.context, &layer, options);
    bench.call = call_create(bench.plan, &layer);
    return bench;
}

/* The trial's result starts as NaN. The good call must still work after all the bad ones. */
static void bench_finish(struct bench *bench) {
    const struct problem *problem = &bench->call.problem;
    const enum tensor result = problem_result(problem);
    const struct view out = view_of(problem, result);
    for (int64_t i = 0; i < view_elements(&out); i++)
        assert_true(isnan(element_load(problem->types[result], bench->call.args.out, view_offset(&out, i))));
    assert_ok(convoy_plan_run(bench->plan, &bench->call.args));
    assert_true(call_is_right(&bench->call));
    call_destroy(&bench->call);
    convoy_plan_destroy(bench->plan);
    convoy_context_destroy(bench->context);
}

#define assert_run_fails(bench, field, value, words) \
    do { \
        convoy_args changed = (bench).call.args; \
        changed.field = (value); \
        assert_error(convoy_plan_run((bench).plan, &changed), CONVOY_INVALID, words); \
    } while (0)

static void null_handles_and_results(void **state) {
    (void)state;
    struct bench bench = bench_create(small_layer(), NULL);
    const convoy_args *args = &bench.call.args;
    convoy_plan *plan = bench.plan;
    assert_error(convoy_context_create(NULL, NULL), CONVOY_INVALID, "context is null");
    assert_error(convoy_context_counters(NULL, &(convoy_counters){0}), CONVOY_INVALID, "context is null");
    assert_error(convoy_context_counters(bench.context, NULL), CONVOY_INVALID, "counters is null");
    assert_error(convoy_problem_output_size(NULL, (int64_t[3]){0}), CONVOY_INVALID, "problem is null");
    assert_error(convoy_problem_output_size(&bench.layer, NULL), CONVOY_INVALID, "out_size is null");
    assert_error(convoy_plan_create(NULL, &bench.layer, NULL, &plan), CONVOY_INVALID, "context is null");
    assert_null(plan);
    assert_error(convoy_plan_create(bench.context, NULL, NULL, &plan), CONVOY_INVALID, "problem is null");
    assert_error(convoy_plan_create(bench.context, &bench.layer, NULL, NULL), CONVOY_INVALID, "plan is null");
    assert_error(convoy_plan_run(NULL, args), CONVOY_INVALID, "plan is null");
    assert_error(convoy_plan_run(bench.plan, NULL), CONVOY_INVALID, "args is null");
    assert_error(convoy_plan_pack_filter(NULL, args->w, args->out, NULL), CONVOY_INVALID, "plan is null");
    assert_error(convoy_convolve(NULL, &bench.layer, NULL, args), CONVOY_INVALID, "context is null");
    assert_error(convoy_convolve(bench.context, NULL, NULL, args), CONVOY_INVALID, "problem is null");
    assert_error(convoy_convolve(bench.context, &bench.layer, NULL, NULL), CONVOY_INVALID, "args is null");
    assert_error(convoy_plan_candidate(NULL, 0, &(convoy_candidate){0}), CONVOY_INVALID, "plan is null");
    assert_error(convoy_plan_candidate(bench.plan, 0, NULL), CONVOY_INVALID, "candidate is null");
    assert_error(convoy_plan_candidate(bench.plan, convoy_plan_candidate_count(bench.plan), NULL),
                 CONVOY_INVALID, "index");
    assert_error(convoy_plan_decline(bench.plan, convoy_plan_decline_count(bench.plan), NULL), CONVOY_INVALID,
                 "index");
    bench_finish(&bench);
}

static void queries_without_a_status_take_null(void **state) {
    (void)state;
    convoy_plan_destroy(NULL);
    convoy_context_destroy(NULL);
    assert_string_equal(convoy_plan_solver(NULL), "");
    assert_string_equal(convoy_context_device(NULL), "");
    assert_int_equal(convoy_plan_workspace_size(NULL) + convoy_plan_packed_filter_size(NULL) +
                         convoy_plan_packed_filter_id(NULL) + convoy_plan_candidate_count(NULL) +
                         convoy_plan_decline_count(NULL),
                     0);
}

static void bad_plan_options(void **state) {
    (void)state;
    const struct {
        const convoy_plan_options *options;
        convoy_status status;
        const char *words;
    } cases[] = {
        {&(convoy_plan_options){0}, CONVOY_INVALID, "options.size"},
        {PLAN_OPTIONS(.find_mode = 8), CONVOY_INVALID, "options.find_mode"},
        {PLAN_OPTIONS(.deterministic = 2), CONVOY_INVALID, "options.deterministic"},
        {PLAN_OPTIONS(.allow_winograd = -2), CONVOY_INVALID, "options.allow_winograd"},
        {PLAN_OPTIONS(.allow_tf32 = 2), CONVOY_INVALID, "options.allow_tf32"},
        {PLAN_OPTIONS(.solver = "cpu.magic"), CONVOY_INVALID, "options.solver"},
        {PLAN_OPTIONS(.packed_filter_id = 2), CONVOY_INVALID, "options.packed_filter_id"},
        {PLAN_OPTIONS(.packed_filter_id = 2, .constant_filter = 1), CONVOY_UNSUPPORTED,
         "options.packed_filter_id"},
    };
    struct bench bench = bench_create(small_layer(), NULL);
    convoy_plan *plan = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_error(convoy_plan_create(bench.context, &bench.layer, cases[i].options, &plan),
                     cases[i].status, cases[i].words);
        if (cases[i].options->constant_filter) continue; /* the call has no packed filter */
        assert_error(convoy_convolve(bench.context, &bench.layer, cases[i].options, &bench.call.args),
                     cases[i].status, cases[i].words);
    }
    bench.layer.pass = CONVOY_BACKWARD_FILTER;
    assert_error(convoy_plan_create(bench.context, &bench.layer, PLAN_OPTIONS(.constant_filter = 1), &plan),
                 CONVOY_INVALID, "options.constant_filter");
    bench.layer.dtype = CONVOY_I8;
    assert_error(convoy_plan_create(bench.context, &bench.layer, NULL, &plan), CONVOY_UNSUPPORTED,
                 "dtype is i8");
    assert_null(plan);
    bench_finish(&bench);
}

static void bad_forward_arguments(void **state) {
    (void)state;
    struct bench bench = bench_create(small_layer(), NULL);
    const convoy_args good = bench.call.args;
    assert_run_fails(bench, size, 0, "args.size");
    assert_run_fails(bench, reserved, 1, "args.reserved");
    assert_run_fails(bench, threads, -1, "args.threads");
    assert_run_fails(bench, x, NULL, "args.x is null");
    assert_run_fails(bench, w, NULL, "args.w is null");
    assert_run_fails(bench, bias, NULL, "args.bias is null");
    assert_run_fails(bench, out, NULL, "args.out is null");
    assert_run_fails(bench, x, (const char *)good.x + 2, "args.x is not aligned");
    assert_run_fails(bench, out, (char *)good.out + 1, "args.out is not aligned");
    assert_run_fails(bench, x, good.out, "args.out overlaps args.x");
    assert_run_fails(bench, w, (float *)good.out + 100, "args.out overlaps args.w");
    assert_run_fails(bench, bias, (float *)good.out + 1250, "args.out overlaps args.bias");
    assert_error(convoy_plan_pack_filter(bench.plan, good.w, good.out, NULL), CONVOY_INVALID,
                 "constant_filter");
    bench_finish(&bench);
}

static void a_bad_scale_or_residual(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.has_scale = layer.has_residual = 1;
    struct bench bench = bench_create(layer, NULL);
    const convoy_args good = bench.call.args;
    assert_run_fails(bench, scale, NULL, "args.scale is null");
    assert_run_fails(bench, residual, NULL, "args.residual is null");
    assert_run_fails(bench, scale, (const char *)good.scale + 2, "args.scale is not aligned");
    assert_run_fails(bench, residual, (const char *)good.residual + 2, "args.residual is not aligned");
    assert_run_fails(bench, scale, (float *)good.out + 1250, "args.out overlaps args.scale");
    assert_run_fails(bench, residual, (float *)good.out + 1, "args.residual overlaps args.out");
    assert_run_fails(bench, out, (float *)good.residual + 1259, "args.residual overlaps args.out");
    bench_finish(&bench);
}

static void the_residual_may_be_the_result_or_an_input(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.out_channels = layer.in_channels;
    layer.has_residual = 1;
    struct bench bench = bench_create(layer, NULL);
    struct call *call = &bench.call;
    const size_t size = (size_t)(problem_out_pixels(&call->problem) * layer.out_channels) * sizeof(float);
    convoy_args in_place = call->args;
    in_place.residual = memcpy(in_place.out, call->args.residual, size);
    assert_ok(convoy_plan_run(bench.plan, &in_place));
    assert_true(call_is_right(call));

    memset(call->args.out, 0xFF, size);
    call->args.residual = call->trial.operands.residual = call->args.x;
    bench_finish(&bench);
}

static void each_tensor_is_measured_in_its_own_type(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.dtype = CONVOY_F16;
    layer.y_dtype = CONVOY_F32;
    layer.has_scale = 1;
    struct bench bench = bench_create(layer, PLAN_OPTIONS(.constant_filter = 1));
    const convoy_args good = bench.call.args;
    assert_run_fails(bench, x, (const char *)good.x + 1, "args.x is not aligned to its elements of 2");
    assert_run_fails(bench, bias, (const char *)good.bias + 1,
                     "args.bias is not aligned to its elements of 2");
    assert_run_fails(bench, scale, (const char *)good.scale + 2,
                     "args.scale is not aligned to its elements of 4");
    assert_run_fails(bench, out, (char *)good.out + 2, "args.out is not aligned to its elements of 4");
    assert_run_fails(bench, x, (float *)good.out + 1259, "args.out overlaps args.x");

    const size_t size = convoy_plan_packed_filter_size(bench.plan);
    char *room = malloc(size + 2);
    assert_run_fails(bench, packed_w, memcpy(room + 2, good.packed_w, size), "not by a multiple of 4 bytes");
    free(room);
    bench_finish(&bench);
}

static void bad_backward_arguments(void **state) {
    (void)state;
    for (int32_t transposed = 0; transposed < 2; transposed++) {
        convoy_problem layer = small_layer();
        layer.transposed = transposed;
        layer.pass = CONVOY_BACKWARD_DATA;
        struct bench bench = bench_create(layer, NULL);
        assert_run_fails(bench, dy, NULL, "args.dy is null");
        bench_finish(&bench);

        layer.pass = CONVOY_BACKWARD_FILTER;
        bench = bench_create(layer, NULL);
        assert_run_fails(bench, x, NULL, "args.x is null");
        assert_run_fails(bench, dy, NULL, "args.dy is null");
        assert_run_fails(bench, bias_gradient, NULL, "args.bias_gradient is null");
        assert_run_fails(bench, bias_gradient, bench.call.args.out, "args.bias_gradient overlaps args.out");
        bench_finish(&bench);
    }
}

static void a_bad_workspace(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.in_channels = 32;
    struct bench bench = bench_create(layer, PLAN_OPTIONS(.solver = "cpu.winograd"));
    assert_true(bench.call.args.workspace_size > 0);
    assert_run_fails(bench, workspace_size, bench.call.args.workspace_size - 1, "args.workspace_size");
    assert_run_fails(bench, workspace, NULL, "args.workspace is null");
    assert_run_fails(bench, workspace, bench.call.args.out, "args.workspace overlaps args.");
    bench_finish(&bench);
}

static void a_bad_packed_filter(void **state) {
    (void)state;
    struct bench bench = bench_create(small_layer(), PLAN_OPTIONS(.constant_filter = 1));
    const void *w = bench.call.trial.operands.w;
    assert_error(convoy_plan_pack_filter(bench.plan, NULL, bench.call.packed_w, NULL), CONVOY_INVALID,
                 "w is null");
    assert_error(convoy_plan_pack_filter(bench.plan, w, NULL, NULL), CONVOY_INVALID, "packed_w is null");
    assert_error(convoy_plan_pack_filter(bench.plan, bench.call.packed_w, bench.call.packed_w, NULL),
                 CONVOY_INVALID, "packed_w overlaps w");
    assert_run_fails(bench, packed_w, NULL, "args.packed_w is null");

    convoy_problem wider = small_layer();
    wider.in_channels = 64;
    struct bench other = bench_create(wider, PLAN_OPTIONS(.constant_filter = 1));
    assert_run_fails(bench, packed_w, other.call.packed_w,
                     "args.packed_w was not packed under this plan's id");
    bench_finish(&other);

    const size_t size = convoy_plan_packed_filter_size(bench.plan);
    char *room = malloc(size + 1);
    assert_run_fails(bench, packed_w, memcpy(room + 1, bench.call.packed_w, size), "args.packed_w has moved");
    free(room);
    bench_finish(&bench);
}

static void *fail_otherwise(void *status) {
    *(convoy_status *)status = convoy_plan_run(NULL, NULL);
    return NULL;
}

static void each_thread_has_its_own_error(void **state) {
    (void)state;
    assert_int_equal(convoy_context_create(NULL, NULL), CONVOY_INVALID);
    pthread_t thread;
    convoy_status status = CONVOY_OK;
    assert_true(pthread_create(&thread, NULL, fail_otherwise, &status) == 0 &&
                pthread_join(thread, NULL) == 0);
    assert_int_equal(status, CONVOY_INVALID);
    assert_string_equal(convoy_last_error(), "context is null");
}

static void a_bad_call_of_convolve_costs_no_search(void **state) {
    (void)state;
    struct bench bench = bench_create(small_layer(), NULL);
    convoy_context *context = new_context(NULL);
    const convoy_args good = bench.call.args;
    convoy_args args[] = {good, good, good, good, good, good};
    args[0].x = NULL;
    args[1].out = NULL;
    args[2].threads = -1;
    args[3].reserved = 1;
    args[4].packed_w = good.w;
    const char *const words[] = {"args.x is null",
                                 "args.out is null",
                                 "args.threads",
                                 "args.reserved",
                                 "args.packed_w is not a packed filter",
                                 "args.packed_w is null"};
    for (int i = 0; i < 6; i++)
        assert_error(
            convoy_convolve(context, &bench.layer, PLAN_OPTIONS(.constant_filter = i >= 4), &args[i]),
            CONVOY_INVALID, words[i]);
    assert_int_equal(counters_of(context).searches, 0);
    convoy_context_destroy(context);
    bench_finish(&bench);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(null_handles_and_results),
        SANDBOXED(queries_without_a_status_take_null),
        SANDBOXED(bad_plan_options),
        SANDBOXED(bad_forward_arguments),
        SANDBOXED(a_bad_scale_or_residual),
        SANDBOXED(the_residual_may_be_the_result_or_an_input),
        SANDBOXED(each_tensor_is_measured_in_its_own_type),
        SANDBOXED(bad_backward_arguments),
        SANDBOXED(a_bad_workspace),
        SANDBOXED(a_bad_packed_filter),
        SANDBOXED(each_thread_has_its_own_error),
        SANDBOXED(a_bad_call_of_convolve_costs_no_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
