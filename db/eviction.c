#include "db/eviction.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/memory.h"

struct entry {
    char name[NAME_MAX + 1];
    struct timespec used;
    size_t size;
};

struct listing {
    struct entry *entries;
    size_t count, capacity, bytes;
};

void eviction_note_use(const char *entry) { (void)utimensat(AT_FDCWD, entry, NULL, AT_SYMLINK_NOFOLLOW); }

/* Of any hash, since every version that shares the folder shares its limit. */
static bool is_digest(const char *name) {
    const size_t digits = strspn(name, "0123456789abcdef");
    return digits >= DIGEST_LENGTH && name[digits] == '\0';
}

/* False if memory ran out. */
static bool list_entries(DIR *folder, struct listing *listing) {
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat status;
        if (!is_digest(file->d_name) ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (listing->count == listing->capacity) {
            listing->capacity = 2 * listing->capacity + 64;
            struct entry *entries = memory_resize(listing->entries, listing->capacity, sizeof *entries);
            if (!entries) return false;
            listing->entries = entries;
        }
        struct entry *entry = &listing->entries[listing->count++];
        *entry = (struct entry){.used = status.st_mtim, .size = (size_t)status.st_size};
        memcpy(entry->name, file->d_name, strlen(file->d_name));
        listing->bytes += entry->size;
    }
    return true;
}

/* The name breaks a tie, so that processes which trim at once remove the same entries. */
static int compare_uses(const void *first, const void *second) {
    const struct entry *a = first, *b = second;
    if (a->used.tv_sec != b->used.tv_sec) return a->used.tv_sec < b->used.tv_sec ? -1 : 1;
    if (a->used.tv_nsec != b->used.tv_nsec) return a->used.tv_nsec < b->used.tv_nsec ? -1 : 1;
    return strcmp(a->name, b->name);
}

void eviction_trim(const char *folder, size_t limit) {
    DIR *opened = opendir(folder);
    if (!opened) return;
    struct listing listing = {0};
    if (list_entries(opened, &listing) && listing.bytes > limit) {
        qsort(listing.entries, listing.count, sizeof *listing.entries, compare_uses);
        for (const struct entry *entry = listing.entries; listing.bytes > limit; entry++) {
            (void)unlinkat(dirfd(opened), entry->name, 0);
            listing.bytes -= entry->size;
        }
    }
    memory_free(listing.entries);
    (void)closedir(opened);
}
