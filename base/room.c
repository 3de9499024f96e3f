#include "base/room.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

/* Less is not worth asking the system about. */
#define SMALL_BYTES 64e6

/* A version of control groups. Cached files give way to new memory, so only anonymous memory counts as used.
 */
static const struct hierarchy {
    const char *marker; /* comes before the group in /proc/self/cgroup */
    const char *mount, *limit_file, *used_label;
} hierarchies[] = {{"0::", "/sys/fs/cgroup", "memory.max", "anon "},
                   {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "}};

/* What follows `label` on the first line that has it, or null. */
static const char *read_after(const char *folder, const char *name, const char *label, char line[PATH_MAX]) {
    const int length = snprintf(line, PATH_MAX, "%s/%s", folder, name);
    FILE *file = length < PATH_MAX ? fopen(line, "re") : NULL;
    if (!file) return NULL;
    const char *found = NULL;
    while (!found && fgets(line, PATH_MAX, file)) found = strstr(line, label);
    (void)fclose(file);
    if (!found) return NULL;
    line[strcspn(line, "\n")] = '\0';
    return found + strlen(label);
}

static double read_number(const char *folder, const char *name, const char *label, double otherwise) {
    char line[PATH_MAX];
    const char *text = read_after(folder, name, label, line);
    const double number = text ? (double)strtoull(text, NULL, 10) : 0;
    return number > 0 ? number : otherwise;
}

/* Walks up to the mount, which in a container is the process's own group, whatever /proc calls it. */
static double room_in_groups(const char *root, const struct hierarchy *hierarchy) {
    char line[PATH_MAX];
    const char *group = read_after(root, "proc/self/cgroup", hierarchy->marker, line);
    char folder[PATH_MAX];
    if (!group || snprintf(folder, sizeof folder, "%s%s%s/", root, hierarchy->mount, group) >= PATH_MAX)
        return INFINITY;
    char *const below_mount = folder + strlen(root) + strlen(hierarchy->mount);
    double room = INFINITY;
    for (char *slash = strrchr(below_mount, '/'); slash; slash = strrchr(below_mount, '/')) {
        *slash = '\0';
        const double limit = read_number(folder, hierarchy->limit_file, "", INFINITY);
        if (isfinite(limit))
            room = fmin(room, limit - read_number(folder, "memory.stat", hierarchy->used_label, 0));
    }
    return fmax(room, 0);
}

double room_bytes(const char *root) {
    double room = 1024 * read_number(root, "proc/meminfo", "MemAvailable:", INFINITY);
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
        room = fmin(room, room_in_groups(root, &hierarchies[i]));
    return room;
}

convoy_status room_check(double bytes) {
    const double room = bytes < SMALL_BYTES ? INFINITY : room_bytes("");
    if (bytes <= room) return CONVOY_OK;
    return FAIL(CONVOY_OUT_OF_MEMORY, "could not allocate %.0f bytes: only %.0f are available", bytes, room);
}
