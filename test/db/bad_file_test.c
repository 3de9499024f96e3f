/* The find-db with files that are damaged, strange, read-only, locked or replaced. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "test/db/example.h"

static void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    assert_true(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void write_text(const char *path, const char *text) { write_file(path, text, strlen(text)); }

struct image {
    unsigned char bytes[1 << 15];
    size_t size;
};

static struct image read_image(const char *path) {
    struct image image;
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    image.size = fread(image.bytes, 1, sizeof image.bytes, file);
    assert_true(fclose(file) == 0 && image.size > 0 && image.size < sizeof image.bytes);
    return image;
}

/* ---- SQLite's version ---- */

static int sqlite_version = SQLITE_VERSION_NUMBER;

/* In place of the library's own. */
int sqlite3_libversion_number(void) { return sqlite_version; }

static void an_sqlite_that_would_run_a_files_own_sql_opens_none(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    reopen(USER_DB, NULL);
    sqlite_version = 3029000;
    const size_t found = count_records(&key);
    sqlite_version = SQLITE_VERSION_NUMBER;
    assert_int_equal(found, 0);
    assert_one_warning(USER_DB, "3.30 or later");
    assert_file_is_whole();
}

/* ---- Access ---- */

/* Root may write anywhere, so the child gives that up. */
static bool reads_but_cannot_write(void *data) {
    (void)data;
    enum { NOBODY = 65534 };
    assert_true(geteuid() != 0 || setuid(NOBODY) == 0);
    assert_int_not_equal(access(sandbox_path(""), W_OK), 0);
    reopen(NULL, USER_DB);
    assert_true(count_records(&key) == 1 && warnings.count == 0);

    const char *const unwritable[] = {"other.sqlite", "home/.cache/user.sqlite", "user.sqlite"};
    for (size_t i = 0; i < COUNT_OF(unwritable); i++) {
        reopen(sandbox_path(unwritable[i]), NULL);
        find_db_write(&db, &key, &record);
        assert_int_equal(store_and_count(), i == 2);
        assert_one_warning(sandbox_path(unwritable[i]), "could not write");
    }
    reopen(sandbox_path("damaged"), NULL);
    assert_int_equal(store_and_count(), 0);
    assert_one_warning(sandbox_path("damaged"), "not a database");
    return count_files("*") == 2;
}

static void reading_needs_no_write_access(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    write_text(sandbox_path("damaged"), "This is a text file, and no database.");
    assert_true(chmod(USER_DB, 0444) == 0 && chmod(sandbox_path("damaged"), 0444) == 0);
    assert_int_equal(chmod(sandbox_path(""), 0555), 0);
    const bool succeeded = succeeds_in_child(reads_but_cannot_write, NULL);
    assert_int_equal(chmod(sandbox_path(""), 0700), 0);
    assert_true(succeeded);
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
    int *wait = &db.files[0].connection->wait_milliseconds;
    *wait = 10;
    assert_int_equal(store_and_count(), 0);
    assert_int_equal(*wait, 0);
    assert_one_warning(USER_DB, "locked");
    sqlite3_close(holder);
    assert_int_equal(store_and_count(), 1);
    assert_int_equal(*wait, LOCK_WAIT_MILLISECONDS);
}

static bool writes_past_a_size_limit(void *data) {
    (void)data;
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, 1024}) != 0) return false;
    set_batch(3);
    return store_and_count() == 0 && warnings.count == 1;
}

static void a_limit_on_file_size_kills_nobody(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(succeeds_in_child(writes_past_a_size_limit, NULL));
    assert_int_equal(count_records(&key), 1);
    assert_file_is_whole();
}

/* ---- Contents ---- */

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
    assert_one_warning(USER_DB, "later version");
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
                                     "DELETE FROM candidates",
                                     "UPDATE records SET found_at = 'today'",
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

static void survive(const struct image *image) {
    write_file(USER_DB, image->bytes, image->size);
    reopen(NULL, USER_DB);
    struct records records = find_db_read(&db, &key);
    for (size_t i = 0; i < records.count; i++) assert_ok(record_check(&records.items[i]));
    records_free(&records);
    records = find_db_read_neighbours(&db, &key, 2);
    for (size_t i = 0; i < records.count; i++) assert_ok(record_check(&records.items[i]));
    records_free(&records);
    assert_in_range(warnings.count, 0, 1);
}

/* Solvers plan a neighbour's problem, and count on the limits of validation. */
static void a_key_beyond_the_limits_of_a_problem_makes_no_sense(void **state) {
    (void)state;
    struct record stored = record;
    struct problem *large = &stored.key.problem;
    int64_t *const fields[] = {&large->x.batch, &large->y.axis[HEIGHT], &large->axes[WIDTH].in,
                               &large->axes[WIDTH].pad};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        stored.key = stored_key_of(&key);
        assert_ok(record_check(&stored));
        *fields[i] = INT64_C(1) << 56;
        assert_error(record_check(&stored), CONVOY_INVALID, "too large for any problem");
    }

    /* Here only the number of multiply-adds is too large. */
    stored.key = stored_key_of(&key);
    large->batch = large->in_channels = large->out_channels = 1 << 20;
    assert_error(record_check(&stored), CONVOY_INVALID, "too large for any problem");
}

static void no_garbled_byte_gives_more_than_a_warning(void **state) {
    (void)state;
    set_batch(3);
    find_db_write(&db, &key, &record);
    set_batch(2);
    find_db_write(&db, &key, &record);
    struct image image = read_image(USER_DB);
    int warned = 0;
    for (size_t i = 0; i < image.size; i++) {
        const unsigned char byte = image.bytes[i];
        if (byte == 0 || (byte >= 'a' && i % 8 != 0)) continue; /* most of the file, and all alike */
        image.bytes[i] = (unsigned char)(byte + 1 + i % 255);
        survive(&image);
        warned += warnings.count;
        image.bytes[i] = byte;
    }
    assert_true(warned > 100);
}

static void a_user_db_cut_anywhere_is_kept_and_started_anew(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    const struct image image = read_image(USER_DB);
    size_t cuts = 0;
    for (size_t size = 50; size < image.size; size += 1999) {
        write_file(USER_DB, image.bytes, size);
        assert_set_aside(++cuts);
    }
}

/* ---- Under an open connection ---- */

static void a_file_that_is_replaced_or_deleted_is_followed(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    const struct image with_key = read_image(USER_DB);
    assert_int_equal(unlink(USER_DB), 0);
    set_batch(3);
    assert_int_equal(store_and_count(), 1);
    assert_int_equal(run_sql(USER_DB, "SELECT sum(batch) FROM records"), 3);

    write_file(sandbox_path("new"), with_key.bytes, with_key.size);
    assert_int_equal(rename(sandbox_path("new"), USER_DB), 0);
    assert_int_equal(count_records(&key), 0);
    set_batch(2);
    assert_int_equal(count_records(&key), 1);
    assert_int_equal(warnings.count, 0);
}

/* ---- Through the API ---- */

static void convolve_twice(const char *words) {
    warnings = (struct warnings){0};
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .log = collect_warnings, .log_data = &warnings));
    for (convoy_problem layer = small_layer(); layer.batch < 4; layer.batch++) {
        convoy_plan *plan = new_plan(context, &layer, NULL);
        assert_plan_computes(plan, &layer);
        convoy_plan_destroy(plan);
    }
    convoy_context_destroy(context);
    assert_int_equal(warnings.count, 1);
    assert_mentions(warnings.last, words);
}

static bool convolves_with_bad_files_and_homes(void *data) {
    (void)data;
    write_text(sandbox_path("find-db.sqlite"), "This is a text file, and no database.");
    convolve_twice("set aside");
    run_sql(sandbox_path("find-db.sqlite"), "PRAGMA user_version = 2");
    convolve_twice("later version");
    assert_true(unsetenv("CONVOY_CACHE_DIR") == 0 && unsetenv("XDG_CACHE_HOME") == 0);
    assert_int_equal(setenv("HOME", sandbox_path("find-db.sqlite/home"), 1), 0);
    convolve_twice("home/.cache/convoy/find-db.sqlite");
    assert_int_equal(unsetenv("HOME"), 0);
    convolve_twice("no home folder");
    return true;
}

static void a_convolution_succeeds_with_one_warning(void **state) {
    (void)state;
    assert_true(succeeds_in_child(convolves_with_bad_files_and_homes, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_DB(an_sqlite_that_would_run_a_files_own_sql_opens_none),
        WITH_DB(reading_needs_no_write_access),
        WITH_DB(a_path_that_cannot_hold_a_db_gets_one_warning),
        WITH_DB(a_lock_is_waited_for_only_once),
        WITH_DB(a_limit_on_file_size_kills_nobody),
        WITH_DB(a_faulty_system_db_is_left_alone_and_hides_no_other),
        WITH_DB(a_damaged_user_db_is_set_aside),
        WITH_DB(another_version_or_program_is_left_alone),
        WITH_DB(a_garbled_value_voids_its_record),
        WITH_DB(a_key_beyond_the_limits_of_a_problem_makes_no_sense),
        WITH_DB(no_garbled_byte_gives_more_than_a_warning),
        WITH_DB(a_user_db_cut_anywhere_is_kept_and_started_anew),
        WITH_DB(a_file_that_is_replaced_or_deleted_is_followed),
        WITH_DB(a_convolution_succeeds_with_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
