/* The find-db: records in and out, and every fault that a file can have. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "db/find_db.h"
#include "db/statement.h"
#include "db/tables.h"
#include "test/support/fixtures.h"

#define USER_DB sandbox_path("user.sqlite")

static struct find_db db;
static struct warnings warnings;
static struct problem problem;
static const struct record_key key = {&problem, {"cpu", "Model", "avx2", 2}};

static struct row rows[] = {{"a", "default", "1", 0.25, 0}, {"b(a)", "x/y", "2/1", 3, 4096}};
static const struct record record = {
    .effort = EFFORT_NORMAL,
    .limits = {.workspace = 8192, .packed_id = UINT64_MAX, .dynamic_solvers_only = true, .allow_tf32 = true},
    .offered = " a@1 b(a)@2/1 ",
    .rows = rows,
    .row_count = 2};

static void reopen(const char *user, const char *system) {
    find_db_close(&db);
    warnings = (struct warnings){0};
    assert_ok(
        find_db_open(user, system, &(struct log){CONVOY_LOG_WARNING, collect_warnings, &warnings}, &db));
}

static int enter(void **state) {
    const int result = sandbox_enter(state);
    const convoy_problem layer = small_layer();
    problem = canonical(&layer);
    reopen(USER_DB, NULL);
    return result;
}

#define WITH_DB(test) cmocka_unit_test_setup_teardown(test, enter, sandbox_leave)

static size_t count_records(const struct record_key *of) {
    struct records records = find_db_read(&db, of);
    const size_t count = records.count;
    records_free(&records);
    return count;
}

static size_t store_and_count(void) {
    find_db_write(&db, &key, &record);
    return count_records(&key);
}

static void assert_one_warning(const char *path, const char *words) {
    assert_int_equal(warnings.count, 1);
    assert_mentions(warnings.last, path);
    assert_mentions(warnings.last, words);
}

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    const size_t count = glob(sandbox_path(pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void a_record_comes_back_as_it_went_in(void **state) {
    (void)state;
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
    assert_int_equal(read->row_count, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(read->rows[i].solver, rows[i].solver);
        assert_string_equal(read->rows[i].configuration, rows[i].configuration);
        assert_string_equal(read->rows[i].revision, rows[i].revision);
        assert_true(read->rows[i].seconds == rows[i].seconds && read->rows[i].workspace == rows[i].workspace);
    }
    records_free(&records);
    assert_int_equal(warnings.count, 0);
}

static void only_a_write_creates_the_file(void **state) {
    (void)state;
    reopen(sandbox_path("new/folder/user.sqlite"), NULL);
    assert_int_equal(count_records(&key), 0);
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
        if (offset == offsetof(struct problem, has_w_zero))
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
                             "SELECT in_w FROM problems WHERE pass = 'forward' AND x_dtype = 'f32' AND "
                             "x_layout = 'channels-last' AND out_channels = 10 AND filter_h = 3"),
                     9);
}

static void a_look_up_scans_no_table(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    sqlite3 *connection = NULL;
    assert_int_equal(sqlite3_open(USER_DB, &connection), SQLITE_OK);
    char *sql = sqlite3_mprintf("EXPLAIN QUERY PLAN %s", tables_look_up_sql);
    struct statement plan = statement_prepare(connection, sql);
    int searches = 0;
    while (statement_step(&plan)) {
        const char *step = (const char *)sqlite3_column_text(plan.handle, 3);
        assert_false(strstr(step, "SCAN") || strstr(step, "AUTOMATIC"));
        searches += strstr(step, "SEARCH") != NULL;
        if (searches == 1) assert_mentions(step, "out_w=?");
    }
    assert_int_equal(searches, 3);
    assert_int_equal(statement_finish(&plan), SQLITE_OK);
    sqlite3_free(sql);
    sqlite3_close(connection);
}

/* Root may write anywhere, so the child gives that up if it can. */
static bool reads_but_cannot_write(void *data) {
    (void)data;
    enum { NOBODY = 65534 };
    const bool is_ordinary = geteuid() != 0 || setuid(NOBODY) == 0;
    reopen(sandbox_path("other.sqlite"), USER_DB);
    if (count_records(&key) != 1 || warnings.count != 0) return false;
    if (!is_ordinary) return true;
    find_db_write(&db, &key, &record);
    return store_and_count() == 1 && warnings.count == 1;
}

static void a_system_db_needs_no_write_access(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(chmod(USER_DB, 0444) == 0 && chmod(sandbox_path(""), 0555) == 0);
    const bool succeeded = succeeds_in_child(reads_but_cannot_write, NULL);
    assert_int_equal(chmod(sandbox_path(""), 0700), 0);
    assert_true(succeeded);
}

static void a_faulty_system_db_is_left_alone_and_hides_no_other(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    write_text(sandbox_path("text"), "This is a text file, and no database.");
    char list[4096];
    (void)snprintf(list, sizeof list, ":%s::%s:%s", sandbox_path("absent"), sandbox_path("text"), USER_DB);
    reopen(NULL, list);
    assert_int_equal(store_and_count(), 1);
    assert_int_equal(count_records(&key), 1);
    assert_int_equal(warnings.count, 2);
    assert_int_equal(count_files("*"), 2);
    assert_int_equal(find_db_inspect(&db.files[1]).state, DB_FAULTY);
}

static void assert_set_aside(size_t so_far) {
    reopen(USER_DB, NULL);
    assert_int_equal(store_and_count(), 1);
    assert_one_warning(USER_DB, "set aside as user.sqlite.damaged-");
    assert_int_equal(count_files("user.sqlite.damaged-*"), so_far);
}

static void a_damaged_user_db_is_set_aside(void **state) {
    (void)state;
    write_text(USER_DB, "This is a text file, and no database.");
    assert_set_aside(1);
    assert_int_equal(truncate(USER_DB, 6000), 0);
    assert_set_aside(2);
    run_sql(USER_DB, "DROP TABLE candidates");
    assert_set_aside(3);
}

static void another_version_or_program_is_left_alone(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    run_sql(USER_DB, "DELETE FROM records; PRAGMA user_version = 2");
    assert_int_equal(store_and_count(), 0);
    assert_one_warning(USER_DB, "another version");
    assert_int_equal(run_sql(USER_DB, "SELECT count(*) FROM records"), 0);
    run_sql(USER_DB, "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = sql || ' WITH NEW SYNTAX'");
    assert_int_equal(store_and_count(), 0);
    assert_int_equal(count_files("*"), 1);

    const char *foreign = sandbox_path("foreign.sqlite");
    run_sql(foreign, "CREATE TABLE recipes (name TEXT)");
    reopen(foreign, NULL);
    assert_int_equal(store_and_count(), 0);
    assert_one_warning(foreign, "another program");
    assert_int_equal(run_sql(foreign, "SELECT count(*) FROM sqlite_master"), 1);
}

static void a_garbled_value_voids_its_record(void **state) {
    (void)state;
    const char *const garblings[] = {"UPDATE candidates SET seconds = -1 WHERE solver = 'a'",
                                     "UPDATE candidates SET seconds = 9e999",
                                     "UPDATE candidates SET seconds = 'soon'",
                                     "UPDATE candidates SET workspace = 8193",
                                     "UPDATE candidates SET revision = NULL",
                                     "UPDATE candidates SET revision = hex(zeroblob(100))",
                                     "UPDATE records SET effort = 'heroic'",
                                     "UPDATE records SET allow_tf32 = 2",
                                     "UPDATE records SET offered = x'00'"};
    for (size_t i = 0; i < sizeof garblings / sizeof *garblings; i++) {
        reopen(USER_DB, NULL);
        assert_int_equal(store_and_count(), 1);
        run_sql(USER_DB, garblings[i]);
        assert_int_equal(count_records(&key), 0);
        assert_one_warning(USER_DB, "makes no sense");
    }
}

static void a_path_that_cannot_hold_a_db_gets_one_warning(void **state) {
    (void)state;
    write_text(sandbox_path("file"), "");
    assert_int_equal(mkfifo(sandbox_path("fifo"), 0600), 0);
    const char *const names[] = {"file/user.sqlite", "fifo", "."};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        reopen(sandbox_path(names[i]), NULL);
        assert_int_equal(store_and_count(), 0);
        assert_one_warning(sandbox_path(names[i]), "could not write");
    }
    assert_int_equal(count_files("*"), 2);
}

static void a_lock_is_waited_for_only_once(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    sqlite3 *holder = NULL;
    assert_int_equal(sqlite3_open(USER_DB, &holder), SQLITE_OK);
    assert_int_equal(sqlite3_exec(holder, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
    db.files[0].wait_milliseconds = 10;
    assert_int_equal(store_and_count(), 0);
    assert_int_equal(db.files[0].wait_milliseconds, 0);
    assert_one_warning(USER_DB, "locked");
    sqlite3_close(holder);
    assert_int_equal(count_records(&key), 1);
}

static bool writes_to_a_full_disk(void *data) {
    (void)data;
    if (signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, 1024}) != 0)
        return false;
    problem.batch++;
    return store_and_count() == 0 && warnings.count == 1;
}

static void a_full_disk_loses_only_the_new_record(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(succeeds_in_child(writes_to_a_full_disk, NULL));
    assert_int_equal(count_records(&key), 1);
    assert_int_equal(count_files("*damaged*"), 0);
}

/* A tiny page cache makes SQLite write to the file before the commit. */
static bool dies_in_a_transaction(void *data) {
    (void)data;
    sqlite3 *connection = NULL;
    return sqlite3_open(USER_DB, &connection) == SQLITE_OK &&
           sqlite3_exec(connection,
                        "PRAGMA cache_size = 1; BEGIN; DELETE FROM candidates;"
                        "UPDATE records SET offered = zeroblob(1000000)",
                        NULL, NULL, NULL) == SQLITE_OK;
}

static void a_dead_writer_is_rolled_back(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(succeeds_in_child(dies_in_a_transaction, NULL));
    assert_int_equal(count_files("user.sqlite-journal"), 1);
    assert_int_equal(count_records(&key), 1);
    assert_int_equal(warnings.count, 0);
}

static void many_writers_lose_nothing(void **state) {
    (void)state;
    enum { WRITERS = 6, EACH = 4 };
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork() != 0) continue;
        for (int i = 0; i < EACH; i++) {
            problem.batch = 2 + writer * EACH + i;
            if (store_and_count() != 1) _exit(1);
        }
        _exit(warnings.count);
    }
    for (int writer = 0; writer < WRITERS; writer++) {
        int status = -1;
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
    assert_int_equal(find_db_inspect(db.files).records, WRITERS * EACH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_DB(a_record_comes_back_as_it_went_in),
        WITH_DB(only_a_write_creates_the_file),
        WITH_DB(the_same_search_is_replaced_and_the_newest_comes_first),
        WITH_DB(every_part_of_the_key_counts),
        WITH_DB(the_leaky_slope_is_no_part_of_the_key),
        WITH_DB(columns_are_plain_to_query),
        WITH_DB(a_look_up_scans_no_table),
        WITH_DB(a_system_db_needs_no_write_access),
        WITH_DB(a_faulty_system_db_is_left_alone_and_hides_no_other),
        WITH_DB(a_damaged_user_db_is_set_aside),
        WITH_DB(another_version_or_program_is_left_alone),
        WITH_DB(a_garbled_value_voids_its_record),
        WITH_DB(a_path_that_cannot_hold_a_db_gets_one_warning),
        WITH_DB(a_lock_is_waited_for_only_once),
        WITH_DB(a_full_disk_loses_only_the_new_record),
        WITH_DB(a_dead_writer_is_rolled_back),
        WITH_DB(many_writers_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
