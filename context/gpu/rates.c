#include "context/gpu/rates.h"

#include "base/arithmetic.h"

#define USUAL_CORE_HERTZ 1.5e9
#define USUAL_BYTES_PER_SECOND 250e9 /* of the integrated GPUs, which report no memory clock */
#define LAUNCH_SECONDS 4e-6

/* A row holds from its capability up to the next row's. Multiply-adds are for one unit and one clock. The
 * matrix ones are those that kernels/gpu/device.h reaches, so a device whose matrix units it does not use has
 * none. */
static const struct generation {
    enum backend backend;
    int capability;
    double f32, f64, matrix;
    double transfers; /* on each wire of the bus, in one of the memory clocks that the driver reports */
} generations[] = {
    /* clang-format off */
    {BACKEND_CUDA, 0,      64,  32, 0,    2},
    {BACKEND_CUDA, 75,     64,  2,  0,    2},
    {BACKEND_CUDA, 80,     64,  32, 1024, 2},
    {BACKEND_CUDA, 86,     128, 2,  512,  2},
    {BACKEND_CUDA, 90,     128, 64, 1280, 2},
    {BACKEND_CUDA, 120,    128, 2,  512,  2},
    {BACKEND_HIP,  0,      64,  32, 0,    2},
    {BACKEND_HIP,  0x90a,  64,  64, 512,  2},
    {BACKEND_HIP,  0x90c,  64,  4,  0,    2},
    {BACKEND_HIP,  0x940,  128, 64, 0,    4},
    {BACKEND_HIP,  0x942,  128, 64, 1024, 4},
    {BACKEND_HIP,  0x943,  128, 64, 0,    4},
    {BACKEND_HIP,  0x1000, 128, 8,  0,    16}, /* on RDNA, HIP counts pairs of compute units */
    {BACKEND_HIP,  0x1100, 128, 4,  512,  16},
    {BACKEND_HIP,  0x1200, 128, 4,  0,    16},
    /* clang-format on */
};

void rates_estimate(enum backend backend, struct clocks clocks, struct gpu *gpu) {
    const struct generation *generation = generations;
    for (const struct generation *row = generations; row < generations + COUNT_OF(generations); row++)
        if (row->backend == backend && row->capability <= gpu->capability) generation = row;

    const double cycles = gpu->compute_units * (clocks.core_hertz > 0 ? clocks.core_hertz : USUAL_CORE_HERTZ);
    const double bytes = generation->transfers * clocks.memory_hertz * clocks.bus_bits / 8;
    gpu->f32_rate = cycles * generation->f32;
    gpu->f64_rate = cycles * generation->f64;
    gpu->matrix_rate = cycles * generation->matrix;
    gpu->bytes_per_second = bytes > 0 ? bytes : USUAL_BYTES_PER_SECOND;
    gpu->launch_seconds = LAUNCH_SECONDS;
}
