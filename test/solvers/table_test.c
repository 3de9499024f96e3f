/* Holds each solver in the table to what it declares. */
#include <string.h>

#include "context/compiler.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/fixtures.h"

enum { TYPICAL_PROBLEMS = 3 * TYPICAL_LAYERS, PROBLEMS = TYPICAL_PROBLEMS + 300 };

static struct context context;

static struct problem narrow_half_problem(int in_channels) {
    convoy_problem layer = in_dtype(small_layer(), CONVOY_F16);
    layer.in_channels = in_channels;
    layer.out_channels = 8;
    return canonical(&layer);
}

static bool needs_another_vendor(const struct solver *solver) {
    const struct problem problem = narrow_half_problem(8);
    const char *reason = solver->applicable(&context, &problem);
    return context.device.backend == BACKEND_HIP && reason &&
           (strcmp(reason, "needs mma.sync") == 0 || strcmp(reason, "needs sm_90") == 0);
}

static struct problem problem_at(int index) {
    if (index >= PROBLEMS - 2) return narrow_half_problem(index % 2 ? 8 : 3);
    uint64_t seed = (uint64_t)index;
    const enum convoy_pass pass = (enum convoy_pass)(index % 3);
    convoy_problem layer =
        index < TYPICAL_PROBLEMS ? in_pass(typical_layer(index / 3), pass) : random_layer(&seed, pass);
    if (index >= TYPICAL_PROBLEMS && index % 30 == 10) layer = in_dtype(layer, CONVOY_F16);
    if (index < TYPICAL_PROBLEMS || index % 30 != 0) return canonical(&layer);

    /* Some are integer problems, and some the bare sums that `integers` makes of those. */
    layer = in_dtype(layer, CONVOY_I8);
    const struct problem problem = canonical(&layer);
    struct problem child = problem;
    const struct solver *integers = solver_named("integers");
    if (index % 60 == 0) integers->principal_child(&problem, integers->configurations, &child);
    return child;
}

static void assert_is_name(const char *name) {
    assert_true(name[0] && strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") == strlen(name));
}

static void names_are_unique_and_free_of_separators(void **state) {
    (void)state;
    for (const struct solver *const *row = solver_table; *row; row++) {
        const struct solver *solver = *row;
        assert_is_name(solver->name);
        assert_ptr_equal(solver_named(solver->name), solver);
        for (const struct solver *const *earlier = solver_table; earlier < row; earlier++)
            assert_ptr_not_equal(*earlier, solver);
        assert_true(solver->summary[0] && solver->revision > 0);
        assert_true(solver->configurations[0].name && !solver->configurations[0].tuning_only);
        for (const struct configuration *each = solver->configurations; each->name; each++) {
            assert_is_name(each->name);
            assert_ptr_equal(configuration_named(solver, each->name), each);
        }
    }
}

static void a_solver_declines_under_the_flags_of_its_traits_and_no_others(void **state) {
    (void)state;
    static const struct {
        unsigned trait;
        struct flags flags;
    } restrictions[] = {
        {TRAIT_SLOW_NARROW, {.allow_winograd = true, .allow_tf32 = true, .skip_slow_narrow_solvers = true}},
        {TRAIT_BUILT_PER_SHAPE, {.allow_winograd = true, .allow_tf32 = true, .dynamic_solvers_only = true}},
        {TRAIT_NONDETERMINISTIC, {.allow_winograd = true, .allow_tf32 = true, .deterministic = true}},
        {TRAIT_WINOGRAD, {.allow_tf32 = true}},
        {TRAIT_TF32, {.allow_winograd = true}},
    };
    for (const struct solver *const *row = solver_table; *row; row++) {
        int taken = 0;
        for (int i = 0; i < PROBLEMS; i++) {
            const struct problem problem = problem_at(i);
            const bool applies = !(*row)->applicable(&context, &problem);
            taken += applies;
            for (size_t r = 0; r < sizeof restrictions / sizeof *restrictions; r++) {
                struct context restricted = context;
                restricted.flags = restrictions[r].flags;
                const char *reason = (*row)->applicable(&restricted, &problem);
                assert_true(!reason || reason[0]);
                if (!reason != (applies && !((*row)->traits & restrictions[r].trait)))
                    fail_msg("%s answers \"%s\" to the flag of trait %u", (*row)->name,
                             reason ? reason : "yes", restrictions[r].trait);
            }
        }
        /* These two traits are those of the solvers that need a compiler or a library, which may be absent.
         */
        if (taken == 0 && is_gpu_solver(*row) == (device_context() != NULL) && !needs_another_vendor(*row) &&
            !((*row)->traits & (TRAIT_BUILT_PER_SHAPE | TRAIT_NONDETERMINISTIC)))
            fail_msg("%s took no problem", (*row)->name);
    }
}

static void a_solver_that_serves_by_default_keeps_the_promise(void **state) {
    (void)state;
    for (const struct solver *const *row = solver_table; *row; row++) {
        const struct solver *solver = *row;
        if (!solver->principal_child && !(solver->error_bound > 0))
            fail_msg("%s declares no error bound", solver->name);
        if (!(solver->traits & (TRAIT_TF32 | TRAIT_ON_REQUEST)) && !(solver->error_bound <= PROMISED_BOUND))
            fail_msg("%s may be chosen by default, but its bound is %g", solver->name, solver->error_bound);
    }
}

static void walk_problems(recipe_visitor visit) {
    for (int i = 0; i < PROBLEMS; i++) {
        struct problem problem = problem_at(i);
        assert_ok(recipe_walk(&context, &problem, visit, &problem));
    }
}

static convoy_status plan_or_explain(void *problem, const struct recipe *recipe) {
    static const size_t limits[] = {0, 4096, SIZE_MAX};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        struct plan *plan = NULL;
        const char *reason = NULL;
        const convoy_status status = recipe_plan(recipe, &context, problem, limits[i], &plan, &reason);
        assert_true(status == CONVOY_OK ? plan != NULL
                                        : status == CONVOY_UNSUPPORTED && !plan && reason && reason[0]);
        for (int step = 0; plan && step < recipe->count; step++)
            assert_true(plan->error_bound >= recipe->steps[step].solver->error_bound);
        plan_destroy(plan);
    }
    return CONVOY_OK;
}

static void a_recipe_gives_a_plan_or_a_reason_and_compiles_nothing(void **state) {
    (void)state;
    const uint64_t before = context.counters->compiles;
    walk_problems(plan_or_explain);
    assert_int_equal(context.counters->compiles, before);
}

static convoy_status write_and_read(void *problem, const struct recipe *recipe) {
    (void)problem;
    const struct recipe_text text = recipe_to_text(recipe);
    struct recipe again;
    assert_true(recipe_from_text(&text, &again));
    assert_int_equal(again.count, recipe->count);
    assert_memory_equal(again.steps, recipe->steps, (size_t)recipe->count * sizeof *recipe->steps);
    return CONVOY_OK;
}

static void recipes_survive_text(void **state) {
    (void)state;
    walk_problems(write_and_read);
}

static bool can_be_read(const char *outer, const char *inner, const char *leaf) {
    const char *const names[] = {outer, inner, leaf};
    struct recipe recipe = {.count = 3};
    for (int i = 0; i < recipe.count; i++)
        recipe.steps[i] = (struct step){solver_named(names[i]), solver_named(names[i])->configurations};
    const struct recipe_text text = recipe_to_text(&recipe);
    return recipe_from_text(&text, &recipe);
}

/* A find-db may hold any text, and integers(integers(...)) would write past its workspace. */
static void only_what_a_walk_could_give_is_read(void **state) {
    (void)state;
    assert_true(can_be_read("integers", "phases", "cpu.gemm"));
    assert_false(can_be_read("integers", "integers", "cpu.gemm"));
    assert_false(can_be_read("phases", "integers", "cpu.gemm"));
    assert_false(can_be_read("integers", "phases", "cpu.naive"));
}

/* A build takes a second, so the first that is declared stands for the rest. */
static convoy_status load_and_count(void *problem, const struct recipe *recipe) {
    const bool builds = recipe_traits(recipe) & TRAIT_BUILT_PER_SHAPE;
    const uint64_t before = context.counters->compiles;
    struct plan *plan = NULL;
    const char *reason = NULL;
    if ((builds && before > 0) ||
        recipe_plan(recipe, &context, problem, SIZE_MAX, &plan, &reason) != CONVOY_OK)
        return CONVOY_OK;
    (void)plan_load(plan, &context);
    plan_destroy(plan);
    if ((context.counters->compiles > before) != builds)
        fail_msg("%s %s", recipe_to_text(recipe).solver, builds ? "compiled nothing" : "compiled a kernel");
    return CONVOY_OK;
}

static void only_solvers_built_per_shape_compile(void **state) {
    (void)state;
    skip_on_gpu("there every solver compiles, and gpu/choices_test.c counts the builds");
    if (!compiler_path(&context)) {
        print_message("skipped: there is no C compiler on PATH\n");
        skip();
    }
    walk_problems(load_and_count);
    assert_true(context.counters->compiles > 0);
}

static int set_up(void **state) {
    const int status = sandbox_enter(state);
    context = device_context() ? *device_context() : harness_context();
    context.flags.allow_tf32 = true;
    return status;
}

static int tear_down(void **state) {
    if (!device_context()) context_close(&context);
    return sandbox_leave(state);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_unique_and_free_of_separators),
        cmocka_unit_test(a_solver_declines_under_the_flags_of_its_traits_and_no_others),
        cmocka_unit_test(a_solver_that_serves_by_default_keeps_the_promise),
        cmocka_unit_test(a_recipe_gives_a_plan_or_a_reason_and_compiles_nothing),
        cmocka_unit_test(recipes_survive_text),
        cmocka_unit_test(only_what_a_walk_could_give_is_read),
        cmocka_unit_test(only_solvers_built_per_shape_compile),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
