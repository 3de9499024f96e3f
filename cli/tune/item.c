#include "cli/tune/item.h"

#include <stdio.h>

#include "base/clock.h"
#include "context/gpu/stream.h"

static convoy_status plan(struct item *item, const struct finder *finder, enum convoy_find_mode mode) {
    struct query query = item->query;
    query.mode = mode;
    struct choice *choice = NULL;
    const convoy_status status = finder_choose(finder, &query, &choice);
    if (status == CONVOY_OK) item->before = item->after = choice->ranking[0];
    item->stage = STAGE_SURVEYED;
    choice_release(choice);
    return status;
}

/* A problem that the find-db has a time for needs no survey. */
static convoy_status estimate(struct item *item, const struct finder *finder) {
    item->stage = STAGE_UNTIMED;
    if (item->query.problem.batch == 0) return CONVOY_OK;
    const convoy_status status = plan(item, finder, CONVOY_FIND_FAST);
    if (status != CONVOY_OK || item_is_guess(item))
        item->stage = STAGE_ESTIMATED;
    else if (finder_is_tuned(finder, &item->query))
        item->stage = STAGE_WAS_TUNED;
    return status;
}

static convoy_status tune(struct item *item, const struct finder *finder, double seconds) {
    struct tuning tuning = {.before =
                                item->before}; /* a neighbour that has been tuned since would lend another */
    const convoy_status status = finder_tune(finder, &item->query, seconds, &tuning);
    item->before = tuning.before;
    item->after = tuning.after;
    item->error_part = tuning.error;
    item->stage = tuning.was_tuned ? STAGE_WAS_TUNED : item_is_guess(item) ? STAGE_UNTIMED : STAGE_TUNED;
    return status;
}

static convoy_status check_device(const struct context *context) {
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    (void)gpu_wait(&stream);
    return gpu_stream_close(&stream);
}

/* A search that cannot use its device may still succeed, with an estimate. */
bool item_advance(struct item *item, const struct finder *finder, double seconds) {
    const double start = clock_seconds();
    const enum stage stage = item->stage;
    if (stage == STAGE_UNSEEN) item_note(item, estimate(item, finder));
    if (stage == STAGE_ESTIMATED) item_note(item, plan(item, finder, CONVOY_FIND_FAST_HYBRID));
    if (stage == STAGE_SURVEYED) item_note(item, tune(item, finder, seconds));
    const convoy_status of_device = stage == STAGE_UNSEEN ? CONVOY_OK : check_device(finder->context);
    item_note(item, of_device);
    item->seconds += clock_seconds() - start;
    return of_device == CONVOY_OK;
}

void item_note(struct item *item, convoy_status status) {
    if (status == CONVOY_OK || item->stage == STAGE_FAILED) return;
    item->stage = STAGE_FAILED;
    item->before = item->after = (struct ranked_candidate){0};
    (void)snprintf(item->error, sizeof item->error, "%s", error_text());
}
