/* The input is the fields of a convoy_problem. One that is refused must get an error text. One that passes
 * must have the reference's shape, fit a driver line and a record, and be safe for every solver to plan, at
 * any size. If it is small, one of those plans is run and checked. */
#include <math.h>
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "find/records/scope.h"
#include "problem/driver/write.h"
#include "problem/types.h"
#include "problem/view.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/round_trip.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"

enum { MOST_PRODUCTS = 20000, MOST_SPAN = 20000, MOST_WORKSPACE = 4 << 20 };

/* Mostly one of the `count` values from `least` on. */
static int32_t take_enum(struct input *input, int32_t least, int32_t count) {
    const int32_t choice = (int32_t)take_bytes(input, 1);
    return choice < 252 ? least + choice % count : (int32_t)take_number(input, -1);
}

static void take_types(struct input *input, convoy_problem *layer) {
    layer->dtype = take_enum(input, CONVOY_F32, CONVOY_I32);
    int32_t *const types[] = {&layer->x_dtype, &layer->w_dtype, &layer->y_dtype, &layer->bias_dtype};
    for (size_t i = 0; i < COUNT_OF(types); i++) *types[i] = take_enum(input, 0, CONVOY_I32 + 1);
    layer->has_w_zero = take_enum(input, 0, 2);
}

static void take_epilogue(struct input *input, convoy_problem *layer) {
    layer->has_bias = take_enum(input, 0, 2);
    layer->has_scale = take_enum(input, 0, 2);
    layer->has_residual = take_enum(input, 0, 2);
    layer->activation = take_enum(input, CONVOY_IDENTITY, CONVOY_HARD_SWISH + 1);
    const uint64_t bits = take_bytes(input, layer->activation == CONVOY_LEAKY_RELU ? sizeof bits : 0);
    memcpy(&layer->leaky_slope, &bits, sizeof bits);
}

static void take_axis(struct input *input, convoy_problem *layer, int i) {
    layer->in_size[i] = take_number(input, 1);
    layer->filter_size[i] = take_number(input, 1);
    layer->stride[i] = take_number(input, 0);
    layer->dilation[i] = take_number(input, 0);
    layer->pad_begin[i] = take_number(input, 0);
    layer->pad_end[i] = take_number(input, 0);
    layer->output_padding[i] = take_number(input, 0);
}

static int32_t take_layout(struct input *input, int64_t strides[2 + AXES]) {
    const int32_t layout = take_enum(input, CONVOY_CHANNELS_FIRST, CONVOY_STRIDED + 1);
    for (int i = 0; i < 2 + AXES && layout == CONVOY_STRIDED; i++) strides[i] = take_number(input, 0);
    return layout;
}

/* Zeros make a valid layer. */
static convoy_problem take_layer(struct input *input) {
    convoy_problem layer = {.size = sizeof layer};
    layer.pass = take_enum(input, CONVOY_FORWARD, PASSES);
    layer.spatial_rank = take_enum(input, 1, AXES);
    layer.transposed = take_enum(input, 0, 2);
    layer.batch = take_number(input, 1);
    layer.groups = take_number(input, 0);
    const uint64_t factor = take_choice(input, 8) < 7 ? (uint64_t)max64(layer.groups, 1) : 1;
    layer.in_channels = (int64_t)(factor * (uint64_t)take_number(input, 1));
    layer.out_channels = (int64_t)(factor * (uint64_t)take_number(input, 1));
    for (int i = 0; i < min64(layer.spatial_rank, AXES); i++) take_axis(input, &layer, i);
    layer.x_layout = take_layout(input, layer.x_strides);
    layer.w_layout = take_layout(input, layer.w_strides);
    layer.y_layout = take_layout(input, layer.y_strides);
    take_types(input, &layer);
    take_epilogue(input, &layer);
    return layer;
}

static void check_shape(const convoy_problem *layer, const int64_t *size) {
    const struct shape y = reference_shape(layer, ROLE_Y);
    for (int i = 0; i < layer->spatial_rank; i++)
        assert_int_equal(size[i], y.extent[2 + AXES - layer->spatial_rank + i]);
}

static void check_record(const struct context *context, const struct problem *problem) {
    const struct record_key key = {problem, device_key_of(context)};
    assert_ok(record_check(
        &(struct record){.rows = &(struct row){.seconds = 1}, .row_count = 1, .key = stored_key_of(&key)}));
}

/* ---- Planning and running ---- */

/* The GPUs are the stand-ins. Their plans are made, but not loaded. */
static const struct context *take_context(struct input *input) {
    static const char *const devices[] = {"cuda:0", "hip:0"};
    static convoy_context *gpus[COUNT_OF(devices)];
    const int choice = take_choice(input, FUZZ_ISAS + COUNT_OF(devices));
    if (choice < FUZZ_ISAS) return &fuzz_context(choice)->context;
    const int gpu = choice - FUZZ_ISAS;
    if (!gpus[gpu]) gpus[gpu] = new_context(CONTEXT_OPTIONS(.device = devices[gpu], .allow_tf32 = CONVOY_ON));
    return &gpus[gpu]->context;
}

struct survey {
    const struct context *context;
    struct problem problem;
    size_t workspace_limit;
    int plans_to_pass; /* before the one to run, which is the last if there are too few */
};

static struct recipe chosen;

static bool is_chosen(const struct recipe *recipe) {
    return recipe->count == chosen.count &&
           memcmp(recipe->steps, chosen.steps, (size_t)chosen.count * sizeof *chosen.steps) == 0;
}

static convoy_status plan_recipe(void *data, const struct recipe *recipe) {
    struct survey *survey = data;
    struct plan *plan = NULL;
    const char *reason = NULL;
    const convoy_status status =
        recipe_plan(recipe, survey->context, &survey->problem, survey->workspace_limit, &plan, &reason);
    if (status == CONVOY_UNSUPPORTED) {
        assert_non_null(reason);
        return CONVOY_OK;
    }
    assert_ok(status);
    assert_true(plan_workspace_size(plan) <= survey->workspace_limit);
    assert_true(plan_seconds(plan) > 0 && isfinite(plan_seconds(plan)));
    if (plan_workspace_size(plan) <= MOST_WORKSPACE && survey->plans_to_pass-- >= 0) chosen = *recipe;
    plan_destroy(plan);
    return CONVOY_OK;
}

/* The reference's bounds on errors hold only for an activation that does not magnify them. */
static bool can_be_checked(const struct problem *problem) {
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const struct view view = view_of(problem, tensor);
        if (view_elements(&view) > MOST_SPAN || range_count(view_span(&view)) > MOST_SPAN) return false;
    }
    return problem->batch > 0 && problem_products(problem) <= MOST_PRODUCTS &&
           fabs(problem->leaky_slope) <= 1;
}

static void plan_and_run(struct input *input, const convoy_problem *layer, struct survey *survey) {
    const int shift = take_choice(input, 63);
    survey->workspace_limit = MAX_WORKSPACE_LIMIT >> shift;
    survey->plans_to_pass = take_choice(input, 64);
    chosen.count = 0;
    print_message("on %s within %zu bytes: %s\n", survey->context->device.name, survey->workspace_limit,
                  driver_write(layer, survey->problem.constant_filter, 1).text);
    assert_ok(recipe_walk(survey->context, &survey->problem, plan_recipe, survey));
    if (survey->context->gpu.session || !can_be_checked(&survey->problem)) return;
    harness_check(layer, (struct conditions){.context = survey->context,
                                             .wants = is_chosen,
                                             .may_cancel = true,
                                             .constant_filter = survey->problem.constant_filter,
                                             .has_limit = true,
                                             .workspace_limit = survey->workspace_limit});
}

void fuzz_one(struct input *input) {
    const convoy_problem layer = take_layer(input);
    int64_t size[AXES];
    error_set("%s", "");
    const convoy_status status = convoy_problem_output_size(&layer, size);
    if (status != CONVOY_OK) {
        assert_true(status == CONVOY_INVALID || status == CONVOY_UNSUPPORTED);
        assert_string_not_equal(convoy_last_error(), "");
        return;
    }
    struct survey survey = {take_context(input), .problem = canonical(&layer)};
    survey.problem.constant_filter = take_choice(input, 2) && layer.pass != CONVOY_BACKWARD_FILTER;
    check_shape(&layer, size);
    check_record(survey.context, &survey.problem);
    (void)round_trip(&layer, survey.problem.constant_filter);
    if (layer.batch > 0 && types_check_pass(&layer) == CONVOY_OK) plan_and_run(input, &layer, &survey);
}
