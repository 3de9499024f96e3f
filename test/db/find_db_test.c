/* The find-db: records in and out, their neighbours, and what finding them costs. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/arithmetic.h"
#include "db/upkeep.h"
#include "problem/view.h"
#include "test/db/example.h"

static void a_record_comes_back_as_it_went_in(void **state) {
    (void)state;
    const struct row *rows = record.rows;
    const time_t start = time(NULL);
    find_db_write(&db, &key, &record);
    struct records records = find_db_read(&db, &key);
    assert_int_equal(records.count, 1);
    const struct record *read = records.items;
    assert_int_equal(read->effort, EFFORT_NORMAL);
    assert_int_equal(read->origin, CONVOY_ORIGIN_USER_DB);
    assert_true(read->limits.workspace == 8192 && read->limits.packed_id == UINT64_MAX);
    assert_true(read->limits.dynamic_solvers_only && read->limits.allow_tf32);
    assert_false(read->limits.skip_slow_narrow_solvers || read->limits.allow_winograd);
    assert_string_equal(read->offered, record.offered);
    assert_in_range(read->found_at, start, time(NULL));
    assert_true(problem_equals(&read->key.problem, &problem));
    assert_int_equal(read->row_count, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(read->rows[i].text.solver, rows[i].text.solver);
        assert_string_equal(read->rows[i].text.configuration, rows[i].text.configuration);
        assert_string_equal(read->rows[i].text.revision, rows[i].text.revision);
        assert_true(read->rows[i].seconds == rows[i].seconds && read->rows[i].workspace == rows[i].workspace);
    }
    records_free(&records);
    assert_int_equal(warnings.count, 0);
}

static void only_a_write_creates_the_file(void **state) {
    (void)state;
    reopen(sandbox_path("new/folder/user.sqlite"), NULL);
    assert_int_equal(count_records(&key), 0);
    find_db_remove(&db, &key);
    assert_int_equal(find_db_inspect(db.files).state, DB_ABSENT);
    assert_int_equal(count_files("*"), 0);
    assert_int_equal(store_and_count(), 1);
    assert_int_equal(find_db_inspect(db.files).records, 1);
    assert_int_equal(warnings.count, 0);
}

static void the_same_search_is_replaced_and_the_newest_comes_first(void **state) {
    (void)state;
    struct record other = record;
    other.effort = EFFORT_REDUCED;
    find_db_write(&db, &key, &record);
    find_db_write(&db, &key, &other);
    find_db_write(&db, &key, &record);
    struct records records = find_db_read(&db, &key);
    assert_int_equal(records.count, 2);
    assert_int_equal(records.items[0].effort, EFFORT_NORMAL);
    assert_int_equal(run_sql(USER_DB, "SELECT count(*) FROM candidates"), 4);
    records_free(&records);
}

static void every_part_of_the_key_counts(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.spatial_rank = 3;
    layer.groups = 2;
    layer.in_size[2] = 5;
    layer.filter_size[2] = 2;
    problem = canonical(&layer);
    assert_int_equal(store_and_count(), 1);

    for (size_t offset = 0; offset < sizeof problem;) {
        struct problem other = problem;
        if (offset == offsetof(struct problem, leaky_slope))
            offset = offsetof(struct problem, constant_filter);
        if (offset < offsetof(struct problem, constant_filter)) {
            int32_t *field = (int32_t *)((char *)&other + offset);
            *field += 1;
            offset += sizeof *field;
        } else {
            int64_t *field = (int64_t *)((char *)&other + offset);
            *field += 1;
            offset += sizeof *field;
        }
        assert_int_equal(count_records(&(struct record_key){&other, key.device}), 0);
    }
    const struct device_key devices[] = {{"hip", "Model", "avx2", 2},
                                         {"cpu", "Other", "avx2", 2},
                                         {"cpu", "Model", "neon", 2},
                                         {"cpu", "Model", "avx2", 3}};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(count_records(&(struct record_key){&problem, devices[i]}), 0);
}

static void the_leaky_slope_is_no_part_of_the_key(void **state) {
    (void)state;
    problem.activation = CONVOY_LEAKY_RELU;
    find_db_write(&db, &key, &record);
    problem.leaky_slope = 0.2;
    assert_int_equal(count_records(&key), 1);
}

static void columns_are_plain_to_query(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_int_equal(run_sql(USER_DB,
                             "SELECT in_w FROM records WHERE pass = 'forward' AND x_dtype = 'f32' AND "
                             "x_layout = 'channels-last' AND out_channels = 10 AND filter_h = 3"),
                     9);
}

static void removing_takes_only_the_keys_records_from_the_user_db(void **state) {
    (void)state;
    const struct record_key other_device = {&problem, {"cpu", "Model", "avx2", 4}};
    struct record tuned = record;
    tuned.effort = EFFORT_TUNED;
    reopen(sandbox_path("system.sqlite"), NULL);
    find_db_write(&db, &key, &record);
    reopen(USER_DB, sandbox_path("system.sqlite"));
    find_db_write(&db, &other_device, &record);
    find_db_write(&db, &key, &tuned);
    assert_int_equal(store_and_count(), 3);
    find_db_remove(&db, &key);
    assert_int_equal(count_records(&key), 1);
    assert_int_equal(count_records(&other_device), 1);
    assert_file_is_whole();
}

static void a_copy_of_a_system_record_comes_before_it(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    reopen(sandbox_path("own.sqlite"), USER_DB);
    struct records records = find_db_read(&db, &key);
    records.items[0].rows[0].seconds = 0.26;
    find_db_write(&db, &key, &records.items[0]);
    records_free(&records);

    records = find_db_read(&db, &key);
    assert_int_equal(records.count, 2);
    assert_true(record_is_same_search(&records.items[0], &records.items[1]));
    assert_true(records.items[0].origin == CONVOY_ORIGIN_USER_DB && records.items[0].rows[0].seconds == 0.26);
    assert_true(records.items[1].origin == CONVOY_ORIGIN_SYSTEM_DB &&
                records.items[1].rows[0].seconds == 0.25);
    records_free(&records);
}

/* ---- Neighbours ---- */

/* Each as its batch, its width and its units. */
static void assert_neighbours(size_t most, const char *expected) {
    char text[256] = "";
    struct records records = find_db_read_neighbours(&db, &key, most);
    for (size_t i = 0, used = 0; i < records.count; i++) {
        const struct stored_key *found = &records.items[i].key;
        assert_int_equal(records.items[i].row_count, 2);
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%dx%d@%d", i ? " " : "",
                                 (int)found->problem.batch, (int)found->problem.axes[WIDTH].in,
                                 (int)found->units);
    }
    records_free(&records);
    assert_string_equal(text, expected);
    assert_int_equal(warnings.count, 0);
}

static void neighbours_are_the_nearest_sizes_of_the_layer(void **state) {
    (void)state;
    const int64_t batches[] = {32, 1, 8, 4, 16, 2, 64};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        set_batch(batches[i]);
        find_db_write(&db, &key, &record);
    }
    convoy_problem layer = small_layer();
    layer.batch = 8;
    layer.in_size[1] = 10;
    problem = canonical(&layer);
    find_db_write(&db, &key, &record);
    layer.out_channels++;
    problem = canonical(&layer);
    find_db_write(&db, &key, &record);
    assert_neighbours(2, "");

    set_batch(8);
    assert_neighbours(2, "8x10@2 16x9@2 4x9@2 2x9@2");
    set_batch(100);
    assert_neighbours(1, "64x9@2");
}

static void neighbours_include_other_devices_of_the_architecture(void **state) {
    (void)state;
    const struct device_key devices[] = {{"cpu", "Model", "avx2", 3}, {"cpu", "Other", "avx2", 4},
                                         {"cpu", "", "avx2", 1},      {"cpu", "Model", "neon", 5},
                                         {"hip", "Model", "avx2", 6}, key.device};
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        find_db_write(&db, &(struct record_key){&problem, devices[i]}, &record);
    assert_neighbours(1, "2x9@1 2x9@3 2x9@4");
    set_batch(3);
    assert_neighbours(1, "2x9@2 2x9@1 2x9@3 2x9@4");
}

/* x becomes the first channels of a tensor with twice as many. */
static void take_slice(int64_t width, enum convoy_layout layout) {
    convoy_problem layer = small_layer();
    layer.in_size[1] = width;
    layer.in_channels *= 2;
    layer.x_layout = (int32_t)layout;
    const struct problem whole = canonical(&layer);
    layer.in_channels /= 2;
    problem = canonical(&layer);
    problem.x = whole.x;
}

static void a_view_finds_views_whose_strides_follow_from_their_sizes(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    take_slice(11, CONVOY_CHANNELS_LAST);
    find_db_write(&db, &key, &record);
    take_slice(12, CONVOY_CHANNELS_FIRST);
    find_db_write(&db, &key, &record);

    take_slice(20, CONVOY_CHANNELS_LAST);
    assert_neighbours(4, "2x11@2");
    take_slice(20, CONVOY_CHANNELS_FIRST);
    assert_neighbours(4, "2x12@2");
}

/* ---- Cost ---- */

static void add_batches(int64_t first, int64_t last) {
    struct upkeep file;
    assert_ok(upkeep_begin(&file, USER_DB, ACCESS_CREATE, false));
    for (int64_t batch = first; batch <= last; batch++)
        for (int64_t units = 1; units <= 2; units++) {
            set_batch(batch);
            struct record copy = record;
            copy.key = stored_key_of(&key);
            copy.key.units = units;
            assert_ok(upkeep_add(&file, &copy, false, &(struct tally){0}));
        }
    assert_ok(upkeep_end(&file, CONVOY_OK));
}

/* The instructions that SQLite runs for one of everything that find does. */
static int count_steps(int64_t batch) {
    reopen(USER_DB, NULL);
    set_batch(batch);
    struct records neighbours = find_db_read_neighbours(&db, &key, 2);
    assert_int_equal(neighbours.count, 8);
    records_free(&neighbours);
    find_db_remove(&db, &key);
    assert_int_equal(store_and_count(), 1);
    sqlite3 *handle = db.files[0].connection->database.handle;
    int steps = 0;
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(handle, each)) != NULL;)
        steps += sqlite3_stmt_status(each, SQLITE_STMTSTATUS_VM_STEP, 0);
    return steps;
}

static void the_work_does_not_grow_with_the_records_of_a_layer(void **state) {
    (void)state;
    add_batches(495, 505);
    const int steps = count_steps(500);
    assert_true(steps > 1000);
    add_batches(1, 1000);
    assert_in_range(count_steps(500), 1, steps + steps / 10);
}

static int keep_searches(void *searches, int count, char **values, char **names) {
    (void)names;
    const char *step = values[count - 1];
    const bool uses_whole_layer = !strstr(step, "records_by_key") || strstr(step, "architecture=?");
    *(int *)searches += strstr(step, "SEARCH") != NULL;
    return strstr(step, "SCAN") || strstr(step, "AUTOMATIC") || !uses_whole_layer;
}

static void no_statement_scans_a_table(void **state) {
    (void)state;
    add_batches(1, 9);
    (void)count_steps(5);
    const struct database *database = &db.files[0].connection->database;
    int searches = 0;
    for (const struct compiled *each = database->compiled; each->handle; each++) {
        char *sql = sqlite3_mprintf("EXPLAIN QUERY PLAN %s", sqlite3_sql(each->handle));
        if (sqlite3_exec(database->handle, sql, keep_searches, &searches, NULL) != SQLITE_OK)
            fail_msg("%s", each->sql);
        sqlite3_free(sql);
    }
    assert_true(searches >= 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_DB(a_record_comes_back_as_it_went_in),
        WITH_DB(only_a_write_creates_the_file),
        WITH_DB(the_same_search_is_replaced_and_the_newest_comes_first),
        WITH_DB(every_part_of_the_key_counts),
        WITH_DB(the_leaky_slope_is_no_part_of_the_key),
        WITH_DB(columns_are_plain_to_query),
        WITH_DB(removing_takes_only_the_keys_records_from_the_user_db),
        WITH_DB(a_copy_of_a_system_record_comes_before_it),
        WITH_DB(neighbours_are_the_nearest_sizes_of_the_layer),
        WITH_DB(neighbours_include_other_devices_of_the_architecture),
        WITH_DB(a_view_finds_views_whose_strides_follow_from_their_sizes),
        WITH_DB(the_work_does_not_grow_with_the_records_of_a_layer),
        WITH_DB(no_statement_scans_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
