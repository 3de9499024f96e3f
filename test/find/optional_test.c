/* Records stay hits whether or not the machine has OpenBLAS and a compiler. A process tries OpenBLAS only
 * once, so each visit is made by a child. */
#include <stdlib.h>
#include <string.h>

#include "test/support/fixtures.h"

enum { LAYERS = 2 };

static bool hides_openblas, tried_openblas;

void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags) {
    const bool is_openblas = name && strstr(name, "libopenblas");
    tried_openblas |= is_openblas;
    return is_openblas && hides_openblas ? NULL : __real_dlopen(name, flags);
}

/* Plans the layers, and counts those that the find-db answered, or gives 0 if anything was timed. */
static int count_hits(int32_t mode) {
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.threads = 1, .find_mode = mode, .log_level = CONVOY_LOG_NONE));
    int hits = 0;
    for (int i = 0; i < LAYERS; i++) {
        convoy_problem layer = small_layer();
        layer.batch += i;
        convoy_plan *plan = new_plan(context, &layer, NULL);
        hits += candidate_of(plan, 0).origin == CONVOY_ORIGIN_USER_DB;
        convoy_plan_destroy(plan);
    }
    const bool timed = counters_of(context).timed > 0;
    convoy_context_destroy(context);
    return timed ? 0 : hits;
}

static bool searches(void *unused) {
    (void)unused;
    return count_hits(CONVOY_FIND_NORMAL) == 0 && tried_openblas;
}

static bool hits_without_trying_openblas(void *unused) {
    (void)unused;
    for (int32_t mode = CONVOY_FIND_FAST; mode <= CONVOY_FIND_DYNAMIC_HYBRID; mode++)
        if (count_hits(mode) != LAYERS) return false;
    return !tried_openblas;
}

static void search_and_come_back(bool hidden_at_first) {
    hides_openblas = hidden_at_first;
    assert_true(succeeds_in_child(searches, NULL));
    /* A winner has to be loaded, so it must be neither of the optional ones. */
    run_sql(sandbox_path("find-db.sqlite"), "UPDATE candidates SET seconds = 1e-9 WHERE solver = 'cpu.gemm'");
    for (int hidden = 0; hidden < 2; hidden++) {
        hides_openblas = hidden;
        assert_true(succeeds_in_child(hits_without_trying_openblas, NULL));
    }
}

static void records_made_without_openblas_or_a_compiler_are_hits(void **state) {
    (void)state;
    setenv("CONVOY_CC", sandbox_path("missing"), 1);
    search_and_come_back(true);
}

static void records_made_with_a_broken_compiler_are_hits(void **state) {
    (void)state;
    setenv("CONVOY_CC", "false", 1);
    search_and_come_back(true);
}

static void records_made_with_all_that_the_machine_has_are_hits(void **state) {
    (void)state;
    search_and_come_back(false);
    setenv("CONVOY_CC", sandbox_path("missing"), 1);
    assert_true(succeeds_in_child(hits_without_trying_openblas, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(records_made_without_openblas_or_a_compiler_are_hits),
        SANDBOXED(records_made_with_a_broken_compiler_are_hits),
        SANDBOXED(records_made_with_all_that_the_machine_has_are_hits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
