#include "db/set_aside.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text/append.h"

static bool with_suffix(char result[PATH_MAX], const char *path, const char *suffix) {
    if (snprintf(result, PATH_MAX, "%s%s", path, suffix) < PATH_MAX) return true;
    errno = ENAMETOOLONG;
    return false;
}

/* The journal goes along: left behind, it would be rolled back into the next file of that name. */
static bool rename_with_journal(const char *path, const char *aside) {
    char journal[PATH_MAX], journal_aside[PATH_MAX];
    if (!with_suffix(journal, path, "-journal") || !with_suffix(journal_aside, aside, "-journal"))
        return false;
    const bool has_journal = rename(journal, journal_aside) == 0;
    if (!has_journal && errno != ENOENT) return false;
    if (rename(path, aside) == 0) return true;
    if (has_journal) (void)rename(journal_aside, journal);
    return false;
}

static bool rename_to_new_name(const char *path, char aside[PATH_MAX]) {
    const int reserved = with_suffix(aside, path, ".damaged-XXXXXX") ? mkostemp(aside, O_CLOEXEC) : -1;
    if (reserved < 0) return false;
    (void)close(reserved);
    if (rename_with_journal(path, aside)) return true;
    (void)unlink(aside);
    return false;
}

static bool is_same_file(const char *path, const struct stat *before) {
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == before->st_dev && now.st_ino == before->st_ino;
}

/* The lock is on a side file, since closing any descriptor of the database drops SQLite's locks on it. It is
 * not waited for: whoever holds it is doing the same job. */
void set_aside(const struct connection *connection, struct outcome *outcome) {
    const char *path = connection->path;
    char name[PATH_MAX];
    const int lock = with_suffix(name, path, ".lock") ? open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    const bool moved = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 &&
                       is_same_file(path, &connection->file) && rename_to_new_name(path, name);
    if (lock >= 0) (void)close(lock);
    if (moved) APPEND(outcome->cause, "; it has been set aside as %.160s", strrchr(name, '/') + 1);
}
