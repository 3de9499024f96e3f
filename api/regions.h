/* What any run is given: memory, and threads. */
#ifndef CONVOY_API_REGIONS_H
#define CONVOY_API_REGIONS_H

#include "context/context.h"
#include "problem/overlap.h"

/* The memory behind one of the caller's pointers. One with an empty footprint is never touched. */
struct region {
    const char *name;
    const void *pointer;
    const struct footprint *footprint;
    bool written;
};

/* That the device reaches it, at an address that suits its elements. */
convoy_status region_check(const struct region *region, struct gpu_stream *stream);

/* That two share no byte if either is written. */
convoy_status regions_check_apart(const struct region *a, const struct region *b);

/* Both, for all of a list. */
convoy_status regions_check(const struct region *regions, size_t count, struct gpu_stream *stream);

/* These take the fields that convoy_args and convoy_graph_args share. */
convoy_status means_check(int32_t reserved, int32_t threads, size_t workspace_size, size_t needed);
struct team team_for(const struct context *context, int32_t threads, convoy_parallel_for parallel_for,
                     void *data);

#endif
