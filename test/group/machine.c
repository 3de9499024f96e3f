#include "test/group/machine.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/handles.h"
#include "find/verify/random.h"

/* As they stood at the last take_traffic. `put` and `get` add their own bytes to the driver's. */
static convoy_traffic last_traffic;
static struct stand_in_counters last_counters;

static struct gpu_stream stream_of(const struct machine *machine, int device) {
    return gpu_stream_open(machine->contexts[device]->context.gpu.session, machine->streams[device]);
}

void machine_open(struct machine *machine) {
    if (!getenv("CONVOY_STAND_IN_CUDA"))
        set_stand_in_devices("sm_90,sm_90,sm_90,sm_90", "gfx942,gfx942,gfx942,gfx942");
    for (int i = 0; i < machine->count; i++) {
        const char *device = is_on_host(machine, i) ? "cpu" : device_text(machine->indices[i]);
        machine->contexts[i] = new_context(CONTEXT_OPTIONS(.device = device, .threads = 1));
        struct gpu_stream stream = open_stream(machine->contexts[i]);
        machine->streams[i] = machine->has_own_streams && stream.session ? new_stream() : NULL;
        assert_ok(gpu_stream_close(&stream));
    }
    const convoy_group_options options = {sizeof options, machine->streams};
    assert_ok(convoy_group_create(machine->contexts, machine->count,
                                  machine->has_own_streams ? &options : NULL, &machine->group));
    forget_traffic(machine);
}

void machine_close(struct machine *machine) {
    convoy_group_destroy(machine->group);
    for (int i = 0; i < machine->count; i++) {
        if (machine->streams[i]) assert_int_equal(rig.extra.destroy_stream(machine->streams[i]), 0);
        convoy_context_destroy(machine->contexts[i]);
    }
}

struct machine machine_of(int count) {
    struct machine machine = {count, {0, 1, 2, 3}, .has_own_streams = true};
    machine_open(&machine);
    return machine;
}

/* ---- Masks ---- */

enum mask { COMPLETE, NO_PEERS, ISLANDS, ONE_WAY_RING, STAR, ARBITRARY, KEPT_OUT, REFUSED, MASKS };

int draw(uint64_t *state, int count) { return (int)(splitmix_next(state) % (uint64_t)count); }

static unsigned driver_row(enum mask mask, int reader, uint64_t *state) {
    switch (mask) {
    case NO_PEERS: return 0;
    case ISLANDS: return reader < 2 ? 0x3 : 0xC;
    case ONE_WAY_RING: return 1U << (reader + 1) % MOST_DEVICES;
    case STAR: return reader == 0 ? 0xF : 0x1;
    case ARBITRARY: return (unsigned)draw(state, 16);
    default: return 0xF;
    }
}

static void set_mask(enum mask mask, uint64_t *state) {
    char text[32] = "";
    for (int reader = 0; reader < MOST_DEVICES; reader++)
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "%u,",
                       driver_row(mask, reader, state));
    setenv("CONVOY_STAND_IN_PEERS", text, 1);
    (void)snprintf(text, sizeof text, "%d", mask == KEPT_OUT ? draw(state, 15) : 15);
    setenv("CONVOY_PEER_MASK", text, 1);
    setenv("CONVOY_STAND_IN_FAULT", mask == REFUSED ? "peer" : "", 1);
}

struct machine random_machine(uint64_t *state, bool may_have_cpu) {
    struct machine machine = {.count = 1 + draw(state, MOST_DEVICES)};
    machine.has_own_streams = draw(state, 2);
    for (int i = 0; i < MOST_DEVICES; i++) {
        const int other = draw(state, i + 1);
        machine.indices[i] = machine.indices[other];
        machine.indices[other] = i;
    }
    if (may_have_cpu && draw(state, 6) == 0) machine.indices[draw(state, machine.count)] = THE_CPU;
    rig.stand_in->reset();
    set_stand_in_devices("sm_90,sm_90,sm_80,sm_90", "gfx942,gfx942,gfx90a,gfx942");
    const int mask = draw(state, MASKS + 2);
    set_mask(mask < MASKS ? (enum mask)mask : COMPLETE, state);
    machine_open(&machine);
    return machine;
}

bool is_on_host(const struct machine *machine, int device) {
    return device == CONVOY_HOST || machine->indices[device] == THE_CPU;
}

static unsigned long number_in(const char *variable, int item) {
    const char *list = getenv(variable);
    for (; list && item > 0; item--) list = strchr(list, ',') + 1;
    return list ? strtoul(list, NULL, 0) : ~0UL;
}

bool reaches(const struct machine *machine, int reader, int owner) {
    if (reader == owner) return true;
    if (is_on_host(machine, reader) || is_on_host(machine, owner)) return false;
    const int from = machine->indices[reader], to = machine->indices[owner];
    const char *fault = getenv("CONVOY_STAND_IN_FAULT");
    const unsigned long admitted = number_in("CONVOY_PEER_MASK", 0);
    return !(fault && *fault) && (admitted >> from & admitted >> to & 1) &&
           (number_in("CONVOY_STAND_IN_PEERS", from) >> to & 1);
}

bool is_complete(const struct machine *machine) {
    bool complete = !is_on_host(machine, 0);
    for (int reader = 0; reader < machine->count; reader++)
        for (int owner = 0; owner < machine->count; owner++) complete &= reaches(machine, reader, owner);
    return complete;
}

/* ---- Buffers ---- */

convoy_buffer *new_buffer(const struct machine *machine, const char *name, size_t bytes) {
    convoy_buffer *buffer = NULL;
    assert_ok(convoy_buffer_create(machine->group, name, bytes, &buffer));
    return buffer;
}

void put(const struct machine *machine, convoy_buffer *buffer, int device, size_t offset, const void *data,
         size_t bytes, uint64_t version) {
    void *memory = NULL;
    assert_ok(convoy_buffer_write(buffer, device, offset, bytes, &memory));
    if (!is_on_host(machine, device)) {
        struct gpu_stream stream = stream_of(machine, device);
        gpu_upload(&stream, memory, data, bytes);
        assert_ok(gpu_stream_close(&stream));
        last_counters.uploaded += (int64_t)bytes;
    } else if (bytes > 0) {
        memcpy(memory, data, bytes);
    }
    assert_ok(convoy_buffer_commit(buffer, memory, version));
}

void get(const struct machine *machine, convoy_buffer *buffer, int device, size_t offset, void *data,
         size_t bytes, uint64_t version) {
    const void *memory = NULL;
    assert_ok(convoy_buffer_read(buffer, device, offset, bytes, version, &memory));
    if (!is_on_host(machine, device)) {
        struct gpu_stream stream = stream_of(machine, device);
        gpu_download(&stream, data, memory, bytes);
        assert_ok(gpu_stream_close(&stream));
        last_counters.downloaded += (int64_t)bytes;
    } else if (bytes > 0) {
        memcpy(data, memory, bytes);
    }
}

void finish(const struct machine *machine, int device) {
    struct gpu_stream stream = stream_of(machine, device);
    (void)gpu_wait(&stream);
    assert_ok(gpu_stream_close(&stream));
}

/* ---- Traffic ---- */

void forget_traffic(struct machine *machine) {
    last_traffic.size = sizeof last_traffic;
    assert_ok(convoy_group_traffic(machine->group, &last_traffic));
    last_counters = rig.stand_in->counters();
}

convoy_traffic take_traffic(struct machine *machine) {
    const convoy_traffic before = last_traffic;
    const struct stand_in_counters seen = last_counters;
    forget_traffic(machine);
    const convoy_traffic traffic = {sizeof traffic,
                                    last_traffic.uploaded_bytes - before.uploaded_bytes,
                                    last_traffic.downloaded_bytes - before.downloaded_bytes,
                                    last_traffic.copied_bytes - before.copied_bytes,
                                    last_traffic.detoured_bytes - before.detoured_bytes,
                                    last_traffic.nccl_sums - before.nccl_sums};
    assert_int_equal(traffic.uploaded_bytes, last_counters.uploaded - seen.uploaded);
    assert_int_equal(traffic.downloaded_bytes, last_counters.downloaded - seen.downloaded);
    assert_int_equal(traffic.copied_bytes, last_counters.copied - seen.copied);
    assert_int_equal(traffic.nccl_sums * (uint64_t)machine->count,
                     last_counters.collectives - seen.collectives);
    return traffic;
}
