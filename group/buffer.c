#include "group/buffer.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/memory.h"

/* It keeps its place, its range and its memory for as long as the buffer lives. */
struct replica {
    struct replica *next;
    int place;
    struct range range;
    char *memory;
    uint64_t version;      /* 0 while it is empty */
    uint64_t last_version; /* that it has had */
    bool is_open;          /* a writer has it */
    uint64_t copiers;      /* the other members whose streams may still be copying from it */
};

static bool holds(const struct replica *replica, uint64_t version) {
    return replica->version != 0 && replica->version == version;
}

static char *memory_at(const struct replica *replica, int64_t at) {
    return replica->memory + (at - replica->range.begin);
}

/* ---- Replicas ---- */

/* Holds back whatever overwrites or frees a replica until its copiers have taken their copies. */
static convoy_status await_copiers(const convoy_group *group, struct replica *replica) {
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < group->count; i++) {
        if (!(replica->copiers >> i & 1)) continue;
        const struct member *copier = &group->members[i];
        struct gpu_stream stream = group_stream(group, replica->place == CONVOY_HOST ? i : replica->place);
        if (replica->place == CONVOY_HOST)
            (void)gpu_wait(&stream);
        else
            gpu_follow(&stream, copier->context->gpu.session, copier->stream);
        if (gpu_stream_close(&stream) != CONVOY_OK) status = stream.status;
    }
    if (status == CONVOY_OK) replica->copiers = 0;
    return status;
}

static convoy_status add_replica(convoy_buffer *buffer, int place, struct range range,
                                 struct replica **added) {
    struct replica *replica = memory_allocate(1, sizeof *replica);
    if (!replica) return CONVOY_OUT_OF_MEMORY;
    *replica = (struct replica){.next = buffer->replicas, .place = place, .range = range};
    const convoy_status status =
        group_allocate(buffer->group, place, (size_t)range_count(range), &replica->memory);
    if (status == CONVOY_OK)
        *added = buffer->replicas = replica;
    else
        memory_free(replica);
    return status;
}

static bool fits(const struct replica *replica, int place, struct range range) {
    return replica->place == place && replica->range.begin == range.begin && replica->range.end == range.end;
}

/* Empties `*room` for new contents, or adds a replica if it is null. */
static convoy_status clear_or_add(convoy_buffer *buffer, int place, struct range range,
                                  struct replica **room) {
    if (!*room) return add_replica(buffer, place, range, room);
    const convoy_status status = await_copiers(buffer->group, *room);
    if (status == CONVOY_OK) (*room)->version = 0;
    return status;
}

/* Gives an empty replica to copy a version into. That never costs a newer one, nor what a writer has. */
static convoy_status make_room(convoy_buffer *buffer, int place, struct range range, uint64_t version,
                               struct replica **room) {
    *room = NULL;
    for (struct replica *each = buffer->replicas; each; each = each->next)
        if (fits(each, place, range) && !each->is_open &&
            each->version < (*room ? (*room)->version : version))
            *room = each;
    return clear_or_add(buffer, place, range, room);
}

void buffer_open(convoy_buffer *buffer, convoy_group *group, const char *name, int64_t bytes) {
    *buffer = (convoy_buffer){group, .bytes = bytes, .serial = ++group->buffers_made};
    (void)snprintf(buffer->name, sizeof buffer->name, "%s", name);
}

void buffer_close(convoy_buffer *buffer) {
    for (struct replica *replica = buffer->replicas, *next; replica; replica = next) {
        next = replica->next;
        (void)await_copiers(buffer->group, replica);
        group_release(buffer->group, replica->place, replica->memory);
        memory_free(replica);
    }
}

/* ---- Choosing a source ---- */

/* From the best to the worst. */
enum route { ROUTE_OWN, ROUTE_PEER, ROUTE_HOST, ROUTE_DETOUR, ROUTE_NONE };

/* A reading that is under way, with the reader's stream open. */
struct reader {
    convoy_buffer *buffer;
    struct reading wants; /* with a definite version, which is 0 if the buffer has none */
    int place;
    struct gpu_stream stream;
};

static enum route route_from(const struct reader *reader, const struct replica *source) {
    if (!holds(source, reader->wants.version)) return ROUTE_NONE;
    if (source->place == reader->place) return ROUTE_OWN;
    if (source->place == CONVOY_HOST) return ROUTE_HOST;
    if (reader->place == CONVOY_HOST) return ROUTE_PEER;
    const struct member *members = reader->buffer->group->members;
    const bool is_reached =
        members[source->place].context->device.backend == members[reader->place].context->device.backend &&
        gpu_reaches(&reader->stream, source->memory);
    return is_reached ? ROUTE_PEER : ROUTE_DETOUR;
}

/* Bytes that all have the same best source. */
struct piece {
    struct range range;
    struct replica *source; /* null if nothing holds them */
    enum route route;
};

static struct piece piece_at(const struct reader *reader, int64_t at) {
    struct piece piece = {{at, reader->wants.range.end}, NULL, ROUTE_NONE};
    for (struct replica *each = reader->buffer->replicas; each; each = each->next) {
        const enum route route = range_contains(each->range, at) ? route_from(reader, each) : ROUTE_NONE;
        if (route < piece.route) piece = (struct piece){piece.range, each, route};
    }
    if (piece.source) piece.range.end = min64(piece.range.end, piece.source->range.end);
    for (const struct replica *each = reader->buffer->replicas; each; each = each->next)
        if (each->range.begin > at && each->range.begin < piece.range.end &&
            route_from(reader, each) < piece.route)
            piece.range.end = each->range.begin;
    return piece;
}

/* ---- When nothing holds it ---- */

static void describe_host_copy(const convoy_buffer *buffer, int64_t at, char *text, size_t capacity) {
    const struct replica *newest = NULL;
    bool is_open = false;
    for (const struct replica *each = buffer->replicas; each; each = each->next) {
        if (each->place != CONVOY_HOST || !range_contains(each->range, at)) continue;
        is_open |= each->is_open;
        if (!newest || each->version > newest->version) newest = each;
    }
    if (is_open)
        (void)snprintf(text, capacity, "is being written, and has not been committed");
    else if (newest && newest->version)
        (void)snprintf(text, capacity, "has version %" PRIu64, newest->version);
    else
        (void)snprintf(text, capacity, "is empty");
}

static convoy_status fail_to_find(const struct reader *reader, struct range missing) {
    const convoy_buffer *buffer = reader->buffer;
    const struct reading *wants = &reader->wants;
    const char *device = group_device_name(buffer->group, wants->device);
    char host[64];
    describe_host_copy(buffer, missing.begin, host, sizeof host);
    if (wants->version == 0)
        return FAIL(CONVOY_INVALID, "%s needs \"%s\" for %s, but it has no version yet; the host's copy %s",
                    device, buffer->name, wants->operation, host);
    return FAIL(CONVOY_INVALID,
                "%s needs version %" PRIu64 " of \"%s\" for %s, but nothing holds its bytes %" PRId64
                " to %" PRId64 "; the host's copy %s",
                device, wants->version, buffer->name, wants->operation, missing.begin, missing.end - 1, host);
}

/* So that a read which must fail replaces no copy. */
static convoy_status check_all_is_held(const struct reader *reader) {
    for (int64_t at = reader->wants.range.begin; at < reader->wants.range.end;) {
        const struct piece piece = piece_at(reader, at);
        if (!piece.source) return fail_to_find(reader, piece.range);
        at = piece.range.end;
    }
    return CONVOY_OK;
}

/* ---- Moving ---- */

static convoy_status download(convoy_group *group, const struct piece *piece, char *to) {
    const size_t bytes = (size_t)range_count(piece->range);
    struct gpu_stream stream = group_stream(group, piece->source->place);
    gpu_download(&stream, to, memory_at(piece->source, piece->range.begin), bytes);
    (void)gpu_wait(&stream);
    group->traffic.downloaded_bytes += bytes;
    return gpu_stream_close(&stream);
}

static convoy_status move_to_host(convoy_group *group, const struct piece *piece, char *to) {
    if (piece->route != ROUTE_OWN) return download(group, piece, to);
    memcpy(to, memory_at(piece->source, piece->range.begin), (size_t)range_count(piece->range));
    return CONVOY_OK;
}

/* The host keeps the piece, so other devices that cannot reach it need no second download. */
static convoy_status detour(const struct reader *reader, struct piece *piece) {
    convoy_group *group = reader->buffer->group;
    struct replica *stop = NULL;
    convoy_status status = make_room(reader->buffer, CONVOY_HOST, piece->range, reader->wants.version, &stop);
    if (status == CONVOY_OK) status = download(group, piece, stop->memory);
    if (status != CONVOY_OK) return status;
    stop->version = stop->last_version = reader->wants.version;
    group->traffic.detoured_bytes += (uint64_t)range_count(piece->range);
    *piece = (struct piece){piece->range, stop, ROUTE_HOST};
    return CONVOY_OK;
}

static convoy_status move_to_gpu(struct reader *reader, struct piece *piece, char *to) {
    const convoy_status status = piece->route == ROUTE_DETOUR ? detour(reader, piece) : CONVOY_OK;
    if (status != CONVOY_OK) return status;
    convoy_group *group = reader->buffer->group;
    const size_t bytes = (size_t)range_count(piece->range);
    const char *from = memory_at(piece->source, piece->range.begin);
    if (piece->route != ROUTE_OWN) piece->source->copiers |= UINT64_C(1) << reader->place;
    if (piece->route == ROUTE_PEER) {
        const struct member *owner = &group->members[piece->source->place];
        gpu_follow(&reader->stream, owner->context->gpu.session, owner->stream);
    }
    if (piece->route == ROUTE_HOST) {
        gpu_upload(&reader->stream, to, from, bytes);
        group->traffic.uploaded_bytes += bytes;
    } else {
        gpu_copy(&reader->stream, to, from, bytes);
        group->traffic.copied_bytes += bytes;
    }
    return reader->stream.status;
}

static convoy_status gather(struct reader *reader, char *memory) {
    const struct range range = reader->wants.range;
    convoy_status status = CONVOY_OK;
    for (int64_t at = range.begin; at < range.end && status == CONVOY_OK;) {
        struct piece piece = piece_at(reader, at);
        if (!piece.source) return fail_to_find(reader, piece.range);
        char *to = memory + (at - range.begin);
        status = reader->place == CONVOY_HOST ? move_to_host(reader->buffer->group, &piece, to)
                                              : move_to_gpu(reader, &piece, to);
        at = piece.range.end;
    }
    return status;
}

/* ---- Reading ---- */

/* Copies what is wanted to `memory` or, if there is a `room`, into a replica that it gives there. */
static convoy_status pull(convoy_buffer *buffer, struct reading reading, char *memory,
                          struct replica **room) {
    struct reader reader = {buffer, reading, group_place(buffer->group, reading.device),
                            group_stream(buffer->group, reading.device)};
    convoy_status status = reader.stream.status;
    if (status == CONVOY_OK) status = check_all_is_held(&reader);
    if (status == CONVOY_OK && room)
        status = make_room(buffer, reader.place, reading.range, reading.version, room);
    if (status == CONVOY_OK) status = gather(&reader, room ? (*room)->memory : memory);
    reader.stream.status = status;
    const convoy_status closed = gpu_stream_close(&reader.stream);
    return status != CONVOY_OK ? status : closed;
}

static struct replica *own_replica(const convoy_buffer *buffer, struct reading reading) {
    const int place = group_place(buffer->group, reading.device);
    struct replica *each = buffer->replicas;
    while (each && !(each->place == place && holds(each, reading.version) &&
                     each->range.begin <= reading.range.begin && each->range.end >= reading.range.end))
        each = each->next;
    return each;
}

convoy_status buffer_read(convoy_buffer *buffer, struct reading reading, const void **memory) {
    *memory = NULL;
    if (range_count(reading.range) == 0) return CONVOY_OK;
    if (reading.version == CONVOY_LATEST) reading.version = buffer->newest;
    struct replica *own = own_replica(buffer, reading);
    if (!own) {
        const convoy_status status = pull(buffer, reading, NULL, &own);
        if (status != CONVOY_OK) return status;
        own->version = own->last_version = reading.version;
    }
    *memory = memory_at(own, reading.range.begin);
    return CONVOY_OK;
}

convoy_status buffer_read_into(convoy_buffer *buffer, struct reading reading, char *memory) {
    return pull(buffer, reading, memory, NULL);
}

/* ---- Writing ---- */

convoy_status buffer_write(convoy_buffer *buffer, int device, struct range range, void **memory) {
    *memory = NULL;
    if (range_count(range) == 0) return CONVOY_OK;
    const int place = group_place(buffer->group, device);
    struct replica *room = NULL; /* the one that a read would give, so that an update can be in place */
    for (struct replica *each = buffer->replicas; each; each = each->next)
        if (fits(each, place, range) && (!room || each->version > room->version)) room = each;
    const convoy_status status = clear_or_add(buffer, place, range, &room);
    if (status != CONVOY_OK) return status;
    room->is_open = true;
    *memory = room->memory;
    return CONVOY_OK;
}

convoy_status buffer_commit(convoy_buffer *buffer, const void *memory, uint64_t version) {
    if (!memory) return CONVOY_OK;
    struct replica *replica = buffer->replicas;
    while (replica && !(replica->is_open && replica->memory == memory)) replica = replica->next;
    if (!replica)
        return FAIL(CONVOY_INVALID, "memory is not from a write to \"%s\", or has been committed already",
                    buffer->name);
    if (version == CONVOY_LATEST) version = buffer->newest + 1;
    if (version < buffer->newest)
        return FAIL(CONVOY_INVALID, "version is %" PRIu64 ", but \"%s\" has reached %" PRIu64, version,
                    buffer->name, buffer->newest);
    if (version == replica->last_version)
        return FAIL(CONVOY_INVALID,
                    "this copy of \"%s\" has had version %" PRIu64 " before: new contents need a new one",
                    buffer->name, version);
    replica->is_open = false;
    replica->version = replica->last_version = buffer->newest = version;
    return CONVOY_OK;
}
