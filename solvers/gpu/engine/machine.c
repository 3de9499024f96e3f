#include "solvers/gpu/engine/machine.h"

#include <math.h>

#include "base/arithmetic.h"

/* From the vendors' data sheets, but for the matrix rate of sm_90, which is the share of the peak that
 * mma.sync is reported to reach. A row holds from its capability up to the next row's, and AMD's capabilities
 * all lie above NVIDIA's. A device whose matrix units kernels/gpu/device.h does not use has none here. */
static const struct generation {
    int capability;
    double f32, f64, matrix; /* multiply-adds, in one compute unit and one clock */
    double transfers; /* on each wire of the bus, in one of the memory clocks that the driver reports */
} generations[] =
    {
        /* clang-format off */
    {0,      64,  32, 0,    2},
    {75,     64,  2,  0,    2},
    {80,     64,  32, 1024, 2},
    {86,     128, 2,  512,  2},
    {90,     128, 64, 1280, 2},
    {120,    128, 2,  512,  2},
    {0x600,  64,  32, 0,    2},
    {0x90a,  64,  64, 512,  2},
    {0x90c,  64,  4,  0,    2},
    {0x940,  128, 64, 0,    4},
    {0x942,  128, 64, 1024, 4},
    {0x943,  128, 64, 0,    4},
    {0x950,  128, 64, 2048, 4},
    {0x951,  128, 64, 0,    4},
    {0x1000, 128, 8,  0,    16}, /* on RDNA, HIP counts pairs of compute units */
    {0x1100, 128, 4,  512,  16},
    {0x1200, 128, 4,  1024, 16},
    {0x1202, 128, 4,  0,    16},
        /* clang-format on */
};

struct gpu_peaks gpu_peaks_of(const struct gpu *gpu) {
    const struct generation *row = generations, *last = generations + COUNT_OF(generations) - 1;
    while (row < last && row[1].capability <= gpu->capability) row++;
    const double cycles = gpu->compute_units * (gpu->core_hertz > 0 ? gpu->core_hertz : GPU_CORE_HERTZ);
    const double bytes = row->transfers * gpu->memory_hertz * gpu->bus_bits / 8;
    return (struct gpu_peaks){bytes > 0 ? bytes : GPU_BYTES_PER_SECOND, cycles * row->f32, cycles * row->f64,
                              cycles * row->matrix};
}

/* Overlap is never perfect, so the lesser bounds count a little. That also breaks ties. */
double launch_seconds(const struct gpu *gpu, struct launch_cost cost) {
    const struct gpu_peaks peaks = gpu_peaks_of(gpu);
    const double bounds[] = {(cost.instructions / peaks.f32 + cost.unit_seconds) / GPU_ARITHMETIC_SHARE,
                             cost.bytes / peaks.bytes / GPU_MEMORY_SHARE, cost.trips * GPU_TRIP_SECONDS};
    double cubes = 0;
    for (size_t i = 0; i < COUNT_OF(bounds); i++) cubes += bounds[i] * bounds[i] * bounds[i];
    return GPU_LAUNCH_SECONDS + cbrt(cubes);
}

double launch_waves(const struct gpu *gpu, int64_t blocks, int resident) {
    return (double)ceil_div(blocks, (int64_t)gpu->compute_units * resident);
}
