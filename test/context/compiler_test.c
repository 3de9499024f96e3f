#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "context/compiler.h"
#include "db/kernel_cache.h"
#include "test/support/sandbox.h"

/* Tells which instruction set it was built for. */
static const char source[] = "const char *answer(void) {\n"
                             "#if defined(__AVX512F__)\n return \"avx512\";\n"
                             "#elif defined(__AVX2__)\n return \"avx2\";\n"
                             "#else\n return \"portable\";\n"
                             "#endif\n}\n";

static struct context context;
static char *original_path;

static void reopen(void) {
    context_close(&context);
    assert_ok(context_open(&(convoy_context_options){.size = sizeof(convoy_context_options)}, &context));
}

static void need_compiler(void) {
    reopen();
    if (compiler_path(&context)) return;
    print_message("there is no C compiler on PATH\n");
    skip();
}

static const char *write_script(const char *name, const char *body) {
    const char *path = sandbox_path(name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    (void)fprintf(file, "#!/bin/sh\n%s\n", body);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(chmod(path, 0700), 0);
    return path;
}

static void use_script(const char *body) {
    setenv("CONVOY_CC", write_script("compiler", body), 1);
    reopen();
}

static convoy_status load_and_call(void) {
    struct module module;
    convoy_status status = compiler_load(&context, source, "answer", &module);
    if (status != CONVOY_OK) return status;
    const char *answer = ((const char *(*)(void))module.function)();
    if (strcmp(answer, context.cpu.kernels->name) != 0) status = FAIL(CONVOY_INVALID, "built for %s", answer);
    module_unload(&module);
    return status;
}

static void expect_compiles(uint64_t count) {
    assert_ok(load_and_call());
    assert_int_equal(context.counters->compiles, count);
}

static void the_usual_names_are_tried_in_order_and_none_is_started(void **state) {
    (void)state;
    char *path = memory_format("/dev/null::%s", sandbox_path("."));
    setenv("PATH", path, 1);
    memory_free(path);
    const char *const names[] = {"./clang", "./gcc", "./cc"};
    for (size_t i = 0; i < 3; i++) {
        const char *program = write_script(names[i], ": > \"$CONVOY_CACHE_DIR/started\"");
        reopen();
        assert_string_equal(compiler_path(&context), program);
    }
    setenv("CONVOY_CC", "clang", 1);
    reopen();
    assert_string_equal(compiler_path(&context), sandbox_path("./clang"));
    assert_int_not_equal(access(sandbox_path("started"), F_OK), 0);
    assert_string_equal(context.kernel_cache->folder, sandbox_path("kernels"));
}

static void the_working_directory_is_searched_only_on_request(void **state) {
    (void)state;
    write_script("cc", "");
    setenv("PATH", ".:", 1);
    assert_int_equal(chdir(sandbox_path("")), 0);
    reopen();
    assert_null(compiler_path(&context));
    assert_error(load_and_call(), CONVOY_UNSUPPORTED, "no C compiler was found");

    setenv("CONVOY_CC", "./cc", 1);
    reopen();
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(access(compiler_path(&context), X_OK), 0);
}

static void a_chosen_compiler_has_no_substitute(void **state) {
    (void)state;
    setenv("CONVOY_CC", sandbox_path("missing"), 1);
    reopen();
    assert_null(compiler_path(&context));
    assert_error(load_and_call(), CONVOY_UNSUPPORTED, "CONVOY_CC");
}

static void a_failing_compiler_is_quoted_and_then_left_alone(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"echo no licence; exit 1", "no licence"},
        {"[ $1 = --version ] || { echo no assembler >&2; exit 1; }", "no assembler"},
        {"true", "wrote no kernel"},
        {"[ $1 = --version ] || echo rubbish > \"$3\"", "could not load"},
    };
    for (size_t i = 0; i < 4; i++) {
        use_script(cases[i][0]);
        assert_null(compiler_absence(&context));
        assert_error(load_and_call(), CONVOY_UNSUPPORTED, cases[i][1]);
        assert_error(load_and_call(), CONVOY_UNSUPPORTED, "an earlier kernel failed");
    }
}

static void a_kernel_is_compiled_once_for_each_instruction_set(void **state) {
    (void)state;
    setenv("CONVOY_CACHE_DIR", sandbox_path("a folder; with $odd 'names'"), 1);
    need_compiler();
    const bool is_portable = context.cpu.kernels == &cpu_kernels_portable;
    expect_compiles(1);
    expect_compiles(1);
    reopen();
    expect_compiles(0);
    setenv("CONVOY_MAX_ISA", "portable", 1);
    reopen();
    expect_compiles(is_portable ? 0 : 1);
}

static void a_new_version_compiles_again(void **state) {
    (void)state;
    need_compiler();
    setenv("REAL_CC", compiler_path(&context), 1);
    use_script("[ $1 = --version ] && echo 1 || exec \"$REAL_CC\" \"$@\"");
    expect_compiles(1);
    use_script("[ $1 = --version ] && echo 2 || exec \"$REAL_CC\" \"$@\"");
    expect_compiles(1);
}

static void the_host_may_ignore_its_children(void **state) {
    (void)state;
    need_compiler();
    void (*handler)(int) = signal(SIGCHLD, SIG_IGN);
    const convoy_status status = load_and_call();
    (void)signal(SIGCHLD, handler);
    assert_ok(status);
}

static void *load_on_thread(void *status) {
    *(convoy_status *)status = load_and_call();
    return NULL;
}

static void threads_may_compile_at_once(void **state) {
    (void)state;
    need_compiler();
    enum { THREADS = 3 };
    pthread_t threads[THREADS];
    convoy_status statuses[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_on_thread, &statuses[i]), 0);
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < THREADS; i++) assert_int_equal(statuses[i], CONVOY_OK);
    expect_compiles(context.counters->compiles);
}

static int tear_down(void **state) {
    context_close(&context);
    context = (struct context){0};
    setenv("PATH", original_path, 1);
    return sandbox_leave(state);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_usual_names_are_tried_in_order_and_none_is_started),
        TEST(the_working_directory_is_searched_only_on_request),
        TEST(a_chosen_compiler_has_no_substitute),
        TEST(a_failing_compiler_is_quoted_and_then_left_alone),
        TEST(a_kernel_is_compiled_once_for_each_instruction_set),
        TEST(a_new_version_compiles_again),
        TEST(the_host_may_ignore_its_children),
        TEST(threads_may_compile_at_once),
    };
    const char *path = getenv("PATH");
    original_path = memory_format("%s", path ? path : "");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
