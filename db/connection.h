/* Transactions on a find-db file, and what can go wrong with one.
 *
 * Opening a file costs many look-ups, so it stays open, with no lock, from one transaction to the next. It is
 * opened anew after a fault, and whenever someone else has changed or replaced it. A connection serves one
 * thread at a time, and must be closed before a fork. */
#ifndef CONVOY_DB_CONNECTION_H
#define CONVOY_DB_CONNECTION_H

#include <sys/stat.h>

#include "db/statement.h"

/* Long enough for dozens of writers to take turns. */
enum { LOCK_WAIT_MILLISECONDS = 5000 };

/* Set the first three members and zero the rest. */
struct connection {
    const char *path;      /* absolute, so that SQLite takes it neither for a URI nor for ":memory:" */
    bool is_read_only;     /* otherwise even a reader rolls back what a killed writer left */
    int wait_milliseconds; /* for another's lock */

    struct database database;
    struct stat file; /* as it was last seen */
    bool is_writing;
};

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_CREATE /* also makes the file, its folders and its tables if need be */
};

enum fault {
    FAULT_NONE,
    FAULT_ABSENT,  /* there is no file */
    FAULT_EMPTY,   /* it has no tables yet */
    FAULT_LOCKED,  /* for longer than the wait */
    FAULT_PASSING, /* it was moved while open, or the system failed to read or write it */
    FAULT_DAMAGED, /* so that SQLite cannot read it */
    FAULT_OTHER
};

struct outcome {
    enum fault fault;
    char cause[256];
};

/* Succeeds only on a find-db of this format, and leaves any other file as it is. */
struct outcome connection_begin(struct connection *connection, enum access access);

/* Commits, or rolls back if a statement has failed. */
struct outcome connection_end(struct connection *connection);

void connection_close(struct connection *connection);

#endif
