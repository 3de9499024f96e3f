/* The input is an export. Whatever `convoy db import` takes of it must be valid, and must come through a
 * second export and import unchanged. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "cli/db/actions.h"
#include "test/fuzz/fuzz.h"

/* Returns the number of errors that the action told of. */
static int64_t act(convoy_status (*action)(struct db_task *), const char *db, const char *file) {
    static const struct options options;
    char *files[] = {(char *)file};
    struct db_task task = {&options, sandbox_path(db), .files = files, .file_count = 1};
    assert_ok(action(&task));
    return task.errors;
}

static uint64_t export_and_hash(const char *db) {
    assert_int_equal(act(db_export, db, sandbox_path("export.json")), 0);
    FILE *file = fopen(sandbox_path("export.json"), "re");
    assert_non_null(file);
    uint64_t hash = HASH_START;
    char block[4096];
    for (size_t count = 0; (count = fread(block, 1, sizeof block, file)) > 0;)
        hash = hash_bytes(hash, block, count);
    assert_int_equal(fclose(file), 0);
    return hash;
}

/* An import that fails takes back even the tables. */
static bool is_empty(const char *db) {
    struct stat file;
    return stat(sandbox_path(db), &file) != 0 || file.st_size == 0;
}

void fuzz_one(struct input *input) {
    const int64_t errors = act(db_import, "first", take_file(input));
    if (is_empty("first")) {
        assert_true(errors > 0);
        return;
    }
    const uint64_t first = export_and_hash("first");
    assert_int_equal(act(db_import, "second", sandbox_path("export.json")), 0);
    assert_int_equal(export_and_hash("second"), first);
    assert_int_equal(unlink(sandbox_path("first")), 0);
    assert_int_equal(unlink(sandbox_path("second")), 0);
}
