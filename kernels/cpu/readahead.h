/* How a kernel moves through a `struct readahead`. A tile prefetches from `begin` on without looking at the
 * end of the span, and settles up when it is done. */
#ifndef CONVOY_KERNELS_CPU_READAHEAD_H
#define CONVOY_KERNELS_CPU_READAHEAD_H

#include "kernels/cpu/vector.h"

enum { LINE_BYTES = LINE_FLOATS * sizeof(float) };

struct cursor {
    struct readahead *list;
    struct span *span;
    uintptr_t step; /* 0 once the list is done */
    struct span idle;
};

/* A narrow tile's steps are too short for a line of memory each. */
ALWAYS_INLINE int steps_per_readahead(int vectors) { return vectors > 2 ? 1 : 2; }

ALWAYS_INLINE void cursor_take_span(struct cursor *cursor) {
    if (cursor->list && cursor->list->next < cursor->list->count) {
        cursor->span = &cursor->list->spans[cursor->list->next];
        return;
    }
    cursor->idle.begin = cursor->idle.end = (uintptr_t)cursor;
    cursor->span = &cursor->idle;
    cursor->step = 0;
}

/* For a kernel that prefetches once in so many multiply-adds, and `most` bytes at most. `list` may be null.
 */
ALWAYS_INLINE void cursor_open(struct cursor *cursor, struct readahead *list, int products, int most) {
    const float step = list ? list->bytes_per_product * (float)products + 1 : 0;
    cursor->list = list;
    cursor->step = (uintptr_t)(step < (float)most ? (int)step : most);
    cursor_take_span(cursor);
}

ALWAYS_INLINE uintptr_t cursor_prefetch(const struct cursor *cursor, uintptr_t at) {
    prefetch(at);
    return (uintptr_t)opaque((ptrdiff_t)(at + cursor->step));
}

ALWAYS_INLINE void cursor_settle(struct cursor *cursor, uintptr_t at) {
    struct span *span = cursor->span;
    span->begin = at;
    if (at <= span->end) return;
    if (span->repeats-- > 0) {
        span->end += span->pitch;
        span->begin = span->end - span->length;
        return;
    }
    cursor->list->next++;
    cursor_take_span(cursor);
}

/* A whole step at once, for a kernel that is bound by memory. It goes through the quarters of the span side
 * by side, since several streams draw half as much again from memory as one. */
ALWAYS_INLINE void cursor_burst(struct cursor *cursor) {
    if (cursor->step == 0) return;
    const struct span *span = cursor->span;
    const uintptr_t start = span->end - span->length;
    const uintptr_t quarter = span->length / 4;
    const uintptr_t end = start + (span->begin + cursor->step - start) / 4;
    for (uintptr_t at = (start + (span->begin - start) / 4 + LINE_BYTES - 1) & -(uintptr_t)LINE_BYTES;
         at < end; at += LINE_BYTES) {
        UNROLL for (int i = 0; i < 4; i++) prefetch(at + i * quarter);
    }
    cursor_settle(cursor, span->begin + cursor->step);
}

#endif
