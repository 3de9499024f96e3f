/* Many threads plan and run on the CPU at once, each with a team of its own. */
#include <stdio.h>
#include <stdlib.h>

#include "api/handles.h"
#include "context/compiler.h"
#include "test/graph/sketch.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"
#include "test/threads/crowd.h"

enum { LAYERS = 12, TEAM = 3 };

static void compute_all_in_order(void *context, int index) {
    for (int i = 0; i < LAYERS; i++) compute(context, crowd_layer(i), NULL, index + i);
}

static void compute_all_from_own_start(void *context, int index) {
    for (int i = 0; i < 2 * LAYERS; i++) {
        compute(context, crowd_layer((index + i) % LAYERS), NULL, index);
        assert_true(counters_of(context).searches + counters_of(context).db_hits > 0);
    }
}

static void use_own_contexts(void *data, int index) {
    (void)data;
    for (int round = 0; round < 2; round++) {
        convoy_context *context = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = TEAM));
        for (int i = 0; i < LAYERS / 2; i++) compute(context, crowd_layer((index + i) % LAYERS), NULL, i);
        if (round > 0) assert_true(counters_of(context).db_hits > 0);
        convoy_context_destroy(context);
    }
}

/* It comes first, so that the threads also meet in all that the library does once in a process. */
static void contexts_share_a_find_db(void **state) {
    (void)state;
    crowd_run(use_own_contexts, NULL);
    assert_int_equal(
        run_sql(sandbox_path("find-db.sqlite"), "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
        1);
}

static void each_problem_is_searched_once(void **state) {
    (void)state;
    setenv("CONVOY_LOG_COMMANDS", sandbox_path("commands"), 1);
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = TEAM, .find_mode = CONVOY_FIND_NORMAL,
                                    .skip_slow_narrow_solvers = CONVOY_ON));
    crowd_run(compute_all_in_order, context);
    assert_int_equal(counters_of(context).searches, LAYERS);
    assert_int_equal(counters_of(context).plan_cache_hits, (CROWD - 1) * LAYERS);
    convoy_context_destroy(context);
}

static void plans_are_evicted_while_they_run(void **state) {
    (void)state;
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = TEAM));
    shrink_plan_cache(context);
    crowd_run(compute_all_from_own_start, context);
    assert_true(counters_of(context).db_hits > LAYERS);
    convoy_context_destroy(context);
}

/* ---- One plan on all threads ---- */

struct shared_plan {
    const convoy_plan *plan;
    const convoy_problem *layer;
};

static void run_shared_plan(void *data, int index) {
    (void)index;
    const struct shared_plan *shared = data;
    assert_plan_computes(shared->plan, shared->layer);
}

static void run_on_all_threads(const convoy_plan *plan, const convoy_problem *layer) {
    crowd_run(run_shared_plan, &(struct shared_plan){plan, layer});
}

static void every_solvers_plan_may_be_shared(void **state) {
    (void)state;
    convoy_context *context = estimating_context(TEAM);
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            const convoy_problem layer = in_pass(typical_layer(i), pass);
            each_solver_plan(context, &layer, i % 2, run_on_all_threads);
        }
        const convoy_problem integers = in_integer_mix(typical_layer(i), 1);
        each_solver_plan(context, &integers, i % 2, run_on_all_threads);
    }
    convoy_context_destroy(context);
}

static void run_and_destroy(void *data, int index) {
    convoy_plan **plans = data;
    const convoy_problem layer = crowd_layer(index % 2);
    assert_plan_computes(plans[index], &layer);
    convoy_plan_destroy(plans[index]);
}

static void any_thread_may_free_the_context(void **state) {
    (void)state;
    convoy_context *context = estimating_context(TEAM);
    convoy_plan *plans[CROWD];
    for (int i = 0; i < CROWD; i++) {
        const convoy_problem layer = crowd_layer(i % 2);
        plans[i] = new_plan(context, &layer, NULL);
    }
    convoy_context_destroy(context);
    crowd_run(run_and_destroy, plans);
}

/* ---- Compiling, and failing ---- */

static void compile_and_run(void *data, int index) {
    convoy_context **contexts = data;
    const convoy_problem layer = crowd_layer(index / 4 * 6);
    convoy_plan *plan = new_plan(contexts[index % 2], &layer,
                                 PLAN_OPTIONS(.solver = "cpu.compiled", .constant_filter = index / 2 % 2));
    assert_plan_computes(plan, &layer);
    convoy_plan_destroy(plan);
}

static void contexts_share_a_kernel_cache(void **state) {
    (void)state;
    const convoy_context_options *options = CONTEXT_OPTIONS(.device = "cpu", .find_mode = CONVOY_FIND_FAST);
    convoy_context *contexts[] = {new_context(options), new_context(options)};
    const bool has_compiler = compiler_path(&contexts[0]->context) != NULL;
    if (has_compiler) crowd_run(compile_and_run, contexts);
    convoy_context_destroy(contexts[0]);
    convoy_context_destroy(contexts[1]);
    if (has_compiler) return;
    print_message("skipped: there is no C compiler\n");
    skip();
}

/* The default db is damaged, so the threads also race to set it aside and to warn. */
static void fail_and_succeed(void *context, int index) {
    convoy_problem wrong = crowd_layer(0);
    wrong.batch = -1 - index;
    char words[32];
    (void)snprintf(words, sizeof words, "batch is %d,", -1 - index);
    for (int i = 0; i < LAYERS / 2; i++) {
        convoy_plan *plan = NULL;
        assert_error(convoy_plan_create(context, &wrong, NULL, &plan), CONVOY_INVALID, words);
        compute(context, crowd_layer((index + i) % LAYERS), NULL, i);
    }
}

static void count_warnings(void *count, int32_t level, const char *message) {
    (void)message;
    atomic_fetch_add_explicit((atomic_int *)count, level == CONVOY_LOG_WARNING, memory_order_relaxed);
}

static void errors_stay_with_their_threads_and_a_warning_comes_once(void **state) {
    (void)state;
    FILE *file = fopen(sandbox_path("find-db.sqlite"), "we");
    assert_true(file && fprintf(file, "%4096s", "no database") > 0 && fclose(file) == 0);
    atomic_int warnings = 0;
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = TEAM, .log = count_warnings,
                                    .log_data = &warnings, .log_level = CONVOY_LOG_DEBUG));
    crowd_run(fail_and_succeed, context);
    assert_int_equal(warnings, 1);
    convoy_context_destroy(context);
}

/* ---- One graph on all threads ---- */

struct shared_graph {
    const convoy_context *context;
    const struct sketch *sketch;
    convoy_graph *graph;
    const convoy_graph_plan *plan;
};

static void plan_and_run_graph(void *data, int index) {
    (void)index;
    const struct shared_graph *shared = data;
    convoy_graph_plan *own = sketch_plan(shared->sketch, shared->graph, NULL);
    assert_true(sketch_run(shared->sketch, shared->context, own, convoy_graph_plan_run));
    if (shared->plan)
        assert_true(sketch_run(shared->sketch, shared->context, shared->plan, convoy_graph_plan_run));
    convoy_graph_plan_destroy(own);
}

static void a_graph_and_its_plans_may_be_shared(void **state) {
    (void)state;
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = TEAM));
    context->context.cpu.l2_bytes = 8 << 10; /* so that its steps form chains */
    struct sketch *sketch = sketch_create(1);
    const int32_t x = sketch_input(sketch, CONVOY_F32, SHAPE(2, 4, 24, 24), DATA_NOISE, CONVOY_CHANNELS_LAST);
    const int32_t wide = sketch_layer(sketch, sketch_layer(sketch, x, 32, 1, 1, 1), 32, 3, 1, 32);
    sketch_output(sketch, ADD(sketch, NODE(GROUP_NORM), wide), CONVOY_CHANNELS_FIRST);
    struct shared_graph shared = {context, sketch, .graph = sketch_build(sketch, context)};
    crowd_run(plan_and_run_graph, &shared);
    convoy_graph_plan *plan = sketch_plan(sketch, shared.graph, NULL);
    shared.plan = plan;
    crowd_run(plan_and_run_graph, &shared);
    convoy_graph_plan_destroy(plan);
    convoy_graph_destroy(shared.graph);
    sketch_destroy(sketch);
    convoy_context_destroy(context);
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        SANDBOXED(contexts_share_a_find_db),
        SANDBOXED(each_problem_is_searched_once),
        SANDBOXED(plans_are_evicted_while_they_run),
        SANDBOXED(every_solvers_plan_may_be_shared),
        SANDBOXED(a_graph_and_its_plans_may_be_shared),
        SANDBOXED(any_thread_may_free_the_context),
        SANDBOXED(contexts_share_a_kernel_cache),
        SANDBOXED(errors_stay_with_their_threads_and_a_warning_comes_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
