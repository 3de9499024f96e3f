/* Finding a vendor's library among its versions. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/memory.h"
#include "test/support/gpu.h"

static const struct install_paths paths = {{"nvidia/*/lib", "torch/lib"}, FOLDER};

static void the_newest_version_serves_unless_another_is_loaded(void **state) {
    (void)state;
    struct library library;
    assert_non_null(dlopen(FOLDER "/libversioned.so.1", RTLD_NOW));
    assert_true(library_open(&library, (struct library_query){"libversioned", &paths, 3, 1}));
    assert_mentions(library.text, "libversioned.so.1");
    assert_true(library_open(&library, (struct library_query){"libversioned", &paths, 4, 2}));
    assert_mentions(library.text, "libversioned.so.3");

    void *function = NULL;
    assert_false(library_bind(&library, "no_such_function", &function));
    assert_mentions(library.text, "libversioned.so.3 lacks no_such_function");
}

static void what_was_looked_for_is_told(void **state) {
    (void)state;
    struct library library;
    assert_false(library_open(&library, (struct library_query){"libversioned", &paths, 7, 6}));
    assert_string_equal(library.text, "libversioned.so.7 or libversioned.so.6 was not found on the loader's "
                                      "path, in Python's packages or in " FOLDER);
}

/* Under the sandbox, as a link to a version of the library. */
static void install(const char *path, int version) {
    char target[PATH_MAX];
    (void)snprintf(target, sizeof target, FOLDER "/libversioned.so.%d", version);
    assert_true(folder_make_above(sandbox_path(path)));
    assert_int_equal(symlink(target, sandbox_path(path)), 0);
}

static bool is_found(const char *stem, int version) {
    const struct install_paths nowhere = {{"nvidia/*/lib", "torch/lib"}, "/nowhere"};
    struct library library;
    return library_open(&library, (struct library_query){stem, &nowhere, version, version});
}

static void pythons_packages_are_searched(void **state) {
    (void)state;
    install("env[1]/bin/python3", 1);
    install("env[1]/lib/python3.12/site-packages/nvidia/cu13/lib/libactive.so.13", 1);
    install("usr/bin/python3", 1);
    install("usr/lib/python3/dist-packages/nvidia/cublas/lib/libsystem.so.12", 1);
    install("target/nvidia/cuda_nvrtc/lib/libtarget.so.12", 1);
    install("home/.local/lib/python3.10/site-packages/nvidia/cu13/lib/libown.so.13", 1);
    char path[3 * PATH_MAX];
    (void)snprintf(path, sizeof path, "/nowhere:%s:%s", sandbox_path("env[1]/bin"), sandbox_path("usr/bin"));
    assert_false(is_found("libactive", 13) || is_found("libtarget", 12) || is_found("libown", 13));

    setenv("PATH", path, 1);
    setenv("PYTHONPATH", sandbox_path("target"), 1);
    setenv("HOME", sandbox_path("home"), 1);
    assert_true(is_found("libactive", 13) && is_found("libtarget", 12) && is_found("libown", 13));
    assert_false(is_found("libactive", 12) || is_found("libsystem", 12));
    setenv("PATH", sandbox_path("usr/bin"), 1);
    assert_true(is_found("libsystem", 12));
}

static void nothing_is_loaded_from_the_working_folder(void **state) {
    (void)state;
    install("nvidia/cu13/lib/libplanted.so.13", 1);
    install("bin/python3", 1);
    install("lib/python3.12/site-packages/nvidia/cu13/lib/libplanted.so.13", 1);
    assert_int_equal(chdir(sandbox_path("")), 0);
    setenv("PYTHONPATH", ":.", 1);
    setenv("PATH", "bin", 1);
    assert_false(is_found("libplanted", 13));
    assert_int_equal(chdir("/"), 0);
}

static void a_file_without_a_version_serves_only_as_its_own(void **state) {
    (void)state;
    install("torch/lib/libversioned.so", 8);
    setenv("PYTHONPATH", sandbox_path(""), 1);
    assert_true(is_found("libversioned", 8));
    assert_false(is_found("libversioned", 9));
}

/* The stand-in's folder is not on the loader's path here. */
static void nvrtc_gets_the_builtins_that_lie_beside_it(void **state) {
    (void)state;
    static struct gpu_compiler compiler;
    assert_true(gpu_compiler_open(&compiler, &cuda_vendor,
                                  (struct library_query){STAND_IN_FOLDER "/libnvrtc", NULL, 13, 13}));
    struct gpu_binary binary;
    assert_ok(gpu_compile(&compiler, &increment_source, "", "sm_90", &binary));
    memory_free(binary.bytes);
    memory_free(binary.log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_newest_version_serves_unless_another_is_loaded),
        SANDBOXED(what_was_looked_for_is_told),
        SANDBOXED(pythons_packages_are_searched),
        SANDBOXED(nothing_is_loaded_from_the_working_folder),
        SANDBOXED(a_file_without_a_version_serves_only_as_its_own),
        SANDBOXED(nvrtc_gets_the_builtins_that_lie_beside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
