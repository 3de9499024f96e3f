/* What the tests of the find-db share: a key, a record, and a db in the sandbox that counts its warnings. */
#ifndef CONVOY_TEST_DB_EXAMPLE_H
#define CONVOY_TEST_DB_EXAMPLE_H

#include "db/connection.h"
#include "db/find_db.h"
#include "test/support/fixtures.h"

#define USER_DB sandbox_path("user.sqlite")

extern struct find_db db;
extern struct warnings warnings;
extern struct problem problem; /* the key's: small_layer(), until a test changes it */
extern const struct record_key key;
extern const struct record record;

int example_enter(void **state);

#define WITH_DB(test) cmocka_unit_test_setup_teardown(test, example_enter, sandbox_leave)

/* As a new context would, with no warnings yet. */
void reopen(const char *user, const char *system);

/* Makes the key's problem small_layer() at another batch. */
void set_batch(int64_t batch);

size_t count_records(const struct record_key *of);
size_t store_and_count(void);

/* Of the sandbox. */
size_t count_files(const char *pattern);

void assert_one_warning(const char *path, const char *words);

/* SQLite's own check passes, and each record has its two candidates. */
void assert_file_is_whole(void);

#endif
