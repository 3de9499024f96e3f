/* The threads of one run. All CPU threading goes through team_run. */
#ifndef CONVOY_CONTEXT_TEAM_H
#define CONVOY_CONTEXT_TEAM_H

#include <convoy.h>

enum { MAX_THREADS = 4096 };

/* Does one item of a job. `worker` is below both the team's size and the number of items, and no two calls
 * that overlap in time share it, so it can index scratch memory. */
typedef void (*team_work)(const void *job, int64_t item, int worker);

struct team {
    int threads;                      /* 1 to the context's */
    convoy_parallel_for parallel_for; /* null for OpenMP */
    void *data;
    struct gpu_stream *stream; /* on a GPU, the work goes here instead; null on the CPU */
    /* Optional: takes the place of team_run, for a benchmark that times the items. */
    void (*schedule)(const struct team *team, int64_t count, team_work work, const void *job);
};

/* Does items 0 to count - 1. Each worker starts on a share of its own, and then helps with the others, since
 * cores are often shared. It takes neighbours together, so it pays for an item to prefetch for the next. */
void team_run(const struct team *team, int64_t count, team_work work, const void *job);

int team_default_threads(void);

/* Makes OpenMP usable in the children of later forks. Calling it again does nothing. */
void team_prepare_for_forks(void);

#endif
