/* What every test program includes: cmocka, and a sandbox that keeps a test from the user's settings. */
#ifndef CONVOY_TEST_SUPPORT_SANDBOX_H
#define CONVOY_TEST_SUPPORT_SANDBOX_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <convoy.h>

/* Unsets every CONVOY_ variable, then points CONVOY_CACHE_DIR at a new, empty folder. */
int sandbox_enter(void **state);

/* Removes that folder. */
int sandbox_leave(void **state);

#define SANDBOXED(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, sandbox_leave)

/* The path of `name` in the folder. The last eight results stay valid. */
const char *sandbox_path(const char *name);

/* Fail the test, showing the error text, unless the status is as expected and the text holds `words`. */
#define assert_ok(status) assert_status_at(status, CONVOY_OK, "", __FILE__, __LINE__)
#define assert_error(status, expected, words) assert_status_at(status, expected, words, __FILE__, __LINE__)
void assert_status_at(convoy_status status, convoy_status expected, const char *words, const char *file,
                      int line);

#endif
