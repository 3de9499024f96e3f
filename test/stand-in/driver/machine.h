/* The machine behind a stand-in driver. Each exported function takes the one lock with call_begin, and all
 * that is declared after that needs it. Results are the driver's. */
#ifndef CONVOY_TEST_STAND_IN_DRIVER_MACHINE_H
#define CONVOY_TEST_STAND_IN_DRIVER_MACHINE_H

#include "test/stand-in/control.h"
#include "test/stand-in/emulator/emulator.h"
#include "test/stand-in/extras.h"
#include "test/stand-in/settings.h"

#define EXPORT_DRIVER(member, cuda, hip, ...) EXPORT_EITHER(driver_functions, member, cuda, hip)
#define EXPORT_EXTRA(member, cuda, hip, ...) EXPORT_EITHER(extra_functions, member, cuda, hip)

enum { MOST_DEVICES = 8, MOST_BLOCK_THREADS = 1024 };

/* ---- Calls ---- */

enum need {
    NEEDS_DRIVER, /* that has been initialised */
    NEEDS_DEVICE  /* that is current, and has not been killed by a fault */
};

/* Takes the lock, whatever it returns. */
int call_begin(enum need need);

/* Likewise for a call that waits or gives something up. A failure from `fail_calls` shows only at its end,
 * since a real driver leaves neither work running nor a way to try again. */
int call_begin_final(enum need need);

/* Drops the lock and gives `result`. */
int call_end(int result);

/* Lets other threads and processes move on for a moment. False, with a complaint, once `*naps` shows that the
 * caller has waited for about a minute, where a real driver would hang. */
bool call_nap(int *naps);

/* This thread's last failure, which is then forgotten. Needs no lock. */
int take_last_error(void);

/* The vendor's name for an error, or null. Needs no lock. */
const char *name_of_error(int error);

/* Says on standard error why a call fails, as no real driver does, and gives `error`. */
__attribute__((format(printf, 2, 3))) int refuse(int error, const char *format, ...);

extern struct stand_in_counters counters;

/* ---- Devices ---- */

struct model {
    const char *architecture;
    int attributes[ATTRIBUTES];
};

struct device_state {
    int fault;            /* every later call on the device fails with it */
    unsigned peers;       /* whose memory it has been given access to */
    unsigned pool_guests; /* that have been given access to its pool */
    double milliseconds;  /* its clock */
};

extern struct device_state devices[MOST_DEVICES];

/* Null if there is no such device. */
const struct model *model_of(int device);

/* This thread's, or -1. Each vendor has its own notion of it. */
int thread_device(void);

/* Lets the current device reach a peer's memory. */
int enable_peer_access(int peer, unsigned flags);

/* ---- Memory ---- */

enum allocation_kind { ALLOCATION_DEVICE, ALLOCATION_POOL, ALLOCATION_MANAGED, ALLOCATION_PINNED };

struct allocation {
    struct allocation *next;
    enum allocation_kind kind;
    int device;
    char *address; /* which the host cannot touch, unless it is managed or pinned */
    char *storage;
    size_t size;
    void *graph; /* that was being captured on the stream that allocated it, or null */
};

/* The one that holds an address, or null. */
const struct allocation *allocation_at(const void *address);

/* Of all, the newest first. */
const struct allocation *first_allocation(void);

bool device_reaches(int device, const struct allocation *allocation);

/* The host's view of bytes that lie in one allocation which the device reaches, or null. */
void *storage_of(int device, const void *address, size_t bytes);

/* All that a device reaches, as an array that the caller frees. */
struct emulator_region *regions_of(int device, size_t *count);

/* ---- Streams ---- */

/* Work for a stream. `run` gets a copy of the data, and its failure kills the device. But one that
 * gives DRIVER_NOT_READY waits for something, and is run again later. */
struct task {
    int (*run)(int device, const void *data);
    const void *data;
    size_t size;
    double milliseconds;
};

/* Queues or captures a task. The stream must be the current device's. */
int stream_submit(void *handle, struct task task);

/* Likewise on any device, but never into a graph. */
int stream_submit_on(int device, void *handle, struct task task);

/* Queued tasks are numbered through all streams. This is the number that the next one gets. */
int64_t next_ticket(void);

/* Runs a task's stream up to and including it. False if something on the way is not ready. */
bool run_to_ticket(int64_t ticket);

/* A handle for the graph that a stream of the current device is capturing, or null. */
void *graph_in_capture(void *handle);

/* Fails, and spoils the capture, if a call such as an allocation is forbidden to this thread just now. */
int check_capture_allows(void);

#endif
