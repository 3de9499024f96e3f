/* convoy db stats and check: what a find-db holds in all, and whether it is sound. */
#include <inttypes.h>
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

/* A list has only some tens of groups, in order of appearance. */
static convoy_status count_in(struct group **link, const char *name, const struct record *record) {
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
    if (!*link) {
        *link = memory_allocate(1, sizeof **link + strlen(name) + 1);
        if (!*link) return CONVOY_OUT_OF_MEMORY;
        (*link)->key = record->key;
        memcpy((*link)->name, name, strlen(name) + 1);
    }
    (*link)->records++;
    (*link)->by_effort[record->effort]++;
    return CONVOY_OK;
}

static void free_groups(struct group *group) {
    for (struct group *next; group; group = next) {
        next = group->next;
        memory_free(group);
    }
}

/* ---- stats ---- */

struct stats {
    int64_t candidates;
    struct group *devices, *winners;
};

static convoy_status count_record(void *data, const struct record *record) {
    struct stats *stats = data;
    stats->candidates += (int64_t)record->row_count;
    const convoy_status status = count_in(&stats->devices, describe_device(&record->key).text, record);
    return status == CONVOY_OK ? count_in(&stats->winners, record_winner(record)->text.solver, record)
                               : status;
}

static void name_device(cJSON *object, const struct group *group) {
    json_text(object, "backend", group->key.backend);
    json_text(object, "architecture", group->key.architecture);
    json_text(object, "model", group->key.model);
    json_integer(object, "units", group->key.units);
}

static void name_winner(cJSON *object, const struct group *group) {
    json_text(object, "solver", group->name);
}

static convoy_status show_groups(const char *title, const struct group *groups, cJSON *list,
                                 void (*name)(cJSON *object, const struct group *group)) {
    if (!groups) return CONVOY_OK;
    const struct column columns[] = {{title, ALIGN_LEFT},
                                     {"records", ALIGN_RIGHT},
                                     {"reduced", ALIGN_RIGHT},
                                     {"normal", ALIGN_RIGHT},
                                     {"tuned", ALIGN_RIGHT}};
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    for (const struct group *group = groups; group; group = group->next) {
        cJSON *object = json_object(list, NULL);
        name(object, group);
        json_integer(object, "records", group->records);
        table_cell(&table, STYLE_PLAIN, "%s", group->name);
        table_cell(&table, STYLE_PLAIN, "%" PRId64, group->records);
        for (enum effort effort = EFFORT_REDUCED; effort <= EFFORT_TUNED; effort++) {
            json_integer(object, name_of(effort_names, (int)effort), group->by_effort[effort]);
            table_cell(&table, STYLE_PLAIN, "%" PRId64, group->by_effort[effort]);
        }
    }
    terminal_print(stdout, STYLE_PLAIN, "\n");
    return table_print(&table);
}

static void print_waste(const struct db_task *task) {
    if (task->stale + task->invalid > 0)
        terminal_print(stdout, STYLE_WARNING,
                       "'convoy db prune' would delete %" PRId64 " stale and %" PRId64 " invalid.\n",
                       task->stale, task->invalid);
}

static convoy_status show_stats(const struct db_task *task, const struct stats *stats) {
    struct stat file;
    const int64_t bytes = stat(task->path, &file) == 0 ? file.st_size : 0;
    cJSON *document = task->document;
    json_text(document, "path", task->path);
    json_integer(document, "format", FIND_DB_FORMAT);
    json_integer(document, "bytes", bytes);
    db_task_counts_to_json(task);
    json_integer(document, "candidates", stats->candidates);
    terminal_print(stdout, STYLE_PLAIN, "%s: %s with %s, in %s.\n", task->path,
                   phrase_count(task->records, "record").text,
                   phrase_count(stats->candidates, "candidate").text, phrase_bytes((double)bytes).text);
    print_waste(task);
    const convoy_status status =
        show_groups("device", stats->devices, json_array(document, "devices"), name_device);
    if (status != CONVOY_OK) return status;
    return show_groups("winner", stats->winners, json_array(document, "winners"), name_winner);
}

convoy_status db_stats(struct db_task *task) {
    struct stats stats = {0};
    convoy_status status = db_task_scan(task, NULL, count_record, &stats);
    if (status == CONVOY_OK) status = show_stats(task, &stats);
    free_groups(stats.devices);
    free_groups(stats.winners);
    return status;
}

/* ---- check ---- */

convoy_status db_check(struct db_task *task) {
    convoy_status status = upkeep_begin(&task->file, task->path, ACCESS_READ, task->may_be_absent);
    status = upkeep_end(&task->file, status == CONVOY_OK ? upkeep_verify(&task->file) : status);
    if (status == CONVOY_OK) status = db_task_scan(task, NULL, NULL, NULL);
    const bool is_sound = status == CONVOY_OK && task->invalid == 0;
    json_text(task->document, "path", task->path);
    json_boolean(task->document, "ok", is_sound);
    if (status != CONVOY_OK) {
        json_text(task->document, "error", error_text());
        return status;
    }
    db_task_counts_to_json(task);
    terminal_print(stdout, is_sound ? STYLE_GOOD : STYLE_BAD, "%s: %s, %s.\n", task->path,
                   phrase_count(task->records, "record").text, is_sound ? "sound" : "not all valid");
    print_waste(task);
    return CONVOY_OK;
}
