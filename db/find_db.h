/* The find-db: the user's file, which searches are stored in, and any number of read-only system files.
 *
 * Reading and writing cannot fail. A file's first fault gets a warning that names its path, and the file then
 * holds no record, or keeps none, for as long as the fault lasts. Any number of threads may use one find_db.
 */
#ifndef CONVOY_DB_FIND_DB_H
#define CONVOY_DB_FIND_DB_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/log.h"
#include "db/record.h"

struct db_file {
    char *path; /* absolute */
    bool is_user;
    atomic_bool warned;
    struct connection *connection;
    LIST_ENTRY(db_file) link; /* among all open files, which a fork must close */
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

/* Records of the key's layer and architecture, other than the key's own: at another batch or image size, with
 * the strides that go with it, or from another model or number of units. Each file gives, for the key's
 * device and then for each other, the `most` that come next by the pixels of y, and then the `most` that come
 * before. So another device's records of the very problem are its first. The caller judges which are close
 * enough, by their `key`, and frees them. */
struct records find_db_read_neighbours(const struct find_db *db, const struct record_key *key, size_t most);

/* Stores a record in the user's file under the key and today's date, in place of any from the same search. It
 * may be one that was read from any file. */
void find_db_write(const struct find_db *db, const struct record_key *key, const struct record *record);

/* Deletes the key's records from the user's file. */
void find_db_remove(const struct find_db *db, const struct record_key *key);

struct db_report {
    enum { DB_SOUND, DB_ABSENT, DB_FAULTY } state;
    int64_t records;
    char cause[256]; /* unless it is sound */
};

/* Describes a file for people. Changes nothing and warns of nothing. */
struct db_report find_db_inspect(const struct db_file *file);

#endif
