#include "cli/tune/crew.h"

#include <math.h>

#include "api/handles.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "cli/tune/worker.h"
#include "find/records/scope.h"

/* How long a signal may go unnoticed. */
#define TICK_SECONDS 0.1

struct member {
    enum { MEMBER_UNHEARD, MEMBER_IDLE, MEMBER_BUSY, MEMBER_OUT } state;
    struct task task;
    double silence; /* in seconds */
};

/* ---- Gathering ---- */

/* A record serves one device, so a problem that another had tuned would be left untuned for this one. */
static void admit(struct crew *crew, const struct parcel *hello) {
    const struct identity own = identity_of(crew->context);
    const bool is_fit = strcmp(hello->identity.text, own.text) == 0;
    crew->members[hello->from].state = is_fit ? MEMBER_IDLE : MEMBER_OUT;
    crew->fit += is_fit;
    if (hello->result.status != CONVOY_OK)
        terminal_warning("rank %d takes no part: %s", hello->from, options_reword(hello->result.error).text);
    else if (!is_fit)
        terminal_warning("rank %d takes no part: it is %s, but rank 0 is %s", hello->from,
                         hello->identity.text, own.text);
}

static void dismiss_silent(struct crew *crew, int rank) {
    terminal_warning("rank %d has been silent for %s; going on without it", rank,
                     phrase_duration(crew->network->stall_seconds).text);
    crew->members[rank].state = MEMBER_OUT;
}

static void gather(struct crew *crew) {
    const double deadline = clock_seconds() + crew->network->stall_seconds;
    for (int heard = 1; heard < crew->count;) {
        const struct parcel hello = network_receive(crew->network);
        if (hello.kind == PARCEL_HELLO) {
            admit(crew, &hello);
            heard++;
        } else if (clock_seconds() < deadline) {
            network_pause();
        } else {
            break;
        }
    }
    for (int rank = 1; rank < crew->count; rank++)
        if (crew->members[rank].state == MEMBER_UNHEARD) dismiss_silent(crew, rank);
}

convoy_status crew_open(convoy_context *context, struct network *network, struct crew *crew) {
    *crew = (struct crew){context, network, .count = network ? network->count : 1, .fit = 1};
    crew->members = memory_allocate((size_t)crew->count, sizeof *crew->members);
    if (!crew->members) return CONVOY_OUT_OF_MEMORY;
    crew->members[0].state = MEMBER_IDLE;
    if (network) gather(crew);
    return worker_start(context, &crew->worker);
}

bool crew_close(struct crew *crew) {
    memory_free(crew->members);
    return worker_stop(crew->worker);
}

/* ---- Tasks ---- */

static struct record_key key_of(const struct crew *crew, const struct task *task) {
    return (struct record_key){&task->query.problem, device_key_of(&crew->context->context)};
}

/* Rank 0 comes last, since it has the others to look after. */
void crew_assign(struct crew *crew, const struct task *task) {
    int rank = crew->count - 1;
    while (crew->members[rank].state != MEMBER_IDLE) rank--;
    crew->members[rank] = (struct member){MEMBER_BUSY, *task, .silence = 0};
    crew->busy++;
    if (rank == 0) {
        worker_assign(crew->worker, task);
        return;
    }
    const struct record_key key = key_of(crew, task);
    struct parcel parcel = {PARCEL_TASK, .task = *task,
                            .records = find_db_read(&crew->context->finder.db, &key)};
    network_send(crew->network, rank, &parcel);
    records_free(&parcel.records);
}

static void take_work(const struct crew *crew, const struct task *task, const struct parcel *parcel) {
    const struct record_key key = key_of(crew, task);
    for (size_t i = parcel->records.count; i-- > 0;)
        find_db_write(&crew->context->finder.db, &key, &parcel->records.items[i]);
    struct counters *counters = crew->context->context.counters;
    counters->searches += parcel->counters.searches;
    counters->timed += parcel->counters.timed;
    counters->compiles += parcel->counters.compiles;
    counters->db_hits += parcel->counters.db_hits;
}

/* The rank whose result has come, or -1. */
static int receive_result(struct crew *crew, struct task_result *result) {
    for (;;) {
        struct parcel parcel = network_receive(crew->network);
        if (parcel.kind == PARCEL_NONE) return -1;
        struct member *member = &crew->members[parcel.from];
        member->silence = 0;
        const bool is_result = parcel.kind == PARCEL_RESULT && member->state == MEMBER_BUSY;
        if (is_result) take_work(crew, &member->task, &parcel);
        records_free(&parcel.records);
        if (!is_result) continue;
        *result = parcel.result;
        return parcel.from;
    }
}

/* A long gap since the last look means that this rank was held up, as when a whole job is suspended. */
static int find_silent(struct crew *crew) {
    const double now = clock_seconds(), gap = fmin(now - crew->last_look, TICK_SECONDS);
    crew->last_look = now;
    int silent = -1;
    for (int rank = 1; rank < crew->count; rank++) {
        struct member *member = &crew->members[rank];
        member->silence += gap;
        if (member->state == MEMBER_BUSY && member->silence > crew->network->stall_seconds) silent = rank;
    }
    return silent;
}

static enum crew_event note_silence(struct crew *crew, int rank) {
    dismiss_silent(crew, rank);
    if (crew->fit > 1)
        crew->fit--;
    else
        crew->members[0].state = MEMBER_IDLE;
    return CREW_LOSS;
}

static enum crew_event note_result(struct crew *crew, int rank, const struct task_result *result) {
    const bool is_out = result->has_lost_device && crew->fit > 1;
    crew->members[rank].state = is_out ? MEMBER_OUT : MEMBER_IDLE;
    if (!is_out) return CREW_RESULT;
    terminal_warning("rank %d has lost its device; going on without it: %s", rank, result->error);
    crew->fit--;
    return CREW_BREAKDOWN;
}

enum crew_event crew_collect(struct crew *crew, struct task *task, struct task_result *result) {
    const bool is_alone = crew->count == 1;
    int rank = worker_collect(crew->worker, is_alone ? TICK_SECONDS : 0, result) ? 0 : -1;
    if (rank < 0 && !is_alone) rank = receive_result(crew, result);
    const bool has_result = rank >= 0;
    if (rank < 0) rank = find_silent(crew);
    if (rank < 0 && !is_alone) network_pause();
    if (rank < 0) return CREW_NOTHING;

    *task = crew->members[rank].task;
    crew->busy--;
    return has_result ? note_result(crew, rank, result) : note_silence(crew, rank);
}
