/* Real numbers as text, with a point whatever the program's locale is. */
#ifndef CONVOY_BASE_TEXT_DECIMAL_H
#define CONVOY_BASE_TEXT_DECIMAL_H

#include <stdbool.h>

struct decimal {
    char text[32];
};

/* With as few digits as give a finite `value` back. */
struct decimal decimal_write(double value);

/* False unless the whole text is a finite number. */
bool decimal_read(const char *text, double *value);

#endif
