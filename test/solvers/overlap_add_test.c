/* The overlap-add on layers that are large enough for several boxes and pieces. */
#include "base/arithmetic.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static bool overlaps_gemm(const struct recipe *recipe) {
    return strcmp(recipe->steps[0].solver->name, "overlap_add") == 0 &&
           strcmp(recipe->steps[recipe->count - 1].solver->name, "cpu.gemm") == 0;
}

static convoy_problem transposed(convoy_problem layer) {
    layer.transposed = true;
    return layer;
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static convoy_problem layer_at(int index) {
    switch (index) {
    case 0: return transposed(line_layer((struct plain){1, 1, 18, 1, 1, 150, 64, 16, 0})); /* inverse STFT */
    case 1: return transposed(line_layer((struct plain){2, 1, 6, 37, 1, 21, 16, 8, 4}));   /* an upsampler */
    case 2: return transposed(volume_layer((struct plain){1, 1, 5, 2, 2, 3, 9, 9, 0}, 2)); /* patches */
    case 3: return transposed(plain_layer((struct plain){2, 3, 4, 2, 5, 6, 2, 5, 1}));     /* with gaps */
    case 4: return transposed(line_layer((struct plain){1, 2, 4, 1100, 1, 3, 3, 2, 0}));   /* long bundles */
    case 5: return in_pass(plain_layer((struct plain){3, 1, 3, 8, 131, 150, 3, 2, 1}), CONVOY_BACKWARD_DATA);
    default: return in_pass(plain_layer((struct plain){1, 1, 3, 4, 40, 33, 7, 2, 3}), CONVOY_BACKWARD_DATA);
    }
}

enum { LAYERS = 7 };

static void every_mix_of_layouts_is_right(void **state) {
    (void)state;
    for (int i = 0; i < LAYERS << ROLES; i++) {
        convoy_problem layer = layer_at(i >> ROLES);
        layer.x_layout = i >> ROLE_X & 1;
        layer.w_layout = i >> ROLE_W & 1;
        layer.y_layout = i >> ROLE_Y & 1;
        harness_check(&layer, (struct conditions){.seed = (uint64_t)i,
                                                  .constant_filter = i % 3 == 0,
                                                  .data = DATA_SMALL_INTEGERS,
                                                  .wants = overlaps_gemm,
                                                  .one_isa = true});
    }
}

static void boxes_that_a_small_workspace_forces_get_the_whole_epilogue(void **state) {
    (void)state;
    for (int i = 0; i < 2 * LAYERS; i++) {
        const convoy_problem layer =
            with_whole_epilogue(in_layout(in_dtype(layer_at(i / 2), i % 3 ? CONVOY_F32 : CONVOY_BF16),
                                          (enum convoy_layout)(i % 2)),
                                CONVOY_LEAKY_RELU);
        harness_check(&layer, (struct conditions){.seed = (uint64_t)i,
                                                  .constant_filter = true,
                                                  .in_place = true,
                                                  .one_nan = true,
                                                  .has_limit = true,
                                                  .workspace_limit = 96 << 10,
                                                  .wants = overlaps_gemm,
                                                  .one_isa = true});
    }
}

static void a_large_stride_gets_it_without_a_search(void **state) {
    (void)state;
    const convoy_problem layers[] = {
        transposed(line_layer((struct plain){1, 1, 514, 1, 1, 300, 512, 128, 0})),
        transposed(volume_layer((struct plain){1, 1, 64, 3, 3, 3, 20, 20, 0}, 3))};
    convoy_context *context = estimating_context(2);
    for (size_t i = 0; i < 2 * COUNT_OF(layers); i++) {
        const convoy_problem layer = in_layout(layers[i / 2], (enum convoy_layout)(i % 2));
        convoy_plan *plan = new_plan(context, &layer, NULL);
        assert_non_null(strstr(convoy_plan_solver(plan), "overlap_add("));
        assert_plan_is_right(plan, &layer);
        convoy_plan_destroy(plan);
    }
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_layouts_is_right),
        cmocka_unit_test(boxes_that_a_small_workspace_forces_get_the_whole_epilogue),
        cmocka_unit_test(a_large_stride_gets_it_without_a_search),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
