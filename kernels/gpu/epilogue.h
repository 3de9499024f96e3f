/* From sums to results: scale, bias, residual, activation, and one rounding. */
#ifndef CONVOY_KERNELS_GPU_EPILOGUE_H
#define CONVOY_KERNELS_GPU_EPILOGUE_H

#include "kernels/gpu/elements.h"

/* The three kinds of ReLU. Each keeps NaN. */
DEVICE real rectify(int activation, real slope, real value) {
    if (value < 0) return activation == ACT_LEAKY_RELU ? slope * value : 0;
    return activation == ACT_RELU6 && value > 6 ? 6 : value;
}

DEVICE real activate(int activation, real slope, real value) {
    if (activation == ACT_IDENTITY) return value;
    if (activation <= ACT_LEAKY_RELU) return rectify(activation, slope, value);
    if (activation == ACT_HARD_SWISH) return value * (rectify(ACT_RELU6, 0, value + 3) / 6);
    if (activation == ACT_GELU) return (real)0.5 * value * real_erfc((real)-0.70710678118654752440 * value);
    const real cubic = (real)1.59576912160573071176 * (value + (real)0.044715 * value * value * value);
    return value / (1 + real_exp(activation == ACT_SILU ? -value : -cubic));
}

/* The scale and the bias of a run of channels. */
struct factors {
    struct run scale, bias;
};

DEVICE struct factors load_factors(const struct gpu_epilogue *epilogue, int channel, int count) {
    const struct place place = {channel, 1, count};
    struct factors factors = {run_of(1), run_of(0)};
    if (epilogue->scale) factors.scale = load_run(REAL, epilogue->scale, place);
    if (epilogue->bias) factors.bias = load_run(epilogue->bias_type, epilogue->bias, place);
    return factors;
}

DEVICE void apply_factors(struct run *run, const struct factors *factors) {
    UNROLL for (int i = 0; i < RUN; i++) run->values[i] =
        run->values[i] * factors->scale.values[i] + factors->bias.values[i];
}

/* Unrolled, this would be a third of a kernel's time to compile. Registers cannot be indexed, so they take
 * turns. */
DEVICE void activate_run(struct run *run, int activation, real slope) {
    NO_UNROLL for (int done = 0; done < RUN; done++) {
        const real first = activate(activation, slope, run->values[0]);
        UNROLL for (int i = 1; i < RUN; i++) run->values[i - 1] = run->values[i];
        run->values[RUN - 1] = first;
    }
}

/* Any epilogue. It is much code, so a kernel has it once, in a loop that is not unrolled. */
DEVICE void finish(const struct gpu_epilogue *epilogue, const struct factors *factors, struct place place,
                   struct run run) {
    if (place.count <= 0) return;
    apply_factors(&run, factors);
    if (epilogue->residual) add_run(&run, load_run(epilogue->type, epilogue->residual, place));
    if (epilogue->activation != ACT_IDENTITY) activate_run(&run, epilogue->activation, (real)epilogue->slope);
    store_run(epilogue->type, epilogue->out, place, epilogue->is_vector, &run);
}

/* Whether `finish_usual` serves, which is small enough to unroll, and takes a residual that was loaded early.
 */
DEVICE bool is_usual(const struct gpu_epilogue *epilogue) {
    return epilogue->is_vector && epilogue->type == ELEMENT && epilogue->activation <= ACT_LEAKY_RELU;
}

DEVICE struct chunk load_usual_residual(const struct gpu_epilogue *epilogue, struct place place) {
    return load_global(element_address(epilogue->residual, place.offset), CHUNK_BYTES,
                       epilogue->residual && place.count > 0);
}

DEVICE void finish_usual(const struct gpu_epilogue *epilogue, const struct factors *factors,
                         struct place place, struct run run, struct chunk residual) {
    apply_factors(&run, factors);
    if (epilogue->residual) add_run(&run, widen(residual));
    if (epilogue->activation != ACT_IDENTITY) {
        UNROLL for (int i = 0; i < RUN; i++) run.values[i] =
            rectify(epilogue->activation, (real)epilogue->slope, run.values[i]);
    }
    if (place.count > 0) store_vector(ELEMENT, epilogue->out, place.offset, &run);
}

/* For runs in registers, `step` elements apart, of which the first `wanted` exist. `count` is a literal. */
DEVICE void finish_strip(const struct gpu_epilogue *epilogue, const struct factors *factors,
                         struct place place, index64 step, struct run *runs, int count, int wanted) {
    if (is_usual(epilogue)) {
        UNROLL for (int i = 0; i < count; i++) {
            const struct place one = {place.offset + i * step, 1, i < wanted ? place.count : 0};
            finish_usual(epilogue, factors, one, runs[i], load_usual_residual(epilogue, one));
        }
        return;
    }
    /* Registers cannot be indexed, so they move up. */
    NO_UNROLL for (int done = 0; done < least(wanted, count); done++, place.offset += step) {
        finish(epilogue, factors, place, runs[0]);
        UNROLL for (int i = 1; i < count; i++) runs[i - 1] = runs[i];
    }
}

#endif
