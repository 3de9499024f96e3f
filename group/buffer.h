/* A versioned buffer: the copies of one tensor's bytes, each with its place, its range and its version.
 *
 * Data is pulled by its reader, on the reader's own stream, so a GPU's copy is only ever written on that
 * GPU's stream. convoy_group.h has the contracts of reading, writing and committing. */
#ifndef CONVOY_GROUP_BUFFER_H
#define CONVOY_GROUP_BUFFER_H

#include "group/group.h"

struct convoy_buffer {
    convoy_group *group;
    char name[200]; /* for errors, and cut to fit */
    int64_t bytes;
    uint64_t serial; /* tells it from every other buffer that the group has had */
    uint64_t newest;
    struct replica *replicas;
};

/* Who wants which bytes. The range lies in the buffer. */
struct reading {
    int device;
    struct range range;
    uint64_t version;      /* or CONVOY_LATEST */
    const char *operation; /* for an error, such as "the forward pass" */
};

void buffer_open(convoy_buffer *buffer, convoy_group *group, const char *name, int64_t bytes);

/* All zeros are fine. */
void buffer_close(convoy_buffer *buffer);

convoy_status buffer_read(convoy_buffer *buffer, struct reading reading, const void **memory);

/* Reads a definite version into the caller's own memory on the device, and keeps no copy there. */
convoy_status buffer_read_into(convoy_buffer *buffer, struct reading reading, char *memory);

convoy_status buffer_write(convoy_buffer *buffer, int device, struct range range, void **memory);
convoy_status buffer_commit(convoy_buffer *buffer, const void *memory, uint64_t version);

#endif
