/* Shared memory, and which accesses to it are ordered.
 *
 * A warp's time counts the meetings of its lanes. A clock holds what is known to have happened: for each warp
 * a time, and the time up to which all its lanes have fenced their stores, and for each mbarrier its phases.
 * Barriers and mbarriers pass clocks on. So a race is found whichever way the warps happen to be run. This is
 * stricter than a GPU in one respect: an arrival covers only what came before its warp's last meeting. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_SHARED_H
#define CONVOY_TEST_STAND_IN_EMULATOR_SHARED_H

#include "test/stand-in/emulator/block.h"

enum { LINE = sizeof(struct chunk), MAX_MBARRIERS = 64 };

struct clock {
    uint32_t times[MAX_WARPS], fenced[MAX_WARPS], phases[MAX_MBARRIERS];
};

/* The running warp's. */
struct clock *shared_clock(void);

void clock_merge(struct clock *into, const struct clock *other);

void shared_start(void);
void shared_meet_warp(void);
void shared_pass_barrier(int first_warp, int end_warp, bool is_whole_cluster);
void shared_fence(void);

/* Whether one block has reached into another since the last barrier of the cluster. */
bool shared_is_in_remote_use(void);

/* These check an access, note it, and give the bytes. The first is a thread's own. */
void *shared_touch(int address, int bytes, bool writes);

/* Of a line, by TMA. It has landed for whoever knows that the mbarrier has ended so many phases. */
void *shared_copy_to(int rank, int address, unsigned swizzle_bytes, int mbarrier, uint32_t phases);

/* Of a line, by wgmma, which goes on reading it until the second call. */
const void *shared_start_reading(int address, unsigned swizzle_bytes);
void shared_end_reading(int address);

/* Of a line that cp.async is to fill. */
void shared_set_in_flight(int address, bool is_in_flight);

/* That an mbarrier's initialisation is ordered before its use. */
void shared_check_mbarrier(int rank, int address);

/* ---- mbarriers.c ---- */

/* Gives the mbarrier's number, and how many phases it will have ended with the current one. */
int mbarrier_current(int rank, int address, uint32_t *phases);

void mbarrier_count_bytes(int number, int bytes);

#endif
