#include "solvers/cpu/engine/machine.h"

#include <math.h>

#include "base/arithmetic.h"

double cpu_traffic_cycles(const struct context *context, double bytes) {
    const bool stays_cached = bytes < USABLE_SHARE_OF_L3 * (double)context->cpu.l3_bytes;
    return bytes / (stays_cached ? CACHE_BYTES_PER_CYCLE : MEMORY_BYTES_PER_CYCLE);
}

double cpu_overlapped(double cycles, double traffic) {
    return fmax(cycles, traffic) + UNHIDDEN_SHARE * fmin(cycles, traffic);
}

double cpu_seconds(const struct context *context, struct cost cost) {
    const double cycles = cpu_overlapped(cost.cycles, cpu_traffic_cycles(context, cost.bytes));
    const int64_t items = max64(cost.items, 1);
    const int64_t rounds = ceil_div(items, context_planning_threads(context));
    const double overhead = rounds < items ? WAKING_CYCLES : JOB_CYCLES;
    return (cycles * (double)rounds / (double)items + overhead) / CYCLES_PER_SECOND;
}

double cpu_conflict_cycles(const struct context *context, const struct problem *problem) {
    enum { L1_WAY_BYTES = 4096 };
    const double in_one_set =
        context->cpu.l1_bytes / L1_WAY_BYTES > 8 ? CONFLICT_CYCLES_12_WAYS : CONFLICT_CYCLES_8_WAYS;
    const int64_t way = L1_WAY_BYTES / (int64_t)dtype_size(problem->types[TENSOR_X]);
    const int64_t step = abs64(problem->x.axis[WIDTH]);
    const double crowding = step ? (double)gcd64(step, way) / (double)way : 0;
    const double loads = problem->axes[WIDTH].stride > 1 ? 2 : 1;
    return in_one_set * loads * pow(crowding, CONFLICT_POWER);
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

int64_t cpu_items_wanted(const struct context *context, double cycles) {
    const int threads = context_planning_threads(context);
    if (threads == 1) return 1;
    const int64_t items = (int64_t)fmin(ITEMS_PER_THREAD * threads, ceil(cycles / LEAST_ITEM_CYCLES));
    if (items <= 1) return 1;
    return items > threads ? items / threads * threads : (int64_t)fmin(threads, cycles / LEAST_SHARE_CYCLES);
}

double cpu_product_cycles(const struct context *context, const struct gemm_family *family, int64_t columns) {
    const int64_t granules = ceil_div(columns, family->granule);
    const bool ends_narrow = granules % (family->tile_columns / family->granule) == 1;
    const bool shares_adders = family->shared_cycles > 0 && !context->cpu.has_spare_adders;
    return (shares_adders ? family->shared_cycles : family->cycles) *
           ((double)granules + (ends_narrow ? NARROW_PANEL_STEPS : 0));
}

/* However small a tile is, each step waits for the multiply-adds of the one before. */
double cpu_outer_cycles(const struct context *context, const struct gemm_family *family, int64_t rows,
                        int64_t columns) {
    const int64_t rest = columns % family->granule;
    const int64_t tiles =
        ceil_div(rows, family->tile_rows) * (ceil_div(columns - rest, family->tile_columns) + (rest != 0));
    const double part = rest ? OUTER_PART_STEPS * family->cycles : 0;
    return fmax((1 + family->outer_excess) * (double)rows *
                    (cpu_product_cycles(context, family, columns) + part),
                MULTIPLY_ADD_LATENCY * (double)tiles);
}

double cpu_preparing_cycles(const struct gemm_family *family, double terms) {
    return family->prepare_rows ? PREPARED_VECTOR * terms / family->granule : 0;
}

double cpu_block_factor(const struct gemm_family *family, int64_t rows) {
    return family->prepare_rows ? 1 + PREPARED_PANEL_ROWS / (double)rows : 1;
}
