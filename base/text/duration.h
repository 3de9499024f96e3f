/* Lengths of time as people write them. */
#ifndef CONVOY_BASE_TEXT_DURATION_H
#define CONVOY_BASE_TEXT_DURATION_H

#include <convoy.h>

/* Reads a number and a unit, such as "50ms" or "1.5h", or several, as in "1h30m". A number alone is seconds.
 * `source` is what an error calls the text. */
convoy_status duration_parse(const char *source, const char *text, double *seconds);

#endif
