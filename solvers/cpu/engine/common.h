/* What the CPU solvers share: the first questions of applicability, scratch, threads and epilogues. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_COMMON_H
#define CONVOY_SOLVERS_CPU_ENGINE_COMMON_H

#include "base/arithmetic.h"
#include "solvers/cpu/engine/machine.h"
#include "solvers/solver.h"

/* Why a fast solver of one pass cannot take a problem whatever its types, or null. */
const char *cpu_unsuited_pass(const struct context *context, const struct problem *problem,
                              enum convoy_pass pass);

/* Likewise for one that takes x and y in any floating type. */
const char *cpu_unsuited_floating(const struct context *context, const struct problem *problem,
                                  enum convoy_pass pass);

/* Likewise for one that computes in f32, and converts only the filter and the gradients of the filter and the
 * bias. */
const char *cpu_unsuited(const struct context *context, const struct problem *problem, enum convoy_pass pass);

/* Likewise, and the channels of x and y must be contiguous. */
const char *cpu_unsuited_channels_last(const struct context *context, const struct problem *problem,
                                       enum convoy_pass pass);

/* Why a solver that knows only f32, a bias and ReLU cannot take a problem, or null. */
const char *cpu_needs_more(const struct problem *problem);

/* Whether x, y and a bias that is read are all f32. */
bool cpu_computes_in_place(const struct problem *problem);

/* The number of workers that a job of so many items needs scratch for. */
int64_t cpu_workers(const struct context *context, int64_t items);

/* The bytes of so many floats, in whole lines. It sticks at a size that no limit allows. */
size_t cpu_scratch_size(int64_t floats);

/* Likewise for an array of any type. */
size_t cpu_array_size(int64_t count, size_t each);

/* Adds an array to a scratch that has `size` bytes so far, and returns its offset. */
static inline size_t cpu_add_array(size_t *size, int64_t count, size_t each) {
    const size_t offset = *size;
    *size = (size_t)min64((int64_t)(offset + cpu_array_size(count, each)), INT64_MAX / 4);
    return offset;
}

/* Memory that is handed out array by array. With no `start` it is only measured, so one function can lay out
 * a scratch both for a plan and for a run. */
struct arena {
    char *start;
    size_t size;
};

static inline void *arena_take(struct arena *arena, int64_t count, size_t each) {
    const size_t offset = cpu_add_array(&arena->size, count, each);
    return arena->start ? arena->start + offset : NULL;
}

/* Sets the plan's items and lays out its scratch: `shared` bytes, and then `each` for every worker. The
 * former start with cpu_bias_size. */
void cpu_reserve_scratch(struct plan *plan, const struct context *context, size_t shared, size_t each,
                         int64_t items);

/* Sets the estimate of a plan whose items take so many cycles in all, and go over each tensor once. */
void cpu_estimate(struct plan *plan, const struct context *context, double cycles);

/* What an item of a plan works with. */
struct work {
    const struct plan *plan;
    const struct operands *operands; /* with the bias in f32 */
    char *scratch;                   /* the worker's own. Never null, so that 0 may be added to it */
    void *data;
};

/* Has the team do the plan's items. */
void cpu_run(const struct plan *plan, const struct operands *operands,
             void (*do_item)(const struct work *work, int64_t item), void *data);

/* Takes the lowest digit off a number of mixed radix, such as an item's. */
static inline int64_t take_digit(int64_t *number, int64_t radix) {
    const int64_t digit = *number % radix;
    *number /= radix;
    return digit;
}

/* The scratch that a bias in 16 bits needs to become f32, and 0 for any other. */
size_t cpu_bias_size(const struct problem *problem);

/* The problem's epilogue without its residual, for a call whose first column is `channel`. */
static inline struct epilogue cpu_channel_epilogue(const struct problem *problem,
                                                   const struct operands *operands, int64_t channel) {
    return (struct epilogue){.scale = problem->has_scale ? (const float *)operands->scale + channel : NULL,
                             .bias =
                                 problem->bias == BIAS_NONE ? NULL : (const float *)operands->bias + channel,
                             .activation = problem->activation,
                             .slope = (float)problem->leaky_slope};
}

/* The whole epilogue, for results in f32 that start at `to`. */
static inline struct epilogue cpu_epilogue(const struct problem *problem, const struct operands *operands,
                                           int64_t channel, const float *to) {
    struct epilogue epilogue = cpu_channel_epilogue(problem, operands, channel);
    if (problem->has_residual)
        epilogue.addend = (const float *)operands->residual + (to - (const float *)operands->out);
    return epilogue;
}

/* The epilogue by its definition, for the sum of the result at an offset. */
double cpu_finished(const struct problem *problem, const struct operands *operands, int64_t channel,
                    int64_t offset, double sum);

/* Whether the results of an integer problem are bytes that a kernel can make in its registers. */
bool cpu_requantizes_plainly(const struct problem *problem);

/* Whether f32 holds every sum of an integer problem exactly. */
bool cpu_f32_is_exact(const struct problem *problem);

/* The epilogue of an integer problem, with no sums, no place for the results and nothing of w's zero points.
 */
static inline struct requantize cpu_requantize(const struct problem *problem, const struct operands *operands,
                                               int64_t channel) {
    const void *bias =
        problem->bias == BIAS_NONE ? NULL : element_at(problem->bias_type, operands->bias, channel);
    return (struct requantize){
        .integer_bias = problem->bias_type == CONVOY_I32 ? bias : NULL,
        .epilogue = {.scale = problem->has_scale ? (const float *)operands->scale + channel : NULL,
                     .bias = problem->bias_type == CONVOY_F32 ? bias : NULL,
                     .activation = problem->activation,
                     .slope = (float)problem->leaky_slope},
        .stays_integer = problem_stays_integer(problem),
        .out_type = problem->types[problem_result(problem)],
        .zero = operands->result_zero};
}

#endif
