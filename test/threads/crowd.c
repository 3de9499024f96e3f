#include "test/threads/crowd.h"

#include <pthread.h>
#include <stdlib.h>

#include "api/handles.h"

struct member {
    void (*work)(void *data, int index);
    void *data;
    int index;
    pthread_barrier_t *start;
    pthread_t thread;
};

static void *wait_and_work(void *data) {
    const struct member *member = data;
    (void)pthread_barrier_wait(member->start);
    member->work(member->data, member->index);
    return NULL;
}

void crowd_run(void (*member)(void *data, int index), void *data) {
    assert_int_equal(setenv("CMOCKA_TEST_ABORT", "1", 1), 0); /* cmocka cannot jump to another thread */
    pthread_barrier_t start;
    struct member members[CROWD];
    assert_int_equal(pthread_barrier_init(&start, NULL, CROWD), 0);
    for (int i = 0; i < CROWD; i++) {
        members[i] = (struct member){member, data, i, .start = &start};
        assert_int_equal(pthread_create(&members[i].thread, NULL, wait_and_work, &members[i]), 0);
    }
    for (int i = 0; i < CROWD; i++) assert_int_equal(pthread_join(members[i].thread, NULL), 0);
    assert_int_equal(pthread_barrier_destroy(&start), 0);
}

convoy_problem crowd_layer(int number) {
    convoy_problem layer = aligned_layer();
    layer.pass = number % 3;
    layer.x_layout = layer.y_layout = number % 2 ? CONVOY_CHANNELS_FIRST : CONVOY_CHANNELS_LAST;
    layer.batch += number / 6;
    return layer;
}

void run_plan_on(const convoy_context *context, const convoy_plan *plan, convoy_problem layer, void *stream) {
    struct scene scene;
    scene_open(&scene, context, layer, stream);
    scene_equip(&scene, plan);
    assert_ok(convoy_plan_run(plan, &scene.args));
    assert_true(scene_is_right(&scene));
    scene_close(&scene);
}

void convolve_on(convoy_context *context, convoy_problem layer, void *stream) {
    struct scene scene;
    scene_open(&scene, context, layer, stream);
    assert_ok(convoy_convolve(context, &layer, NULL, &scene.args));
    assert_true(scene_is_right(&scene));
    scene_close(&scene);
}

void compute(convoy_context *context, convoy_problem layer, void *stream, int turn) {
    if (turn % 2) {
        convolve_on(context, layer, stream);
        return;
    }
    convoy_plan *plan = new_plan(context, &layer, PLAN_OPTIONS(.stream = stream));
    assert_string_equal(candidate_of(plan, 0).solver, convoy_plan_solver(plan));
    run_plan_on(context, plan, layer, stream);
    convoy_plan_destroy(plan);
}

void shrink_plan_cache(convoy_context *context) {
    enum { BYTES = 32 << 10 };
    cache_destroy(context->finder.cache);
    context->finder.cache = cache_create(BYTES);
    assert_non_null(context->finder.cache);
}
