/* What the tests that run under mpirun share. Every rank runs every test, and a failed check aborts the job.
 */
#ifndef CONVOY_TEST_MPI_WORLD_H
#define CONVOY_TEST_MPI_WORLD_H

#include <convoy_mpi.h>

#include "test/support/fixtures.h"

extern struct world {
    int rank, count;
    convoy_context *context; /* these two between world_join and world_leave */
    convoy_ranks *ranks;
    struct warnings warnings;
} world;

void world_start(void);

/* Gives main's result. */
int world_end(int failures);

#define RANKS_OPTIONS(...) (&(convoy_ranks_options){.size = sizeof(convoy_ranks_options), __VA_ARGS__})
#define VALUES(...) (&(convoy_values){.size = sizeof(convoy_values), __VA_ARGS__})

/* A null device is the environment's. After a failure there is nothing to leave. */
convoy_status world_join(const char *device, const convoy_ranks_options *options);
convoy_status world_leave(void);

convoy_operation *submit_sum(const char *name, const convoy_values *values);
convoy_operation *submit_broadcast(const char *name, const convoy_values *values, int root);
convoy_operation *submit_barrier(const char *name);
convoy_status await(convoy_operation *operation);

/* By MPI itself. */
int64_t sum_over_ranks(int64_t value);

/* 0 + 1 + ... for all the ranks. */
static inline int sum_of_ranks(void) { return world.count * (world.count - 1) / 2; }

#endif
