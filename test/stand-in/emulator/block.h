/* The cluster that is running, for the parts of the emulator. A lock lets in one launch at a time. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_BLOCK_H
#define CONVOY_TEST_STAND_IN_EMULATOR_BLOCK_H

#include "test/stand-in/emulator/machine.h"

/* The threads and the warps are those of a whole cluster. */
enum { MAX_THREADS = 1024, MAX_WARPS = 32, MAX_LANES = 64, MAX_RANKS = 2, MAX_SHARED_BYTES = 256 << 10 };

extern struct machine machine;

/* Ends the launch. */
_Noreturn void block_fault(enum emulator_fault fault, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* An instruction that a warp executes as one. Each lane brings its own operands, and `execute` gets all. */
typedef void (*collective)(void *const *operands);
void block_meet(collective execute, void *operands);

/* For `execute`: the warp cannot go on yet, so it is to be called again. */
void block_retry(void);

extern const struct emulator_launch *running;
extern int running_warp;

static inline int block_warp_size(void) { return running->kernel->warp_size; }
static inline int block_ranks(void) { return running->cluster > 1 ? running->cluster : 1; }

/* ---- memory.c ---- */

/* The host's view of a device's bytes, which must be aligned to their number. */
const void *memory_global(uintptr_t address, int bytes);

/* ---- Each part's functions for kernels, and its reset before a cluster ---- */

void memory_install(struct machine *into), memory_start(void);
void collectives_install(struct machine *into);
void mbarriers_install(struct machine *into), mbarriers_start(void);
void tma_install(struct machine *into);
void wgmma_install(struct machine *into), wgmma_start(void);

/* ---- counters.c ---- */

enum access { GLOBAL_LOAD, GLOBAL_STORE, SHARED_LOAD, SHARED_STORE, ACCESSES };

extern bool is_counting;
extern struct emulator_counters counters;

/* Notes an access of the running thread. One of 0 bytes is that of a lane whose predicate is false. */
void counters_note(enum access access, uintptr_t address, int bytes);

/* The lanes have met: the nth access of a kind by each, since they last did, counts as one instruction. */
void counters_close_warp(void);

#endif
