/* Lengths of time and numbers of bytes, as people write them. `source` is what an error calls the text. */
#ifndef CONVOY_BASE_TEXT_QUANTITY_H
#define CONVOY_BASE_TEXT_QUANTITY_H

#include <convoy.h>

/* Reads a number and a unit, such as "50ms" or "1.5h", or several, as in "1h30m". A number alone is seconds.
 */
convoy_status duration_parse(const char *source, const char *text, double *seconds);

/* Reads a number and a unit, such as "64MiB" or "1.5G". It sticks at SIZE_MAX. */
convoy_status size_parse(const char *source, const char *text, size_t *bytes);

#endif
