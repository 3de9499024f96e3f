/* Adds up runs that overlap. Each vector of results gathers its terms in registers: to add one run after
 * another in memory would make every load wait for the stores that it straddles. */
#include "base/arithmetic.h"
#include "kernels/cpu/instances.h"

enum { MAX_ROWS = 4 };

ALWAYS_INLINE words lane_indices(void) {
    words indices;
    UNROLL for (int i = 0; i < LANES; i++) indices[i] = (uint32_t)i;
    return indices;
}

ALWAYS_INLINE void add_some(const struct run_sum *sum, int64_t row, int rows) {
    const float *from = sum->from + row * sum->row_step;
    float *to = sum->to + row * sum->count;
    const int64_t advance = sum->advance;
    int64_t first_run = max64(floor_div(sum->first - sum->length, advance) + 1, 0);
    for (int64_t i = 0; i < sum->count; i += LANES) {
        const int64_t at = sum->first + i;
        while (first_run * advance + sum->length <= at) first_run++;
        vector sums[MAX_ROWS];
        UNROLL for (int r = 0; r < rows; r++) sums[r] = vector_zero();
        for (int64_t run = first_run; run < sum->runs && run * advance < at + LANES; run++) {
            const int64_t shift = at - run * advance;
            const integers is_inside = lane_indices() + (uint32_t)shift < (uint32_t)sum->length;
            for (int64_t line = 0; line < sum->line_count; line++) {
                const float *terms = from + (sum->lines[line] + run * sum->run_step + shift);
                UNROLL for (int r = 0; r < rows; r++) sums[r] +=
                    (vector)(is_inside & (integers)vector_load(terms + r * sum->row_step));
            }
        }
        UNROLL for (int r = 0; r < rows; r++)
            vector_store_some(to + r * sum->count + i, sums[r], lanes_of(sum->count - i));
    }
}

void KERNEL(add_runs)(const struct run_sum *given) {
    const struct run_sum sum = *given;
    for (int64_t row = 0; row < sum.rows; row += MAX_ROWS) {
        switch (sum.rows - row) {
        case 1: add_some(&sum, row, 1); break;
        case 2: add_some(&sum, row, 2); break;
        case 3: add_some(&sum, row, 3); break;
        default: add_some(&sum, row, MAX_ROWS);
        }
    }
}
