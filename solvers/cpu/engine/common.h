/* What the CPU solvers share: the first questions of applicability, and the terms of their estimates. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_COMMON_H
#define CONVOY_SOLVERS_CPU_ENGINE_COMMON_H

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

/* The work of a run, as if on one core. */
struct cost {
    double cycles; /* of arithmetic, and of traffic that stays in the core's caches */
    double bytes;  /* of the memory that it reads or writes, each byte counted once */
    int64_t items; /* that threads can share out */
};

double cpu_seconds(const struct context *context, struct cost cost);

/* The cycles that one core takes to stream so many bytes, from whichever level holds them. */
double cpu_traffic_cycles(const struct context *context, double bytes);

/* What a tap costs in L1's conflicts, for a kernel that reads one vector from each of many pixels of x. The
 * larger the power of two that divides their distance, the fewer sets those lines share, down to one. */
double cpu_conflict_cycles(const struct context *context, const struct problem *problem);

/* The cycles of arithmetic and of traffic that go on together. */
double cpu_overlapped(double cycles, double traffic);

/* The bytes of x, w and y together. */
double cpu_tensor_bytes(const struct problem *problem);

/* The number of workers that a job of so many items needs scratch for. */
int64_t cpu_workers(const struct context *context, int64_t items);

/* The bytes of so many floats, in whole lines. It sticks at a size that no limit allows. */
size_t cpu_scratch_size(int64_t floats);

/* Likewise for an array of any type. */
size_t cpu_array_size(int64_t count, size_t each);

/* Lays out the plan's scratch: `shared` bytes, and then `each` for every worker of a job of so many items. */
void cpu_reserve_scratch(struct plan *plan, const struct context *context, size_t shared, size_t each,
                         int64_t items);

/* One worker's scratch. Never NULL, so that a caller may add an offset of 0 when there is none. */
static inline float *cpu_scratch(const struct operands *operands, size_t size, int worker) {
    static float none;
    if (!operands->workspace) return &none;
    return (float *)operands->workspace + size / sizeof(float) * (size_t)worker;
}

/* The number of items to cut a job into at least, so that threads finish close together. */
int64_t cpu_items_wanted(const struct context *context, double cycles);

/* The cycles of the `gemm` kernel for one row and one step of the sum. */
double cpu_gemm_cycles(const struct cpu_kernels *kernels, int64_t columns);

/* What a step on a kind of word costs beside one in f32. For i16 it takes an addition as well. */
static inline double cpu_word_cycles(enum word word) { return word == WORD_I16 ? 1.35 : 1; }

/* The cycles of the `outer` kernel for one step of the sum. */
double cpu_outer_cycles(const struct cpu_kernels *kernels, int64_t rows, int64_t columns);

static inline const struct planar_kernels *cpu_planar_kernels(const struct cpu_kernels *kernels,
                                                              enum convoy_dtype sum_type) {
    return sum_type == CONVOY_F64 ? kernels->planar_f64 : kernels->planar_f32;
}

/* Copies a run of values, of which one side is f32. */
static inline void cpu_convert(const struct cpu_kernels *kernels, const void *from,
                               enum convoy_dtype from_type, void *to, enum convoy_dtype to_type,
                               int64_t count) {
    kernels->copy(&(struct copy){from, to, 1, count, {0, 1}, {0, 1}, from_type, to_type});
}

/* The scratch that a bias in 16 bits needs to become f32, and 0 for any other. */
size_t cpu_bias_size(const struct problem *problem);

/* The operands with such a bias in f32, which is kept `offset` bytes into the workspace. */
struct operands cpu_widen_bias(const struct cpu_kernels *kernels, const struct problem *problem,
                               const struct operands *operands, size_t offset);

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
