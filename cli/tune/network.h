/* The processes of `mpirun convoy tune --mpi`, and the parcels that go between rank 0 and its assistants. */
#ifndef CONVOY_CLI_TUNE_NETWORK_H
#define CONVOY_CLI_TUNE_NETWORK_H

#include "cli/tune/mpi_module.h"
#include "cli/tune/task.h"

struct network {
    const struct mpi_module *module;
    convoy_transport transport;
    int32_t rank, count;
    double stall_seconds; /* of silence, after which an assistant counts as lost */
};

convoy_status network_open(struct network *network);

/* On rank 0 this first dismisses the assistants. If one does not answer, it ends the job with a failure. */
void network_close(struct network *network);

/* What a rank's times hold for, in words. */
struct identity {
    char text[512];
};

struct identity identity_of(const convoy_context *context);

struct parcel {
    enum {
        PARCEL_NONE,
        PARCEL_HELLO,  /* `identity`, or a failed `result` */
        PARCEL_TASK,   /* `task`, with the records that rank 0 has for it */
        PARCEL_RESULT, /* `result` and `counters`, with the records that the task made */
        PARCEL_ALIVE,
        PARCEL_GOODBYE /* from rank 0, and then the last from each assistant */
    } kind;
    int from;
    struct identity identity;
    struct task task;
    struct task_result result;
    convoy_counters counters; /* of that task alone */
    struct records records;
};

/* Neither waits. A failure of MPI, or of memory for a parcel, ends the job, which a new run can resume. The
 * caller frees the records of a parcel that it receives. */
void network_send(struct network *network, int to, const struct parcel *parcel);
struct parcel network_receive(struct network *network);

/* A short sleep between two looks at the network. */
void network_pause(void);

#endif
