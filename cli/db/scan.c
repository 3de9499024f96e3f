#include "cli/db/scan.h"
#include "frontend/describe.h"

#include <inttypes.h>

#include "find/records/scope.h"
#include "frontend/terminal.h"

enum { MOST_ERRORS_TOLD = 20 };

bool counts_add(struct record_counts *counts, const struct record *record, bool sound) {
    const bool is_stale = sound && record_is_stale(record);
    counts->records++;
    counts->stale += is_stale;
    counts->invalid += !sound;
    return sound && !is_stale;
}

void counts_add_json(cJSON *object, const struct record_counts *counts) {
    json_integer(object, "records", counts->records);
    json_integer(object, "stale", counts->stale);
    json_integer(object, "invalid", counts->invalid);
}

void db_task_refuse(struct db_task *task, const char *path, int64_t number) {
    if (task->errors < MOST_ERRORS_TOLD)
        terminal_error("%s: record %" PRId64 ": %s", path, number, error_text());
    else if (task->errors == MOST_ERRORS_TOLD)
        terminal_error("further invalid records are not listed");
    task->errors++;
}

struct visit {
    struct db_task *task;
    const char *path;
    struct scan *scan;
};

static convoy_status scan_record(void *data, const struct record *record, bool sound) {
    const struct visit *visit = data;
    struct scan *scan = visit->scan;
    if (!sound) db_task_refuse(visit->task, visit->path, record->id);
    (void)counts_add(&scan->counts, record, sound);
    return sound && scan->visit ? scan->visit(scan->data, record) : CONVOY_OK;
}

convoy_status scan_run(struct db_task *task, struct upkeep *file, struct scan *scan) {
    return upkeep_walk(file, scan_record, &(struct visit){task, file->name, scan});
}

convoy_status scan_task(struct db_task *task, struct scan *scan) {
    struct upkeep file;
    convoy_status status = upkeep_begin(&file, task->path, ACCESS_READ, task->may_be_absent);
    if (status == CONVOY_OK) status = scan_run(task, &file, scan);
    return upkeep_end(&file, status);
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
