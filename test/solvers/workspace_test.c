/* The workspace limit is hard, and costs neither the result nor, by default, the fast solvers. */
#include "problem/driver/read.h"
#include "solvers/cpu/engine/common.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layer_files.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static convoy_context *context;

static void a_limit_of_the_plans_own_size_keeps_its_solver(void **state) {
    (void)state;
    convoy_problem layer = volume_layer((struct plain){1, 1, 1, 1, 11, 12, 1, 1, 0}, 10);
    layer.filter_size[1] = 2;
    layer.filter_size[2] = 5;
    layer.pad_begin[1] = layer.pad_end[1] = 1;
    layer.pad_begin[2] = layer.pad_end[2] = 4;
    layer.dilation[0] = layer.dilation[1] = layer.dilation[2] = 2;
    harness_check_passes(layer, (struct conditions){0});
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        layer = in_pass(layer, pass);
        convoy_plan *best = new_plan(context, &layer, NULL);
        const size_t size = convoy_plan_workspace_size(best);
        assert_int_equal(size, candidate_of(best, 0).workspace_size);
        convoy_plan *fitted =
            new_plan(context, &layer, PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = size));
        assert_string_not_equal(convoy_plan_solver(best), NAIVE);
        assert_string_equal(convoy_plan_solver(fitted), convoy_plan_solver(best));
        assert_plan_is_right(fitted, &layer);
        convoy_plan_destroy(fitted);
        convoy_plan_destroy(best);
    }
}

static void blocks_shrink_to_fit_a_tight_limit(void **state) {
    (void)state;
    skip_on_gpu("the solvers are the CPU's");
    const convoy_problem gradient =
        in_pass(plain_layer((struct plain){1, 2, 64, 4, 7, 7, 1, 1, 0}), CONVOY_BACKWARD_FILTER);
    convoy_plan *plan = new_plan(
        context, &gradient,
        PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = 8192, .solver = "cpu.gemm_gradient"));
    assert_plan_is_right(plan, &gradient);
    convoy_plan_destroy(plan);

    const convoy_problem line = line_layer((struct plain){1, 64, 1, 1, 1, 16000, 5, 1, 2});
    struct context own = harness_context();
    const struct solver *depthwise = solver_named("cpu.depthwise");
    const struct recipe staged = {1, {{depthwise, configuration_named(depthwise, "staged")}}};
    const struct problem problem = canonical(&line);
    struct plan *fitted = NULL;
    assert_ok(recipe_plan(&staged, &own, &problem, 128 << 10, &fitted, &(const char *){NULL}));
    plan_destroy(fitted);
    context_close(&own);
}

static void patches_of_27_gib_are_never_held_at_once(void **state) {
    (void)state;
    const convoy_problem layer = volume_layer((struct plain){1, 1, 64, 64, 256, 256, 3, 1, 1}, 64);
    for (int i = 0; i < 6; i++) {
        const convoy_problem one =
            in_layout(in_pass(layer, (enum convoy_pass)(i % 3)), (enum convoy_layout)(i / 3));
        assert_gets_fast_plan(context, &one, false);
    }
}

static void a_search_without_memory_for_the_tensors_still_gives_a_plan(void **state) {
    (void)state;
    skip_on_gpu("the search would time a slice that is too large for an emulator");
    const convoy_problem petabyte = plain_layer((struct plain){INT64_C(1) << 37, 1, 16, 16, 8, 8, 3, 1, 1});
    convoy_context *searching =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 1, .log_level = CONVOY_LOG_NONE));
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        const convoy_problem layer = in_pass(petabyte, pass);
        assert_gets_fast_plan(searching, &layer, false);
    }
    convoy_context_destroy(searching);
}

/* In a channels-last copy, a step of the stride would be some 2^69 elements. */
static void a_copy_whose_offsets_would_overflow_is_declined(void **state) {
    (void)state;
    skip_on_gpu("the solver is the CPU's");
    const convoy_problem layer = in_layout(
        line_layer((struct plain){1, 1, INT64_C(1) << 44, 1, 1, 2, 1, 1 << 25, 0}), CONVOY_CHANNELS_FIRST);
    convoy_plan *plan =
        new_plan(context, &layer, PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = SIZE_MAX));
    assert_mentions(decline_of(plan, "cpu.few_outputs"), "would overflow");
    convoy_plan_destroy(plan);
}

/* Here it would be 2^78, and `phases` would multiply it out for a child of its own. UBSan sees that. */
static void no_tree_grows_from_a_copy_whose_offsets_overflow(void **state) {
    (void)state;
    skip_on_gpu("the rewrites are the CPU's");
    const int64_t vast = INT64_C(1) << 39;
    const convoy_problem line = line_layer((struct plain){1, 1, vast, 1, 1, 2, 1, vast, 0});
    const convoy_problem layer = in_layout(in_pass(line, CONVOY_BACKWARD_DATA), CONVOY_CHANNELS_FIRST);
    convoy_plan *plan = new_plan(context, &layer, PLAN_OPTIONS(.find_mode = CONVOY_FIND_FAST));
    assert_null(strstr(convoy_plan_solver(plan), "layout("));
    convoy_plan_destroy(plan);
}

static void expect_scratch(const struct work *work, int64_t item) {
    (void)item;
    assert_non_null(work->scratch);
    ++*(int *)work->data;
}

/* Solvers add offsets to their scratch, and C forbids adding even 0 to NULL. */
static void scratch_has_an_address_without_a_workspace(void **state) {
    (void)state;
    int items = 0;
    cpu_run(&(struct plan){.items = 1}, &(struct operands){.team.threads = 1}, expect_scratch, &items);
    assert_int_equal(items, 1);
}

/* These tell most under UBSan. */
static void vast_windows_overflow_no_estimate(void **state) {
    (void)state;
    static const char *const lines[] = {
        "conv --spatial_dim 1 -m trans -F 1 -n 2 -c 2 -k 2 -W 4194304 -x 4194304 -q 4194304 -v 4194304"
        " -j 4194304 -X 4194304 -I NHWC -f NHWC -O NHWC --dtype u8",
        "conv --spatial_dim 3 -m trans -F 1 -n 2 -c 6 -k 4 -g 2 --in_d 1 -H 4 -W 3 --fil_d 2 -y 1 -x 2"
        " --pad_d 3 -p 1 -q 3 --pad_end_d 0 --pad_end_h 2 --pad_end_w 0 --conv_stride_d 27"
        " --dilation_d 2199023255553 -j 2 --trans_output_pad_d 2 -Y 1"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        const char *cursor = lines[i];
        struct driver_command command;
        assert_int_equal(driver_read(&(struct driver_overrides){0}, &cursor, &command), DRIVER_CONVOLUTION);
        if (device_context() && dtype_is_integer(command.problems[0].layer.dtype)) continue;
        convoy_plan *plan =
            new_plan(context, &command.problems[0].layer,
                     PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = (size_t)1 << 45));
        for (size_t c = 0; c < convoy_plan_candidate_count(plan); c++)
            assert_true(candidate_of(plan, c).seconds > 0 && isfinite(candidate_of(plan, c).seconds));
        convoy_plan_destroy(plan);
    }
}

static void a_limit_of_zero_gets_a_right_result(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        harness_check_passes(typical_layer(i), (struct conditions){.has_limit = true});
        harness_check_passes(typical_layer(i),
                             (struct conditions){.has_limit = true, .constant_filter = true});
    }
    for (uint64_t i = 0; i < (device_context() ? 9 : 90); i++) {
        uint64_t seed = i;
        const convoy_problem layer = random_layer(&seed, (enum convoy_pass)(i % 3));
        const bool constant_filter = i % 2 && layer.pass != CONVOY_BACKWARD_FILTER;
        convoy_plan *plan = new_plan(
            context, &layer, PLAN_OPTIONS(.has_workspace_limit = 1, .constant_filter = constant_filter));
        assert_int_equal(convoy_plan_workspace_size(plan), 0);
        assert_plan_is_right(plan, &layer);
        convoy_plan_destroy(plan);
    }
}

static void plan_tenfold(void *on, convoy_problem layer) {
    layer.batch *= 10;
    assert_gets_fast_plan(on, &layer, false);
    assert_gets_fast_plan(on, &layer, true);
}

static void the_workloads_keep_fast_solvers_at_ten_times_the_batch(void **state) {
    (void)state;
    skip_on_gpu("gpu/choices_test.c plans them without building their kernels");
    each_layer_in(WORKLOAD_FILES, plan_tenfold, context);
    convoy_context *wide = estimating_context(64);
    each_layer_in(WORKLOAD_FILES, plan_tenfold, wide);
    convoy_context_destroy(wide);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_of_the_plans_own_size_keeps_its_solver),
        cmocka_unit_test(blocks_shrink_to_fit_a_tight_limit),
        cmocka_unit_test(patches_of_27_gib_are_never_held_at_once),
        cmocka_unit_test(a_search_without_memory_for_the_tensors_still_gives_a_plan),
        cmocka_unit_test(a_copy_whose_offsets_would_overflow_is_declined),
        cmocka_unit_test(no_tree_grows_from_a_copy_whose_offsets_overflow),
        cmocka_unit_test(scratch_has_an_address_without_a_workspace),
        cmocka_unit_test(vast_windows_overflow_no_estimate),
        cmocka_unit_test(a_limit_of_zero_gets_a_right_result),
        cmocka_unit_test(the_workloads_keep_fast_solvers_at_ten_times_the_batch),
    };
    return run_with_context(tests, &context, 2);
}
