#include "test/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"

/* NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's interface */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void leave_sandbox(void) { (void)sandbox_leave(NULL); }

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    if (setenv("CMOCKA_TEST_ABORT", "1", 1) || sandbox_enter(NULL) || atexit(leave_sandbox)) abort();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(&(struct input){data, size});
    return 0;
}
/* NOLINTEND(readability-identifier-naming, readability-non-const-parameter) */

uint64_t take_bytes(struct input *input, int count) {
    uint64_t bytes = 0;
    for (int i = 0; i < count && input->size > 0; i++, input->size--)
        bytes |= (uint64_t)*input->data++ << 8 * i;
    return bytes;
}

int take_choice(struct input *input, int count) { return (int)take_bytes(input, 1) % count; }

int64_t take_number(struct input *input, int64_t least) {
    const int64_t kind = (int64_t)take_bytes(input, 1);
    if (kind < 128) return least + kind % 4;
    if (kind < 208) return least + kind - 128;
    if (kind >= 252) return (int64_t)take_bytes(input, 8);
    const uint64_t near_power = (UINT64_C(1) << take_choice(input, 64)) + (uint64_t)(kind % 3) - 1;
    return (int64_t)(kind < 244 ? near_power : 0 - near_power);
}

const char *take_file(struct input *input) {
    const char *path = sandbox_path("input");
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(input->data, 1, input->size, file), input->size);
    assert_int_equal(fclose(file), 0);
    input->size = 0;
    return path;
}

static void run_in_turn(void *data, int32_t count, convoy_task task, void *task_data) {
    (void)data;
    for (int32_t i = 0; i < count; i++) task(task_data, i);
}

convoy_context *fuzz_context(int isa) {
    static const char *const caps[FUZZ_ISAS] = {"avx512", "avx2", "portable"};
    static convoy_context *contexts[FUZZ_ISAS];
    if (contexts[isa]) return contexts[isa];
    convoy_context *context = contexts[isa] =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .max_isa = caps[isa], .user_db = sandbox_path(caps[isa]),
                                    .threads = 3, .parallel_for = run_in_turn, .find_mode = CONVOY_FIND_FAST,
                                    .skip_slow_narrow_solvers = CONVOY_ON, .log_level = CONVOY_LOG_NONE));
    cache_destroy(context->finder.cache);
    context->finder.cache = cache_create(0);
    assert_non_null(context->finder.cache);
    return context;
}
