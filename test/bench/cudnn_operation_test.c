/* The real cuDNN, which needs no device for this, accepts the way in which layers are put to it. */
#include <glob.h>

#include "bench/cudnn/operation.h"
#include "frontend/describe.h"
#include "frontend/workload.h"
#include "test/support/fixtures.h"

static struct cudnn_functions cudnn;

static void need_cudnn(void) {
    if (cudnn_load(&cudnn) == CONVOY_OK) return;
    print_message("%s\n", error_text());
    skip();
}

static int verdict_on(const struct task *task) {
    struct batch batch = {.cudnn = &cudnn};
    operation_create(&batch, task);
    batch_destroy(&batch);
    return batch.error;
}

static void assert_accepts(const char *file, enum convoy_dtype dtype, enum convoy_layout layout) {
    struct workload workload = {
        .overrides = {.has_layout = true, .layout = layout, .dtype = dtype, .passes = ALL_PASSES}};
    assert_ok(workload_read_file(&workload, file));
    assert_true(workload.count > 0);
    for (size_t i = 0; i < workload.count; i++) {
        convoy_problem layer = workload.entries[i].layer;
        layer.has_bias = 0;
        const struct task task = {layer, .problem = canonical(&layer)};
        assert_true(operation_is_possible(&task));
        const int error = verdict_on(&task);
        if (error) fail_msg("%s: %s", describe_layer(&layer, false).text, cudnn.error_name(error));
    }
    workload_destroy(&workload);
}

static void every_layer_is_accepted(void **state) {
    (void)state;
    need_cudnn();
    glob_t files;
    assert_int_equal(glob(SOURCE_FOLDER "/workloads/*.txt", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_accepts(files.gl_pathv[i], CONVOY_F16, CONVOY_CHANNELS_LAST);
    globfree(&files);
    assert_accepts(SOURCE_FOLDER "/test/bench/layers.txt", CONVOY_F32, CONVOY_CHANNELS_FIRST);
    assert_accepts(SOURCE_FOLDER "/test/bench/layers.txt", CONVOY_F64, CONVOY_CHANNELS_LAST);
    assert_accepts(SOURCE_FOLDER "/test/bench/layers.txt", CONVOY_BF16, CONVOY_CHANNELS_LAST);
}

static void a_wrong_description_would_be_refused(void **state) {
    (void)state;
    need_cudnn();
    const convoy_problem layer = small_layer();
    struct task task = {layer, .problem = canonical(&layer)};
    assert_int_equal(verdict_on(&task), 0);
    task.problem.axes[WIDTH].stride = 0;
    assert_int_not_equal(verdict_on(&task), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_layer_is_accepted),
        SANDBOXED(a_wrong_description_would_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
