/* What the regions of one session share: the settings, the log and the context. */
#ifndef CONVOY_ONNXRUNTIME_SESSION_H
#define CONVOY_ONNXRUNTIME_SESSION_H

#include <pthread.h>

#include "onnxruntime/settings.h"

struct session {
    struct settings settings;
    const struct ort_logger *logger; /* null if messages go to standard error, as Convoy's do elsewhere */
    int32_t log_level;
    struct ort_memory_info *memory;

    pthread_mutex_t lock;
    convoy_context *context; /* it is made again, for the session's threads, before anything is planned */
    bool has_threads;
    convoy_counters reported; /* to the totals of the process */
};

/* Close it even if this fails. */
ort_status *session_open(const struct ort_options *options, const struct ort_logger *logger,
                         struct session *session);
void session_close(struct session *session);

/* Call it while computing a node, and before planning. */
ort_status *session_learn_threads(struct session *session);

__attribute__((format(printf, 3, 4))) void session_log(const struct session *session, int32_t level,
                                                       const char *format, ...);

/* These add to the totals. */
void session_count_planning(struct session *session);
void session_count_calls(uint64_t convolutions);

/* Of all sessions so far, for Python's convoy.stats(): the convolutions that have run, and then the searches,
 * timed, compiles, db_hits and neighbour_hits of convoy_counters. */
enum { TOTALS = 6 };
CONVOY_API void convoy_onnxruntime_totals(uint64_t result[TOTALS]);

#endif
