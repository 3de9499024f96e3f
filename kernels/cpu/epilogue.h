/* How a tile's sums become results. A kernel calls epilogue_begin, adds the addend, calls epilogue_end and
 * stores. When it has stored a batch of results, and while they are in the nearest cache, it calls
 * epilogue_activate. */
#ifndef CONVOY_KERNELS_CPU_EPILOGUE_H
#define CONVOY_KERNELS_CPU_EPILOGUE_H

#include "kernels/cpu/instances.h"

/* For `count` vectors that all hold the `lanes` channels from `channel` on. */
ALWAYS_INLINE void epilogue_begin(const struct epilogue *epilogue, int64_t channel, int lanes, vector *sums,
                                  int count) {
    if (__builtin_expect(epilogue->scale != NULL, 0)) {
        const vector scale = vector_load_some(epilogue->scale + channel, lanes);
        UNROLL for (int i = 0; i < count; i++) sums[i] *= scale;
    }
    if (epilogue->bias) {
        const vector bias = vector_load_some(epilogue->bias + channel, lanes);
        UNROLL for (int i = 0; i < count; i++) sums[i] += bias;
    }
}

ALWAYS_INLINE void epilogue_end(const struct epilogue *epilogue, vector *sums, int count) {
    if (epilogue->activation != CONVOY_RELU && epilogue->activation != CONVOY_RELU6) return;
    UNROLL for (int i = 0; i < count; i++) sums[i] = vector_relu(sums[i]);
    if (epilogue->activation == CONVOY_RELU) return;
    UNROLL for (int i = 0; i < count; i++) sums[i] = vector_min(vector_broadcast(6), sums[i]);
}

/* `stored` has all but its epilogue. */
ALWAYS_INLINE void epilogue_activate(const struct epilogue *epilogue, struct finish stored) {
    if (__builtin_expect(epilogue->activation <= CONVOY_RELU6, 1)) return;
    stored.epilogue = (struct epilogue){.activation = epilogue->activation, .slope = epilogue->slope};
    KERNEL(finish)(&stored);
}

#endif
