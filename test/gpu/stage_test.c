/* A trial on a GPU, of which the host has only the patterns. */
#include <stdlib.h>

#include "test/gpu/scene.h"

/* Puts the inputs through the CPU's check too, which shows that they are what the patterns say. */
static void assert_repeats_the_patterns(convoy_problem layer) {
    convoy_context *context = new_context(NULL);
    struct scene scene;
    scene_open(&scene, context, layer, NULL);
    struct trial whole;
    assert_ok(trial_create(&scene.problem, &whole));
    for (int i = 0; i < TRIAL_BUFFERS; i++)
        gpu_download(&scene.stage.stream, whole.allocations[i], scene.stage.placed.allocations[i],
                     whole.sizes[i]);
    assert_ok(gpu_wait(&scene.stage.stream));

    struct reference reference;
    reference_compute(&scene.problem, &whole.operands, &reference);
    const struct samples *expected[] = {&reference.out, &reference.bias_gradient};
    const struct samples *found[] = {&scene.stage.reference.out, &scene.stage.reference.bias_gradient};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(found[i]->count, expected[i]->count);
        assert_memory_equal(found[i]->items, expected[i]->items,
                            (size_t)found[i]->count * sizeof(struct sample));
    }
    trial_destroy(&whole);
    scene_close(&scene);
    convoy_context_destroy(context);
}

static void the_device_holds_what_the_sums_were_made_from(void **state) {
    (void)state;
    convoy_problem layer = aligned_layer();
    layer.batch = 151;
    layer.dtype = CONVOY_F16;
    layer.pass = CONVOY_BACKWARD_FILTER;
    assert_repeats_the_patterns(layer);

    layer = aligned_layer();
    layer.batch = 40;
    layer.has_residual = layer.has_scale = 1;
    layer.x_layout = CONVOY_STRIDED;
    const int64_t strides[] = {-600, 1, 80, -8};
    for (int i = 0; i < 4; i++) layer.x_strides[i] = strides[i];
    assert_repeats_the_patterns(layer);
}

static void little_crosses_the_bus_whatever_the_size(void **state) {
    (void)state;
    need_stand_in();
    convoy_problem layer = aligned_layer();
    layer.batch = 2000;
    convoy_context *context = new_context(NULL);
    const struct stand_in_counters before = rig.stand_in->counters();
    struct scene scene;
    scene_open(&scene, context, layer, NULL);
    assert_false(scene_is_right(&scene));
    const struct stand_in_counters after = rig.stand_in->counters();
    assert_true(after.uploaded - before.uploaded + after.downloaded - before.downloaded < 64 << 10);
    scene_close(&scene);
    convoy_context_destroy(context);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(the_device_holds_what_the_sums_were_made_from),
        ON_GPU(little_crosses_the_bus_whatever_the_size),
    };
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
