/* Faults on the CPU. With an argument, the slow ones: in SQLite and around the C compiler. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/handles.h"
#include "context/compiler.h"
#include "test/faults/sweep.h"

#define RECORDS "find-db.sqlite"

static void a_run_allocates_nothing(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 1));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    struct call call = call_create(plan, &layer);
    fault_plant((struct fault){FAULT_ALLOCATION, .turn = 1});
    fault_arm(true);
    assert_ok(convoy_plan_run(plan, &call.args));
    fault_arm(false);
    assert_false(fault_has_struck());
    call_destroy(&call);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

static void any_allocation_may_fail_in_a_search_or_a_hit(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    SWEEP(tour_plan, FAULT_ALLOCATION, layer, {"cpu"}, .forget = RECORDS);
    SWEEP(tour_plan, FAULT_ALLOCATION, layer, .devices = {"cpu"});
    layer.batch++; /* now the record is a neighbour's */
    SWEEP(tour_plan, FAULT_ALLOCATION, layer, .devices = {"cpu"});
    layer.transposed = 1;
    layer.stride[1] = 2;
    SWEEP(tour_plan, FAULT_ALLOCATION, layer, {"cpu"}, .forget = RECORDS);
}

static void any_allocation_may_fail_in_any_pass_group_or_rank(void **state) {
    (void)state;
    setenv("CONVOY_FIND_MODE", "FAST", 1);
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        SWEEP(tour_convolve, FAULT_ALLOCATION, tiny_layer(pass), .devices = {"cpu"});
        if (pass != CONVOY_BACKWARD_DATA)
            SWEEP(tour_group, FAULT_ALLOCATION, tiny_layer(pass), .devices = {"cpu"});
    }
    unsetenv("CONVOY_FIND_MODE");
    SWEEP(tour_ranks, FAULT_ALLOCATION, tiny_layer(CONVOY_FORWARD), {"cpu"}, .forget = RECORDS);
}

static void any_allocation_may_fail_in_a_graph(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "cpu.gemm", 1);
    setenv("CONVOY_FIND_MODE", "HYBRID", 1);
    SWEEP(tour_graph, FAULT_ALLOCATION, tiny_layer(CONVOY_FORWARD), {"cpu"}, .forget = RECORDS);
    SWEEP(tour_graph, FAULT_ALLOCATION, tiny_layer(CONVOY_FORWARD), .devices = {"cpu"});
}

static void any_file_operation_may_fail_around_the_find_db_and_the_log(void **state) {
    (void)state;
    setenv("CONVOY_USER_DB", sandbox_path("new/folder/db"), 1);
    setenv("CONVOY_LOG_COMMANDS", sandbox_path("log"), 1);
    SWEEP(tour_plan, FAULT_FILE, tiny_layer(CONVOY_FORWARD), {"cpu"}, .forget = "new");
}

/* SQLite leaves alone a journal that starts with a zero. */
static const char damaged_db[32] = "this is no database", idle_journal[32] = "\0its journal";

static void plant_file(const char *path, const char contents[32]) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(contents, 1, 32, file), 32);
    assert_int_equal(fclose(file), 0);
}

static bool file_holds(const char *path, const char contents[32]) {
    char found[33];
    FILE *file = fopen(path, "r");
    if (!file) return false;
    const bool is_same = fread(found, 1, sizeof found, file) == 32 && memcmp(found, contents, 32) == 0;
    assert_int_equal(fclose(file), 0);
    return is_same;
}

/* The damaged file must be set aside with its journal, or both must stay. */
static void tour_from_a_damaged_db(const struct setting *setting) {
    assert_int_equal(mkdir("store", S_IRWXU), 0);
    plant_file("store/db", damaged_db);
    plant_file("store/db-journal", idle_journal);
    tour_plan(setting);

    glob_t aside;
    const bool has_moved = glob("store/db.damaged-??????", 0, NULL, &aside) == 0;
    assert_true(has_moved || fault_has_struck());
    assert_true(!has_moved || aside.gl_pathc == 1);
    const char *path = has_moved ? aside.gl_pathv[0] : "store/db";
    char journal[PATH_MAX];
    (void)snprintf(journal, sizeof journal, "%s-journal", path);
    assert_true(file_holds(path, damaged_db));
    globfree(&aside);
    if (file_holds(journal, idle_journal)) return;

    assert_true(!has_moved && fault_lasts()); /* so that the journal could not be moved back */
    assert_int_equal(glob("store/db.damaged-*-journal", 0, NULL, &aside), 0);
    assert_true(file_holds(aside.gl_pathv[0], idle_journal));
    globfree(&aside);
}

static void any_file_operation_may_fail_while_a_damaged_db_is_set_aside(void **state) {
    (void)state;
    char before[PATH_MAX];
    assert_non_null(getcwd(before, sizeof before));
    assert_int_equal(chdir(sandbox_path(".")), 0);
    setenv("CONVOY_USER_DB", "store/db", 1); /* relative, so that the working folder is asked for */
    SWEEP(tour_from_a_damaged_db, FAULT_FILE, tiny_layer(CONVOY_FORWARD), {"cpu"}, .forget = "store");
    assert_int_equal(chdir(before), 0);
}

static void any_allocation_of_sqlite_may_fail(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "cpu.naive,cpu.gemm", 1);
    SWEEP(tour_plan, FAULT_SQLITE_ALLOCATION, tiny_layer(CONVOY_FORWARD), {"cpu"}, .forget = RECORDS);
    SWEEP(tour_plan, FAULT_SQLITE_ALLOCATION, tiny_layer(CONVOY_FORWARD), .devices = {"cpu"});
}

static void anything_may_fail_while_a_kernel_is_built_or_loaded(void **state) {
    (void)state;
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = "cpu"));
    const bool has_compiler = compiler_path(&context->context) != NULL;
    convoy_context_destroy(context);
    if (!has_compiler) {
        print_message("there is no C compiler on PATH\n");
        skip();
    }
    setenv("CONVOY_SOLVERS", "cpu.compiled", 1);
    setenv("CONVOY_FIND_MODE", "HYBRID", 1);
    SWEEP(tour_plan, FAULT_FILE, tiny_layer(CONVOY_FORWARD), {"cpu"}, .forget = "kernels");
    SWEEP(tour_plan, FAULT_FILE, tiny_layer(CONVOY_FORWARD), .devices = {"cpu"});
    SWEEP(tour_plan, FAULT_ALLOCATION, tiny_layer(CONVOY_FORWARD), .devices = {"cpu"});
}

int main(int count, char **arguments) {
    (void)arguments;
    const struct CMUnitTest quick[] = {
        SANDBOXED(a_run_allocates_nothing),
        SANDBOXED(any_allocation_may_fail_in_a_search_or_a_hit),
        SANDBOXED(any_allocation_may_fail_in_any_pass_group_or_rank),
        SANDBOXED(any_allocation_may_fail_in_a_graph),
        SANDBOXED(any_file_operation_may_fail_around_the_find_db_and_the_log),
        SANDBOXED(any_file_operation_may_fail_while_a_damaged_db_is_set_aside),
    };
    const struct CMUnitTest slow[] = {
        SANDBOXED(any_allocation_of_sqlite_may_fail),
        SANDBOXED(anything_may_fail_while_a_kernel_is_built_or_loaded),
    };
    return count > 1 ? cmocka_run_group_tests(slow, NULL, NULL) : cmocka_run_group_tests(quick, NULL, NULL);
}
