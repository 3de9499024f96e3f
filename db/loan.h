/* Records that stand in for a find-db's files, in a process that searches on another's behalf: it is lent the
 * records of one key, and gives back those that it has added. */
#ifndef CONVOY_DB_LOAN_H
#define CONVOY_DB_LOAN_H

#include "db/record.h"

/* Appends a copy, with rows and an offer of its own. */
convoy_status records_append(struct records *records, const struct record *record);

/* As find_db_read and find_db_write. The record has its key. */
struct records loan_read(const struct records *loan, const struct record_key *key);
void loan_write(struct records *loan, const struct record *record);

static inline bool loan_has_added(const struct record *record) { return record->id == 0; }

#endif
