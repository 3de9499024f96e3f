#include "test/mpi/world.h"

#include <stdio.h>
#include <stdlib.h>

struct world world;

void world_start(void) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.count);
    (void)setvbuf(stdout, NULL, _IONBF, 0);
}

int world_end(int failures) {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (!has_ended) MPI_Finalize();
    return failures;
}

convoy_status world_join(const char *device, const convoy_ranks_options *options) {
    world.warnings = (struct warnings){0};
    world.context = new_context(CONTEXT_OPTIONS(.device = device, .threads = 1, .log = collect_warnings,
                                                .log_data = &world.warnings));
    const convoy_status status = convoy_mpi_join(world.context, MPI_COMM_WORLD, options, &world.ranks);
    if (status != CONVOY_OK) convoy_context_destroy(world.context);
    return status;
}

convoy_status world_leave(void) {
    convoy_context_destroy(world.context);
    return convoy_ranks_leave(world.ranks);
}

convoy_operation *submit_sum(const char *name, const convoy_values *values) {
    convoy_operation *operation = NULL;
    assert_ok(convoy_ranks_all_reduce(world.ranks, name, values, &operation));
    return operation;
}

convoy_operation *submit_broadcast(const char *name, const convoy_values *values, int root) {
    convoy_operation *operation = NULL;
    assert_ok(convoy_ranks_broadcast(world.ranks, name, values, root, &operation));
    return operation;
}

convoy_operation *submit_barrier(const char *name) {
    convoy_operation *operation = NULL;
    assert_ok(convoy_ranks_barrier(world.ranks, name, &operation));
    return operation;
}

convoy_status await(convoy_operation *operation) { return convoy_ranks_wait(world.ranks, operation); }

int64_t sum_over_ranks(int64_t value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
}
