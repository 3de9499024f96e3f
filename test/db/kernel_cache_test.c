/* The kernel cache, with a toolchain whose binary is the source itself. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/digest.h"
#include "db/kernel_cache.h"
#include "db/private_folder.h"
#include "test/support/sandbox.h"

static const struct kernel_key usual_key = {"the text of a kernel", "-O2", "x86-64", "cc 12.2"};

static size_t limit;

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
    if (fclose(file) != 0) return FAIL(CONVOY_UNSUPPORTED, "no room");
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
    struct path folder, temporary_dir;
    assert_true(!cache_dir || path_join(&folder, cache_dir, "kernels"));
    (void)snprintf(temporary_dir.text, sizeof temporary_dir.text, "%s", sandbox_path("tmp"));
    struct kernel_cache cache = {cache_dir ? folder.text : NULL, temporary_dir.text, limit, .log = log};
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < times && status == CONVOY_OK; i++)
        status = kernel_cache_load(&cache, &key, &toolchain);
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

enum { PROCESSES = 8, KERNEL_COUNT = 50, ENTRY_BYTES = sizeof "kernel 00" - 1 + DIGEST_LENGTH };

static convoy_status load_numbered(int number) {
    char source[32];
    (void)snprintf(source, sizeof source, "kernel %02d", number);
    return load_kernel((struct kernel_key){source, "", "", ""});
}

/* As though that time had passed for all that a folder of the sandbox holds. */
static void let_pass(const char *folder, time_t seconds) {
    struct path pattern;
    glob_t found = {0};
    assert_true(path_join(&pattern, sandbox_path(folder), "*"));
    assert_int_equal(glob(pattern.text, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(found.gl_pathv[i], &status), 0);
        const struct timespec earlier = {.tv_sec = status.st_mtime - seconds};
        assert_int_equal(utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[]){earlier, earlier}, 0), 0);
    }
    globfree(&found);
}

static void the_least_recently_used_is_evicted(void **state) {
    (void)state;
    limit = (size_t)3 * ENTRY_BYTES;
    const struct {
        int kernel, builds;
    } steps[] = {{0, 1}, {1, 1}, {2, 1}, {0, 0}, {3, 1}, {2, 0}, {0, 0}, {3, 0}, {1, 1}, {0, 0}, {2, 1}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        seen.builds = 0;
        assert_ok(load_numbered(steps[i].kernel));
        assert_int_equal(seen.builds, steps[i].builds);
        assert_int_equal(list(KERNELS, NULL), i < 3 ? i + 1 : 3);
        let_pass(KERNELS, 60);
    }
    assert_int_equal(seen.warnings, 0);
}

static void eviction_spares_other_files_and_what_is_mapped(void **state) {
    (void)state;
    const int file = open(make_entry().text, O_RDONLY);
    const size_t size = strlen(usual_key.source);
    char *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    assert_true(mapped != MAP_FAILED && close(file) == 0);
    assert_ok(build("a user's own", NULL, sandbox_path(KERNELS "/notes")));
    assert_ok(
        build("an entry under a longer digest", NULL,
              sandbox_path(KERNELS "/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef")));

    limit = 0;
    assert_ok(load_numbered(0));
    struct path left;
    assert_int_equal(list(KERNELS, &left), 1);
    assert_non_null(strstr(left.text, "/notes"));
    assert_memory_equal(mapped, usual_key.source, size);
    assert_int_equal(munmap(mapped, size), 0);
}

static void the_folder_of_a_killed_build_is_removed_once_it_is_old(void **state) {
    (void)state;
    make_entry();
    assert_int_equal(mkdir(sandbox_path(KERNELS "/convoy-build-killed"), 0700), 0);
    assert_ok(build("half a kernel", NULL, sandbox_path(KERNELS "/convoy-build-killed/kernel.c")));
    assert_ok(load_numbered(0));
    assert_int_equal(list(KERNELS, NULL), 3);
    let_pass(KERNELS, 4000);
    assert_ok(load_numbered(1));
    assert_int_equal(list(KERNELS, NULL), 3);
    assert_int_not_equal(access(sandbox_path(KERNELS "/convoy-build-killed"), F_OK), 0);
}

static void expect_child_to_succeed(void) {
    int status = -1;
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
}

static void a_limit_on_file_sizes_fails_the_build_and_leaves_nothing(void **state) {
    (void)state;
    for (rlim_t bytes = 0; bytes < ENTRY_BYTES; bytes += 9) {
        if (fork() == 0)
            _exit(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) != 0 ||
                  load_numbered(0) != CONVOY_UNSUPPORTED);
        expect_child_to_succeed();
        assert_int_equal(list(KERNELS, NULL), 0);
    }
}

static void load_in_many_processes(void) {
    for (int i = 0; i < PROCESSES; i++) {
        const pid_t child = fork();
        assert_true(child >= 0);
        if (child > 0) continue;
        int faults = 0;
        for (int k = 0; k < KERNEL_COUNT; k++) faults += load_numbered(k) != CONVOY_OK;
        _exit(faults + seen.warnings + seen.wrong_binaries > 0);
    }
    for (int i = 0; i < PROCESSES; i++) expect_child_to_succeed();
}

static void many_processes_build_at_once(void **state) {
    (void)state;
    load_in_many_processes();
    assert_int_equal(list(KERNELS, NULL), KERNEL_COUNT);
}

static void many_processes_evict_at_once(void **state) {
    (void)state;
    limit = (size_t)4 * ENTRY_BYTES;
    load_in_many_processes();
    assert_in_range(list(KERNELS, NULL), 1, 4);
}

static int set_up(void **state) {
    seen = (struct observations){0};
    limit = SIZE_MAX;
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
        TEST(the_least_recently_used_is_evicted),
        TEST(eviction_spares_other_files_and_what_is_mapped),
        TEST(the_folder_of_a_killed_build_is_removed_once_it_is_old),
        TEST(a_limit_on_file_sizes_fails_the_build_and_leaves_nothing),
        TEST(many_processes_build_at_once),
        TEST(many_processes_evict_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
