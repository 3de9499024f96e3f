/* Random writes and reads on random machines, against an account of who holds each byte. */
#include "test/group/machine.h"

enum { MACHINES = 300, VERSIONS = 5, READS = 6, BYTES = 24 };

struct ledger {
    struct machine machine;
    uint64_t state;
    convoy_buffer *buffer;
    bool on_host[BYTES], on_gpu[MOST_DEVICES][BYTES]; /* of the newest version */
    unsigned char contents[VERSIONS][BYTES];

    /* Checked only at the end, so that nothing waits for a stream but the library. */
    struct reading {
        int offset, bytes;
        unsigned char seen[BYTES];
    } readings[VERSIONS][READS];
};

static int draw_place(struct ledger *ledger) { return draw(&ledger->state, ledger->machine.count + 1) - 1; }

static bool *holdings(struct ledger *ledger, int device) {
    return is_on_host(&ledger->machine, device) ? ledger->on_host : ledger->on_gpu[device];
}

/* Parts are whole quarters, so that versions often fall on the same copies. */
static int draw_length(struct ledger *ledger, int offset) {
    const int quarter = BYTES / 4;
    return quarter * (1 + draw(&ledger->state, (BYTES - offset) / quarter));
}

static void write_version(struct ledger *ledger, int version) {
    memset(ledger->on_host, 0, sizeof ledger->on_host);
    memset(ledger->on_gpu, 0, sizeof ledger->on_gpu);
    for (int at = 0; at < BYTES; at++) ledger->contents[version][at] = (unsigned char)(BYTES * version + at);
    for (int offset = 0, bytes; offset < BYTES; offset += bytes) {
        const int device = draw_place(ledger);
        bytes = draw_length(ledger, offset);
        put(&ledger->machine, ledger->buffer, device, (size_t)offset, ledger->contents[version] + offset,
            (size_t)bytes, (uint64_t)version + 1);
        memset(holdings(ledger, device) + offset, true, (size_t)bytes);
    }
}

/* Adds what one byte should cost, and notes who has it afterwards. */
static void account(struct ledger *ledger, int device, int at, convoy_traffic *expected) {
    bool is_reached = false;
    for (int owner = 0; owner < ledger->machine.count; owner++)
        is_reached |= ledger->on_gpu[owner][at] && reaches(&ledger->machine, device, owner);
    if (!is_reached) {
        const bool is_gpu = !is_on_host(&ledger->machine, device);
        expected->downloaded_bytes += !ledger->on_host[at];
        expected->detoured_bytes += is_gpu && !ledger->on_host[at];
        expected->uploaded_bytes += is_gpu;
        ledger->on_host[at] = true;
    }
    holdings(ledger, device)[at] = true;
}

static convoy_traffic read_somewhere(struct ledger *ledger, struct reading *reading) {
    const int device = draw_place(ledger);
    const bool is_ragged = draw(&ledger->state, 4) == 0;
    reading->offset = is_ragged ? draw(&ledger->state, BYTES) : BYTES / 4 * draw(&ledger->state, 4);
    reading->bytes =
        is_ragged ? draw(&ledger->state, BYTES - reading->offset + 1) : draw_length(ledger, reading->offset);
    convoy_traffic expected = {0};
    for (int i = 0; i < reading->bytes; i++) account(ledger, device, reading->offset + i, &expected);

    const size_t offset = (size_t)reading->offset, bytes = (size_t)reading->bytes;
    get(&ledger->machine, ledger->buffer, device, offset, reading->seen, bytes, CONVOY_LATEST);
    const convoy_traffic traffic = take_traffic(&ledger->machine);
    assert_int_equal(traffic.uploaded_bytes, expected.uploaded_bytes);
    assert_int_equal(traffic.downloaded_bytes, expected.downloaded_bytes);
    assert_int_equal(traffic.detoured_bytes, expected.detoured_bytes);

    const void *again = NULL;
    assert_ok(convoy_buffer_read(ledger->buffer, device, offset, bytes, CONVOY_LATEST, &again));
    assert_int_equal(moved_bytes(take_traffic(&ledger->machine)), 0);
    return traffic;
}

static void each_byte_takes_the_best_route_and_arrives_intact(void **state) {
    (void)state;
    uint64_t detoured = 0, copied = 0;
    for (uint64_t seed = 1; seed <= MACHINES; seed++) {
        struct ledger ledger = {.state = seed};
        ledger.machine = random_machine(&ledger.state, true);
        ledger.buffer = new_buffer(&ledger.machine, "data", BYTES);
        for (int version = 0; version < VERSIONS; version++) {
            write_version(&ledger, version);
            for (int i = 0; i < READS; i++) {
                const convoy_traffic traffic = read_somewhere(&ledger, &ledger.readings[version][i]);
                detoured += traffic.detoured_bytes;
                copied += traffic.copied_bytes;
            }
        }
        for (int device = 0; device < ledger.machine.count; device++) finish(&ledger.machine, device);
        for (int version = 0; version < VERSIONS; version++)
            for (const struct reading *each = ledger.readings[version];
                 each < ledger.readings[version] + READS; each++)
                if (memcmp(each->seen, ledger.contents[version] + each->offset, (size_t)each->bytes) != 0)
                    fail_msg("seed %d read wrong bytes of version %d", (int)seed, version + 1);
        convoy_buffer_destroy(ledger.buffer);
        machine_close(&ledger.machine);
    }
    assert_true(detoured > 0 && copied > 0);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {ON_GPU(each_byte_takes_the_best_route_and_arrives_intact)};
    return rig_open(count, arguments) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
