#include "context/gpu/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

PRINTF_LIKE(2) static void append(struct library *library, const char *format, ...) {
    const size_t used = strlen(library->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(library->text + used, sizeof library->text - used, format, arguments);
    va_end(arguments);
}

/* Links are followed, since the file's own name often tells the whole version. */
static void note_path(struct library *library, const char *name) {
    struct link_map *map = NULL;
    char path[PATH_MAX];
    const bool known = dlinfo(library->handle, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
    library->text[0] = '\0';
    append(library, "%s", known ? path : name);
}

/* A file that is there but does not load is worth a word of its own. */
static bool try_name(struct library *library, const char *name, char *fault, size_t capacity) {
    library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library->handle) {
        note_path(library, name);
        return true;
    }
    const char *error = dlerror();
    const bool is_missing = error && strncmp(error, name, strlen(name)) == 0;
    if (error && !is_missing) (void)snprintf(fault, capacity, " (%s)", error);
    return false;
}

/* A version that the process already has comes first: the caller's streams and memory mean nothing to another
 * version of a runtime. */
bool library_open(struct library *library, struct whereabouts whereabouts) {
    enum { LOADED, ON_PATH, IN_FOLDER };
    *library = (struct library){0};
    char fault[256] = "";
    for (int place = LOADED; place <= (whereabouts.folder ? IN_FOLDER : ON_PATH); place++)
        for (int major = whereabouts.newest; major >= whereabouts.oldest; major--) {
            char name[128];
            (void)snprintf(name, sizeof name, "%s%s%s.so.%d", place == IN_FOLDER ? whereabouts.folder : "",
                           place == IN_FOLDER ? "/" : "", whereabouts.stem, major);
            if (place == LOADED && !dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) continue;
            if (try_name(library, name, fault, sizeof fault)) return true;
        }
    for (int major = whereabouts.newest; major >= whereabouts.oldest; major--)
        append(library, "%s%s.so.%d", major == whereabouts.newest ? "" : " or ", whereabouts.stem, major);
    append(library, " was not found on the loader's path%s%s%s", whereabouts.folder ? " or in " : "",
           whereabouts.folder ? whereabouts.folder : "", fault);
    return false;
}

bool library_open_file(struct library *library, const char *file) {
    *library = (struct library){0};
    char fault[256] = "";
    if (try_name(library, file, fault, sizeof fault)) return true;
    append(library, "%s %s%s", file, fault[0] ? "does not load" : "was not found", fault);
    return false;
}

void library_give_up(struct library *library, const char *reason) {
    append(library, " %s", reason);
    library->handle = NULL;
}

bool library_bind(struct library *library, const struct symbol *symbols, void *functions) {
    for (const struct symbol *symbol = symbols; symbol->name; symbol++) {
        void *function = dlsym(library->handle, symbol->name);
        if (!function) {
            append(library, " lacks %s", symbol->name);
            library->handle = NULL;
            return false;
        }
        memcpy((char *)functions + symbol->offset, &function, sizeof function);
    }
    return true;
}
