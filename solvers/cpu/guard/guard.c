#include "solvers/cpu/guard/guard.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

#include "solvers/cpu/engine/box.h"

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

struct scan {
    const struct guard_kernels *kernels;
    const float *values;
    atomic_bool *has_fraction;
};

static void scan_block(const void *data, const struct box_block *block) {
    const struct scan *scan = data;
    for (int64_t r = 0; r < block->rows && !atomic_load_explicit(scan->has_fraction, memory_order_relaxed);
         r++)
        if (!scan->kernels->are_whole(scan->values + (block->from + r * block->from_steps[0]),
                                      block->columns))
            atomic_store_explicit(scan->has_fraction, true, memory_order_relaxed);
}

/* It goes as a copy to dense channels-last would, so a block's columns are contiguous. */
bool guard_holds_whole_numbers(const struct plan *plan, enum tensor tensor, const struct operands *operands) {
    const struct guard_kernels *kernels = plan->microkernels->guard;
    const float *values = tensor == TENSOR_X ? operands->x : operands->y;
    const struct view view = view_of(&plan->problem, tensor);
    /* The first pixel nearly always settles it, and wakes no thread. */
    if (!kernels->are_whole(values, view.extent[1] * view.extent[2])) return false;
    struct problem dense = plan->problem;
    problem_set_layout(&dense, tensor, CONVOY_CHANNELS_LAST);
    const struct view order = view_of(&dense, tensor);
    const struct box box = box_of_views(&order, CONVOY_F32, &view, CONVOY_F32);
    atomic_bool has_fraction = false;
    box_visit(&operands->team, &box, 1, scan_block, &(struct scan){kernels, values, &has_fraction});
    return !has_fraction;
}
