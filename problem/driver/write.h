/* Writes a problem as an MIOpenDriver command, which driver_read turns back into the same problem. */
#ifndef CONVOY_PROBLEM_DRIVER_WRITE_H
#define CONVOY_PROBLEM_DRIVER_WRITE_H

#include "problem/problem.h"

/* Holds any problem. */
enum { DRIVER_LINE_CAPACITY = 2048 };

struct driver_line {
    char text[DRIVER_LINE_CAPACITY];
};

/* From "conv" on, without a newline. The layer must be valid. Convoy's own flags appear only where
 * MIOpenDriver's cannot say what the problem is. Never allocates. */
struct driver_line driver_write(const convoy_problem *given, bool constant_filter, int64_t calls);

#endif
