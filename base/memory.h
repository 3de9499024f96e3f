/* All of the library's allocation. A function that returns null has set the error text, so its caller only
 * returns CONVOY_OUT_OF_MEMORY. */
#ifndef CONVOY_BASE_MEMORY_H
#define CONVOY_BASE_MEMORY_H

#include "base/error.h"

enum { CACHE_LINE = 64 };

/* Zeroed memory for `count` items of `size` bytes. */
void *memory_allocate(size_t count, size_t size);

/* Memory for a tensor: aligned to a cache line, and not cleared. It must pass room_check. */
void *memory_allocate_buffer(size_t bytes);

/* Likewise for one that is streamed through again and again: on huge pages, as far as it fills them. */
void *memory_allocate_lasting(size_t bytes);

/* Resizes an array, leaving new items uncleared. On failure the old array stays valid. */
void *memory_resize(void *items, size_t count, size_t size);

/* A new string. */
PRINTF_LIKE(1) char *memory_format(const char *format, ...);

/* Frees what any of the above returned. Null is fine. */
void memory_free(void *memory);

#endif
