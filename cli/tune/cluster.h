/* The ranks of `mpirun convoy tune --mpi`. Rank 0 deals the problems out, and each rank tunes its share into
 * its own find-db, which may be the same file. Then rank 0 gathers the results and their records.
 *
 * These are the library's collectives, so every rank makes the same calls in the same order. If one is silent
 * for CONVOY_STALL_SECONDS, the others name it and `has_failed` is set, after which the calls do nothing. */
#ifndef CONVOY_CLI_TUNE_CLUSTER_H
#define CONVOY_CLI_TUNE_CLUSTER_H

#include "cli/tune/mpi_module.h"
#include "cli/tune/schedule.h"
#include "group/ranks/ranks.h"

/* It must not move. */
struct cluster {
    const struct mpi_module *module;
    struct context context; /* only for the ranks to log to */
    struct ranks ranks;
    double stall_seconds;
    bool has_failed;

    bool is_fit; /* this rank is to have a share; the caller clears it, and warns */
    int sharers; /* the ranks that were fit at the last deal */

    int32_t busy;               /* ranks, as they are being counted */
    convoy_operation *counting; /* or null */
};

convoy_status cluster_open(struct cluster *cluster);

/* On rank 0 this first dismisses the others or, after a failure, ends the job with status 1. */
void cluster_close(struct cluster *cluster);

/* Gives every rank the schedule of rank 0, with its waiting items dealt out, and its `seconds_left`. If no
 * rank is fit, rank 0 gets them all, so that each gets its error. False once the ranks are dismissed.
 * `context` may be null on a rank that is not fit. */
bool cluster_deal(struct cluster *cluster, const convoy_context *context, struct schedule *schedule,
                  double *seconds_left);

/* Whether any rank may still be at work on its share. It does not wait, and must be called again and again
 * until it says no: that tells a slow rank from a silent one. */
bool cluster_is_busy(struct cluster *cluster, bool is_busy);

/* Brings the other ranks' items, records and counters to rank 0. */
void cluster_gather(struct cluster *cluster, convoy_context *context, struct schedule *schedule);

#endif
