/* How tests steer the stand-ins. Settings are environment variables, which are read whenever they matter, so
 * they serve alike within a test and for a program that it starts. See doc/internals/gpu-testing.md. */
#ifndef CONVOY_TEST_STAND_IN_CONTROL_H
#define CONVOY_TEST_STAND_IN_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

struct stand_in_counters {
    int64_t launches; /* that were queued or captured, cuBLAS's included */
    int64_t allocations, live_allocations;
    int64_t waits, events;
    int64_t live_modules;
    int64_t uploaded, downloaded, copied; /* bytes that were queued; the last from device to device */
    int64_t collectives, live_communicators;
    int64_t cublas_workspace; /* the bytes that its last product had */
    int64_t socket_joins;     /* in which NCCL turned to sockets */
};

/* Each stand-in driver exports one, as `stand_in_control`. */
struct stand_in_control {
    struct stand_in_counters (*counters)(void);

    /* Revives devices that a fault has killed, and disables all peer access. */
    void (*reset)(void);

    /* Until the next reset, each call of the driver fails if `fails` says so. */
    void (*fail_calls)(bool (*fails)(void));
};

#endif
