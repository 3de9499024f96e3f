/* The plan cache, and threads and forks around a search. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "api/handles.h"
#include "test/find/script.h"

enum { THREADS = 6 };

/* Plans small_layer() at some batch, and returns whether the cache had the plan. */
static bool is_cached(convoy_context *context, int64_t batch, const convoy_plan_options *options) {
    convoy_problem layer = small_layer();
    layer.batch = batch;
    const uint64_t hits = counters_of(context).plan_cache_hits;
    convoy_plan_destroy(new_plan(context, &layer, options));
    return counters_of(context).plan_cache_hits > hits;
}

static void the_key_is_the_problem_and_the_values_in_force(void **state) {
    (void)state;
    convoy_context *context = new_context(NULL);
    const convoy_plan_options *others[] = {NULL,
                                           IN_MODE(FAST),
                                           PLAN_OPTIONS(.has_workspace_limit = 1),
                                           PLAN_OPTIONS(.constant_filter = 1),
                                           PLAN_OPTIONS(.deterministic = CONVOY_ON),
                                           PLAN_OPTIONS(.allow_winograd = CONVOY_OFF),
                                           PLAN_OPTIONS(.allow_tf32 = CONVOY_ON),
                                           PLAN_OPTIONS(.solver = "beta")};
    for (size_t i = 0; i < sizeof others / sizeof(convoy_plan_options *); i++) {
        assert_false(is_cached(context, 2, others[i]));
        assert_true(is_cached(context, 2, others[i]));
    }
    assert_true(is_cached(context, 2,
                          PLAN_OPTIONS(.find_mode = CONVOY_FIND_FAST_HYBRID, .allow_winograd = CONVOY_ON)));
    assert_false(is_cached(context, 3, NULL));
    convoy_context_destroy(context);
}

static void the_least_recently_used_goes_and_its_plans_live_on(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_FAST));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    const size_t entry_bytes = choice_bytes(plan->choice) + sizeof(struct query);
    convoy_plan_destroy(plan);
    cache_destroy(context->finder.cache);
    context->finder.cache = cache_create(entry_bytes * 5 / 2);

    assert_false(is_cached(context, 1, NULL));
    plan = new_plan(context, &layer, NULL);
    assert_true(is_cached(context, 1, NULL));
    assert_false(is_cached(context, 3, NULL));
    assert_true(is_cached(context, 1, NULL));
    assert_true(is_cached(context, 3, NULL));
    assert_false(is_cached(context, layer.batch, NULL));

    /* These differ only in what the hash leaves out, so they are evicted from one bucket. */
    const char *const pins[] = {"alpha", "beta", "gamma", "built", "cpu.naive", "alpha"};
    for (size_t i = 0; i < sizeof pins / sizeof *pins; i++) {
        assert_false(is_cached(context, 1, PLAN_OPTIONS(.solver = pins[i])));
        assert_true(is_cached(context, 1, PLAN_OPTIONS(.solver = pins[i])));
    }

    convoy_context_destroy(context);
    assert_plan_computes(plan, &layer);
    convoy_plan_destroy(plan);
}

struct planning {
    pthread_t thread;
    convoy_context *context;
    convoy_problem layer;
    convoy_status status;
};

static void *plan_on_thread(void *data) {
    struct planning *planning = data;
    convoy_plan *plan = NULL;
    planning->status = convoy_plan_create(planning->context, &planning->layer, NULL, &plan);
    convoy_plan_destroy(plan);
    return NULL;
}

/* Variants differ in channels. At another batch, a late thread would borrow a neighbour's record. */
static void start_planning(struct planning *planning, convoy_context *context, int variant) {
    *planning = (struct planning){.context = context, .layer = small_layer()};
    planning->layer.out_channels += variant;
    assert_int_equal(pthread_create(&planning->thread, NULL, plan_on_thread, planning), 0);
}

static void finish_planning(struct planning *planning) {
    assert_int_equal(pthread_join(planning->thread, NULL), 0);
    assert_int_equal(planning->status, CONVOY_OK);
}

static atomic_int running, overlaps;

static void note_overlap(void) {
    overlaps += running++ > 0;
    sched_yield();
    running--;
}

static void threads_share_a_search_and_take_turns_at_others(void **state) {
    (void)state;
    parts[ALPHA].on_run = parts[BETA].on_run = note_overlap;
    convoy_context *context = new_context(NULL);
    struct planning plannings[THREADS];
    for (int i = 0; i < THREADS; i++) start_planning(&plannings[i], context, i % 3);
    for (int i = 0; i < THREADS; i++) finish_planning(&plannings[i]);
    assert_int_equal(counters_of(context).searches, 3);
    assert_int_equal(counters_of(context).plan_cache_hits, THREADS - 3);
    assert_int_equal(overlaps, 0);
    convoy_context_destroy(context);
}

static sem_t search_began, search_may_go_on;

static void pause_once(void) {
    parts[ALPHA].on_run = NULL;
    sem_post(&search_began);
    sem_wait(&search_may_go_on);
}

static bool searches_by_itself(void *context) {
    return !is_cached(context, 2, NULL) && counters_of(context).searches == 1;
}

static void a_search_blocks_neither_an_estimate_nor_a_forked_child(void **state) {
    (void)state;
    sem_init(&search_began, 0, 0);
    sem_init(&search_may_go_on, 0, 0);
    parts[ALPHA].on_run = pause_once;
    convoy_context *context = new_context(NULL);
    struct planning planning;
    start_planning(&planning, context, 0);
    sem_wait(&search_began);

    assert_false(is_cached(context, 3, IN_MODE(FAST)));
    assert_true(succeeds_in_child(searches_by_itself, context));

    sem_post(&search_may_go_on);
    finish_planning(&planning);
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(the_key_is_the_problem_and_the_values_in_force),
        SCRIPTED(the_least_recently_used_goes_and_its_plans_live_on),
        SCRIPTED(threads_share_a_search_and_take_turns_at_others),
        SCRIPTED(a_search_blocks_neither_an_estimate_nor_a_forked_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
