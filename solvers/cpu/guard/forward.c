#include "solvers/cpu/guard/forward.h"

#include <math.h>
#include <string.h>

extern const struct solver cpu_gemm_solver;

/* The profile proves only a small part of a result's magnitudes, which leaves a margin. A witness has none of
 * its own. */
#define WITNESS_MARGIN 4.0F

static int64_t padded_columns(const struct forward_guard *guard) {
    return round_up(forward_guard_problem(guard)->out_channels, guard->direct->family->granule);
}

/* The middle tap is the likeliest to fall inside x, and the first few nearly always do for all doubts. */
static void list_taps(struct forward_guard *guard, const struct problem *problem) {
    const int64_t taps = problem_taps(problem);
    guard->tap_count = (int)min64(taps, MAX_WITNESS_TAPS);
    for (int i = 0; i < guard->tap_count; i++) {
        int64_t rest = taps / 2 + (i % 2 ? -(i + 1) / 2 : i / 2);
        guard->taps[i] = (struct tap){0, rest * problem->in_channels};
        for (int a = AXES - 1; a >= 0; rest /= problem->axes[a--].taps) {
            guard->positions[i][a] = rest % problem->axes[a].taps;
            guard->taps[i].x += guard->positions[i][a] * problem->axes[a].dilation * problem->x.axis[a];
        }
    }
    for (int a = 0; a < AXES; a++) guard->interior[a] = axis_interior(&problem->axes[a]);
}

convoy_status forward_guard_plan(struct forward_guard *guard, struct plan *plan,
                                 const struct request *request, double saving) {
    struct problem packed = *request->problem;
    packed.constant_filter = true;
    struct request without_workspace = *request;
    without_workspace.workspace_limit = 0;
    const convoy_status status = guard_add_direct(plan, &without_workspace, &packed, &cpu_gemm_solver);
    if (status != CONVOY_OK) return status;
    guard->kernels = request->context->cpu.kernels->guard;
    guard->direct = (const struct gemm_plan *)plan->children[0];
    guard->profile_offset = round_up(packed.groups * guard->direct->panels.group_stride, LINE_FLOATS);
    guard->profile_floats = round_up(packed.groups * padded_columns(guard), LINE_FLOATS);
    guard->floats = guard->profile_offset + 4 * guard->profile_floats;
    guard->allowance = fmax(DOUBTS_SHARE_OF_SAVING * saving, LEAST_DOUBTS_SHARE);
    list_taps(guard, &packed);
    return CONVOY_OK;
}

struct filter_profile forward_guard_filter(const struct forward_guard *guard, const float *packed,
                                           int64_t group, int64_t column) {
    float *first = (float *)packed + guard->profile_offset + group * padded_columns(guard) + column;
    const int64_t step = guard->profile_floats;
    return (struct filter_profile){first, first + step, first + 2 * step, first + 3 * step};
}

struct profiling {
    const struct forward_guard *guard;
    float *packed;
    int64_t panels; /* of a group */
};

static void profile_panel(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct profiling *job = data;
    const struct panels *panels = &job->guard->direct->panels;
    const int64_t column = take_digit(&item, job->panels) * panels->family->tile_columns;
    job->guard->kernels->profile_panel(job->packed + panels_offset(panels, item, column), panels->steps,
                                       panels_width_at(panels, column),
                                       forward_guard_filter(job->guard, job->packed, item, column));
}

void forward_guard_pack(const struct forward_guard *guard, const void *w, float *packed,
                        const struct team *team) {
    const struct problem *problem = forward_guard_problem(guard);
    const struct profiling job = {guard, packed,
                                  ceil_div(problem->out_channels, guard->direct->family->tile_columns)};
    gemm_pack(&guard->direct->base, w, packed, team);
    team_run(team, problem->groups * job.panels, profile_panel, &job);
}

bool forward_guard_runs_exactly(const struct forward_guard *guard, const struct operands *operands) {
    const struct problem *problem = forward_guard_problem(guard);
    if (!guard->kernels->are_whole(operands->w, problem->groups * guard->direct->panels.group_stride) ||
        !guard_holds_whole_numbers(&guard->direct->base, TENSOR_X, operands))
        return false;
    plan_run(&guard->direct->base, operands);
    return true;
}

void review_open(struct review *review, const struct forward_guard *guard, const struct operands *operands,
                 struct range slabs, int64_t pixels, int64_t spacing) {
    review->guard = guard;
    review->operands = operands;
    review->slabs = slabs;
    review->slab = slab_at(&guard->direct->slabs, slabs.begin);
    review->pixels = pixels;
    review->pixel_steps = guard->direct->panels.steps * range_count(review->slab.groups) *
                          ceil_div(range_count(review->slab.columns), guard->direct->family->granule);
    review->spacing = spacing;
    review->steps = review->line_count = review->waiting = 0;
    review->has_given_up = false;
}

/* Points the witness at the taps of a pixel that fall inside x. Returns the offset that theirs are from. */
static ptrdiff_t choose_taps(const struct forward_guard *guard, struct pixel pixel, struct tap *inside,
                             struct witness *witness) {
    const struct problem *problem = forward_guard_problem(guard);
    struct pixel first = {.image = pixel.image};
    bool is_interior = true;
    for (int a = 0; a < AXES; a++) {
        first.at[a] = axis_input(&problem->axes[a], pixel.at[a], 0);
        is_interior &= range_contains(guard->interior[a], pixel.at[a]);
    }
    const ptrdiff_t offset = pixel_offset(&problem->x, first);
    witness->taps = is_interior ? guard->taps : inside;
    witness->tap_count = is_interior ? guard->tap_count : 0;
    for (int i = 0; i < guard->tap_count && !is_interior; i++) {
        bool exists = true;
        for (int a = 0; a < AXES; a++)
            exists &= axis_contains(&problem->axes[a],
                                    first.at[a] + guard->positions[i][a] * problem->axes[a].dilation);
        if (exists) inside[witness->tap_count++] = (struct tap){offset + guard->taps[i].x, guard->taps[i].w};
    }
    return is_interior ? offset : 0;
}

static bool needs_are_met(struct review *review, const struct doubtful_pixel *doubtful) {
    const struct forward_guard *guard = review->guard;
    const struct problem *problem = forward_guard_problem(guard);
    const struct slab slab = review->slab;
    const int64_t columns = range_count(slab.columns);
    struct tap inside[MAX_WITNESS_TAPS];
    struct witness witness = {.depth = problem->in_channels,
                              .columns = columns,
                              .panel_stride = guard->direct->panels.stride,
                              .share = WITNESS_MARGIN * doubtful->share};
    const float *x =
        (const float *)review->operands->x + choose_taps(guard, doubtful->pixel, inside, &witness);
    int64_t steps = 0;
    bool are_met = true;
    for (int64_t group = slab.groups.begin, bit = 0; group < slab.groups.end && are_met;
         group++, bit += columns) {
        witness.doubts = doubtful->doubts >> bit & UINT64_MAX >> (DOUBT_BITS - columns);
        witness.needs = doubtful->needs + bit;
        witness.x = x + group * problem->in_channels;
        witness.w = (const float *)review->operands->w +
                    panels_offset(&guard->direct->panels, group, slab.columns.begin);
        are_met = guard->kernels->witness(&witness, &steps);
    }
    review->steps += REVIEW_STEPS + WITNESS_STEPS * steps;
    return are_met;
}

static void restore_residual(const struct review *review, const struct doubtful_pixel *doubtful) {
    const struct problem *problem = forward_guard_problem(review->guard);
    const struct slab slab = review->slab;
    if (!problem->has_residual || review->operands->residual != review->operands->out) return;
    memcpy((float *)review->operands->out + pixel_offset(&problem->y, doubtful->pixel) +
               slab.groups.begin * problem->out_channels + slab.columns.begin,
           doubtful->addends, (size_t)slab_channels(slab) * sizeof(float));
}

/* Doubts come in clusters, so the first of them may spend a quarter of the block's allowance. */
void review_pixel(struct review *review, const struct doubtful_pixel *doubtful) {
    if (review->has_given_up || !needs_are_met(review, doubtful)) {
        restore_residual(review, doubtful);
        review_compute(review, (struct out_line){doubtful->pixel, 1});
        review->steps += review->pixel_steps;
    }
    const double pixels = (double)max64(doubtful->number + 1, review->pixels / 4);
    review->has_given_up |=
        (double)review->steps > review->guard->allowance * pixels * (double)review->pixel_steps;
}

static bool continues(const struct out_line *line, struct pixel pixel, int64_t spacing) {
    struct pixel next = line->first;
    next.at[WIDTH] += line->count * spacing;
    return memcmp(&next, &pixel, sizeof next) == 0;
}

void review_compute(struct review *review, struct out_line line) {
    while (line.count > 0) {
        const int64_t count = min64(line.count, MAX_BLOCK_ROWS - review->waiting);
        if (review->line_count > 0 &&
            continues(&review->lines[review->line_count - 1], line.first, review->spacing))
            review->lines[review->line_count - 1].count += count;
        else
            review->lines[review->line_count++] = (struct out_line){line.first, count};
        review->waiting += count;
        if (review->waiting == MAX_BLOCK_ROWS) review_close(review);
        line.first.at[WIDTH] += count * review->spacing;
        line.count -= count;
    }
}

void review_close(struct review *review) {
    if (review->waiting > 0)
        direct_run_lines(review->guard->direct, review->operands,
                         (struct out_lines){review->lines, review->line_count, review->spacing},
                         review->slabs);
    review->line_count = review->waiting = 0;
}
