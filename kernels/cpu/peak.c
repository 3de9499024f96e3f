#include "kernels/cpu/instances.h"

enum { CHAINS = 12 };

double KERNEL(peak)(int64_t rounds) {
    volatile float unknown = 0.5F;
    const vector factor = vector_broadcast(unknown);
    vector chains[CHAINS];
    UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = vector_broadcast(unknown);
    for (int64_t round = 0; round < rounds; round++) {
        UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = vector_fma(chains[i], factor, factor);
    }
    UNROLL for (int i = 0; i < CHAINS; i++) unknown = vector_sum(chains[i]);
    return (double)rounds * CHAINS * LANES * 2;
}
