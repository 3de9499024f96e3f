/* Which mixes of types a problem may have. */
#ifndef CONVOY_PROBLEM_TYPES_H
#define CONVOY_PROBLEM_TYPES_H

#include "problem/problem.h"

/* Sets the types of a problem whose pass and bias are set. A mix that is not supported is refused by name. */
convoy_status types_from_public(const convoy_problem *layer, struct problem *problem);

#endif
