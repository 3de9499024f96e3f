#include "solvers/cpu/engine/panels.h"

#include <stdalign.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "solvers/cpu/engine/common.h"

enum { FLOATS_PER_ITEM = 16 << 10, MIN_STEPS = 16, STAGE_FLOATS = 4 << 10 };

struct panels panels_for_gemm(const struct cpu_kernels *kernels) {
    return panels_for_words(kernels, WORD_F32);
}

struct panels panels_for_words(const struct cpu_kernels *kernels, enum word word) {
    return (struct panels){kernels, kernels->gemm_columns, kernels->lanes, word};
}

int64_t panels_depth(const struct panels *panels, const struct problem *problem) {
    return ceil_div(problem->in_channels, word_terms(panels->word));
}

static int64_t step_count(const struct panels *panels, const struct problem *problem) {
    return problem_taps(problem) * panels_depth(panels, problem);
}

int64_t panels_stride(const struct panels *panels, const struct problem *problem) {
    return step_count(panels, problem) * panels->width;
}

int64_t panels_group_stride(const struct panels *panels, const struct problem *problem) {
    return step_count(panels, problem) * round_up(problem->out_channels, panels->granule);
}

int64_t panels_offset(const struct panels *panels, const struct problem *problem, int64_t group,
                      int64_t column) {
    return group * panels_group_stride(panels, problem) + column * step_count(panels, problem);
}

int64_t panels_width_at(const struct panels *panels, const struct problem *problem, int64_t column) {
    const int64_t left = problem->out_channels - column;
    return left >= panels->width ? panels->width : round_up(left, panels->granule);
}

double panels_cycles_per_weight(const struct problem *problem) {
    return problem->w.in == 1 || problem->w.out == 1 ? 0.5 : 1.5;
}

void panels_describe(const struct panels *panels, const struct context *context, struct plan *plan) {
    const int64_t floats = plan->problem.groups * panels_group_stride(panels, &plan->problem);
    plan->packed_size = (size_t)floats * sizeof(float);
    plan->packed_id = plan_packed_id(&plan->problem, "panels",
                                     (int64_t)panels->word << 32 | panels->width << 16 | panels->granule);
    plan->pack_seconds =
        cpu_seconds(context, (struct cost){.cycles = (double)(floats * word_terms(panels->word)) *
                                                     panels_cycles_per_weight(&plan->problem),
                                           .bytes = 2.0 * (double)plan->packed_size,
                                           .items = ceil_div(floats, FLOATS_PER_ITEM)});
}

/* Some input channels of one tap, as rows of a panel. */
struct rows {
    int64_t offset; /* in w */
    int64_t count, columns, width;
};

static void widen_rows(const struct panels *panels, const struct problem *problem, const void *w,
                       struct rows rows, float *to) {
    panels->kernels->copy(&(struct copy){.from = element_at(problem->types[TENSOR_W], w, rows.offset),
                                         .to = to,
                                         .rows = rows.count,
                                         .columns = rows.columns,
                                         .from_steps = {problem->w.in, problem->w.out},
                                         .to_steps = {rows.width, 1},
                                         .from_type = problem->types[TENSOR_W]});
}

static __attribute__((noinline)) void fold_rows(const struct panels *panels, const struct problem *problem,
                                                const void *w, struct rows rows, float *to) {
    alignas(CACHE_LINE) float stage[STAGE_FLOATS];
    const int64_t terms = word_terms(panels->word);
    const int64_t most = STAGE_FLOATS / panels->width;
    for (int64_t done = 0; done < rows.count; done += most) {
        const struct rows part = {rows.offset + done * problem->w.in, min64(rows.count - done, most),
                                  rows.columns, rows.width};
        const int64_t words = ceil_div(part.count, terms);
        if (part.columns < part.width || part.count % terms != 0)
            memset(stage, 0, (size_t)(words * terms * part.width) * sizeof *stage);
        widen_rows(panels, problem, w, part, stage);
        panels->kernels->fold(&(struct fold){stage, to + done / terms * part.width, words, part.width,
                                             part.width, panels->word});
    }
}

void panels_pack_steps(const struct panels *panels, const struct problem *problem, const void *w,
                       int64_t group, int64_t column, struct range steps, float *to) {
    const int64_t width = panels_width_at(panels, problem, column);
    const int64_t columns = min64(width, problem->out_channels - column);
    if (columns < width) memset(to, 0, (size_t)(range_count(steps) * width) * sizeof *to);

    const int64_t depth = panels_depth(panels, problem);
    const int64_t terms = word_terms(panels->word);
    for (int64_t step = steps.begin, tap = step / depth, first = step % depth; step < steps.end;
         tap++, first = 0) {
        const int64_t count = min64(depth - first, steps.end - step);
        const struct rows rows = {group * problem->w.group + column * problem->w.out +
                                      first * terms * problem->w.in + problem_tap_offset(problem, tap),
                                  min64(count * terms, problem->in_channels - first * terms), columns, width};
        (terms == 1 ? widen_rows : fold_rows)(panels, problem, w, rows, to + (step - steps.begin) * width);
        step += count;
    }
}

/* An item is a block of some groups, long in whichever direction the caller's filter is contiguous. */
struct packing {
    const struct panels *panels;
    const struct problem *problem;
    const void *w;
    float *packed;
    int64_t groups, columns, steps; /* of an item */
    int64_t column_parts, step_parts;
};

static void pack_block(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct problem *problem = job->problem;
    const struct range steps =
        range_part(step_count(job->panels, problem), job->steps, item % job->step_parts);
    item /= job->step_parts;
    const struct range columns = range_part(problem->out_channels, job->columns, item % job->column_parts);
    const struct range groups = range_part(problem->groups, job->groups, item / job->column_parts);
    for (int64_t group = groups.begin; group < groups.end; group++)
        for (int64_t column = columns.begin; column < columns.end; column += job->panels->width) {
            const int64_t offset = panels_offset(job->panels, problem, group, column) +
                                   steps.begin * panels_width_at(job->panels, problem, column);
            panels_pack_steps(job->panels, problem, job->w, group, column, steps, job->packed + offset);
        }
}

void panels_pack(const struct panels *panels, const struct problem *problem, const void *w, float *packed,
                 const struct team *team) {
    struct packing job = {panels, problem, w, NULL, .steps = step_count(panels, problem)};
    job.packed = packed;
    if (abs64(problem->w.out) < abs64(problem->w.in))
        job.steps = min64(job.steps, round_up(ceil_div(FLOATS_PER_ITEM, problem->out_channels), MIN_STEPS));
    job.columns = round_up(ceil_div(FLOATS_PER_ITEM, job.steps), panels->width);
    if (abs64(problem->w.out) < abs64(problem->w.in)) job.columns = max64(job.columns, problem->out_channels);
    job.groups = max64(FLOATS_PER_ITEM / panels_group_stride(panels, problem), 1);
    job.column_parts = ceil_div(problem->out_channels, job.columns);
    job.step_parts = ceil_div(step_count(panels, problem), job.steps);
    team_run(team, ceil_div(problem->groups, job.groups) * job.column_parts * job.step_parts, pack_block,
             &job);
}
