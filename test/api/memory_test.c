/* Allocation, which the linker routes through this file: a run makes none, and any other may fail. */
#include <errno.h>
#include <stdio.h>

#include "test/support/fixtures.h"

static long allocations, failing_allocation;

static bool may_allocate(void) { return ++allocations != failing_allocation; }

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size) { return may_allocate() ? __real_calloc(count, size) : NULL; }

void *__real_reallocarray(void *items, size_t count, size_t size);
void *__wrap_reallocarray(void *items, size_t count, size_t size);
void *__wrap_reallocarray(void *items, size_t count, size_t size) {
    return may_allocate() ? __real_reallocarray(items, count, size) : NULL;
}

int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    return may_allocate() ? __real_posix_memalign(memory, alignment, size) : ENOMEM;
}

static void a_run_allocates_nothing(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.threads = 1));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    struct call call = call_create(plan, &layer);
    assert_true(allocations > 0);
    allocations = 0;
    assert_ok(convoy_plan_run(plan, &call.args));
    assert_int_equal(allocations, 0);
    call_destroy(&call);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

/* Fails the first allocation, then the second, and so on until one is left that never happens. The sanitizers
 * see whatever leaks. */
static void fail_each_allocation(const convoy_problem *layer, bool keep_records) {
    bool one_failed = true;
    for (long turn = 1; one_failed; turn++) {
        if (!keep_records) (void)remove(sandbox_path("find-db.sqlite"));
        convoy_context *context = NULL;
        convoy_plan *plan = NULL;
        allocations = 0;
        failing_allocation = turn;
        convoy_status status =
            convoy_context_create(CONTEXT_OPTIONS(.threads = 1, .log_level = CONVOY_LOG_NONE), &context);
        if (status == CONVOY_OK)
            status = convoy_plan_create(context, layer, PLAN_OPTIONS(.constant_filter = 1), &plan);
        failing_allocation = 0;
        one_failed = allocations >= turn;

        if (status == CONVOY_OK)
            assert_plan_computes(plan, layer);
        else
            assert_error(status, CONVOY_OUT_OF_MEMORY, "could not allocate");
        assert_true(one_failed || status == CONVOY_OK);
        convoy_plan_destroy(plan);
        convoy_context_destroy(context);
    }
}

static void any_allocation_may_fail_in_a_search_or_a_hit(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    fail_each_allocation(&layer, false);
    fail_each_allocation(&layer, true);
    layer.transposed = 1;
    layer.stride[1] = 2;
    fail_each_allocation(&layer, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_run_allocates_nothing),
        SANDBOXED(any_allocation_may_fail_in_a_search_or_a_hit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
