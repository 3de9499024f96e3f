/* A product that skips the zeros of one factor. Each multiply-add takes a load of its own, so it keeps up
 * with a dense product only while the stage is in the first-level cache. */
#include "kernels/cpu/instances.h"

enum { RUN_VECTORS = REGISTERS / 16 };

/* Collects bits that make a lane NaN if any of its values was not finite. */
ALWAYS_INLINE integers note_flaws(integers flaws, vector values) { return flaws | (integers)(values * 0.0F); }

ALWAYS_INLINE bool has_no_flaws(integers flaws) { return vector_sum((vector)flaws) == 0; }

ALWAYS_INLINE bool list_channels(struct pixel_rectangle rectangle, int64_t channels,
                                 struct sparse_term **ends) {
    integers flaws = {0};
    for (int64_t i = 0; i < rectangle.lines; i++)
        for (int64_t j = 0; j < rectangle.pixels; j++) {
            const float *pixel = rectangle.from + i * rectangle.steps[0] + j * rectangle.steps[1];
            const int32_t offset =
                (int32_t)(rectangle.at + i * rectangle.at_steps[0] + j * rectangle.at_steps[1]);
            for (int64_t c = 0; c < channels; c += LANES)
                flaws = note_flaws(flaws, vector_load_some(pixel + c, lanes_of(channels - c)));
            for (uint64_t rest = nonzero_bits(pixel, channels); rest != 0; rest &= rest - 1) {
                const int row = __builtin_ctzll(rest);
                *ends[row]++ = (struct sparse_term){offset, pixel[row]};
            }
        }
    return has_no_flaws(flaws);
}

static bool list_terms(const struct pixel_rectangle *rectangle, struct sparse_term **ends) {
    return rectangle->channels == MAX_SPARSE_ROWS ? list_channels(*rectangle, MAX_SPARSE_ROWS, ends)
                                                  : list_channels(*rectangle, rectangle->channels, ends);
}

ALWAYS_INLINE integers stage_vector(struct pixel_rectangle rectangle, float *to, int lanes) {
    integers flaws = {0};
    for (int64_t j = 0; j < rectangle.pixels; j++) {
        const vector values = vector_load_some(rectangle.from + j * rectangle.steps[1], lanes);
        flaws = note_flaws(flaws, values);
        vector_store(to + j * rectangle.at_steps[1], values);
    }
    return flaws;
}

static bool stage(const struct pixel_rectangle *given, float *stage) {
    integers flaws = {0};
    for (int64_t i = 0; i < given->lines; i++)
        for (int64_t c = 0; c < given->channels; c += LANES) {
            struct pixel_rectangle line = *given;
            line.from += i * line.steps[0] + c;
            float *to = stage + line.at + i * line.at_steps[0] + c;
            flaws |= line.channels - c >= LANES ? stage_vector(line, to, LANES)
                                                : stage_vector(line, to, (int)(line.channels - c));
        }
    return has_no_flaws(flaws);
}

ALWAYS_INLINE void multiply_runs(struct sparse_product product, int runs) {
    const float *partners[MAX_SPARSE_RUNS];
    UNROLL for (int i = 0; i < runs; i++) partners[i] = product.stage + product.runs[i].x;
    for (int r = 0; r < product.rows; r++) {
        const struct sparse_term *term = product.terms + r * product.terms_step;
        const struct sparse_term *end = product.ends[r];
        if (term == end) continue;
        vector sums[MAX_SPARSE_RUNS][RUN_VECTORS];
        UNROLL for (int i = 0; i < runs; i++) {
            UNROLL for (int v = 0; v < RUN_VECTORS; v++) sums[i][v] = vector_zero();
        }
        for (; term < end; term++) {
            const vector factor = vector_broadcast(term->factor);
            const ptrdiff_t offset = term->offset;
            UNROLL for (int i = 0; i < runs; i++) {
                UNROLL for (int v = 0; v < RUN_VECTORS; v++) sums[i][v] =
                    vector_fma(factor, vector_load(partners[i] + offset + v * LANES), sums[i][v]);
            }
        }
        UNROLL for (int i = 0; i < runs; i++) {
            float *to = product.sums + r * product.sums_step + product.runs[i].w;
            UNROLL for (int v = 0; v < RUN_VECTORS; v++)
                vector_store(to + v * LANES, vector_load(to + v * LANES) + sums[i][v]);
        }
    }
}

static void multiply(const struct sparse_product *product) {
    UNROLL for (int runs = 1; runs <= MAX_SPARSE_RUNS; runs++) {
        if (product->run_count == runs) multiply_runs(*product, runs);
    }
}

const struct sparse_kernels KERNEL(sparse) = {RUN_VECTORS * LANES, list_terms, stage, multiply};
