/* The graph's kernels of the instruction set that is being built, and how they reach their rows. */
#ifndef CONVOY_KERNELS_CPU_GRAPH_INSTANCES_H
#define CONVOY_KERNELS_CPU_GRAPH_INSTANCES_H

#include "kernels/cpu/instances.h"
#include "kernels/cpu/storage.h"

void KERNEL(map)(const struct map *map);
void KERNEL(pool)(const struct pooling *given);
void KERNEL(sum_columns)(const struct column_sums *given);
void KERNEL(normalize_rows)(const struct row_norm *given);

/* A kernel has one body for f32 alone, and one for any types, which asks at each load. */
ALWAYS_INLINE vector rows_load(const struct rows *rows, bool is_f32, ptrdiff_t at, int lanes) {
    const enum convoy_dtype type = is_f32 ? CONVOY_F32 : rows->type;
    if (type < CONVOY_I8) return stored_load(type, rows->values, at, lanes);
    return __builtin_convertvector(
        type == CONVOY_I32 ? (integers)stored_load(CONVOY_F32, rows->values, at, lanes)
                           : bytes_load((const char *)rows->values + at, type == CONVOY_I8, lanes),
        vector);
}

/* What goes to 8 bits must fit them. */
ALWAYS_INLINE void rows_store(const struct rows *rows, bool is_f32, ptrdiff_t at, vector v, int lanes) {
    const enum convoy_dtype type = is_f32 ? CONVOY_F32 : rows->type;
    if (type < CONVOY_I8)
        stored_store(type, rows->values, at, v, lanes);
    else
        bytes_store((char *)rows->values + at, vector_round(v), lanes);
}

#endif
