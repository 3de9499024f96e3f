/* Every offered family, and two examples, in every solver that takes it. */
#include <string.h>

#include "solvers/cpu/engine/gemm.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

static const char *const takers[] = {"cpu.gemm", "cpu.gemm_gradient", "cpu.winograd", "cpu.winograd_gradient",
                                     "cpu.word_gemm"};

static int plans[FAMILY_END][COUNT_OF(takers)];

static const struct step *leaf_of(const struct recipe *recipe) { return &recipe->steps[recipe->count - 1]; }

static bool names_an_offered_family(const struct recipe *recipe) {
    return leaf_of(recipe)->configuration->parameters[FAMILY_PARAMETER] >= FIRST_OFFERED_FAMILY;
}

static void count_plan(const convoy_problem *layer, const struct recipe *recipe) {
    (void)layer;
    const struct step *leaf = leaf_of(recipe);
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        plans[leaf->configuration->parameters[FAMILY_PARAMETER]][i] +=
            strcmp(leaf->solver->name, takers[i]) == 0;
}

static void check(const convoy_problem *layer, uint64_t *seed) {
    struct conditions conditions = random_conditions(seed, layer);
    conditions.wants = names_an_offered_family;
    conditions.passed = count_plan;
    conditions.may_find_no_plan = true;
    harness_check(layer, conditions);
}

/* Their channels fill no group, one, and several; or make a sum of several chunks. */
static void offered_families_are_right_wherever_they_are_taken(void **state) {
    (void)state;
    static const enum convoy_dtype types[] = {CONVOY_F32, CONVOY_BF16, CONVOY_I8, CONVOY_U8};
    static const struct plain sizes[] = {{2, 1, 48, 21, 9, 10, 3, 1, 1},
                                         {1, 2, 192, 9, 6, 7, 3, 1, 1},
                                         {3, 3, 50, 7, 8, 5, 3, 2, 2},
                                         {1, 1, 2100, 70, 3, 4, 1, 1, 0},
                                         {2, 1, 20, 37, 21, 19, 1, 1, 0}};
    uint64_t seed = 1;
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        for (size_t t = 0; t < COUNT_OF(types); t++)
            for (size_t i = 0; i < COUNT_OF(sizes) && (pass == CONVOY_FORWARD || !dtype_is_byte(types[t]));
                 i++) {
                const convoy_problem layer =
                    in_pass(in_dtype(in_layout(plain_layer(sizes[i]), CONVOY_CHANNELS_LAST), types[t]), pass);
                check(&layer, &seed);
            }
        for (int i = 0; i < 40; i++) {
            const convoy_problem layer = random_layer(&seed, pass);
            check(&layer, &seed);
        }
    }
    for (int i = 0; i < 40; i++) {
        convoy_problem layer = random_layer(&seed, CONVOY_FORWARD);
        layer = in_random_integers(&seed, layer);
        check(&layer, &seed);
    }

    struct context context = harness_context();
    for (int family = FIRST_OFFERED_FAMILY; family < FAMILY_END; family++) {
        const struct gemm_family *row = cpu_family(&context.cpu, family);
        if (!row) continue;
        const convoy_problem whole_groups =
            in_dtype(plain_layer((struct plain){1, 1, 4 * row->group, 9, 6, 7, 3, 1, 1}),
                     row->sum_type == CONVOY_I32 ? CONVOY_I8 : row->x_type);
        check(&whole_groups, &seed);
        if (plans[family][0] + plans[family][COUNT_OF(takers) - 1] == 0)
            fail_msg("neither cpu.gemm nor cpu.word_gemm took family %d", family);
    }
    context_close(&context);
    for (size_t i = 0; i < COUNT_OF(takers) - 1; i++) assert_true(plans[FAMILY_example][i] > 0);
    assert_true(plans[FAMILY_example_bytes][COUNT_OF(takers) - 1] > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(offered_families_are_right_wherever_they_are_taken)};
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
