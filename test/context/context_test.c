/* Opening a context: the choice of device, and how options and variables combine. */
#include <stdlib.h>
#include <unistd.h>

#include "api/handles.h"
#include "base/folder.h"
#include "context/compiler.h"
#include "db/kernel_cache.h"
#include "test/support/fixtures.h"

static void assert_refused(const convoy_context_options *options, convoy_status status, const char *words) {
    convoy_context *context = NULL;
    assert_error(convoy_context_create(options, &context), status, words);
    assert_null(context);
}

static void the_cpu_goes_by_several_names(void **state) {
    (void)state;
    const char *const names[] = {NULL, "", "auto", "cpu", "CPU"};
    setenv("CONVOY_BACKENDS", "cuda, cpu", 1);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        convoy_context *context = new_context(CONTEXT_OPTIONS(.device = names[i]));
        assert_string_equal(convoy_context_device(context), "cpu");
        convoy_context_destroy(context);
    }
}

static void a_device_that_is_absent_or_ruled_out_is_an_error(void **state) {
    (void)state;
    assert_refused(CONTEXT_OPTIONS(.device = "cuda:3"), CONVOY_UNSUPPORTED, "cuda:3, which is absent");
    setenv("CONVOY_DEVICE", "hip:0", 1);
    assert_refused(NULL, CONVOY_UNSUPPORTED, "CONVOY_DEVICE asks for hip:0");
    setenv("CONVOY_BACKENDS", "cuda", 1);
    assert_refused(CONTEXT_OPTIONS(.device = "cpu"), CONVOY_UNSUPPORTED, "CONVOY_BACKENDS (cuda) rules out");
    assert_refused(CONTEXT_OPTIONS(.device = "auto"), CONVOY_UNSUPPORTED, "no back end in CONVOY_BACKENDS");
}

static void options_that_make_no_sense_are_named(void **state) {
    (void)state;
    const char *const devices[] = {"gpu", "cpu:0", "cuda:", "cuda:-1", "cuda:1x", "hip:99999999999"};
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        assert_refused(CONTEXT_OPTIONS(.device = devices[i]), CONVOY_INVALID, "options.device");
    assert_refused(CONTEXT_OPTIONS(.max_isa = "sse"), CONVOY_INVALID, "options.max_isa");
    assert_refused(CONTEXT_OPTIONS(.solvers = "magic"), CONVOY_INVALID, "options.solvers");
    assert_refused(CONTEXT_OPTIONS(.threads = -1), CONVOY_INVALID, "options.threads");
    assert_refused(CONTEXT_OPTIONS(.log_level = 5), CONVOY_INVALID, "options.log_level");
    assert_refused(CONTEXT_OPTIONS(.find_mode = -1), CONVOY_INVALID, "options.find_mode");
    assert_refused(CONTEXT_OPTIONS(.dynamic_solvers_only = 2), CONVOY_INVALID,
                   "options.dynamic_solvers_only");
}

static void variables_that_make_no_sense_list_what_would(void **state) {
    (void)state;
    const char *const cases[][3] = {{"CONVOY_DEVICE", "gpu", "auto, cpu, cuda:N, hip:N"},
                                    {"CONVOY_BACKENDS", "cpu,metal", "cuda, hip, cpu"},
                                    {"CONVOY_NUM_THREADS", "0", "from 1 to"},
                                    {"CONVOY_NUM_THREADS", "2x", "from 1 to"},
                                    {"CONVOY_KERNEL_CACHE_LIMIT", "lots", "64MiB"},
                                    {"CONVOY_MAX_ISA", "sse", "avx512, avx2, neon, portable"},
                                    {"CONVOY_LOG", "loud", "none, warning, info, debug"},
                                    {"CONVOY_SOLVERS", "magic", "cpu.naive"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv(cases[i][0], cases[i][1], 1);
        assert_refused(NULL, CONVOY_INVALID, cases[i][0]);
        assert_mentions(convoy_last_error(), cases[i][2]);
        setenv(cases[i][0], "", 1); /* which must mean unset, for the next case to get its own error */
    }
}

static void variables_are_read_once_and_options_outrank_them(void **state) {
    (void)state;
    setenv("CONVOY_NUM_THREADS", "3", 1);
    setenv("CONVOY_MAX_ISA", "portable", 1);
    setenv("CONVOY_LOG", "none", 1);
    setenv("CONVOY_USER_DB", sandbox_path("variable"), 1);
    convoy_context *by_variables = new_context(NULL);
    setenv("CONVOY_DEVICE", "nonsense", 1);
    setenv("CONVOY_NUM_THREADS", "nonsense", 1);
    convoy_context *by_options =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 5, .log_level = CONVOY_LOG_WARNING,
                                    .user_db = sandbox_path("option")));

    assert_int_equal(by_variables->context.threads, 3);
    assert_string_equal(by_variables->context.cpu.kernels->name, "portable");
    assert_int_equal(by_variables->context.log.level, CONVOY_LOG_NONE);
    assert_string_equal(by_variables->finder.db.files[0].path, sandbox_path("variable"));
    assert_int_equal(by_options->context.threads, 5);
    assert_int_equal(by_options->context.log.level, CONVOY_LOG_WARNING);
    assert_string_equal(by_options->finder.db.files[0].path, sandbox_path("option"));
    convoy_context_destroy(by_variables);
    convoy_context_destroy(by_options);
}

static void only_winograd_is_on_by_default(void **state) {
    (void)state;
    convoy_context *plain = new_context(NULL);
    convoy_context *flipped = new_context(
        CONTEXT_OPTIONS(.deterministic = CONVOY_ON, .allow_winograd = CONVOY_OFF, .allow_tf32 = CONVOY_ON,
                        .skip_slow_narrow_solvers = CONVOY_ON, .dynamic_solvers_only = CONVOY_ON));
    assert_memory_equal(&plain->context.flags, &(struct flags){.allow_winograd = true}, sizeof(struct flags));
    assert_memory_equal(&flipped->context.flags, (&(struct flags){true, true, true, false, true, false}),
                        sizeof(struct flags));
    convoy_context_destroy(plain);
    convoy_context_destroy(flipped);
}

static void assert_user_db_is(const char *name) {
    convoy_context *context = new_context(NULL);
    assert_string_equal(context->finder.db.files[0].path, sandbox_path(name));
    convoy_context_destroy(context);
}

static void the_cache_folder_follows_xdg_and_may_be_missing(void **state) {
    (void)state;
    setenv("XDG_CACHE_HOME", sandbox_path("xdg"), 1);
    setenv("HOME", sandbox_path("home"), 1);
    assert_user_db_is("find-db.sqlite");
    unsetenv("CONVOY_CACHE_DIR");
    assert_user_db_is("xdg/convoy/find-db.sqlite");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_user_db_is("home/.cache/convoy/find-db.sqlite");

    unsetenv("HOME");
    struct warnings warnings = {0};
    const convoy_problem layer = small_layer();
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.threads = 1, .log = collect_warnings, .log_data = &warnings));
    convoy_plan_destroy(new_plan(context, &layer, NULL));
    assert_int_equal(warnings.count, 1);
    assert_mentions(warnings.last, "CONVOY_CACHE_DIR");
    convoy_context_destroy(context);
}

static void a_relative_cache_folder_outlasts_a_change_of_directory(void **state) {
    (void)state;
    assert_int_equal(chdir(sandbox_path("")), 0);
    convoy_context *context = new_context(CONTEXT_OPTIONS(.cache_dir = "cache"));
    assert_int_equal(chdir("/"), 0);
    assert_true(folder_make_above(sandbox_path("cache/kernels/")));
    assert_int_equal(access(context->context.kernel_cache->folder, F_OK), 0);
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_cpu_goes_by_several_names),
        SANDBOXED(a_device_that_is_absent_or_ruled_out_is_an_error),
        SANDBOXED(options_that_make_no_sense_are_named),
        SANDBOXED(variables_that_make_no_sense_list_what_would),
        SANDBOXED(variables_are_read_once_and_options_outrank_them),
        SANDBOXED(only_winograd_is_on_by_default),
        SANDBOXED(the_cache_folder_follows_xdg_and_may_be_missing),
        SANDBOXED(a_relative_cache_folder_outlasts_a_change_of_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
