#include "solvers/cpu/engine/lane_filter.h"

#include <string.h>

#include "solvers/cpu/engine/common.h"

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
    plan->pack_seconds =
        cpu_seconds(context, (struct cost){.cycles = SCATTERED_WEIGHT * (double)floats, .items = 1});
}

void lane_filter_pack_tap(const struct cpu_kernels *kernels, const struct problem *problem, const void *w,
                          int64_t tap, int64_t place, float *packed) {
    const int64_t size = problem->in_channels;
    const int shift = __builtin_ctzll((uint64_t)size);
    const int64_t lanes = kernels->lanes;
    const int64_t channels = problem->groups * size;
    const int64_t stride = lane_filter_stride(kernels, problem);
    const struct filter_strides strides = problem->w;
    const enum convoy_dtype type = problem->types[TENSOR_W];
    const void *from = element_at(type, w, problem_tap_offset(problem, tap));
    for (int64_t i = 0; i < size; i++)
        for (int64_t first = 0, at = (place * size + i) * lanes; first < channels;
             first += lanes, at += stride) {
            const int64_t count = min64(lanes, channels - first);
            for (int64_t lane = 0; lane < count; lane++) {
                const int64_t in = lane & (size - 1);
                packed[at + lane] = (float)element_load(type, from,
                                                        ((first + lane) >> shift) * strides.group +
                                                            (in ^ i) * strides.out + in * strides.in);
            }
            for (int64_t lane = count; lane < lanes; lane++) packed[at + lane] = 0;
        }
}

void lane_filter_pack(const struct plan *plan, const void *w, void *to, const struct team *team) {
    (void)team;
    const struct cpu_kernels *kernels = plan->microkernels;
    const struct problem *problem = &plan->problem;
    float *packed = to;
    const int64_t taps = problem_taps(problem);
    const int64_t lanes = kernels->lanes;
    const int64_t step = taps > 1 ? problem_tap_offset(problem, 1) : 0;
    bool is_matrix = problem->in_channels == 1; /* of channels by taps, which the copy kernel can transpose */
    for (int64_t tap = 2; tap < taps; tap++) is_matrix &= problem_tap_offset(problem, tap) == tap * step;
    for (int64_t tap = 0; !is_matrix && tap < taps; tap++)
        lane_filter_pack_tap(kernels, problem, w, tap, tap, packed);
    for (int64_t first = 0; is_matrix && first < problem->groups; first += lanes) {
        const int64_t count = min64(lanes, problem->groups - first);
        if (count < lanes) memset(packed + first * taps, 0, (size_t)(taps * lanes) * sizeof *packed);
        const int64_t last =
            step < 0 ? taps - 1 : 0; /* a reversed filter is read forwards and written backwards */
        kernels->copy(&(struct copy){
            .from = element_at(problem->types[TENSOR_W], w, first * problem->w.group + last * step),
            .to = packed + first * taps + last * lanes,
            .rows = taps,
            .columns = count,
            .from_steps = {abs64(step), problem->w.group},
            .to_steps = {step < 0 ? -lanes : lanes, 1},
            .from_type = problem->types[TENSOR_W]});
    }
}
