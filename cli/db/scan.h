/* Going through the records of a find-db, as every action of convoy db does. */
#ifndef CONVOY_CLI_DB_SCAN_H
#define CONVOY_CLI_DB_SCAN_H

#include "cli/db/actions.h"
#include "frontend/json.h"

struct record_counts {
    int64_t records; /* all of them */
    int64_t stale;   /* as record_is_stale says */
    int64_t invalid; /* those that make no sense */
};

/* Counts a record, and returns whether it is valid and not stale. */
bool counts_add(struct record_counts *counts, const struct record *record, bool sound);

void counts_add_json(cJSON *object, const struct record_counts *counts);

/* Counts an error in one record, and tells the first few. The error text says what is wrong. */
void db_task_refuse(struct db_task *task, const char *path, int64_t number);

struct scan {
    convoy_status (*visit)(void *data, const struct record *record); /* optional; gets the valid ones */
    void *data;
    struct record_counts counts;
};

/* Walks a file that has been begun, and refuses each record that makes no sense. */
convoy_status scan_run(struct db_task *task, struct upkeep *file, struct scan *scan);

/* Likewise for the task's own file, from beginning to end. */
convoy_status scan_task(struct db_task *task, struct scan *scan);

const struct row *record_winner(const struct record *record);

struct phrase describe_device(const struct stored_key *key);

#endif
