/* Going through the records of a find-db, as every action of convoy db does. */
#ifndef CONVOY_CLI_DB_SCAN_H
#define CONVOY_CLI_DB_SCAN_H

#include "cli/db/actions.h"

/* Counts a record, and returns whether it is valid and not stale. */
bool db_task_count(struct db_task *task, const struct record *record, bool sound);

void db_task_counts_to_json(const struct db_task *task);

/* Counts an error in one record, and tells the first few. The error text says what is wrong. */
void db_task_refuse(struct db_task *task, const char *path, int64_t number);

/* Counts the records of a find-db, refuses each that makes no sense, and gives the others to `visit`, which
 * may be null. A null `path` stands for the task's own file. */
convoy_status db_task_scan(struct db_task *task, const char *path,
                           convoy_status (*visit)(void *data, const struct record *record), void *data);

const struct row *record_winner(const struct record *record);

struct phrase describe_device(const struct stored_key *key);

#endif
