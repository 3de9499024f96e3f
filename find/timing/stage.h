/* A trial, set up where a context's plans run, with the means to time them and to check what they write. A
 * GPU is current while its stage is open, and the host then keeps only the patterns of its inputs, whatever
 * the size. */
#ifndef CONVOY_FIND_TIMING_STAGE_H
#define CONVOY_FIND_TIMING_STAGE_H

#include "find/verify/check.h"
#include "find/verify/trial.h"

/* It points into itself, so it cannot be moved. */
struct stage {
    const struct problem *problem;
    struct trial host;
    struct trial placed; /* what plans get, with the context's threads or the stream */
    struct reference reference;
    struct gpu_stream stream; /* its status is the stage's, on the CPU too: the first failure stays */
};

/* `other_bytes` is all that the caller means to allocate. Under the context's allow_tf32, f32 inputs on a GPU
 * are exact in TF32, so that the check need be no less strict. stage_close must follow, even a failure. */
convoy_status stage_open(struct stage *stage, const struct context *context, void *stream,
                         const struct problem *problem, double other_bytes);
void stage_close(struct stage *stage);

/* Memory for a workspace or a packed filter, full of NaN. Null after a failure, and may be for no bytes. */
void *stage_allocate(struct stage *stage, size_t bytes);
void stage_release(struct stage *stage, void *memory);

/* Leaves the caches as a layer of a model finds them, in two steps. The first reads memory from
 * stage_allocate, which pushes all else out. The second brings back what the layer before has just used: a
 * workspace, the place of a result that is no filter, and the input. The filter stays cold, as does an x that
 * was saved for its gradient. */
void stage_chill(struct stage *stage, void *ballast, size_t bytes);
void stage_warm(struct stage *stage, void *ballast, size_t bytes, size_t workspace_bytes);

/* The seconds that `work` takes, with what it queues on the stream. */
double stage_time(struct stage *stage, void (*work)(void *data), void *data);

/* Spoils the results, so that no plan passes the check on what an earlier one wrote. */
void stage_spoil(struct stage *stage);

/* Waits for the results. It means nothing after a failure. */
struct check stage_check(struct stage *stage, double error_bound);

#endif
