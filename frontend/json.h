/* Building a JSON document with cJSON. Running out of memory is remembered, for json_print to report, so no
 * call needs a check. A null parent counts as that, and keeps nothing. A null key appends to an array. */
#ifndef CONVOY_FRONTEND_JSON_H
#define CONVOY_FRONTEND_JSON_H

#include <cJSON.h>
#include <convoy.h>
#include <stdbool.h>
#include <stdio.h>

/* An empty object. One document is built at a time. */
cJSON *json_create(void);

cJSON *json_object(cJSON *parent, const char *key);
cJSON *json_array(cJSON *parent, const char *key);

/* Sanitised, and so valid UTF-8. A null text gives null. */
void json_text(cJSON *parent, const char *key, const char *text);

/* With every digit, which a double could not hold. */
void json_integer(cJSON *parent, const char *key, int64_t value);

/* To six significant digits. What is not finite gives null. */
void json_number(cJSON *parent, const char *key, double value);

/* With enough digits to give a finite `value` back. */
void json_exact_number(cJSON *parent, const char *key, double value);

void json_boolean(cJSON *parent, const char *key, bool value);

/* Prints the document on standard output and frees it. */
convoy_status json_print(cJSON *document);

/* Writes the document with no blanks and no newline, and frees it. Write errors are left in the stream. */
convoy_status json_write_compact(cJSON *document, FILE *stream);

#endif
