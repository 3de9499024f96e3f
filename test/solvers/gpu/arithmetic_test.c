/* Data on which a GPU's own arithmetic would break the bounds on accuracy, if the kernels did not make up for
 * it.
 */
#include <math.h>

#include "base/element.h"
#include "solvers/gpu/engine/tensors.h"
#include "solvers/gpu/engine/tile.h"
#include "solvers/recipe.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layers.h"
#include "test/support/fixtures.h"

enum { CHANNELS = 8 };

#define CONTRACT 1e-4

/* Every result is the same sum: `source` times `first`, and then `terms` - 1 times `source` times `rest`. */
struct sum {
    int64_t terms;
    double source, first, rest;
};

/* Inputs of the type, and a result of f32 or f64. The sum runs over channels or, for the gradient, pixels. */
static convoy_problem layer_for(enum convoy_pass pass, enum convoy_dtype dtype, int64_t terms) {
    const struct plain layers[] = {
        [CONVOY_FORWARD] = {1, 1, terms, CHANNELS, 1, 2, 1, 1, 0},
        [CONVOY_BACKWARD_FILTER] = {1, 1, CHANNELS, CHANNELS, 1, terms + 1, 2, 1, 0}};
    convoy_problem layer = in_pass(in_dtype(line_layer(layers[pass]), dtype), pass);
    layer.has_bias = 0;
    if (dtype_size(dtype) == 2) *(pass == CONVOY_FORWARD ? &layer.y_dtype : &layer.w_dtype) = CONVOY_F32;
    return layer;
}

static int64_t elements_of(const struct problem *problem, enum tensor tensor) {
    const struct view view = view_of(problem, tensor);
    return view_elements(&view);
}

static double input_at(struct sum sum, enum tensor tensor, int64_t index) {
    if (tensor == TENSOR_X) return sum.source;
    const bool is_first = tensor == TENSOR_W ? index % sum.terms == 0 : index < CHANNELS;
    return is_first ? sum.first : sum.rest;
}

/* Runs and destroys a plan. The error of each result, as a share of the sum, must be within the bound. */
static void assert_sums(struct plan *plan, struct sum sum, double bound) {
    assert_non_null(plan);
    assert_ok(plan_load(plan, device_context()));
    const struct problem *problem = &plan->problem;
    const enum tensor result = problem_result(problem);
    struct guarded tensors[TENSORS];
    struct device_memory memory[TENSORS];
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        tensors[tensor] = guarded_create((size_t)tensor_bytes(problem, tensor), true);
        memory[tensor] = (struct device_memory){&tensors[tensor], 0, tensor == result};
        for (int64_t i = 0; tensor != result && i < elements_of(problem, tensor); i++)
            element_store(problem->types[tensor], tensors[tensor].data, i, input_at(sum, tensor, i));
    }
    const struct operands operands = {.x = tensors[TENSOR_X].data,
                                      .w = tensors[TENSOR_W].data,
                                      .y = tensors[TENSOR_Y].data,
                                      .out = tensors[result].data};
    assert_ok(device_run(plan, operands, memory, TENSORS));

    const double exact = sum.source * (sum.first + (double)(sum.terms - 1) * sum.rest);
    for (int64_t i = 0; i < elements_of(problem, result); i++) {
        const double value = element_load(problem->types[result], operands.out, i);
        if (value != exact && !(fabs(value / exact - 1) <= bound))
            fail_msg("a sum of %d terms is %.17g, not %.17g", (int)sum.terms, value, exact);
    }
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) guarded_destroy(&tensors[tensor]);
    plan_destroy(plan);
}

static struct plan *gemm_without_workspace(enum convoy_pass pass, enum convoy_dtype dtype, int64_t terms) {
    const convoy_problem layer = layer_for(pass, dtype, terms);
    const bool uses_matrix = dtype_size(dtype) == 2 && has_matrix_units(device_context(), dtype);
    return device_plan(&layer, uses_matrix ? "gpu.matrix_gemm" : "gpu.gemm", "128x16", 0);
}

/* After the first term, a running sum in f32 loses each of the others, even 16 at a time. */
static struct sum vanishing_terms(int64_t terms) { return (struct sum){terms, 0x1p-14, 0x1p14, 0x1.fp-15}; }

/* The same for matrix units that cut each term off, where the others round their sum. */
static struct sum terms_below_the_cut(int64_t terms) {
    return (struct sum){terms, 0x1p-13, 0x1p13, 0x1.fp-13};
}

static void a_long_sum_of_halves_needs_no_workspace(void **state) {
    (void)state;
    const struct sum sum = has_mma(device_context()) ? terms_below_the_cut(8000) : vanishing_terms(32000);
    assert_sums(gemm_without_workspace(CONVOY_FORWARD, CONVOY_BF16, sum.terms), sum, CONTRACT);
    assert_sums(gemm_without_workspace(CONVOY_BACKWARD_FILTER, CONVOY_F16, sum.terms), sum, CONTRACT);
}

/* Even a whole stretch of these terms is lost on the total. To pass the contract would take ten times as
 * many. */
static void the_error_of_a_plain_sum_does_not_grow_with_its_length(void **state) {
    (void)state;
    const struct sum singles = {40000, 1, 1, 0x1.fp-32};
    assert_sums(gemm_without_workspace(CONVOY_BACKWARD_FILTER, CONVOY_F32, singles.terms), singles, 1e-6);
    const struct sum doubles = {12000, 1, 1, 0x1.fp-54};
    assert_sums(gemm_without_workspace(CONVOY_FORWARD, CONVOY_F64, doubles.terms), doubles, 1e-12);
    const convoy_problem layer = layer_for(CONVOY_FORWARD, CONVOY_F64, doubles.terms);
    assert_sums(device_plan(&layer, "gpu.naive", "default", 0), doubles, 1e-12);
}

static void whole_numbers_stay_exact_and_infinity_infinite(void **state) {
    (void)state;
    const struct sum whole = {3000, 2047, 2047, 1};
    assert_sums(gemm_without_workspace(CONVOY_BACKWARD_FILTER, CONVOY_F16, whole.terms), whole, 0);
    const struct sum infinite = {3000, 1, INFINITY, 1};
    assert_sums(gemm_without_workspace(CONVOY_BACKWARD_FILTER, CONVOY_F16, infinite.terms), infinite, 0);
}

static void subnormal_f16_inputs_count(void **state) {
    (void)state;
    const struct sum sums[] = {{40, 0x1p-24, 1000, 3}, {40, 100, 0x1.8p-20, 0x1p-24}};
    for (int i = 0; i < 2; i++)
        assert_sums(gemm_without_workspace(CONVOY_BACKWARD_FILTER, CONVOY_F16, sums[i].terms), sums[i], 0);
}

static void a_halo_gradient_is_accurate_in_a_single_part(void **state) {
    (void)state;
    if (!has_mma(device_context())) {
        print_message("skipped: it needs mma.sync\n");
        skip();
    }
    const struct sum sum = terms_below_the_cut(8000);
    const convoy_problem layer = layer_for(CONVOY_BACKWARD_FILTER, CONVOY_F16, sum.terms);
    const size_t one_part = sizeof(float) * 2 * CHANNELS * CHANNELS;
    assert_sums(device_plan(&layer, "gpu.halo", "default", one_part), sum, CONTRACT);
}

/* A thread has one running sum, which grows longer as the parts grow fewer. */
static void a_depthwise_gradient_declines_a_workspace_that_is_too_short(void **state) {
    (void)state;
    const struct sum sum = {300000, 1, 1, 0x1.fp-25};
    convoy_problem layer = layer_for(CONVOY_BACKWARD_FILTER, CONVOY_F32, sum.terms);
    layer.groups = CHANNELS;
    const size_t one_part = sizeof(float) * 2 * CHANNELS;
    assert_null(device_plan(&layer, "gpu.depthwise", "4", one_part));
    assert_sums(device_plan(&layer, "gpu.depthwise", "4", 5 * one_part), sum, CONTRACT);
}

static void a_rewrite_declines_to_add_up_too_many_rounds(void **state) {
    (void)state;
    const struct solver *layout = solver_named("gpu.layout"), *gemm = solver_named("gpu.gemm");
    const struct recipe recipe = {
        2, {{layout, layout->configurations}, {gemm, configuration_named(gemm, "128x16")}}};
    convoy_problem layer =
        in_layout(layer_for(CONVOY_BACKWARD_FILTER, CONVOY_F32, 100), CONVOY_CHANNELS_FIRST);
    const size_t room_for_one_image = 12000;
    for (layer.batch = 256; layer.batch <= 257; layer.batch++) {
        const struct problem problem = canonical(&layer);
        struct plan *plan = NULL;
        const char *reason = NULL;
        assert_int_equal(recipe_plan(&recipe, device_context(), &problem, room_for_one_image, &plan, &reason),
                         layer.batch == 256 ? CONVOY_OK : CONVOY_UNSUPPORTED);
        plan_destroy(plan);
    }
}

static void cublas_declines_a_sum_that_is_too_long(void **state) {
    (void)state;
    if (device_context()->device.backend != BACKEND_CUDA) {
        print_message("skipped: cuBLAS needs CUDA\n");
        skip();
    }
    const struct sum sum = {512, 1, 1, 0x1.fp-25};
    const convoy_problem brief = layer_for(CONVOY_FORWARD, CONVOY_F32, sum.terms);
    assert_sums(device_plan(&brief, "gpu.cublas", "default", SIZE_MAX), sum, CONTRACT);
    const convoy_problem lengthy = layer_for(CONVOY_FORWARD, CONVOY_F32, 2048);
    assert_null(device_plan(&lengthy, "gpu.cublas", "default", SIZE_MAX));
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_sum_of_halves_needs_no_workspace),
        cmocka_unit_test(the_error_of_a_plain_sum_does_not_grow_with_its_length),
        cmocka_unit_test(whole_numbers_stay_exact_and_infinity_infinite),
        cmocka_unit_test(subnormal_f16_inputs_count),
        cmocka_unit_test(a_halo_gradient_is_accurate_in_a_single_part),
        cmocka_unit_test(a_depthwise_gradient_declines_a_workspace_that_is_too_short),
        cmocka_unit_test(a_rewrite_declines_to_add_up_too_many_rounds),
        cmocka_unit_test(cublas_declines_a_sum_that_is_too_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
