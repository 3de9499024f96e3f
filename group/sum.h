/* The sum of one gradient over a group's members. Each makes a *term* in the type of the sums, and the total
 * is rounded once.
 *
 * Through NCCL every member gets the total. Otherwise the first gathers the terms as it would read any
 * buffer, adds them in a fixed order, and alone has the total until another reads it. */
#ifndef CONVOY_GROUP_SUM_H
#define CONVOY_GROUP_SUM_H

#include "group/buffer.h"

struct sum_shape {
    int64_t elements;
    enum convoy_dtype type, term_type;
    bool has_residual;
    int terms;    /* from so many of the first members; at least 2 */
    bool by_nccl; /* then from all of them */
};

struct sum {
    convoy_group *group;
    struct sum_shape shape;
    convoy_buffer others; /* without NCCL, the terms of all but the first member */
    struct adder *adders; /* one for each term */
};

/* Builds kernels. sum_close frees it even if this fails. */
convoy_status sum_open(struct sum *sum, convoy_group *group, struct sum_shape shape);

/* All zeros are fine. */
void sum_close(struct sum *sum);

/* Whether a member gets the total, and so needs `out` and the residual. */
bool sum_ends_on(const struct sum *sum, int member);

/* A multiple of GPU_ALIGNMENT. */
size_t sum_scratch_size(const struct sum *sum, int member);

/* What one member brings to a run. */
struct sum_operands {
    char *scratch;
    void *out;
    const void *residual;
};

/* Gives the place for the member's term. */
convoy_status sum_prepare(struct sum *sum, int member, struct sum_operands operands, void **term);

/* Queues the sum, once each member has been prepared and its term queued. */
convoy_status sum_finish(struct sum *sum);

#endif
