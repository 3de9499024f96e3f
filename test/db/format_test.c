/* Format 1, which every version must open whole. format-1/all-kinds.sqlite holds the searches below, as
 * release 0.1 stored them, and all-kinds.json is its export. Between them the searches have every pass, type,
 * layout, activation and effort, and two values or more in each column. Neither they nor the files ever
 * change. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "db/find_db.h"
#include "test/cli/program.h"

#define DB_FILE FORMAT_FOLDER "/all-kinds.sqlite"
#define EXPORT_FILE FORMAT_FOLDER "/all-kinds.json"

#define PLANE \
    .spatial_rank = 2, .batch = 2, .in_channels = 4, .out_channels = 6, .in_size = {9, 7}, \
    .filter_size = {3, 2}
#define VOLUME \
    .spatial_rank = 3, .batch = 3, .in_channels = 6, .out_channels = 10, .groups = 2, \
    .in_size = {11, 12, 13}, .filter_size = {2, 3, 4}, .stride = {2, 3, 4}, .dilation = {4, 3, 2}, \
    .pad_begin = {1, 2, 3}, .pad_end = {3, 0, 1}
#define CHANNELS_LAST \
    .x_layout = CONVOY_CHANNELS_LAST, .w_layout = CONVOY_CHANNELS_LAST, .y_layout = CONVOY_CHANNELS_LAST
#define STRIDED .x_layout = CONVOY_STRIDED, .w_layout = CONVOY_STRIDED, .y_layout = CONVOY_STRIDED

static const struct device_key devices[] = {{"cpu", "Example CPU", "avx512", 16},
                                            {"cpu", "", "neon", 1},
                                            {"cuda", "Example \"GPU\" \xc2\xb5", "sm_90", 132},
                                            {"hip", "Example GPU", "gfx942", 304}};

static const struct limits limits[] = {
    {.workspace = 1 << 28, .allow_winograd = true, .skip_slow_narrow_solvers = true},
    {.workspace = 0, .dynamic_solvers_only = true},
    {.workspace = INT64_MAX, .packed_id = UINT64_MAX - (UINT64_C(1) << 60), .allow_tf32 = true}};

static const struct search {
    convoy_problem layer;
    bool constant_filter;
} searches[] = {
    {.layer = {PLANE, .dtype = CONVOY_F32}},
    {.layer = {PLANE, CHANNELS_LAST, .dtype = CONVOY_F16, .has_bias = 1, .activation = CONVOY_RELU}},
    {{PLANE, .dtype = CONVOY_BF16, .y_dtype = CONVOY_F32, .has_residual = 1, .activation = CONVOY_RELU6},
     true},
    {.layer = {VOLUME, .dtype = CONVOY_F64, .has_scale = 1, .has_bias = 1, .activation = CONVOY_GELU}},
    {.layer = {PLANE, .dtype = CONVOY_F32, .activation = CONVOY_LEAKY_RELU, .leaky_slope = 0.25}},
    {{PLANE, .dtype = CONVOY_F32, .w_dtype = CONVOY_BF16, .activation = CONVOY_GELU_TANH}, true},
    {.layer = {PLANE, .dtype = CONVOY_I8, .x_dtype = CONVOY_U8, .has_w_zero = 1, .has_bias = 1}},
    {.layer = {PLANE, .dtype = CONVOY_I8, .y_dtype = CONVOY_U8, .has_scale = 1,
               .activation = CONVOY_HARD_SWISH}},
    {.layer = {VOLUME, CHANNELS_LAST, .dtype = CONVOY_F32, .pass = CONVOY_BACKWARD_DATA, .has_residual = 1}},
    {.layer = {VOLUME, .dtype = CONVOY_BF16, .pass = CONVOY_BACKWARD_FILTER, .has_bias = 1}},
    {.layer = {VOLUME, .dtype = CONVOY_F32, .transposed = 1, .output_padding = {1, 0, 5}, .has_bias = 1,
               .activation = CONVOY_SILU}},
    {.layer = {PLANE, .dtype = CONVOY_F32, .transposed = 1, .pass = CONVOY_BACKWARD_DATA}},
    {.layer = {PLANE, .dtype = CONVOY_F16, .transposed = 1, .pass = CONVOY_BACKWARD_FILTER, .has_bias = 1}},
    {.layer = {.spatial_rank = 1,
               .dtype = CONVOY_F32,
               .batch = 1,
               .in_channels = 8,
               .out_channels = 8,
               .groups = 8,
               .in_size = {INT64_C(1) << 33},
               .filter_size = {5}}},
    {.layer = {PLANE, STRIDED, .dtype = CONVOY_F32, .x_strides = {1000, 1, 80, 8},
               .w_strides = {100, 20, 4, 1}, .y_strides = {2000, 200, 20, 2}}},
    {.layer = {PLANE, STRIDED, .dtype = CONVOY_F32, .x_strides = {0, 200, -20, -2},
               .w_strides = {100, 1, 20, 8}, .y_strides = {1000, 100, 10, 1}}}};

/* Each problem was searched twice, at different efforts and under different limits. */
enum { SEARCHES = COUNT_OF(searches), RECORDS = 2 * SEARCHES };

static struct problem problem_of(size_t search) {
    convoy_problem layer = searches[search].layer;
    layer.size = sizeof layer;
    struct problem problem = canonical(&layer);
    problem.constant_filter = searches[search].constant_filter;
    return problem;
}

static struct record_key key_of(size_t search, const struct problem *problem) {
    return (struct record_key){problem, devices[search % COUNT_OF(devices)]};
}

static struct record record_of(size_t number) {
    static struct row rows[] = {{{"example.direct", "default", "1"}, 1.0 / 3, 0},
                                {{"phases(example.gemm)", "default/6x16", "2/31"}, 2.5e-7, 1 << 20}};
    const struct limits *own = &limits[number % COUNT_OF(limits)];
    const bool has_workspace = own->workspace > 0;
    return (struct record){.effort = (enum effort)(EFFORT_REDUCED + number % 3),
                           .limits = *own,
                           .offered = has_workspace ? " example.direct@1 phases(example.gemm)@2/31 "
                                                    : " example.direct@1 ",
                           .rows = rows,
                           .row_count = has_workspace ? 2 : 1};
}

static struct warnings warnings;

static struct find_db open_db(const char *user, const char *system) {
    struct find_db db;
    warnings = (struct warnings){0};
    assert_ok(
        find_db_open(user, system, &(struct log){CONVOY_LOG_WARNING, collect_warnings, &warnings}, &db));
    return db;
}

static void close_db(struct find_db *db) {
    find_db_close(db);
    assert_string_equal(warnings.last, "");
}

static void copy_in(const char *path, const char *name) {
    static char bytes[1 << 17];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    write_bytes(name, bytes, fread(bytes, 1, sizeof bytes, file));
    assert_true(feof(file) && fclose(file) == 0);
}

static int enter(void **state) {
    const int result = sandbox_enter(state);
    copy_in(DB_FILE, "old.sqlite");
    copy_in(EXPORT_FILE, "old.json");
    return result;
}

#define WITH_FILES(test) cmocka_unit_test_setup_teardown(test, enter, sandbox_leave)

/* ---- Looking up ---- */

static bool has_row(const struct record *record, const struct row *wanted) {
    for (const struct row *row = record->rows; row < record->rows + record->row_count; row++)
        if (strcmp(row->text.solver, wanted->text.solver) == 0)
            return strcmp(row->text.configuration, wanted->text.configuration) == 0 &&
                   strcmp(row->text.revision, wanted->text.revision) == 0 &&
                   row->seconds == wanted->seconds && row->workspace == wanted->workspace;
    return false;
}

static void assert_holds(const struct records *records, struct record wanted) {
    const struct record *found = &records->items[!record_is_same_search(&records->items[0], &wanted)];
    assert_true(record_is_same_search(found, &wanted));
    assert_int_equal(found->row_count, wanted.row_count);
    for (size_t i = 0; i < wanted.row_count; i++) assert_true(has_row(found, &wanted.rows[i]));
}

/* Each key is made afresh from the caller's problem, so a change to the canonical form shows here. */
static void assert_all_is_found(const char *user, const char *system) {
    struct find_db db = open_db(user, system);
    for (size_t search = 0; search < SEARCHES; search++) {
        const struct problem problem = problem_of(search);
        struct record_key key = key_of(search, &problem);
        struct records records = find_db_read(&db, &key);
        assert_int_equal(records.count, 2);
        assert_holds(&records, record_of(2 * search));
        assert_holds(&records, record_of(2 * search + 1));
        records_free(&records);

        key.device.units++;
        records = find_db_read_neighbours(&db, &key, 4);
        assert_int_equal(records.count, 2);
        records_free(&records);
    }
    close_db(&db);
}

static void every_record_is_found_in_a_system_db_and_in_a_user_db(void **state) {
    (void)state;
    assert_all_is_found(NULL, sandbox_path("old.sqlite"));
    assert_all_is_found(sandbox_path("old.sqlite"), NULL);
}

/* The old record gets this machine's device and solvers, and keeps its problem, effort and limits. */
static void a_plan_is_made_from_an_old_record(void **state) {
    (void)state;
    const char *const find = "find --json conv -n 2 -c 8 -H 9 -W 7 -k 16 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 1";
    convoy(0, find);
    copy_in(FORMAT_FOLDER "/find-db.sqlite", "site.sqlite");
    char *sql = memory_format("ATTACH '%s' AS new; DELETE FROM candidates WHERE record = 1;"
                              "UPDATE records SET (architecture, model, units, offered) ="
                              " (SELECT architecture, model, units, offered FROM new.records) WHERE id = 1;"
                              "INSERT INTO candidates SELECT 1, solver, configuration, revision, seconds, "
                              "workspace FROM new.candidates",
                              sandbox_path("find-db.sqlite"));
    run_sql(sandbox_path("site.sqlite"), sql);
    memory_free(sql);
    assert_int_equal(unlink(sandbox_path("find-db.sqlite")), 0);
    setenv("CONVOY_SYSTEM_DB", "site.sqlite", 1);
    const struct result *result = convoy(0, find);
    assert_json(result, "problems/0/origin", "\"system-db\"");
    assert_json(result, "stats/timed", "0");
}

/* ---- Upkeep ---- */

static void assert_exports_as_before(const char *arguments) {
    const struct result *result = convoy(0, arguments);
    assert_string_equal(result->out, file_text("old.json"));
}

static void every_record_is_listed_and_exported(void **state) {
    (void)state;
    const struct result *check = convoy(0, "db check --json old.sqlite");
    assert_int_equal(json_at(check->json, "records")->valueint, RECORDS);
    assert_json(check, "invalid", "0");
    int winners = 0;
    for (const char *text = convoy(0, "db list old.sqlite")->out; (text = strstr(text, "example.")); text++)
        winners++;
    assert_int_equal(winners, RECORDS);
    assert_exports_as_before("db export --db old.sqlite");
}

static void every_record_is_imported_and_merged(void **state) {
    (void)state;
    convoy(0, "db import --db imported.sqlite old.json");
    assert_all_is_found(sandbox_path("imported.sqlite"), NULL);
    assert_exports_as_before("db export --db imported.sqlite");
    convoy(0, "db merge --db merged.sqlite old.sqlite");
    assert_all_is_found(sandbox_path("merged.sqlite"), NULL);
    assert_exports_as_before("db export --db merged.sqlite");
}

/* Whatever says that it is of format 1 must be what release 0.1 can read. */
static void this_version_stores_the_same(void **state) {
    (void)state;
    struct find_db db = open_db(sandbox_path("new.sqlite"), NULL);
    for (size_t number = 0; number < RECORDS; number++) {
        const struct problem problem = problem_of(number / 2);
        const struct record_key key = key_of(number / 2, &problem);
        const struct record record = record_of(number);
        find_db_write(&db, &key, &record);
    }
    close_db(&db);
    run_sql(sandbox_path("new.sqlite"), "UPDATE records SET found_at = 1798200000 + id");
    assert_exports_as_before("db export --db new.sqlite");

    char *sql =
        memory_format("ATTACH '%s' AS old; SELECT count(*) FROM"
                      " (SELECT sql FROM old.sqlite_master EXCEPT SELECT sql FROM main.sqlite_master)",
                      sandbox_path("old.sqlite"));
    assert_int_equal(run_sql(sandbox_path("new.sqlite"), sql), 0);
    memory_free(sql);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FILES(this_version_stores_the_same),
        WITH_FILES(every_record_is_found_in_a_system_db_and_in_a_user_db),
        WITH_FILES(a_plan_is_made_from_an_old_record),
        WITH_FILES(every_record_is_listed_and_exported),
        WITH_FILES(every_record_is_imported_and_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
