/* Text for people: short phrases, and numbers with their units. */
#ifndef CONVOY_FRONTEND_TEXT_H
#define CONVOY_FRONTEND_TEXT_H

#include <stdbool.h>

#include "base/text/append.h"
#include "base/text/printable.h"

/* A short text that needs no freeing. */
struct phrase {
    char text[2048];
};

/* Cuts what does not fit. */
#define phrase_append(phrase, ...) APPEND((phrase)->text, __VA_ARGS__)

/* A new phrase, cut likewise. */
PRINTF_LIKE(1) struct phrase phrase_of(const char *format, ...);

struct phrase phrase_seconds(double seconds);                /* "1.62 ms" */
struct phrase phrase_duration(double seconds);               /* of a wait: "0.4 s", "42 s", "2 h 5 min" */
struct phrase phrase_bytes(double bytes);                    /* "4.00 MiB" */
struct phrase phrase_count(int64_t count, const char *noun); /* "1 line", "2 lines" */

#endif
