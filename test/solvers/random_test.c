/* Every solver, configuration and instruction set on seeded random layers, types and epilogues. The
 * arguments, if any, are a GPU back end, the number of layers for each pass and the first seed. */
#include <stdlib.h>

#include "context/compiler.h"
#include "context/openblas.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

static uint64_t layer_count = 150;
static uint64_t first_seed = 1;

static void check_random_layers(enum convoy_pass pass) {
    for (uint64_t i = 0; i < layer_count; i++) {
        uint64_t seed = (first_seed + i) * 3 + (uint64_t)pass;
        (void)draw(&seed, 0, 0);
        const bool compiles = pass == CONVOY_FORWARD && i < 3;
        /* The few layers that may be compiled are of the kind that the compiler takes. */
        const convoy_problem layer = (compiles ? random_layer : random_typed_layer)(&seed, pass);
        struct conditions conditions = random_conditions(&seed, &layer);
        conditions.compiles = compiles;
        harness_check(&layer, conditions);
    }
}

static void forward_is_right(void **state) {
    (void)state;
    check_random_layers(CONVOY_FORWARD);
}

static void backward_data_is_right(void **state) {
    (void)state;
    check_random_layers(CONVOY_BACKWARD_DATA);
}

static void backward_filter_is_right(void **state) {
    (void)state;
    check_random_layers(CONVOY_BACKWARD_FILTER);
}

/* integers_test.c has more. These reach the solvers that take nothing else. */
static void integers_are_right(void **state) {
    (void)state;
    skip_on_gpu("integers are for the CPU");
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        const convoy_problem layer = in_integer_mix(typical_layer(i), 1);
        harness_check(&layer, (struct conditions){.seed = first_seed});
    }
}

static void every_configuration_was_reached(void **state) {
    (void)state;
    skip_on_gpu("gpu/solvers_test.c reaches each of a GPU's");
    struct context context = harness_context();
    bool has_openblas = false;
    (void)openblas_describe(&context, &has_openblas);
    const bool has_compiler = compiler_path(&context) != NULL;
    context_close(&context);
    if (!has_openblas || !has_compiler) {
        print_message("skipped: two solvers need OpenBLAS and a C compiler, and one of those is missing\n");
        skip();
    }
    for (const struct solver *const *solver = solver_table; *solver; solver++)
        for (const struct configuration *each = (*solver)->configurations; each->name; each++)
            if (!is_gpu_solver(*solver) && harness_coverage(*solver, each) == 0)
                fail_msg("%s never ran in %s", (*solver)->name, each->name);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    if (argc > 1) layer_count = strtoull(argv[1], NULL, 10);
    if (argc > 2) first_seed = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        SANDBOXED(forward_is_right),
        SANDBOXED(backward_data_is_right),
        SANDBOXED(backward_filter_is_right),
        SANDBOXED(integers_are_right),
        SANDBOXED(every_configuration_was_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
