#include "frontend/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".part"
#define OWN_FILES "/proc/self/fd"

/* A draft with this process's own id is left over too: in a container, every run may have the same. */
static bool is_left_over(const char *name, const char *of) {
    const size_t length = strlen(of);
    if (strncmp(name, of, length) != 0 || name[length] != '.') return false;
    const char *id = name + length + 1;
    const size_t digits = strspn(id, "0123456789");
    if (digits == 0 || digits > 7 || strcmp(id + digits, SUFFIX) != 0) return false;
    const pid_t writer = (pid_t)strtol(id, NULL, 10);
    return writer == getpid() || (kill(writer, 0) != 0 && errno == ESRCH);
}

static void remove_leftovers(const char *folder, const char *of) {
    DIR *opened = opendir(folder);
    if (!opened) return;
    for (const struct dirent *file; (file = readdir(opened));)
        if (is_left_over(file->d_name, of)) (void)unlinkat(dirfd(opened), file->d_name, 0);
    (void)closedir(opened);
}

bool draft_open(struct draft *draft, const char *path) {
    *draft = (struct draft){.path = path};
    errno = ENAMETOOLONG;
    if (snprintf(draft->name, sizeof draft->name, "%s.%d" SUFFIX, path, (int)getpid()) >= PATH_MAX)
        return false;
    const char *slash = strrchr(path, '/');
    const char *last = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(last - path), path);
    remove_leftovers(folder, last);

    struct stat present;
    const bool replaces = stat(path, &present) == 0;
    const mode_t mode = replaces ? present.st_mode & ACCESSPERMS : DEFFILEMODE;
    int file = access(OWN_FILES, F_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
    draft->is_named = file < 0;
    if (file < 0) file = open(draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (file < 0) return false;
    if (replaces) (void)fchmod(file, mode); /* undoes the umask */
    draft->stream = fdopen(file, "w");
    if (draft->stream) return true;
    (void)close(file);
    if (draft->is_named) (void)unlink(draft->name);
    errno = ENOMEM;
    return false;
}

/* A link cannot replace a file, so a draft without a name gets one for the moment before the rename. */
bool draft_publish(struct draft *draft) {
    const int file = fileno(draft->stream);
    if (fflush(draft->stream) != 0 || ferror(draft->stream) || (fsync(file) != 0 && errno != EINVAL))
        return false;
    if (!draft->is_named) {
        char own[sizeof OWN_FILES "/2147483647"];
        (void)snprintf(own, sizeof own, OWN_FILES "/%d", file);
        if (linkat(AT_FDCWD, own, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW) != 0) return false;
    }
    draft->is_named = rename(draft->name, draft->path) != 0;
    return !draft->is_named;
}

void draft_close(struct draft *draft) {
    (void)fclose(draft->stream);
    if (draft->is_named) (void)unlink(draft->name);
}
