/* The stand-in for NCCL and RCCL. It is part of that for the driver, and libnccl is a link to that.
 *
 * Ranks meet in shared memory, so they may be devices of one process or of several on one machine. */
#ifndef CONVOY_TEST_STAND_IN_DRIVER_NCCL_H
#define CONVOY_TEST_STAND_IN_DRIVER_NCCL_H

#include <stdatomic.h>

#include "test/stand-in/driver/machine.h"

#define EXPORT_NCCL(member, symbol, ...) EXPORT_AS(nccl_functions, member, symbol)

enum { DRIVER_FAILED = 1, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, INVALID_USAGE = 5, REMOTE_ERROR = 6 };

enum { MOST_RANKS = 8, MOST_BYTES = 32 << 20, NO_ROOT = -1 };

/* What all ranks must agree on. */
struct signature {
    size_t count;
    int type, root;
};

/* A rank posts its operations in its two letters by turns. When it comes back to one, the others have posted
 * the operation in between, and so are done with that letter. */
struct meeting {
    atomic_int joined;
    struct seat {
        atomic_bool is_taken;
        atomic_llong posted;
        struct letter {
            struct signature signature;
            _Alignas(double) char data[MOST_BYTES];
        } letters[2];
    } seats[MOST_RANKS];
};

struct communicator {
    struct meeting *meeting;
    bool is_linked; /* to others of this process, rather than joined by an id */
    int rank, ranks, device;
    int64_t queued, last_ticket;
    bool is_aborted;
    int polls_to_wait; /* until its last call is complete */
};

/* Gives a call's result. Under NCCL_COMM_BLOCKING=0 a success is ncclInProgress, and the communicator takes
 * no further call until it has been polled a few times. */
int nccl_defer(struct communicator *communicator, int result);

/* Keeps and prints the warning, and gives `error`. */
int nccl_refuse(int error, const char *warning);

#endif
