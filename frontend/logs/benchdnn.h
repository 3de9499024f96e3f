/* The commands, batch files and output of benchdnn, oneDNN's benchmark. */
#ifndef CONVOY_FRONTEND_LOGS_BENCHDNN_H
#define CONVOY_FRONTEND_LOGS_BENCHDNN_H

#include "frontend/logs/source.h"

/* An option holds a list, and a descriptor stands for every combination of their items. */
enum benchdnn_list {
    LIST_DIRECTION,
    LIST_TYPES,
    LIST_BIAS_TYPE,
    LIST_X_TAG,
    LIST_W_TAG,
    LIST_Y_TAG,
    LIST_BATCH,
    LIST_SCALES,
    LIST_POST_OPS,
    BENCHDNN_LISTS
};

enum { BENCHDNN_LIST_CAPACITY = 1024 };

/* The options in force, which last from line to line and through the files that --batch names. Set `include`
 * and `data`, and zero the rest. */
struct benchdnn {
    /* Reads a file that a line of `source` names. */
    void (*include)(void *data, struct source *source, struct driver_word name);
    void *data;
    enum { BENCHDNN_CONV, BENCHDNN_DECONV, BENCHDNN_OTHER } driver;
    char lists[BENCHDNN_LISTS][BENCHDNN_LIST_CAPACITY]; /* empty for the default */
    const char *unsupported;                            /* an option that is in force */
    int64_t expansion;                                  /* see benchdnn_may_expand */
};

/* Returns whether the line is of this kind. */
bool benchdnn_read(struct benchdnn *benchdnn, struct source *source, const char *line);

/* Lists and --batch let a short file stand for any amount of work. This counts so many more problems or
 * lines, and tells of the error when they first pass the limit. */
bool benchdnn_may_expand(struct benchdnn *benchdnn, struct source *source, int64_t count);

#endif
