/* A group on the stand-in GPUs, as a caller would have it. Each function fails the test if anything goes
 * wrong.
 */
#ifndef CONVOY_TEST_GROUP_MACHINE_H
#define CONVOY_TEST_GROUP_MACHINE_H

#include <convoy_group.h>

#include "test/support/gpu.h"

enum { MOST_DEVICES = 4, THE_CPU = -1 };

struct machine {
    int count;
    int indices[MOST_DEVICES]; /* of the back end's devices, or THE_CPU */
    bool has_own_streams;

    convoy_context *contexts[MOST_DEVICES];
    void *streams[MOST_DEVICES];
    convoy_group *group;
};

/* Gives the stand-in four devices, and sets up the rest from the first three fields. */
void machine_open(struct machine *machine);
void machine_close(struct machine *machine);

/* The first `count` devices, with streams of their own. */
struct machine machine_of(int count);

/* Draws the devices, their order and models, their streams, and one of every kind of mask. */
struct machine random_machine(uint64_t *state, bool may_have_cpu);

/* From 0 to `count` - 1. */
int draw(uint64_t *state, int count);

bool is_on_host(const struct machine *machine, int device);

/* By the settings that the stand-in and Convoy were given, not by asking Convoy. */
bool reaches(const struct machine *machine, int reader, int owner);
bool is_complete(const struct machine *machine);

convoy_buffer *new_buffer(const struct machine *machine, const char *name, size_t bytes);

/* Writes and commits a part. For a GPU that is only queued, so `data` must last. */
void put(const struct machine *machine, convoy_buffer *buffer, int device, size_t offset, const void *data,
         size_t bytes, uint64_t version);

/* Reads a part and copies it out. For a GPU that is only queued, until `finish`. */
void get(const struct machine *machine, convoy_buffer *buffer, int device, size_t offset, void *data,
         size_t bytes, uint64_t version);
void finish(const struct machine *machine, int device);

/* The group's own account of the time since the last call. What the driver saw, but for `put` and `get`, must
 * be the same; so a search must not lie in between. */
convoy_traffic take_traffic(struct machine *machine);

/* Starts that time anew. */
void forget_traffic(struct machine *machine);

static inline uint64_t moved_bytes(convoy_traffic traffic) {
    return traffic.uploaded_bytes + traffic.downloaded_bytes + traffic.copied_bytes;
}

#endif
