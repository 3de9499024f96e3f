/* What a tuning run achieved: the table, the JSON, and the wording that the report shares with them. */
#ifndef CONVOY_CLI_TUNE_SUMMARY_H
#define CONVOY_CLI_TUNE_SUMMARY_H

#include "cli/tune/session.h"

/* Also adds to the job's JSON. */
convoy_status summary_print(const struct session *session);

struct phrase phrase_time(double seconds, bool is_guess);           /* "1.62 ms", or "~1.62 ms" */
struct phrase phrase_gain(double before, double after);             /* "1.25x" */
struct phrase phrase_answer(const struct ranked_candidate *answer); /* "cpu.gemm (wide)" */

/* Such as "was cpu.gemm (wide)", "unchanged" or "not reached". */
struct phrase phrase_change(const struct item *item);

/* Sentences: what was tuned, and then, only if something was not reached, what and why. */
struct phrase summary_achieved(const struct session *session);
struct phrase summary_unreached(const struct session *session);

#endif
