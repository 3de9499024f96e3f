/* The whole epilogue on values that are in memory. The other kernels apply ReLU to their tiles, and call this
 * for the activations whose code is too long to repeat in each of them. */
#include "kernels/cpu/activations.h"
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"

vector KERNEL(activate)(vector x, enum convoy_activation activation, float slope) {
    return activate(x, activation, slope);
}

ALWAYS_INLINE void finish_vector(const struct finish *finish, ptrdiff_t row, int64_t column, int lanes) {
    const struct epilogue *epilogue = &finish->epilogue;
    vector sum =
        finish->starts_from_zero ? vector_zero() : vector_load_some(finish->values + row + column, lanes);
    epilogue_begin(epilogue, column, lanes, &sum, 1);
    if (epilogue->addend) sum += vector_load_some(epilogue->addend + row + column, lanes);
    vector_store_some(finish->values + row + column, activate(sum, epilogue->activation, epilogue->slope),
                      lanes);
}

void KERNEL(finish)(const struct finish *given) {
    const struct finish finish = *given; /* a copy, which the compiler knows that no store changes */
    for (int64_t r = 0; r < finish.rows; r++) {
        const ptrdiff_t row = finish.offsets ? finish.offsets[r] : r * finish.step;
        int64_t column = 0;
        for (; column <= finish.columns - LANES; column += LANES) finish_vector(&finish, row, column, LANES);
        if (column < finish.columns) finish_vector(&finish, row, column, (int)(finish.columns - column));
    }
}
