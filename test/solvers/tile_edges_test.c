/* Every solver on each side of the sizes at which its tiles, panels, chunks and blocks end. */
#include "base/arithmetic.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

/* Small integers make a single missing or doubled term show. */
static void check(convoy_problem layer) {
    static uint64_t seed;
    struct conditions conditions = {.data = DATA_SMALL_INTEGERS, .constant_filter = draw(&seed, 0, 1)};
    conditions.seed = seed;
    harness_check_passes(layer, conditions);
}

/* Tries each size from 1 to `all_up_to`, and then one less than each edge, the edge and one more. */
static void sweep(void (*try_size)(int64_t size), int64_t all_up_to, const int64_t *edges) {
    for (int64_t size = 1; size <= all_up_to; size++) try_size(size);
    for (; *edges; edges++)
        for (int64_t size = *edges - 1; size <= *edges + 1; size++) try_size(size);
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void try_rows(int64_t rows) {
    check(line_layer((struct plain){1, 1, 5, 3, 1, rows, 1, 1, 0}));
    check(line_layer((struct plain){1, 1, 4, 5, 1, rows, 3, 1, 1}));
    check(line_layer((struct plain){1, 3, 2, 2, 1, rows, 2, 1, 1}));
}

static void rows_end_anywhere_in_a_tile_or_a_block(void **state) {
    (void)state;
    sweep(try_rows, 13, (const int64_t[]){48, 60, 64, 96, 120, 128, 192, 240, 256, 0});
}

static void try_winograd_tiles(int64_t tiles) {
    check(line_layer((struct plain){tiles, 1, 4, 4, 1, 3, 3, 1, 1}));
}

static void tiles_end_anywhere_in_a_block(void **state) {
    (void)state;
    sweep(try_winograd_tiles, 13, (const int64_t[]){32, 64, 96, 192, 0});
}

static void try_channels(int64_t channels) {
    check(plain_layer((struct plain){1, 1, 4, channels, 2, 3, 3, 1, 1}));
    check(plain_layer((struct plain){1, 1, channels, 4, 2, 3, 3, 1, 1}));
}

static void channels_end_anywhere_in_a_vector_a_panel_or_a_slab(void **state) {
    (void)state;
    sweep(try_channels, 9, (const int64_t[]){16, 32, 48, 64, 128, 256, 0});
}

static void try_depth(int64_t channels) {
    check(line_layer((struct plain){1, 1, channels, 3, 1, 7, 1, 1, 0}));
    check(line_layer((struct plain){1, 1, 3, channels, 1, 7, 1, 1, 0}));
}

static void try_taps(int64_t taps) { check(line_layer((struct plain){1, 1, 2, 3, 1, taps + 6, taps, 1, 1})); }

static void sums_end_anywhere_in_a_chunk(void **state) {
    (void)state;
    sweep(try_depth, 9, (const int64_t[]){16, 64, 256, 512, 1024, 0});
    sweep(try_taps, 0, (const int64_t[]){64, 128, 0});
}

static void try_depthwise_groups(int64_t groups) {
    check(plain_layer((struct plain){1, groups, 1, 1, 2, 3, 3, 1, 1}));
    check(plain_layer((struct plain){1, groups, 1, 1, 2, 3, 3, 2, 1}));
}

static void groups_end_anywhere_in_a_vector_or_a_slab(void **state) {
    (void)state;
    sweep(try_depthwise_groups, 9, (const int64_t[]){16, 32, 64, 128, 0});
    for (int64_t size = 2; size <= 16; size *= 2)
        for (int64_t groups = 2; groups <= 64 / size + 1; groups += groups < 9 ? 1 : 8)
            check(line_layer((struct plain){1, groups, size, size, 1, 7, 3, 1, 1}));
}

static void try_depthwise_width(int64_t width) {
    static const int64_t taps[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 31};
    for (size_t i = 0; i < COUNT_OF(taps); i++)
        for (int64_t stride = 1; stride <= 3; stride++)
            check(line_layer((struct plain){1, 2, 1, 1, 1, width, taps[i], stride, taps[i] / 2}));
}

static void try_depthwise_box(int64_t width) {
    check(plain_layer((struct plain){1, 5, 1, 1, 2, width, 3, 1, 1}));
    check(plain_layer((struct plain){1, 5, 1, 1, 2, 2 * width - width % 2, 3, 2, 1}));
}

static void depthwise_rows_have_any_width_taps_and_stride(void **state) {
    (void)state;
    sweep(try_depthwise_width, 30, (const int64_t[]){0});
    sweep(try_depthwise_box, 0, (const int64_t[]){56, 448, 0});
}

/* The channels fill a vector of any instruction set, and begin another. */
static void try_narrow_depthwise_width(int64_t width) {
    static uint64_t seed;
    for (int64_t taps = 2; taps <= 4; taps++)
        for (int64_t stride = 1; stride <= 2; stride++) {
            const convoy_problem layer =
                line_layer((struct plain){1, 17, 1, 1, 1, width * stride, taps, stride, taps / 2});
            check(in_dtype(layer, width % 2 ? CONVOY_F16 : CONVOY_BF16));
            if (device_context()) continue;
            const convoy_problem bytes = in_random_integers(&seed, layer);
            harness_check(&bytes, (struct conditions){.seed = seed});
        }
}

static void depthwise_rows_in_narrow_types_end_anywhere(void **state) {
    (void)state;
    sweep(try_narrow_depthwise_width, 2, (const int64_t[]){7, 14, 21, 0});
}

static void try_bf16_pairs(int64_t pairs) {
    check(in_dtype(line_layer((struct plain){1, 1, 2 * pairs, 17, 1, 2, 1, 1, 0}), CONVOY_BF16));
}

static void sums_of_bf16_end_anywhere_in_a_chunk(void **state) {
    (void)state;
    sweep(try_bf16_pairs, 5, (const int64_t[]){256, 1024, 0});
}

static void maps_end_anywhere_in_a_winograd_tile(void **state) {
    (void)state;
    for (int64_t height = 1; height <= 14; height++)
        for (int64_t width = 1; width <= 14; width++)
            check(plain_layer((struct plain){1, 1, 4, 4, height, width, 3, 1, 1}));
}

static void try_volume(int64_t depth) {
    check(volume_layer((struct plain){1, 1, 4, 5, 3, 5, 3, 1, 1}, depth));
    check(volume_layer((struct plain){2, 1, 5, 4, 4, 3, 3, 1, 0}, depth + 2));
}

static void volumes_end_anywhere_in_a_block_of_depths(void **state) {
    (void)state;
    sweep(try_volume, 3, (const int64_t[]){8, 16, 0});
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(rows_end_anywhere_in_a_tile_or_a_block),
        SANDBOXED(tiles_end_anywhere_in_a_block),
        SANDBOXED(channels_end_anywhere_in_a_vector_a_panel_or_a_slab),
        SANDBOXED(sums_end_anywhere_in_a_chunk),
        SANDBOXED(groups_end_anywhere_in_a_vector_or_a_slab),
        SANDBOXED(depthwise_rows_have_any_width_taps_and_stride),
        SANDBOXED(depthwise_rows_in_narrow_types_end_anywhere),
        SANDBOXED(sums_of_bf16_end_anywhere_in_a_chunk),
        SANDBOXED(maps_end_anywhere_in_a_winograd_tile),
        SANDBOXED(volumes_end_anywhere_in_a_block_of_depths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
