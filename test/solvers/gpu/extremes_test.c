/* What the harness cannot give a GPU: tensors that span over 2^31 elements, and inputs that TF32 must round.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "context/gpu/stream.h"
#include "solvers/gpu/engine/tensors.h"
#include "solvers/recipe.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layers.h"
#include "test/support/fixtures.h"

enum { IMAGES = 2, MOST_IMAGE_BYTES = 1 << 14 };

#define FAR_STRIDE ((INT64_C(1) << 31) + 64)

/* Each tensor is IMAGES dense pieces, or for the filter one. */
struct tensors {
    struct problem dense;
    unsigned char pieces[TENSORS][IMAGES][MOST_IMAGE_BYTES];
};

static int piece_count(enum tensor tensor) { return tensor == TENSOR_W ? 1 : IMAGES; }

static size_t piece_bytes(const struct problem *dense, enum tensor tensor) {
    const size_t bytes = (size_t)tensor_bytes(dense, tensor) / (size_t)piece_count(tensor);
    assert_true(bytes <= MOST_IMAGE_BYTES);
    return bytes;
}

static int64_t piece_offset(const struct problem *problem, enum tensor tensor, int piece) {
    return piece * (tensor == TENSOR_X ? problem->x.batch : problem->y.batch) *
           (int64_t)dtype_size(problem->types[tensor]);
}

/* The plan's problem may have its images further apart. The result replaces its tensor. */
static void run(const struct plan *plan, struct tensors *tensors) {
    const struct problem *problem = &plan->problem;
    const enum tensor result = problem_result(problem);
    struct gpu_stream stream = gpu_stream_open(device_context()->gpu.session, NULL);
    char *placed[TENSORS];
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const size_t bytes = piece_bytes(&tensors->dense, tensor);
        placed[tensor] =
            gpu_allocate(&stream, (size_t)piece_offset(problem, tensor, piece_count(tensor) - 1) + bytes);
        assert_ok(stream.status);
        for (int i = 0; i < piece_count(tensor); i++)
            gpu_upload(&stream, placed[tensor] + piece_offset(problem, tensor, i), tensors->pieces[tensor][i],
                       bytes);
    }
    void *workspace = gpu_allocate(&stream, plan_workspace_size(plan));
    plan_run(plan,
             &(struct operands){placed[TENSOR_X], placed[TENSOR_W], placed[TENSOR_Y], .out = placed[result],
                                .workspace = workspace, .team = {.threads = 1, .stream = &stream}});
    for (int i = 0; i < piece_count(result); i++)
        gpu_download(&stream, tensors->pieces[result][i], placed[result] + piece_offset(problem, result, i),
                     piece_bytes(&tensors->dense, result));
    (void)gpu_wait(&stream);
    gpu_release(&stream, workspace);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) gpu_release(&stream, placed[tensor]);
    assert_ok(gpu_stream_close(&stream));
}

static void fill(struct tensors *tensors, convoy_problem layer, enum convoy_pass pass,
                 double (*value)(uint64_t *)) {
    layer.has_bias = 0;
    layer = in_pass(layer, pass);
    memset(tensors, 0, sizeof *tensors);
    tensors->dense = canonical(&layer);
    uint64_t seed = 1;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        for (int i = 0; i < piece_count(tensor); i++)
            for (size_t e = 0; e < piece_bytes(&tensors->dense, tensor) / dtype_size(layer.dtype); e++)
                element_store(tensors->dense.types[tensor], tensors->pieces[tensor][i], (int64_t)e,
                              value(&seed));
}

/* False if the recipe declines. */
static bool run_recipe(const struct recipe *recipe, const struct problem *problem, struct tensors *tensors) {
    struct context context = *device_context();
    context.flags.allow_tf32 = true;
    struct plan *plan = NULL;
    const char *reason = NULL;
    if (recipe_plan(recipe, &context, problem, SIZE_MAX, &plan, &reason) != CONVOY_OK) return false;
    assert_ok(plan_load(plan, &context));
    run(plan, tensors);
    plan_destroy(plan);
    return true;
}

static struct recipe recipe_of(const char *rewrite, const char *solver, const char *configuration) {
    struct recipe recipe = {0};
    if (rewrite)
        recipe.steps[recipe.count++] =
            (struct step){solver_named(rewrite), solver_named(rewrite)->configurations};
    recipe.steps[recipe.count++] =
        (struct step){solver_named(solver), configuration_named(solver_named(solver), configuration)};
    return recipe;
}

static double small_integer(uint64_t *seed) { return (double)draw(seed, -2, 2); }

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void images_may_lie_over_2_to_the_31_elements_apart(void **state) {
    (void)state;
    static const struct {
        const char *rewrite, *solver, *configuration;
        struct plain layer;
    } cases[] = {{NULL, "gpu.matrix_gemm", "128x32", {IMAGES, 1, 24, 24, 5, 7, 3, 2, 1}},
                 {NULL, "gpu.depthwise", "4", {IMAGES, 16, 1, 1, 5, 7, 3, 1, 1}},
                 {"gpu.few_channels", "gpu.matrix_gemm", "128x32", {IMAGES, 1, 3, 24, 9, 11, 7, 2, 3}}};
    static struct tensors near;
    static struct tensors far;
    const struct recipe naive = recipe_of(NULL, "gpu.naive", "default");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            fill(&near, in_dtype(plain_layer(cases[i].layer), CONVOY_F16), pass, small_integer);
            far = near;
            struct problem apart = near.dense;
            apart.x.batch = apart.y.batch = FAR_STRIDE;
            const struct recipe recipe = recipe_of(cases[i].rewrite, cases[i].solver, cases[i].configuration);
            assert_true(run_recipe(&naive, &near.dense, &near) && run_recipe(&recipe, &apart, &far));
            assert_memory_equal(near.pieces, far.pieces, sizeof near.pieces);
        }
}

static double positive(uint64_t *seed) { return 1 + (double)draw(seed, 0, 999999) / 1e6; }

/* Cutting the inputs off would make these sums too small by 7e-4 of themselves. */
static void tf32_rounds_its_inputs_to_the_nearest(void **state) {
    (void)state;
    static struct tensors exact;
    static struct tensors rounded;
    const struct recipe naive = recipe_of(NULL, "gpu.naive", "default");
    const struct recipe tf32 = recipe_of(NULL, "gpu.tf32_gemm", "64x64");
    fill(&exact, plain_layer((struct plain){IMAGES, 1, 96, 40, 5, 7, 1, 1, 0}), CONVOY_FORWARD, positive);
    rounded = exact;
    assert_true(run_recipe(&naive, &exact.dense, &exact));
    if (!run_recipe(&tf32, &exact.dense, &rounded)) {
        print_message("skipped: the device has no TF32\n");
        skip();
    }
    double worst = 0;
    for (int64_t i = 0; i < 40 * 5 * 7; i++)
        worst = fmax(worst, fabs(element_load(CONVOY_F32, rounded.pieces[TENSOR_Y][0], i) /
                                     element_load(CONVOY_F32, exact.pieces[TENSOR_Y][0], i) -
                                 1));
    assert_true(worst > 1e-5 && worst < 2e-4);
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(images_may_lie_over_2_to_the_31_elements_apart),
        cmocka_unit_test(tf32_rounds_its_inputs_to_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
