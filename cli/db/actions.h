/* The actions of convoy db. */
#ifndef CONVOY_CLI_DB_ACTIONS_H
#define CONVOY_CLI_DB_ACTIONS_H

#include "cli/options.h"
#include "db/upkeep.h"
#include "frontend/json.h"

struct db_task {
    const struct options *options;
    const char *path;   /* of the find-db to work on */
    bool may_be_absent; /* it is the user db, which only the first search creates */
    char **files;       /* the action's operands */
    int file_count;
    cJSON *document;    /* as command_begin gives it */
    struct upkeep file; /* at `path`, while the action changes or verifies it */
    struct tally tally; /* of what has been added to that */
    int64_t records;    /* that it has gone through */
    int64_t stale;      /* among them, as record_is_stale says */
    int64_t invalid;    /* those that make no sense */
    int64_t errors;     /* that have been told, and after which the work went on */
};

/* A failure that ends the action comes back untold. */
convoy_status db_list(struct db_task *task);
convoy_status db_stats(struct db_task *task);
convoy_status db_check(struct db_task *task);
convoy_status db_export(struct db_task *task);
convoy_status db_import(struct db_task *task);
convoy_status db_merge(struct db_task *task);
convoy_status db_prune(struct db_task *task);

#endif
