/* How much memory the process can still use. Linux grants more than it has and kills the process that touches
 * it, so malloc cannot tell. */
#ifndef CONVOY_BASE_ROOM_H
#define CONVOY_BASE_ROOM_H

#include "base/error.h"

/* The least that the machine and any control group around the process have left, or infinity if none says.
 * `root` is put before /proc and /sys. */
double room_bytes(const char *root);

/* Fails with CONVOY_OUT_OF_MEMORY if so many more bytes would not fit. */
convoy_status room_check(double bytes);

#endif
