/* What a host does to the shared library: it forks, and it opens and closes it. */
#include <dirent.h>
#include <dlfcn.h>

#include "find/verify/check.h"
#include "test/support/fixtures.h"

struct library_in_use {
    void *handle;
    __typeof__(convoy_context_create) *create;
    __typeof__(convoy_convolve) *convolve;
    __typeof__(convoy_context_destroy) *destroy;
    convoy_context *context;
    int64_t width;
};

static struct library_in_use open_library(void) {
    struct library_in_use library = {.handle = dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL), .width = 40};
    if (!library.handle) fail_msg("%s", dlerror());
    *(void **)&library.create = dlsym(library.handle, "convoy_context_create");
    *(void **)&library.convolve = dlsym(library.handle, "convoy_convolve");
    *(void **)&library.destroy = dlsym(library.handle, "convoy_context_destroy");
    assert_int_equal(library.create(CONTEXT_OPTIONS(.device = "cpu", .threads = 2), &library.context),
                     CONVOY_OK);
    return library;
}

static void close_library(const struct library_in_use *library) {
    library->destroy(library->context);
    assert_int_equal(dlclose(library->handle), 0);
}

/* On a layer large enough for two threads. */
static bool computes(void *data) {
    const struct library_in_use *library = data;
    convoy_problem layer = small_layer();
    layer.in_channels = layer.out_channels = 32;
    layer.in_size[1] = library->width;
    const struct problem problem = canonical(&layer);
    struct trial trial;
    assert_ok(trial_create(&problem, &trial));
    const convoy_args args = trial_args(&trial, &layer);
    const bool is_right = library->convolve(library->context, &layer, NULL, &args) == CONVOY_OK &&
                          check_result(&problem, &trial.operands).passed;
    trial_destroy(&trial);
    return is_right;
}

static bool opens_and_computes(void *data) {
    (void)data;
    struct library_in_use library = open_library();
    const bool is_right = computes(&library);
    close_library(&library);
    return is_right;
}

static int count_threads(void) {
    DIR *folder = opendir("/proc/self/task");
    if (!folder) {
        print_message("without /proc, threads are not counted\n");
        return 0;
    }
    int count = 0;
    while (readdir(folder)) count++;
    assert_int_equal(closedir(folder), 0);
    return count;
}

static void the_library_may_be_opened_again_and_again(void **state) {
    (void)state;
    assert_true(opens_and_computes(NULL));
    const int files = count_open_files(), threads = count_threads();
    for (int i = 0; i < 50; i++) assert_true(opens_and_computes(NULL));
    assert_int_equal(count_open_files(), files);
    assert_true(count_threads() <= threads);
    assert_true(succeeds_in_child(opens_and_computes, NULL)); /* the handlers for a fork are still there */
}

static bool computes_and_forks(void *library) {
    return computes(library) && succeeds_in_child(computes, library);
}

static void a_child_and_a_grandchild_run_search_and_store(void **state) {
    (void)state;
    struct library_in_use library = open_library();
    assert_true(computes(&library));
    assert_true(succeeds_in_child(computes_and_forks, &library));
    library.width = 200; /* too far from the first to borrow its record */
    assert_true(succeeds_in_child(computes_and_forks, &library));
    assert_int_equal(run_sql(sandbox_path("find-db.sqlite"), "SELECT count(*) FROM records"), 2);
    assert_true(computes(&library));
    close_library(&library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_library_may_be_opened_again_and_again),
        SANDBOXED(a_child_and_a_grandchild_run_search_and_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
