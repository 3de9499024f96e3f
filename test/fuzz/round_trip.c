#include "test/fuzz/round_trip.h"

#include "problem/driver/write.h"
#include "test/support/fixtures.h"

convoy_problem round_trip(const convoy_problem *layer, bool constant_filter) {
    struct driver_line line = driver_write(layer, constant_filter, 1);
    const struct driver_overrides none = {0};
    const char *cursor = line.text;
    struct driver_command command = {0};
    if (driver_read(&none, &cursor, &command) != DRIVER_CONVOLUTION)
        fail_msg("could not read %s: %s", line.text, error_text());
    assert_int_equal(command.count, 1);
    const struct driver_problem read = command.problems[0];
    assert_int_equal(driver_read(&none, &cursor, &command), DRIVER_END);

    const struct problem before = canonical(layer), after = canonical(&read.layer);
    if (!problem_equals(&before, &after) || read.constant_filter != constant_filter)
        fail_msg("%s is another problem than it was written from", line.text);
    return read.layer;
}
