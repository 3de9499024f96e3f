/* What programs that are already built depend on: where fields lie, and structs of other sizes. No offset
 * here may ever change. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "api/argument.h"
#include "test/support/fixtures.h"

#if UINTPTR_MAX == UINT64_MAX
#define AT(type, field, offset) \
    static_assert(offsetof(type, field) == (offset), #type "." #field " has moved")

/* The struct's last field ends where the struct does, so it has no padding for a later field to fall in. */
#define ENDS_WITH(type, field) \
    static_assert(offsetof(type, field) + sizeof(((type *)NULL)->field) == sizeof(type), \
                  #type " ends in padding")

AT(convoy_problem, pass, 8);
AT(convoy_problem, dtype, 12);
AT(convoy_problem, spatial_rank, 16);
AT(convoy_problem, transposed, 20);
AT(convoy_problem, batch, 24);
AT(convoy_problem, in_channels, 32);
AT(convoy_problem, out_channels, 40);
AT(convoy_problem, groups, 48);
AT(convoy_problem, in_size, 56);
AT(convoy_problem, filter_size, 80);
AT(convoy_problem, stride, 104);
AT(convoy_problem, dilation, 128);
AT(convoy_problem, pad_begin, 152);
AT(convoy_problem, pad_end, 176);
AT(convoy_problem, output_padding, 200);
AT(convoy_problem, x_strides, 224);
AT(convoy_problem, w_strides, 264);
AT(convoy_problem, y_strides, 304);
AT(convoy_problem, x_layout, 344);
AT(convoy_problem, w_layout, 348);
AT(convoy_problem, y_layout, 352);
AT(convoy_problem, has_bias, 356);
AT(convoy_problem, activation, 360);
AT(convoy_problem, has_scale, 364);
AT(convoy_problem, has_residual, 368);
AT(convoy_problem, x_dtype, 372);
AT(convoy_problem, w_dtype, 376);
AT(convoy_problem, y_dtype, 380);
AT(convoy_problem, bias_dtype, 384);
AT(convoy_problem, has_w_zero, 388);
AT(convoy_problem, leaky_slope, 392);
ENDS_WITH(convoy_problem, leaky_slope);

AT(convoy_context_options, device, 8);
AT(convoy_context_options, max_isa, 16);
AT(convoy_context_options, solvers, 24);
AT(convoy_context_options, cache_dir, 32);
AT(convoy_context_options, user_db, 40);
AT(convoy_context_options, system_db, 48);
AT(convoy_context_options, log, 56);
AT(convoy_context_options, log_data, 64);
AT(convoy_context_options, log_level, 72);
AT(convoy_context_options, threads, 76);
AT(convoy_context_options, find_mode, 80);
AT(convoy_context_options, deterministic, 84);
AT(convoy_context_options, allow_winograd, 88);
AT(convoy_context_options, allow_tf32, 92);
AT(convoy_context_options, skip_slow_narrow_solvers, 96);
AT(convoy_context_options, dynamic_solvers_only, 100);
AT(convoy_context_options, allocate, 104);
AT(convoy_context_options, release, 112);
AT(convoy_context_options, allocator_data, 120);
AT(convoy_context_options, parallel_for, 128);
AT(convoy_context_options, parallel_for_data, 136);
AT(convoy_context_options, find_budget, 144);
AT(convoy_context_options, find_enforce, 152);
AT(convoy_context_options, reserved, 156);
AT(convoy_context_options, log_commands, 160);
ENDS_WITH(convoy_context_options, log_commands);

AT(convoy_counters, searches, 8);
AT(convoy_counters, timed, 16);
AT(convoy_counters, compiles, 24);
AT(convoy_counters, db_hits, 32);
AT(convoy_counters, plan_cache_hits, 40);
AT(convoy_counters, neighbour_hits, 48);
ENDS_WITH(convoy_counters, neighbour_hits);

AT(convoy_plan_options, workspace_limit, 8);
AT(convoy_plan_options, packed_filter_id, 16);
AT(convoy_plan_options, solver, 24);
AT(convoy_plan_options, stream, 32);
AT(convoy_plan_options, has_workspace_limit, 40);
AT(convoy_plan_options, constant_filter, 44);
AT(convoy_plan_options, find_mode, 48);
AT(convoy_plan_options, deterministic, 52);
AT(convoy_plan_options, allow_winograd, 56);
AT(convoy_plan_options, allow_tf32, 60);
ENDS_WITH(convoy_plan_options, allow_tf32);

AT(convoy_args, x, 8);
AT(convoy_args, w, 16);
AT(convoy_args, packed_w, 24);
AT(convoy_args, dy, 32);
AT(convoy_args, bias, 40);
AT(convoy_args, out, 48);
AT(convoy_args, bias_gradient, 56);
AT(convoy_args, workspace, 64);
AT(convoy_args, workspace_size, 72);
AT(convoy_args, stream, 80);
AT(convoy_args, parallel_for, 88);
AT(convoy_args, parallel_for_data, 96);
AT(convoy_args, threads, 104);
AT(convoy_args, reserved, 108);
AT(convoy_args, scale, 112);
AT(convoy_args, residual, 120);
AT(convoy_args, x_zero, 128);
AT(convoy_args, y_zero, 132);
AT(convoy_args, w_zero, 136);
ENDS_WITH(convoy_args, w_zero);

AT(convoy_ranks_options, stall_seconds, 8);
AT(convoy_ranks_options, timeout_seconds, 16);
ENDS_WITH(convoy_ranks_options, timeout_seconds);

AT(convoy_values, data, 8);
AT(convoy_values, count, 16);
AT(convoy_values, stream, 24);
AT(convoy_values, dtype, 32);
AT(convoy_values, on_device, 36);
ENDS_WITH(convoy_values, on_device);

AT(convoy_transport, data, 8);
AT(convoy_transport, open, 16);
AT(convoy_transport, close, 24);
AT(convoy_transport, send, 32);
AT(convoy_transport, receive, 40);
AT(convoy_transport, start_sum, 48);
AT(convoy_transport, start_broadcast, 56);
AT(convoy_transport, test, 64);
ENDS_WITH(convoy_transport, test);

AT(convoy_candidate, solver, 8);
AT(convoy_candidate, configuration, 16);
AT(convoy_candidate, seconds, 24);
AT(convoy_candidate, workspace_size, 32);
AT(convoy_candidate, origin, 40);
AT(convoy_candidate, reserved, 44);
ENDS_WITH(convoy_candidate, reserved);

AT(convoy_decline, solver, 8);
AT(convoy_decline, reason, 16);
ENDS_WITH(convoy_decline, reason);

AT(convoy_group_options, streams, 8);
ENDS_WITH(convoy_group_options, streams);

AT(convoy_traffic, uploaded_bytes, 8);
AT(convoy_traffic, downloaded_bytes, 16);
AT(convoy_traffic, copied_bytes, 24);
AT(convoy_traffic, detoured_bytes, 32);
AT(convoy_traffic, nccl_sums, 40);
ENDS_WITH(convoy_traffic, nccl_sums);

AT(convoy_group_args, x, 8);
AT(convoy_group_args, w, 16);
AT(convoy_group_args, dy, 24);
AT(convoy_group_args, bias, 32);
AT(convoy_group_args, scale, 40);
AT(convoy_group_args, residual, 48);
AT(convoy_group_args, w_zero, 56);
AT(convoy_group_args, out, 64);
AT(convoy_group_args, bias_gradient, 72);
AT(convoy_group_args, x_zero, 80);
AT(convoy_group_args, y_zero, 84);
ENDS_WITH(convoy_group_args, y_zero);

ENDS_WITH(convoy_node, epsilon);
ENDS_WITH(convoy_tensor, strides);
ENDS_WITH(convoy_graph_args, seconds);
ENDS_WITH(convoy_step, convolutions);
#endif

/* No struct has grown yet, so this plays a library whose first counters ended before `compiles`. */
static void an_older_caller_is_served_as_far_as_its_struct_goes(void **state) {
    (void)state;
    const struct sizes grown = {offsetof(convoy_counters, compiles), sizeof(convoy_counters)};
    convoy_counters older = {.size = grown.least, .timed = 1, .compiles = 2};
    convoy_counters own;
    assert_ok(sized_read("counters", &older, &own, grown));
    assert_true(own.timed == 1 && own.compiles == 0);

    own.timed = own.compiles = 3;
    assert_ok(sized_write("counters", &older, &own, grown));
    assert_true(older.size == grown.least && older.timed == 3 && older.compiles == 2);
}

static void a_newer_caller_is_served_unless_it_uses_what_is_new(void **state) {
    (void)state;
    struct {
        convoy_problem known;
        int64_t unknown[2];
    } layer = {small_layer(), {0, 0}};
    layer.known.size = sizeof layer;
    int64_t size[2];
    assert_ok(convoy_problem_output_size(&layer.known, size));
    layer.unknown[1] = 1;
    assert_error(convoy_problem_output_size(&layer.known, size), CONVOY_UNSUPPORTED, "problem.size");
}

static void a_size_that_was_never_set_is_an_error(void **state) {
    (void)state;
    const size_t sizes[] = {0,       4, sizeof(void *), 9, 12, offsetof(convoy_counters, plan_cache_hits),
                            SIZE_MAX};
    convoy_context *context = new_context(NULL);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        convoy_context *other = NULL;
        assert_error(convoy_context_create(&(convoy_context_options){.size = sizes[i]}, &other),
                     CONVOY_INVALID, "options.size");
        convoy_counters counters = {.size = sizes[i], .searches = 7};
        assert_error(convoy_context_counters(context, &counters), CONVOY_INVALID, "counters.size");
        assert_int_equal(counters.searches, 7);
    }
    convoy_context_destroy(context);
}

static void a_result_fills_exactly_the_callers_struct(void **state) {
    (void)state;
    struct {
        convoy_counters known;
        uint64_t unknown[2];
    } counters;
    convoy_context *context = new_context(NULL);
    memset(&counters, 1, sizeof counters);
    counters.known.size = sizeof counters - sizeof(uint64_t);
    assert_ok(convoy_context_counters(context, &counters.known));
    assert_true(counters.unknown[0] == 0 && counters.unknown[1] != 0);
    convoy_context_destroy(context);
}

static void only_1_is_taken_for_yes(void **state) {
    (void)state;
    convoy_context *context = new_context(NULL);
    convoy_problem layer = small_layer();
    convoy_plan_options options = {.size = sizeof options};
    int32_t *fields[] = {&layer.transposed,       &layer.has_bias,   &layer.has_scale,
                         &layer.has_residual,     &layer.has_w_zero, &options.has_workspace_limit,
                         &options.constant_filter};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        convoy_plan *plan = NULL;
        *fields[i] = CONVOY_OFF;
        assert_error(convoy_plan_create(context, &layer, &options, &plan), CONVOY_INVALID,
                     "is -1, but must be 0 or 1");
        *fields[i] = 2;
        assert_error(convoy_plan_create(context, &layer, &options, &plan), CONVOY_INVALID,
                     "is 2, but must be 0 or 1");
        *fields[i] = 0;
    }
    convoy_context_destroy(context);
}

static void the_version_is_the_headers_and_statuses_have_names(void **state) {
    (void)state;
    char version[32];
    (void)snprintf(version, sizeof version, "%d.%d.%d", CONVOY_VERSION_MAJOR, CONVOY_VERSION_MINOR,
                   CONVOY_VERSION_PATCH);
    assert_string_equal(convoy_version(), version);
    assert_string_equal(convoy_status_name(CONVOY_INVALID), "invalid argument");
    assert_string_equal(convoy_status_name((convoy_status)5), "unknown status");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(an_older_caller_is_served_as_far_as_its_struct_goes),
        SANDBOXED(a_newer_caller_is_served_unless_it_uses_what_is_new),
        SANDBOXED(a_size_that_was_never_set_is_an_error),
        SANDBOXED(a_result_fills_exactly_the_callers_struct),
        SANDBOXED(only_1_is_taken_for_yes),
        SANDBOXED(the_version_is_the_headers_and_statuses_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
