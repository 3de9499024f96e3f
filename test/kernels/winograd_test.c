/* Winograd's transforms, against kernels/cpu/kernels.h: with a product of their points, channel by channel,
 * they give the convolution or its gradient. The guard gets the memory that its contract asks for, and
 * test/solvers/guard_test.c tests its verdicts. */
#include "test/kernels/epilogues.h"

/* Of a result in f32, relative to the most that the magnitudes of its terms can add up to. */
#define BOUND 1e-5

enum { LARGEST_FLOAT = 8, LARGEST_EXACT_X = 255, LARGEST_EXACT_W = 34 /* which grows 31 * 31 times */ };

/* A row of tiles. */
struct shape {
    const struct winograd_kernels *grid;
    bool is_exact;
    int taps[2];
    int64_t tiles, channels;
};

static int outputs_of(struct shape shape, int axis) {
    return shape.grid->points[axis] + 1 - shape.taps[axis];
}
static int64_t points_of(struct shape shape) { return shape.grid->points[0] * shape.grid->points[1]; }

/* The samples that exist, with a word for each channel, and a transform of them that lacks its points. */
struct image {
    struct array *array;
    int64_t terms; /* of a word */
    struct transform transform;
};

static struct image make_image(const char *name, enum convoy_dtype type, struct shape shape, int64_t tiles,
                               struct tile_axis rows, struct tile_axis columns) {
    describe(", %s in [%d, %d) by [%d, %d)", name, (int)rows.begin, (int)rows.end, (int)columns.begin,
             (int)columns.end);
    columns.step = draw_step(shape.channels);
    const int64_t row = extent(columns.end - columns.begin, shape.channels, columns.step);
    rows.step = draw_step(row);
    const int64_t terms = (int64_t)(sizeof(float) / dtype_size(type));
    return (struct image){blank(name, type, extent(rows.end - rows.begin, row, rows.step) * terms),
                          terms,
                          {.origin = -rows.begin * rows.step - columns.begin * columns.step,
                           .rows = rows,
                           .columns = columns,
                           .tiles = tiles,
                           .advance = outputs_of(shape, 1),
                           .channels = shape.channels}};
}

/* `count` samples of a tile, of which the whole row has `total`. Some at either end may not exist. */
static struct tile_axis draw_axis(int count, int64_t total, bool may_begin_late) {
    const int64_t begin = may_begin_late && one_in(2) ? draw(0, count - 1) : 0;
    const int64_t end = one_in(2) ? draw(max64(begin + 1, total - count + 1), total) : total;
    return (struct tile_axis){.begin = begin, .end = end, .count = count};
}

static struct image make_x(struct shape shape) {
    const int *points = shape.grid->points;
    return make_image("x", shape.is_exact ? DTYPE_I16 : CONVOY_F32, shape, shape.tiles,
                      draw_axis(points[0], points[0], true),
                      draw_axis(points[1], extent(shape.tiles, points[1], outputs_of(shape, 1)), true));
}

static struct image make_w(struct shape shape) {
    return make_image("w", shape.is_exact ? DTYPE_I16 : CONVOY_F32, shape, 1,
                      (struct tile_axis){.end = shape.taps[0], .count = shape.taps[0]},
                      (struct tile_axis){.end = shape.taps[1], .count = shape.taps[1]});
}

static struct image make_y(struct shape shape) {
    const int high = outputs_of(shape, 0);
    const int wide = outputs_of(shape, 1);
    return make_image("y", shape.is_exact ? CONVOY_I32 : CONVOY_F32, shape, shape.tiles,
                      draw_axis(high, high, false), draw_axis(wide, shape.tiles * wide, false));
}

static int64_t sample_at(const struct image *image, int64_t i, int64_t j) {
    const struct transform *t = &image->transform;
    return (t->origin + i * t->rows.step + j * t->columns.step) * image->terms;
}

static double sample(const struct image *image, int64_t i, int64_t j, int64_t term) {
    const struct transform *t = &image->transform;
    const bool exists = i >= t->rows.begin && i < t->rows.end && j >= t->columns.begin && j < t->columns.end;
    return exists ? image->array->values[sample_at(image, i, j) + term] : 0;
}

/* `array` is the image's own, or one like it. */
static void fill_samples(const struct image *image, struct array *array, int64_t largest) {
    const struct transform *t = &image->transform;
    for (int64_t i = t->rows.begin; i < t->rows.end; i++)
        for (int64_t j = t->columns.begin; j < t->columns.end; j++)
            for (int64_t term = 0; term < t->channels * image->terms; term++)
                put(array, sample_at(image, i, j) + term, (double)draw(-largest, largest));
}

/* Gives an image's transform `count` points a tile, and returns their array. */
static struct array *make_points(struct image *image, int64_t count) {
    struct transform *t = &image->transform;
    const bool is_by_tile = one_in(2);
    const int64_t inner_step = draw_step(t->channels);
    const int64_t outer_step = draw_step((is_by_tile ? count : t->tiles) * inner_step);
    t->point_step = is_by_tile ? inner_step : outer_step;
    t->tile_step = is_by_tile ? outer_step : inner_step;
    const int64_t words = (t->tiles - 1) * t->tile_step + extent(count, t->channels, t->point_step);
    return blank("the points", image->array->type, words * image->terms);
}

static int64_t point_at(const struct image *image, int64_t tile, int64_t point) {
    return (tile * image->transform.tile_step + point * image->transform.point_step) * image->terms;
}

static struct array *to_points(void (*kernel)(const struct transform *), struct image *image, int64_t largest,
                               int64_t count) {
    struct array *points = make_points(image, count);
    fill_samples(image, image->array, largest);
    image->transform.from = image->array->data;
    image->transform.to = points->data;
    kernel(&image->transform);
    for (int64_t tile = 0; tile < image->transform.tiles; tile++)
        for (int64_t p = 0; p < count; p++)
            for (int64_t term = 0; term < image->transform.channels * image->terms; term++)
                take(points, point_at(image, tile, p) + term);
    return points;
}

static void from_points(void (*kernel)(const struct transform *), struct image *image,
                        const struct array *points, struct drawn_epilogue *epilogue) {
    epilogue->addend = draw_addend(image->array);
    if (epilogue->addend) fill_samples(image, epilogue->addend, LARGEST_FLOAT);
    image->transform.epilogue = epilogue_of(epilogue);
    image->transform.from = points->data;
    image->transform.to = image->array->data;
    kernel(&image->transform);
}

static float *ones(const char *name, int64_t count) {
    float *values = scratch(name, (size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) values[i] = 1;
    return values;
}

/* With a tolerance of 0 few results are in doubt, and with the other all are. */
static float draw_tolerance(void) { return one_in(2) ? 0 : 1e6F; }

static struct tile_guard output_guard(struct shape shape, float *points) {
    const int64_t results = shape.tiles * outputs_of(shape, 0) * outputs_of(shape, 1);
    const int64_t row = shape.tiles * outputs_of(shape, 1) + kernels->lanes;
    float *profile = ones("the profile", shape.channels);
    float *windows = ones("the windows", (outputs_of(shape, 0) + 1) * row);
    return (struct tile_guard){.tolerance = draw_tolerance(),
                               .filter = {profile, profile,
                                          scratch("the shortfall", (size_t)shape.channels * sizeof(float)),
                                          profile},
                               .windows = {windows, windows, row},
                               .doubts = scratch("the doubts", (size_t)results * sizeof(uint64_t)),
                               .shares = ones("the shares", results),
                               .notes = points};
}

static struct tile_guard gradient_guard(struct shape shape) {
    const int64_t taps = shape.taps[0] * shape.taps[1];
    return (struct tile_guard){
        .tolerance = draw_tolerance(),
        .doubts = scratch("the doubts", (size_t)(taps * words_for(shape.channels)) * sizeof(uint64_t)),
        .levels = ones("the levels", shape.channels),
        .floor = 1,
        .excess = ones("the excess", shape.channels),
        .tap_steps = {shape.taps[1], 1},
        .evidence = ones("the evidence", taps * shape.channels),
        .is_last = one_in(2)};
}

/* Each result of either pass is the sum of the samples of `factors` times those of x, from its own place on.
 */
static void expect_correlation(const struct image *results, const struct image *x,
                               const struct image *factors, const struct drawn_epilogue *epilogue,
                               bool is_exact) {
    const struct transform *t = &results->transform;
    const int64_t high = factors->transform.rows.count;
    const int64_t wide = factors->transform.columns.count * factors->transform.tiles;
    const double error = is_exact ? 0 : BOUND * LARGEST_FLOAT * LARGEST_FLOAT * (double)(high * wide);
    for (int64_t i = 0; i < t->rows.end; i++)
        for (int64_t j = 0; j < t->columns.end; j++)
            for (int64_t c = 0, at = sample_at(results, i, j); c < t->channels; c++, at++) {
                double sum = 0;
                for (int64_t term = c * x->terms; term < (c + 1) * x->terms; term++)
                    for (int64_t u = 0; u < high; u++)
                        for (int64_t v = 0; v < wide; v++)
                            sum += sample(x, i + u, j + v, term) * sample(factors, u, v, term);
                expect_within(results->array, at, epilogue_result(epilogue, c, at, sum, error));
            }
}

static void check_forward(struct shape shape) {
    const int64_t count = points_of(shape);
    struct image x = make_x(shape);
    struct image w = make_w(shape);
    struct image y = make_y(shape);
    const struct array *inputs =
        to_points(shape.grid->input, &x, shape.is_exact ? LARGEST_EXACT_X : LARGEST_FLOAT, count);
    const struct array *weights =
        to_points(shape.grid->filter, &w, shape.is_exact ? LARGEST_EXACT_W : LARGEST_FLOAT, count);
    struct array *sums = make_points(&y, count);
    for (int64_t tile = 0; tile < shape.tiles; tile++)
        for (int64_t p = 0; p < count; p++)
            for (int64_t c = 0; c < shape.channels; c++) {
                double sum = 0;
                for (int64_t term = c * x.terms; term < (c + 1) * x.terms; term++)
                    sum += inputs->values[point_at(&x, tile, p) + term] *
                           weights->values[point_at(&w, 0, p) + term];
                put(sums, point_at(&y, tile, p) + c, sum);
            }

    struct drawn_epilogue epilogue = {0};
    if (!shape.is_exact) {
        epilogue = draw_epilogue(CONVOY_F32, shape.channels, CONVOY_HARD_SWISH);
        y.transform.guard = output_guard(shape, sums->data);
    }
    from_points(shape.grid->output, &y, sums, &epilogue);
    expect_correlation(&y, &x, &w, &epilogue, shape.is_exact);
    for (int64_t tile = 0; !shape.is_exact && tile < shape.tiles; tile++) /* the guard's notes */
        for (int64_t p = 0; p < count; p++)
            for (int64_t c = 0; c < shape.channels; c++) take(sums, point_at(&y, tile, p) + c);
}

static void check_gradient(struct shape shape) {
    const int64_t count = points_of(shape) + 1; /* with that of the variance */
    struct image x = make_x(shape);
    struct image w = make_w(shape);
    struct image y = make_y(shape);
    const struct array *inputs = to_points(shape.grid->gradient_input, &x, LARGEST_FLOAT, count);
    const struct array *outputs = to_points(shape.grid->output_gradient, &y, LARGEST_FLOAT, count);
    struct array *sums = make_points(&w, count);
    for (int64_t p = 0; p < count; p++)
        for (int64_t c = 0; c < shape.channels; c++) {
            double sum = 0;
            for (int64_t tile = 0; tile < shape.tiles; tile++)
                sum += inputs->values[point_at(&x, tile, p) + c] * outputs->values[point_at(&y, tile, p) + c];
            assert_true(p < count - 1 || sum >= 0);
            put(sums, point_at(&w, 0, p) + c, sum);
        }

    struct drawn_epilogue epilogue = {0};
    w.transform.guard = gradient_guard(shape);
    from_points(shape.grid->filter_gradient, &w, sums, &epilogue);
    expect_correlation(&w, &x, &y, &epilogue, false);
}

/* An axis that is transformed has two taps or more, and as many outputs. */
static int most_taps(int points) { return points == 1 ? 1 : points - 1; }
static int least_taps(int points) { return points == 1 ? 1 : 2; }

/* The filters take turns, until every count of channels has come up twice. */
static void check_grids(void (*check)(struct shape shape), const struct winograd_kernels *grids,
                        bool is_exact) {
    assert_true(grids->points[0] > 0);
    for (const struct winograd_kernels *grid = grids; grid->points[0] > 0; grid++)
        for (int64_t done = 0; done < 2 * past_two_vectors();)
            for (int high = least_taps(grid->points[0]); high <= most_taps(grid->points[0]); high++)
                for (int wide = least_taps(grid->points[1]); wide <= most_taps(grid->points[1]); wide++) {
                    const struct shape shape = {
                        grid, is_exact, {high, wide}, draw(1, 3), 1 + done++ % past_two_vectors()};
                    describe("%dx%d points, %dx%d taps, %d tiles, %d channels", grid->points[0],
                             grid->points[1], high, wide, (int)shape.tiles, (int)shape.channels);
                    check(shape);
                    end_case();
                }
}

static void the_transforms_give_the_convolution(void **state) {
    (void)state;
    check_grids(check_forward, kernels->winograd, false);
}

static void the_exact_transforms_give_it_exactly(void **state) {
    (void)state;
    check_grids(check_forward, kernels->exact_winograd, true);
}

static void their_adjoints_give_the_gradient(void **state) {
    (void)state;
    check_grids(check_gradient, kernels->winograd, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(the_transforms_give_the_convolution),
        KERNEL_TEST(the_exact_transforms_give_it_exactly),
        KERNEL_TEST(their_adjoints_give_the_gradient),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
