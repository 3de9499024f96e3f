#include "api/argument.h"

#include <stdbool.h>
#include <string.h>

/* No struct will grow this far, so a larger size was never set. */
enum { MAX_STRUCT_SIZE = 4096 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static convoy_status read_size(const char *name, const void *given, size_t own_size, size_t *size) {
    if (!given) return fail_null(name);
    memcpy(size, given, sizeof *size);
    const bool cuts_a_field = *size < own_size && *size % sizeof(int32_t) != 0;
    if (*size >= sizeof *size && *size <= MAX_STRUCT_SIZE && !cuts_a_field) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "%s.size is %zu, but must be the struct's sizeof, which is %zu in this version", name, *size,
                own_size);
}

convoy_status sized_read(const char *name, const void *given, void *copy, size_t size) {
    size_t given_size = 0;
    const convoy_status status = read_size(name, given, size, &given_size);
    if (status != CONVOY_OK) return status;
    for (size_t i = size; i < given_size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return FAIL(CONVOY_UNSUPPORTED,
                        "%s.size is %zu, and a field is set beyond the %zu bytes that Convoy %s knows", name,
                        given_size, size, convoy_version());
    memset(copy, 0, size);
    memcpy(copy, given, smaller(size, given_size));
    memcpy(copy, &size, sizeof size);
    return CONVOY_OK;
}

convoy_status sized_read_options(const void *given, void *copy, size_t size) {
    const size_t no_fields = sizeof no_fields;
    return sized_read("options", given ? given : &no_fields, copy, size);
}

convoy_status sized_write(const char *name, void *given, const void *result, size_t size) {
    size_t given_size = 0;
    const convoy_status status = read_size(name, given, size, &given_size);
    if (status != CONVOY_OK) return status;
    memset(given, 0, given_size);
    memcpy(given, result, smaller(size, given_size));
    memcpy(given, &given_size, sizeof given_size);
    return CONVOY_OK;
}
