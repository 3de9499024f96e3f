/* Find on a GPU: what it compiles and times, what it does about bad kernels, and the kernel cache. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "test/gpu/scene.h"

/* What came of planning in a context of its own, as a new process would. */
struct visit {
    char solver[64], configuration[64]; /* of the last shape */
    convoy_counters counters;
    struct warnings warnings;
};

/* The shapes differ in their batch and their width. The last plan is also run. */
static struct visit visit_shapes(convoy_problem layer, int shapes, int32_t mode) {
    struct visit visit = {0};
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.find_mode = mode, .log = collect_warnings, .log_data = &visit.warnings));
    for (int i = 1; i <= shapes; i++) {
        layer.batch = 1 + i % 2;
        layer.in_size[1]++;
        convoy_plan *plan = new_plan(context, &layer, NULL);
        (void)snprintf(visit.solver, sizeof visit.solver, "%s", convoy_plan_solver(plan));
        (void)snprintf(visit.configuration, sizeof visit.configuration, "%s",
                       candidate_of(plan, 0).configuration);
        if (i == shapes) assert_computes_on(context, plan, layer);
        convoy_plan_destroy(plan);
    }
    visit.counters = counters_of(context);
    convoy_context_destroy(context);
    return visit;
}

static convoy_problem half_layer(void) {
    convoy_problem layer = aligned_layer();
    layer.dtype = CONVOY_F16;
    return layer;
}

static convoy_problem depthwise_layer(void) {
    convoy_problem layer = half_layer();
    layer.in_channels = layer.groups = layer.out_channels;
    return layer;
}

static void empty_the_caches(const char *name) { setenv("CONVOY_CACHE_DIR", sandbox_path(name), 1); }

/* ---- Modes ---- */

static void fast_hybrid_compiles_no_more_for_more_shapes(void **state) {
    (void)state;
    const struct visit few = visit_shapes(half_layer(), 4, CONVOY_FIND_FAST_HYBRID);
    empty_the_caches("many");
    const struct visit many = visit_shapes(half_layer(), 12, CONVOY_FIND_FAST_HYBRID);
    assert_true(few.counters.compiles > 0);
    assert_int_equal(many.counters.compiles, few.counters.compiles);

    const struct visit again = visit_shapes(half_layer(), 12, CONVOY_FIND_FAST_HYBRID);
    assert_int_equal(again.counters.compiles, 0);
    assert_int_equal(again.counters.timed, 0);
    assert_string_equal(again.solver, many.solver);
}

/* Channels of 64 and more, and sums both shorter and longer than a stretch. */
static uint64_t compiles_for_broad_layers(const char *solvers) {
    setenv("CONVOY_SOLVERS", solvers, 1);
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_FAST));
    convoy_problem layer = half_layer();
    for (int i = 0; i < 36; i++) {
        layer.batch = i % 2 ? 1 : 128;
        layer.in_channels = 64 << i / 2 % 3 * 2;
        layer.out_channels = 64 << i / 6 % 3 * 2;
        layer.filter_size[0] = layer.filter_size[1] = i < 18 ? 1 : 3;
        convoy_plan_destroy(new_plan(context, &layer, NULL));
    }
    const uint64_t compiles = counters_of(context).compiles;
    convoy_context_destroy(context);
    return compiles;
}

static void few_kernels_serve_a_miss_on_any_broad_layer(void **state) {
    (void)state;
    /* Two tiles, one for unaligned inputs, and the end of a split sum. AMD's tiles have another build for
     * long sums. */
    assert_in_range(compiles_for_broad_layers("-gpu.cublas,-gpu.halo"), 3,
                    rig.backend == BACKEND_CUDA ? 4 : 6);
    /* Those are in the kernel cache now, and 3x3 layers of 64 channels add one. */
    assert_int_equal(compiles_for_broad_layers("-gpu.cublas"), rig.backend == BACKEND_CUDA);
}

/* A build logs its end while it still holds its lock, so two that meet in the log run at once. */
struct meeting {
    atomic_int arrived;
    atomic_bool has_met;
};

static void wait_for_another(void *data, int32_t level, const char *message) {
    (void)level;
    struct meeting *meeting = data;
    if (strstr(message, "compiled ") != message) return;
    if (++meeting->arrived > 1) meeting->has_met = true;
    for (int naps = 0; naps < 20000 && !meeting->has_met; naps++) (void)usleep(1000);
    meeting->arrived--;
}

static void kernels_compile_side_by_side(void **state) {
    (void)state;
    struct meeting meeting = {0};
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.threads = 2, .log = wait_for_another, .log_data = &meeting,
                                    .log_level = CONVOY_LOG_INFO));
    const convoy_problem layer = half_layer();
    convoy_plan_destroy(new_plan(context, &layer, NULL));
    convoy_context_destroy(context);
    assert_true(meeting.has_met);
}

static void normal_compiles_for_each_shape(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.matrix_gemm,gpu.compiled", 1);
    setenv("CONVOY_STAND_IN_CLOCK", "EXACT:50", 1);
    assert_true(visit_shapes(half_layer(), 1, CONVOY_FIND_NORMAL).counters.compiles > 0);
    const struct visit normal = visit_shapes(half_layer(), 3, CONVOY_FIND_NORMAL);
    assert_true(normal.counters.compiles >= 2);
    assert_int_equal(normal.counters.searches, 3);
    if (rig.stand_in) assert_string_equal(normal.solver, "gpu.compiled");

    const struct visit hit = visit_shapes(half_layer(), 3, CONVOY_FIND_FAST_HYBRID);
    assert_string_equal(hit.solver, normal.solver);
    assert_int_equal(hit.counters.compiles + hit.counters.timed, 0);
    assert_string_equal(visit_shapes(half_layer(), 3, CONVOY_FIND_DYNAMIC_HYBRID).solver, "gpu.matrix_gemm");
}

static void the_devices_clock_picks_the_winner(void **state) {
    (void)state;
    need_stand_in();
    setenv("CONVOY_SOLVERS", "gpu.depthwise,gpu.matrix_gemm", 1);
    setenv("CONVOY_STAND_IN_CLOCK", "depthwise:50", 1);
    assert_string_equal(visit_shapes(depthwise_layer(), 1, CONVOY_FIND_NORMAL).solver, "gpu.depthwise");
    setenv("CONVOY_STAND_IN_CLOCK", "depthwise:150", 1);
    assert_string_equal(visit_shapes(depthwise_layer(), 1, CONVOY_FIND_NORMAL).solver, "gpu.matrix_gemm");
}

/* On an H100 the launch made cuBLAS seem to take 48 microseconds for a product of 27. */
static void the_hosts_launch_is_no_part_of_a_time(void **state) {
    (void)state;
    need_stand_in();
    setenv("CONVOY_SOLVERS", "gpu.depthwise", 1);
    setenv("CONVOY_STAND_IN_CLOCK", ":0.0625", 1);
    setenv("CONVOY_STAND_IN_LATENCY", "0.03125", 1);
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_NORMAL));
    const convoy_problem layer = depthwise_layer();
    convoy_plan *plan = new_plan(context, &layer, NULL);
    assert_float_equal(candidate_of(plan, 0).seconds * 1e6, 62.5, 0.1);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

static void only_a_real_device_writes_records_for_one(void **state) {
    (void)state;
    visit_shapes(half_layer(), 1, CONVOY_FIND_FAST_HYBRID);
    const char *db = sandbox_path("find-db.sqlite");
    assert_int_equal(run_sql(db, "SELECT count(*) FROM records"), 1);
    assert_int_equal(run_sql(db, "SELECT count(*) FROM records WHERE backend IN ('cuda', 'hip')"),
                     !rig.stand_in);
}

/* ---- Solvers that serve only on request ---- */

static convoy_problem layer_for_winograd(void) {
    convoy_problem layer = aligned_layer();
    layer.in_channels = layer.out_channels = 32;
    return layer;
}

/* The list leaves it no rival but the last resort. */
static void no_record_and_no_search_leads_to_winograd_unless_it_is_named(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.winograd", 1);
    assert_string_equal(visit_shapes(layer_for_winograd(), 1, CONVOY_FIND_NORMAL).solver, "gpu.winograd");

    setenv("CONVOY_SOLVERS", "+gpu.winograd,-gpu.gemm,-gpu.compiled,-gpu.cublas", 1);
    assert_string_equal(visit_shapes(layer_for_winograd(), 1, CONVOY_FIND_FAST).solver, "gpu.winograd");
    setenv("CONVOY_SOLVERS", "+gpu.stem,-gpu.gemm,-gpu.compiled,-gpu.cublas", 1);
    assert_string_equal(visit_shapes(layer_for_winograd(), 1, CONVOY_FIND_FAST).solver, "gpu.naive");

    setenv("CONVOY_SOLVERS", "-gpu.gemm,-gpu.compiled,-gpu.cublas", 1);
    const int32_t modes[] = {CONVOY_FIND_FAST, CONVOY_FIND_FAST_HYBRID, CONVOY_FIND_NORMAL};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        assert_string_equal(visit_shapes(layer_for_winograd(), 2, modes[i]).solver, "gpu.naive");
}

static void only_a_pin_that_names_winograd_leads_to_it(void **state) {
    (void)state;
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_FAST));
    convoy_problem layer = layer_for_winograd();
    convoy_plan *pinned =
        new_plan(context, &layer, PLAN_OPTIONS(.solver = "gpu.winograd", .constant_filter = 1));
    convoy_plan *plan = NULL;
    const convoy_plan_options *by_id =
        PLAN_OPTIONS(.constant_filter = 1, .packed_filter_id = convoy_plan_packed_filter_id(pinned));
    assert_error(convoy_plan_create(context, &layer, by_id, &plan), CONVOY_UNSUPPORTED, "packed_filter_id");
    convoy_plan_destroy(pinned);

    layer.x_layout = layer.y_layout = CONVOY_CHANNELS_FIRST;
    plan = new_plan(context, &layer, PLAN_OPTIONS(.solver = "gpu.layout"));
    assert_mentions(decline_of(plan, "gpu.winograd"), "only when it is named");
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

/* ---- Bad kernels ---- */

/* Spoils the kernels of the solver that would win. Another must serve each shape, after one warning in all.
 */
static void assert_survives(const char *fault, const char *warning) {
    need_stand_in();
    setenv("CONVOY_STAND_IN_FAULT", fault, 1);
    const struct visit visit = visit_shapes(depthwise_layer(), 3, CONVOY_FIND_FAST_HYBRID);
    assert_string_not_equal(visit.solver, "gpu.depthwise");
    assert_int_equal(visit.warnings.count, 1);
    assert_mentions(visit.warnings.last, warning);
    const char *db = sandbox_path("find-db.sqlite");
    assert_true(run_sql(db, "SELECT count(*) FROM candidates") > 0);
    assert_int_equal(run_sql(db, "SELECT count(*) FROM candidates WHERE solver = 'gpu.depthwise'"), 0);
}

static void a_kernel_that_does_not_compile_is_left_out(void **state) {
    (void)state;
    assert_survives("compile:depthwise", "a fault was planted");
}

static void a_kernel_that_does_not_load_is_left_out(void **state) {
    (void)state;
    assert_survives("load:depthwise", "could not load it");
}

static void a_kernel_that_does_not_launch_is_left_out(void **state) {
    (void)state;
    assert_survives("launch:depthwise", "could not launch");
}

static void a_wrong_kernel_is_left_out(void **state) {
    (void)state;
    assert_survives("wrong:depthwise", "its result is wrong");
}

static convoy_status plan_under(const char *fault) {
    need_stand_in();
    setenv("CONVOY_STAND_IN_FAULT", fault, 1);
    const convoy_problem layer = half_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.log_level = CONVOY_LOG_NONE));
    convoy_plan *plan = NULL;
    const convoy_status status = convoy_plan_create(context, &layer, NULL, &plan);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return status;
}

static void a_kernel_that_kills_the_device_is_named(void **state) {
    (void)state;
    assert_error(plan_under("crash"), CONVOY_DEVICE_FAILURE, "the device was lost in a trial of gpu.");
}

static void with_no_kernel_left_the_error_has_the_cause(void **state) {
    (void)state;
    assert_error(plan_under("compile"), CONVOY_UNSUPPORTED, "a fault was planted");
}

/* ---- The kernel cache ---- */

static uint64_t compiles_for_a_plan(void) {
    return visit_shapes(half_layer(), 1, CONVOY_FIND_FAST).counters.compiles;
}

static void damage_entries(bool cut) {
    glob_t entries;
    assert_int_equal(glob(sandbox_path("kernels/*"), 0, NULL, &entries), 0);
    for (size_t i = 0; i < entries.gl_pathc; i++) {
        struct stat entry;
        assert_int_equal(stat(entries.gl_pathv[i], &entry), 0);
        if (!S_ISREG(entry.st_mode)) continue;
        FILE *file = fopen(entries.gl_pathv[i], "r+b");
        assert_non_null(file);
        assert_int_equal(fseek(file, entry.st_size / 2, SEEK_SET), 0);
        assert_true(cut ? ftruncate(fileno(file), entry.st_size / 2) == 0 : fputs("garbled", file) >= 0);
        assert_int_equal(fclose(file), 0);
    }
    globfree(&entries);
}

static void a_cut_or_garbled_entry_is_built_again(void **state) {
    (void)state;
    const uint64_t kernels = compiles_for_a_plan();
    assert_true(kernels > 0);
    for (int cut = 0; cut < 2; cut++) {
        assert_int_equal(compiles_for_a_plan(), 0);
        damage_entries(cut);
        assert_int_equal(compiles_for_a_plan(), kernels);
    }
}

static void devices_share_kernels_only_within_an_architecture(void **state) {
    (void)state;
    need_stand_in();
    set_stand_in_devices("sm_90,sm_90,sm_80", "gfx942,gfx942,gfx1100");
    for (int device = 0; device < 3; device++) {
        setenv("CONVOY_DEVICE", device_text(device), 1);
        assert_int_equal(compiles_for_a_plan() > 0, device != 1);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(fast_hybrid_compiles_no_more_for_more_shapes),
        ON_GPU(few_kernels_serve_a_miss_on_any_broad_layer),
        ON_GPU(kernels_compile_side_by_side),
        ON_GPU(normal_compiles_for_each_shape),
        ON_GPU(the_devices_clock_picks_the_winner),
        ON_GPU(the_hosts_launch_is_no_part_of_a_time),
        ON_GPU(only_a_real_device_writes_records_for_one),
        ON_GPU(no_record_and_no_search_leads_to_winograd_unless_it_is_named),
        ON_GPU(only_a_pin_that_names_winograd_leads_to_it),
        ON_GPU(a_kernel_that_does_not_compile_is_left_out),
        ON_GPU(a_kernel_that_does_not_load_is_left_out),
        ON_GPU(a_kernel_that_does_not_launch_is_left_out),
        ON_GPU(a_wrong_kernel_is_left_out),
        ON_GPU(a_kernel_that_kills_the_device_is_named),
        ON_GPU(with_no_kernel_left_the_error_has_the_cause),
        ON_GPU(a_cut_or_garbled_entry_is_built_again),
        ON_GPU(devices_share_kernels_only_within_an_architecture),
    };
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
