/* Finding a vendor's library among its versions. */
#include <dlfcn.h>

#include "context/gpu/library.h"
#include "test/support/fixtures.h"

static void the_newest_version_serves_unless_another_is_loaded(void **state) {
    (void)state;
    struct library library;
    assert_non_null(dlopen(FOLDER "/libversioned.so.1", RTLD_NOW));
    assert_true(library_open(&library, (struct whereabouts){"libversioned", FOLDER, 3, 1}));
    assert_mentions(library.text, "libversioned.so.1");
    assert_true(library_open(&library, (struct whereabouts){"libversioned", FOLDER, 4, 2}));
    assert_mentions(library.text, "libversioned.so.3");

    const struct symbol symbols[] = {{"no_such_function", 0}, {NULL, 0}};
    void *function = NULL;
    assert_false(library_bind(&library, symbols, &function));
    assert_mentions(library.text, "libversioned.so.3 lacks no_such_function");
}

static void what_was_looked_for_is_told(void **state) {
    (void)state;
    struct library library;
    assert_false(library_open(&library, (struct whereabouts){"libversioned", "/nowhere", 7, 6}));
    assert_string_equal(library.text, "libversioned.so.7 or libversioned.so.6 was not found on the loader's "
                                      "path or in /nowhere");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_newest_version_serves_unless_another_is_loaded),
        SANDBOXED(what_was_looked_for_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
