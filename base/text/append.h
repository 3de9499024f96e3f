/* Building a text in an array of fixed size. */
#ifndef CONVOY_BASE_TEXT_APPEND_H
#define CONVOY_BASE_TEXT_APPEND_H

#include "base/error.h"

/* Cuts what does not fit. */
PRINTF_LIKE(3) void text_append(char *text, size_t capacity, const char *format, ...);

#define APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

#endif
