#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_CAPACITY = 2048 };

static _Thread_local char text[TEXT_CAPACITY];

void error_set(const char *format, ...) {
    char next[TEXT_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(text, next, strlen(next) + 1);
}

const char *error_text(void) { return text; }
