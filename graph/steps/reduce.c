/* Reductions over pixels. x has one stride from pixel to pixel.
 *
 * A row of partials has its blocks one after another, each with the vectors below, as far as the kind needs
 * them. For the gradients the gate is dy, and the center and the scale are the mean and the variance. */
#include <math.h>

#include "base/arithmetic.h"
#include "graph/steps/step.h"

enum { SUMS, PRODUCTS, CENTERS };
enum { LEAST_PIXELS = 192 }; /* in a partial, if the image has them */
enum { ITEM_GROUPS = 64, LEAST_SHARED_PARTIALS = 16 << 10 };

static int64_t vectors_of(const struct reduction *reduction) {
    return reduction->kind == REDUCE_MOMENTS ? 3 : reduction->kind == REDUCE_GRADIENTS ? 2 : 1;
}

struct extents reduction_cut(struct reduction *reduction, const struct array *x) {
    const int axis = grid_row_axis(x);
    reduction->rows = x->extents.of[axis];
    reduction->row_pixels = 1;
    for (int a = axis + 1; a < INNER; a++) reduction->row_pixels *= x->extents.of[a];
    reduction->group_rows =
        clamp64(ceil_div(LEAST_PIXELS, max64(reduction->row_pixels, 1)), 1, reduction->rows);
    reduction->blocks = ceil_div(reduction->group_rows * reduction->row_pixels, MOST_REDUCED_ROWS);
    struct extents partials = {
        RANK, {x->extents.of[0], 1, 1, 1, reduction->blocks * vectors_of(reduction), x->extents.of[INNER]}};
    partials.of[axis] = ceil_div(reduction->rows, reduction->group_rows);
    return partials;
}

static struct range rows_read(const struct graph_step *step, struct range rows) {
    const struct reduction *reduction = &step->reduction;
    return (struct range){rows.begin * reduction->group_rows,
                          min64(rows.end * reduction->group_rows, reduction->rows)};
}

/* Among those of its row of partials. */
static struct range block_pixels(const struct reduction *reduction, int64_t row, int64_t block) {
    const struct range rows = range_part(reduction->rows, reduction->group_rows, row);
    return range_share(range_count(rows) * reduction->row_pixels, reduction->blocks, block);
}

/* ---- Partials ---- */

static struct rows pixels_of(const struct graph_step *step, const struct strip *strip, int slot,
                             int64_t first) {
    const struct array *array = &step->arrays[slot];
    int axis = INNER - 1;
    while (axis > 1 && array->extents.of[axis] == 1) axis--;
    const int64_t stride = array->strides[axis];
    return (struct rows){writable_element_at(array->type, strip->at[slot], first * stride), array->type,
                         false, stride};
}

static void reduce_block(const struct graph_step *step, const struct cpu_kernels *kernels,
                         const struct strip *strip, struct range pixels, float *partial) {
    const int64_t channels = step->arrays[TERM_X].extents.of[INNER];
    struct column_sums sums = {range_count(pixels), channels, pixels_of(step, strip, TERM_X, pixels.begin),
                               .sums = partial};
    if (step->reduction.kind == REDUCE_MAX) {
        kernels->graph.pool(&(struct pooling){1,
                                              channels,
                                              sums.x,
                                              {partial, .type = CONVOY_F32},
                                              {{.count = 1}, {.count = 1}, {sums.rows, .step = sums.x.step}},
                                              .combination = COMBINE_MAX});
        return;
    }
    if (step->reduction.kind == REDUCE_GRADIENTS) {
        sums.other = sums.x;
        sums.other_centers = strip->at[TERM_CENTER];
        sums.x = pixels_of(step, strip, TERM_GATE, pixels.begin);
    } else if (step->reduction.kind == REDUCE_MOMENTS) {
        float *centers = partial + CENTERS * channels;
        const float share = 1 / (float)sums.rows;
        kernels->graph.sum_columns(&sums);
        for (int64_t c = 0; c < channels; c++) centers[c] = partial[c] * share;
        sums.centers = centers;
    }
    if (step->reduction.kind != REDUCE_MEAN) sums.products = partial + PRODUCTS * channels;
    kernels->graph.sum_columns(&sums);
}

static void run_partials(const struct graph_step *step, const struct cpu_kernels *kernels,
                         const struct strip *strip) {
    const struct reduction *reduction = &step->reduction;
    float *partial = strip->at[SLOT_RESULT];
    for (int64_t row = strip->rows.begin; row < strip->rows.end; row++)
        for (int64_t block = 0; block < reduction->blocks; block++) {
            const int64_t first = (row - strip->rows.begin) * reduction->group_rows * reduction->row_pixels;
            const struct range pixels = block_pixels(reduction, row, block);
            reduce_block(step, kernels, strip, (struct range){first + pixels.begin, first + pixels.end},
                         partial);
            partial += vectors_of(reduction) * step->arrays[TERM_X].extents.of[INNER];
        }
}

const struct step_kind partials_step = {"partial sums", rows_read, .run_strip = run_partials};

/* ---- Totals ---- */

struct totals {
    const struct graph_step *step;
    const struct sweep *sweep;
    int64_t channels, parts;
};

/* Of some groups. Moments are summed about `origins`, which lie among their values. */
struct sums {
    struct range groups;
    double first[ITEM_GROUPS], second[ITEM_GROUPS], origins[ITEM_GROUPS];
};

static inline void add_moments(struct sums *sums, const float *partial, int64_t channels,
                               int64_t group_channels, double pixels) {
    for (int64_t g = 0; g < range_count(sums->groups); g++)
        for (int64_t c = g * group_channels; c < (g + 1) * group_channels; c++) {
            const double distance = partial[CENTERS * channels + c] - sums->origins[g], sum = partial[c];
            sums->first[g] += sum + pixels * distance;
            sums->second[g] += partial[PRODUCTS * channels + c] + distance * (2 * sum + pixels * distance);
        }
}

static void add_partial(const struct totals *job, struct sums *sums, const float *partial, double pixels) {
    const struct reduction *reduction = &job->step->reduction;
    const int64_t count = range_count(sums->groups);
    if (reduction->kind == REDUCE_MAX) {
        for (int64_t c = 0; c < count; c++)
            if (partial[c] > sums->first[c] || isnan(partial[c])) sums->first[c] = partial[c];
    } else if (reduction->kind != REDUCE_MOMENTS) {
        for (int64_t c = 0; c < count; c++) sums->first[c] += partial[c];
        for (int64_t c = 0; reduction->kind == REDUCE_GRADIENTS && c < count; c++)
            sums->second[c] += partial[PRODUCTS * job->channels + c];
    } else if (reduction->group_channels == 1) { /* the literal lets the compiler use vectors */
        add_moments(sums, partial, job->channels, 1, pixels);
    } else {
        add_moments(sums, partial, job->channels, reduction->group_channels, pixels);
    }
}

static void store_totals(const struct totals *job, const struct sums *sums, int64_t image, double count) {
    const struct reduction *reduction = &job->step->reduction;
    const struct array *result = &job->step->arrays[SLOT_RESULT];
    void *out = sweep_address(job->sweep, result);
    const float *variances = sweep_address(job->sweep, &job->step->arrays[TERM_SCALE]);
    const double share = reduction->kind == REDUCE_MAX ? 1 : 1 / count;
    for (int64_t g = 0, c = sums->groups.begin * reduction->group_channels; g < range_count(sums->groups);
         g++) {
        const double mean = sums->first[g] * share, variance = sums->second[g] * share - mean * mean;
        double values[] = {sums->origins[g] + mean, variance < 0 ? 0 : variance};
        if (reduction->kind == REDUCE_GRADIENTS) {
            values[0] = sums->second[g] / sqrt((double)variances[c] + reduction->epsilon);
            values[1] = sums->first[g];
        }
        for (int64_t end = c + reduction->group_channels; c < end; c++)
            for (int i = 0; i < 1 + (reduction->kind >= REDUCE_MOMENTS); i++)
                element_store(result->type, out,
                              image * result->strides[0] + i * result->strides[1] +
                                  c * result->strides[INNER],
                              values[i]);
    }
}

static void total_item(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct totals *job = data;
    const struct reduction *reduction = &job->step->reduction;
    const struct array *partials = &job->step->arrays[TERM_X];
    const int64_t image = item / job->parts, images = reduction->spans_batch ? partials->extents.of[0] : 1;
    struct sums sums = {
        .groups = range_part(job->channels / reduction->group_channels, ITEM_GROUPS, item % job->parts)};
    const float *partial = (const float *)sweep_address(job->sweep, partials) + image * partials->strides[0] +
                           sums.groups.begin * reduction->group_channels;
    for (int64_t g = 0; g < range_count(sums.groups); g++) {
        if (reduction->kind == REDUCE_MAX) sums.first[g] = -INFINITY;
        if (reduction->kind == REDUCE_MOMENTS)
            sums.origins[g] = partial[CENTERS * job->channels + g * reduction->group_channels];
    }
    const int64_t rows = ceil_div(reduction->rows, reduction->group_rows),
                  size = vectors_of(reduction) * job->channels;
    for (int64_t i = 0; i < images * rows * reduction->blocks; i++) {
        const struct range pixels =
            block_pixels(reduction, i / reduction->blocks % rows, i % reduction->blocks);
        add_partial(job, &sums, partial + i * size, (double)range_count(pixels));
    }
    store_totals(job, &sums, image,
                 (double)(images * reduction->rows * reduction->row_pixels * reduction->group_channels));
}

static void run_totals(const struct graph_step *step, const struct sweep *sweep, void *scratch) {
    (void)scratch;
    const struct array *partials = &step->arrays[TERM_X];
    const int64_t channels = partials->extents.of[INNER];
    const struct totals job = {step, sweep, channels,
                               ceil_div(channels / step->reduction.group_channels, ITEM_GROUPS)};
    struct team team = sweep->team;
    if (extents_count(&partials->extents) < LEAST_SHARED_PARTIALS) team.threads = 1;
    team_run(&team, step_images(step) * job.parts, total_item, &job);
}

const struct step_kind totals_step = {"totals", .run = run_totals};
