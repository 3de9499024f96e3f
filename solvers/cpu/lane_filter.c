#include "solvers/cpu/lane_filter.h"

#include "base/arithmetic.h"
#include "solvers/cpu/common.h"

int64_t lane_filter_stride(const struct cpu_kernels *kernels, const struct problem *problem) {
    return problem_taps(problem) * problem->in_channels * kernels->lanes;
}

void lane_filter_describe(const struct context *context, struct plan *plan) {
    const struct cpu_kernels *kernels = context->cpu.kernels;
    const struct problem *problem = &plan->problem;
    const int64_t vectors = ceil_div(problem->groups * problem->in_channels, kernels->lanes);
    const int64_t floats = vectors * lane_filter_stride(kernels, problem);
    plan->packed_size = (size_t)floats * sizeof(float);
    plan->packed_id = plan_packed_id(problem, "lanes", kernels->lanes);
    plan->pack_seconds = cpu_seconds(context, (struct cost){.cycles = 1.5 * (double)floats, .items = 1});
}

void lane_filter_pack(const struct cpu_kernels *kernels, const struct problem *problem, const float *w,
                      float *packed) {
    const int64_t size = problem->in_channels;
    const int64_t lanes = kernels->lanes;
    const int64_t channels = problem->groups * size;
    const int64_t stride = lane_filter_stride(kernels, problem);
    for (int64_t tap = 0; tap < problem_taps(problem); tap++) {
        const float *from = w + problem_tap_offset(problem, tap);
        for (int64_t i = 0; i < size; i++) {
            float *to = packed + (tap * size + i) * lanes;
            int64_t group = 0;
            int64_t in = 0;
            for (int64_t first = 0; first < channels; first += lanes, to += first < channels ? stride : 0)
                for (int64_t lane = 0; lane < lanes; lane++) {
                    const int64_t at =
                        group * problem->w.group + (in ^ i) * problem->w.out + in * problem->w.in;
                    to[lane] = group < problem->groups ? from[at] : 0;
                    in = (in + 1) & (size - 1);
                    group += in == 0;
                }
        }
    }
}
