#include "cli/tune/cluster.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/memory.h"
#include "cli/db/export_format.h"
#include "find/records/scope.h"
#include "frontend/arguments.h"
#include "frontend/describe.h"
#include "frontend/json.h"
#include "frontend/terminal.h"
#include "group/ranks/join.h"

/* ---- Loading MPI ---- */

/* The module lies beside the program in a build, and under the libraries once installed. */
static convoy_status find_module(struct phrase *path) {
    static const char *const folders[] = {".", MPI_MODULE_FOLDER};
    char program[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && slash; i++) {
        *path = phrase_of("%.*s/%s/convoy-tune-mpi.so", (int)(slash - program), program, folders[i]);
        if (access(path->text, F_OK) == 0) return CONVOY_OK;
    }
    return FAIL(CONVOY_UNSUPPORTED,
                "--mpi needs convoy-tune-mpi.so, which is built only where CMake finds MPI");
}

static convoy_status load_module(struct cluster *cluster) {
    struct phrase path;
    const convoy_status status = find_module(&path);
    if (status != CONVOY_OK) return status;
    /* Open MPI's own plug-ins may look for its symbols among the global ones. */
    void *module = dlopen(path.text, RTLD_NOW | RTLD_GLOBAL);
    cluster->module = module ? dlsym(module, MPI_MODULE_SYMBOL) : NULL;
    return cluster->module ? CONVOY_OK : FAIL(CONVOY_UNSUPPORTED, "--mpi could not load MPI: %s", dlerror());
}

convoy_status cluster_open(struct cluster *cluster) {
    *cluster = (struct cluster){
        .context = {.log = {CONVOY_LOG_WARNING, terminal_log, NULL}, .device.backend = BACKEND_CPU},
        .is_fit = true};
    convoy_transport transport;
    convoy_status status = load_module(cluster);
    if (status == CONVOY_OK) status = transport_check(cluster->module->start(&transport));
    if (status == CONVOY_OK)
        status = ranks_join(&cluster->context, &transport, &(convoy_ranks_options){0}, &cluster->ranks);
    if (status != CONVOY_OK) return status;
    cluster->ranks.timeout_seconds = cluster->stall_seconds = cluster->ranks.stall_seconds;
    cluster->ranks.stall_seconds = INFINITY;
    return CONVOY_OK;
}

/* ---- Collectives ---- */

static bool succeeds(struct cluster *cluster, convoy_status status) {
    if (status != CONVOY_OK && !cluster->has_failed)
        terminal_error("rank %d: %s", cluster->ranks.rank, error_text());
    cluster->has_failed |= status != CONVOY_OK;
    return !cluster->has_failed;
}

/* A sum gathers a table in which each place is filled by one rank, and is zero on the others. */
static bool exchange(struct cluster *cluster, const char *name, enum operation_kind kind, void *table,
                     size_t bytes) {
    return !cluster->has_failed && succeeds(cluster, table ? ranks_exchange(&cluster->ranks, name, kind,
                                                                            table, bytes / sizeof(int32_t))
                                                           : CONVOY_OUT_OF_MEMORY);
}

bool cluster_is_busy(struct cluster *cluster, bool is_busy) {
    if (cluster->has_failed) return is_busy;
    convoy_status status = CONVOY_OK;
    if (!cluster->counting) {
        cluster->busy = is_busy;
        const convoy_values values = {.data = &cluster->busy, .count = 1, .dtype = CONVOY_I32};
        status =
            ranks_submit(&cluster->ranks, "a sign of life", OPERATION_SUM, &values, 0, &cluster->counting);
    }
    int32_t is_counted = false;
    if (status == CONVOY_OK) status = ranks_test(&cluster->ranks, cluster->counting, &is_counted);
    if (!succeeds(cluster, status) || !is_counted) return true;
    status = ranks_wait(&cluster->ranks, cluster->counting);
    cluster->counting = NULL;
    return !succeeds(cluster, status) || cluster->busy > 0;
}

/* ---- Dealing ---- */

struct deal {
    struct phrase device; /* that rank 0's times hold for; empty to dismiss the others */
    size_t items;
    double seconds_left;
};

static struct phrase describe_own_device(const convoy_context *context) {
    return phrase_of("Convoy %s on %s", convoy_version(),
                     describe_device_key(device_key_of(&context->context)).text);
}

/* Rank 0 takes any time to read the logs, or to store what it has gathered. */
static bool announce(struct cluster *cluster, struct deal *deal) {
    if (cluster->ranks.rank != 0) cluster->ranks.timeout_seconds = INFINITY;
    const bool is_heard = exchange(cluster, "the next deal", OPERATION_BROADCAST, deal, sizeof *deal);
    cluster->ranks.timeout_seconds = cluster->stall_seconds;
    return is_heard && deal->device.text[0];
}

/* A record serves one device, so a problem that another had tuned would be left untuned for rank 0's. */
static void check_device(struct cluster *cluster, const convoy_context *context, const char *wanted) {
    const struct phrase own = describe_own_device(context);
    cluster->is_fit = strcmp(own.text, wanted) == 0;
    if (!cluster->is_fit)
        terminal_warning("rank %d takes no part: it is %s, but rank 0 is %s", cluster->ranks.rank, own.text,
                         wanted);
}

static bool deal_among_fit(struct cluster *cluster, struct schedule *schedule) {
    const int own = cluster->ranks.rank, count = cluster->ranks.count;
    int32_t *is_fit = memory_allocate((size_t)count, sizeof *is_fit);
    if (is_fit) is_fit[own] = cluster->is_fit;
    if (exchange(cluster, "the fit ranks", OPERATION_SUM, is_fit, (size_t)count * sizeof *is_fit)) {
        int32_t *sharers = is_fit; /* the table becomes a list; an empty one reads as rank 0 */
        int listed = 0;
        for (int rank = 0; rank < count; rank++)
            if (is_fit[rank]) sharers[listed++] = rank;
        cluster->is_fit |= listed == 0 && own == 0;
        cluster->sharers = listed ? listed : 1;
        schedule->rank = own;
        schedule_deal(schedule, sharers, cluster->sharers);
    }
    memory_free(is_fit);
    return !cluster->has_failed;
}

bool cluster_deal(struct cluster *cluster, const convoy_context *context, struct schedule *schedule,
                  double *seconds_left) {
    struct deal deal = {.items = schedule->count, .seconds_left = *seconds_left};
    if (cluster->ranks.rank == 0) deal.device = describe_own_device(context);
    if (!announce(cluster, &deal)) return false;
    *seconds_left = deal.seconds_left;
    if (cluster->is_fit) check_device(cluster, context, deal.device.text);
    if (!schedule->items) schedule->items = memory_allocate(deal.items, sizeof *schedule->items);
    if (schedule->items) schedule->count = deal.items;
    return exchange(cluster, "the problems", OPERATION_BROADCAST, schedule->items,
                    deal.items * sizeof *schedule->items) &&
           deal_among_fit(cluster, schedule);
}

/* ---- Gathering ---- */

static struct record_key key_of(const convoy_context *context, const struct problem *problem) {
    return (struct record_key){problem, device_key_of(&context->context)};
}

/* The records of this rank's share, the oldest first, as in an export. For cJSON_free; null if memory ran
 * out. */
static char *write_records(const convoy_context *context, const struct schedule *schedule) {
    cJSON *list = cJSON_CreateArray();
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        if (item->rank == 0 || item->rank != schedule->rank) continue;
        const struct record_key key = key_of(context, &item->query.problem);
        struct records records = find_db_read(&context->finder.db, &key);
        for (size_t i = records.count; i-- > 0;) record_to_json(&records.items[i], json_object(list, NULL));
        records_free(&records);
    }
    char *text = cJSON_PrintUnformatted(list);
    cJSON_Delete(list);
    return text;
}

static convoy_status store_records(const convoy_context *context, const char *text) {
    cJSON *list = cJSON_Parse(text);
    convoy_status status =
        list ? CONVOY_OK : FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the records");
    for (const cJSON *object = cJSON_GetArrayItem(list, 0); object && status == CONVOY_OK;
         object = object->next) {
        struct record record = {0};
        status = record_from_json(object, &record);
        const struct record_key key = key_of(context, &record.key.problem);
        if (status == CONVOY_OK) find_db_write(&context->finder.db, &key, &record);
        record_free(&record);
    }
    cJSON_Delete(list);
    return status;
}

/* The ranks' texts follow each other in one table, each with its terminator. */
static void gather_records(struct cluster *cluster, const convoy_context *context,
                           const struct schedule *schedule) {
    const size_t own = (size_t)cluster->ranks.rank, count = (size_t)cluster->ranks.count;
    char *text = write_records(context, schedule);
    size_t *starts = text ? memory_allocate(count + 1, sizeof *starts) : NULL;
    if (!text) error_set("there is no memory left for the records");
    if (starts) starts[own + 1] = strlen(text) + 1;
    if (exchange(cluster, "the records' sizes", OPERATION_SUM, starts, (count + 1) * sizeof *starts)) {
        for (size_t rank = 0; rank < count; rank++) starts[rank + 1] += starts[rank];
        const size_t bytes = starts[count] + sizeof(int32_t); /* so that no part of a word is left out */
        char *table = memory_allocate(bytes, 1);
        if (table) memcpy(table + starts[own], text, strlen(text) + 1);
        (void)exchange(cluster, "the records", OPERATION_SUM, table, bytes);
        for (size_t rank = 1; own == 0 && rank < count && !cluster->has_failed; rank++)
            (void)succeeds(cluster, store_records(context, table + starts[rank]));
        memory_free(table);
    }
    memory_free(starts);
    cJSON_free(text);
}

static void gather_counters(struct cluster *cluster, struct counters *own) {
    int32_t sums[] = {(int32_t)own->searches, (int32_t)own->timed, (int32_t)own->compiles,
                      (int32_t)own->db_hits, (int32_t)own->neighbour_hits};
    if (!exchange(cluster, "the counters", OPERATION_SUM, sums, sizeof sums)) return;
    if (cluster->ranks.rank != 0) memset(sums, 0, sizeof sums);
    own->searches = sums[0];
    own->timed = sums[1];
    own->compiles = sums[2];
    own->db_hits = sums[3];
    own->neighbour_hits = sums[4];
}

/* Rank 0 stores the records last, since nobody then waits for it under a limit. */
void cluster_gather(struct cluster *cluster, convoy_context *context, struct schedule *schedule) {
    struct item *items = memory_allocate(schedule->count, sizeof *items);
    for (size_t i = 0; items && i < schedule->count; i++)
        if (schedule->items[i].rank == schedule->rank) items[i] = schedule->items[i];
    (void)exchange(cluster, "the results", OPERATION_SUM, items, schedule->count * sizeof *items);
    gather_counters(cluster, context ? context->context.counters : &(struct counters){0});
    gather_records(cluster, context, schedule);
    if (items && !cluster->has_failed) memcpy(schedule->items, items, schedule->count * sizeof *items);
    memory_free(items);
}

/* After a failure the others wait here, so that rank 0 can finish its share and print. */
void cluster_close(struct cluster *cluster) {
    const bool leads = cluster->ranks.rank == 0;
    if (leads) (void)announce(cluster, &(struct deal){0});
    if (!cluster->has_failed) (void)succeeds(cluster, ranks_leave(&cluster->ranks));
    if (cluster->has_failed && leads) {
        (void)terminal_flush();
        cluster->module->abort(EXIT_FAILED);
    }
    cluster->module->finish();
}
