#include "cli/db/scan.h"

#include <inttypes.h>

#include "find/records/scope.h"
#include "frontend/describe.h"
#include "frontend/terminal.h"

enum { MOST_ERRORS_TOLD = 20 };

bool db_task_count(struct db_task *task, const struct record *record, bool sound) {
    const bool is_stale = sound && record_is_stale(record);
    task->records++;
    task->stale += is_stale;
    task->invalid += !sound;
    return sound && !is_stale;
}

void db_task_counts_to_json(const struct db_task *task) {
    json_integer(task->document, "records", task->records);
    json_integer(task->document, "stale", task->stale);
    json_integer(task->document, "invalid", task->invalid);
}

void db_task_refuse(struct db_task *task, const char *path, int64_t number) {
    if (task->errors < MOST_ERRORS_TOLD)
        terminal_error("%s: record %" PRId64 ": %s", path, number, error_text());
    else if (task->errors == MOST_ERRORS_TOLD)
        terminal_error("further invalid records are not listed");
    task->errors++;
}

struct scan {
    struct db_task *task;
    convoy_status (*visit)(void *data, const struct record *record);
    void *data;
    struct upkeep file;
};

static convoy_status scan_record(void *data, const struct record *record, bool sound) {
    const struct scan *scan = data;
    if (!sound) db_task_refuse(scan->task, scan->file.name, record->id);
    (void)db_task_count(scan->task, record, sound);
    return sound && scan->visit ? scan->visit(scan->data, record) : CONVOY_OK;
}

convoy_status db_task_scan(struct db_task *task, const char *path,
                           convoy_status (*visit)(void *data, const struct record *record), void *data) {
    struct scan scan = {task, visit, .data = data};
    convoy_status status =
        upkeep_begin(&scan.file, path ? path : task->path, ACCESS_READ, !path && task->may_be_absent);
    if (status == CONVOY_OK) status = upkeep_walk(&scan.file, scan_record, &scan);
    return upkeep_end(&scan.file, status);
}

const struct row *record_winner(const struct record *record) {
    const struct row *winner = record->rows;
    for (size_t i = 1; i < record->row_count; i++)
        if (record->rows[i].seconds < winner->seconds) winner = &record->rows[i];
    return winner;
}

struct phrase describe_device(const struct stored_key *key) {
    return describe_device_key((struct device_key){key->backend, key->model, key->architecture, key->units});
}
