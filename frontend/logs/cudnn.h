/* cuDNN's API log, in which a call is a block of lines. It holds the convolutions of the legacy API, and the
 * operations of the graph API. */
#ifndef CONVOY_FRONTEND_LOGS_CUDNN_H
#define CONVOY_FRONTEND_LOGS_CUDNN_H

#include "frontend/logs/call.h"

struct cudnn_array {
    int64_t of[MAX_RANK];
    int count;
};

/* The descriptors of a convolution, after the three of enum tensor. */
enum cudnn_part { PART_BIAS = TENSORS, PART_CONVOLUTION, PART_ACTIVATION, PART_OTHER, CUDNN_PARTS };

/* The block that is being read. Start from zeros. */
struct cudnn_log {
    enum { BLOCK_NONE, BLOCK_LEGACY, BLOCK_GRAPH } block;
    bool is_call;        /* and no search */
    bool follows_legacy; /* the last call was of the legacy API, which goes on to call the graph API */
    struct cudnn_convolution {
        int64_t line; /* where it began, or 0 if there is none */
        enum cudnn_part part;
        struct cudnn_array sizes[CUDNN_PARTS], strides[CUDNN_PARTS], pads, end_pads, dilations;
        struct call call;
        char fault[128]; /* the first value that is not supported */
    } convolution;
};

/* Returns whether the line is of this kind. */
bool cudnn_read(struct cudnn_log *log, struct source *source, const char *line);

/* Ends the block, as the end of the file does. */
void cudnn_finish(struct cudnn_log *log, struct source *source);

#endif
