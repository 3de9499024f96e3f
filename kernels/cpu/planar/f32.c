/* The planar kernels in f32. */
#include "kernels/cpu/instances.h"

typedef float real;
typedef vector reals;
enum { REAL_LANES = LANES };

ALWAYS_INLINE reals reals_broadcast(real value) { return vector_broadcast(value); }
ALWAYS_INLINE reals reals_load(const real *from) { return vector_load(from); }
ALWAYS_INLINE void reals_store(real *to, reals v) { vector_store(to, v); }
ALWAYS_INLINE reals reals_load_part(const real *from, int count) { return vector_load_part(from, count); }
ALWAYS_INLINE void reals_store_part(real *to, reals v, int count) { vector_store_part(to, v, count); }
ALWAYS_INLINE reals reals_accumulate(reals sum, reals a, reals b) { return vector_accumulate(sum, a, b); }
ALWAYS_INLINE reals reals_relu(reals v) { return vector_relu(v); }
ALWAYS_INLINE real reals_sum(reals v) { return vector_sum(v); }

static void activate_rows(const struct planar_product *product, real *values, int rows, int64_t columns) {
    struct finish finish = {.rows = rows,
                            .columns = columns,
                            .step = product->planes.y_step,
                            .epilogue = {.activation = product->activation, .slope = (float)product->slope}};
    finish.values = values;
    KERNEL(finish)(&finish);
}

#include "kernels/cpu/planar/tiles.h"

const struct planar_kernels KERNEL(planar_f32) = {REAL_LANES,     PLANAR_ROWS,     PLANAR_GRADIENT_ROWS,
                                                  planar_product, planar_gradient, planar_total};
