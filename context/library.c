#include "context/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/folder.h"
#include "base/names.h"
#include "base/text/append.h"

/* From the folder of an installation's programs. Debian says dist-packages where others say site-packages. */
#define FROM_PROGRAMS "../lib*/python3*/*-packages"

struct search {
    struct library *library;
    char fault[256]; /* a file that is there but does not load is worth a word of its own */
};

/* Links are followed, since the file's own name often tells the whole version. */
static bool try_file(struct search *search, const char *file) {
    struct library *library = search->library;
    *library = (struct library){.handle = dlopen(file, RTLD_NOW | RTLD_LOCAL)};
    if (library->handle) {
        struct link_map *map = NULL;
        char path[PATH_MAX];
        const bool known = dlinfo(library->handle, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
        APPEND(library->text, "%s", known ? path : file);
        return true;
    }
    const char *error = dlerror();
    const bool is_missing = error && strncmp(error, file, strlen(file)) == 0;
    if (error && !is_missing) (void)snprintf(search->fault, sizeof search->fault, " (%s)", error);
    return false;
}

static bool in_process(struct search *search, const char *name) {
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) && try_file(search, name);
}

/* ---- Python's packages, which are the only place where most users have the vendors' libraries ---- */

/* `folder` is taken as it stands. `sites` is a pattern under it, and `files` is one under that. */
static bool try_under(struct search *search, const char *folder, const char *sites, const char *files) {
    char pattern[3 * PATH_MAX];
    size_t length = 0;
    for (; *folder && length < 2 * PATH_MAX; folder++) {
        if (strchr("*?[\\", *folder)) pattern[length++] = '\\';
        pattern[length++] = *folder;
    }
    (void)snprintf(pattern + length, sizeof pattern - length, "/%s/%s", sites, files);
    glob_t found = {0};
    (void)glob(pattern, 0, NULL, &found);
    bool is_open = false;
    for (size_t i = 0; i < found.gl_pathc && !is_open; i++) is_open = try_file(search, found.gl_pathv[i]);
    globfree(&found);
    return is_open;
}

static bool holds(const char *folder, const char *file) {
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, file);
    return access(path, F_OK) == 0;
}

static bool folder_of(const char *file, char folder[PATH_MAX]) {
    if (!realpath(file, folder)) return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static bool find_python_on_path(char folder[PATH_MAX]) {
    for (const char *list = variable_value(VARIABLE_PATH); folder_list_next(&list, folder);)
        if (holds(folder, "python3")) return true;
    return false;
}

/* The likeliest packages come first: those that hold Convoy's own wheel, those of PYTHONPATH, those of the
 * Python beside this program and of the first on PATH, and the user's own. None depends on the working
 * folder. */
static bool try_packages(struct search *search, const char *package, const char *file, const char *ending) {
    static const char here = 0;
    char files[PATH_MAX], folder[PATH_MAX];
    (void)snprintf(files, sizeof files, "%s/%s%s", package, file, ending);
    Dl_info own; /* a wheel has the library in convoy/lib */
    if (dladdr(&here, &own) && folder_of(own.dli_fname, folder) && holds(folder, "../_native.abi3.so") &&
        try_under(search, folder, "../..", files))
        return true;
    for (const char *list = variable_value(VARIABLE_PYTHONPATH); folder_list_next(&list, folder);)
        if (try_under(search, folder, ".", files)) return true;
    if (folder_of("/proc/self/exe", folder) && holds(folder, "python3") &&
        try_under(search, folder, FROM_PROGRAMS, files))
        return true;
    if (find_python_on_path(folder) && try_under(search, folder, FROM_PROGRAMS, files)) return true;
    const char *home = variable_value(VARIABLE_HOME);
    return home && home[0] == '/' && try_under(search, home, ".local/lib/python3*/site-packages", files);
}

/* PyTorch's wheels for ROCm leave the version out of a file's name. Once it is loaded, it answers to the
 * whole. */
static bool in_packages(struct search *search, const struct library_query *query, const char *name) {
    for (size_t i = 0; i < COUNT_OF(query->paths->packages); i++) {
        const char *folder = query->paths->packages[i];
        if (!folder) continue;
        if (try_packages(search, folder, name, "")) return true;
        if (try_packages(search, folder, query->stem, ".so") && in_process(search, name)) return true;
    }
    return false;
}

/* ---- Opening ---- */

/* A version that the process already has comes first: the caller's streams and memory mean nothing to another
 * version of a runtime. For the same reason, what a framework would load comes before the system's. */
enum place { IN_PROCESS, ON_PATH, IN_PACKAGES, IN_FOLDER };

static bool try_place(struct search *search, const struct library_query *query, enum place place, int major) {
    char name[PATH_MAX] = "";
    if (place == IN_FOLDER) APPEND(name, "%s/", query->paths->folder);
    APPEND(name, "%s.so.%d", query->stem, major);
    if (place == IN_PROCESS) return in_process(search, name);
    return place == IN_PACKAGES ? in_packages(search, query, name) : try_file(search, name);
}

bool library_open(struct library *library, struct library_query query) {
    const struct install_paths *paths = query.paths;
    struct search search = {library, ""};
    for (enum place place = IN_PROCESS; place <= (paths ? IN_FOLDER : ON_PATH); place++)
        for (int major = query.newest; major >= query.oldest; major--)
            if (try_place(&search, &query, place, major)) return true;
    *library = (struct library){0};
    for (int major = query.newest; major >= query.oldest; major--)
        APPEND(library->text, "%s%s.so.%d", major == query.newest ? "" : " or ", query.stem, major);
    APPEND(library->text, " was not found on the loader's path%s%s%s",
           paths ? ", in Python's packages or in " : "", paths ? paths->folder : "", search.fault);
    return false;
}

bool library_open_file(struct library *library, const char *file) {
    struct search search = {library, ""};
    if (try_file(&search, file)) return true;
    APPEND(library->text, "%s %s%s", file, search.fault[0] ? "does not load" : "was not found", search.fault);
    return false;
}

void library_load_beside(const struct library *library, const char *file) {
    const char *slash = strrchr(library->text, '/');
    if (!slash) return;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s/%s", (int)(slash - library->text), library->text, file);
    (void)dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

void library_give_up(struct library *library, const char *reason) {
    APPEND(library->text, " %s", reason);
    library->handle = NULL;
}

bool library_bind(struct library *library, const char *symbols, void *functions) {
    char symbol[128];
    for (char *member = functions; name_list_next(&symbols, symbol, sizeof symbol);
         member += sizeof(void *)) {
        void *function = dlsym(library->handle, symbol);
        if (!function) {
            APPEND(library->text, " lacks %s", symbol);
            library->handle = NULL;
            return false;
        }
        memcpy(member, &function, sizeof function);
    }
    return true;
}
