/* Every mix of types, in every solver and pass. */
#include <string.h>

#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

/* To keep this quick each mix meets a third of the layers, and f16 and bf16 meet all through several mixes.
 */
static void every_mix_is_right(void **state) {
    (void)state;
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
        for (int mix = 1; mix < mix_count(pass); mix++)
            for (int i = mix % 3; i < TYPICAL_LAYERS; i += 3) {
                convoy_problem layer = in_mix(in_pass(typical_layer(i), pass), mix);
                layer.has_residual = i / 3 > 0;
                harness_check(&layer, (struct conditions){.seed = (uint64_t)mix,
                                                          .constant_filter = i % 2,
                                                          .in_place = i / 3 > 1});
            }
}

static void halves_of_small_integers_are_the_nearest(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        harness_check_passes(in_dtype(typical_layer(i), i % 2 ? CONVOY_F16 : CONVOY_BF16),
                             (struct conditions){.data = DATA_SMALL_INTEGERS});
}

static void no_mix_falls_back_on_the_naive_solver(void **state) {
    (void)state;
    convoy_context *context = estimating_context(1);
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
        for (int mix = 0; mix < mix_count(pass); mix++)
            for (int i = 0; i < TYPICAL_LAYERS; i++) {
                const convoy_problem layer =
                    with_whole_epilogue(in_mix(in_pass(typical_layer(i), pass), mix), CONVOY_GELU);
                assert_gets_fast_plan(context, &layer, i % 2);
            }
    convoy_context_destroy(context);
}

/* So that the tests above miss no mix that the library takes. */
static void the_list_of_mixes_is_complete(void **state) {
    (void)state;
    enum { FLOATING = CONVOY_F64 };
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        convoy_problem layer = in_pass(typical_layer(0), pass);
        int accepted = 0;
        for (int i = 0; i < FLOATING * FLOATING * FLOATING * FLOATING; i++) {
            layer.x_dtype = 1 + i % FLOATING;
            layer.w_dtype = 1 + i / FLOATING % FLOATING;
            layer.y_dtype = 1 + i / FLOATING / FLOATING % FLOATING;
            layer.bias_dtype = 1 + i / FLOATING / FLOATING / FLOATING;
            if (convoy_problem_output_size(&layer, (int64_t[3]){0}) != CONVOY_OK) continue;
            accepted++;
            const struct problem wanted = canonical(&layer);
            bool is_listed = false;
            for (int mix = 0; mix < mix_count(pass) && !is_listed; mix++) {
                const convoy_problem listed = in_mix(layer, mix);
                const struct problem problem = canonical(&listed);
                is_listed = problem.bias_type == wanted.bias_type &&
                            memcmp(problem.types, wanted.types, sizeof wanted.types) == 0;
            }
            assert_true(is_listed);
        }
        assert_true(accepted >= mix_count(pass));
    }
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_mix_is_right),
        SANDBOXED(halves_of_small_integers_are_the_nearest),
        SANDBOXED(no_mix_falls_back_on_the_naive_solver),
        SANDBOXED(the_list_of_mixes_is_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
