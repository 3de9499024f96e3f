/* What a tuning run achieved: the table, the JSON, and the wording that the report shares with them. */
#ifndef CONVOY_CLI_TUNE_SUMMARY_H
#define CONVOY_CLI_TUNE_SUMMARY_H

#include "cli/tune/session.h"

/* Also adds to the job's JSON. */
convoy_status summary_print(const struct session *session);

struct phrase phrase_time(double seconds, bool is_guess); /* "1.62 ms", or "~1.62 ms" */
struct phrase phrase_gain(double before, double after);   /* "1.25x" */

/* "1.06x ± 0.01", or "none" if that could be noise or would round to nothing. */
struct phrase phrase_total_gain(const struct totals *totals);

/* What a table says of an item. What it does not have is empty. */
struct item_words {
    struct phrase before, after, gain;
    struct phrase answer; /* "cpu.gemm (wide)" */
    struct phrase change; /* "was cpu.im2col", "unchanged" or "not reached" */
};

struct item_words summary_words(const struct item *item);

/* Sentences: what was tuned, and then, only if something was not reached, what and why. */
struct phrase summary_achieved(const struct session *session);
struct phrase summary_unreached(const struct session *session);

#endif
