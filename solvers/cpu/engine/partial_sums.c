#include "solvers/cpu/engine/partial_sums.h"

#include <math.h>
#include <string.h>

#include "solvers/cpu/engine/bias_gradient.h"
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"

enum { FLOATS_PER_ITEM = 8 << 10, PARTS_PER_SUM = 32 };

static struct filter_strides strides_in(const struct problem *problem, enum sum_order order) {
    static const int outermost_first[][VIEW_RANK] = {[SUMS_CHANNELS_FIRST] = {0, 1, 2, 3, 4, 5},
                                                     [SUMS_CHANNELS_LAST] = {0, 1, 3, 4, 5, 2},
                                                     [SUMS_OUTPUTS_LAST] = {0, 3, 4, 5, 2, 1},
                                                     [SUMS_BY_PATCH] = {0, 5, 3, 4, 2, 1}};
    struct view view = view_of(problem, TENSOR_W);
    int64_t *steps = view.stride;
    for (int64_t i = VIEW_RANK - 1, step = 1; i >= 0; step *= view.extent[outermost_first[order][i--]])
        steps[outermost_first[order][i]] = step;
    return (struct filter_strides){steps[0], steps[1], steps[2], {steps[3], steps[4], steps[5]}};
}

struct partial_sums partial_sums_of(const struct context *context, const struct problem *problem,
                                    int64_t parts, enum sum_order order) {
    struct problem part = *problem;
    const struct filter_strides strides = part.w = strides_in(problem, order);
    problem_normalize(&part);
    const enum convoy_dtype type = problem_sum_type(problem);
    struct partial_sums sums = {.kernels = context->cpu.kernels,
                                .type = type,
                                .parts = parts,
                                .is_in_place = parts == 1 && problem->types[TENSOR_W] == type &&
                                               !problem->has_residual &&
                                               memcmp(&part.w, &problem->w, sizeof part.w) == 0,
                                .order = strides,
                                .view = view_of(&part, TENSOR_W)};
    sums.part_floats =
        round_up(view_elements(&sums.view), LINE_FLOATS) * (int64_t)(dtype_size(type) / sizeof(float));
    sums.size = cpu_scratch_size(
        sums.is_in_place ? 0 : saturating_multiply(parts + problem->has_residual, sums.part_floats));
    sums.size = (size_t)max64((int64_t)sums.size, (int64_t)bias_gradient_workspace(problem));
    return sums;
}

float *partial_sums_part(const struct partial_sums *sums, const struct operands *operands, int64_t part) {
    return sums->is_in_place ? operands->out : (float *)operands->workspace + part * sums->part_floats;
}

struct job {
    const struct partial_sums *sums;
    void *first;
    int64_t parts;
};

/* Adds to the elements at `first` those of the next `count` - 1 parts that lie `spacing` parts apart. */
static void add_some_parts(const struct partial_sums *sums, void *first, int64_t elements, int64_t count,
                           int64_t spacing) {
    const int64_t step = spacing * sums->part_floats;
    if (sums->type == CONVOY_F32) {
        sums->kernels->add_rows(&(struct row_sum){first, first, count, elements, step, false});
        return;
    }
    double *totals = first;
    for (int64_t part = 1; part < count; part++)
        for (int64_t i = 0; i < elements; i++) totals[i] += totals[part * (step / 2) + i];
}

/* As a tree, so that the error hardly grows with the number of parts. */
static void add_parts(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct partial_sums *sums = job->sums;
    const struct range range = range_part(view_elements(&sums->view), FLOATS_PER_ITEM, item);
    float *first = writable_element_at(sums->type, job->first, range.begin);
    for (int64_t spacing = 1; spacing < job->parts; spacing *= PARTS_PER_SUM)
        for (int64_t part = 0; part + spacing < job->parts; part += spacing * PARTS_PER_SUM)
            add_some_parts(sums, first + part * sums->part_floats, range_count(range),
                           min64(ceil_div(job->parts - part, spacing), PARTS_PER_SUM), spacing);
}

void partial_sums_finish(const struct partial_sums *sums, const struct problem *problem,
                         const struct operands *operands, int64_t parts) {
    if (!sums->is_in_place) {
        const struct view result = view_of(problem, TENSOR_W);
        const struct box box = box_of_views(&result, problem->types[TENSOR_W], &sums->view, sums->type);
        const struct job job = {sums, operands->workspace, parts + problem->has_residual};
        if (problem->has_residual)
            box_load(sums->kernels, &operands->team, &box, operands->residual,
                     partial_sums_part(sums, operands, parts));
        if (job.parts > 1)
            team_run(&operands->team, ceil_div(view_elements(&sums->view), FLOATS_PER_ITEM), add_parts, &job);
        box_store(sums->kernels, &operands->team, &box, job.first, operands->out);
    }
    if (problem->bias != BIAS_NONE) bias_gradient_run(sums->kernels, problem, operands);
}

double partial_sums_seconds(const struct partial_sums *sums, const struct context *context,
                            const struct problem *problem) {
    const double floats = (double)sums->part_floats * (double)sums->parts;
    return (sums->is_in_place ? 0 : box_seconds(context, floats)) + bias_gradient_seconds(context, problem);
}

int64_t partial_sums_wanted(const struct context *context, const struct problem *problem, int64_t blocks,
                            double cycles) {
    const int64_t threads = context_planning_threads(context);
    if (threads == 1 || blocks >= 4 * threads) return 1;
    const struct view filter = view_of(problem, TENSOR_W);
    const double affordable = cycles / (SUMMED_WEIGHT * (double)view_elements(&filter) + LEAST_ITEM_CYCLES);
    const int64_t balanced = min64(threads / gcd64(blocks, threads), ceil_div(4 * threads, blocks));
    const int64_t rounds =
        (int64_t)fmin(affordable / (double)balanced, 4.0 * (double)threads / (double)(blocks * balanced));
    return rounds > 0 ? balanced * rounds : clamp64((int64_t)(10 * affordable), 1, balanced);
}
