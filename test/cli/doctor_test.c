/* convoy doctor and convoy solvers, which describe the machine and the library. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "solvers/solver.h"
#include "test/cli/program.h"

static void a_sound_setup_passes(void **state) {
    (void)state;
    setenv("CONVOY_MAX_ISA", "portable", 1);
    const struct result *result = convoy(0, "doctor --json --threads 3");
    assert_json(result, "ok", "true");
    assert_finding(result, "version", "ok", convoy_version());
    assert_finding(result, "CONVOY_MAX_ISA", "ok", "portable");
    assert_finding(result, "instruction set", "ok", "portable");
    assert_finding(result, "threads", "ok", "3");
    assert_finding(result, "kernel cache", "ok", sandbox_path(""));
    assert_finding(result, "self-check", "ok", "relative error");
    assert_mentions(convoy(0, "doctor")->out, "self-check");
}

static void every_bad_variable_is_named_and_the_rest_still_reported(void **state) {
    (void)state;
    setenv("CONVOY_FIND_MODE", "slow", 1);
    setenv("CONVOY_NUM_THREADS", "many", 1);
    setenv("CONVOY_BACKENDS", "cpu", 1);
    setenv("CONVOY_FINDMODE", "fast", 1);
    const struct result *result = convoy(1, "doctor --json --device hip");
    unsetenv("CONVOY_FINDMODE");
    assert_json(result, "ok", "false");
    assert_finding(result, "CONVOY_FIND_MODE", "error", "FAST_HYBRID");
    assert_finding(result, "CONVOY_NUM_THREADS", "error", "many");
    assert_finding(result, "CONVOY_FINDMODE", "warning", "no variable");
    assert_finding(result, "context", "error", "--device asks for hip:0");
    assert_finding(result, "cuda back end", "absent", "CONVOY_BACKENDS");
    assert_finding(result, "self-check", "ok", "relative error");
}

static void what_is_optional_is_no_error(void **state) {
    (void)state;
    write_text("file", "");
    setenv("CONVOY_CACHE_DIR", sandbox_path("file/cache"), 1);
    setenv("CONVOY_CC", sandbox_path("no-compiler"), 1);
    const struct result *result = convoy(0, "doctor --json");
    assert_finding(result, "compiler", "absent", "compiler");
    assert_finding(result, "kernel cache", "warning", "file/cache");
    assert_finding(result, "user db", "warning", "searches cannot be stored");
}

static void the_state_of_each_db_is_shown(void **state) {
    (void)state;
    setenv("CONVOY_USER_DB", "new/user.db", 1);
    assert_finding(convoy(0, "doctor --json"), "user db", "ok",
                   "new/user.db: the first search will create it");
    assert_int_not_equal(access(sandbox_path("new"), F_OK), 0);

    convoy(0, "find conv -n 1 -c 16 -H 8 -W 8 -I NHWC -f NHWC -O NHWC -F 1");
    write_text("system.db", "This is text, and it is long enough to be taken for the header of a database.");
    setenv("CONVOY_SYSTEM_DB", "system.db", 1);
    const struct result *result = convoy(0, "doctor --json");
    assert_finding(result, "user db", "ok", "new/user.db: 1 record");
    assert_finding(result, "system db", "warning", "system.db: ");
}

static void nccl_and_its_plug_in_are_shown_and_an_unused_libfabric_is_a_warning(void **state) {
    (void)state;
    char path[2 * PATH_MAX];
    assert_int_equal(symlink(STAND_IN_FOLDER "/libnetwork.so", sandbox_path("libfabric.so.1")), 0);
    (void)snprintf(path, sizeof path, "%s:%s", STAND_IN_FOLDER, sandbox_path(""));
    setenv("LD_LIBRARY_PATH", path, 1);
    setenv("CONVOY_DEVICE", "cpu", 1);
    setenv("NCCL_NET_PLUGIN", "absent", 1);
    const struct result *result = convoy(0, "doctor --json");
    assert_finding(result, "NCCL", "ok", "version 2.27.3");
    assert_finding(result, "RCCL plug-in", "absent", "librccl-net-absent.so was not found");
    assert_finding(result, "libfabric", "warning", "sockets");

    setenv("CONVOY_NCCL", "require-ofi", 1);
    assert_finding(convoy(1, "doctor --json"), "NCCL plug-in", "error", "CONVOY_NCCL requires");
    setenv("NCCL_NET_PLUGIN", "ofi", 1);
    result = convoy(0, "doctor --json");
    assert_finding(result, "NCCL plug-in", "ok", "for the network \"Libfabric\"");
    assert_finding(result, "libfabric", "ok", "libnetwork.so");
    setenv("CONVOY_STAND_IN_FAULT", "nccl-old", 1);
    assert_finding(convoy(1, "doctor --json"), "NCCL", "error", "older than");
}

static void rccl_is_advised_to_name_its_plug_in(void **state) {
    (void)state;
    setenv("LD_LIBRARY_PATH", STAND_IN_FOLDER ":" STAND_IN_FOLDER "/default-plug-in", 1);
    setenv("CONVOY_DEVICE", "cpu", 1);
    setenv("CONVOY_NCCL", "require-ofi", 1);
    unsetenv("CONVOY_STAND_IN_FAULT");
    unsetenv("NCCL_NET_PLUGIN");
    const struct result *result = convoy(0, "doctor --json");
    assert_finding(result, "NCCL plug-in", "ok", "for the network \"Libfabric\"");
    assert_finding(result, "RCCL plug-in", "ok", "; set NCCL_NET_PLUGIN=/");
    assert_finding(result, "RCCL plug-in", "ok", "libnetwork.so, since");
    setenv("NCCL_NET_PLUGIN", "librccl-net.so", 1);
    assert_null(strstr(convoy(0, "doctor")->out, "set NCCL_NET_PLUGIN"));
}

static void solvers_follows_the_table(void **state) {
    (void)state;
    const cJSON *item = json_at(convoy(0, "solvers --json")->json, "solvers/0");
    for (const struct solver *const *each = solver_table; *each; each++, item = item->next) {
        const struct solver *solver = *each;
        assert_string_equal(text_at(item, "name"), solver->name);
        assert_string_equal(text_at(item, "configurations/0/name"), solver->configurations[0].name);
        assert_int_equal(cJSON_IsTrue(json_at(item, "declines_if/skip_slow_narrow_solvers")),
                         (solver->traits & TRAIT_SLOW_NARROW) != 0);
        assert_int_equal(cJSON_IsFalse(json_at(item, "declines_if/allow_winograd")),
                         (solver->traits & TRAIT_WINOGRAD) != 0);
    }
    assert_null(item);

    const char *table = convoy(0, "solvers")->out;
    for (const struct solver *const *each = solver_table; *each; each++)
        assert_mentions(table, (*each)->summary);
}

static void the_compiler_is_run_for_its_version(void **state) {
    (void)state;
    setenv("CONVOY_CC", "false", 1);
    assert_finding(convoy(0, "doctor --json"), "compiler", "warning", "status 1");
    write_text("cc", "#!/bin/sh\necho cc 1.2\n");
    assert_int_equal(chmod(sandbox_path("cc"), S_IRWXU), 0);
    setenv("CONVOY_CC", sandbox_path("cc"), 1);
    assert_finding(convoy(0, "doctor --json"), "compiler", "ok", "cc: cc 1.2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_sound_setup_passes),
        SANDBOXED(every_bad_variable_is_named_and_the_rest_still_reported),
        SANDBOXED(what_is_optional_is_no_error),
        SANDBOXED(the_state_of_each_db_is_shown),
        SANDBOXED(solvers_follows_the_table),
        SANDBOXED(the_compiler_is_run_for_its_version),
        /* This comes last, since it leaves the stand-ins on the loader's path. */
        SANDBOXED(nccl_and_its_plug_in_are_shown_and_an_unused_libfabric_is_a_warning),
        SANDBOXED(rccl_is_advised_to_name_its_plug_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
