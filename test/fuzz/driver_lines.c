/* The input is a log. Each problem in it must be valid, and survive being written and read, byte for byte. */
#include "base/arithmetic.h"
#include "frontend/workload.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/round_trip.h"

void fuzz_one(struct input *input) {
    /* The size chooses, so that any log is an input as it stands. */
    static const struct driver_overrides overrides[8] = {
        {.has_layout = true, .layout = CONVOY_CHANNELS_LAST, .dtype = CONVOY_BF16},
        {.has_batch = true, .batch = 0, .constant_filter = true, .passes = ALL_PASSES},
        {.has_batch = true, .batch = INT32_MAX, .dtype = CONVOY_U8, .passes = 1 << CONVOY_FORWARD}};
    struct workload workload = {.overrides = overrides[input->size % COUNT_OF(overrides)]};
    assert_ok(workload_read_file(&workload, take_file(input)));
    for (size_t i = 0; i < workload.count; i++) {
        const struct workload_entry *entry = &workload.entries[i];
        assert_true(entry->count > 0);
        const convoy_problem again = round_trip(&entry->layer, entry->constant_filter);
        assert_memory_equal(&again, &entry->layer, sizeof again);
    }
    workload_destroy(&workload);
}
