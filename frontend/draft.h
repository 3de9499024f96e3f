/* A new file that takes the place of another only once it is whole. Where the file system allows, it has no
 * name until then, so that not even a process that is killed leaves anything. Elsewhere it is PATH.PID.part.
 */
#ifndef CONVOY_FRONTEND_DRAFT_H
#define CONVOY_FRONTEND_DRAFT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Functions here that return false have set errno. */
struct draft {
    FILE *stream;
    const char *path;
    char name[PATH_MAX];
    bool is_named;
};

/* Also removes the drafts of `path` that dead processes have left. After a failure there is nothing to close.
 */
bool draft_open(struct draft *draft, const char *path);

/* Puts what has been written at the path, with the permissions of the file that it replaces. */
bool draft_publish(struct draft *draft);

/* Discards a draft that has not been published. */
void draft_close(struct draft *draft);

#endif
