#include "onnxruntime/session.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime/threads.h"

/* ---- The log ---- */

static void write_message(void *data, int32_t level, const char *message) {
    const struct session *session = data;
    const int severity = level == CONVOY_LOG_WARNING ? ORT_LOGGING_LEVEL_WARNING
                         : level == CONVOY_LOG_INFO  ? ORT_LOGGING_LEVEL_INFO
                                                     : ORT_LOGGING_LEVEL_VERBOSE;
    if (session->logger)
        ort.ReleaseStatus(
            ort.Logger_LogMessage(session->logger, severity, message, "convoy", 0, PROVIDER_NAME));
    else
        (void)fprintf(stderr, "convoy: %s\n", message);
}

void session_log(const struct session *session, int32_t level, const char *format, ...) {
    if (level > session->log_level) return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *c = message; *c; c++) /* a model's names are anyone's text */
        if ((unsigned char)*c < ' ' || *c == '\177') *c = '?';
    write_message((void *)session, level, message);
}

/* Unless Convoy has been given a level of its own, it follows the session's log. */
static ort_status *open_log(struct session *session, const struct ort_logger *logger) {
    session->log_level = settings_log_level(&session->settings);
    if (session->log_level || !logger) return NULL;
    int severity = ORT_LOGGING_LEVEL_WARNING;
    ort_status *status = ort.Logger_GetLoggingSeverityLevel(logger, &severity);
    convoy_context_options *options = &session->settings.context;
    options->log_level = session->log_level = severity == ORT_LOGGING_LEVEL_VERBOSE   ? CONVOY_LOG_DEBUG
                                              : severity == ORT_LOGGING_LEVEL_INFO    ? CONVOY_LOG_INFO
                                              : severity == ORT_LOGGING_LEVEL_WARNING ? CONVOY_LOG_WARNING
                                                                                      : CONVOY_LOG_NONE;
    options->log = write_message;
    options->log_data = session;
    session->logger = logger;
    return status;
}

/* ---- The context ---- */

ort_status *session_open(const struct ort_options *options, const struct ort_logger *logger,
                         struct session *session) {
    *session = (struct session){.lock = PTHREAD_MUTEX_INITIALIZER};
    ort_status *status = settings_read(options, &session->settings);
    const char *threads = getenv("CONVOY_NUM_THREADS");
    session->has_threads = session->settings.context.threads || (threads && *threads);
    session->settings.context.parallel_for = threads_run;
    if (!status) status = open_log(session, logger);
    if (!status) status = ort.CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &session->memory);
    return status ? status : status_of(convoy_context_create(&session->settings.context, &session->context));
}

void session_close(struct session *session) {
    session->logger = NULL; /* it may have gone first */
    convoy_context_destroy(session->context);
    ort.ReleaseMemoryInfo(session->memory);
    settings_close(&session->settings);
    pthread_mutex_destroy(&session->lock);
}

ort_status *session_learn_threads(struct session *session) {
    pthread_mutex_lock(&session->lock);
    convoy_status status = CONVOY_OK;
    if (!session->has_threads) {
        convoy_context_destroy(session->context);
        session->settings.context.threads = threads_count();
        session_log(session, CONVOY_LOG_INFO, "plans are for %d of the session's threads",
                    session->settings.context.threads);
        status = convoy_context_create(&session->settings.context, &session->context);
        session->has_threads = status == CONVOY_OK;
    }
    pthread_mutex_unlock(&session->lock);
    return status_of(status);
}

/* ---- Totals ---- */

static atomic_uint_fast64_t totals[TOTALS];

void session_count_calls(uint64_t convolutions) { totals[0] += convolutions; }

void session_count_planning(struct session *session) {
    convoy_counters now = {.size = sizeof now};
    pthread_mutex_lock(&session->lock);
    (void)convoy_context_counters(session->context, &now);
    totals[1] += now.searches - session->reported.searches;
    totals[2] += now.timed - session->reported.timed;
    totals[3] += now.compiles - session->reported.compiles;
    totals[4] += now.db_hits - session->reported.db_hits;
    totals[5] += now.neighbour_hits - session->reported.neighbour_hits;
    session->reported = now;
    pthread_mutex_unlock(&session->lock);
}

void convoy_onnxruntime_totals(uint64_t result[TOTALS]) {
    for (int i = 0; i < TOTALS; i++) result[i] = totals[i];
}
