/* A caller's problem: what is refused and in what words, and the canonical form of the rest. */
#include <string.h>

#include "test/support/fixtures.h"

/* `changes` is an expression on `layer`, which starts as small_layer(). */
#define assert_invalid(changes, words) \
    do { \
        convoy_problem layer = small_layer(); \
        (void)(changes); \
        assert_error(problem_from_public(&layer, &(struct problem){0}), CONVOY_INVALID, words); \
    } while (0)

#define HUGE_EXTENT (INT64_C(1) << 40)

static void *set_strides(int32_t *layout, int64_t *strides, int64_t n, int64_t c, int64_t h, int64_t w) {
    *layout = CONVOY_STRIDED;
    return memcpy(strides, (int64_t[]){n, c, h, w}, 4 * sizeof *strides);
}

static void assert_same(const convoy_problem *a, const convoy_problem *b) {
    const struct problem first = canonical(a), second = canonical(b);
    assert_memory_equal(&first, &second, sizeof first);
}

static void unknown_kinds_are_refused(void **state) {
    (void)state;
    assert_invalid(layer.pass = 3, "problem.pass");
    assert_invalid(layer.dtype = 0, "problem.dtype");
    assert_invalid(layer.spatial_rank = 0, "problem.spatial_rank");
    assert_invalid(layer.spatial_rank = 4, "problem.spatial_rank");
    assert_invalid(layer.activation = CONVOY_HARD_SWISH + 1, "problem.activation");
    assert_invalid((layer.activation = CONVOY_RELU, layer.pass = CONVOY_BACKWARD_DATA), "problem.activation");
    assert_invalid((layer.has_scale = 1, layer.pass = CONVOY_BACKWARD_FILTER), "problem.has_scale");
    assert_invalid((layer.activation = CONVOY_LEAKY_RELU, layer.leaky_slope = NAN), "problem.leaky_slope");
    assert_invalid(layer.x_dtype = -1, "problem.x_dtype");
    assert_invalid(layer.bias_dtype = 99, "problem.bias_dtype");
    assert_invalid(layer.w_layout = 3, "problem.w_layout");
    assert_invalid((layer.transposed = 1, layer.y_layout = -1), "problem.y_layout");
    assert_invalid(layer.has_w_zero = 1, "problem.has_w_zero is set, but w is f32");
}

static void unsupported_mixes_are_refused_by_name(void **state) {
    (void)state;
    static const struct {
        int32_t x, w, y, bias;
        const char *words;
    } cases[] = {
        {CONVOY_F16, CONVOY_BF16, CONVOY_F32, CONVOY_F32, "x in f16, w in bf16, bias in f32 and y in f32"},
        {CONVOY_F16, CONVOY_F32, CONVOY_F16, 0, "x in f16, w in f32 and y in f16"},
        {CONVOY_F32, CONVOY_F32, CONVOY_BF16, 0, "x in f32, w in f32 and y in bf16"},
        {CONVOY_F32, CONVOY_F32, CONVOY_F32, CONVOY_F16, "bias in f16"},
        {CONVOY_F64, CONVOY_F64, CONVOY_F64, CONVOY_F32, "bias in f32 and y in f64"},
        {CONVOY_I8, CONVOY_I8, CONVOY_F16, 0, "x in i8, w in i8 and y in f16"},
        {CONVOY_F32, CONVOY_I8, CONVOY_F32, 0, "x in f32, w in i8 and y in f32"},
        {CONVOY_U8, CONVOY_I8, CONVOY_U8, CONVOY_I8, "bias in i8"},
        {CONVOY_I32, CONVOY_I32, CONVOY_I32, 0, "x in i32, w in i32 and y in i32"},
    };
    for (size_t i = 0; i < 2 * (sizeof cases / sizeof *cases); i++) {
        convoy_problem layer = small_layer();
        layer.transposed = i % 2 != 0;
        layer.x_dtype = cases[i / 2].x;
        layer.w_dtype = cases[i / 2].w;
        layer.y_dtype = cases[i / 2].y;
        layer.bias_dtype = cases[i / 2].bias;
        layer.has_bias = layer.bias_dtype != 0;
        assert_error(problem_from_public(&layer, &(struct problem){0}), CONVOY_UNSUPPORTED,
                     cases[i / 2].words);
    }
}

static void impossible_shapes_are_refused(void **state) {
    (void)state;
    assert_invalid(layer.batch = -1, "problem.batch");
    assert_invalid(layer.in_channels = 0, "problem.in_channels");
    assert_invalid(layer.groups = 4, "problem.in_channels is 6, which groups (4) does not divide");
    assert_invalid(layer.groups = 3, "problem.out_channels");
    assert_invalid(layer.in_size[1] = 0, "problem.in_size[1]");
    assert_invalid(layer.stride[0] = -1, "problem.stride[0]");
    assert_invalid(layer.pad_end[1] = -1, "problem.pad_end[1]");
    assert_invalid(layer.output_padding[0] = 1, "problem.output_padding[0]");
    assert_invalid(layer.dilation[0] = 5, "there is no output");
    assert_invalid((layer.transposed = 1, layer.pad_begin[0] = 8), "there is no output");
}

static void sizes_that_overflow_are_refused(void **state) {
    (void)state;
    assert_invalid(layer.batch = INT64_MAX, "problem.batch");
    assert_invalid((layer.batch = HUGE_EXTENT, layer.in_size[0] = HUGE_EXTENT), "the size of x overflows");
    assert_invalid((layer.batch = 0, layer.in_size[0] = layer.in_size[1] = HUGE_EXTENT), "overflows");
    assert_invalid(layer.in_channels = layer.out_channels = HUGE_EXTENT, "the size of w overflows");
    assert_invalid(layer.filter_size[0] = layer.dilation[0] = HUGE_EXTENT, "problem.filter_size[0]");
    assert_invalid((layer.transposed = 1, layer.in_size[1] = layer.stride[1] = HUGE_EXTENT), "stride[1]");
    assert_invalid(set_strides(&layer.x_layout, layer.x_strides, INT64_MIN, 1, 1, 1), "problem.x_strides");
    assert_invalid((layer.in_size[1] = 1 << 20, layer.stride[0] = HUGE_EXTENT), "an offset overflows");
}

/* Each tensor is within its own limit. */
static void the_work_has_a_limit_too(void **state) {
    (void)state;
    convoy_problem line = {.size = sizeof line,
                           .dtype = CONVOY_F32,
                           .spatial_rank = 1,
                           .batch = 1 << 20,
                           .in_channels = 1 << 20,
                           .out_channels = 1 << 20,
                           .in_size = {1},
                           .filter_size = {1}};
    struct problem problem;
    assert_ok(problem_from_public(&line, &problem));
    line.batch++;
    assert_invalid(layer = line, "multiply-adds overflows the limit of 2^60");
    line.batch = 0;
    line.in_size[0] = 1 << 21;
    assert_invalid(layer = line, "multiply-adds overflows the limit of 2^60");
}

static void only_the_result_may_not_overlap_itself(void **state) {
    (void)state;
    assert_invalid(set_strides(&layer.y_layout, layer.y_strides, 0, 1, 90, 10), "problem.y_strides");
    assert_invalid(set_strides(&layer.y_layout, layer.y_strides, 630, 1, 89, 10), "problem.y_strides");
    assert_invalid(
        (layer.pass = CONVOY_BACKWARD_FILTER, set_strides(&layer.w_layout, layer.w_strides, 54, 9, 3, 0)),
        "problem.w_strides");

    convoy_problem layer = small_layer();
    set_strides(&layer.x_layout, layer.x_strides, 0, 0, -1, 0);
    set_strides(&layer.y_layout, layer.y_strides, -1000, 100, 9, 7); /* interleaved, yet all apart */
    assert_int_equal(canonical(&layer).x.axis[HEIGHT], -1);
}

static void output_sizes_follow_the_formulas(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.stride[0] = 2;
    layer.stride[1] = 3;
    layer.dilation[1] = 2;
    layer.pad_end[0] = 4;
    int64_t size[3] = {0, 0, -1};
    assert_ok(convoy_problem_output_size(&layer, size));
    assert_memory_equal(size, ((int64_t[]){5, 3, -1}), sizeof size);

    layer.transposed = 1;
    layer.output_padding[1] = 5;
    assert_ok(convoy_problem_output_size(&layer, size));
    assert_memory_equal(size, ((int64_t[]){10, 32, -1}), sizeof size);
}

static void defaults_and_unused_fields_make_no_difference(void **state) {
    (void)state;
    const convoy_problem plain = small_layer();
    convoy_problem spelt = plain;
    spelt.groups = spelt.stride[0] = spelt.stride[1] = spelt.dilation[0] = spelt.dilation[1] = 1;
    spelt.x_dtype = spelt.w_dtype = spelt.y_dtype = spelt.bias_dtype = CONVOY_F32;
    spelt.dtype = CONVOY_F16;
    spelt.leaky_slope = 0.5;
    spelt.in_size[2] = spelt.y_strides[0] = -7;
    set_strides(&spelt.x_layout, spelt.x_strides, 378, 1, 54, 6);
    assert_same(&plain, &spelt);
}

static void axes_of_one_element_make_no_difference(void **state) {
    (void)state;
    convoy_problem last = small_layer();
    last.batch = last.in_channels = 1;
    convoy_problem other = last;
    other.x_layout = CONVOY_CHANNELS_FIRST;
    assert_same(&last, &other);
    set_strides(&other.x_layout, other.x_strides, INT64_MAX, -5, 9, 1);
    assert_same(&last, &other);

    convoy_problem line = small_layer(), plane = small_layer();
    line.spatial_rank = 1;
    line.in_size[0] = plane.in_size[1];
    plane.in_size[0] = plane.filter_size[0] = 1;
    plane.pad_begin[0] = plane.pad_end[0] = 0;
    assert_same(&line, &plane);
}

static void a_transposed_layer_is_the_other_pass_of_a_plain_one(void **state) {
    (void)state;
    convoy_problem plain = small_layer();
    plain.has_bias = 0;
    plain.stride[1] = 2;
    plain.x_layout = CONVOY_CHANNELS_FIRST;
    plain.pass = CONVOY_BACKWARD_DATA;

    convoy_problem transposed = plain;
    transposed.transposed = 1;
    transposed.pass = CONVOY_FORWARD;
    transposed.in_channels = plain.out_channels;
    transposed.out_channels = plain.in_channels;
    transposed.x_layout = plain.y_layout;
    transposed.y_layout = plain.x_layout;
    assert_ok(convoy_problem_output_size(&plain, transposed.in_size));
    assert_same(&plain, &transposed);

    transposed.has_bias = 1;
    assert_int_equal(canonical(&transposed).bias, BIAS_ON_X);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(unknown_kinds_are_refused),
        SANDBOXED(unsupported_mixes_are_refused_by_name),
        SANDBOXED(impossible_shapes_are_refused),
        SANDBOXED(sizes_that_overflow_are_refused),
        SANDBOXED(the_work_has_a_limit_too),
        SANDBOXED(only_the_result_may_not_overlap_itself),
        SANDBOXED(output_sizes_follow_the_formulas),
        SANDBOXED(defaults_and_unused_fields_make_no_difference),
        SANDBOXED(axes_of_one_element_make_no_difference),
        SANDBOXED(a_transposed_layer_is_the_other_pass_of_a_plain_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
