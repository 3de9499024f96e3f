#include "solvers/cpu/engine/common.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/memory.h"

/* A typical server core. Estimates only rank candidates, so the ratios matter and the scale does not. */
#define CYCLES_PER_SECOND 3e9
#define CACHE_BYTES_PER_CYCLE 16.0
#define MEMORY_BYTES_PER_CYCLE 4.5
#define CYCLES_PER_JOB 500.0
#define CYCLES_TO_WAKE_THREADS 4000.0
#define LEAST_CYCLES_PER_ITEM 20000.0
#define ITEMS_PER_THREAD 8.0

bool cpu_computes_in_place(const struct problem *problem) {
    return problem->types[TENSOR_X] == CONVOY_F32 && problem->types[TENSOR_Y] == CONVOY_F32 &&
           (problem->bias_type == CONVOY_F32 || problem->pass == CONVOY_BACKWARD_FILTER);
}

const char *cpu_needs_more(const struct problem *problem) {
    if (problem->types[TENSOR_W] != CONVOY_F32) return "needs the filter in f32";
    const bool is_simple = problem->activation == CONVOY_IDENTITY || problem->activation == CONVOY_RELU;
    return is_simple && !problem->has_scale && !problem->has_residual ? NULL : "fuses only a bias and ReLU";
}

const char *cpu_unsuited_pass(const struct context *context, const struct problem *problem,
                              enum convoy_pass pass) {
    static const char *const other_pass[] = {
        [CONVOY_FORWARD] = "does only the forward pass of a plain layer",
        [CONVOY_BACKWARD_DATA] = "does only backward data",
        [CONVOY_BACKWARD_FILTER] = "does only the filter gradient",
    };
    if (context->device.backend != BACKEND_CPU) return "runs only on the CPU";
    if (problem->pass != pass) return other_pass[pass];
    return problem->batch == 0 ? "the batch is empty" : NULL;
}

const char *cpu_unsuited_floating(const struct context *context, const struct problem *problem,
                                  enum convoy_pass pass) {
    const char *reason = cpu_unsuited_pass(context, problem, pass);
    if (reason) return reason;
    return dtype_is_integer(problem->types[TENSOR_X]) ? "needs x and y in floating types" : NULL;
}

const char *cpu_unsuited(const struct context *context, const struct problem *problem,
                         enum convoy_pass pass) {
    const char *reason = cpu_unsuited_floating(context, problem, pass);
    if (reason) return reason;
    return cpu_computes_in_place(problem) ? NULL : "needs x, y and the bias in f32";
}

const char *cpu_unsuited_channels_last(const struct context *context, const struct problem *problem,
                                       enum convoy_pass pass) {
    const char *reason = cpu_unsuited(context, problem, pass);
    if (reason) return reason;
    return problem->x.channel == 1 && problem->y.channel == 1 ? NULL : "needs channels-last x and y";
}

size_t cpu_bias_size(const struct problem *problem) {
    const bool is_narrow = problem->bias_type == CONVOY_F16 || problem->bias_type == CONVOY_BF16;
    const bool is_read = problem->bias != BIAS_NONE && problem->pass != CONVOY_BACKWARD_FILTER;
    return is_narrow && is_read ? cpu_scratch_size(problem_epilogue_channels(problem)) : 0;
}

struct operands cpu_widen_bias(const struct cpu_kernels *kernels, const struct problem *problem,
                               const struct operands *operands, size_t offset) {
    struct operands widened = *operands;
    if (cpu_bias_size(problem) == 0) return widened;
    void *bias = (char *)operands->workspace + offset;
    cpu_convert(kernels, operands->bias, problem->bias_type, bias, CONVOY_F32,
                problem_epilogue_channels(problem));
    widened.bias = bias;
    return widened;
}

bool cpu_requantizes_plainly(const struct problem *problem) {
    const struct requantize results = {.out_type = problem->types[problem_result(problem)],
                                       .epilogue.activation = problem->activation};
    return requantize_is_plain(&results) && !problem->has_residual && !problem->has_w_zero;
}

bool cpu_f32_is_exact(const struct problem *problem) {
    const int64_t inputs = problem->pass == CONVOY_FORWARD ? problem->in_channels : problem->out_channels;
    const int64_t largest_product =
        UINT8_MAX * (problem->types[TENSOR_W] == CONVOY_I8 ? -INT8_MIN : UINT8_MAX);
    return problem_taps(problem) * inputs <= (1 << 24) / largest_product;
}

double cpu_traffic_cycles(const struct context *context, double bytes) {
    const bool stays_cached = bytes < 0.5 * (double)context->cpu.l3_bytes;
    return bytes / (stays_cached ? CACHE_BYTES_PER_CYCLE : MEMORY_BYTES_PER_CYCLE);
}

/* Fitted to depthwise filters of 3x3 to 13x13, on an L1 of 8 ways (Zen 4) and one of 12 (Ice Lake). */
double cpu_conflict_cycles(const struct context *context, const struct problem *problem) {
    enum { L1_WAY_BYTES = 4096 };
    const double in_one_set = context->cpu.l1_bytes / L1_WAY_BYTES > 8 ? 0.3 : 1.4;
    const int64_t way = L1_WAY_BYTES / (int64_t)dtype_size(problem->types[TENSOR_X]);
    const int64_t step = abs64(problem->x.axis[WIDTH]);
    const double crowding = step ? (double)gcd64(step, way) / (double)way : 0;
    const double loads = problem->axes[WIDTH].stride > 1 ? 2 : 1;
    return in_one_set * loads * pow(crowding, 1.5);
}

/* Prefetching hides most, but not all, of the shorter of the two. */
double cpu_overlapped(double cycles, double traffic) {
    return fmax(cycles, traffic) + 0.25 * fmin(cycles, traffic);
}

double cpu_seconds(const struct context *context, struct cost cost) {
    const double cycles = cpu_overlapped(cost.cycles, cpu_traffic_cycles(context, cost.bytes));
    const int64_t items = max64(cost.items, 1);
    const int64_t rounds = ceil_div(items, context_planning_threads(context));
    const double overhead = rounds < items ? CYCLES_TO_WAKE_THREADS : CYCLES_PER_JOB;
    return (cycles * (double)rounds / (double)items + overhead) / CYCLES_PER_SECOND;
}

double cpu_tensor_bytes(const struct problem *problem) {
    const int64_t elements[TENSORS] = {[TENSOR_X] = problem_in_pixels(problem) * problem->in_channels,
                                       [TENSOR_W] = problem->out_channels * problem->in_channels *
                                                    problem_taps(problem),
                                       [TENSOR_Y] = problem_out_pixels(problem) * problem->out_channels};
    double bytes = 0;
    for (enum tensor t = 0; t < TENSORS; t++)
        bytes += (double)(problem->groups * elements[t]) * (double)dtype_size(problem->types[t]);
    return bytes;
}

int64_t cpu_workers(const struct context *context, int64_t items) {
    return min64(context_planning_threads(context), items);
}

size_t cpu_scratch_size(int64_t floats) { return cpu_array_size(floats, sizeof(float)); }

size_t cpu_array_size(int64_t count, size_t each) {
    return (size_t)round_up(min64(saturating_multiply(count, (int64_t)each), INT64_MAX / 4), CACHE_LINE);
}

void cpu_reserve_scratch(struct plan *plan, const struct context *context, size_t shared, size_t each,
                         int64_t items) {
    plan->worker_size = each;
    plan->scratch_size =
        shared +
        (size_t)min64(saturating_multiply((int64_t)each, cpu_workers(context, items)), INT64_MAX / 4);
}

int64_t cpu_items_wanted(const struct context *context, double cycles) {
    const int threads = context_planning_threads(context);
    if (threads == 1) return 1;
    const int64_t items = (int64_t)fmin(ITEMS_PER_THREAD * threads, ceil(cycles / LEAST_CYCLES_PER_ITEM));
    return items > threads ? items / threads * threads : max64(items, 1);
}

double cpu_gemm_cycles(const struct cpu_kernels *kernels, int64_t columns) {
    const int64_t vectors = ceil_div(columns, kernels->lanes);
    /* A panel of one vector has too few sums to hide the latency of a multiply-add. */
    const bool ends_narrow = vectors % (kernels->gemm_columns / kernels->lanes) == 1;
    return 0.53 * (double)vectors + (ends_narrow ? 0.2 : 0);
}

double cpu_outer_cycles(const struct cpu_kernels *kernels, int64_t rows, int64_t columns) {
    /* However small a tile is, each step waits for the multiply-adds of the one before. */
    const int64_t tiles = ceil_div(rows, TILE_ROWS) *
                          (ceil_div(columns / kernels->lanes * kernels->lanes, kernels->gemm_columns) +
                           (columns % kernels->lanes != 0));
    return fmax((double)rows * cpu_gemm_cycles(kernels, columns), 4.0 * (double)tiles);
}
