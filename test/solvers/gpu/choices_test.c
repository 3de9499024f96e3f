/* What GPU plans promise before anything is compiled, at sizes that no emulator could run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "problem/driver/write.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/recipe.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layer_files.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

enum { MOST_BUILDS = 1024, MOST_IDS = 8 };

struct survey {
    struct problem problem;
    size_t limit;
    double best_seconds;
    struct recipe best;
    uint64_t ids[MOST_IDS];
    int id_count;
};

/* Those that any plan has asked for. */
static struct kernel builds[MOST_BUILDS];
static int build_count;
static bool notes_builds;

static void note_builds(const struct plan *plan) {
    const struct kernels *kernels = plan->kernels;
    for (const struct kernel *kernel = kernels->items; kernel < kernels->items + kernels->count; kernel++) {
        assert_null(kernel->exact_shape);
        int i = 0;
        while (i < build_count &&
               (builds[i].source != kernel->source || strcmp(builds[i].options, kernel->options) != 0))
            i++;
        assert_true(i < MOST_BUILDS);
        if (i == build_count) builds[build_count++] = *kernel;
    }
    for (size_t i = 0; i < plan->child_count; i++) note_builds(plan->children[i]);
}

static bool has_id(const struct survey *survey, uint64_t id) {
    for (int i = 0; i < survey->id_count; i++)
        if (survey->ids[i] == id) return true;
    return false;
}

static struct context dynamic_context(void) {
    struct context context = *device_context();
    context.flags.dynamic_solvers_only = true;
    return context;
}

static convoy_status consider(void *data, const struct recipe *recipe) {
    struct survey *survey = data;
    const struct context context = dynamic_context();
    struct plan *plan = NULL;
    const char *reason = NULL;
    if (recipe_plan(recipe, &context, &survey->problem, survey->limit, &plan, &reason) != CONVOY_OK)
        return CONVOY_OK;
    assert_true(plan_seconds(plan) > 0 && isfinite(plan_seconds(plan)));
    if (notes_builds) note_builds(plan);
    if (!has_id(survey, plan->packed_id)) {
        assert_true(survey->id_count < MOST_IDS);
        survey->ids[survey->id_count++] = plan->packed_id;
    }
    if (plan_seconds(plan) < survey->best_seconds &&
        !(recipe_traits(recipe) & (TRAIT_LAST_RESORT | TRAIT_ON_REQUEST))) {
        survey->best_seconds = plan_seconds(plan);
        survey->best = *recipe;
    }
    plan_destroy(plan);
    return CONVOY_OK;
}

static struct survey survey_of(const convoy_problem *layer, bool constant_filter, size_t limit) {
    const struct context context = dynamic_context();
    struct survey survey = {canonical(layer), limit, .best_seconds = INFINITY};
    survey.problem.constant_filter = constant_filter;
    assert_ok(recipe_walk(&context, &survey.problem, consider, &survey));
    assert_true(survey.id_count > 0);
    return survey;
}

static void assert_is_fast(const convoy_problem *layer, size_t limit) {
    const struct survey survey = survey_of(layer, false, limit);
    if (survey.best.count == 0)
        fail_msg("only the naive solver takes\n%s", driver_write(layer, false, 1).text);
}

static void plan_large_batch(void *data, convoy_problem layer) {
    (void)data;
    layer.batch = 128;
    assert_is_fast(&layer, DEFAULT_WORKSPACE_LIMIT);
    layer = in_layout(in_dtype(layer, CONVOY_F16), CONVOY_CHANNELS_LAST);
    assert_is_fast(&layer, DEFAULT_WORKSPACE_LIMIT);
    assert_is_fast(&layer, 0);
}

static void no_workload_falls_back_on_the_naive_solver(void **state) {
    (void)state;
    each_layer_in(WORKLOAD_FILES, plan_large_batch, NULL);
}

static void no_mix_of_types_does(void **state) {
    (void)state;
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
        for (int mix = 0; mix < mix_count(pass); mix++)
            for (int i = 0; i < TYPICAL_LAYERS; i++) {
                convoy_problem layer =
                    with_whole_epilogue(in_mix(in_pass(typical_layer(i), pass), mix), CONVOY_GELU);
                assert_is_fast(&layer, DEFAULT_WORKSPACE_LIMIT);
            }
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void plan_random_sizes(uint64_t *seed, int count) {
    for (int i = 0; i < count; i++) {
        const struct plain plain = {draw(seed, 1, 32),     1,
                                    8 * draw(seed, 9, 40), 8 * draw(seed, 1, 40),
                                    draw(seed, 7, 60),     draw(seed, 7, 60),
                                    draw(seed, 1, 7),      draw(seed, 1, 3),
                                    draw(seed, 0, 3)};
        const convoy_problem layer =
            in_pass(in_dtype(plain_layer(plain), CONVOY_F16), (enum convoy_pass)(i % 3));
        (void)survey_of(&layer, false, DEFAULT_WORKSPACE_LIMIT);
    }
}

static void new_shapes_need_no_new_builds(void **state) {
    (void)state;
    uint64_t seed = 1;
    notes_builds = true;
    plan_random_sizes(&seed, 300);
    const int before = build_count;
    plan_random_sizes(&seed, 300);
    notes_builds = false;
    assert_int_equal(build_count, before);
}

static void a_packed_filter_serves_every_batch_and_size(void **state) {
    (void)state;
    static const int64_t growth[] = {0, 1 << 24, 5000, 300};
    for (uint64_t i = 0; i < 200; i++) {
        uint64_t seed = i;
        convoy_problem layer = i < 2 * TYPICAL_LAYERS
                                   ? in_pass(typical_layer((int)i / 2), (enum convoy_pass)(i % 2))
                                   : random_typed_layer(&seed, (enum convoy_pass)(i % 2));
        layer = in_layout(layer, (enum convoy_layout)(i / 2 % 2));
        const struct survey packers = survey_of(&layer, true, DEFAULT_WORKSPACE_LIMIT);
        for (int change = 0; change < 2; change++) {
            convoy_problem other = layer;
            other.batch = change ? 1 : 10000;
            for (int a = 0; a < layer.spatial_rank; a++)
                other.in_size[a] += change * growth[layer.spatial_rank];
            const struct survey readers = survey_of(&other, true, DEFAULT_WORKSPACE_LIMIT);
            for (int id = 0; id < packers.id_count; id++) assert_true(has_id(&readers, packers.ids[id]));
        }
    }
}

static void divisors_are_exact_up_to_the_largest_int(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        const int64_t value = i < 5000 ? i + 1 : draw(&seed, 1, INT32_MAX >> i % 16);
        const struct divisor by = divisor_of(value);
        const int64_t multiple = INT32_MAX / value * value;
        const int64_t numbers[] = {
            0, value - 1, value, multiple - 1, multiple, INT32_MAX, draw(&seed, 0, INT32_MAX)};
        for (size_t n = 0; n < COUNT_OF(numbers); n++) {
            const uint32_t number = (uint32_t)numbers[n];
            assert_int_equal(((uint32_t)((uint64_t)number * by.multiplier >> 32) + number) >> by.shift,
                             number / value);
        }
    }
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_workload_falls_back_on_the_naive_solver),
        cmocka_unit_test(no_mix_of_types_does),
        cmocka_unit_test(new_shapes_need_no_new_builds),
        cmocka_unit_test(a_packed_filter_serves_every_batch_and_size),
        cmocka_unit_test(divisors_are_exact_up_to_the_largest_int),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
