#include "cli/tune/assistant.h"

#include <math.h>

#include "api/handles.h"
#include "base/clock.h"
#include "cli/tune/worker.h"

/* It looks up this seldom during a task, since it may share a core with what is being timed. */
#define TICK_SECONDS 0.1

enum { SIGNS_OF_LIFE_PER_STALL = 4 };

struct assistant {
    struct network *network;
    convoy_context *context;
    struct worker *worker;
    struct records records;
    bool is_busy;
    double last_sent;
};

static void tell(struct assistant *assistant, const struct parcel *parcel) {
    network_send(assistant->network, 0, parcel);
    assistant->last_sent = clock_seconds();
}

static void greet(struct assistant *assistant, const convoy_context_options *options) {
    convoy_status status = convoy_context_create(options, &assistant->context);
    if (status == CONVOY_OK) status = worker_start(assistant->context, &assistant->worker);
    struct parcel hello = {.kind = PARCEL_HELLO};
    if (status == CONVOY_OK) {
        assistant->context->finder.db.in_memory = &assistant->records;
        hello.identity = identity_of(assistant->context);
    } else {
        hello.result = task_failure(status);
    }
    tell(assistant, &hello);
}

static void tend_task(struct assistant *assistant) {
    const double period = assistant->network->stall_seconds / SIGNS_OF_LIFE_PER_STALL;
    struct parcel parcel = {.kind = PARCEL_RESULT};
    if (!worker_collect(assistant->worker, fmin(TICK_SECONDS, period), &parcel.result)) {
        if (clock_seconds() - assistant->last_sent >= period)
            tell(assistant, &(struct parcel){.kind = PARCEL_ALIVE});
        return;
    }
    struct counters *counters = assistant->context->context.counters;
    parcel.counters = (convoy_counters){.searches = atomic_exchange(&counters->searches, 0),
                                        .timed = atomic_exchange(&counters->timed, 0),
                                        .compiles = atomic_exchange(&counters->compiles, 0),
                                        .db_hits = atomic_exchange(&counters->db_hits, 0)};
    parcel.records.items = assistant->records.items;
    while (parcel.records.count < assistant->records.count &&
           assistant->records.items[parcel.records.count].id == 0)
        parcel.records.count++;
    tell(assistant, &parcel);
    records_free(&assistant->records);
    assistant->is_busy = false;
}

bool assistant_serve(struct network *network, const convoy_context_options *options) {
    static struct assistant assistant; /* a worker that runs on still uses the records */
    assistant.network = network;
    greet(&assistant, options);
    for (;;) {
        const struct parcel parcel = network_receive(network);
        if (parcel.kind == PARCEL_GOODBYE) break;
        if (parcel.kind == PARCEL_TASK) {
            assistant.records = parcel.records;
            assistant.is_busy = true;
            worker_assign(assistant.worker, &parcel.task);
        }
        if (assistant.is_busy)
            tend_task(&assistant);
        else
            network_pause();
    }
    const bool has_stopped = worker_stop(assistant.worker);
    if (has_stopped) records_free(&assistant.records);
    convoy_context_destroy(assistant.context);
    return has_stopped;
}
