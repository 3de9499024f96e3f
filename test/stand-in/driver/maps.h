/* The stand-in's tensor maps, held to the rules in CUDA's header. */
#ifndef CONVOY_TEST_STAND_IN_DRIVER_MAPS_H
#define CONVOY_TEST_STAND_IN_DRIVER_MAPS_H

#include "test/stand-in/driver/machine.h"

/* The arguments of either call. Only an im2col map has corners, and its box has channels and pixels. */
struct map_request {
    int type;
    unsigned rank;
    const void *tensor;
    const uint64_t *extents, *strides;
    const unsigned *box, *steps;
    int interleave, swizzle, promotion, fill;
    const int *lower, *upper;
};

/* Whether the current device has clusters and TMA. */
bool has_hopper_features(void);

int map_encode(const struct map_request *request, void *map);

#endif
