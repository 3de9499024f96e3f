/* A filter that any candidate has packed serves the same layer at every batch and size of image. */
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "problem/driver/write.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

enum { LAYERS = 150, GPU_LAYERS = 2, MOST_PACKERS = 256 };

struct survey {
    convoy_context *context;
    convoy_problem layer;
    struct problem problem;
    uint64_t seed;
    int count;
    struct packer {
        struct recipe_text text;
        uint64_t id;
    } packers[MOST_PACKERS];
};

/* The smallest extent that gives an output, which is 1 unless the filter or the padding forbids it. */
static int64_t least_extent(const convoy_problem *layer, int i) {
    const int64_t window = layer->dilation[i] * (layer->filter_size[i] - 1) + 1;
    const int64_t overhang = window - layer->pad_begin[i] - layer->pad_end[i];
    if (!layer->transposed) return max64(overhang, 1);
    return 1 + max64(ceil_div(1 - overhang - layer->output_padding[i], layer->stride[i]), 0);
}

static convoy_problem resized(struct survey *survey, int64_t batch, int64_t growth) {
    convoy_problem layer = survey->layer;
    const bool filter_repeats = layer.w_strides[0] == 0 || layer.w_strides[1] == 0;
    layer.batch = batch;
    for (int i = 0; i < layer.spatial_rank; i++) layer.in_size[i] = least_extent(&layer, i) + growth;
    /* An image and a filter that both repeat along the channels make a sum of equal terms. Its rounding
     * errors all lean one way, which the bound on an element is not meant for. */
    do {
        draw_strides(&survey->seed, &layer, ROLE_X);
        draw_strides(&survey->seed, &layer, ROLE_Y);
    } while (filter_repeats && (layer.x_strides[1] == 0 || layer.y_strides[1] == 0));
    return layer;
}

/* Only plans if there is no packed filter. */
static void assert_serves(struct survey *survey, const convoy_plan *packer, const void *packed,
                          convoy_problem layer) {
    const uint64_t id = convoy_plan_packed_filter_id(packer);
    convoy_plan *plan = NULL;
    if (convoy_plan_create(survey->context, &layer,
                           PLAN_OPTIONS(.constant_filter = 1, .packed_filter_id = id), &plan) != CONVOY_OK) {
        fail_msg("nothing reads the filter of %s in %s:\n%s\n%s\n%s", convoy_plan_solver(packer),
                 candidate_of(packer, 0).configuration, driver_write(&survey->layer, true, 1).text,
                 driver_write(&layer, true, 1).text, convoy_last_error());
    }
    assert_int_equal(convoy_plan_packed_filter_id(plan), id);
    assert_int_equal(convoy_plan_packed_filter_size(plan), convoy_plan_packed_filter_size(packer));
    if (packed) {
        struct call call = new_call(plan, &layer);
        call.args.packed_w = packed;
        assert_run_is_right(plan, &layer, &call);
        call_destroy(&call);
    }
    convoy_plan_destroy(plan);
}

static void try_packer(struct survey *survey, const struct packer *packer) {
    static const int64_t large_growth[] = {0, 1 << 24, 5000, 300};
    convoy_plan *plan = pinned_plan(
        survey->context, &survey->layer,
        PLAN_OPTIONS(.constant_filter = 1, .solver = packer->text.solver, .packed_filter_id = packer->id));
    if (!plan) return;
    struct call call = new_call(plan, &survey->layer);
    assert_serves(survey, plan, call.packed_w, resized(survey, 1, 0));
    assert_serves(survey, plan, call.packed_w, resized(survey, 2, draw(&survey->seed, 1, 4)));
    assert_serves(survey, plan, call.packed_w, resized(survey, 0, 1));
    assert_serves(survey, plan, NULL, resized(survey, 100000, 0));
    assert_serves(survey, plan, NULL, resized(survey, 3, large_growth[survey->layer.spatial_rank]));
    call_destroy(&call);
    convoy_plan_destroy(plan);
}

/* The API pins no configuration, so the ids come from the recipes. */
static convoy_status try_recipe(void *data, const struct recipe *recipe) {
    struct survey *survey = data;
    struct plan *plan = NULL;
    const char *reason = NULL;
    if (recipe_plan(recipe, &survey->context->context, &survey->problem, DEFAULT_WORKSPACE_LIMIT, &plan,
                    &reason) != CONVOY_OK)
        return CONVOY_OK;
    const struct packer packer = {recipe_to_text(recipe), plan->packed_id};
    plan_destroy(plan);
    for (const struct packer *seen = survey->packers; seen < survey->packers + survey->count; seen++)
        if (seen->id == packer.id && strcmp(seen->text.solver, packer.text.solver) == 0) return CONVOY_OK;
    assert_true(survey->count < MOST_PACKERS);
    survey->packers[survey->count++] = packer;
    try_packer(survey, &packer);
    return CONVOY_OK;
}

static void try_layers(enum convoy_layout layout) {
    static struct survey survey;
    survey.context = estimating_context(1);
    for (int i = 0; i < (device_context() ? GPU_LAYERS : LAYERS); i++) {
        survey.seed = (uint64_t)i * 3 + layout;
        survey.layer = in_layout(
            random_typed_layer(&survey.seed, i % 2 ? CONVOY_BACKWARD_DATA : CONVOY_FORWARD), layout);
        survey.problem = canonical(&survey.layer);
        survey.problem.constant_filter = true;
        survey.count = 0;
        assert_ok(recipe_walk(&survey.context->context, &survey.problem, try_recipe, &survey));
        assert_true(survey.count > 0);
    }
    convoy_context_destroy(survey.context);
}

static void channels_first_filters_serve_every_size(void **state) {
    (void)state;
    try_layers(CONVOY_CHANNELS_FIRST);
}

static void channels_last_filters_serve_every_size(void **state) {
    (void)state;
    try_layers(CONVOY_CHANNELS_LAST);
}

static void strided_filters_serve_every_size_and_other_strides(void **state) {
    (void)state;
    try_layers(CONVOY_STRIDED);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(channels_first_filters_serve_every_size),
        SANDBOXED(channels_last_filters_serve_every_size),
        SANDBOXED(strided_filters_serve_every_size_and_other_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
