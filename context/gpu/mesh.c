#include "context/gpu/mesh.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/environment.h"
#include "base/error.h"

enum link { LINK_UNTRIED, LINK_OPEN, LINK_MASKED, LINK_IMPOSSIBLE, LINK_REFUSED, LINKS };

static const char *const obstacles[LINKS] = {
    [LINK_MASKED] = "CONVOY_PEER_MASK keeps one of the two out of peer access",
    [LINK_IMPOSSIBLE] = "the driver offers no peer access in that direction",
    [LINK_REFUSED] = "the driver refused to enable peer access"};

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

void mesh_open(struct mesh *mesh, const struct runtime *runtime, uint64_t admitted) {
    *mesh =
        (struct mesh){runtime, admitted, runtime_count_devices(runtime), .lock = PTHREAD_MUTEX_INITIALIZER};
}

void mesh_close(struct mesh *mesh) {
    for (int i = 0; i < MAX_DEVICES && mesh->runtime->vendor->release; i++)
        if (mesh->retained & bit_of(i)) mesh->runtime->vendor->release(&mesh->references[i]);
}

bool mesh_admits(const struct mesh *mesh, int index) { return mesh->admitted & bit_of(index); }

int mesh_retain(struct mesh *mesh, int index) {
    const struct runtime *runtime = mesh->runtime;
    if (mesh->retained & bit_of(index)) return 0;
    int error = runtime->call.get_device(&mesh->references[index].device, index);
    if (!error && runtime->vendor->retain) error = runtime->vendor->retain(&mesh->references[index]);
    if (!error) mesh->retained |= bit_of(index);
    return error;
}

/* Access would end with either device's context. */
static int enable(struct mesh *mesh, int reader, int owner) {
    const struct vendor *vendor = mesh->runtime->vendor;
    int previous = 0;
    int error = mesh_retain(mesh, reader);
    if (!error) error = mesh_retain(mesh, owner);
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
    int from = 0, to = 0, possible = 0;
    int error = call->get_device(&from, reader);
    if (!error) error = call->get_device(&to, owner);
    if (!error) error = call->can_access_peer(&possible, from, to);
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

bool mesh_is_complete(struct mesh *mesh) {
    for (int reader = 0; reader < mesh->size; reader++)
        for (int owner = 0; owner < mesh->size; owner++)
            if (mesh_obstacle(mesh, reader, owner)) return false;
    return true;
}
