/* Every problem survives being written as a driver line and read back. */
#include <string.h>

#include "base/error.h"
#include "find/verify/random.h"
#include "problem/driver/layer.h"
#include "problem/driver/read.h"
#include "problem/driver/write.h"
#include "problem/types.h"
#include "test/support/fixtures.h"

static int32_t draw(uint64_t *seed, int32_t least, int32_t most) {
    return least + (int32_t)(splitmix_next(seed) % (uint64_t)(most - least + 1));
}

/* Sets only what has an effect, so that the layer can be compared as bytes. It need not be valid. */
static convoy_problem random_layer(uint64_t *seed) {
    convoy_problem layer = {.size = sizeof layer};
    layer.pass = draw(seed, CONVOY_FORWARD, CONVOY_BACKWARD_FILTER);
    layer.dtype = draw(seed, CONVOY_F32, CONVOY_U8);
    layer.spatial_rank = draw(seed, 1, AXES);
    layer.transposed = draw(seed, 0, 1);
    layer.batch = draw(seed, 0, 4);
    layer.groups = draw(seed, 1, 3);
    layer.in_channels = layer.groups * draw(seed, 1, 4);
    layer.out_channels = layer.groups * draw(seed, 1, 4);
    layer.has_bias = layer.pass != CONVOY_BACKWARD_DATA && draw(seed, 0, 1);
    layer.has_residual = draw(seed, 0, 1);
    if (layer.pass == CONVOY_FORWARD) {
        layer.has_scale = draw(seed, 0, 1);
        layer.activation = draw(seed, CONVOY_IDENTITY, CONVOY_HARD_SWISH);
        if (layer.activation == CONVOY_LEAKY_RELU) layer.leaky_slope = draw(seed, -9, 9) / 7.0;
    }
    int32_t *const types[] = {&layer.w_dtype, &layer.y_dtype, &layer.bias_dtype};
    for (int t = 0; t < 2 + layer.has_bias; t++) {
        const int32_t type = draw(seed, 0, CONVOY_I32);
        *types[t] = type == default_dtype(layer.dtype, TENSOR_W + t) ? 0 : type;
    }
    layer.has_w_zero = dtype_is_byte(layer_dtype(&layer, TENSOR_W)) && draw(seed, 0, 1);
    for (int i = 0; i < layer.spatial_rank; i++) {
        layer.in_size[i] = draw(seed, 1, 12);
        layer.filter_size[i] = draw(seed, 1, 4);
        layer.stride[i] = draw(seed, 1, 3);
        layer.dilation[i] = draw(seed, 1, 3);
        layer.pad_begin[i] = draw(seed, 0, 2);
        layer.pad_end[i] = draw(seed, 0, 2);
        layer.output_padding[i] = layer.transposed ? draw(seed, 0, 3) : 0;
    }
    int32_t *const layouts[TENSORS] = {&layer.x_layout, &layer.w_layout, &layer.y_layout};
    int64_t *const strides[TENSORS] = {layer.x_strides, layer.w_strides, layer.y_strides};
    for (int t = 0; t < TENSORS; t++) {
        *layouts[t] = draw(seed, CONVOY_CHANNELS_FIRST, CONVOY_STRIDED);
        for (int i = 0; i < layer.spatial_rank + 2 && *layouts[t] == CONVOY_STRIDED; i++)
            strides[t][i] = draw(seed, -3, 3) * (INT64_C(1) << 7 * i);
    }
    return layer;
}

static struct driver_command read_back(const char *line) {
    struct driver_command command;
    const char *cursor = line;
    if (driver_read(&(struct driver_overrides){0}, &cursor, &command) != DRIVER_CONVOLUTION)
        fail_msg("could not read \"%s\": %s", line, error_text());
    assert_int_equal(command.count, 1);
    return command;
}

static void random_problems_survive(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int tested = 0; tested < 5000;) {
        convoy_problem layer = random_layer(&seed);
        struct problem problem;
        if (problem_from_public(&layer, &problem) != CONVOY_OK) continue;
        const bool constant_filter = layer.pass != CONVOY_BACKWARD_FILTER && draw(&seed, 0, 1);
        const int64_t calls = draw(&seed, 0, 2);

        const struct driver_line line = driver_write(&layer, constant_filter, calls);
        const struct driver_command command = read_back(line.text);
        layer_name_layouts(&layer);
        const struct problem named = canonical(&layer);
        assert_true(problem_equals(&named, &problem));
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bytes are what is promised */
        if (memcmp(&command.problems[0].layer, &layer, sizeof layer) != 0) fail_msg("%s changed", line.text);
        assert_int_equal(command.problems[0].constant_filter, constant_filter);
        assert_int_equal(command.calls, calls);
        tested++;
    }
}

static void types_are_written_as_they_differ_from_xs(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.x_dtype = layer.w_dtype = CONVOY_BF16;
    layer.activation = CONVOY_LEAKY_RELU;
    layer.leaky_slope = 0.2;
    const struct driver_line line = driver_write(&layer, false, 1);
    assert_mentions(line.text, "convbfp16 ");
    assert_mentions(line.text,
                    "-b 1 --activation leaky-relu --leaky_slope 0.2 --out_dtype f32 --bias_dtype f32");
    const struct driver_command command = read_back(line.text);
    const struct problem written = canonical(&layer), read = canonical(&command.problems[0].layer);
    assert_memory_equal(&written, &read, sizeof read);
}

static void a_plain_problem_needs_only_miopens_flags(void **state) {
    (void)state;
    const convoy_problem layer = {.size = sizeof layer,
                                  .dtype = CONVOY_F16,
                                  .spatial_rank = 2,
                                  .batch = 8,
                                  .in_channels = 4,
                                  .out_channels = 6,
                                  .in_size = {10, 12},
                                  .filter_size = {3, 5},
                                  .pad_begin = {1, 2},
                                  .pad_end = {1, 2}};
    assert_string_equal(
        driver_write(&layer, false, 1).text,
        "convfp16 -n 8 -c 4 -H 10 -W 12 -k 6 -y 3 -x 5 -p 1 -q 2 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_problems_survive),
        cmocka_unit_test(types_are_written_as_they_differ_from_xs),
        cmocka_unit_test(a_plain_problem_needs_only_miopens_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
