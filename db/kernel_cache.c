#include "db/kernel_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/digest.h"
#include "base/file_limit.h"
#include "base/folder.h"
#include "base/memory.h"
#include "db/private_folder.h"

/* Part of every key, so that versions that lay out an entry differently can share a folder. */
#define ENTRY_FORMAT "convoy kernel 1"

enum { MAX_ENTRY_BYTES = 256 << 20 };

static void warn_once(struct kernel_cache *cache, const char *cause) {
    if (atomic_exchange(&cache->warned, true)) return;
    log_message(&cache->log, CONVOY_LOG_WARNING,
                "compiled kernels cannot be kept%s%s: %s; set CONVOY_CACHE_DIR to a folder of your own",
                cache->folder ? " in " : "", cache->folder ? cache->folder : "", cause);
}

static struct digest name_entry(const struct kernel_key *key) {
    const char *const parts[] = {ENTRY_FORMAT, key->source, key->options, key->architecture, key->compiler};
    struct digest name = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) name = digest_add(name, parts[i], strlen(parts[i]));
    return name;
}

static convoy_status file_failure(const char *action, const char *path) {
    return FAIL(CONVOY_UNSUPPORTED, "could not %s %s: %s", action, path, strerror(errno));
}

struct contents {
    char *bytes; /* the caller frees it, even after a failure */
    size_t size;
};

static convoy_status read_open_file(FILE *file, const char *path, struct contents *contents) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return file_failure("examine", path);
    if (!S_ISREG(status.st_mode) || !file_is_private(&status) || status.st_size > MAX_ENTRY_BYTES)
        return FAIL(CONVOY_UNSUPPORTED, "%s is not a private file of a kernel's size", path);
    const size_t size = (size_t)status.st_size;
    contents->bytes = memory_allocate_buffer(size);
    if (!contents->bytes) return CONVOY_OUT_OF_MEMORY;
    contents->size = fread(contents->bytes, 1, size, file);
    return ferror(file) ? file_failure("read", path) : CONVOY_OK;
}

static convoy_status read_file(const char *path, struct contents *contents) {
    const int descriptor =
        open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK); /* a FIFO would block */
    if (descriptor < 0) return file_failure("open", path);
    FILE *file = fdopen(descriptor, "r");
    const convoy_status status = file ? read_open_file(file, path, contents) : file_failure("open", path);
    (void)(file ? fclose(file) : close(descriptor));
    return status;
}

static convoy_status load_entry(const char *path, const struct digest *name,
                                const struct kernel_toolchain *toolchain) {
    struct contents entry = {0};
    convoy_status status = read_file(path, &entry);
    if (status == CONVOY_OK && entry.size < DIGEST_LENGTH)
        status = FAIL(CONVOY_UNSUPPORTED, "%s is cut short", path);
    if (status == CONVOY_OK) {
        const struct kernel_binary binary = {path, entry.bytes, entry.size - DIGEST_LENGTH};
        const struct digest seal = digest_add(*name, binary.bytes, binary.size);
        status = memcmp(seal.text, entry.bytes + binary.size, DIGEST_LENGTH) == 0
                     ? toolchain->load(toolchain->data, &binary)
                     : FAIL(CONVOY_UNSUPPORTED, "%s is damaged", path);
    }
    memory_free(entry.bytes);
    return status;
}

/* Nothing is synced: the seal shows up an entry that a loss of power has cut. */
static convoy_status append_seal(const char *path, struct digest seal) {
    const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0) return file_failure("open", path);
    const bool written = write(file, seal.text, DIGEST_LENGTH) == DIGEST_LENGTH;
    return close(file) == 0 && written ? CONVOY_OK : file_failure("write", path);
}

/* Turns a new binary into an entry. The seal covers the name, so that a whole entry under another's name is
 * damaged too. */
static convoy_status seal_file(const char *path, const struct digest *name) {
    if (chmod(path, S_IRUSR | S_IWUSR) != 0) return file_failure("find the new kernel", path);
    struct contents binary = {0};
    convoy_status status = read_file(path, &binary);
    if (status == CONVOY_OK) status = append_seal(path, digest_add(*name, binary.bytes, binary.size));
    memory_free(binary.bytes);
    return status;
}

/* Builds and loads a kernel in the folder `work`, which it removes. Keeps it as `entry` unless that is null.
 */
static convoy_status build_entry(struct kernel_cache *cache, const struct path *work,
                                 const struct digest *name, const struct kernel_toolchain *toolchain,
                                 const char *entry) {
    struct path output;
    const struct file_limit_guard guard = file_limit_guard_begin();
    convoy_status status = path_join(&output, work->text, name->text) ? CONVOY_OK : CONVOY_UNSUPPORTED;
    if (status == CONVOY_OK) status = toolchain->build(toolchain->data, work->text, output.text);
    if (status == CONVOY_OK) status = seal_file(output.text, name);
    file_limit_guard_end(&guard, status != CONVOY_OK);
    if (status == CONVOY_OK) status = load_entry(output.text, name, toolchain);
    if (status == CONVOY_OK && entry && rename(output.text, entry) != 0) warn_once(cache, strerror(errno));
    folder_remove(work->text);
    return status;
}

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

/* Removes the entries that were used longest ago, until the rest have at most `limit` bytes. Any other file
 * is neither counted nor touched. What cannot be removed now is left to the next call. */
static void trim(const char *folder, size_t limit) {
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

convoy_status kernel_cache_load(struct kernel_cache *cache, const struct kernel_key *key,
                                const struct kernel_toolchain *toolchain) {
    const struct digest name = name_entry(key);
    struct path folder;
    struct path entry;
    struct path work;
    const bool usable = cache->folder && private_folder_open(cache->folder, &folder) &&
                        path_join(&entry, folder.text, name.text);
    if (usable && access(entry.text, F_OK) == 0) {
        const convoy_status status = load_entry(entry.text, &name, toolchain);
        /* The time of modification marks the last use, since few file systems keep times of access. */
        if (status == CONVOY_OK) (void)utimensat(AT_FDCWD, entry.text, NULL, AT_SYMLINK_NOFOLLOW);
        if (status == CONVOY_OK || status == CONVOY_OUT_OF_MEMORY) return status;
        if (access(entry.text, F_OK) == 0) /* or else another process has just evicted it */
            log_message(&cache->log, CONVOY_LOG_WARNING, "building a cached kernel again: %s", error_text());
    }
    if (usable && private_folder_make_temporary(folder.text, &work)) {
        const convoy_status status = build_entry(cache, &work, &name, toolchain, entry.text);
        if (status == CONVOY_OK) trim(folder.text, cache->limit);
        return status;
    }

    warn_once(cache, cache->folder ? error_text() : "there is no home folder");
    if (!private_folder_make_temporary(cache->temporary_dir, &work)) return CONVOY_UNSUPPORTED;
    return build_entry(cache, &work, &name, toolchain, NULL);
}
