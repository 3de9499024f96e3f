/* The terms that oneDNN's verbose output shares with benchdnn. */
#ifndef CONVOY_FRONTEND_LOGS_ONEDNN_TERMS_H
#define CONVOY_FRONTEND_LOGS_ONEDNN_TERMS_H

#include "frontend/logs/call.h"

/* By enum convoy_dtype, with 0 for "undef". */
extern const struct name onednn_type_names[];

convoy_status onednn_read_type(struct driver_word word, enum convoy_dtype *type);

/* Channels-first unless the tag is plainly channels-last, since a blocked layout is no framework's own. */
enum convoy_layout onednn_layout(struct driver_word tag);

/* Gives an epilogue the longest head of a list of post-ops that it can hold. */
convoy_status onednn_read_post_ops(struct driver_word list, char separator, struct epilogue *epilogue);

/* Whether a word starts as mb2ic8ih10... does. */
bool onednn_is_descriptor(struct driver_word word);

/* Fills in the sizes of a call, whose `transposed` is set, and leaves the word at the descriptor's name, if
 * it has one. With `is_whole`, as in verbose output, no size of an axis may be left out. */
convoy_status onednn_read_descriptor(struct driver_word *word, bool is_whole, struct call *call);

#endif
