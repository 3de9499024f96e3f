/* The backward passes are the adjoints of the forward one: <y, dy> = <x, dx> + <b, db> = <w, dw> + <b, db>.
 * This needs no reference, so it cannot share a misreading with one. */
#include <math.h>

#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"
#include "test/support/accuracy.h"

enum { LAYERS = 300, GPU_LAYERS = 12, PASS_COUNT = 3 };

struct inner_product {
    double value;
    double slack; /* the most that a result within the tolerance can move it, by Cauchy and Schwarz */
};

static struct inner_product inner_product(struct shape shape, const float *first, const float *second) {
    double sum = 0;
    double squares[2] = {0, 0};
    for (int64_t i = 0; i < shape_elements(&shape); i++) {
        const int64_t at = shape_offset(&shape, i);
        sum += (double)first[at] * second[at];
        squares[0] += (double)first[at] * first[at];
        squares[1] += (double)second[at] * second[at];
    }
    return (struct inner_product){sum, PROMISED_NORM * sqrt(squares[0] * squares[1])};
}

/* All three tensors are results in turn, so none may overlap itself. */
static convoy_problem draw_layer(uint64_t seed) {
    convoy_problem layer = random_layer(&seed, CONVOY_BACKWARD_FILTER);
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_DATA; pass++) {
        layer = in_pass(layer, pass);
        draw_strides(&seed, &layer, reference_result(&layer));
    }
    return layer;
}

static void check_identities(convoy_context *context, uint64_t seed) {
    const convoy_problem layer = draw_layer(seed);
    struct call calls[PASS_COUNT]; /* whose trial data are the same in every pass */
    for (int pass = 0; pass < PASS_COUNT; pass++) {
        const convoy_problem one = in_pass(layer, (enum convoy_pass)pass);
        convoy_plan *plan = new_plan(context, &one, NULL);
        calls[pass] = new_call(plan, &one);
        run_call(plan, &calls[pass]);
        convoy_plan_destroy(plan);
    }
    const convoy_args *forward = &calls[CONVOY_FORWARD].args;
    const convoy_args *data = &calls[CONVOY_BACKWARD_DATA].args;
    const convoy_args *filter = &calls[CONVOY_BACKWARD_FILTER].args;
    const struct shape channels = {{layer.has_bias, layer.out_channels, 1, 1, 1}, {0, 1}};
    const struct inner_product b = inner_product(channels, forward->bias, filter->bias_gradient);
    const struct inner_product y = inner_product(reference_shape(&layer, ROLE_Y), forward->out, data->dy);
    const struct inner_product sides[] = {
        inner_product(reference_shape(&layer, ROLE_X), forward->x, data->out),
        inner_product(reference_shape(&layer, ROLE_W), forward->w, filter->out)};
    for (int i = 0; i < 2; i++)
        if (!(fabs(y.value - b.value - sides[i].value) <= y.slack + b.slack + sides[i].slack))
            fail_msg("seed %d: <y, dy> - <b, db> is %.9g, but %s is %.9g", (int)seed, y.value - b.value,
                     i == 0 ? "<x, dx>" : "<w, dw>", sides[i].value);
    for (int pass = 0; pass < PASS_COUNT; pass++) call_destroy(&calls[pass]);
}

static void the_passes_are_adjoint(void **state) {
    (void)state;
    convoy_context *context = estimating_context(1);
    for (uint64_t seed = 1; seed <= (device_context() ? GPU_LAYERS : LAYERS); seed++)
        check_identities(context, seed);
    convoy_context_destroy(context);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {SANDBOXED(the_passes_are_adjoint)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
