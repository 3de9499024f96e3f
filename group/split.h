/* A plan whose batch is split over a group's members. */
#ifndef CONVOY_GROUP_SPLIT_H
#define CONVOY_GROUP_SPLIT_H

#include "group/sum.h"
#include "problem/operand.h"
#include "problem/overlap.h"

enum { RESULTS = OPERANDS - OPERAND_OUT };

/* One member's part of the work. */
struct share {
    struct range images;
    struct choice *choice;

    /* Under constant_filter: the packed filter, and the buffer and the version that it was made from. */
    char *packed;
    uint64_t packed_serial, packed_version;
};

struct split {
    convoy_group *group;
    struct problem problem;
    char operation[32];      /* "the forward pass", as the caller sees it */
    int64_t bytes[OPERANDS]; /* 0 if a run has no such tensor */
    int share_count;         /* the first members have one each, and the others nothing to do */
    struct share shares[MAX_MEMBERS];
    int sum_count; /* the first results have one each, if several members work on a filter's gradient */
    struct sum sums[RESULTS];
};

/* Plans the whole problem of `queries`, which has one for each member. Each model of device searches at most
 * once. split_close frees the plan even if this fails. */
convoy_status split_open(struct split *split, convoy_group *group, const struct query *queries,
                         const struct footprint footprints[OPERANDS], enum convoy_pass callers_pass);
void split_close(struct split *split);

/* Where a member's scratch has a sum's part, or for `sum_count` the workspace. */
size_t split_scratch_offset(const struct split *split, int member, int sum);

/* Each operand with bytes has a buffer of that size. No result is an input too, but `out` may be the
 * residual. */
struct split_operands {
    convoy_buffer *buffers[OPERANDS];
    int32_t source_zero, result_zero;
};

convoy_status split_run(struct split *split, const struct split_operands *operands);

#endif
