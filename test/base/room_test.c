/* The memory that is left, by copies of the files in /proc and /sys. */
#include <math.h>
#include <stdio.h>

#include "base/folder.h"
#include "base/memory.h"
#include "base/room.h"
#include "test/support/fixtures.h"

static void put(const char *name, const char *text) {
    assert_true(folder_make_above(sandbox_path(name)));
    FILE *file = fopen(sandbox_path(name), "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static int64_t room(void) { return (int64_t)room_bytes(sandbox_path("")); }

static void the_machine_counts_if_it_says(void **state) {
    (void)state;
    assert_true(isinf(room_bytes(sandbox_path(""))));
    put("proc/meminfo", "MemTotal:  900 kB\nMemFree:  10 kB\nMemAvailable:  500 kB\n");
    assert_int_equal(room(), 500 * 1024);
}

static void the_tightest_group_above_a_job_counts(void **state) {
    (void)state;
    put("proc/meminfo", "MemAvailable:  500 kB\n");
    put("proc/self/cgroup", "0::/slurm/job/step\n");
    put("sys/fs/cgroup/slurm/job/step/memory.max", "max\n");
    assert_int_equal(room(), 500 * 1024);
    put("sys/fs/cgroup/slurm/job/memory.max", "9000\n");
    put("sys/fs/cgroup/slurm/job/memory.stat", "anon 2000\nfile 6000\ninactive_anon 5\n");
    assert_int_equal(room(), 7000);
    put("sys/fs/cgroup/slurm/memory.max", "20000\n");
    put("sys/fs/cgroup/slurm/memory.stat", "anon 21000\n");
    assert_int_equal(room(), 0);
}

static void a_container_sees_its_group_as_the_mount(void **state) {
    (void)state;
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "9000\n");
    assert_int_equal(room(), 9000);

    put("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
    put("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_cache 4000\ntotal_rss 3000\ntotal_rss_huge 2\n");
    assert_int_equal(room(), 5000);
}

static void a_buffer_that_would_not_fit_is_refused(void **state) {
    (void)state;
    const double bytes = room_bytes("");
    if (isinf(bytes)) {
        print_message("this system does not say how much memory is left\n");
        skip();
    }
    assert_null(memory_allocate_buffer((size_t)(2 * bytes + 1e9)));
    assert_mentions(error_text(), "are available");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_machine_counts_if_it_says),
        SANDBOXED(the_tightest_group_above_a_job_counts),
        SANDBOXED(a_container_sees_its_group_as_the_mount),
        SANDBOXED(a_buffer_that_would_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
