/* A GPU's peak rates, from its clocks and the vendors' data sheets. They serve only to rank estimates. */
#ifndef CONVOY_CONTEXT_GPU_RATES_H
#define CONVOY_CONTEXT_GPU_RATES_H

#include "context/backend.h"
#include "context/gpu.h"

/* Each is 0 if the driver does not know it. */
struct clocks {
    double core_hertz, memory_hertz;
    int bus_bits;
};

/* `gpu` has its capability and its compute units. */
void rates_estimate(enum backend backend, struct clocks clocks, struct gpu *gpu);

#endif
