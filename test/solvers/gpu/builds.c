/* Serves scripts/check-gpu-code, in two steps that need different libraries:
 *
 *     gpu_builds list cuda|hip
 *         on a stand-in, prints each build that plans ask of its first device: a file, and the options;
 *     gpu_builds compile cuda|hip ARCHITECTURE
 *         with a real compiler, builds each line of the input: a file to write, then a line of the list. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "context/gpu/compiler.h"
#include "kernels/gpu/arguments.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/recipe.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layers.h"
#include "test/support/fixtures.h"

static void print_builds(const struct plan *plan) {
    const struct kernels *kernels = plan->kernels;
    for (const struct kernel *each = kernels->items; each < kernels->items + kernels->count; each++) {
        char *options = kernel_options(each);
        printf("%s %s\n", each->source->file, options);
        memory_free(options);
    }
    for (size_t i = 0; i < plan->child_count; i++) print_builds(plan->children[i]);
}

struct survey {
    struct context context;
    struct problem problem;
};

static convoy_status print_recipe(void *data, const struct recipe *recipe) {
    const struct survey *survey = data;
    struct plan *plan = NULL;
    const char *reason = NULL;
    const bool is_exact = recipe_traits(recipe) & TRAIT_BUILT_PER_SHAPE;
    if (is_exact && (recipe->count > 1 || recipe->steps[0].configuration->tuning_only)) return CONVOY_OK;
    if (recipe_plan(recipe, &survey->context, &survey->problem, SIZE_MAX, &plan, &reason) == CONVOY_OK)
        print_builds(plan);
    plan_destroy(plan);
    return CONVOY_OK;
}

static void print_layer(convoy_problem layer, bool compiles) {
    struct survey survey = {.context = *device_context()};
    survey.context.flags.allow_tf32 = true;
    survey.context.flags.skip_slow_narrow_solvers = !compiles;
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        const convoy_problem one = in_pass(layer, pass);
        survey.problem = canonical(&one);
        assert_ok(recipe_walk(&survey.context, &survey.problem, print_recipe, &survey));
    }
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static int list(void) {
    static const struct plain layers[] = {
        {32, 1, 128, 128, 28, 28, 3, 1, 1}, {32, 1, 3, 64, 224, 224, 7, 2, 3},
        {32, 96, 1, 1, 28, 28, 3, 1, 1},    {32, 96, 1, 1, 28, 28, 3, 2, 1},
        {32, 96, 1, 1, 28, 28, 7, 1, 3},    {32, 96, 1, 1, 28, 28, 7, 2, 3},
        {32, 96, 1, 1, 28, 28, 3, 3, 1},    {32, 32, 8, 8, 28, 28, 3, 1, 1},
        {32, 32, 32, 32, 14, 14, 3, 1, 1},  {32, 32, 16, 16, 14, 14, 3, 1, 1},
        {32, 1, 64, 64, 56, 56, 3, 1, 1},   {32, 1, 32, 64, 56, 56, 3, 1, 1},
        {32, 1, 64, 32, 56, 56, 3, 1, 1},   {32, 1, 16, 16, 56, 56, 6, 1, 1},
        {32, 4, 8, 8, 56, 56, 8, 1, 1}};
    for (enum convoy_dtype dtype = CONVOY_F32; dtype <= CONVOY_F64; dtype++) {
        for (size_t i = 0; i < COUNT_OF(layers); i++)
            print_layer(in_dtype(plain_layer(layers[i]), dtype), i == 0);
        print_layer(in_layout(in_dtype(plain_layer(layers[0]), dtype), CONVOY_CHANNELS_FIRST), false);
    }
    for (enum convoy_dtype dtype = CONVOY_F32; dtype <= CONVOY_BF16;
         dtype++) { /* for the other maps of TMA */
        const struct plain wide = {32, 1, 256, 256, 14, 14, 1, 1, 0};
        print_layer(in_dtype(line_layer(wide), dtype), false);
        print_layer(in_dtype(volume_layer(layers[0], 8), dtype), false);
    }
    const convoy_problem long_strides = plain_layer((struct plain){2, 1, 64, 64, 6000, 6000, 3, 1, 1});
    print_layer(in_dtype(long_strides, CONVOY_F16), false);
    return EXIT_SUCCESS;
}

#define EACH_SOURCE(X) \
    X(bias_gradient) \
    X(col2im) \
    X(copy) \
    X(depthwise) \
    X(depthwise_gradient) X(gemm) X(halo) X(halo_gradient) X(im2col) X(naive) X(reduce) X(winograd)
KERNEL_SOURCE_FOR(wgmma_gemm, true, WGMMA_REGISTERS);
#define DECLARE(name) KERNEL_SOURCE(name);
#define ADDRESS(name) &name##_source,
EACH_SOURCE(DECLARE)

static convoy_status compile_line(const struct gpu_compiler *compiler, const char *architecture, char *line) {
    static const struct gpu_source *const sources[] = {&wgmma_gemm_source, EACH_SOURCE(ADDRESS)};
    const char *output = strsep(&line, " ");
    const char *name = line ? strsep(&line, " ") : "";
    const struct gpu_source *source = NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (strcmp(sources[i]->file, name) == 0) source = sources[i];
    if (!source) return FAIL(CONVOY_INVALID, "there is no kernel source called %s", name);

    struct gpu_binary binary;
    convoy_status status = gpu_compile(compiler, source, line ? line : "", architecture, &binary);
    if (binary.log && binary.log[0]) (void)fprintf(stderr, "%s %s:\n%s\n", name, line, binary.log);
    FILE *file = status == CONVOY_OK ? fopen(output, "wb") : NULL;
    const bool is_written = file && fwrite(binary.bytes, 1, binary.size, file) == binary.size;
    if (!(file && fclose(file) == 0 && is_written) && status == CONVOY_OK)
        status = FAIL(CONVOY_INVALID, "%s could not be written", output);
    memory_free(binary.bytes);
    memory_free(binary.log);
    return status;
}

static int compile(const struct vendor *vendor, const char *architecture) {
    static struct gpu_compiler compiler;
    if (!gpu_compiler_open(&compiler, vendor, vendor->compiler)) {
        (void)fprintf(stderr, "%s\n", compiler.library.text);
        return EXIT_FAILURE;
    }
    printf("%s\n", compiler.identity);
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (compile_line(&compiler, architecture, line) == CONVOY_OK) continue;
        (void)fprintf(stderr, "%s\n", error_text());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "compile") == 0)
        return compile(strcmp(argv[2], "hip") == 0 ? &hip_vendor : &cuda_vendor, argv[3]);
    if (argc-- == 3 && strcmp(*++argv, "list") == 0) device_take_argument(&argc, &argv);
    if (device_context()) return list();
    (void)fprintf(stderr, "usage: gpu_builds list cuda|hip, or gpu_builds compile cuda|hip ARCHITECTURE\n");
    return 2;
}
