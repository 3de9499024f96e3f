#include "frontend/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "frontend/draft.h"

static bool file_has_contents(const char *path) {
    struct stat present;
    return stat(path, &present) == 0 && S_ISREG(present.st_mode) && present.st_size > 0;
}

static bool file_starts_with(const char *path, const char *start) {
    FILE *stream = file_has_contents(path) ? fopen(path, "re") : NULL;
    if (!stream) return false;
    while (*start && getc(stream) == (unsigned char)*start) start++;
    (void)fclose(stream);
    return !*start;
}

static convoy_status fail_to_write(const char *path) {
    return FAIL(CONVOY_INVALID, "could not write to %s: %s", path, strerror(errno));
}

static convoy_status write_through(const char *path, file_writer write, void *data) {
    FILE *stream = fopen(path, "we");
    if (!stream) return fail_to_write(path);
    const convoy_status status = write(data, stream);
    const bool has_failed = ferror(stream);
    return (fclose(stream) != 0 || has_failed) && status == CONVOY_OK ? fail_to_write(path) : status;
}

/* What has no contents to lose may be a pipe, a device, or a link such as /dev/stdout to a file that is open.
 */
static bool is_written_through(const char *path) {
    struct stat present;
    return lstat(path, &present) == 0 && !S_ISREG(present.st_mode) && !file_has_contents(path);
}

/* A null writer only tries whether the draft can be made. */
static convoy_status write_by_draft(const char *path, file_writer write, void *data) {
    char target[PATH_MAX];
    struct draft draft;
    if (!draft_open(&draft, realpath(path, target) ? target : path)) return fail_to_write(path);
    convoy_status status = write ? write(data, draft.stream) : CONVOY_OK;
    if (write && status == CONVOY_OK && !draft_publish(&draft)) status = fail_to_write(path);
    draft_close(&draft);
    return status;
}

static convoy_status spare_other_kinds(const char *path, struct file_kind kind) {
    if (!file_has_contents(path) || file_starts_with(path, kind.start)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is %snot %s, and would be overwritten; name another file, or remove it",
                path, file_is_database(path) ? "a database and " : "", kind.name);
}

convoy_status output_file_write(const char *path, struct file_kind kind, file_writer write, void *data) {
    const convoy_status status = spare_other_kinds(path, kind);
    if (status != CONVOY_OK) return status;
    return is_written_through(path) ? write_through(path, write, data) : write_by_draft(path, write, data);
}

convoy_status output_file_check(const char *path, struct file_kind kind) {
    const convoy_status status = spare_other_kinds(path, kind);
    if (status != CONVOY_OK) return status;
    if (!is_written_through(path)) return write_by_draft(path, NULL, NULL);
    struct stat target;
    if (stat(path, &target) != 0) return CONVOY_OK; /* a link to a file that is yet to be made */
    errno = EISDIR;
    return S_ISDIR(target.st_mode) || access(path, W_OK) != 0 ? fail_to_write(path) : CONVOY_OK;
}

bool file_is_database(const char *path) { return file_starts_with(path, "SQLite format 3"); }

convoy_status output_db_check(const char *path) {
    if (!path || !file_has_contents(path) || file_is_database(path)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "%s is not a database, and would be replaced; give --db another file, or remove it", path);
}
