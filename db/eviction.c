#include "db/eviction.h"

#include <fcntl.h>
#include <fts.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"

void eviction_note_use(const char *entry) { (void)utimensat(AT_FDCWD, entry, NULL, AT_SYMLINK_NOFOLLOW); }

/* Of any hash, since every version that shares the folder shares its limit. */
static bool is_digest(const char *name) {
    const size_t digits = strspn(name, "0123456789abcdef");
    return digits >= DIGEST_LENGTH && name[digits] == '\0';
}

/* The name breaks a tie, so that processes which trim at once remove the same entries. */
static int latest_first(const FTSENT **first, const FTSENT **second) {
    const struct timespec a = (*first)->fts_statp->st_mtim, b = (*second)->fts_statp->st_mtim;
    if (a.tv_sec != b.tv_sec) return a.tv_sec > b.tv_sec ? -1 : 1;
    if (a.tv_nsec != b.tv_nsec) return a.tv_nsec > b.tv_nsec ? -1 : 1;
    return strcmp((*second)->fts_name, (*first)->fts_name);
}

void eviction_trim(const char *folder, size_t limit) {
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, latest_first);
    if (!walk) return;
    size_t bytes = 0;
    for (FTSENT *file; (file = fts_read(walk));) {
        if (file->fts_info == FTS_D && file->fts_level > FTS_ROOTLEVEL) (void)fts_set(walk, file, FTS_SKIP);
        if (file->fts_info != FTS_F || !is_digest(file->fts_name)) continue;
        bytes += (size_t)file->fts_statp->st_size;
        if (bytes > limit) (void)unlink(file->fts_accpath);
    }
    (void)fts_close(walk);
}
