#include "cli/db/census.h"
#include "cli/describe.h"

#include <inttypes.h>

#include "cli/terminal.h"
#include "find/records/scope.h"

enum { MOST_ERRORS_TOLD = 20 };

bool census_count(struct census *census, const struct record *record, bool sound) {
    const bool is_stale = sound && record_is_stale(record);
    census->records++;
    census->stale += is_stale;
    census->invalid += !sound;
    return sound && !is_stale;
}

void census_add_json(cJSON *object, const struct census *census) {
    json_integer(object, "records", census->records);
    json_integer(object, "stale", census->stale);
    json_integer(object, "invalid", census->invalid);
}

void db_task_refuse(struct db_task *task, const char *path, const char *place, int64_t number) {
    if (task->errors < MOST_ERRORS_TOLD)
        terminal_error("%s: %s %" PRId64 ": %s", path, place, number, error_text());
    else if (task->errors == MOST_ERRORS_TOLD)
        terminal_error("further invalid records are not listed");
    task->errors++;
}

struct visit {
    struct db_task *task;
    const char *path;
    struct survey *survey;
};

static convoy_status survey_record(void *data, const struct record *record, bool sound) {
    const struct visit *visit = data;
    struct survey *survey = visit->survey;
    if (!sound) db_task_refuse(visit->task, visit->path, "record", record->id);
    (void)census_count(&survey->census, record, sound);
    return sound && survey->visit ? survey->visit(survey->data, record) : CONVOY_OK;
}

convoy_status survey_run(struct db_task *task, struct upkeep *file, struct survey *survey) {
    return upkeep_walk(file, survey_record, &(struct visit){task, file->name, survey});
}

convoy_status survey_task(struct db_task *task, struct survey *survey) {
    struct upkeep file;
    convoy_status status = upkeep_begin(&file, task->path, ACCESS_READ, task->may_be_absent);
    if (status == CONVOY_OK) status = survey_run(task, &file, survey);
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
