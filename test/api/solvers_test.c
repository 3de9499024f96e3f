/* Find's promises, kept with the real solvers. No test here depends on which of them is the fastest. */
#include <stdlib.h>
#include <string.h>

#include "test/support/fixtures.h"

#define COMPILED "cpu.compiled"

static convoy_problem dense_layer(void) {
    convoy_problem layer = small_layer();
    layer.in_channels = 32;
    layer.out_channels = 48;
    return layer;
}

/* Plans and runs the dense layer in a context of its own, as a new process would. */
static convoy_counters use_afresh(int32_t mode, const char *solvers) {
    const convoy_problem layer = dense_layer();
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.threads = 1, .find_mode = mode, .solvers = solvers));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    assert_plan_computes(plan, &layer);
    const convoy_counters counters = counters_of(context);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return counters;
}

static void the_quick_modes_build_nothing_and_time_less(void **state) {
    (void)state;
    const convoy_counters fast = use_afresh(CONVOY_FIND_FAST, NULL);
    const convoy_counters reduced = use_afresh(CONVOY_FIND_FAST_HYBRID, NULL);
    const convoy_counters normal = use_afresh(CONVOY_FIND_NORMAL, NULL);
    const convoy_counters again = use_afresh(CONVOY_FIND_HYBRID, NULL);
    assert_int_equal(fast.compiles + reduced.compiles + again.compiles, 0);
    assert_int_equal(fast.timed + again.timed, 0);
    assert_true(reduced.timed > 0 && reduced.timed < normal.timed);
    assert_int_equal(again.db_hits, 1);
}

static void a_stored_compiled_winner_is_built_once(void **state) {
    (void)state;
    if (use_afresh(CONVOY_FIND_NORMAL, NULL).compiles == 0) {
        print_message("there is no C compiler on PATH\n");
        skip();
    }
    run_sql(sandbox_path("find-db.sqlite"),
            "UPDATE candidates SET seconds = 1e-9 WHERE solver = '" COMPILED "'");
    setenv("CONVOY_USER_DB", sandbox_path("find-db.sqlite"), 1);
    setenv("CONVOY_CACHE_DIR", sandbox_path("empty"), 1);

    assert_int_equal(use_afresh(CONVOY_FIND_DYNAMIC_HYBRID, NULL).compiles, 0);
    const convoy_counters first = use_afresh(CONVOY_FIND_FAST_HYBRID, NULL);
    const convoy_counters second = use_afresh(CONVOY_FIND_FAST_HYBRID, NULL);
    assert_true(first.compiles > 0 && second.compiles == 0);
    assert_int_equal(first.timed + second.timed, 0);
}

/* Packs with `packer`, and runs that one filter on other batches and images. */
static void assert_serves_all_sizes(convoy_context *context, const convoy_plan *packer,
                                    convoy_problem layer) {
    static const int64_t sizes[][3] = {{1, 1, 1}, {3, 5, 2}, {0, 8, 8}, {1, 23, 31}};
    struct call packed = call_create(packer, &layer);
    const uint64_t id = convoy_plan_packed_filter_id(packer);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        layer.batch = sizes[i][0];
        layer.in_size[0] = sizes[i][1];
        layer.in_size[1] = sizes[i][2];
        convoy_plan *plan =
            new_plan(context, &layer, PLAN_OPTIONS(.constant_filter = 1, .packed_filter_id = id));
        assert_int_equal(convoy_plan_packed_filter_id(plan), id);
        struct call call = call_create(plan, &layer);
        call.args.packed_w = packed.packed_w;
        assert_ok(convoy_plan_run(plan, &call.args));
        assert_true(call_is_right(&call));
        call_destroy(&call);
        convoy_plan_destroy(plan);
    }
    call_destroy(&packed);
}

static void assert_every_tree_serves_all_sizes(convoy_context *context, const convoy_problem *layer) {
    convoy_plan *ranked = new_plan(context, layer, PLAN_OPTIONS(.constant_filter = 1));
    for (size_t i = 0; i < convoy_plan_candidate_count(ranked); i++) {
        const char *solver = candidate_of(ranked, i).solver;
        convoy_plan *pinned = NULL;
        const convoy_status status =
            convoy_plan_create(context, layer, PLAN_OPTIONS(.constant_filter = 1, .solver = solver), &pinned);
        if (status == CONVOY_UNSUPPORTED && strstr(convoy_last_error(), "OpenBLAS")) continue;
        assert_ok(status);
        assert_string_equal(convoy_plan_solver(pinned), solver);
        assert_serves_all_sizes(context, pinned, *layer);
        convoy_plan_destroy(pinned);
    }
    convoy_plan_destroy(ranked);
}

static void a_filter_packed_by_any_solver_serves_every_size(void **state) {
    (void)state;
    convoy_context *context = new_context(CONTEXT_OPTIONS(.threads = 1, .find_mode = CONVOY_FIND_FAST));
    convoy_problem layers[] = {dense_layer(), dense_layer(), dense_layer(), dense_layer(), dense_layer()};
    layers[1].groups = layers[1].out_channels = layers[1].in_channels;
    layers[2].in_channels = 3;
    layers[3].x_layout = layers[3].w_layout = layers[3].y_layout = CONVOY_CHANNELS_FIRST;
    layers[4].transposed = 1;
    layers[4].stride[0] = layers[4].stride[1] = 2;
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++)
        assert_every_tree_serves_all_sizes(context, &layers[i]);
    convoy_context_destroy(context);
}

static void determinism_gets_a_fast_solver_that_needs_nothing_optional(void **state) {
    (void)state;
    const convoy_problem layer = dense_layer();
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_NORMAL, .deterministic = CONVOY_ON));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    assert_string_not_equal(convoy_plan_solver(plan), "cpu.naive");
    assert_string_not_equal(decline_of(plan, COMPILED), "");
    assert_string_not_equal(decline_of(plan, "cpu.im2col"), "");
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

static void a_reason_is_not_one_that_a_rewrite_removes(void **state) {
    (void)state;
    convoy_problem layer = dense_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_FAST));
    convoy_plan *last = new_plan(context, &layer, NULL);
    layer.x_layout = layer.y_layout = CONVOY_CHANNELS_FIRST;
    convoy_plan *first = new_plan(context, &layer, NULL);
    assert_string_equal(decline_of(first, "cpu.depthwise"), decline_of(last, "cpu.depthwise"));
    convoy_plan_destroy(first);
    convoy_plan_destroy(last);
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_quick_modes_build_nothing_and_time_less),
        SANDBOXED(a_stored_compiled_winner_is_built_once),
        SANDBOXED(a_filter_packed_by_any_solver_serves_every_size),
        SANDBOXED(determinism_gets_a_fast_solver_that_needs_nothing_optional),
        SANDBOXED(a_reason_is_not_one_that_a_rewrite_removes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
