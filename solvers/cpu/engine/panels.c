#include "solvers/cpu/engine/panels.h"

#include <stdalign.h>
#include <string.h>

#include "base/memory.h"
#include "solvers/cpu/engine/common.h"

enum {
    WORDS_PER_ITEM = 16 << 10,
    MIN_STEPS = 16,
    STAGE_FLOATS = 32 * MAX_TILE_COLUMNS,
    ONES = 4 * MAX_GROUP
};

static struct panels panels_with(const struct plan *plan, const struct gemm_family *family, int64_t taps,
                                 int64_t tap_terms) {
    const struct problem *problem = &plan->problem;
    const int64_t depth =
        round_up(problem_taps(problem) / taps * tap_terms, family->group) / family_terms(family);
    const int64_t steps = taps * depth;
    return (struct panels){plan->microkernels,
                           family,
                           problem,
                           taps,
                           depth,
                           steps,
                           tap_terms,
                           steps * family->tile_columns,
                           steps * round_up(problem->out_channels, family->granule)};
}

struct panels panels_of(const struct plan *plan, const struct gemm_family *family) {
    return panels_with(plan, family, problem_taps(&plan->problem),
                       round_up(plan->problem.in_channels, family->group));
}

struct panels panels_of_patches(const struct plan *plan, const struct gemm_family *family) {
    return panels_with(plan, family, 1, plan->problem.in_channels);
}

int64_t panels_width_at(const struct panels *panels, int64_t column) {
    return min64(round_up(panels->problem->out_channels - column, panels->family->granule),
                 panels->family->tile_columns);
}

int64_t panels_tap_sums(const struct panels *panels, int64_t group, int64_t tap) {
    const struct problem *problem = panels->problem;
    return problem->groups * panels->group_stride + (group * panels->taps + tap) * problem->out_channels;
}

double panels_cycles_per_weight(const struct problem *problem) {
    return problem->w.in == 1 || problem->w.out == 1 ? PACKED_WEIGHT : SCATTERED_WEIGHT;
}

void panels_describe(const struct panels *panels, const struct context *context, struct plan *plan) {
    const struct gemm_family *family = panels->family;
    const int64_t words = panels_tap_sums(panels, family->x_type == CONVOY_U8 ? plan->problem.groups : 0, 0);
    plan->packed_size = (size_t)words * sizeof(float);
    plan->packed_id = plan_packed_id(
        &plan->problem, panels->taps < problem_taps(&plan->problem) ? "patches" : "panels",
        family->w_type << 24 | family->group << 16 | family->tile_columns << 8 | family->granule);
    const double cycles = (double)(words * family_terms(family)) * panels_cycles_per_weight(&plan->problem);
    plan->pack_seconds = cpu_seconds(
        context, (struct cost){cycles, 2.0 * (double)plan->packed_size, ceil_div(words, WORDS_PER_ITEM)});
}

/* Widens some steps to rows of f32, a row for each term. `copy` has all but its rows and their place. */
static void widen(const struct panels *panels, struct copy copy, struct range steps, float *to) {
    const struct problem *problem = panels->problem;
    const struct range terms = {steps.begin * family_terms(panels->family),
                                steps.end * family_terms(panels->family)};
    const int64_t width = copy.to_steps[0], all = problem_taps(problem) * panels->tap_terms;
    if (copy.columns < width || panels->tap_terms > problem->in_channels || terms.end > all)
        memset(to, 0, (size_t)(range_count(terms) * width) * sizeof *to);
    const void *w = copy.from;
    for (int64_t tap = terms.begin / panels->tap_terms, start = tap * panels->tap_terms;
         start < min64(terms.end, all); tap++, start += panels->tap_terms) {
        const int64_t first = max64(start, terms.begin);
        copy.rows = min64(start + problem->in_channels, terms.end) - first;
        if (copy.rows <= 0) continue;
        copy.from =
            element_at(copy.from_type, w, problem_tap_offset(problem, tap) + (first - start) * problem->w.in);
        copy.to = to + (first - terms.begin) * width;
        panels->kernels->copy(&copy);
    }
}

/* Apart, so that its stage is not on the stack under a panel that is packed late. */
static __attribute__((noinline)) void widen_and_fold(const struct panels *panels, struct copy copy,
                                                     struct range steps, float *to) {
    alignas(CACHE_LINE) float stage[STAGE_FLOATS];
    const int64_t width = copy.to_steps[0];
    const int64_t most = STAGE_FLOATS / width / family_terms(panels->family);
    for (int64_t first = steps.begin; first < steps.end; first += most) {
        const struct range part = {first, min64(first + most, steps.end)};
        widen(panels, copy, part, stage);
        panels->family->fold(
            &(struct fold){stage, to + (first - steps.begin) * width, range_count(part), width, width});
    }
}

void panels_pack_steps(const struct panels *panels, const void *w, int64_t group, int64_t column,
                       struct range steps, float *to) {
    const struct problem *problem = panels->problem;
    const int64_t width = panels_width_at(panels, column);
    const enum convoy_dtype type = problem->types[TENSOR_W];
    const struct copy copy = {element_at(type, w, group * problem->w.group + column * problem->w.out),
                              .columns = min64(width, problem->out_channels - column),
                              .from_steps = {problem->w.in, problem->w.out}, .to_steps = {width, 1},
                              .from_type = type};
    (panels->family->fold ? widen_and_fold : widen)(panels, copy, steps, to);
}

/* An item is a block of some groups, long in whichever direction the caller's filter is contiguous. */
struct packing {
    const struct panels *panels;
    const void *w;
    float *packed;
    int64_t groups, columns, steps; /* of an item */
    int64_t column_parts, step_parts;
};

static void pack_block(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct panels *panels = job->panels;
    const struct range steps = range_part(panels->steps, job->steps, take_digit(&item, job->step_parts));
    const struct range columns =
        range_part(panels->problem->out_channels, job->columns, take_digit(&item, job->column_parts));
    const struct range groups = range_part(panels->problem->groups, job->groups, item);
    for (int64_t group = groups.begin; group < groups.end; group++)
        for (int64_t column = columns.begin; column < columns.end; column += panels->family->tile_columns)
            panels_pack_steps(panels, job->w, group, column, steps,
                              job->packed + panels_offset(panels, group, column) +
                                  steps.begin * panels_width_at(panels, column));
}

/* As the product of the panels and a row of ones. */
static void sum_tap(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct panels *panels = job->panels;
    const int64_t tap = take_digit(&item, panels->taps);
    const int64_t most = ONES - ONES % family_steps(panels->family);
    uint32_t ones[ONES];
    memset(ones, 1 + panels->family->x_offset, sizeof ones);
    float *sums = job->packed + panels_tap_sums(panels, item, tap);
    for (int64_t done = 0; done < panels->depth; done += most)
        panels->family->product(&(struct product){.x = ones,
                                                  .x_rows = &(ptrdiff_t){0},
                                                  .y = sums,
                                                  .y_rows = &(ptrdiff_t){0},
                                                  .rows = 1,
                                                  .columns = panels->problem->out_channels,
                                                  .taps = &(struct tap){0, tap * panels->depth + done},
                                                  .tap_count = 1,
                                                  .depth = min64(panels->depth - done, most),
                                                  .w = job->packed + panels_offset(panels, item, 0),
                                                  .panel_stride = panels->stride,
                                                  .epilogue.addend = done > 0 ? sums : NULL});
}

void panels_pack(const struct panels *panels, const void *w, float *packed, const struct team *team) {
    const struct problem *problem = panels->problem;
    const bool along_outputs = panels_pack_along_outputs(panels);
    struct packing job = {panels, w, NULL, .steps = panels->steps};
    job.packed = packed;
    if (along_outputs)
        job.steps = min64(job.steps, round_up(ceil_div(WORDS_PER_ITEM, problem->out_channels), MIN_STEPS));
    job.columns = round_up(ceil_div(WORDS_PER_ITEM, job.steps), panels->family->tile_columns);
    if (along_outputs) job.columns = max64(job.columns, problem->out_channels);
    job.groups = max64(WORDS_PER_ITEM / panels->group_stride, 1);
    job.column_parts = ceil_div(problem->out_channels, job.columns);
    job.step_parts = ceil_div(panels->steps, job.steps);
    team_run(team, ceil_div(problem->groups, job.groups) * job.column_parts * job.step_parts, pack_block,
             &job);
    if (panels->family->x_type == CONVOY_U8) team_run(team, problem->groups * panels->taps, sum_tap, &job);
}
