/* The find-db: the user's file, which searches are stored in, and any number of read-only system files.
 *
 * Reading and writing cannot fail. A file's first fault gets a warning that names its path, and the file then
 * holds no record, or keeps none, for as long as the fault lasts. Any number of threads may use one find_db.
 */
#ifndef CONVOY_DB_FIND_DB_H
#define CONVOY_DB_FIND_DB_H

#include <stdatomic.h>

#include "base/log.h"
#include "db/record.h"

struct db_file {
    char *path; /* absolute */
    bool is_user;
    atomic_bool warned;
    atomic_int wait_milliseconds; /* for another's lock; 0 once a wait has been in vain */
};

struct find_db {
    struct db_file *files; /* the user's comes first, if there is one */
    size_t file_count;
    struct log log;
};

/* `system_paths` is split by colons, and either may be null. Touches no file. find_db_close frees the db even
 * if this fails. */
convoy_status find_db_open(const char *user_path, const char *system_paths, const struct log *log,
                           struct find_db *db);
void find_db_close(struct find_db *db);

/* The key's records, file by file, and in each file the newest first. The caller frees them. */
struct records find_db_read(const struct find_db *db, const struct record_key *key);

/* Stores a record in the user's file, in place of any from the same search. */
void find_db_write(const struct find_db *db, const struct record_key *key, const struct record *record);

struct db_report {
    enum { DB_SOUND, DB_ABSENT, DB_FAULTY } state;
    int64_t records;
    char cause[256]; /* unless it is sound */
};

/* Describes a file for people. Changes nothing and warns of nothing. */
struct db_report find_db_inspect(const struct db_file *file);

#endif
