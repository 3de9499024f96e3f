#include "frontend/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontend/text.h"

/* A file is written as a draft, PATH.PID.part, which takes its place once it is whole. */
#define DRAFT_SUFFIX ".part"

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

/* What has no contents to lose may be a pipe, a device, or a link such as /dev/stdout to a file that is open.
 */
static bool is_written_through(const char *path) {
    struct stat present;
    return lstat(path, &present) == 0 && !S_ISREG(present.st_mode) && !file_has_contents(path);
}

/* A draft with this process's own id is left over too: in a container, every run may have the same. */
static bool is_left_over(const char *name, const char *of) {
    const size_t length = strlen(of);
    if (strncmp(name, of, length) != 0 || name[length] != '.') return false;
    const char *id = name + length + 1;
    const size_t digits = strspn(id, "0123456789");
    if (digits == 0 || digits > 7 || strcmp(id + digits, DRAFT_SUFFIX) != 0) return false;
    const pid_t writer = (pid_t)strtol(id, NULL, 10);
    return writer == getpid() || (kill(writer, 0) != 0 && errno == ESRCH);
}

/* The drafts of `path` whose writers were killed. */
static void remove_leftovers(const char *path) {
    const char *name = basename(path);
    DIR *folder = opendir(phrase_of("%.*s.", (int)(name - path), path).text);
    if (!folder) return;
    for (const struct dirent *file; (file = readdir(folder));)
        if (is_left_over(file->d_name, name)) (void)unlinkat(dirfd(folder), file->d_name, 0);
    (void)closedir(folder);
}

/* With the permissions of the file that it is to replace. */
static FILE *open_draft(const char *draft, const char *target) {
    remove_leftovers(target);
    struct stat present;
    const bool replaces = stat(target, &present) == 0;
    const mode_t mode = replaces ? present.st_mode & ACCESSPERMS : DEFFILEMODE;
    const int file = open(draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (file < 0) return NULL;
    if (replaces) (void)fchmod(file, mode); /* undoes the umask */
    FILE *stream = fdopen(file, "w");
    if (!stream) (void)close(file);
    return stream;
}

/* A pipe or a device has no disk behind it, and gives EINVAL. */
static bool is_on_disk(FILE *stream) {
    return fflush(stream) == 0 && !ferror(stream) && (fsync(fileno(stream)) == 0 || errno == EINVAL);
}

/* A null writer only tries whether the file can be opened. */
convoy_status output_file_write(const char *path, struct file_kind kind, file_writer write, void *data) {
    if (file_has_contents(path) && !file_starts_with(path, kind.start))
        return FAIL(CONVOY_INVALID,
                    "%s is %snot %s, and would be overwritten; name another file, or remove it", path,
                    file_is_database(path) ? "a database and " : "", kind.name);
    char resolved[PATH_MAX], draft[PATH_MAX + sizeof ".-2147483648" DRAFT_SUFFIX];
    const char *target = realpath(path, resolved) ? resolved : path;
    (void)snprintf(draft, sizeof draft, "%s.%d" DRAFT_SUFFIX, target, (int)getpid());
    const bool has_draft = !is_written_through(path);
    FILE *stream = has_draft ? open_draft(draft, target) : fopen(path, "we");
    if (!stream) return fail_to_write(path);
    convoy_status status = write ? write(data, stream) : CONVOY_OK;
    if (write && status == CONVOY_OK && (!is_on_disk(stream) || (has_draft && rename(draft, target) != 0)))
        status = fail_to_write(path);
    (void)fclose(stream);
    if (has_draft) (void)unlink(draft);
    return status;
}

convoy_status output_file_check(const char *path, struct file_kind kind) {
    if (!is_written_through(path)) return output_file_write(path, kind, NULL, NULL);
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
