/* The kernel cache, with a toolchain whose binary is the source itself. */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "db/kernel_cache.h"
#include "db/private_folder.h"
#include "test/support/sandbox.h"

static const struct kernel_key usual_key = {"the text of a kernel", "-O2", "x86-64", "cc 12.2"};

static struct observations {
    int builds, wrong_binaries, loads_to_refuse, warnings;
    bool refuse_builds;
    char warning[4096];
} seen;

static convoy_status build(void *source, const char *folder, const char *output) {
    (void)folder;
    seen.builds++;
    FILE *file = fopen(output, "w");
    if (!file) return FAIL(CONVOY_UNSUPPORTED, "no output");
    (void)fputs(source, file);
    (void)fclose(file);
    return seen.refuse_builds ? FAIL(CONVOY_UNSUPPORTED, "syntax error") : CONVOY_OK;
}

static convoy_status load(void *source, const struct kernel_binary *binary) {
    seen.wrong_binaries += binary->size != strlen(source) || memcmp(binary->bytes, source, binary->size) != 0;
    return seen.loads_to_refuse-- > 0 ? FAIL(CONVOY_UNSUPPORTED, "wrong machine") : CONVOY_OK;
}

static void note_warning(void *data, int32_t level, const char *message) {
    (void)data, (void)level;
    seen.warnings++;
    (void)snprintf(seen.warning, sizeof seen.warning, "%s", message);
}

/* Loads a kernel `times` times through a new cache object, as a new process would. */
static convoy_status load_from(const char *cache_dir, struct kernel_key key, int times) {
    const struct log log = {CONVOY_LOG_WARNING, note_warning, NULL};
    const struct kernel_toolchain toolchain = {build, load, (void *)key.source};
    struct kernel_cache *cache = NULL;
    convoy_status status = kernel_cache_create(cache_dir, sandbox_path("tmp"), &log, &cache);
    for (int i = 0; i < times && status == CONVOY_OK; i++)
        status = kernel_cache_load(cache, &key, &toolchain);
    kernel_cache_destroy(cache);
    return status;
}

static convoy_status load_kernel(struct kernel_key key) {
    return load_from(sandbox_path("home/cache"), key, 1);
}

/* Counts the files in a folder of the sandbox, and gives the first. */
static size_t list(const char *folder, struct path *first) {
    struct path pattern;
    glob_t found = {0};
    assert_true(path_join(&pattern, sandbox_path(folder), "*"));
    const size_t count = glob(pattern.text, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (first) (void)snprintf(first->text, sizeof first->text, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

#define KERNELS "home/cache/kernels"

static struct path make_entry(void) {
    struct path entry;
    assert_ok(load_kernel(usual_key));
    assert_int_equal(list(KERNELS, &entry), 1);
    return entry;
}

static void expect_one_rebuild(void) {
    seen = (struct observations){.loads_to_refuse = seen.loads_to_refuse};
    assert_ok(load_from(sandbox_path("home/cache"), usual_key, 2));
    assert_int_equal(seen.builds, 1);
    assert_int_equal(seen.warnings, 1);
    assert_int_equal(seen.wrong_binaries, 0);
}

/* Each load builds, one warning holds `words`, and nothing is left behind. */
static void expect_no_caching(const char *cache_dir, const char *words) {
    seen = (struct observations){0};
    assert_ok(load_from(cache_dir, usual_key, 2));
    assert_int_equal(seen.builds, 2);
    assert_int_equal(seen.warnings, 1);
    assert_non_null(strstr(seen.warning, words));
    if (cache_dir) assert_non_null(strstr(seen.warning, cache_dir));
    assert_int_equal(list("tmp", NULL), 0);
}

static void a_kernel_is_built_once(void **state) {
    (void)state;
    make_entry();
    assert_ok(load_kernel(usual_key));
    assert_int_equal(seen.builds, 1);
    assert_int_equal(seen.warnings + seen.wrong_binaries, 0);
}

static void every_part_of_the_key_counts(void **state) {
    (void)state;
    const struct kernel_key keys[] = {{"a", "b", "c", "d"}, {"x", "b", "c", "d"}, {"a", "x", "c", "d"},
                                      {"a", "b", "x", "d"}, {"a", "b", "c", "x"}, {"a", "bc", "", "d"}};
    for (size_t i = 0; i < 2 * COUNT_OF(keys); i++) assert_ok(load_kernel(keys[i % COUNT_OF(keys)]));
    assert_int_equal(seen.builds, COUNT_OF(keys));
    assert_int_equal(seen.wrong_binaries, 0);
}

static void an_entry_cut_or_garbled_anywhere_is_rebuilt(void **state) {
    (void)state;
    const struct path entry = make_entry();
    struct stat status;
    assert_int_equal(stat(entry.text, &status), 0);
    for (off_t offset = 0; offset < status.st_size; offset++) {
        assert_int_equal(truncate(entry.text, offset), 0);
        expect_one_rebuild();

        FILE *file = fopen(entry.text, "r+");
        assert_non_null(file);
        assert_int_equal(fseek(file, offset, SEEK_SET), 0);
        assert_int_equal(fputc('#', file), '#');
        assert_int_equal(fclose(file), 0);
        expect_one_rebuild();
    }
}

static void an_entry_under_the_wrong_name_is_rebuilt(void **state) {
    (void)state;
    const struct path entry = make_entry();
    struct path other;
    assert_ok(load_from(sandbox_path("other"), (struct kernel_key){"another kernel", "", "", ""}, 1));
    assert_int_equal(list("other/kernels", &other), 1);
    assert_int_equal(rename(other.text, entry.text), 0);
    expect_one_rebuild();
}

static void an_entry_that_others_can_write_is_rebuilt(void **state) {
    (void)state;
    const struct path entry = make_entry();
    assert_int_equal(chmod(entry.text, 0666), 0);
    expect_one_rebuild();
}

static void an_entry_that_does_not_load_is_rebuilt(void **state) {
    (void)state;
    make_entry();
    seen.loads_to_refuse = 1;
    expect_one_rebuild();
}

static void a_failure_leaves_nothing(void **state) {
    (void)state;
    seen.loads_to_refuse = 1;
    assert_error(load_kernel(usual_key), CONVOY_UNSUPPORTED, "wrong machine");
    seen.refuse_builds = true;
    assert_error(load_kernel(usual_key), CONVOY_UNSUPPORTED, "syntax error");
    assert_int_equal(list(KERNELS, NULL), 0);
}

static void a_folder_that_others_can_change_is_not_used(void **state) {
    (void)state;
    make_entry();
    const char *const folders[] = {KERNELS, "home/cache", "home"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct path cache_dir;
        assert_true(path_join(&cache_dir, sandbox_path("home"), "cache"));
        assert_int_equal(chmod(sandbox_path(folders[i]), 0777), 0);
        expect_no_caching(cache_dir.text, "other users can change");
        assert_int_equal(chmod(sandbox_path(folders[i]), 0755), 0);
    }
}

static void a_folder_under_a_sticky_one_is_used(void **state) {
    (void)state;
    make_entry();
    assert_int_equal(chmod(sandbox_path("home/cache"), 01777), 0);
    assert_ok(load_kernel(usual_key));
    assert_int_equal(seen.builds, 1);
}

static void another_users_folder_is_not_used(void **state) {
    (void)state;
    make_entry();
    if (chown(sandbox_path(KERNELS), geteuid() + 1, (gid_t)-1) != 0) {
        print_message("only root can give a folder away\n");
        skip();
    }
    expect_no_caching(sandbox_path("home/cache"), "other users can change");
}

static void kernels_are_built_without_a_cache_folder(void **state) {
    (void)state;
    expect_no_caching(NULL, "no home folder");
    expect_no_caching("/dev/null/cache", "could not create");
    assert_int_equal(rmdir(sandbox_path("tmp")), 0);
    assert_error(load_from(NULL, usual_key, 1), CONVOY_UNSUPPORTED, "could not create a folder in");
}

static void many_processes_build_at_once(void **state) {
    (void)state;
    enum { PROCESSES = 8, KERNEL_COUNT = 50 };
    for (int i = 0; i < PROCESSES; i++) {
        const pid_t child = fork();
        assert_true(child >= 0);
        if (child > 0) continue;
        int faults = 0;
        for (int k = 0; k < KERNEL_COUNT; k++) {
            char source[32];
            (void)snprintf(source, sizeof source, "kernel %d", k);
            faults += load_kernel((struct kernel_key){source, "", "", ""}) != CONVOY_OK;
        }
        _exit(faults + seen.warnings + seen.wrong_binaries > 0);
    }
    for (int i = 0; i < PROCESSES; i++) {
        int status = -1;
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
    assert_int_equal(list(KERNELS, NULL), KERNEL_COUNT);
}

static int set_up(void **state) {
    seen = (struct observations){0};
    return sandbox_enter(state) == 0 ? mkdir(sandbox_path("tmp"), 0700) : -1;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, sandbox_leave)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_kernel_is_built_once),
        TEST(every_part_of_the_key_counts),
        TEST(an_entry_cut_or_garbled_anywhere_is_rebuilt),
        TEST(an_entry_under_the_wrong_name_is_rebuilt),
        TEST(an_entry_that_others_can_write_is_rebuilt),
        TEST(an_entry_that_does_not_load_is_rebuilt),
        TEST(a_failure_leaves_nothing),
        TEST(a_folder_that_others_can_change_is_not_used),
        TEST(a_folder_under_a_sticky_one_is_used),
        TEST(another_users_folder_is_not_used),
        TEST(kernels_are_built_without_a_cache_folder),
        TEST(many_processes_build_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
