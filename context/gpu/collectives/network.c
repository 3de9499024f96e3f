#include "context/gpu/collectives/network.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/environment.h"
#include "base/text/append.h"
#include "context/library.h"

/* A plug-in exports ncclNetPlugin_vN for each version of the interface that it speaks. */
enum { NEWEST_INTERFACE = 32, OLDEST_INTERFACE = 4 };

enum { VALUE_CAPACITY = 512 };

static const char *stem_of(enum backend backend) { return backend == BACKEND_CUDA ? "nccl" : "rccl"; }

/* ---- NCCL's settings ---- */

static bool read_from_file(const char *path, const char *name, char value[VALUE_CAPACITY]) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    const size_t length = strlen(name);
    char line[VALUE_CAPACITY];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, name, length) == 0 && line[length] == '=';
    (void)fclose(file);
    if (found) {
        line[strcspn(line, "\r\n")] = '\0';
        (void)snprintf(value, VALUE_CAPACITY, "%s", line + length + 1);
    }
    return found;
}

/* The environment outranks the user's file, and that the machine's. Empty if none has it. */
static void read_setting(enum backend backend, enum variable variable, char value[VALUE_CAPACITY]) {
    const char *given = variable_value(variable);
    (void)snprintf(value, VALUE_CAPACITY, "%s", given ? given : "");
    if (given) return;
    const char *chosen = variable_value(VARIABLE_NCCL_CONF_FILE);
    const char *home = variable_value(VARIABLE_HOME);
    char path[PATH_MAX] = "";
    if (home) (void)snprintf(path, sizeof path, "%s/.%s.conf", home, stem_of(backend));
    if (read_from_file(chosen ? chosen : path, variable_name(variable), value)) return;
    (void)snprintf(path, sizeof path, "/etc/%s.conf", stem_of(backend));
    (void)read_from_file(path, variable_name(variable), value);
}

/* ---- The plug-in ---- */

/* Every version of the interface is a struct that begins with the network's name. */
static const char *name_in(void *plug_in) {
    for (int version = NEWEST_INTERFACE; version >= OLDEST_INTERFACE; version--) {
        char symbol[32];
        (void)snprintf(symbol, sizeof symbol, "ncclNetPlugin_v%d", version);
        const char *const *interface = dlsym(plug_in, symbol);
        if (interface) return *interface;
    }
    return NULL;
}

static bool try_file(const char *file, struct network *network) {
    struct library library;
    const bool is_open = library_open_file(&library, file);
    const char *name = is_open ? name_in(library.handle) : NULL;
    if (name) {
        *network = (struct network){.has_plug_in = true};
        APPEND(network->name, "%s", name);
        APPEND(network->path, "%s", library.text);
        APPEND(network->text, "%s, for the network \"%s\"", library.text, network->name);
    } else {
        APPEND(network->text, "%s%s%s", network->text[0] ? "; " : "", library.text,
               is_open ? " is no network plug-in" : "");
    }
    if (is_open) (void)dlclose(library.handle);
    return name != NULL;
}

/* Each item is a file, or else the X of libnccl-net-X.so. */
static bool try_list(enum backend backend, const char *list, struct network *network) {
    char item[VALUE_CAPACITY], file[VALUE_CAPACITY + 32];
    while (name_list_next(&list, item, sizeof item)) {
        (void)snprintf(file, sizeof file, "lib%s-net-%s.so", stem_of(backend), item);
        const bool is_file = strchr(item, '/') || strstr(item, ".so");
        if (try_file(is_file ? item : file, network)) return true;
    }
    return false;
}

/* The plug-in has gone by all of these, and answers to whichever NCCL_NET has. */
static bool names_ofi(const char *name) {
    return strcasecmp(name, "Libfabric") == 0 || strcasecmp(name, "AWS Libfabric") == 0 ||
           strcasecmp(name, "OFI") == 0;
}

/* For when NCCL_NET_PLUGIN is unset. The OFI plug-in may be installed under its own name alone. */
static void advise(enum backend backend, struct network *network) {
    struct network other = {0};
    if (!names_ofi(network->name) && try_list(backend, "ofi", &other) && names_ofi(other.name))
        APPEND(network->advice, "; NCCL_NET_PLUGIN=ofi would load %s", other.path);
    else if (backend == BACKEND_HIP && network->has_plug_in)
        APPEND(network->advice, "; set NCCL_NET_PLUGIN=%s, since the RCCL of ROCm 7.2 looks for another name",
               network->path);
}

void network_find(enum backend backend, struct network *network) {
    *network = (struct network){0};
    char list[VALUE_CAPACITY], forced[VALUE_CAPACITY];
    read_setting(backend, VARIABLE_NCCL_NET_PLUGIN, list);
    read_setting(backend, VARIABLE_NCCL_NET, forced);
    const bool is_unset = !list[0];
    if (is_unset) (void)snprintf(list, sizeof list, "lib%s-net.so", stem_of(backend));
    if (strcasecmp(list, "none") != 0) (void)try_list(backend, list, network);
    if (!network->text[0]) APPEND(network->text, "NCCL_NET_PLUGIN names none");
    if (is_unset) advise(backend, network);
    if (!network->has_plug_in) return;

    network->is_ofi = names_ofi(network->name);
    if (!forced[0] || strcasecmp(forced, network->name) == 0 || (network->is_ofi && names_ofi(forced)))
        return;
    network->has_plug_in = network->is_ofi = false;
    (void)snprintf(network->text, sizeof network->text,
                   "NCCL_NET is \"%.100s\", which rules out the plug-in for \"%s\"", forced, network->name);
}

convoy_status network_require_ofi(enum backend backend, struct network *network) {
    network_find(backend, network);
    if (network->is_ofi) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED, "the OFI plug-in is required by CONVOY_NCCL, but %s%s%s",
                network->has_plug_in ? "the one that would load is " : "", network->text, network->advice);
}
