#include "base/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

char *path_absolute(const char *path, size_t length) {
    if (path[0] == '/') return memory_format("%.*s", (int)length, path);
    char here[PATH_MAX];
    return memory_format("%s/%.*s", getcwd(here, sizeof here) ? here : ".", (int)length, path);
}

bool folder_list_next(const char **list, char folder[PATH_MAX]) {
    while (*list && **list) {
        const size_t length = strcspn(*list, ":");
        (void)snprintf(folder, PATH_MAX, "%.*s", (int)length, *list);
        *list += length + ((*list)[length] == ':');
        if (folder[0] == '/') return true;
    }
    return false;
}

convoy_status file_write_new(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wxe");
    const bool written = file && fwrite(bytes, 1, size, file) == size;
    if (file && fclose(file) == 0 && written) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED, "could not write %s: %s", path, strerror(errno));
}

bool folder_make_above(const char *path) {
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", path);
    for (char *slash = strchr(folder + (folder[0] == '/'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) return false;
        *slash = '/';
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

void folder_remove(const char *path) {
    enum { OPEN_FOLDERS = 4 };
    (void)nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
