/* Writing a layer as a driver line, and reading that back. */
#ifndef CONVOY_TEST_FUZZ_ROUND_TRIP_H
#define CONVOY_TEST_FUZZ_ROUND_TRIP_H

#include "problem/driver/read.h"

/* Fails unless the line is one command for the same canonical problem. */
convoy_problem round_trip(const convoy_problem *layer, bool constant_filter);

#endif
