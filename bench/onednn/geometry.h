/* A layer in oneDNN's terms, and the primitive descriptor that oneDNN chooses for it. */
#ifndef CONVOY_BENCH_ONEDNN_GEOMETRY_H
#define CONVOY_BENCH_ONEDNN_GEOMETRY_H

#include <oneapi/dnnl/dnnl.h>

#include "bench/task.h"

struct geometry {
    enum convoy_pass pass;
    bool transposed;
    dnnl_memory_desc_t plain[TENSORS]; /* as the caller has them */
    dnnl_memory_desc_t asked[TENSORS]; /* likewise, or in whichever layout the primitive prefers */
    dnnl_memory_desc_t bias;           /* null if the pass has none */
    dnnl_memory_desc_t scale;          /* null without one */
    dnnl_primitive_attr_t attributes;
    dnnl_dims_t stride, dilation, pad_begin, pad_end;
};

/* The first `skipped` spatial axes are left out, and must have an extent of 1 in all three tensors. oneDNN
 * may choose the layout of each tensor that `is_free`. Destroy the geometry after a failure too. */
dnnl_status_t geometry_create(const struct task *task, int skipped, const bool is_free[TENSORS],
                              struct geometry *geometry);
void geometry_destroy(struct geometry *geometry);

/* oneDNN's first choice of implementation, with a scratchpad that the caller provides. Gives
 * dnnl_unimplemented if there is none. */
dnnl_status_t geometry_choose(const struct geometry *geometry, dnnl_engine_t engine, bool winograd,
                              dnnl_primitive_desc_t *choice);

#endif
