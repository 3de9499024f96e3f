/* No solver allocates in a run. The linker routes the library's allocations through this file. */
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static long allocations;

#define COUNTED(type, name, parameters, arguments) \
    type __real_##name parameters; \
    type __wrap_##name parameters; \
    type __wrap_##name parameters { return allocations++, __real_##name arguments; }

COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, realloc, (void *memory, size_t size), (memory, size))
COUNTED(void *, reallocarray, (void *memory, size_t count, size_t size), (memory, count, size))
COUNTED(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(int, posix_memalign, (void **memory, size_t alignment, size_t size), (memory, alignment, size))

static void expect_no_allocation(const convoy_plan *plan, const convoy_problem *layer) {
    allocations = 0;
    struct call call = call_create(plan, layer);
    assert_true(allocations > 0);
    allocations = 0;
    assert_ok(convoy_plan_run(plan, &call.args));
    if (allocations > 0) fail_msg("%s allocated %ld times", convoy_plan_solver(plan), allocations);
    call_destroy(&call);
}

static void no_solver_allocates_in_any_pass(void **state) {
    (void)state;
    convoy_context *context = estimating_context(1);
    for (int i = 0; i < 3 * TYPICAL_LAYERS; i++) {
        const convoy_problem layer = in_pass(typical_layer(i / 3), (enum convoy_pass)(i % 3));
        each_solver_plan(context, &layer, false, expect_no_allocation);
        each_solver_plan(context, &layer, true, expect_no_allocation);
    }
    convoy_context_destroy(context);
}

static void nor_does_one_that_is_slow_to_build(void **state) {
    (void)state;
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 1, .find_mode = CONVOY_FIND_NORMAL));
    const convoy_problem layer = small_layer();
    each_solver_plan(context, &layer, false, expect_no_allocation);
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(no_solver_allocates_in_any_pass),
        SANDBOXED(nor_does_one_that_is_slow_to_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
