/* Cleaning text that users supplied, before it is shown. */
#ifndef CONVOY_BASE_TEXT_PRINTABLE_H
#define CONVOY_BASE_TEXT_PRINTABLE_H

#include <stdbool.h>
#include <stdint.h>

/* Reads one character of UTF-8, and gives its length. A byte that starts none stands for itself. */
int text_decode(const char *text, uint32_t *code);

/* Replaces, in place, each control character and each byte that is not valid UTF-8 with a question mark. What
 * is left cannot steer a terminal, and is fit for JSON. Returns whether there was any. */
bool text_sanitize(char *text);

/* The columns that clean text takes on a terminal, at one for each character. */
int text_width(const char *text);

#endif
