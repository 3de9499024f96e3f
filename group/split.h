/* A plan whose batch is split over a group's members. */
#ifndef CONVOY_GROUP_SPLIT_H
#define CONVOY_GROUP_SPLIT_H

#include "group/sum.h"

/* What a run reads, then what it writes. The first three are the canonical problem's. */
enum operand {
    OPERAND_X = TENSOR_X,
    OPERAND_W = TENSOR_W,
    OPERAND_Y = TENSOR_Y,
    OPERAND_SCALE,
    OPERAND_BIAS,
    OPERAND_W_ZERO,
    OPERAND_RESIDUAL,
    OPERAND_OUT,
    OPERAND_BIAS_GRADIENT,
    OPERANDS
};

enum { RESULTS = OPERANDS - OPERAND_OUT };

struct extent {
    int64_t bytes;       /* 0 if the problem has no such tensor */
    int64_t image_bytes; /* 0 unless the tensor is split by the batch */
};

/* One member's part of the work. */
struct share {
    struct range images;
    struct choice *choice;

    /* Under constant_filter: the packed filter, and the buffer and the version that it was made from. */
    char *packed;
    uint64_t packed_serial, packed_version;
};

struct split {
    struct group *group;
    struct problem problem;
    char operation[32]; /* "the forward pass", as the caller sees it */
    struct extent extents[OPERANDS];
    int share_count; /* the first members have one each, and the others nothing to do */
    struct share shares[MAX_MEMBERS];
    int sum_count; /* the first results have one each, if several members work on a filter's gradient */
    struct sum sums[RESULTS];
};

/* Plans the whole problem of `queries`, which has one for each member. Each model of device searches at most
 * once. split_close frees the plan even if this fails. */
convoy_status split_open(struct split *split, struct group *group, const struct query *queries,
                         enum convoy_pass callers_pass);
void split_close(struct split *split);

/* Where a member's scratch has a sum's part, or for `sum_count` the workspace. */
size_t split_scratch_offset(const struct split *split, int member, int sum);

/* Each operand with bytes has a buffer of that size. No result is an input too, but `out` may be the
 * residual. */
struct split_operands {
    struct buffer *buffers[OPERANDS];
    int32_t source_zero, result_zero;
};

convoy_status split_run(struct split *split, const struct split_operands *operands);

#endif
