/* One transaction on a find-db file, on a connection that lasts no longer. So no connection crosses a fork,
 * and a file that has been replaced is simply opened again. */
#ifndef CONVOY_DB_TRANSACTION_H
#define CONVOY_DB_TRANSACTION_H

#include <sqlite3.h>
#include <sys/stat.h>

enum access {
    ACCESS_READ_ONLY,
    ACCESS_READ, /* may also roll back what a killed writer left */
    ACCESS_WRITE /* creates the file, its folders and its tables if need be */
};

enum fault {
    FAULT_NONE,
    FAULT_ABSENT,  /* there is no file, or it has no tables yet */
    FAULT_LOCKED,  /* for longer than the wait */
    FAULT_MOVED,   /* while it was open */
    FAULT_DAMAGED, /* so that SQLite cannot read it */
    FAULT_OTHER
};

struct outcome {
    enum fault fault;
    char cause[256];
    struct stat file; /* as it was when opened */
};

/* Returns an SQLite result code. Anything but SQLITE_OK rolls the transaction back. */
typedef int (*transaction_body)(sqlite3 *connection, void *data);

/* `path` is absolute. The body runs only on a find-db of this version; any other file is left as it is. */
struct outcome transaction_run(const char *path, enum access access, int wait_milliseconds,
                               transaction_body body, void *data);

/* Renames a damaged file, unless someone else has replaced it since `outcome`. Adds what it did to the cause.
 */
void set_aside(const char *path, struct outcome *outcome);

#endif
