/* A layer in oneDNN's terms, and the primitive descriptor that oneDNN chooses for it. */
#ifndef CONVOY_BENCH_ONEDNN_GEOMETRY_H
#define CONVOY_BENCH_ONEDNN_GEOMETRY_H

#include <oneapi/dnnl/dnnl.h>

#include "problem/problem.h"

struct geometry {
    enum convoy_pass pass;
    bool transposed;
    dnnl_memory_desc_t plain[TENSORS]; /* as the caller has them */
    dnnl_memory_desc_t any[TENSORS];   /* in whichever layout the primitive prefers */
    dnnl_memory_desc_t bias;           /* null if the pass has none */
    dnnl_memory_desc_t scale;          /* null without one */
    int scale_axes;                    /* a mask of the axes of the filter that it runs along */
    dnnl_dims_t stride, dilation, pad_begin, pad_end;
};

/* `out_size` is as convoy_problem_output_size gives it. The first `skipped` spatial axes are left out, and
 * must have an extent of 1 in all three tensors. Destroy the geometry after a failure too. */
dnnl_status_t geometry_create(const convoy_problem *layer, const int64_t *out_size, int skipped,
                              struct geometry *geometry);
void geometry_destroy(struct geometry *geometry);

/* oneDNN's first choice of implementation, with a scratchpad that the caller provides. It may choose the
 * layout of each tensor that `is_free`. Gives dnnl_unimplemented if there is none. */
dnnl_status_t geometry_choose(const struct geometry *geometry, dnnl_engine_t engine, bool winograd,
                              const bool is_free[TENSORS], dnnl_primitive_desc_t *choice);

#endif
