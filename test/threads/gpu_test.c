/* Many threads plan and run on the stand-in GPUs at once. Few solvers take part, since the emulator must
 * build each kernel. */
#include <convoy_group.h>
#include <stdlib.h>
#include <string.h>

#include "test/threads/crowd.h"

enum { LAYERS = 4, DEVICES = 3, BUFFERS = TENSORS + 1 };

static void compute_on_own_stream(void *context, int index) {
    struct gpu_stream device = open_stream(context);
    void *stream = new_stream();
    for (int i = 0; i < LAYERS; i++) compute(context, crowd_layer((index / 2 + i) % LAYERS), stream, index);
    assert_int_equal(rig.extra.destroy_stream(stream), 0);
    assert_ok(gpu_stream_close(&device));
}

static void use_own_context(void *data, int index) {
    (void)data;
    const struct device device = device_named(rig.backend, index % 2);
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = device.name));
    compute_on_own_stream(context, index);
    convoy_context_destroy(context);
}

static void contexts_share_devices_and_kernels(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.naive", 1);
    crowd_run(use_own_context, NULL);
}

static void threads_search_and_evict_in_one_context(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.naive,gpu.cublas", 1);
    convoy_context *context = new_context(NULL);
    shrink_plan_cache(context);
    crowd_run(compute_on_own_stream, context);
    assert_true(counters_of(context).searches > 0);
    convoy_context_destroy(context);
}

/* ---- Groups ---- */

static convoy_buffer *buffer_of(convoy_group *group, const struct problem *problem, const struct trial *trial,
                                int index) {
    convoy_buffer *buffer = NULL;
    void *memory = NULL;
    assert_ok(convoy_buffer_create(group, "tensor", trial->sizes[index], &buffer));
    if (trial_is_result(problem, index)) return buffer;
    assert_ok(convoy_buffer_write(buffer, CONVOY_HOST, 0, trial->sizes[index], &memory));
    memcpy(memory, trial->allocations[index], trial->sizes[index]);
    assert_ok(convoy_buffer_commit(buffer, memory, CONVOY_LATEST));
    return buffer;
}

/* Half of the groups leave the CPU out, so that NCCL sums their gradients. */
static void sum_gradient_in_own_group(void *contexts, int index) {
    convoy_problem layer = crowd_layer(CONVOY_BACKWARD_FILTER);
    layer.batch = DEVICES;
    const struct problem problem = canonical(&layer);
    struct trial trial;
    convoy_group *group = NULL;
    convoy_group_plan *plan = NULL;
    convoy_buffer *buffers[BUFFERS];
    assert_ok(trial_create(&problem, &trial));
    assert_ok(convoy_group_create(contexts, DEVICES - index % 2, NULL, &group));
    assert_ok(convoy_group_plan_create(group, &layer, NULL, &plan));
    for (int i = 0; i < BUFFERS; i++) buffers[i] = buffer_of(group, &problem, &trial, i);

    const convoy_group_args args = {.size = sizeof args,
                                    .x = buffers[TENSOR_X],
                                    .dy = buffers[TENSOR_Y],
                                    .out = buffers[TENSOR_W],
                                    .bias_gradient = buffers[TENSORS]};
    assert_ok(convoy_group_plan_run(plan, &args));
    for (int i = 0; i < BUFFERS; i++) {
        const void *memory = NULL;
        assert_ok(convoy_buffer_read(buffers[i], CONVOY_HOST, 0, trial.sizes[i], CONVOY_LATEST, &memory));
        memcpy(trial.allocations[i], memory, trial.sizes[i]);
        convoy_buffer_destroy(buffers[i]);
    }
    assert_true(check_result(&problem, &trial.operands).passed);
    convoy_group_plan_destroy(plan);
    convoy_group_destroy(group);
    trial_destroy(&trial);
}

static void groups_share_contexts(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "cpu.naive,gpu.naive", 1);
    const char *const devices[DEVICES] = {device_text(0), device_text(1), "cpu"};
    convoy_context *contexts[DEVICES];
    for (int i = 0; i < DEVICES; i++) contexts[i] = new_context(CONTEXT_OPTIONS(.device = devices[i]));
    crowd_run(sum_gradient_in_own_group, contexts);
    for (int i = 0; i < DEVICES; i++) convoy_context_destroy(contexts[i]);
}

int main(int count, char **arguments) {
    if (!rig_open(count, arguments)) return 1;
    if (count > 2) cmocka_set_test_filter(arguments[2]);
    const struct CMUnitTest tests[] = {
        ON_GPU(contexts_share_devices_and_kernels),
        ON_GPU(threads_search_and_evict_in_one_context),
        ON_GPU(groups_share_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
