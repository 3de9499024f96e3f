/* convoy db stats and check: what a find-db holds in all, and whether it is sound. */
#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "cli/db/scan.h"
#include "db/schema.h"
#include "frontend/table.h"

/* ---- Counting by name ---- */

/* The records of one device, or those that one solver won. */
struct group {
    struct stored_key key; /* of the first */
    int64_t records, by_effort[EFFORT_TUNED + 1];
    struct group *next;
    char name[];
};

struct groups {
    void *tree;
    struct group *first, *last; /* in order of appearance */
};

static int compare_groups(const void *a, const void *b) {
    return strcmp(((const struct group *)a)->name, ((const struct group *)b)->name);
}

static convoy_status count_in(struct groups *groups, const char *name, const struct record *record) {
    const size_t name_size = strlen(name) + 1;
    struct group *made = memory_allocate(1, sizeof *made + name_size);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->key = record->key;
    memcpy(made->name, name, name_size);
    struct group **found = tsearch(made, &groups->tree, compare_groups);
    if (found && *found == made) {
        *(groups->last ? &groups->last->next : &groups->first) = made;
        groups->last = made;
    } else {
        memory_free(made);
    }
    if (!found) return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left to count the records");
    (*found)->records++;
    (*found)->by_effort[record->effort]++;
    return CONVOY_OK;
}

/* ---- stats ---- */

struct stats {
    int64_t bytes, candidates;
    struct groups devices, winners;
};

static convoy_status count_record(void *data, const struct record *record) {
    struct stats *stats = data;
    stats->candidates += (int64_t)record->row_count;
    const convoy_status status = count_in(&stats->devices, describe_device(&record->key).text, record);
    return status == CONVOY_OK ? count_in(&stats->winners, record_winner(record)->solver, record) : status;
}

static void add_counts(cJSON *object, const struct group *group) {
    json_integer(object, "records", group->records);
    for (const struct name *effort = effort_names; effort->name; effort++)
        json_integer(object, effort->name, group->by_effort[effort->value]);
}

static convoy_status print_json(const struct db_task *task, const struct stats *stats) {
    cJSON *document = json_create();
    json_text(document, "path", task->path);
    json_integer(document, "format", FIND_DB_FORMAT);
    json_integer(document, "bytes", stats->bytes);
    counts_add_json(document, &task->counts);
    json_integer(document, "candidates", stats->candidates);
    cJSON *devices = json_array(document, "devices");
    for (const struct group *group = stats->devices.first; group; group = group->next) {
        cJSON *device = json_object(devices, NULL);
        json_text(device, "backend", group->key.backend);
        json_text(device, "architecture", group->key.architecture);
        json_text(device, "model", group->key.model);
        json_integer(device, "units", group->key.units);
        add_counts(device, group);
    }
    cJSON *winners = json_array(document, "winners");
    for (const struct group *group = stats->winners.first; group; group = group->next) {
        cJSON *winner = json_object(winners, NULL);
        json_text(winner, "solver", group->name);
        add_counts(winner, group);
    }
    return json_print(document);
}

static convoy_status print_groups(const char *title, const struct groups *groups) {
    if (!groups->first) return CONVOY_OK;
    const struct column columns[] = {{title, ALIGN_LEFT},
                                     {"records", ALIGN_RIGHT},
                                     {"reduced", ALIGN_RIGHT},
                                     {"normal", ALIGN_RIGHT},
                                     {"tuned", ALIGN_RIGHT}};
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    for (const struct group *group = groups->first; group; group = group->next) {
        table_cell(&table, STYLE_PLAIN, "%s", group->name);
        table_cell(&table, STYLE_PLAIN, "%" PRId64, group->records);
        for (enum effort effort = EFFORT_REDUCED; effort <= EFFORT_TUNED; effort++)
            table_cell(&table, STYLE_PLAIN, "%" PRId64, group->by_effort[effort]);
    }
    terminal_print(stdout, STYLE_PLAIN, "\n");
    return table_print(&table);
}

static void print_waste(const struct record_counts *counts) {
    if (counts->stale + counts->invalid > 0)
        terminal_print(stdout, STYLE_WARNING,
                       "'convoy db prune' would delete %" PRId64 " stale and %" PRId64 " invalid.\n",
                       counts->stale, counts->invalid);
}

static convoy_status print_for_people(const struct db_task *task, const struct stats *stats) {
    terminal_print(stdout, STYLE_PLAIN, "%s: %s with %s, in %s.\n", task->path,
                   phrase_count(task->counts.records, "record").text,
                   phrase_count(stats->candidates, "candidate").text,
                   phrase_bytes((double)stats->bytes).text);
    print_waste(&task->counts);
    const convoy_status status = print_groups("device", &stats->devices);
    return status == CONVOY_OK ? print_groups("winner", &stats->winners) : status;
}

convoy_status db_stats(struct db_task *task) {
    struct stat file;
    struct stats stats = {.bytes = stat(task->path, &file) == 0 ? file.st_size : 0};
    convoy_status status = db_task_scan(task, NULL, count_record, &stats);
    if (status == CONVOY_OK) status = (task->options->json ? print_json : print_for_people)(task, &stats);
    tdestroy(stats.devices.tree, memory_free);
    tdestroy(stats.winners.tree, memory_free);
    return status;
}

/* ---- check ---- */

convoy_status db_check(struct db_task *task) {
    struct upkeep file;
    convoy_status status = upkeep_begin(&file, task->path, ACCESS_READ, task->may_be_absent);
    status = upkeep_end(&file, status == CONVOY_OK ? upkeep_verify(&file) : status);
    if (status == CONVOY_OK) status = db_task_scan(task, NULL, NULL, NULL);
    const bool is_sound = status == CONVOY_OK && task->counts.invalid == 0;
    if (task->options->json) {
        cJSON *document = json_create();
        json_text(document, "path", task->path);
        json_boolean(document, "ok", is_sound);
        if (status == CONVOY_OK)
            counts_add_json(document, &task->counts);
        else
            json_text(document, "error", error_text());
        if (json_print(document) != CONVOY_OK) return CONVOY_OUT_OF_MEMORY;
    } else if (status == CONVOY_OK) {
        terminal_print(stdout, is_sound ? STYLE_GOOD : STYLE_BAD, "%s: %s, %s.\n", task->path,
                       phrase_count(task->counts.records, "record").text,
                       is_sound ? "sound" : "not all valid");
        print_waste(&task->counts);
    }
    return status;
}
