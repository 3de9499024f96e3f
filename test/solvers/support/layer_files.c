#include "test/solvers/support/layer_files.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "problem/driver/read.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

static void read_file(const char *path, void (*visit)(void *data, convoy_problem layer), void *data) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    const struct driver_overrides overrides = {.passes = ALL_PASSES};
    int layers = 0;
    for (char line[1024]; fgets(line, sizeof line, file);) {
        driver_line_prepare(line);
        const char *cursor = line;
        struct driver_command command;
        const enum driver_result result = driver_read(&overrides, &cursor, &command);
        if (result == DRIVER_END) continue;
        assert_int_equal(result, DRIVER_CONVOLUTION);
        for (int i = 0; i < command.count; i++, layers++) {
            visit(data, in_layout(command.problems[i].layer, CONVOY_CHANNELS_FIRST));
            visit(data, in_layout(command.problems[i].layer, CONVOY_CHANNELS_LAST));
        }
    }
    assert_int_equal(fclose(file), 0);
    assert_true(layers > 0);
}

void each_layer_in(const char *pattern, void (*visit)(void *data, convoy_problem layer), void *data) {
    char paths[4096];
    const char *moved = getenv("SOURCE_FOLDER"); /* for a test that was built on another machine */
    (void)snprintf(paths, sizeof paths, "%s/%s", moved ? moved : SOURCE_FOLDER, pattern);
    glob_t found;
    assert_int_equal(glob(paths, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) read_file(found.gl_pathv[i], visit, data);
    globfree(&found);
}
