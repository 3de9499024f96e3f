#include "test/support/sandbox.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/folder.h"

static char folder[PATH_MAX / 2];

int sandbox_enter(void **state) {
    (void)state;
    for (enum variable variable = 0; variable < VARIABLE_COUNT; variable++)
        if (strncmp(variable_name(variable), "CONVOY_", strlen("CONVOY_")) == 0)
            unsetenv(variable_name(variable));
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/convoy-test-XXXXXX", parent && *parent ? parent : "/tmp");
    return mkdtemp(folder) ? setenv("CONVOY_CACHE_DIR", folder, 1) : -1;
}

int sandbox_leave(void **state) {
    (void)state;
    folder_remove(folder);
    return access(folder, F_OK) == 0 ? -1 : 0;
}

const char *sandbox_path(const char *name) {
    static char paths[8][PATH_MAX];
    static unsigned next;
    char *path = paths[next++ % 8];
    (void)snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

void assert_status_at(convoy_status status, convoy_status expected, const char *words, const char *file,
                      int line) {
    if (status == expected && strstr(error_text(), words)) return;
    print_error("expected status %d and \"%s\", but got %d and \"%s\"\n", expected, words, status,
                error_text());
    _fail(file, line);
}
