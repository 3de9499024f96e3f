/* The planar kernels in f64. */
#include "kernels/cpu/instances.h"
#include "problem/activation.h"

typedef double real;
typedef doubles reals;
typedef double unaligned_reals __attribute__((vector_size(sizeof(reals)), aligned(sizeof(double))));
typedef int64_t lane_masks __attribute__((vector_size(sizeof(reals))));
enum { REAL_LANES = LANES / 2 };

/* Unlike an addition of 0, this changes no value, so the compiler leaves it out. */
ALWAYS_INLINE reals reals_broadcast(real value) { return value - (reals){0}; }
ALWAYS_INLINE reals reals_load(const real *from) { return *(const unaligned_reals *)from; }
ALWAYS_INLINE void reals_store(real *to, reals v) { *(unaligned_reals *)to = v; }
ALWAYS_INLINE reals reals_accumulate(reals sum, reals a, reals b) { return doubles_accumulate(sum, a, b); }
ALWAYS_INLINE reals reals_relu(reals v) { return (reals)((lane_masks)v & ~(lane_masks)(v < (reals){0})); }

/* The wider instruction sets move part of a vector with intrinsics, which take memory of any type. */
ALWAYS_INLINE reals reals_load_part(const real *from, int count) {
    return REAL_LANES == 2 ? (reals){*from} : (reals)vector_load_part((const float *)from, 2 * count);
}

ALWAYS_INLINE void reals_store_part(real *to, reals v, int count) {
    if (REAL_LANES == 2)
        *to = v[0];
    else
        vector_store_part((float *)to, (vector)v, 2 * count);
}

ALWAYS_INLINE real reals_sum(reals v) {
    UNROLL for (int floats = LANES / 2; floats > 1; floats /= 2) v +=
        (reals)vector_exchange((vector)v, floats);
    return v[0];
}

/* By their definitions, since the vector code is only as accurate as f32. */
static void activate_rows(const struct planar_product *product, real *values, int rows, int64_t columns) {
    for (int r = 0; r < rows; r++) {
        real *row = values + r * product->planes.y_step;
        for (int64_t c = 0; c < columns; c++)
            row[c] = activation_apply(product->activation, product->slope, row[c]);
    }
}

#include "kernels/cpu/planar/tiles.h"

const struct planar_kernels KERNEL(planar_f64) = {REAL_LANES,     PLANAR_ROWS,     PLANAR_GRADIENT_ROWS,
                                                  planar_product, planar_gradient, planar_total};
