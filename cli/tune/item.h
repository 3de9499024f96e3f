/* What a tuning run knows of one problem, and the tasks that take it from stage to stage. */
#ifndef CONVOY_CLI_TUNE_ITEM_H
#define CONVOY_CLI_TUNE_ITEM_H

#include "find/tune.h"

enum stage {
    STAGE_UNSEEN,    /* waits for an estimate, which times nothing */
    STAGE_ESTIMATED, /* waits for a survey, which plans in the default mode */
    STAGE_SURVEYED,  /* waits to be tuned */
    STAGE_TUNED,
    STAGE_WAS_TUNED, /* before this run */
    STAGE_UNTIMED,   /* find times no such problem, as when the batch is empty */
    STAGE_FAILED,
    STAGES
};

enum { ERROR_CAPACITY = 512 };

/* It is flat, so that it can go to another rank. */
struct item {
    int64_t count; /* of calls */
    enum stage stage;
    struct query query;
    int rank;                              /* whose share it is in */
    bool is_suspect;                       /* a device has died during one of its tasks */
    struct ranked_candidate before, after; /* the same until it is tuned; zeros while it has no time */
    double error_part;          /* the standard error of the ratio of their times, as a part of it */
    double seconds;             /* spent on it */
    char error[ERROR_CAPACITY]; /* empty until it has failed */
};

/* Performs the task that the item waits for. Tuning may take `seconds`. Returns false if the device is lost,
 * which fails the item and would fail every later one. */
bool item_advance(struct item *item, const struct finder *finder, double seconds);

/* Keeps the first status that is a failure, with this thread's error text. */
void item_note(struct item *item, convoy_status status);

static inline bool item_is_unreached(const struct item *item) { return item->stage < STAGE_TUNED; }
static inline bool item_has_time(const struct item *item) { return item->after.seconds > 0; }

/* Whether its times are no measurements of this very problem. Tuning times `before` too, whatever its origin.
 */
static inline bool item_is_guess(const struct item *item) {
    return item->after.origin == CONVOY_ORIGIN_ESTIMATED || item->after.origin == CONVOY_ORIGIN_NEIGHBOUR;
}

#endif
