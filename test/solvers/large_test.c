/* Sizes at which an offset or a count of 16 or 32 bits would wrap. The largest case needs 9 GiB. */
#include <string.h>

#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static convoy_context *context;

static void need_memory(const convoy_problem *layer) {
    const struct problem problem = canonical(layer);
    struct trial trial;
    if (trial_create(&problem, &trial) == CONVOY_OUT_OF_MEMORY) {
        print_message("skipped: %s\n", convoy_last_error());
        skip();
    }
    trial_destroy(&trial);
}

static void check_unless_naive(const convoy_plan *plan, const convoy_problem *layer) {
    if (strcmp(convoy_plan_solver(plan), NAIVE) != 0) assert_plan_is_right(plan, layer);
}

static void check(convoy_problem base, bool every_solver) {
    need_memory(&base);
    for (int i = 0; i < 6; i++) {
        const convoy_problem layer =
            in_layout(in_pass(base, (enum convoy_pass)(i % 3)), (enum convoy_layout)(i / 3));
        assert_gets_fast_plan(context, &layer, false);
        if (every_solver) {
            each_solver_plan(context, &layer, false, check_unless_naive);
            continue;
        }
        convoy_plan *plan = new_plan(context, &layer, NULL);
        assert_plan_is_right(plan, &layer);
        convoy_plan_destroy(plan);
    }
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void batch_channels_and_groups_may_pass_16_bits(void **state) {
    (void)state;
    check(plain_layer((struct plain){65539, 1, 4, 5, 3, 4, 3, 1, 1}), true);
    check(plain_layer((struct plain){2, 1, 65539, 5, 3, 4, 3, 1, 1}), true);
    check(plain_layer((struct plain){2, 1, 5, 65539, 3, 4, 3, 1, 1}), true);
    check(plain_layer((struct plain){2, 65539, 1, 1, 3, 4, 3, 1, 1}), true);
    check(line_layer((struct plain){2, 65539, 4, 4, 1, 5, 3, 1, 1}), true);
}

static void the_patches_may_pass_32_bits_while_the_tensors_do_not(void **state) {
    (void)state;
    check(volume_layer((struct plain){1, 1, 256, 4, 146, 258, 3, 1, 1}, 19), true);
}

static void one_image_of_x_may_pass_31_bits(void **state) {
    (void)state;
    check(plain_layer((struct plain){1, 1, 256, 4, 2941, 2951, 3, 2, 1}), false);
}

static void a_batch_of_y_may_pass_31_bits(void **state) {
    (void)state;
    check(plain_layer((struct plain){134, 1, 2, 512, 179, 181, 2, 1, 1}), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_channels_and_groups_may_pass_16_bits),
        cmocka_unit_test(one_image_of_x_may_pass_31_bits),
        cmocka_unit_test(a_batch_of_y_may_pass_31_bits),
        cmocka_unit_test(the_patches_may_pass_32_bits_while_the_tensors_do_not),
    };
    return run_with_context(tests, &context, 0);
}
