#include "solvers/cpu/guard/guard.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

#include "base/arithmetic.h"

/* Roundings add up like a random walk. Each addition brings a tenth of a squared unit roundoff, since a
 * running sum is half grown on average, and the transforms around the sum bring about two. */
float guard_tolerance(int64_t additions) {
    const float deviations = 2.5F;
    const float deviation = FLT_EPSILON / 2 * sqrtf(0.1F * (float)additions + 2);
    return deviations * deviation / (float)PROMISED_BOUND;
}

convoy_status guard_add_direct(struct plan *plan, const struct request *request,
                               const struct problem *problem, const struct solver *direct) {
    struct request own = *request;
    own.problem = problem;
    own.configuration = direct->configurations;
    struct plan *child = NULL;
    const convoy_status status = direct->plan(&own, &child);
    if (status == CONVOY_OK) return plan_add_child(plan, child);
    plan_destroy(child);
    return status;
}

enum { PIXELS_PER_ITEM = 1024 };

struct scan {
    const struct guard_kernels *kernels;
    const float *values;
    const struct strides *strides;
    int64_t extents[AXES], channels;
    int64_t line_parts;
    atomic_bool *has_fraction;
};

static void scan_part(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct scan *scan = data;
    if (atomic_load_explicit(scan->has_fraction, memory_order_relaxed)) return;
    const struct range part = range_part(scan->extents[WIDTH], PIXELS_PER_ITEM, item % scan->line_parts);
    const int64_t line = item / scan->line_parts;
    const int64_t plane = line / scan->extents[HEIGHT];
    const struct pixel first = {plane / scan->extents[DEPTH],
                                {plane % scan->extents[DEPTH], line % scan->extents[HEIGHT], part.begin}};
    const ptrdiff_t step = scan->strides->axis[WIDTH];
    const int64_t joined = step == scan->channels ? range_count(part) : 1;
    for (int64_t i = 0; i < range_count(part); i += joined) {
        const float *values = scan->values + (pixel_offset(scan->strides, first) + i * step);
        if (scan->kernels->are_whole(values, joined * scan->channels)) continue;
        atomic_store_explicit(scan->has_fraction, true, memory_order_relaxed);
        return;
    }
}

bool guard_holds_whole_numbers(const struct guard_kernels *kernels, const struct problem *problem,
                               enum tensor tensor, const struct operands *operands) {
    const bool is_x = tensor == TENSOR_X;
    atomic_bool has_fraction = false;
    struct scan scan = {.kernels = kernels,
                        .values = is_x ? operands->x : operands->y,
                        .strides = is_x ? &problem->x : &problem->y,
                        .channels = problem->groups * (is_x ? problem->in_channels : problem->out_channels),
                        .has_fraction = &has_fraction};
    for (int a = 0; a < AXES; a++) scan.extents[a] = is_x ? problem->axes[a].in : problem->axes[a].out;
    scan.line_parts = ceil_div(scan.extents[WIDTH], PIXELS_PER_ITEM);
    scan_part(&scan, 0, 0); /* which nearly always settles it, and wakes no thread */
    if (!has_fraction)
        team_run(&operands->team,
                 problem->batch * scan.extents[DEPTH] * scan.extents[HEIGHT] * scan.line_parts, scan_part,
                 &scan);
    return !has_fraction;
}
