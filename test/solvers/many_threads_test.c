/* Plans for more threads than a layer has blocks, which share out panels, chunks and channels too. */
#include "api/handles.h"
#include "base/arithmetic.h"
#include "solvers/cpu/engine/gemm.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

enum { THREADS = 48 };

/* {batch, groups, in, out, height, width, filter, stride, pad} */
static const struct plain layers[] = {{1, 1, 1100, 130, 3, 5, 1, 1, 0}, {1, 1, 200, 70, 4, 3, 3, 1, 2},
                                      {1, 1, 64, 500, 7, 7, 1, 1, 0},   {1, 3, 600, 24, 5, 5, 1, 2, 1},
                                      {1, 1, 2100, 5, 6, 6, 3, 2, 1},   {1, 70, 4, 4, 7, 7, 3, 1, 1},
                                      {1, 1000, 1, 1, 7, 9, 3, 1, 1}};

static struct context many_threads(void) {
    struct context context;
    assert_ok(context_open(&(convoy_context_options){.device = "cpu", .threads = THREADS}, &context));
    return context;
}

static void every_plan_is_right_in_any_type(void **state) {
    (void)state;
    struct context context = many_threads();
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        uint64_t seed = i;
        const convoy_problem plain = plain_layer(layers[i]);
        const convoy_problem kinds[] = {with_whole_epilogue(plain, i % 2 ? CONVOY_RELU : CONVOY_SILU),
                                        in_dtype(plain, CONVOY_BF16), in_random_integers(&seed, plain),
                                        in_pass(plain, CONVOY_BACKWARD_DATA),
                                        in_pass(plain, CONVOY_BACKWARD_FILTER)};
        for (size_t k = 0; k < COUNT_OF(kinds); k++)
            harness_check(&kinds[k],
                          (struct conditions){
                              .seed = i, .constant_filter = i % 2, .in_place = true, .context = &context});
    }
    context_close(&context);
}

/* Paired products are left out, since the rows of one tile decide together whether to pair. */
static void the_bits_are_those_of_one_thread(void **state) {
    (void)state;
    convoy_context *contexts[] = {estimating_context(1), estimating_context(THREADS)};
    for (int c = 0; c < 2; c++) contexts[c]->context.cpu.families &= ~(1U << FAMILY_paired);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        const convoy_problem layer = with_whole_epilogue(plain_layer(layers[i]), CONVOY_SILU);
        const struct shape shape = reference_shape(&layer, reference_result(&layer));
        struct call calls[2];
        for (int c = 0; c < 2; c++) {
            convoy_plan *plan = new_plan(contexts[c], &layer,
                                         &(convoy_plan_options){.size = sizeof(convoy_plan_options),
                                                                .solver = "cpu.gemm",
                                                                .constant_filter = true});
            calls[c] = new_call(plan, &layer);
            assert_run_is_right(plan, &layer, &calls[c]);
            convoy_plan_destroy(plan);
        }
        assert_memory_equal(calls[0].args.out, calls[1].args.out,
                            (size_t)shape_elements(&shape) * sizeof(float));
        for (int c = 0; c < 2; c++) call_destroy(&calls[c]);
    }
    for (int c = 0; c < 2; c++) convoy_context_destroy(contexts[c]);
}

static struct gemm_plan *gemm_plan_of(const struct context *context, struct plain plain, size_t limit) {
    const convoy_problem layer = plain_layer(plain);
    const struct solver *solver = solver_named("cpu.gemm");
    const struct recipe recipe = {.count = 1, .steps = {{solver, solver->configurations}}};
    struct problem problem;
    assert_ok(problem_from_public(&layer, &problem));
    problem.constant_filter = true;
    struct plan *plan = NULL;
    const char *reason = NULL;
    assert_ok(recipe_plan(&recipe, context, &problem, limit, &plan, &reason));
    return (struct gemm_plan *)plan;
}

static void a_small_map_keeps_the_threads_busy(void **state) {
    (void)state;
    struct context context = many_threads();
    const struct plain deep = {1, 1, 2048, 128, 3, 4, 3, 1, 1};
    struct gemm_plan *plan = gemm_plan_of(&context, deep, SIZE_MAX);
    assert_in_range(plan->base.items, THREADS * 3 / 4, THREADS);
    assert_true(gemm_shares_chunks(plan));
    plan_destroy(&plan->base);

    plan = gemm_plan_of(&context, deep, 0);
    assert_false(gemm_shares_chunks(plan));
    plan_destroy(&plan->base);
    context_close(&context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_plan_is_right_in_any_type),
        cmocka_unit_test(the_bits_are_those_of_one_thread),
        cmocka_unit_test(a_small_map_keeps_the_threads_busy),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
