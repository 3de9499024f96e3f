/* convoy db. It starts from the two files of format 1, which every version must open. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "frontend/output_file.h"
#include "test/cli/program.h"

#define LAYER "conv -n 2 -c 8 -H 9 -W 7 -k 16 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 1"
#define USER_DB sandbox_path("find-db.sqlite")

enum { CAPACITY = 1 << 15 };

static char export[CAPACITY];

static size_t read_file(const char *path, char bytes[CAPACITY]) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    const size_t size = fread(bytes, 1, CAPACITY - 1, file);
    assert_true(feof(file) && fclose(file) == 0);
    bytes[size] = '\0';
    return size;
}

static void copy_db(const char *name) {
    static char bytes[CAPACITY];
    write_bytes(name, bytes, read_file(FORMAT_FOLDER "/find-db.sqlite", bytes));
}

static int enter(void **state) {
    const int result = sandbox_enter(state);
    write_bytes("one.json", export, read_file(FORMAT_FOLDER "/export.json", export));
    copy_db("one.sqlite");
    return result;
}

#define WITH_FILES(test) cmocka_unit_test_setup_teardown(test, enter, sandbox_leave)

/* The export, with the first `old` replaced. */
static void write_edited(const char *name, const char *old, const char *new) {
    const char *place = strstr(export, old);
    assert_non_null(place);
    char *text = memory_format("%.*s%s%s", (int)(place - export), export, new, place + strlen(old));
    write_text(name, text);
    memory_free(text);
}

static int64_t count_records(const char *name) {
    return run_sql(sandbox_path(name), "SELECT count(*) FROM records");
}

/* ---- Export and import ---- */

static void format_1_goes_round_exactly(void **state) {
    (void)state;
    assert_string_equal(convoy(0, "db export --db one.sqlite")->out, export);
    assert_json(convoy(0, "db import one.json --json"), "added", "3");
    assert_string_equal(convoy(0, "db list --json")->out, export);
    assert_json(convoy(0, "db import one.json --json"), "replacing", "3");
    assert_mentions(convoy(0, "db export out.json")->out, "3 records");
    char written[CAPACITY];
    (void)read_file(sandbox_path("out.json"), written);
    assert_string_equal(written, export);
}

static void a_search_travels_by_export_and_is_a_hit(void **state) {
    (void)state;
    convoy(0, "find " LAYER);
    assert_mentions(convoy(0, "db list")->out, "2x8x9x7 k16 3x3 s2 p1  reduced");
    convoy(0, "db export search.json");
    convoy_with((struct streams){.in = "search.json"}, 0, "db import --db fleet.sqlite -");
    assert_int_equal(unlink(USER_DB), 0);
    setenv("CONVOY_SYSTEM_DB", "fleet.sqlite", 1);
    assert_json(convoy(0, "find --json " LAYER), "problems/0/origin", "\"system-db\"");
}

static void assert_imports_as_the_export(const void *bytes, size_t size) {
    write_bytes("variant.json", bytes, size);
    (void)unlink(USER_DB);
    convoy(0, "db import variant.json");
    assert_string_equal(convoy(0, "db export")->out, export);
}

static void an_export_survives_editors(void **state) {
    (void)state;
    static char text[2 * CAPACITY];
    size_t size = (size_t)sprintf(text, "\xef\xbb\xbf");
    for (const char *c = export; *c; c++) {
        text[size++] = *c;
        const bool is_punctuation = strchr("{[", *c) || (strchr(",:", *c) && (c[-1] == '"' || c[1] == '"'));
        if (is_punctuation) size += (size_t)sprintf(text + size, "\r\n\t  ");
    }
    assert_imports_as_the_export(text, size);

    size = (size_t)sprintf(text, "\xff\xfe"); /* as PowerShell writes it */
    for (const char *c = export; *c; c++, size += 2) memcpy(text + size, (char[]){*c, 0}, 2);
    assert_imports_as_the_export(text, size);

    const char *records = strstr(export, "\"records\"");
    size = (size_t)sprintf(text, "{%.*s,\"note\":[{}],\"format\":1.0,\"application\":\"convoy\"}",
                           (int)(strrchr(records, '}') - records), records);
    assert_imports_as_the_export(text, size);
}

static void imported_text_stays_text(void **state) {
    (void)state;
    write_edited("odd.json", "Example CPU", "'); DROP TABLE records; -- \\\"}] %n \\\\u0000 \\u00e9 @key");
    convoy(0, "db import odd.json");
    assert_json(convoy(0, "db stats --json"), "devices/0/model",
                "\"'); DROP TABLE records; -- \\\"}] %n \\\\u0000 \xc3\xa9 @key\"");
    assert_mentions(convoy(0, "db list")->out, "\"}] %n");

    run_sql(USER_DB, "UPDATE records SET model = char(27) || '[2J'");
    const char *const actions[] = {"db list", "db stats", "db export"};
    for (size_t i = 0; i < COUNT_OF(actions); i++) assert_mentions(convoy(0, actions[i])->out, "?[2J");
}

static void an_invalid_record_is_named_and_the_others_are_imported(void **state) {
    (void)state;
    static char long_text[1 << 20];
    memset(long_text, 'x', sizeof long_text - 1);
    const char *const cases[][3] = {
        {"Example CPU", long_text, "model"},
        {"\"forward\"", "\"sideways\"", "pass is \"sideways\", but must be one of"},
        {"\"batch\":", "\"Batch\":", "batch is missing"},
        {"\"batch\":2", "\"batch\":2.5", "batch must be a whole number"},
        {"\"batch\":2", "\"batch\":3", "pixels is"},
        {"\"in_w\":7", "\"in_w\":9007199254740991", "its sizes are too large"},
        {"\"x_layout\":\"channels-first", "\"x_layout\":\"strided", "x_layout does not agree"},
        {"\"x_strides\":\"", "\"x_strides\":\"1,", "x_strides must be 5 strides"},
        {"\"packed_filter_id\":0", "\"packed_filter_id\":9007199254740993", "packed_filter_id is too large"},
        {"\"seconds\":", "\"seconds\":-", "seconds must be a number above 0"},
        {"\"candidates\":", "\"candidates\":[],\"rest\":", "it has no candidate"},
        {"\"candidates\":[", "\"candidates\":[7,", "solver is missing"},
        {"Example CPU", "\\u001b[2J", "model holds a control character"},
        {"Example CPU", "caf\xe9", "model holds a control character, or is not UTF-8"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_edited("bad.json", cases[i][0], cases[i][1]);
        const struct result *result = convoy(1, "db import bad.json");
        assert_mentions(result->err, "bad.json: record 1: ");
        assert_mentions(result->err, cases[i][2]);
        assert_int_equal(count_records("find-db.sqlite"), 2);
    }
}

static void assert_adds_nothing(const char *arguments, const char *words) {
    assert_mentions(convoy(1, arguments)->err, words);
    assert_json(convoy(0, "db stats --json"), "records", "0");
}

static void a_file_that_cannot_be_read_to_its_end_adds_nothing(void **state) {
    (void)state;
    char deep[CJSON_NESTING_LIMIT + 1] = "";
    memset(deep, '[', CJSON_NESTING_LIMIT);
    const char *const cases[][3] = {{"\n]}", "", "the JSON is cut short"},
                                    {"\n]}", "]} {}", "expected the end of the file"},
                                    {"\n]}", ",]}", "not valid JSON"},
                                    {"\"format\": 1", "\"format\": 2", "later version"},
                                    {"\"convoy\"", "\"other\"", "not an export"},
                                    {"\"format\": 1", "\"format\": null", "format must be a whole number"},
                                    {"\"forward\"", "forward", "line 2: this is not valid JSON"},
                                    {"\"forward\"", deep, "deeper than the limit of 1000"},
                                    {"Example CPU", "a\\u0000b", "null character"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_edited("bad.json", cases[i][0], cases[i][1]);
        assert_adds_nothing("db import bad.json", cases[i][2]);
    }
    assert_adds_nothing("db import one.sqlite", "use merge");
    assert_adds_nothing("db import -", "standard input: it is not an export");
    assert_adds_nothing("db merge one.json", "one.json: file is not a database");
    assert_adds_nothing("db merge absent", "absent: there is no such file");
    assert_json(convoy(1, "db import --json absent one.json"), "added", "3");
}

static void an_export_overwrites_only_an_export_and_leaves_no_half_file(void **state) {
    (void)state;
    assert_mentions(convoy(1, "db export one.sqlite")->err, "give it with --db");
    assert_int_equal(count_records("one.sqlite"), 3);
    write_text("notes.json", "{\"application\": \"other\"}\n");
    assert_mentions(convoy(1, "db export notes.json")->err, "notes.json is not an export");
    assert_mentions(file_text("notes.json"), "other");
    convoy(0, "db export --db one.sqlite one.json");
    convoy(1, "db export --db absent one.json");
    convoy(0, "db import one.json");
    assert_mentions(convoy(1, "db export /dev/full")->err, "No space left");
}

static size_t count_drafts(void) {
    glob_t found = {0};
    const size_t count = glob(sandbox_path("*.part"), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void a_write_that_fails_leaves_the_old_file_and_no_other(void **state) {
    (void)state;
    assert_int_equal(symlink("one.json", sandbox_path("link.json")), 0);
    assert_int_equal(chmod(sandbox_path("one.json"), 0600), 0);
    const char *const commands[] = {"db export --db one.sqlite new.json",
                                    "db export --db one.sqlite one.json",
                                    "db export --db one.sqlite link.json"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_mentions(convoy_with((struct streams){.file_cap = 512}, 1, commands[i])->err,
                        "File too large");
        assert_string_equal(file_text("one.json"), export);
        assert_int_equal(count_drafts(), 0);
    }
    assert_int_not_equal(access(sandbox_path("new.json"), F_OK), 0);

    convoy(0, "db export link.json");
    assert_string_not_equal(file_text("one.json"), export);
    struct stat status;
    assert_true(lstat(sandbox_path("link.json"), &status) == 0 && S_ISLNK(status.st_mode));
    assert_true(stat(sandbox_path("one.json"), &status) == 0 && (status.st_mode & ACCESSPERMS) == 0600);
}

static convoy_status die_while_writing(void *data, FILE *stream) {
    (void)data;
    return fputs("half", stream) >= 0 && fflush(stream) == 0 && raise(SIGKILL) == 0 ? CONVOY_OK
                                                                                    : CONVOY_INVALID;
}

static void what_a_killed_writer_leaves_is_gone_after_the_next(void **state) {
    (void)state;
    const pid_t child = fork();
    if (child == 0)
        _exit(output_file_write(sandbox_path("one.json"), (struct file_kind){"an export", "{"},
                                die_while_writing, NULL));
    int status = 0;
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    assert_string_equal(file_text("one.json"), export);

    char dead[64], alive[64];
    (void)snprintf(dead, sizeof dead, "one.json.%d.part", (int)child);
    (void)snprintf(alive, sizeof alive, "one.json.%d.part", (int)getpid());
    write_text(dead, "half");
    write_text(alive, "half");
    write_text("one.json.notes.part", "mine");
    convoy(0, "db export one.json");
    assert_int_not_equal(access(sandbox_path(dead), F_OK), 0);
    assert_int_equal(count_drafts(), 2);
}

/* ---- Merging ---- */

static void merging_keeps_the_harder_search_in_either_order(void **state) {
    (void)state;
    copy_db("soft.sqlite");
    copy_db("hard.sqlite");
    run_sql(sandbox_path("soft.sqlite"), "UPDATE records SET effort = 'reduced', found_at = found_at + 1");
    run_sql(sandbox_path("hard.sqlite"), "UPDATE records SET effort = 'tuned', skip_slow_narrow_solvers = 0,"
                                         " offered = offered || 'more@1 '");
    assert_json(convoy(0, "db merge --json --db a.sqlite soft.sqlite hard.sqlite"), "replacing", "3");
    assert_json(convoy(0, "db merge --json --db b.sqlite hard.sqlite soft.sqlite b.sqlite"), "outdone", "3");
    for (int i = 0; i < 2; i++) {
        const struct result *stats = convoy(0, i ? "db stats --json a.sqlite" : "db stats --json b.sqlite");
        assert_json(stats, "records", "3");
        assert_json(stats, "devices/0/tuned", "2");
    }

    /* Under other limits, the softer search still has callers of its own. */
    run_sql(sandbox_path("soft.sqlite"), "UPDATE records SET workspace_limit = workspace_limit - 1");
    assert_json(convoy(0, "db merge --json --db a.sqlite soft.sqlite"), "added", "3");
}

static void of_two_equal_searches_the_later_stays(void **state) {
    (void)state;
    copy_db("later.sqlite");
    run_sql(sandbox_path("later.sqlite"),
            "UPDATE records SET found_at = found_at + 1; UPDATE candidates SET seconds = 7");
    convoy(0, "db merge one.sqlite later.sqlite one.sqlite");
    assert_int_equal(count_records("find-db.sqlite"), 3);
    assert_int_equal(run_sql(USER_DB, "SELECT min(seconds) FROM candidates"), 7);
}

/* ---- Upkeep ---- */

static void prune_deletes_what_check_counts(void **state) {
    (void)state;
    convoy(0, "find " LAYER);
    convoy(0, "db merge one.sqlite"); /* whose solvers no version has */
    assert_json(convoy(0, "db check --json"), "stale", "3");
    run_sql(USER_DB, "UPDATE records SET effort = 'heroic' WHERE id = 2");
    const struct result *check = convoy(1, "db check --json");
    assert_json(check, "invalid", "1");
    assert_mentions(check->err, "record 2: effort is \"heroic\"");
    assert_int_equal(cJSON_GetArraySize(json_at(convoy(1, "db export")->json, "records")), 3);

    assert_mentions(convoy(0, "db prune --dry-run")->out, "would delete 3 of 4 records (2 stale, 1 invalid)");
    assert_json(convoy(0, "db prune --json"), "deleted", "3");
    assert_mentions(convoy(0, "db check")->out, "1 record, sound");
    assert_int_equal(run_sql(USER_DB, "SELECT count(DISTINCT record) FROM candidates"), 1);
    assert_json(convoy(0, "find --json " LAYER), "problems/0/origin", "\"user-db\"");
}

static void a_faulty_file_is_an_error_and_stays_where_it_is(void **state) {
    (void)state;
    assert_mentions(convoy(0, "db list")->out, "0 records");
    convoy(0, "db prune");
    assert_int_not_equal(access(USER_DB, F_OK), 0);

    copy_db("find-db.sqlite");
    assert_int_equal(truncate(USER_DB, 5000), 0);
    const char *const actions[] = {"db list",  "db stats",           "db export",          "db check",
                                   "db prune", "db import one.json", "db merge one.sqlite"};
    for (size_t i = 0; i < COUNT_OF(actions); i++) assert_mentions(convoy(1, actions[i])->err, USER_DB);
    char bytes[CAPACITY];
    assert_int_equal(read_file(USER_DB, bytes), 5000);

    run_sql(sandbox_path("one.sqlite"), "PRAGMA writable_schema = ON; UPDATE sqlite_master"
                                        " SET sql = replace(sql, 'pixels, batch', 'batch, pixels')");
    const struct result *check = convoy(1, "db check --json one.sqlite");
    assert_json(check, "ok", "false");
    assert_mentions(check->err, "missing from index");
}

static void wrong_usage_is_told(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"db", "give an action: list, stats"},         {"db lsit", "no action \"lsit\""},
        {"db import", "give the files to import"},     {"db list a b", "one file at most"},
        {"db check a --db b", "one file at most"},     {"db merge a --dry-run", "only prune"},
        {"db list --batch 2", "does not take --batch"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_mentions(convoy(2, cases[i][0])->err, cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FILES(format_1_goes_round_exactly),
        WITH_FILES(a_search_travels_by_export_and_is_a_hit),
        WITH_FILES(an_export_survives_editors),
        WITH_FILES(imported_text_stays_text),
        WITH_FILES(an_invalid_record_is_named_and_the_others_are_imported),
        WITH_FILES(a_file_that_cannot_be_read_to_its_end_adds_nothing),
        WITH_FILES(an_export_overwrites_only_an_export_and_leaves_no_half_file),
        WITH_FILES(a_write_that_fails_leaves_the_old_file_and_no_other),
        WITH_FILES(what_a_killed_writer_leaves_is_gone_after_the_next),
        WITH_FILES(merging_keeps_the_harder_search_in_either_order),
        WITH_FILES(of_two_equal_searches_the_later_stays),
        WITH_FILES(prune_deletes_what_check_counts),
        WITH_FILES(a_faulty_file_is_an_error_and_stays_where_it_is),
        WITH_FILES(wrong_usage_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
