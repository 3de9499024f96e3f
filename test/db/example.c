#include "test/db/example.h"

#include <glob.h>

struct find_db db;
struct warnings warnings;
struct problem problem;
const struct record_key key = {&problem, {"cpu", "Model", "avx2", 2}};

static struct row rows[] = {{{"a", "default", "1"}, 0.25, 0}, {{"b(a)", "x/y", "2/1"}, 3, 4096}};
const struct record record = {
    .effort = EFFORT_NORMAL,
    .limits = {.workspace = 8192, .packed_id = UINT64_MAX, .dynamic_solvers_only = true, .allow_tf32 = true},
    .offered = " a@1 b(a)@2/1 ",
    .rows = rows,
    .row_count = 2};

void reopen(const char *user, const char *system) {
    find_db_close(&db);
    warnings = (struct warnings){0};
    assert_ok(
        find_db_open(user, system, &(struct log){CONVOY_LOG_WARNING, collect_warnings, &warnings}, &db));
}

void set_batch(int64_t batch) {
    convoy_problem layer = small_layer();
    layer.batch = batch;
    problem = canonical(&layer);
}

int example_enter(void **state) {
    const int result = sandbox_enter(state);
    set_batch(small_layer().batch);
    reopen(USER_DB, NULL);
    return result;
}

size_t count_records(const struct record_key *of) {
    struct records records = find_db_read(&db, of);
    const size_t count = records.count;
    records_free(&records);
    return count;
}

size_t store_and_count(void) {
    find_db_write(&db, &key, &record);
    return count_records(&key);
}

size_t count_files(const char *pattern) {
    glob_t found = {0};
    const size_t count = glob(sandbox_path(pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

void assert_one_warning(const char *path, const char *words) {
    assert_int_equal(warnings.count, 1);
    assert_mentions(warnings.last, path);
    assert_mentions(warnings.last, words);
}

void assert_file_is_whole(void) {
    assert_int_equal(run_sql(USER_DB, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    assert_int_equal(run_sql(USER_DB, "SELECT count(*) FROM candidates"),
                     2 * run_sql(USER_DB, "SELECT count(*) FROM records"));
    assert_int_equal(count_files("*damaged*"), 0);
}
