/* Work on a whole find-db file, for the command line. Unlike in find_db.h a fault is an error here, whose
 * text names the path, and a damaged file stays where it is. Not for a process that has threads or forks. */
#ifndef CONVOY_DB_UPKEEP_H
#define CONVOY_DB_UPKEEP_H

#include "db/connection.h"
#include "db/tables.h"

/* One transaction. */
struct upkeep {
    const char *name; /* the path as it was given */
    char *path;
    struct connection connection; /* closed if the file holds no tables yet, or after a fault */
};

/* Without ACCESS_CREATE a missing file is an error, unless it `may_be_absent`; it then has no records. */
convoy_status upkeep_begin(struct upkeep *upkeep, const char *path, enum access access, bool may_be_absent);

/* Follows every upkeep_begin. Commits if `status` is CONVOY_OK, and otherwise rolls back and returns it. */
convoy_status upkeep_end(struct upkeep *upkeep, convoy_status status);

/* In the order in which they were written. The visitor may remove its record. */
convoy_status upkeep_walk(struct upkeep *upkeep, record_visitor visit, void *data);

/* A failure ends the walk, which reports it. */
void upkeep_remove(struct upkeep *upkeep, const struct record *record);

struct tally {
    int64_t added;     /* beside what was there */
    int64_t replacing; /* added in the place of others */
    int64_t outdone;   /* left out for one that was there */
};

/* Adds a record, unless the same search is there with a later date. With `keeps_harder`, it also gives way to
 * a record that supersedes it, and takes the place of those that it supersedes. The file has its tables. */
convoy_status upkeep_add(struct upkeep *upkeep, const struct record *record, bool keeps_harder,
                         struct tally *tally);

/* Has SQLite check every page, and the index against the table. */
convoy_status upkeep_verify(struct upkeep *upkeep);

/* Commits, and gives the file's free pages back to the disk. Only upkeep_end may follow. */
convoy_status upkeep_compact(struct upkeep *upkeep);

#endif
