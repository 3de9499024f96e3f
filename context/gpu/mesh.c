#include "context/gpu/mesh.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/environment.h"
#include "base/memory.h"

enum link { LINK_UNTRIED, LINK_OPEN, LINK_MASKED, LINK_IMPOSSIBLE, LINK_REFUSED, LINKS };

static const char *const obstacles[LINKS] = {
    [LINK_MASKED] = "CONVOY_PEER_MASK keeps one of the two out of peer access",
    [LINK_IMPOSSIBLE] = "the driver offers no peer access in that direction",
    [LINK_REFUSED] = "the driver refused to enable peer access"};

enum completeness { UNDERIVED, COMPLETE, INCOMPLETE };

struct mesh {
    const struct runtime *runtime;
    uint64_t admitted;
    int size;
    pthread_mutex_t lock; /* for trying a link */
    uint64_t retained;
    struct device_reference references[MAX_DEVICES];
    atomic_uchar links[MAX_DEVICES][MAX_DEVICES]; /* by reader and owner */
    atomic_int completeness;
};

static uint64_t bit_of(int index) { return UINT64_C(1) << index; }

convoy_status mesh_read_mask(uint64_t *admitted) {
    const char *text = variable_value(VARIABLE_PEER_MASK);
    *admitted = UINT64_MAX;
    if (!text) return CONVOY_OK;
    const bool is_hexadecimal = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    char *end = NULL;
    errno = 0;
    *admitted = strtoull(text, &end, is_hexadecimal ? 16 : 10);
    if (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0) return CONVOY_OK;
    return FAIL(
        CONVOY_INVALID,
        "%s is \"%.100s\", but must be a number with a bit for each device, such as 0x3 for the first "
        "two or 0 for none",
        variable_name(VARIABLE_PEER_MASK), text);
}

convoy_status mesh_create(const struct runtime *runtime, uint64_t admitted, struct mesh **mesh) {
    struct mesh *made = *mesh = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->runtime = runtime;
    made->admitted = admitted;
    made->size = runtime_count_devices(runtime);
    (void)pthread_mutex_init(&made->lock, NULL);
    return CONVOY_OK;
}

void mesh_destroy(struct mesh *mesh) {
    if (!mesh) return;
    for (int i = 0; i < mesh->size; i++)
        if (mesh->retained & bit_of(i)) mesh->runtime->vendor->release(&mesh->references[i]);
    (void)pthread_mutex_destroy(&mesh->lock);
    memory_free(mesh);
}

int mesh_size(const struct mesh *mesh) { return mesh->size; }

bool mesh_admits(const struct mesh *mesh, int index) { return mesh->admitted & bit_of(index); }

/* Access would end with either device's context. */
static int retain(struct mesh *mesh, int index) {
    const int error =
        mesh->retained & bit_of(index) ? 0 : mesh->runtime->vendor->retain(&mesh->references[index]);
    if (!error) mesh->retained |= bit_of(index);
    return error;
}

static int enable(struct mesh *mesh, int reader, int owner) {
    const struct vendor *vendor = mesh->runtime->vendor;
    int previous = 0;
    int error = retain(mesh, reader);
    if (!error) error = retain(mesh, owner);
    if (!error) error = vendor->enter(&mesh->references[reader], &previous);
    if (error) return error;
    error = vendor->enable_peer(&mesh->references[owner]);
    (void)vendor->leave(&mesh->references[reader], previous);
    return error;
}

static enum link try_link(struct mesh *mesh, int reader, int owner) {
    if (reader == owner) return LINK_OPEN;
    if (!mesh_admits(mesh, reader) || !mesh_admits(mesh, owner)) return LINK_MASKED;
    const struct driver_functions *call = &mesh->runtime->call;
    struct device_reference *from = &mesh->references[reader], *to = &mesh->references[owner];
    int possible = 0;
    int error = call->get_device(&from->device, reader);
    if (!error) error = call->get_device(&to->device, owner);
    if (!error) error = call->can_access_peer(&possible, from->device, to->device);
    if (!error && !possible) return LINK_IMPOSSIBLE;
    if (!error) error = enable(mesh, reader, owner);
    return runtime_succeeded(mesh->runtime, error) || error == DRIVER_PEER_ALREADY_ENABLED ? LINK_OPEN
                                                                                           : LINK_REFUSED;
}

const char *mesh_obstacle(struct mesh *mesh, int reader, int owner) {
    if (owner < 0 || owner >= mesh->size) return obstacles[LINK_IMPOSSIBLE];
    atomic_uchar *link = &mesh->links[reader][owner];
    if (*link == LINK_UNTRIED) {
        (void)pthread_mutex_lock(&mesh->lock);
        if (*link == LINK_UNTRIED) *link = (unsigned char)try_link(mesh, reader, owner);
        (void)pthread_mutex_unlock(&mesh->lock);
    }
    return obstacles[*link];
}

uint64_t mesh_peer_mask(struct mesh *mesh, int reader) {
    uint64_t mask = 0;
    for (int owner = 0; owner < mesh->size; owner++)
        if (!mesh_obstacle(mesh, reader, owner)) mask |= bit_of(owner);
    return mask;
}

bool mesh_is_complete(struct mesh *mesh) {
    if (mesh->completeness == UNDERIVED) {
        int links = 0;
        for (int reader = 0; reader < mesh->size; reader++)
            links += __builtin_popcountll(mesh_peer_mask(mesh, reader));
        mesh->completeness = links == mesh->size * mesh->size ? COMPLETE : INCOMPLETE;
    }
    return mesh->completeness == COMPLETE;
}
