/* The guard on layers that are large enough for each of its ways, and the sparse filter gradient on its own.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/cpu/guard/sparse_gradient.h"
#include "test/solvers/support/one_solver.h"
#include "test/solvers/support/plans.h"
#include "test/support/guarded.h"

static const char *guarded_solver(enum convoy_pass pass) {
    return pass == CONVOY_FORWARD ? "cpu.winograd" : "cpu.winograd_gradient";
}

static bool is_untuned(const struct recipe *recipe) {
    return !strchr(recipe_to_text(recipe).configuration, '-');
}

static void check_family(convoy_problem layer, const char *first, const char *second, uint64_t seed) {
    layer.has_bias = false;
    harness_check(&layer, (struct conditions){.seed = seed,
                                              .family = family_of(first, second),
                                              .only = guarded_solver((enum convoy_pass)layer.pass),
                                              .wants = is_untuned,
                                              .no_rewrites = true,
                                              .one_isa = true});
}

/* Long sums take segments and an inquiry; many channels take several panels, slabs and words of doubts. */
static void large_layers_are_within_bounds(void **state) {
    (void)state;
    static const char *const families[][2] = {{"noise", "noise"},
                                              {"relu", "relu"},
                                              {"relu", "heavy_tails"},
                                              {"nearly_dead_channels", "offset"},
                                              {"offset", "nearly_dead_channels"},
                                              {"specks", "noise"},
                                              {"noise", "points"},
                                              {"pruned", "pruned"},
                                              {"unlike_pixels", "comb"},
                                              {"comb", "comb"},
                                              {"bright_edge", "positive"},
                                              {"flat_pixels", "flat_pixels"},
                                              {"plateau", "bright_pixel"},
                                              {"bright_speck", "noise"},
                                              {"noise", "last_nan"},
                                              {"specks", "infinity"},
                                              {"hole", "marker_1e9"},
                                              {"causal", "ramp"}};
    const convoy_problem layers[] = {
        in_pass(plain_layer((struct plain){3, 1, 20, 24, 50, 46, 3, 1, 1}), CONVOY_BACKWARD_FILTER),
        in_pass(line_layer((struct plain){1, 2, 17, 16, 1, 9000, 5, 1, 2}), CONVOY_BACKWARD_FILTER),
        in_pass(plain_layer((struct plain){1, 1, 70, 34, 38, 37, 3, 1, 1}), CONVOY_BACKWARD_FILTER),
        plain_layer((struct plain){1, 1, 150, 90, 13, 15, 3, 1, 1})};
    for (size_t f = 0; f < COUNT_OF(families); f++)
        for (size_t i = 0; i < COUNT_OF(layers); i++)
            check_family(layers[i], families[f][0], families[f][1], f * COUNT_OF(layers) + i);
}

/* Such a sum rounds at its peak, which is the higher the more channels or images there are. */
static void sums_that_grow_and_cancel_are_within_bounds(void **state) {
    (void)state;
    const convoy_problem forward = plain_layer((struct plain){1, 1, 256, 16, 22, 26, 3, 1, 1});
    const convoy_problem gradient =
        in_pass(plain_layer((struct plain){8, 1, 32, 32, 16, 16, 3, 1, 1}), CONVOY_BACKWARD_FILTER);
    for (uint64_t seed = 0; seed < 6; seed++) {
        check_family(forward, "spots", "opposed", seed);
        check_family(forward, "spots", "opposed_causal", seed);
        check_family(forward, "spotted_twins", "opposed_twins", seed);
        check_family(gradient, "marked_line", "opposed_planes", seed);
    }
}

static void fill(struct family family, const convoy_problem *layer, uint64_t seed,
                 const struct trial *trial) {
    const convoy_args args = trial_args(trial, layer);
    family_fill(family, layer, seed, (void *[ROLES]){(void *)args.x, (void *)args.w, (void *)args.dy});
}

static struct call run_solver(const char *solver, const convoy_problem *layer, struct family family) {
    convoy_context *context = estimating_context(2);
    convoy_plan *plan = new_plan(context, layer, PLAN_OPTIONS(.solver = solver));
    const struct call call = call_create(plan, layer);
    fill(family, layer, 1, &call.trial);
    run_call(plan, &call);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return call;
}

/* What the guard computes directly has the direct solver's bits, which Winograd's results have only by
 * chance. */
static double share_computed_directly(convoy_problem layer, const char *first, const char *second) {
    const bool is_forward = layer.pass == CONVOY_FORWARD;
    layer.has_bias = false;
    struct call guarded =
        run_solver(guarded_solver((enum convoy_pass)layer.pass), &layer, family_of(first, second));
    struct call direct =
        run_solver(is_forward ? "cpu.gemm" : "cpu.gemm_gradient", &layer, family_of(first, second));
    const struct shape shape = reference_shape(&layer, reference_result(&layer));
    int64_t same = 0;
    for (int64_t i = 0; i < shape_elements(&shape); i++)
        same += ((const float *)guarded.args.out)[i] == ((const float *)direct.args.out)[i];
    call_destroy(&guarded);
    call_destroy(&direct);
    return (double)same / (double)shape_elements(&shape);
}

static void only_hard_data_goes_the_direct_way(void **state) {
    (void)state;
    const convoy_problem forward = plain_layer((struct plain){2, 1, 64, 64, 48, 48, 3, 1, 1});
    const convoy_problem gradient = in_pass(forward, CONVOY_BACKWARD_FILTER);
    static const char *const ordinary[] = {"noise", "relu", "positive", "dead_channels", "marker_1e9"};
    for (size_t i = 0; i < COUNT_OF(ordinary); i++)
        assert_true(share_computed_directly(forward, ordinary[i], "noise") < 0.2);
    assert_true(share_computed_directly(gradient, "noise", "noise") < 0.2);
    assert_true(share_computed_directly(gradient, "relu", "noise") < 0.2);
    assert_true(share_computed_directly(forward, "bytes", "signed_bytes") == 1);
    assert_true(share_computed_directly(gradient, "bytes", "signed_bytes") == 1);
}

/* Returns whether it ran to the end, and then its sums have been checked. */
static bool run_sparse(const convoy_problem *layer, enum tensor side, struct family family, uint64_t *seed) {
    static const char *const sets[] = {"portable", "avx2", "avx512", "neon"};
    struct context context = harness_context();
    struct cpu cpu;
    if (cpu_detect(sets[draw(seed, 0, COUNT_OF(sets) - 1)], &cpu) == CONVOY_OK) context.cpu = cpu;
    context.cpu.l1_bytes = 4096 << draw(seed, 0, 3);
    context.cpu.l2_bytes = 16 * context.cpu.l1_bytes;
    const struct problem problem = canonical(layer);
    const struct partial_sums sums =
        partial_sums_of(&context, &problem, draw(seed, 1, 3), SUMS_CHANNELS_LAST);
    const struct sparse_gradient plan = sparse_gradient_of(&context, &problem, &sums, side);
    assert_true(isfinite(plan.cycles));

    struct trial trial;
    assert_ok(trial_create(&problem, &trial));
    fill(family, layer, *seed, &trial);
    struct guarded workspace = guarded_create(sums.size + 3 * plan.worker_size, true);
    trial.operands.workspace = workspace.data;
    trial.operands.team = (struct team){.threads = 3};
    const bool has_run = sparse_gradient_run(&plan, &trial.operands);
    if (has_run) {
        partial_sums_finish(&sums, &problem, &trial.operands, sums.parts);
        const convoy_args args = trial_args(&trial, layer);
        struct exact *exact = reference_convolve(layer, &(struct inputs){.tensors = {args.x, NULL, args.dy}});
        const struct shape shape = reference_shape(layer, ROLE_W);
        for (int64_t i = 0; i < shape_elements(&shape); i++)
            assert_true(((const float *)args.out)[shape_offset(&shape, i)] == exact[i].value);
        free(exact);
    }
    assert_true(guarded_is_intact(&workspace));
    guarded_destroy(&workspace);
    trial_destroy(&trial);
    context_close(&context);
    return has_run;
}

static convoy_problem bare_gradient(convoy_problem layer) {
    layer = in_layout(in_pass(layer, CONVOY_BACKWARD_FILTER), CONVOY_CHANNELS_LAST);
    layer.has_bias = layer.has_residual = false;
    return layer;
}

static void sparse_sums_are_exact_on_random_layers(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 300; i++) {
        uint64_t seed = i;
        convoy_problem layer = bare_gradient(random_shrunk_layer(&seed, CONVOY_BACKWARD_FILTER, 4));
        layer.batch = max64(layer.batch, 1);
        const struct problem problem = canonical(&layer);
        const struct family family = family_of("bits", "signed_bytes");
        assert_true(run_sparse(&layer, TENSOR_Y, family, &seed));
        if (problem.axes[DEPTH].stride * problem.axes[HEIGHT].stride * problem.axes[WIDTH].stride == 1)
            assert_true(run_sparse(&layer, TENSOR_X, family, &seed));
    }
}

static void sparse_sums_are_exact_over_many_boxes_and_channels(void **state) {
    (void)state;
    const convoy_problem layers[] = {plain_layer((struct plain){6, 1, 2, 3, 130, 110, 3, 1, 1}),
                                     plain_layer((struct plain){2, 2, 150, 70, 6, 9, 3, 1, 1})};
    for (uint64_t i = 0; i < 8; i++) {
        uint64_t seed = i;
        const convoy_problem layer = bare_gradient(layers[i / 4]);
        assert_true(run_sparse(&layer, i % 2 ? TENSOR_X : TENSOR_Y, family_of("bits", "bits"), &seed));
    }
}

static void sparse_sums_decline_what_is_not_finite(void **state) {
    (void)state;
    const convoy_problem layer = bare_gradient(plain_layer((struct plain){2, 1, 19, 21, 9, 11, 3, 1, 1}));
    const struct family families[] = {family_of("zeros", "infinity"), family_of("infinity", "zeros"),
                                      family_of("last_nan", "bits"), family_of("bits", "last_nan")};
    for (uint64_t i = 0; i < 2 * COUNT_OF(families); i++) {
        uint64_t seed = i;
        assert_false(run_sparse(&layer, i % 2 ? TENSOR_X : TENSOR_Y, families[i / 2], &seed));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_layers_are_within_bounds),
        cmocka_unit_test(sums_that_grow_and_cancel_are_within_bounds),
        cmocka_unit_test(only_hard_data_goes_the_direct_way),
        cmocka_unit_test(sparse_sums_are_exact_on_random_layers),
        cmocka_unit_test(sparse_sums_are_exact_over_many_boxes_and_channels),
        cmocka_unit_test(sparse_sums_decline_what_is_not_finite),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
