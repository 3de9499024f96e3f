/* Groups and their buffers. */
#include <inttypes.h>

#include "api/argument.h"
#include "api/handles.h"
#include "base/memory.h"
#include "group/buffer.h"

/* Sizes and versions stay so far from overflow that no sum of them needs a check. */
#define MAX_NUMBER (UINT64_C(1) << 62)

/* ---- Groups ---- */

static convoy_status add_context(convoy_group *group, convoy_context *context, void *stream) {
    const int index = group->count;
    if (!context) return FAIL(CONVOY_INVALID, "contexts[%d] is null", index);
    const char *device = convoy_context_device(context);
    for (int i = 0; i < index; i++)
        if (strcmp(group_device_name(group, i), device) == 0)
            return FAIL(CONVOY_INVALID, "contexts[%d] and contexts[%d] both have the device %s", i, index,
                        device);
    group->members[group->count++] =
        (struct member){context_retain(context), &context->context, &context->finder, .stream = stream};
    return CONVOY_OK;
}

convoy_status convoy_group_create(convoy_context *const *contexts, int32_t count,
                                  const convoy_group_options *options, convoy_group **group) {
    if (!group) return fail_null("group");
    *group = NULL;
    if (!contexts) return fail_null("contexts");
    if (count < 1 || count > MAX_MEMBERS)
        return FAIL(CONVOY_INVALID, "count is %d, but must be 1 to %d", count, MAX_MEMBERS);
    convoy_group_options own;
    convoy_status status = sized_read_options(options, &own, SIZES_OF(own));
    if (status != CONVOY_OK) return status;

    convoy_group *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->references = 1;
    for (int i = 0; i < count && status == CONVOY_OK; i++)
        status = add_context(made, contexts[i], own.streams ? own.streams[i] : NULL);
    if (status == CONVOY_OK)
        *group = made;
    else
        convoy_group_destroy(made);
    return status;
}

void convoy_group_destroy(convoy_group *group) {
    if (!group || --group->references > 0) return;
    group_close(group);
    for (int i = 0; i < group->count; i++) convoy_context_destroy(group->members[i].handle);
    memory_free(group);
}

static convoy_status check_device(const convoy_group *group, int32_t device, bool may_be_host) {
    if ((device >= 0 && device < group->count) || (may_be_host && device == CONVOY_HOST)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "device is %d, but must be 0 to %d%s", device, group->count - 1,
                may_be_host ? ", or CONVOY_HOST" : "");
}

convoy_status convoy_group_share(const convoy_group *group, int32_t device, int64_t batch, int64_t *first,
                                 int64_t *count) {
    if (!group || !first || !count) return fail_null(!group ? "group" : !first ? "first" : "count");
    if (batch < 0) return FAIL(CONVOY_INVALID, "batch is %" PRId64 ", but must be at least 0", batch);
    const convoy_status status = check_device(group, device, false);
    if (status != CONVOY_OK) return status;
    const struct range images = group_share(group, device, batch);
    *first = images.begin;
    *count = range_count(images);
    return CONVOY_OK;
}

convoy_status convoy_group_traffic(const convoy_group *group, convoy_traffic *traffic) {
    if (!group) return fail_null("group");
    return sized_write("traffic", traffic, &group->traffic, SIZES_OF(*traffic));
}

/* ---- Buffers ---- */

static convoy_status check_number(const char *name, uint64_t number) {
    if (number <= MAX_NUMBER) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is %" PRIu64 ", but must be at most 2^62", name, number);
}

convoy_status convoy_buffer_create(convoy_group *group, const char *name, size_t bytes,
                                   convoy_buffer **buffer) {
    if (!buffer) return fail_null("buffer");
    *buffer = NULL;
    if (!group || !name) return fail_null(group ? "name" : "group");
    const convoy_status status = check_number("bytes", bytes);
    if (status != CONVOY_OK) return status;
    *buffer = memory_allocate(1, sizeof **buffer);
    if (!*buffer) return CONVOY_OUT_OF_MEMORY;
    group->references++;
    buffer_open(*buffer, group, name, (int64_t)bytes);
    return CONVOY_OK;
}

void convoy_buffer_destroy(convoy_buffer *buffer) {
    if (!buffer) return;
    buffer_close(buffer);
    convoy_group_destroy(buffer->group);
    memory_free(buffer);
}

uint64_t convoy_buffer_version(const convoy_buffer *buffer) { return buffer ? buffer->newest : 0; }

static convoy_status check_part(const convoy_buffer *buffer, int32_t device, size_t offset, size_t bytes) {
    if (!buffer) return fail_null("buffer");
    const size_t size = (size_t)buffer->bytes;
    if (offset > size || bytes > size - offset)
        return FAIL(CONVOY_INVALID, "offset is %zu and bytes is %zu, but \"%s\" has only %zu bytes", offset,
                    bytes, buffer->name, size);
    const convoy_status status = check_device(buffer->group, device, true);
    return status == CONVOY_OK ? group_check_streams(buffer->group) : status;
}

static struct range range_at(size_t offset, size_t bytes) {
    return (struct range){(int64_t)offset, (int64_t)(offset + bytes)};
}

convoy_status convoy_buffer_read(convoy_buffer *buffer, int32_t device, size_t offset, size_t bytes,
                                 uint64_t version, const void **memory) {
    if (!memory) return fail_null("memory");
    *memory = NULL;
    const convoy_status status = check_part(buffer, device, offset, bytes);
    if (status != CONVOY_OK) return status;
    const struct reading reading = {device, range_at(offset, bytes), version, "convoy_buffer_read"};
    return buffer_read(buffer, reading, memory);
}

convoy_status convoy_buffer_write(convoy_buffer *buffer, int32_t device, size_t offset, size_t bytes,
                                  void **memory) {
    if (!memory) return fail_null("memory");
    *memory = NULL;
    const convoy_status status = check_part(buffer, device, offset, bytes);
    return status == CONVOY_OK ? buffer_write(buffer, device, range_at(offset, bytes), memory) : status;
}

convoy_status convoy_buffer_commit(convoy_buffer *buffer, void *memory, uint64_t version) {
    if (!buffer) return fail_null("buffer");
    const convoy_status status = check_number("version", version);
    return status == CONVOY_OK ? buffer_commit(buffer, memory, version) : status;
}
