/* The solvers by fast Fourier transforms, on filters that are long enough for several boxes and lengths. */
#include "base/arithmetic.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static bool ends_in_fft(const struct recipe *recipe) {
    return strstr(recipe->steps[recipe->count - 1].solver->name, "cpu.fft") != NULL;
}

static convoy_problem dilated(convoy_problem layer, int64_t dilation) {
    for (int i = 0; i < layer.spatial_rank; i++) layer.dilation[i] = dilation;
    return layer;
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static convoy_problem layer_at(int index) {
    switch (index) {
    case 0: return line_layer((struct plain){3, 1, 1, 1, 1, 2500, 70, 1, 0});    /* an odd number of boxes */
    case 1: return line_layer((struct plain){1, 19, 1, 1, 1, 130, 130, 1, 129}); /* as long as its input */
    case 2: return line_layer((struct plain){2, 2, 3, 5, 1, 700, 200, 3, 7});
    case 3: return dilated(line_layer((struct plain){1, 1, 2, 2, 1, 900, 64, 1, 300}), 3);
    case 4: return line_layer((struct plain){1, 1, 1, 2, 1, 64, 64, 1, 0}); /* one output */
    case 5: return plain_layer((struct plain){2, 3, 1, 1, 45, 70, 9, 1, 4});
    case 6: return plain_layer((struct plain){1, 1, 2, 1, 40, 33, 16, 2, 20}); /* with windows of padding */
    default: return volume_layer((struct plain){1, 2, 1, 2, 9, 14, 4, 1, 1}, 11);
    }
}

enum { LAYERS = 8 };

static void any_layout_type_and_epilogue_is_right(void **state) {
    (void)state;
    for (int i = 0; i < 3 * 4 * LAYERS; i++) {
        uint64_t seed = (uint64_t)i;
        convoy_problem layer = in_random_types(&seed, in_pass(layer_at(i / 12), (enum convoy_pass)(i % 3)));
        layer = in_layout(layer, (enum convoy_layout)(i % 2));
        if (i % 4 == 0) draw_strides(&seed, &layer, (enum role)draw(&seed, ROLE_X, ROLE_Y));
        struct conditions conditions = random_conditions(&seed, &layer);
        conditions.wants = ends_in_fft;
        conditions.one_isa = true;
        conditions.may_find_no_plan = true;
        harness_check(&layer, conditions);
    }
}

static void whole_numbers_are_exact_on_every_instruction_set(void **state) {
    (void)state;
    for (int i = 0; i < LAYERS; i++)
        harness_check_passes(
            layer_at(i),
            (struct conditions){.seed = (uint64_t)i, .data = DATA_SMALL_INTEGERS, .wants = ends_in_fft});
}

/* These leave results in doubt, which the direct way then sums. */
static void silence_markers_and_masks_keep_the_bound(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"hole", "noise"},       {"padded_batch", "causal"}, {"marker_1e20", "noise"},
        {"one_nan", "noise"},    {"zeros", "infinity"},      {"points", "specks"},
        {"bits", "large_whole"}, {"ramp", "noise"},          {"vast", "tiny"}};
    for (size_t i = 0; i < COUNT_OF(pairs) * LAYERS; i++) {
        const char *const *pair = pairs[i / LAYERS];
        harness_check_passes(
            layer_at((int)(i % LAYERS)),
            (struct conditions){
                .seed = i, .family = family_of(pair[0], pair[1]), .wants = ends_in_fft, .one_isa = true});
    }
}

static void a_long_filter_gets_it_without_a_search(void **state) {
    (void)state;
    const convoy_problem layers[] = {line_layer((struct plain){1, 1, 1, 1, 1, 20000, 3000, 1, 0}),
                                     plain_layer((struct plain){1, 2, 1, 1, 100, 100, 41, 1, 20})};
    convoy_context *context = estimating_context(2);
    for (size_t i = 0; i < 3 * COUNT_OF(layers); i++) {
        const convoy_problem layer = in_pass(layers[i / 3], (enum convoy_pass)(i % 3));
        convoy_plan *plan = new_plan(context, &layer, NULL);
        assert_non_null(strstr(convoy_plan_solver(plan), "cpu.fft"));
        assert_plan_is_right(plan, &layer);
        convoy_plan_destroy(plan);
    }
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_type_and_epilogue_is_right),
        cmocka_unit_test(whole_numbers_are_exact_on_every_instruction_set),
        cmocka_unit_test(silence_markers_and_masks_keep_the_bound),
        cmocka_unit_test(a_long_filter_gets_it_without_a_search),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
