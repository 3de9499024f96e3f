/* The activations, by name and by definition. */
#ifndef CONVOY_PROBLEM_ACTIVATION_H
#define CONVOY_PROBLEM_ACTIVATION_H

#include "base/names.h"

extern const struct name activation_names[]; /* "identity", "relu", ... */

/* Every one keeps NaN. */
double activation_apply(enum convoy_activation activation, double slope, double value);

#endif
