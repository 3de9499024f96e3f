/* A layer in a few words, for a row of a table. */
#ifndef CONVOY_CLI_DESCRIBE_H
#define CONVOY_CLI_DESCRIBE_H

#include "cli/text.h"
#include "problem/driver_layer.h"

/* Such as "8x64x56x56 k128 3x3 s2 p1 nhwc": x, the output channels and the filter, then whatever is not the
 * default. The layer must be valid. */
struct phrase describe_layer(const convoy_problem *layer, bool constant_filter);

/* Such as "8x64x56x56". */
struct phrase describe_shape(const struct shape *shape);

/* The floating-point operations of a direct convolution, by which all rates are reckoned. */
double layer_operations(const convoy_problem *layer);

#endif
