/* What tables say about a layer, which must be valid. */
#ifndef CONVOY_FRONTEND_DESCRIBE_H
#define CONVOY_FRONTEND_DESCRIBE_H

#include "db/record.h"
#include "frontend/text.h"
#include "problem/driver/layer.h"

/* Such as "8x64x56x56 k128 3x3 s2 p1 nhwc": x, the output channels and the filter, then whatever is not the
 * default. */
struct phrase describe_layer(const convoy_problem *layer, bool constant_filter);

/* That shape in words, such as "8x64x56x56". */
struct phrase describe_tensor(const convoy_problem *layer, enum tensor tensor);

/* Such as "cpu avx2 x16 AMD EPYC 7763". */
struct phrase describe_device_key(struct device_key device);

/* The floating-point operations of a direct convolution, by which all rates are reckoned. */
double layer_operations(const convoy_problem *layer);

/* Billions of operations a second, or 0 for no time at all. */
double gigaflops(double operations, double seconds);

#endif
